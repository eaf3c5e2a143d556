/* Where a call cannot be made as it was recorded, or must not be. */
#include "format/support/text.h"
#include "replayer/plan/planner.h"

enum {
    MOST_ANSWERS = 1 << 20,
    /* What every library has room for. */
    LONGEST_KEY = 35,
    LONGEST_VALUE = 255,
    LONGEST_NAME = 63,
};

/* Few libraries still have MPI_LB and MPI_UB. The engine gives every new type its recorded bounds anyway. */
static void drop_bound_markers(struct call *call)
{
    struct list types = call_list(call, F_TYPES), lengths = call_list(call, F_BLOCKLENGTHS);
    for (int64_t i = 0; i < MIN(types.length, lengths.length); i++) {
        if (types.items[i] == H_LB || types.items[i] == H_UB) {
            types.items[i] = H_BYTE;
            lengths.items[i] = 0;
        }
    }
}

/* Not every library still has these, and they take the same arguments as their successors. */
static enum function_id successor_of(enum function_id id)
{
    static const enum function_id pairs[][2] = {
        {FN_Errhandler_create, FN_Comm_create_errhandler},
        {FN_Errhandler_set, FN_Comm_set_errhandler},
        {FN_Errhandler_get, FN_Comm_get_errhandler},
        {FN_Keyval_create, FN_Comm_create_keyval},
        {FN_Keyval_free, FN_Comm_free_keyval},
        {FN_Attr_put, FN_Comm_set_attr},
        {FN_Attr_get, FN_Comm_get_attr},
        {FN_Attr_delete, FN_Comm_delete_attr},
    };
    for (size_t i = 0; i < LENGTH_OF(pairs); i++)
        if (pairs[i][0] == id)
            return pairs[i][1];
    return id;
}

static void shorten(struct call *call, enum field_id id, int longest)
{
    SCOPED char *text = text_format("%.*s", longest, call_text(call, id));
    call_set_text(call, id, *text ? text : "-");
}

/* The trace may come from a stranger, or from another machine. A hint that could name a path, a host or a
 * driver keeps its key, and gets a value that asks for nothing. */
static void disarm_hint(struct call *call)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_,:*- ";
    const char *key = call_text(call, F_NAME), *value = call_text(call, F_VALUE);
    if (strcmp(key, "cb_config_list") == 0 && (!text_starts_with(value, "*:") || strchr(value, ',')))
        call_set_text(call, F_VALUE, "*:1");
    else if (strcmp(key, "romio_filesystem_type") == 0)
        call_set_text(call, F_VALUE, "ufs:");
    else if (value[strspn(value, plain)])
        call_set_text(call, F_VALUE, "-");
}

static void adapt_texts(struct call *call)
{
    enum function_id id = function_id(call->function);
    const char *representation = call_text(call, F_DATAREP);
    if (id == FN_Info_set) {
        disarm_hint(call);
        shorten(call, F_VALUE, LONGEST_VALUE);
    }
    if (call->values[F_NAME] && id != FN_File_open && id != FN_File_delete)
        shorten(call, F_NAME, call->function->family == FAMILY_INFO ? LONGEST_KEY : LONGEST_NAME);
    else if (id == FN_Session_get_pset_info && strcmp(call_text(call, F_PSET), PSET_SELF) != 0)
        call_set_text(call, F_PSET, PSET_WORLD);
    else if (id == FN_File_set_view && strcmp(representation, "external32") != 0 &&
             strcmp(representation, "internal") != 0)
        call_set_text(call, F_DATAREP, "native");
}

bool planner_must_adapt(const struct call *call)
{
    enum family family = call->function->family;
    return family == FAMILY_MATCHED_PROBE || family == FAMILY_AGREE || family == FAMILY_SPLIT_END ||
           family >= FAMILY_NEW_COMM_OF_GROUP || call->values[F_OTHER_COMM];
}

void planner_adapt(struct planner *planner, struct call *call, const struct match_step *step)
{
    static const enum field_id capacities[] = {F_MAXDIMS, F_MAXINDEX, F_MAXEDGES, F_MAXIN, F_MAXOUT};
    enum function_id id = successor_of(function_id(call->function));
    /* The definitions did not own up to it. */
    if (call->function->family == FAMILY_UNSUPPORTED)
        planner_refuse(planner, "it depends on %s, which this release records by name only",
                       call->function->name);
    /* A matched probe that succeeded early would take a message away. */
    if (id == FN_Improbe && !step->started.count)
        id = FN_Iprobe;
    /* The others may have been cut off before theirs. */
    if (id == FN_Comm_disconnect && planner->is_cut)
        id = FN_Comm_free;
    /* The environment is the replay's own anyway. */
    if (id == FN_Info_create_env)
        id = FN_Info_create;
    call->function = &function_table[id];
    /* The application's handler is not on record, and in the recording it let the program go on. */
    if (call->values[F_ERRHANDLER] == H_UNKNOWN)
        call_set(call, F_ERRHANDLER, H_ERRORS_RETURN);
    for (size_t i = 0; i < LENGTH_OF(capacities); i++)
        call_set(call, capacities[i], MIN(call->values[capacities[i]], MOST_ANSWERS));
    if (call->function->family == FAMILY_INFO) {
        call_set(call, F_CAPACITY, MAX(1, MIN(call->values[F_CAPACITY], LONGEST_VALUE + 1)));
        call_set(call, F_LENGTH, MIN(call->values[F_LENGTH], LONGEST_VALUE + 1));
    }
    /* Only the code for a known window or file would move these away from the engine's own memory. */
    if (!step->holding && call->function->family != FAMILY_ATTACH) {
        call_unset(call, F_BASE);
        call_unset(call, F_BUF);
    }
    drop_bound_markers(call);
    adapt_texts(call);
}

void planner_adapt_refused(struct call *call, const struct vantage *vantage)
{
    enum error_class class = CLASS_NONE;
    call_set(call, F_ERROR_CLASS, call_count_faults(call, vantage, &class) == 1 ? class : CLASS_NONE);
    call_set(call, F_ERROR, 1);
    /* The same number is a wildcard, or MPI_PROC_NULL, in another library. */
    for (const uint8_t *id = call->function->parameters; *id; id++)
        if (kind_has_constants(field_table[*id].kind) && call->values[*id] < -CONSTANT_ROOM)
            call_set(call, *id, INT16_MIN);
}
