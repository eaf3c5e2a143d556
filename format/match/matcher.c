/* Following a rank's calls: its handles, and the transfers that each call starts and finishes. */
#include "format/match/matcher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/error.h"

struct matcher *matcher_new(const struct trace *trace)
{
    struct matcher *matcher = NEW(struct matcher);
    matcher->trace = trace;
    matcher->ranks = NEW_ARRAY(struct rank_state, trace->ranks);
    return matcher;
}

void matcher_observe(struct matcher *matcher, struct observer observer)
{
    *array_push(&matcher->observers) = observer;
}

struct membership *matcher_membership(struct matcher *matcher, int rank, int64_t comm)
{
    struct map *memberships = &matcher->ranks[rank].memberships;
    struct membership *membership = map_get(memberships, (uint64_t)comm);
    if (membership)
        return membership;
    const struct rank_group *group = trace_comm(matcher->trace, comm);
    int position = group ? group_position(group, rank) : comm == H_COMM_SELF ? 0 : -1;
    if (position < 0)
        return NULL;
    map_put(memberships, (uint64_t)comm, membership = NEW(struct membership));
    *membership =
        (struct membership){.rank = position, .size = group ? group->size : 1, .held = comm < H_FIRST_MADE};
    return membership;
}

int matcher_world_rank(const struct matcher *matcher, const struct transfer *transfer, int64_t comm_rank)
{
    const struct rank_group *group = trace_comm(matcher->trace, transfer->comm);
    return group ? group->members[comm_rank] : transfer->place.rank;
}

struct request *rank_request(const struct rank_state *state, int64_t handle)
{
    size_t slot = (size_t)handle - H_FIRST_MADE;
    return slot < state->requests.count && state->requests.items[slot].exists ? &state->requests.items[slot]
                                                                              : NULL;
}

static void forget_request(struct request *request)
{
    transfer_release(request->pattern);
    transfer_release(request->active);
    *request = (struct request){0};
}

static bool joins_collective(const struct transfer *transfer)
{
    enum family family = transfer_family(transfer);
    return (family_is_collective(family) || family == FAMILY_NEW_COMM_OF_GROUP) && transfer->comm > H_UNKNOWN;
}

/* Takes over the caller's hold. */
static void start(struct matcher *matcher, struct transfer *transfer, const struct call *call)
{
    transfer->started = true;
    *array_push(&matcher->step.started) = transfer;
    if (joins_collective(transfer))
        collectives_join(matcher, transfer, call);
    if (transfer->is_pattern) {
        transfer->pattern_key = transfer->collective ? transfer->collective->key : 0;
        return;
    }
    transfer_read_unreadable(transfer, call);
    overlap_begin(matcher, transfer);
}

static void finish(struct matcher *matcher, struct transfer *transfer, const struct call *call)
{
    transfer->done = !transfer->freed;
    transfer->ended = call->left;
    transfer->end_number = call->number;
    *array_push(&matcher->step.finished) = transfer_retain(transfer);
}

static struct transfer *take_message(struct rank_state *state, const struct call *call)
{
    size_t slot = (size_t)call->values[F_MESSAGE] - H_FIRST_MADE;
    struct transfer *transfer = slot < state->messages.count ? state->messages.items[slot] : NULL;
    if (transfer) {
        state->messages.items[slot] = NULL;
        transfer_read_buffers(transfer, state, call);
    }
    return transfer;
}

static void begin_operation(struct matcher *matcher, struct call *call, const struct membership *membership)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    struct transfer *transfer = take_message(state, call);
    unsigned forms = call->function->forms;
    if (!transfer)
        transfer = transfer_new(state, call, membership);
    transfer->is_pattern = forms & FORM_PERSISTENT;
    if (forms & (FORM_NONBLOCKING | FORM_PERSISTENT)) {
        if (call->values[F_NEWREQUEST] < H_FIRST_MADE)
            call_set(call, F_NEWREQUEST, H_FIRST_MADE + (int64_t)state->requests.count);
        transfer->request = call->values[F_NEWREQUEST];
        struct request *request = array_slot(&state->requests, transfer->request - H_FIRST_MADE);
        forget_request(request);
        request->exists = true;
        *(transfer->is_pattern ? &request->pattern : &request->active) = transfer_retain(transfer);
    }
    start(matcher, transfer, call);
    if (call_returned(call) && !(forms & FORM_NONBLOCKING))
        finish(matcher, transfer, call);
}

