#include "format/foreign/rehearsal.h"

#include <stdlib.h>

#include "format/support/hash.h"

enum { RECENT_REQUESTS = 16 };

struct gathering {
    int size, arrived;
    struct action *members[];
};

static void wake(struct rehearsal *rehearsal, struct player *player)
{
    if (!player->is_listed)
        *array_push(&rehearsal->ready) = player;
    player->is_listed = true;
}

void rehearsal_finish(struct rehearsal *rehearsal, struct action *action)
{
    struct player *player = &rehearsal->players[action->rank];
    action->finished = true;
    if (!player->awaited || player->awaited == action)
        wake(rehearsal, player);
}

void rehearsal_omit(struct rehearsal *rehearsal, struct action *action)
{
    action->kind = ACTION_OMITTED;
    rehearsal->import->has_gaps = true;
    rehearsal_finish(rehearsal, action);
}

static void close_gathering(struct rehearsal *rehearsal, struct gathering *gathering)
{
    struct action **members = gathering->members;
    bool agrees = gathering->arrived == gathering->size;
    for (int i = 1; i < gathering->size && agrees; i++)
        agrees = members[i]->operation == members[0]->operation && members[i]->peer == members[0]->peer &&
                 members[i]->nonblocking == members[0]->nonblocking;
    agrees = agrees && shares_settle(rehearsal->import, members, gathering->size);
    for (int i = 0; i < gathering->size; i++)
        if (members[i])
            (agrees ? rehearsal_finish : rehearsal_omit)(rehearsal, members[i]);
    free(gathering);
}

static void join_collective(struct rehearsal *rehearsal, struct action *action)
{
    uint64_t own = hash_words(action->comm, action->rank);
    int64_t turn = map_get_index(&rehearsal->turns, own) + 1;
    map_put_index(&rehearsal->turns, own, (size_t)turn);
    uint64_t key = hash_words(action->comm, turn);
    struct gathering *gathering = map_get(&rehearsal->gatherings, key);
    if (!gathering) {
        int size = action_comm_size(rehearsal->import, action);
        gathering = memory_zeroed(1, sizeof *gathering + (size_t)size * sizeof(struct action *));
        gathering->size = size;
        map_put(&rehearsal->gatherings, key, gathering);
    }
    gathering->members[action->position] = action;
    if (++gathering->arrived == gathering->size)
        close_gathering(rehearsal, map_remove(&rehearsal->gatherings, key));
}

/* EZTrace numbers a request by its address, and does not record MPI_Request_free. */
static void keep_open(struct player *player, struct action *request)
{
    action_list *open = &player->open_ended;
    for (size_t i = open->count - MIN(open->count, RECENT_REQUESTS); i < open->count; i++) {
        struct action *earlier = open->items[i];
        if (earlier->kind == ACTION_SEND && request->request && earlier->request == request->request) {
            earlier->freed = true;
            array_remove(open, i);
            break;
        }
    }
    *array_push(open) = request;
}

static void post(struct rehearsal *rehearsal, struct player *player, struct action *action)
{
    if (!action_has_traffic(action))
        return;
    if (action->open_ended)
        keep_open(player, action);
    if (action->kind == ACTION_COLLECTIVE)
        join_collective(rehearsal, action);
    else
        pairing_post(rehearsal, action);
}

/* A wait with no records is taken to complete the oldest request that can be, or all of them. Returns whether
 * it has enough. */
static bool guess_completions(struct rehearsal *rehearsal, struct player *player, bool gives_up)
{
    struct action *wait = player->call, *last = wait;
    const struct function *function = action_function(wait);
    action_list *open = &player->open_ended;
    size_t finished = 0, kept = 0;
    size_t wanted =
        function->id == FN_Waitall || function->id == FN_Testall ? open->count : MIN(1, open->count);
    for (size_t i = 0; i < open->count && finished < wanted; i++)
        finished += open->items[i]->finished;
    if (finished < wanted && !gives_up)
        return false;
    rehearsal->import->guessed_waits |= finished > 0;
    array_each (request, open) {
        if (finished && (*request)->finished) {
            last = last->completed = *request;
            finished--;
        } else {
            open->items[kept++] = *request;
        }
    }
    open->count = kept;
    return true;
}

static bool is_wait_without_records(const struct action *action)
{
    const struct function *function = action_function(action);
    return action->kind == ACTION_NAMED && !action->nonblocking && family_waits(function->family) &&
           !(function->forms & FORM_PEEK);
}

static bool blocks(const struct action *action)
{
    return action_has_traffic(action) && !action->finished;
}

