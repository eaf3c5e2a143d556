/* The calls that make objects, as they are kept. None may need a window, a file or a communicator's parent,
 * since those could be made again only with ranks that have long forgotten them. */
#include "format/cut/holdings.h"

void call_make_null_request(struct call *call, int64_t request, bool is_persistent)
{
    call_reset(call, &function_table[is_persistent ? FN_Send_init : FN_Isend]);
    call_set(call, F_DATATYPE, H_BYTE);
    call_set(call, F_DEST, C_PROC_NULL);
    call_set(call, F_COMM, H_COMM_SELF);
    call_set(call, F_NEWREQUEST, request);
}

static struct call *begin_instead(struct carryover *carryover, const struct call *call, enum function_id id)
{
    struct call *instead = &carryover->scratch;
    call_reset(instead, &function_table[id]);
    instead->number = call->number;
    call_set(instead, F_SITE, call->values[F_SITE]);
    return instead;
}

static void keep_axes(struct call *grid, struct list remain)
{
    struct list lengths = call_list(grid, F_DIMS), periods = call_list(grid, F_PERIODS);
    int64_t kept = 0;
    for (int64_t i = 0; i < MIN(remain.length, MIN(lengths.length, periods.length)); i++) {
        lengths.items[kept] = lengths.items[i];
        periods.items[kept] = periods.items[i];
        kept += remain.items[i] != 0;
    }
    if (lengths.length && periods.length)
        lengths.items[-1] = periods.items[-1] = kept;
    call_set(grid, F_NDIMS, kept);
}

static void copy_neighbours(struct call *to, const struct call *from, bool outgoing)
{
    struct list peers = call_list(from, outgoing ? F_OUT_NEIGHBOURS : F_IN_NEIGHBOURS);
    call_set(to, outgoing ? F_OUTDEGREE : F_INDEGREE, peers.length);
    for (int64_t i = 0; i < peers.length; i++)
        call_append(to, outgoing ? F_DESTINATIONS : F_SOURCES, peers.items[i]);
    for (int64_t i = 0; i < peers.length && !from->values[F_UNWEIGHTED]; i++)
        call_append(to, outgoing ? F_DEST_WEIGHTS : F_SOURCE_WEIGHTS, 1);
}

static struct call *describe_comm(struct carryover *carryover, const struct call *call,
                                  const struct held_object *parent)
{
    enum function_id id = function_id(call->function);
    const struct kept_call *inherited =
        parent && (id == FN_Cart_sub || call->function->forms & FORM_DUPLICATE)
            ? holdings_kept(parent, KEY_MAKING)
            : NULL;
    struct call *own = inherited ? holdings_decode(carryover, inherited, call->number)
                                 : begin_instead(carryover, call, FN_Comm_dup);
    if (id == FN_Cart_create || id == FN_Graph_create || id == FN_Dist_graph_create_adjacent) {
        call_copy(own, call);
        own->events.count = 0;
        call_unset(own, F_COMM);
        call_unset(own, F_INFO);
        call_unset(own, F_REORDER);
    } else if (id == FN_Dist_graph_create) {
        own->function = &function_table[FN_Dist_graph_create_adjacent];
        call_set(own, F_UNWEIGHTED, call->values[F_UNWEIGHTED]);
        copy_neighbours(own, call, false);
        copy_neighbours(own, call, true);
    } else if (id == FN_Cart_sub) {
        keep_axes(own, call_list(call, F_REMAIN_DIMS));
    }
    call_set(own, F_NEWCOMM, call->values[F_NEWCOMM]);
    return own;
}

static void inherit_handler(struct carryover *carryover, const struct call *call,
                            const struct held_object *parent, struct held_object *comm)
{
    const struct kept_call *inherited = parent ? holdings_kept(parent, KEY_HANDLER) : NULL;
    int64_t handler = call->values[F_ERRHANDLER];
    if (!handler && inherited) {
        handler = holdings_decode(carryover, inherited, 0)->values[F_ERRHANDLER];
        /* One that the application has freed cannot be named any more. Like ours, it let the program go on.
         */
        if (inherited->uses.count &&
            inherited->uses.items[0] != holdings_find(carryover, KIND_ERRHANDLER, handler))
            handler = H_ERRORS_RETURN;
    }
    if (!handler)
        return;
    struct call *setting = begin_instead(carryover, call, FN_Comm_set_errhandler);
    call_set(setting, F_COMM, comm->handle);
    call_set(setting, F_ERRHANDLER, handler);
    holdings_keep(carryover, comm, KEY_HANDLER, setting);
}

