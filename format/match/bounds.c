/* A call must mean the same to us as to the library that will get it, and must not cost much more memory than
 * the trace has bytes. docs/limits.md has the numbers. */
#include <inttypes.h>

#include "format/match/matcher.h"
#include "format/support/error.h"

enum {
    FREE_HANDLES = 1 << 13,  /* for each rank, beside one for each of its calls */
    SPARE_HANDLES = 1 << 20, /* for all ranks together */
};

/* Code that serves several functions takes whichever of two fields is there, and would believe a stray one.
 */
static bool belongs(const struct function *function, enum field_id id)
{
    enum passing passing = field_table[id].passing;
    if (passing == PASS_NOTED || passing == PASS_NOTED_LIST || passing == PASS_RESULT)
        return true;
    if (function_position(function, id) >= 0)
        return field_table[id].kind != KIND_OPAQUE;
    if (id == F_LB || id == F_EXTENT)
        return function_position(function, F_NEWTYPE) >= 0;
    if (id == F_IN_NEIGHBOURS || id == F_OUT_NEIGHBOURS)
        return function_id(function) == FN_Dist_graph_create;
    return id == F_NAME && function->family == FAMILY_FINDING;
}

/* The library would see only the low half of a number that is too wide, and another number for a constant of
 * the wrong kind. */
static bool fits(const struct function *function, enum kind kind, int64_t value)
{
    if (kind_has_constants(kind) && value < 0) {
        if (value >= -CONSTANT_ROOM)
            return value == C_UNDEFINED ||
                   (value >= -CONSTANT_COUNT && constant_table[-1 - value].kind == kind);
        value += CONSTANT_ROOM;
    }
    return value == (int32_t)value || function_takes_wide(function, kind);
}

bool call_fits_function(const struct call *call)
{
    /* That is past the year 2100, and leaves room to add to a time. */
    if (MAX(call->entered, call->left) > INT64_MAX / 2)
        return false;
    for (size_t i = 0; i < call->present_count; i++) {
        enum field_id id = call->present[i];
        enum kind kind = field_table[id].kind;
        if (!belongs(call->function, id))
            return false;
        if (kind_is_handle(kind) || kind > KIND_WEIGHT || function_position(call->function, id) < 0)
            continue;
        struct list values = call_items(call, id);
        for (int64_t j = 0; j < values.length; j++)
            if (!fits(call->function, kind, values.items[j]))
                return false;
    }
    return true;
}

/* Handles index tables. Communicators are numbered across ranks, and each needs a definition. */
static int64_t highest_handle(const struct matcher *matcher, const struct call *call)
{
    int64_t highest = 0;
    for (size_t i = 0; i < call->present_count; i++) {
        enum kind kind = field_table[call->present[i]].kind;
        int64_t defined = kind == KIND_COMM ? (int64_t)matcher->trace->comm_groups.count : 0;
        struct list values = kind_is_handle(kind) ? call_items(call, call->present[i]) : (struct list){0};
        for (int64_t j = 0; j < values.length; j++)
            highest = MAX(highest, MAX(0, values.items[j]) - defined);
    }
    return highest;
}

/* Each dimension of an array takes two levels. */
static bool nests_too_deep(const struct rank_state *state, const struct call *call)
{
    struct list parts = call_items(call, call->values[F_TYPES] ? F_TYPES : F_OLDTYPE);
    int64_t added = MAX(1, 2 * call_list(call, F_SIZES).length);
    for (int64_t i = 0; i < parts.length; i++) {
        const struct datatype *part = type_table_get(&state->types, parts.items[i]);
        if (part && part->depth + added > DATATYPE_MAX_DEPTH)
            return true;
    }
    return false;
}

static bool refuse(const struct matcher *matcher, const struct call *call, const char *reason)
{
    return fail("%s is past a limit: call %" PRId64 " of rank %d, %s, %s", matcher->trace->folder,
                call->number, call->rank, call->function->name, reason);
}

bool call_is_within_limits(struct matcher *matcher, const struct call *call)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    int64_t excess = highest_handle(matcher, call) - FREE_HANDLES - ++state->handles_allowed;
    if (excess > SPARE_HANDLES - matcher->handles_lent)
        return refuse(matcher, call, "has a handle that so few calls cannot have made");
    state->handles_allowed += MAX(0, excess);
    matcher->handles_lent += MAX(0, excess);
    if (call->values[F_PARTITIONS] > MOST_PARTITIONS)
        return refuse(matcher, call, "has too many partitions");
    if (call->values[F_NEWTYPE] && nests_too_deep(state, call))
        return refuse(matcher, call, "nests datatypes too deep");
    if (call->values[F_NEWTYPE] && !datatypes_are_within_budget())
        return refuse(matcher, call, "adds to datatypes that take too much memory");
    return true;
}