static void begin_probe(struct matcher *matcher, struct call *call, const struct membership *membership)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    struct transfer *probe = transfer_new(state, call, membership);
    if (call_returned(call) && probe->receives && transfer_has_member(probe, call->values[F_FOUND_SOURCE])) {
        probe->resolved = true;
        probe->got_source = call->values[F_FOUND_SOURCE];
        probe->got_tag = call->values[F_FOUND_TAG];
        probe->got_bytes = call->values[F_FOUND_BYTES];
    }
    start(matcher, probe, call);
    if (call_returned(call))
        finish(matcher, probe, call);
    if (call->function->family != FAMILY_MATCHED_PROBE || !probe->receives)
        return;
    /* A matched probe takes the message, and so stands in the channel for the receive to come. */
    if (call->values[F_NEWMESSAGE] < H_FIRST_MADE)
        call_set(call, F_NEWMESSAGE, H_FIRST_MADE + (int64_t)state->messages.count);
    struct transfer **slot = array_slot(&state->messages, call->values[F_NEWMESSAGE] - H_FIRST_MADE);
    transfer_release(*slot);
    *slot = transfer_copy(probe);
    (*slot)->peeks = (*slot)->started = false;
}

static void start_requests(struct matcher *matcher, const struct call *call)
{
    struct list handles = call_requests(call);
    for (int64_t i = 0; i < handles.length; i++) {
        struct request *request = rank_request(&matcher->ranks[call->rank], handles.items[i]);
        if (!request || !request->pattern || request->active)
            continue;
        struct transfer *transfer = request->active = transfer_copy(request->pattern);
        transfer->place.number = call->number;
        transfer->place.origin = call_place_of(call).origin;
        transfer->began = call->entered;
        start(matcher, transfer_retain(transfer), call);
        request->starts++;
    }
}

static void apply_events(struct matcher *matcher, const struct call *call)
{
    array_each (event, &call->events) {
        const struct request *request = rank_request(&matcher->ranks[call->rank], event->request);
        bool is_own = family_operates(call->function->family) && matcher->step.started.count;
        struct transfer *transfer = is_own    ? matcher->step.started.items[0]
                                    : request ? request->active
                                              : NULL;
        if (transfer)
            transfer_read_event(transfer, event, call);
    }
}

static bool has_event_for(const struct call *call, int64_t request)
{
    array_each (event, &call->events)
        if (event->request == request)
            return true;
    return false;
}

static void complete_requests(struct matcher *matcher, const struct call *call)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    for (int64_t n = 0, count = call_completion_count(call); n < count; n++) {
        int64_t handle = call_requests(call).items[call_completion_position(call, n)];
        struct request *request = rank_request(state, handle);
        if (!request || (call->values[F_ERROR] && !has_event_for(call, handle)))
            continue;
        if (request->active)
            finish(matcher, request->active, call);
        transfer_release(request->active);
        request->active = NULL;
        if (!request->pattern && !(call->function->forms & FORM_PEEK))
            forget_request(request);
    }
    /* The application may have meant another of the sends that shared a handle. */
    for (size_t i = 0; call->values[F_GUESSED] && i < state->in_flight.count; i++)
        state->in_flight.items[i].transfer->uncertain |= !state->in_flight.items[i].transfer->receives;
}

