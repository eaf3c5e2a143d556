/* The messages of a rehearsal. EZTrace does not say what MPI_Irecv receives; such a blind receive is given
 * one of the messages that no other receive accounts for. */
#include <stdlib.h>

#include "format/foreign/rehearsal.h"
#include "format/support/hash.h"

struct queue {
    struct action *first, *last;
};

struct channel {
    struct queue sends, receives;
    struct player *receiver;
    int64_t sends_to_come;
    int64_t surplus;                   /* sends, less the receives that name this channel */
    const struct action *last_receive; /* that has a message; no earlier one can get a later message */
    bool is_offered;
};

static void queue_push(struct queue *queue, struct action *action)
{
    *(queue->first ? &queue->last->next : &queue->first) = action;
    queue->last = action;
}

static struct action *queue_first(struct queue *queue)
{
    while (queue->first && queue->first->kind == ACTION_OMITTED)
        queue->first = queue->first->next;
    return queue->first;
}

static int peer_rank(const struct rehearsal *rehearsal, const struct action *action)
{
    const struct rank_group *group = trace_comm(rehearsal->import->trace, action->comm);
    return group ? group->members[action->peer] : action->rank;
}

static struct channel *channel_for(struct rehearsal *rehearsal, const struct action *action)
{
    int peer = peer_rank(rehearsal, action), source = action->kind == ACTION_SEND ? action->rank : peer,
        dest = action->kind == ACTION_SEND ? peer : action->rank;
    uint64_t key = hash_words(action->comm, source, dest, action->tag);
    struct channel *channel = map_get(&rehearsal->channels, key);
    if (!channel) {
        map_put(&rehearsal->channels, key, channel = NEW(struct channel));
        channel->receiver = &rehearsal->players[dest];
    }
    return channel;
}

void pairing_begin(struct rehearsal *rehearsal)
{
    struct import *import = rehearsal->import;
    for (size_t i = 0; i < import->action_count; i++) {
        const struct action *action = &import->actions[i];
        if (action->kind == ACTION_RECEIVE && action->comm == NO_COMM) {
            rehearsal->players[action->rank].blind_to_come++;
            rehearsal->players[action->rank].blind_to_spare++;
            import->has_guesses = true;
        } else if (action->kind == ACTION_SEND || action->kind == ACTION_RECEIVE) {
            struct channel *channel = channel_for(rehearsal, action);
            channel->sends_to_come += action->kind == ACTION_SEND;
            channel->surplus += action->kind == ACTION_SEND ? 1 : -1;
        }
    }
    map_each (entry, &rehearsal->channels) {
        const struct channel *channel = entry->value;
        channel->receiver->blind_to_spare -= MAX(0, channel->surplus);
        import->has_gaps |= channel->surplus < 0;
        import->has_guesses |= channel->surplus && (channel->surplus < 0 || import->has_gaps);
    }
}

static void deliver(struct rehearsal *rehearsal, struct channel *channel, struct action *receive)
{
    struct action *send = channel->sends.first;
    channel->sends.first = send->next;
    channel->last_receive = receive;
    receive->comm = send->comm;
    receive->peer = send->position;
    receive->tag = send->tag;
    receive->bytes = send->bytes;
    rehearsal_finish(rehearsal, send);
    rehearsal_finish(rehearsal, receive);
}

/* Where the oldest blind receive that could take the channel's next message is, or -1. */
static int64_t find_blind(struct channel *channel)
{
    const action_list *blind = &channel->receiver->blind;
    for (size_t i = 0; channel->surplus > 0 && channel->sends.first && i < blind->count; i++)
        if (!channel->last_receive || blind->items[i] > channel->last_receive)
            return (int64_t)i;
    return -1;
}

static void deliver_blindly(struct rehearsal *rehearsal, struct channel *channel, size_t index)
{
    deliver(rehearsal, channel, channel->receiver->blind.items[index]);
    array_remove(&channel->receiver->blind, index);
    channel->surplus--;
    rehearsal->import->guessed_sources = true;
}

static void advance(struct rehearsal *rehearsal, struct channel *channel)
{
    struct player *receiver = channel->receiver;
    for (struct action *receive; channel->sends.first && (receive = queue_first(&channel->receives));) {
        /* An earlier blind receive took it, if the size is another or too few of them follow. */
        int64_t blind = find_blind(channel);
        if (blind >= 0 && receiver->blind.items[blind] < receive &&
            (receive->bytes != channel->sends.first->bytes || receiver->blind_to_come < channel->surplus)) {
            deliver_blindly(rehearsal, channel, (size_t)blind);
            continue;
        }
        channel->receives.first = receive->next;
        receiver->waiting_receives--;
        deliver(rehearsal, channel, receive);
    }
    for (struct action *receive; !channel->sends_to_come && (receive = queue_first(&channel->receives));)
        pairing_withdraw(rehearsal, receive);
    if (channel->sends.first && channel->surplus > 0 && !channel->is_offered) {
        channel->is_offered = true;
        *array_push(&receiver->offers) = channel;
    }
}

