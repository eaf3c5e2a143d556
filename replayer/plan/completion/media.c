/* Closing the epochs, windows and files that a trace leaves open. */
#include <stdlib.h>

#include "replayer/plan/completion/completion.h"

static struct holding *holding_at(const struct completion *completion, int rank, bool is_file, int64_t handle)
{
    return &completion->matcher->ranks[rank].holdings[is_file].items[handle - H_FIRST_MADE];
}

static int64_t handles_end(const struct completion *completion, int rank, bool is_file)
{
    return H_FIRST_MADE + (int64_t)completion->matcher->ranks[rank].holdings[is_file].count;
}

int64_t completion_handle_of(const struct completion *completion, int rank, const struct medium *medium)
{
    for (int64_t handle = H_FIRST_MADE; handle < handles_end(completion, rank, medium->is_file); handle++)
        if (holding_at(completion, rank, medium->is_file, handle)->medium == medium)
            return handle;
    return H_NULL;
}

void completion_unlock(struct completion *completion, int rank)
{
    for (int64_t window = H_FIRST_MADE; window < handles_end(completion, rank, false); window++) {
        const struct holding *holding = holding_at(completion, rank, false, window);
        for (int target = 0; holding->locks.count && target < holding->vantage.size; target++) {
            if (map_get(&holding->locks, (uint64_t)target)) {
                call_set(completion_begin(completion, rank, FN_Win_unlock), F_TARGET, target);
                call_set(&completion->call, F_WIN, window);
                completion_add(completion);
            }
        }
        if (holding->has_all_locks)
            completion_add_call(completion, rank, FN_Win_unlock_all, F_WIN, window);
    }
}

static bool lacks_signal_from(const struct matcher *matcher, const struct transfer *awaited, int rank)
{
    return !awaited->sender.found && matcher_world_rank(matcher, awaited, awaited->source) == rank;
}

/* Opens an epoch with all that are waiting for this rank to. */
static void open_epoch(struct completion *completion, int rank, int64_t window,
                       const struct transfer *awaited)
{
    struct matcher *matcher = completion->matcher;
    struct rank_group group = {NEW_ARRAY(int, awaited->medium->size)};
    map_each (entry, &matcher->channels) {
        const struct transfer *other = ((struct channel *)entry->value)->first_receive;
        if (other && other->lane == awaited->lane && lacks_signal_from(matcher, other, rank))
            group.members[group.size++] = other->place.rank;
    }
    int64_t handle = completion_group(completion, rank, &group);
    call_set(completion_begin(completion, rank, awaited->signal == SIGNAL_POST ? FN_Win_post : FN_Win_start),
             F_GROUP, handle);
    call_set(&completion->call, F_WIN, window);
    completion_add(completion);
    free(group.members);
}

/* Has the rank that a signal is awaited from give it. Locks were given up as the rank was released. */
void completion_signal(struct completion *completion, const struct transfer *awaited)
{
    enum { MOST_EPOCHS_BEHIND = 1024 };
    int rank = matcher_world_rank(completion->matcher, awaited, awaited->source);
    int64_t window = completion_handle_of(completion, rank, awaited->medium);
    if (!window || awaited->signal == SIGNAL_UNLOCK || !completion->endgame->released[rank])
        return;
    for (int tries = 0; tries < MOST_EPOCHS_BEHIND && !awaited->sender.found && !completion->failed;
         tries++) {
        const struct holding *holding = holding_at(completion, rank, false, window);
        if (awaited->signal == SIGNAL_POST ? holding->is_exposed : holding->is_accessing)
            completion_add_call(completion, rank,
                                awaited->signal == SIGNAL_POST ? FN_Win_wait : FN_Win_complete, F_WIN,
                                window);
        else
            open_epoch(completion, rank, window, awaited);
    }
}

static void give_all_signals(struct completion *completion, enum signal signal)
{
    transfer_list awaited = {0};
    map_each (entry, &completion->matcher->channels)
        for (struct transfer *next = ((struct channel *)entry->value)->first_receive;
             next && next->signal == signal; next = next->next_receive)
            *array_push(&awaited) = transfer_retain(next);
    array_each (transfer, &awaited)
        completion_signal(completion, *transfer);
    transfer_list_clear(&awaited);
    free(awaited.items);
}