static void free_handle(struct matcher *matcher, const struct call *call)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    struct request *request = rank_request(state, call->values[F_REQUEST]);
    if (request && request->active) {
        request->active->freed = true;
        /* Nobody will learn whether the cancel took, and nobody is waiting for the message. */
        request->active->cancelled = request->active->cancelling && !request->active->sends;
        finish(matcher, request->active, call);
    }
    if (request)
        forget_request(request);
    if (call->values[F_COMM] >= H_FIRST_MADE && call_returned(call))
        free(map_remove(&state->memberships, (uint64_t)call->values[F_COMM]));
}

static void follow_new_comm(struct matcher *matcher, const struct call *call, const struct membership *parent)
{
    struct list lengths = call_list(call, F_DIMS), periods = call_list(call, F_PERIODS),
                remain = call_list(call, F_REMAIN_DIMS);
    size_t most = (size_t)MAX(lengths.length, parent->dimensions);
    struct membership *made = memory_resize(matcher_membership(matcher, call->rank, call->values[F_NEWCOMM]),
                                            1, sizeof *made + most * sizeof(struct axis));
    map_put(&matcher->ranks[call->rank].memberships, (uint64_t)call->values[F_NEWCOMM], made);
    made->held = true;
    made->dimensions = 0;
    for (int64_t i = 0; i < MIN(lengths.length, periods.length); i++)
        made->axes[made->dimensions++] = (struct axis){lengths.items[i], periods.items[i] != 0};
    for (int64_t i = 0; !lengths.length && i < parent->dimensions; i++)
        if (call->function->forms & FORM_DUPLICATE || (i < remain.length && remain.items[i]))
            made->axes[made->dimensions++] = parent->axes[i];
}

static void follow_new_handles(struct matcher *matcher, const struct call *call,
                               const struct membership *membership)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    const int64_t *values = call->values;
    if (values[F_NEWTYPE] >= H_FIRST_MADE)
        type_table_put(
            &state->types, values[F_NEWTYPE],
            datatype_adopt_bounds(datatype_of_call(call, &state->types), values[F_LB], values[F_EXTENT]));
    if (values[F_NEWOP] >= H_FIRST_MADE)
        *array_slot(&state->op_commutes, values[F_NEWOP] - H_FIRST_MADE) = values[F_COMMUTE] != 0;
    if (values[F_NEWGROUP] >= H_FIRST_MADE)
        groups_follow(matcher, call);
    if (values[F_NEWCOMM] >= H_FIRST_MADE && membership && values[F_NEWCOMM] != values[F_COMM])
        follow_new_comm(matcher, call, membership);
}

static void interpret(struct matcher *matcher, struct call *call, const struct membership *membership)
{
    enum family family = call->function->family;
    bool in_vain = call->function->forms & FORM_POLL && (call_was_idle(call) || !call_returned(call));
    if (family_operates(family) || family == FAMILY_NEW_COMM_OF_GROUP)
        begin_operation(matcher, call, membership);
    else if ((family == FAMILY_PROBE || family == FAMILY_MATCHED_PROBE) && !in_vain)
        begin_probe(matcher, call, membership);
    else if (family == FAMILY_START)
        start_requests(matcher, call);
    apply_events(matcher, call);
    follow_new_handles(matcher, call, membership);
    if (family_waits(family))
        complete_requests(matcher, call);
    else if (family == FAMILY_FREE)
        free_handle(matcher, call);
    const struct request *request =
        family == FAMILY_CANCEL ? rank_request(&matcher->ranks[call->rank], call->values[F_REQUEST]) : NULL;
    if (request && request->active)
        request->active->cancelling = true;
}

static void post(struct matcher *matcher, const struct call *call)
{
    const transfer_list *messages = &matcher->ranks[call->rank].messages;
    array_each (transfer, &matcher->step.started)
        if (!(*transfer)->is_pattern && call->function->family != FAMILY_MATCHED_RECEIVE)
            channels_post(matcher, *transfer);
    size_t slot = (size_t)call->values[F_NEWMESSAGE] - H_FIRST_MADE;
    if (matcher->step.started.count && slot < messages->count && messages->items[slot])
        channels_post(matcher, messages->items[slot]);
}

