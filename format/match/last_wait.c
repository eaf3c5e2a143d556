/* What a rank was waiting for when its trace ended: the call that never returned, or the polls that it had
 * long been making in vain. */
#include "format/archive/properties.h"
#include "format/match/matcher.h"

enum {
    /* Polls count as waiting when they have gone on this long, and come this often. Anything less is a
     * program that looks in now and then while it computes. */
    POLLING_NANOSECONDS = 1500 * 1000 * 1000,
    POLL_INTERVAL_NANOSECONDS = 150 * 1000 * 1000,
};

static bool is_probe(enum family family)
{
    return family == FAMILY_PROBE || family == FAMILY_MATCHED_PROBE;
}

static bool is_local(enum family family)
{
    return family == FAMILY_LOCAL || family == FAMILY_QUERY || family == FAMILY_FINDING;
}

static void follow_threads(struct rank_state *state, const struct call *call)
{
    uint64_t thread = UINT64_C(1) << (call->thread % 64);
    state->concurrent |=
        state->threads_seen && call->thread != state->last_thread && call->entered < state->last_left;
    state->threads_seen |= thread;
    state->threads_waiting = call_returned(call) || call->function->forms & FORM_POLL
                                 ? state->threads_waiting & ~thread
                                 : state->threads_waiting | thread;
    if (call->left >= state->last_left) {
        state->last_left = call->left;
        state->last_thread = call->thread;
    }
}

static void forget_wait(struct last_wait *wait)
{
    transfer_list_clear(&wait->transfers);
    wait->place.function = NULL;
    wait->requests.count = 0;
    wait->poll_count = wait->until = 0;
    wait->polls = wait->has_probe = wait->mixed = false;
}

static bool same_question(const struct call *one, const struct call *other)
{
    struct list a = call_requests(one), b = call_requests(other);
    return one->function == other->function && one->values[F_SOURCE] == other->values[F_SOURCE] &&
           one->values[F_TAG] == other->values[F_TAG] && one->values[F_COMM] == other->values[F_COMM] &&
           one->values[F_WIN] == other->values[F_WIN] && a.length == b.length &&
           (!a.length || memcmp(a.items, b.items, (size_t)a.length * sizeof *a.items) == 0);
}

bool last_wait_is_glance(const struct last_wait *wait, const struct call *call)
{
    return call->function->forms & FORM_POLL && !(wait->polls && same_question(&wait->call, call));
}

static void add_requests(struct last_wait *wait, const struct call *call)
{
    struct list requests = call_requests(call);
    for (int64_t i = 0; i < requests.length; i++)
        *array_push(&wait->requests) = requests.items[i];
}

static void follow_poll(struct last_wait *wait, const struct call *call)
{
    /* A replay makes the application's polls in vain once each, and spins only on the last. */
    if (call->values[F_ORIGIN] && wait->polls &&
        (call->values[F_ORIGIN] != wait->call.values[F_ORIGIN] || !same_question(&wait->call, call)))
        forget_wait(wait);
    bool is_new = !wait->polls || !same_question(&wait->call, call);
    wait->mixed |= wait->polls && is_new;
    wait->has_probe |= is_probe(call->function->family);
    if (!wait->polls) {
        wait->since = call->entered;
        wait->place = call_place_of(call);
    }
    if (is_new) {
        call_copy(&wait->call, call);
        add_requests(wait, call);
    }
    wait->polls = true;
    wait->poll_count += call_weight(call);
    wait->until = MAX(wait->until, call->left + MIN(call->values[F_REPEATED_FOR], INT64_MAX - call->left));
}

bool call_ends_job(const struct trace *trace, const struct call *call)
{
    return call->function->family == FAMILY_ABORT ||
           (call->function->family == FAMILY_RAISE && !call_returned(call) &&
            !trace_ended(trace, call->rank, ENDING_SIGNAL));
}