static OUT_OF_LINE void make_comm(struct carryover *carryover, const struct call *call)
{
    int64_t handle = call->values[F_NEWCOMM];
    struct held_object *comm = holdings_add(carryover, KIND_COMM, handle);
    const struct held_object *parent = holdings_find(carryover, KIND_COMM, call->values[F_COMM]);
    holdings_keep(carryover, comm, KEY_MAKING, describe_comm(carryover, call, parent));
    inherit_handler(carryover, call, parent, comm);
    holdings_open_series(carryover, comm, hash_words(handle), handle, call);
}

static void open_own_series(struct carryover *carryover, struct held_object *object,
                            const struct part *making, const struct call *call)
{
    holdings_open_series(carryover, object, hash_words((int64_t)making->series->key, making->turn),
                         making->series->comm, call);
}

/* A wide load of what was just stored in pieces would wait for all earlier stores, which include the
 * library's into another core's cache. */
static void copy_part(struct part *to, const struct part *from)
{
    to->kind = from->kind;
    to->peer = from->peer;
    to->tag = from->tag;
    if (!from->kind)
        return;
    to->series = from->series;
    to->turn = from->turn;
    to->bytes = from->bytes;
    to->hash = from->hash;
    to->order = from->order;
    to->begun = from->begun;
    to->over = from->over;
    to->probed = from->probed;
}

static void make_request(struct carryover *carryover, const struct function *function,
                         const struct call *call, struct part own[2])
{
    struct held_object *request = holdings_add(carryover, KIND_REQUEST, call->values[F_NEWREQUEST]);
    if (family_accesses(function->family) || family_makes_comm(function->family)) {
        call_make_null_request(begin_instead(carryover, call, FN_Isend), request->handle, false);
        holdings_keep(carryover, request, KEY_MAKING, &carryover->scratch);
        return;
    }
    kept_call_set_turn(holdings_keep_of(function, carryover, request, KEY_MAKING, call), &own[0]);
    request->is_persistent = function->forms & FORM_PERSISTENT;
    for (int i = 0; i < 2; i++)
        copy_part(request->is_persistent ? &request->patterns[i] : &request->parts[i], &own[i]);
    if (request->is_persistent && own[0].kind == PART_COLLECTIVE) {
        open_own_series(carryover, request, &own[0], call);
        request->patterns[0].series = &request->series;
    } else {
        own[0].kind = own[1].kind = PART_NONE;
    }
}

/* A question to a window or a file is put to what gives the same answer, or one as good. */
static const struct call *without_medium(struct carryover *carryover, const struct call *call,
                                         enum field_id made)
{
    const struct held_object *medium = call->values[F_WIN]
                                           ? holdings_find(carryover, KIND_WIN, call->values[F_WIN])
                                           : holdings_find(carryover, KIND_FILE, call->values[F_FILE]);
    if (!medium)
        return call;
    /* A handler's making is two rows before the call that gets one. */
    struct call *instead = begin_instead(carryover, call,
                                         made == F_NEWGROUP  ? FN_Comm_group
                                         : made == F_NEWINFO ? FN_Info_create
                                                             : call->function->id - 2);
    call_set(instead, F_COMM, made == F_NEWGROUP ? medium->series.comm : H_NULL);
    call_set(instead, made, call->values[made]);
    return instead;
}

static OUT_OF_LINE void make_other(struct carryover *carryover, const struct call *call, enum field_id made,
                                   struct part own[2])
{
    enum kind kind = field_table[made].kind;
    struct held_object *object = holdings_add(carryover, (int)kind, call->values[made]);
    const struct call *kept = call_either(call, F_WIN, F_FILE) ? without_medium(carryover, call, made) : call;
    kept_call_set_turn(holdings_keep(carryover, object, KEY_MAKING, kept), &own[0]);
    if ((kind == KIND_WIN || kind == KIND_FILE) && own[0].kind == PART_COLLECTIVE)
        open_own_series(carryover, object, &own[0], call);
    if (kind == KIND_MESSAGE) {
        object->parts[1] = own[1];
        own[1].kind = PART_NONE;
    }
}

void makings_follow(struct carryover *carryover, const struct function *function, const struct call *call,
                    struct part own[2])
{
    function_each (position, function) {
        enum field_id id = function->parameters[position];
        if (!field_is_made_handle(id) || call->values[id] < H_FIRST_MADE)
            continue;
        if (id == F_NEWREQUEST)
            make_request(carryover, function, call, own);
        else if (id == F_NEWCOMM)
            make_comm(carryover, call);
        else
            make_other(carryover, call, id, own);
    }
}