static void settle(struct matcher *matcher, struct transfer *transfer)
{
    if (!transfer->is_pattern) {
        overlap_end(matcher, transfer);
        MATCHER_TELL(matcher, changed, transfer);
        channels_settle(matcher, transfer);
    }
    if (transfer->collective)
        collectives_settle(matcher, transfer);
}

static bool was_rejected(const struct call *call)
{
    if (!call->values[F_ERROR])
        return false;
    array_each (event, &call->events)
        if (event->kind == EVENT_RECEIVE || event->kind == EVENT_COLLECTIVE_END)
            return false;
    return true;
}

bool matcher_add(struct matcher *matcher, struct call *call)
{
    struct match_step *step = &matcher->step;
    int64_t comm = call->values[F_COMM];
    const struct membership *membership = comm ? matcher_membership(matcher, call->rank, comm) : NULL;
    step->uses_unknown = false;
    step->rejected = was_rejected(call);
    if (!call_is_well_formed(matcher, call, membership))
        return fail("%s is damaged: call %" PRId64 " of rank %d, %s, makes no sense", matcher->trace->folder,
                    call->number, call->rank, call->function->name);
    if (!step->rejected)
        interpret(matcher, call, membership);
    MATCHER_TELL(matcher, call, call, step);
    if (!matcher->ended)
        last_wait_follow(matcher, call);
    post(matcher, call);
    array_each (transfer, &step->finished)
        settle(matcher, *transfer);
    transfer_list_clear(&step->started);
    transfer_list_clear(&step->finished);
    return true;
}

void matcher_end(struct matcher *matcher)
{
    for (int rank = 0; rank < matcher->trace->ranks; rank++) {
        last_wait_conclude(matcher, rank);
        if (matcher->ranks[rank].unfinished.function)
            overlap_note_fault(matcher, rank, trace_number(matcher->trace, rank, PROPERTY_FAULT_ADDRESS));
    }
    matcher->ended = true;
    channels_end(matcher);
    collectives_end(matcher);
    for (int rank = 0; rank < matcher->trace->ranks; rank++) {
        array_each (entry, &matcher->ranks[rank].in_flight)
            MATCHER_TELL(matcher, changed, entry->transfer);
        array_each (request, &matcher->ranks[rank].requests)
            if (request->active)
                MATCHER_TELL(matcher, changed, request->active);
    }
}

static bool take_call(void *matcher, struct call *call)
{
    return matcher_add(matcher, call);
}

bool matcher_read(struct matcher *matcher, struct trace *trace)
{
    if (!trace_read_calls(trace, take_call, matcher))
        return false;
    matcher_end(matcher);
    return true;
}

static void free_list(transfer_list *list)
{
    transfer_list_clear(list);
    free(list->items);
}

static void free_rank(struct rank_state *state)
{
    array_each (request, &state->requests)
        forget_request(request);
    array_each (group, &state->groups)
        free(group->members);
    array_each (entry, &state->in_flight)
        transfer_release(entry->transfer);
    type_table_release(&state->types);
    map_clear(&state->memberships, free);
    free_list(&state->messages);
    free_list(&state->held);
    free_list(&state->wait.transfers);
    call_release(&state->wait.call);
    free(state->wait.requests.items);
    free(state->requests.items);
    free(state->groups.items);
    free(state->op_commutes.items);
    free(state->in_flight.items);
}

void matcher_free(struct matcher *matcher)
{
    channels_free(matcher);
    collectives_free(matcher);
    map_clear(&matcher->sharings, NULL);
    for (int rank = 0; rank < matcher->trace->ranks; rank++)
        free_rank(&matcher->ranks[rank]);
    free_list(&matcher->step.started);
    free_list(&matcher->step.finished);
    free(matcher->observers.items);
    free(matcher->ranks);
    free(matcher);
}