static void close_all_epochs(struct completion *completion, bool exposures)
{
    for (int rank = 0; rank < completion->matcher->trace->ranks; rank++) {
        for (int64_t window = H_FIRST_MADE;
             completion->endgame->released[rank] && window < handles_end(completion, rank, false); window++) {
            const struct holding *holding = holding_at(completion, rank, false, window);
            if (exposures ? holding->is_exposed : holding->is_accessing)
                completion_add_call(completion, rank, exposures ? FN_Win_wait : FN_Win_complete, F_WIN,
                                    window);
        }
    }
}

/* In this order, no call waits for one that comes later. */
void completion_end_epochs(struct completion *completion)
{
    give_all_signals(completion, SIGNAL_POST);
    close_all_epochs(completion, false);
    give_all_signals(completion, SIGNAL_COMPLETE);
    close_all_epochs(completion, true);
}

/* The call that ends a split collective is the row after those that begin it. */
void completion_end_split(struct completion *completion, int rank, const struct medium *file)
{
    int64_t handle = file->is_file ? completion_handle_of(completion, rank, file) : H_NULL;
    const struct holding *holding = handle ? holding_at(completion, rank, true, handle) : NULL;
    const struct last_wait *wait = &completion->matcher->ranks[rank].wait;
    if (!holding || !holding->pending.count ||
        (wait->place.function && wait->place.function->family == FAMILY_SPLIT_END &&
         wait->call.values[F_FILE] == handle && wait->place.number > holding->pending.items[0]->place.number))
        return;
    const struct function *end = holding->pending.items[0]->place.function;
    while (end->family != FAMILY_SPLIT_END)
        end++;
    completion_add_call(completion, rank, end->id, F_FILE, handle);
}

struct closing {
    const struct medium *medium;
    int rank;
    int64_t serial, handle;
    bool has_pending;
};

static int compare_closings(const void *a, const void *b)
{
    const struct closing *one = a, *other = b;
    return one->serial != other->serial ? (one->serial > other->serial) - (one->serial < other->serial)
                                        : one->rank - other->rank;
}

static void close_medium(struct completion *completion, const struct closing *closings, size_t count)
{
    bool is_file = closings->medium->is_file, needs_fence = false;
    for (size_t i = 0; i < count; i++) {
        needs_fence |= !is_file && closings[i].has_pending;
        completion_end_split(completion, closings[i].rank, closings[i].medium);
    }
    /* A member that has finished without closing it will not help now. */
    if (count < (size_t)closings->medium->size)
        return;
    for (size_t i = 0; needs_fence && i < count; i++)
        completion_add_call(completion, closings[i].rank, FN_Win_fence, F_WIN, closings[i].handle);
    for (size_t i = 0; i < count; i++)
        completion_add_call(completion, closings[i].rank, is_file ? FN_File_close : FN_Win_free,
                            is_file ? F_FILE : F_WIN, closings[i].handle);
}

/* All ranks take them oldest first, so that none waits for another that is at a different one. */
void completion_close_media(struct completion *completion)
{
    ARRAY(struct closing) closings = {0};
    for (int rank = 0; rank < completion->matcher->trace->ranks; rank++) {
        for (int is_file = 0; completion->endgame->released[rank] && is_file < 2; is_file++) {
            for (int64_t handle = H_FIRST_MADE; handle < handles_end(completion, rank, is_file); handle++) {
                const struct holding *holding = holding_at(completion, rank, is_file, handle);
                if (holding->medium)
                    *array_push(&closings) = (struct closing){holding->medium, rank, holding->medium->serial,
                                                              handle, holding->pending.count > 0};
            }
        }
    }
    if (closings.count)
        qsort(closings.items, closings.count, sizeof(struct closing), compare_closings);
    for (size_t first = 0, end = 0; first < closings.count; first = end) {
        while (end < closings.count && closings.items[end].serial == closings.items[first].serial)
            end++;
        close_medium(completion, &closings.items[first], end - first);
    }
    free(closings.items);
}
