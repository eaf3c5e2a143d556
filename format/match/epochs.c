/* The epochs of a window, and who waits for whom in them. MPI_Win_post and MPI_Win_complete each send a
 * signal to every rank of their group, which is matched like a message. */
#include "format/match/matcher.h"
#include "format/support/hash.h"

static struct transfer *new_signal(const struct call *call, const struct holding *holding, enum signal signal,
                                   int64_t peer, bool sends)
{
    struct transfer *transfer = NEW(struct transfer);
    *transfer = (struct transfer){.holders = 1,
                                  .place = call_place_of(call),
                                  .began = call->entered,
                                  .comm = holding->medium->comm,
                                  .vantage = holding->vantage,
                                  .position = holding->vantage.rank,
                                  .sends = sends,
                                  .receives = !sends,
                                  .done = true,
                                  .resolved = true,
                                  .signal = signal,
                                  .lane = hash_words((int64_t)holding->medium->key, signal),
                                  .medium = medium_retain(holding->medium),
                                  .dest = peer,
                                  .source = peer,
                                  .got_source = peer};
    return transfer;
}

static void send_signal(struct matcher *matcher, const struct call *call, const struct holding *holding,
                        enum signal signal, int64_t peer)
{
    struct transfer *transfer = new_signal(call, holding, signal, peer, true);
    channels_post(matcher, transfer);
    transfer_release(transfer);
}

static void open_epoch(struct matcher *matcher, const struct call *call, struct holding *holding,
                       bool exposes)
{
    const struct rank_group *group = groups_get(&matcher->ranks[call->rank], call->values[F_GROUP]),
                            *members = trace_comm(matcher->trace, holding->medium->comm);
    transfer_list *awaited = exposes ? &holding->completes : &holding->posts;
    *(exposes ? &holding->is_exposed : &holding->is_accessing) = true;
    transfer_list_clear(awaited);
    for (int i = 0; group && i < group->size; i++) {
        int peer = members ? group_position(members, group->members[i]) : 0;
        if (peer < 0)
            continue;
        *array_push(awaited) =
            new_signal(call, holding, exposes ? SIGNAL_COMPLETE : SIGNAL_POST, peer, false);
        channels_post(matcher, awaited->items[awaited->count - 1]);
        if (exposes)
            send_signal(matcher, call, holding, SIGNAL_POST, peer);
    }
}

void epochs_follow(struct matcher *matcher, const struct call *call, struct holding *holding)
{
    enum function_id id = function_id(call->function);
    uint64_t target = (uint64_t)call->values[F_TARGET];
    switch (id) {
    case FN_Win_fence:
        holding->is_fenced = !(call->values[F_ASSERT] & MODE_NOSUCCEED);
        break;
    case FN_Win_post:
    case FN_Win_start:
        open_epoch(matcher, call, holding, id == FN_Win_post);
        break;
    case FN_Win_complete:
        for (size_t i = 0; holding->is_accessing && i < holding->posts.count; i++)
            send_signal(matcher, call, holding, SIGNAL_COMPLETE, holding->posts.items[i]->source);
        holding->is_accessing = false;
        break;
    case FN_Win_wait:
    case FN_Win_test:
        holding->is_exposed = false;
        break;
    case FN_Win_lock:
        map_put_index(&holding->locks, target, call->values[F_LOCK_TYPE] == C_LOCK_EXCLUSIVE);
        break;
    case FN_Win_unlock:
        map_remove(&holding->locks, target);
        break;
    case FN_Win_lock_all:
    case FN_Win_unlock_all:
        holding->has_all_locks = id == FN_Win_lock_all;
        break;
    default:
        break;
    }
}

bool epochs_allow(const struct holding *holding, int64_t target)
{
    if (holding->has_all_locks || map_get(&holding->locks, (uint64_t)target))
        return true;
    for (size_t i = 0; holding->is_accessing && i < holding->posts.count; i++)
        if (holding->posts.items[i]->source == target)
            return true;
    return holding->is_fenced && !holding->is_accessing;
}

/* One that is in a call on the window may be waiting for the lock itself: libraries take them late. */
static bool stands_in_way(const struct rank_state *other, const struct medium *window, int64_t target,
                          bool exclusive)
{
    const struct holding *busy = other->unfinished.function ? rank_holding(other, &other->wait.call) : NULL;
    array_each (holding, &other->holdings[0]) {
        if (holding->medium != window || (holding == busy && other->wait.call.values[F_TARGET] == target))
            continue;
        int64_t lock = map_get_index(&holding->locks, (uint64_t)target);
        return lock == 1 || (exclusive && (lock == 0 || holding->has_all_locks));
    }
    return false;
}

static void await_lock(struct matcher *matcher, struct last_wait *wait, const struct holding *holding)
{
    const struct rank_group *members = trace_comm(matcher->trace, holding->medium->comm);
    int64_t target = wait->call.values[F_TARGET];
    bool exclusive = map_get_index(&holding->locks, (uint64_t)target) == 1;
    for (int peer = 0; members && peer < members->size; peer++) {
        if (peer != holding->vantage.rank &&
            stands_in_way(&matcher->ranks[members->members[peer]], holding->medium, target, exclusive)) {
            *array_push(&wait->transfers) = new_signal(&wait->call, holding, SIGNAL_UNLOCK, peer, false);
            return;
        }
    }
}

void epochs_add_awaited(struct matcher *matcher, int rank, bool has_lasted)
{
    struct last_wait *wait = &matcher->ranks[rank].wait;
    const struct call *call = &wait->call;
    const struct holding *holding = call->values[F_WIN] ? rank_holding(&matcher->ranks[rank], call) : NULL;
    enum function_id id = function_id(call->function);
    if (!holding)
        return;
    bool is_access = family_is_one_sided(call->function->family);
    if (id == FN_Win_wait || id == FN_Win_test) {
        array_each (signal, &holding->completes)
            *array_push(&wait->transfers) = transfer_retain(*signal);
    } else if (id == FN_Win_start || id == FN_Win_complete || (is_access && holding->is_accessing)) {
        array_each (signal, &holding->posts)
            if (!is_access || (*signal)->source == call->values[F_TARGET])
                *array_push(&wait->transfers) = transfer_retain(*signal);
    } else if (has_lasted && function_position(call->function, F_TARGET) >= 0) {
        await_lock(matcher, wait, holding);
    }
}