void last_wait_follow(struct matcher *matcher, const struct call *call)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    struct last_wait *wait = &state->wait;
    const struct function *function = call->function;
    state->calls = call->number + call->values[F_REPEATS];
    if (function->family != FAMILY_FINDING && !(state->unfinished.function && call_returned(call)))
        state->last = call_place_of(call);
    if (!call_returned(call) && (!state->unfinished.function || !call->depth))
        state->unfinished = call_place_of(call);
    if (call_ends_job(matcher->trace, call)) {
        state->aborts = true;
        state->abort_place = call_place_of(call);
    }
    if (is_local(function->family))
        return;
    follow_threads(state, call);
    if (wait->place.function && !wait->polls && (call_returned(call) || function->forms & FORM_POLL))
        return; /* another thread is still waiting */
    if (function->forms & FORM_POLL && (call_was_idle(call) || !call_returned(call))) {
        follow_poll(wait, call);
        return;
    }
    if (wait->polls)
        forget_wait(wait);
    if (call_returned(call))
        return;
    wait->mixed = wait->place.function != NULL;
    wait->place = call_place_of(call);
    wait->since = call->entered;
    call_copy(&wait->call, call);
    if (family_waits(function->family))
        add_requests(wait, call);
    if (!(function->forms & FORM_NONBLOCKING) && function->family != FAMILY_START) {
        array_each (transfer, &matcher->step.started)
            *array_push(&wait->transfers) = transfer_retain(*transfer);
    }
}

static bool polls_amount_to_waiting(const struct matcher *matcher, int rank)
{
    const struct last_wait *wait = &matcher->ranks[rank].wait;
    int64_t lasted = wait->until - wait->since;
    if (trace_ended(matcher->trace, rank, ENDING_STUCK))
        return true;
    return lasted >= POLLING_NANOSECONDS && lasted / wait->poll_count <= POLL_INTERVAL_NANOSECONDS &&
           trace_last_alive(matcher->trace, rank) - wait->until <= POLLING_NANOSECONDS;
}

/* A loop around one probe is a blocking probe. */
static void stand_in_for_probe(struct matcher *matcher, int rank)
{
    struct rank_state *state = &matcher->ranks[rank];
    const struct membership *comm = matcher_membership(matcher, rank, state->wait.call.values[F_COMM]);
    struct transfer *probe = transfer_new(state, &state->wait.call, comm ? &comm->vantage : NULL);
    *array_push(&state->wait.transfers) = probe;
    channels_post(matcher, probe);
}

void last_wait_conclude(struct matcher *matcher, int rank)
{
    struct rank_state *state = &matcher->ranks[rank];
    struct last_wait *wait = &state->wait;
    /* Another session may follow the last. */
    if (state->sessions.count && !state->unfinished.function &&
        !trace_ended(matcher->trace, rank, ENDING_FINALIZED))
        state->finalizing = false;
    if (wait->polls && !polls_amount_to_waiting(matcher, rank))
        forget_wait(wait);
    if (!wait->place.function)
        return;
    wait->any_suffices = wait->mixed || wait->call.function->family == FAMILY_WAIT_ANY ||
                         wait->call.function->family == FAMILY_WAIT_SOME;
    /* With several probes among the polls, or a thread that is not waiting, we cannot tell what would do. */
    wait->is_open =
        (wait->has_probe && wait->mixed) || (!wait->polls && (state->threaded || state->concurrent) &&
                                             state->threads_waiting != state->threads_seen);
    if (wait->has_probe && !wait->mixed)
        stand_in_for_probe(matcher, rank);
    epochs_add_awaited(matcher, rank,
                       trace_ended(matcher->trace, rank, ENDING_STUCK) ||
                           trace_last_alive(matcher->trace, rank) - wait->since >= POLLING_NANOSECONDS);
    const struct holding *file =
        wait->call.function->family == FAMILY_SPLIT_END ? rank_holding(state, &wait->call) : NULL;
    if (file && file->pending.count)
        *array_push(&wait->transfers) = transfer_retain(file->pending.items[0]);
    struct map seen = {0};
    array_each (handle, &wait->requests) {
        const struct request *request = rank_request(state, *handle);
        wait->is_open |= *handle == H_UNKNOWN && wait->any_suffices;
        if (request && request->active && !map_get(&seen, (uint64_t)*handle)) {
            map_put(&seen, (uint64_t)*handle, request->active);
            *array_push(&wait->transfers) = transfer_retain(request->active);
        }
    }
    map_clear(&seen, NULL);
}
