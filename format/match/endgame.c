#include "format/match/endgame.h"

#include <stdlib.h>

static bool send_is_matched(const struct transfer *transfer)
{
    return !transfer->sends || transfer->receiver.found || transfer->place.function->forms & FORM_BUFFERED;
}

bool transfer_is_matched(const struct transfer *transfer)
{
    const struct collective *collective = transfer->collective;
    if (collective)
        return collective->arrived == collective->group.size && !collective->mismatch &&
               !collective->awaits_bridge;
    if (transfer->held_back)
        return false;
    return transfer->cancelling ||
           (send_is_matched(transfer) && (!transfer->receives || transfer->sender.found));
}

void transfer_each_peer(const struct matcher *matcher, const struct transfer *transfer, bool only_missing,
                        void (*visit)(void *context, int rank), void *context)
{
    const struct collective *collective = transfer->collective;
    for (int i = 0; collective && i < collective->group.size; i++)
        if (!only_missing || !collective->numbers[i] || collective->mismatch)
            visit(context, collective->group.members[i]);
    if (collective && collective->remote_leader >= 0 && (!only_missing || collective->awaits_bridge))
        visit(context, collective->remote_leader);
    if (transfer->remote.type && !only_missing)
        visit(context, matcher_world_rank(matcher, transfer, transfer->target));
    if (transfer->sends && !(only_missing && send_is_matched(transfer)))
        visit(context, matcher_world_rank(matcher, transfer, transfer->dest));
    if (transfer->receives && transfer->sender.found && !only_missing)
        visit(context, transfer->sender.rank);
    if (!transfer->receives || transfer->sender.found)
        return;
    if (transfer->source != C_ANY_SOURCE)
        visit(context, matcher_world_rank(matcher, transfer, transfer->source));
    /* Another of its own threads may be the sender. */
    for (int i = 0; transfer->source == C_ANY_SOURCE && i < vantage_peers(&transfer->vantage); i++)
        if (transfer_peer_position(transfer, i) != transfer->position ||
            matcher->ranks[transfer->place.rank].threaded)
            visit(context, matcher_world_rank(matcher, transfer, transfer_peer_position(transfer, i)));
}

struct search {
    const struct endgame *endgame;
    int found;
};

static void find_released(void *context, int rank)
{
    struct search *search = context;
    if (search->found < 0 && search->endgame->released[rank])
        search->found = rank;
}

int endgame_supplier_of(const struct endgame *endgame, const struct transfer *receive)
{
    struct transfer only_receive = *receive;
    struct search search = {endgame, -1};
    only_receive.sends = false;
    transfer_each_peer(endgame->matcher, &only_receive, true, find_released, &search);
    return search.found;
}

static bool lacks_message(const struct transfer *transfer)
{
    return transfer->receives && !transfer->sender.found && !transfer->cancelling;
}

static bool may_leave_early(const struct endgame *endgame, const struct transfer *transfer)
{
    const struct collective *collective = transfer->collective;
    enum awaited awaited = transfer_awaits(transfer);
    if (awaited == AWAITS_ROOT)
        return collective->numbers[transfer->root] ||
               endgame->released[collective->group.members[transfer->root]];
    return awaited == AWAITS_NOBODY;
}

static bool could_complete(const struct endgame *endgame, const struct transfer *transfer, bool buffering)
{
    if (transfer->collective)
        return transfer->collective->happens || (buffering && may_leave_early(endgame, transfer));
    if (transfer->held_back || (lacks_message(transfer) && endgame_supplier_of(endgame, transfer) < 0))
        return false;
    return send_is_matched(transfer) ||
           endgame->released[matcher_world_rank(endgame->matcher, transfer, transfer->dest)] ||
           (buffering && !(transfer->place.function->forms & FORM_SYNCHRONOUS));
}

/* Whether all, or any one, of what a rank waits for passes a test. */
static bool wait_is_over(const struct endgame *endgame, const struct last_wait *wait, enum standing by)
{
    size_t passed = 0;
    array_each (transfer, &wait->transfers)
        passed += transfer_is_matched(*transfer) ||
                  (by > STANDING_READY && could_complete(endgame, *transfer, by == STANDING_NEEDS_BUFFERING));
    return passed == wait->transfers.count || (wait->any_suffices && passed);
}

