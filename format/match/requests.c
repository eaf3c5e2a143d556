/* Following a rank's requests, and the transfers that they stand for. */
#include "format/match/matcher.h"
#include "format/support/hash.h"

struct request *rank_request(const struct rank_state *state, int64_t handle)
{
    size_t slot = (size_t)handle - H_FIRST_MADE;
    return slot < state->requests.count && state->requests.items[slot].exists ? &state->requests.items[slot]
                                                                              : NULL;
}

void request_forget(struct request *request)
{
    transfer_release(request->pattern);
    transfer_release(request->active);
    *request = (struct request){0};
}

/* Partitioned requests pair off once and for all, in the order of their making. */
static void find_lane(struct matcher *matcher, const struct call *call, struct transfer *pattern)
{
    int64_t peer = pattern->sends ? pattern->dest : pattern->source;
    uint64_t key =
        hash_words(FORM_PARTITIONED, call->rank, pattern->comm, pattern->sends, peer, call->values[F_TAG]);
    pattern->lane = (uint64_t)matcher_tally(matcher, key) + 1;
    pattern->partitions = MAX(0, MIN(call->values[F_PARTITIONS], MOST_PARTITIONS));
}

void requests_add(struct matcher *matcher, struct call *call, struct transfer *transfer)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    if (call->values[F_NEWREQUEST] < H_FIRST_MADE)
        call_set(call, F_NEWREQUEST, matcher_spare_handle(matcher, call->rank, state->requests.count));
    transfer->request = call->values[F_NEWREQUEST];
    struct request *request = array_slot(&state->requests, transfer->request - H_FIRST_MADE);
    request_forget(request);
    request->exists = true;
    *(transfer->is_pattern ? &request->pattern : &request->active) = transfer_retain(transfer);
    if (call->function->forms & FORM_PARTITIONED)
        find_lane(matcher, call, transfer);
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
        transfer->thread = call->thread;
        transfer->held_back = transfer->sends && transfer->partitions;
        if (transfer->held_back)
            transfer->is_ready = NEW_ARRAY(bool, transfer->partitions);
        step_start(matcher, transfer_retain(transfer), call);
        request->starts++;
    }
}

static void let_go(struct matcher *matcher, struct transfer *transfer)
{
    if (transfer->held_back)
        channels_post(matcher, transfer);
    transfer->held_back = false;
}

static void mark_ready(struct transfer *send, int64_t first, int64_t last)
{
    for (int64_t i = MAX(0, first); i <= MIN(last, send->partitions - 1); i++) {
        send->partitions_ready += !send->is_ready[i];
        send->is_ready[i] = true;
    }
}

static void follow_readiness(struct matcher *matcher, const struct call *call, struct transfer *transfer)
{
    enum function_id id = function_id(call->function);
    struct list listed = call_items(call, id == FN_Pready_list ? F_PARTITION_LIST : F_PARTITION);
    for (int64_t i = 0; i < listed.length; i++)
        mark_ready(transfer, listed.items[i],
                   id == FN_Pready_range ? call->values[F_LAST_PARTITION] : listed.items[i]);
    if (transfer->partitions_ready == transfer->partitions)
        let_go(matcher, transfer);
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
    bool is_glance = last_wait_is_glance(&state->wait, call);
    for (int64_t n = 0, count = call_completion_count(call); n < count; n++) {
        int64_t handle = call_requests(call).items[call_completion_position(call, n)];
        struct request *request = rank_request(state, handle);
        if (!request || (call->values[F_ERROR] && !has_event_for(call, handle)))
            continue;
        if (request->active) {
            let_go(matcher, request->active); /* another thread did, while this one waited */
            request->active->glanced_at = is_glance;
            step_finish(matcher, request->active, call);
        }
        transfer_release(request->active);
        request->active = NULL;
        if (!request->pattern && !(call->function->forms & FORM_PEEK))
            request_forget(request);
    }
    /* The application may have meant another of the sends that shared a handle. */
    for (size_t i = 0; call->values[F_GUESSED] && i < state->in_flight.count; i++)
        in_flight_each (transfer, &state->in_flight.items[i])
            transfer->uncertain |= !transfer->receives;
}

/* A one-sided transfer goes on without its request, until the window is synchronised. */
static void free_request(struct matcher *matcher, const struct call *call, struct request *request)
{
    struct transfer *active = request->active;
    if (active && !family_is_one_sided(transfer_family(active))) {
        active->freed = true;
        /* Nobody will learn whether the cancel took, and nobody is waiting for the message. */
        active->cancelled = active->cancelling && !active->sends;
        step_finish(matcher, active, call);
    }
    request_forget(request);
}

void requests_follow(struct matcher *matcher, const struct call *call)
{
    enum family family = call->function->family;
    struct request *request = rank_request(&matcher->ranks[call->rank], call->values[F_REQUEST]);
    struct transfer *active = request ? request->active : NULL;
    if (family == FAMILY_START)
        start_requests(matcher, call);
    else if (family_waits(family))
        complete_requests(matcher, call);
    else if (family == FAMILY_FREE && request)
        free_request(matcher, call, request);
    else if (family == FAMILY_CANCEL && active)
        active->cancelling = true;
    else if (family == FAMILY_READY && active && active->held_back)
        follow_readiness(matcher, call, active);
}