void pairing_post(struct rehearsal *rehearsal, struct action *action)
{
    struct player *player = &rehearsal->players[action->rank];
    if (action->comm == NO_COMM) {
        *array_push(&player->blind) = action;
        player->blind_to_come--;
        return;
    }
    struct channel *channel = channel_for(rehearsal, action);
    if (action->kind == ACTION_SEND) {
        action->turn = player->sends++;
        action->finished = action->buffered;
        channel->sends_to_come--;
    } else {
        player->waiting_receives++;
    }
    queue_push(action->kind == ACTION_SEND ? &channel->sends : &channel->receives, action);
    advance(rehearsal, channel);
}

void pairing_withdraw(struct rehearsal *rehearsal, struct action *receive)
{
    channel_for(rehearsal, receive)->surplus++;
    rehearsal->players[receive->rank].waiting_receives--;
    rehearsal_omit(rehearsal, receive);
}

/* The lowest turn among the messages that the player's blind receives could take. */
static int64_t earliest_offer(struct player *player)
{
    int64_t turn = INT64_MAX;
    size_t kept = 0;
    if (!player->blind.count)
        return turn;
    array_each (offer, &player->offers) {
        struct channel *channel = *offer;
        channel->is_offered = channel->sends.first && channel->surplus > 0;
        if (channel->is_offered)
            player->offers.items[kept++] = channel;
        if (channel->is_offered && find_blind(channel) >= 0)
            turn = MIN(turn, channel->sends.first->turn);
    }
    player->offers.count = kept;
    return turn;
}

/* Ranks that run the same code exchange their n-th messages with each other. Clocks would say less: a sender
 * may be far ahead of its receiver. */
bool pairing_guess(struct rehearsal *rehearsal)
{
    struct player *end = rehearsal->players + rehearsal->import->trace->ranks;
    int64_t turn = INT64_MAX;
    for (struct player *player = rehearsal->players; player < end; player++) {
        int64_t own = earliest_offer(player);
        turn = MIN(turn, own);
    }
    for (struct player *player = rehearsal->players; player < end && turn < INT64_MAX; player++) {
        for (size_t i = 0; i < player->offers.count && player->blind.count; i++) {
            struct channel *channel = player->offers.items[i];
            int64_t blind = find_blind(channel);
            if (blind >= 0 && channel->sends.first->turn == turn)
                deliver_blindly(rehearsal, channel, (size_t)blind);
        }
    }
    return turn < INT64_MAX;
}

/* Such a receive was cancelled, or was from MPI_PROC_NULL. */
void pairing_drop_spare(struct rehearsal *rehearsal, struct player *player)
{
    for (; player->blind.count && player->blind_to_spare > 0; player->blind_to_spare--) {
        struct action *receive = player->blind.items[--player->blind.count];
        receive->kind = ACTION_NAMED;
        rehearsal_finish(rehearsal, receive);
    }
}

bool pairing_may_have_raced(const struct rehearsal *rehearsal, const struct action *send)
{
    const struct player *receiver = &rehearsal->players[peer_rank(rehearsal, send)];
    const struct action *awaited = receiver->awaited;
    bool awaits_sender = awaited && awaited->kind == ACTION_RECEIVE && awaited->comm != NO_COMM &&
                         peer_rank(rehearsal, awaited) == send->rank;
    return receiver->waiting_receives > awaits_sender;
}

void pairing_end(struct rehearsal *rehearsal)
{
    const struct import *import = rehearsal->import;
    map_each (entry, &rehearsal->channels) {
        const struct channel *channel = entry->value;
        for (struct action *receive = channel->receives.first; receive; receive = receive->next)
            receive->kind = ACTION_OMITTED;
        /* Only a whole trace shows that a message was never received. */
        for (struct action *send = channel->sends.first; send && (import->has_gaps || import->has_guesses);
             send = send->next)
            send->kind = ACTION_OMITTED;
    }
    map_clear(&rehearsal->channels, free);
    for (struct player *player = rehearsal->players; player < rehearsal->players + import->trace->ranks;
         player++) {
        array_each (receive, &player->blind)
            (*receive)->kind = ACTION_NAMED;
        free(player->blind.items);
        free(player->offers.items);
    }
}