static void release(struct endgame *endgame, int rank, enum standing standing)
{
    const struct last_wait *wait = &endgame->matcher->ranks[rank].wait;
    bool enough = standing == STANDING_DEADLOCKED ||
                  (wait->any_suffices && wait_is_over(endgame, wait, STANDING_READY));
    array_each (transfer, &wait->transfers) {
        int supplier = lacks_message(*transfer) && !enough ? endgame_supplier_of(endgame, *transfer) : -1;
        if (supplier >= 0)
            *array_push(&endgame->moves) = (struct move){MOVE_SUPPLY, supplier, *transfer, NULL};
        enough |= wait->any_suffices && supplier >= 0;
    }
    endgame->standings[rank] = standing;
    endgame->released[rank] = true;
    *array_push(&endgame->moves) = (struct move){.kind = MOVE_RELEASE, .rank = rank};
}

static bool could_gather(const struct endgame *endgame, const struct collective *collective)
{
    for (int i = 0; i < collective->group.size; i++)
        if (!collective->numbers[i] && !endgame->released[collective->group.members[i]])
            return false;
    return true;
}

static bool can_happen(const struct endgame *endgame, const struct collective *collective)
{
    const struct collective *previous = map_get(&endgame->matcher->collectives, collective->previous_key);
    if (collective->happens || collective->mismatch || (previous && !previous->happens))
        return false;
    if (collective->awaits_bridge && collective->remote_leader >= 0) {
        const struct collective *other = bridge_other_side(endgame->matcher, collective);
        if (other ? !could_gather(endgame, other) : !endgame->released[collective->remote_leader])
            return false;
    }
    return could_gather(endgame, collective);
}

/* The oldest first, which puts the making of a communicator before its use. */
static bool let_collectives_happen(struct endgame *endgame)
{
    bool any = false;
    array_each (collective, &endgame->collectives) {
        if (can_happen(endgame, *collective)) {
            any = (*collective)->happens = true;
            *array_push(&endgame->moves) = (struct move){.kind = MOVE_JOIN, .collective = *collective};
        }
    }
    return any;
}

static int compare_age(const void *a, const void *b)
{
    int64_t one = (*(struct collective *const *)a)->first->began,
            other = (*(struct collective *const *)b)->first->began;
    return (one > other) - (one < other);
}

static bool is_waiting(const struct endgame *endgame, int rank)
{
    return !endgame->released[rank] && endgame->standings[rank] != STANDING_FINISHED;
}

static void play_round(struct endgame *endgame, enum standing standing)
{
    for (bool moved = true; moved;) {
        moved = standing > STANDING_READY && let_collectives_happen(endgame);
        for (int rank = 0; rank < endgame->matcher->trace->ranks; rank++) {
            if (is_waiting(endgame, rank) &&
                (standing == STANDING_DEADLOCKED ||
                 wait_is_over(endgame, &endgame->matcher->ranks[rank].wait, standing))) {
                release(endgame, rank, standing);
                moved = true;
            }
        }
    }
}

void endgame_play(struct endgame *endgame, struct matcher *matcher)
{
    int ranks = matcher->trace->ranks;
    *endgame = (struct endgame){matcher, NEW_ARRAY(enum standing, ranks), NEW_ARRAY(bool, ranks)};
    map_each (entry, &matcher->collectives)
        (*array_push(&endgame->collectives) = entry->value)->happens = false;
    if (endgame->collectives.count)
        qsort(endgame->collectives.items, endgame->collectives.count, sizeof(struct collective *),
              compare_age);
    for (int rank = 0; rank < ranks; rank++) {
        const struct rank_state *state = &matcher->ranks[rank];
        endgame->standings[rank] = state->finalizing ? STANDING_FINISHED : STANDING_DEADLOCKED;
        if (!state->finalizing && (!state->wait.place.function || state->wait.is_open || state->aborts))
            release(endgame, rank, STANDING_FREE);
    }
    for (enum standing standing = STANDING_READY; standing <= STANDING_DEADLOCKED; standing++)
        play_round(endgame, standing);
}

void endgame_release(struct endgame *endgame)
{
    free(endgame->standings);
    free(endgame->released);
    free(endgame->collectives.items);
    free(endgame->moves.items);
}
