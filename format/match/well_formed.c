/* A trace may be damaged or crafted. What passes here can be indexed with, and handed to a library. */
#include "format/match/matcher.h"

/* A rank cannot have made more handles than the run has calls. */
static bool handle_is_plausible(const struct matcher *matcher, enum kind kind, int64_t value)
{
    if (value < H_FIRST_MADE)
        return value == H_NULL || value == H_UNKNOWN || handle_is_predefined(value, kind);
    return value - H_FIRST_MADE <= MIN(matcher->trace->calls, INT32_MAX / 2) || matcher->ended;
}

static bool is_unknown(const struct rank_state *state, enum kind kind, int64_t value)
{
    if (kind == KIND_TYPE && value >= H_FIRST_MADE)
        return !type_table_get(&state->types, value);
    if (kind == KIND_GROUP && value >= H_FIRST_MADE)
        return !groups_get(state, value);
    return value == H_UNKNOWN && kind != KIND_REQUEST && kind != KIND_INFO && kind != KIND_ERRHANDLER;
}

static bool check_field(struct matcher *matcher, const struct call *call, enum field_id id,
                        const struct membership *membership)
{
    const struct field *field = &field_table[id];
    struct list values =
        field_is_list(id) ? call_list(call, id) : (struct list){(int64_t *)&call->values[id], 1};
    if (field->passing == PASS_IN_LIST &&
        values.length != call_list_length(call, id, membership ? membership->size : 0,
                                          membership ? membership->dimensions : 0))
        return false;
    if (!kind_is_handle(field->kind))
        return true;
    for (int64_t i = 0; i < values.length; i++) {
        if (!handle_is_plausible(matcher, field->kind, values.items[i]))
            return false;
        if (!field_is_result(id) && is_unknown(&matcher->ranks[call->rank], field->kind, values.items[i]))
            matcher->step.uses_unknown |= call_argument_matters(call, id, membership ? membership->rank : 0);
    }
    return true;
}

bool call_is_well_formed(struct matcher *matcher, const struct call *call,
                         const struct membership *membership)
{
    if (call->values[F_COMM] > H_UNKNOWN && !membership)
        return false;
    for (size_t i = 0; i < call->present_count; i++)
        if (!check_field(matcher, call, call->present[i], membership))
            return false;
    for (int64_t n = 0, count = call_completion_count(call); n < count; n++)
        if ((uint64_t)call_completion_position(call, n) >= (uint64_t)call_requests(call).length)
            return false;
    return call->values[F_NEWCOMM] <= H_UNKNOWN ||
           matcher_membership(matcher, call->rank, call->values[F_NEWCOMM]);
}