static struct action *first_unfinished(struct action *call, const struct action *end)
{
    for (struct action *action = call; action < end; action++) {
        if (!action->nonblocking && blocks(action))
            return action;
        if (action->kind == ACTION_COMPLETION)
            for (struct action *request = action->completed; request; request = request->completed)
                if (blocks(request))
                    return request;
    }
    return NULL;
}

static const struct foreign_rank *rank_of(const struct rehearsal *rehearsal, const struct player *player)
{
    return &rehearsal->import->ranks[player - rehearsal->players];
}

static void leave_call(struct rehearsal *rehearsal, struct player *player)
{
    player->call = action_after_call(rank_of(rehearsal, player), player->call);
    player->has_posted = false;
}

static void play(struct rehearsal *rehearsal, struct player *player)
{
    const struct foreign_rank *rank = rank_of(rehearsal, player);
    for (; player->call < rank->end; leave_call(rehearsal, player)) {
        const struct action *end = action_after_call(rank, player->call);
        for (struct action *action = player->call; action < end && !player->has_posted; action++)
            post(rehearsal, player, action);
        player->has_posted = true;
        player->awaited = first_unfinished(player->call, end);
        if (player->awaited ||
            (is_wait_without_records(player->call) && !guess_completions(rehearsal, player, false)))
            return;
    }
}

/* What to do when nobody can go on, from what changes least. */
enum remedy {
    SHORTEN_WAIT,
    BUFFER_SEND,
    PASS_SEND,
    PASS_COLLECTIVE,
    OMIT_RECEIVE,
    PASS_COLLECTIVE_AFTER_GUESSES,
    NO_REMEDY
};

/* Where the records are whole, the library did let a send or a collective pass, and the checker is to see
 * that.
 */
static enum remedy remedy_for(const struct rehearsal *rehearsal, const struct player *player)
{
    const struct action *awaited = player->awaited;
    bool has_guesses = rehearsal->import->has_guesses;
    if (player->call == rank_of(rehearsal, player)->end)
        return NO_REMEDY;
    if (!awaited)
        return SHORTEN_WAIT;
    if (awaited->kind == ACTION_SEND)
        return has_guesses || pairing_may_have_raced(rehearsal, awaited) ? BUFFER_SEND : PASS_SEND;
    if (awaited->kind == ACTION_RECEIVE)
        return OMIT_RECEIVE;
    return has_guesses ? PASS_COLLECTIVE_AFTER_GUESSES : PASS_COLLECTIVE;
}

static void apply(struct rehearsal *rehearsal, struct player *player, enum remedy remedy)
{
    struct action *awaited = player->awaited;
    if (!awaited) {
        pairing_drop_spare(rehearsal, player);
        guess_completions(rehearsal, player, true);
        leave_call(rehearsal, player);
        wake(rehearsal, player);
    } else if (remedy == OMIT_RECEIVE && awaited->comm != NO_COMM) {
        pairing_withdraw(rehearsal, awaited);
    } else {
        awaited->buffered |= remedy == BUFFER_SEND;
        rehearsal_finish(rehearsal, awaited);
    }
}

/* Helps the player that is furthest behind. False if all have ended. */
static bool break_standstill(struct rehearsal *rehearsal)
{
    struct player *chosen = NULL;
    enum remedy best = NO_REMEDY;
    for (int rank = 0; rank < rehearsal->import->trace->ranks; rank++) {
        struct player *player = &rehearsal->players[rank];
        enum remedy remedy = remedy_for(rehearsal, player);
        if (remedy < best || (chosen && remedy == best && player->sends < chosen->sends)) {
            chosen = player;
            best = remedy;
        }
    }
    if (chosen)
        apply(rehearsal, chosen, best);
    return chosen != NULL;
}

void import_rehearse(struct import *import)
{
    int ranks = import->trace->ranks;
    struct rehearsal rehearsal = {import, NEW_ARRAY(struct player, ranks)};
    pairing_begin(&rehearsal);
    for (int rank = 0; rank < ranks; rank++) {
        rehearsal.players[rank].call = import->ranks[rank].first;
        wake(&rehearsal, &rehearsal.players[rank]);
    }
    do {
        while (rehearsal.ready.count) {
            struct player *player = rehearsal.ready.items[--rehearsal.ready.count];
            play(&rehearsal, player);
            player->is_listed = false;
        }
    } while (pairing_guess(&rehearsal) || break_standstill(&rehearsal));
    map_each (entry, &rehearsal.gatherings)
        close_gathering(&rehearsal, entry->value);
    pairing_end(&rehearsal);
    map_clear(&rehearsal.gatherings, NULL);
    map_clear(&rehearsal.turns, NULL);
    for (int rank = 0; rank < ranks; rank++)
        free(rehearsal.players[rank].open_ended.items);
    free(rehearsal.players);
    free(rehearsal.ready.items);
}
