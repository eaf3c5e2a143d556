/* A trace may be damaged or crafted. What passes here can be indexed with, and handed to a library. */
#include "format/match/matcher.h"

/* A rank cannot have made more handles than the run has calls. */
static bool handle_is_plausible(const struct matcher *matcher, enum kind kind, int64_t value)
{
    if (value < H_FIRST_MADE)
        return value == H_NULL || value == H_UNKNOWN || handle_is_predefined(value, kind);
    return value - H_FIRST_MADE <=
               MIN(MIN(matcher->trace->calls, INT32_MAX) + matcher->trace->calls_before, INT32_MAX / 2) ||
           matcher->ended;
}

static bool is_unknown(const struct rank_state *state, const struct call *call, enum kind kind, int64_t value)
{
    if (kind == KIND_TYPE && value >= H_FIRST_MADE)
        return !type_table_get(&state->types, value);
    if (kind == KIND_GROUP && value >= H_FIRST_MADE)
        return !groups_get(state, value);
    if (kind == KIND_WIN || kind == KIND_FILE)
        return value != H_NULL && !rank_holding(state, call);
    /* Hints and handlers that are not on record can be done without, unless the call is about them. */
    if (kind == KIND_INFO || kind == KIND_ERRHANDLER)
        return value == H_UNKNOWN &&
               (call->function->family == FAMILY_INFO || call->function->family == FAMILY_FREE);
    return value == H_UNKNOWN && kind != KIND_REQUEST;
}

static bool check_field(struct matcher *matcher, const struct call *call, enum field_id id,
                        const struct vantage *vantage)
{
    const struct field *field = &field_table[id];
    struct list values = call_items(call, id);
    if (field->passing == PASS_IN_LIST && values.length != call_list_length(call, id, vantage))
        return false;
    if (!kind_is_handle(field->kind))
        return true;
    for (int64_t i = 0; i < values.length; i++) {
        if (!handle_is_plausible(matcher, field->kind, values.items[i]))
            return false;
        if (!field_is_result(id) &&
            is_unknown(&matcher->ranks[call->rank], call, field->kind, values.items[i]))
            matcher->step.uses_unknown |= call_argument_matters(call, id, vantage);
    }
    return true;
}

bool call_is_well_formed(struct matcher *matcher, const struct call *call, const struct vantage *vantage)
{
    if (!matcher->ended && !call_fits_function(call))
        return false;
    if (call->values[F_COMM] > H_UNKNOWN && !vantage)
        return false;
    /* A call on a group has no communicator to say who its leader is. */
    const struct rank_group *group = groups_get(&matcher->ranks[call->rank], call->values[F_GROUP]);
    struct vantage of_group = {
        group && call->function->forms & FORM_BRIDGE ? group_position(group, call->rank) : 0};
    vantage = vantage ? vantage : &of_group;
    for (size_t i = 0; i < call->present_count; i++)
        if (!check_field(matcher, call, call->present[i], vantage))
            return false;
    for (int64_t n = 0, count = call_completion_count(call); n < count; n++)
        if ((uint64_t)call_completion_position(call, n) >= (uint64_t)call_requests(call).length)
            return false;
    return call->values[F_NEWCOMM] <= H_UNKNOWN ||
           matcher_membership(matcher, call->rank, call->values[F_NEWCOMM]);
}
