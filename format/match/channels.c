/* Pairing sends with receives. Within a channel the n-th send meets the n-th receive that was posted, but
 * which channel a wildcard belongs to shows only when it completes. Until then it is held, and so is every
 * later receive that it could have come before. */
#include <stdlib.h>

#include "format/match/matcher.h"
#include "format/support/hash.h"

static uint64_t key_of(const struct transfer *transfer, int64_t source, int64_t dest, int64_t tag)
{
    return hash_words(transfer->comm == H_COMM_SELF ? -transfer->place.rank : transfer->comm, source, dest,
                      tag, (int64_t)transfer->lane);
}

static uint64_t send_key(const struct transfer *send)
{
    return key_of(send, send->position, send->dest, send->send_tag);
}

static uint64_t receive_key(const struct transfer *receive)
{
    return key_of(receive, receive->got_source, receive->position, receive->got_tag);
}

static struct channel *channel_for(struct matcher *matcher, uint64_t key)
{
    struct channel *channel = map_get(&matcher->channels, key);
    if (!channel) {
        map_put(&matcher->channels, key, channel = NEW(struct channel));
        channel->key = key;
    }
    return channel;
}

struct channel *channel_of(const struct matcher *matcher, const struct transfer *receive)
{
    return map_get(&matcher->channels, receive_key(receive));
}

static void pop_send(struct channel *channel)
{
    struct transfer *send = channel->first_send;
    channel->first_send = send->next_send;
    transfer_release(send);
}

static void pop_receive(struct channel *channel)
{
    struct transfer *receive = channel->first_receive;
    channel->first_receive = receive->next_receive;
    transfer_release(receive);
}

static struct partner as_partner(const struct transfer *transfer, const struct transfer *send)
{
    return (struct partner){.found = true,
                            .by_wildcard = transfer->source == C_ANY_SOURCE,
                            .rank = transfer->place.rank,

                            .number = transfer->place.number,
                            .tag = send->send_tag,
                            .bytes = buffer_bytes(&send->exchange.send),
                            .mark = transfer->mark};
}

static bool is_threaded(const struct matcher *matcher, const struct transfer *send,
                        const struct transfer *receive)
{
    const struct rank_state *one = &matcher->ranks[send->place.rank],
                            *other = &matcher->ranks[receive->place.rank];
    return !send->lane && (one->threaded || one->concurrent || other->threaded || other->concurrent);
}

static void pair(struct matcher *matcher, struct transfer *send, struct transfer *receive)
{
    receive->sender = as_partner(send, send);
    receive->uncertain |= is_threaded(matcher, send, receive) && (!receive->done || !send->done);
    if (receive->started)
        MATCHER_TELL(matcher, changed, receive);
    if (receive->probe && receive->probe->sender.number != send->place.number) {
        receive->probe->sender = receive->sender;
        MATCHER_TELL(matcher, changed, receive->probe);
    }
    if (receive->peeks)
        return;
    send->receiver = as_partner(receive, send);
    if (!send->signal)
        MATCHER_TELL(matcher, message, send, receive);
}

static bool has_contents_of(const struct transfer *send, const struct transfer *receive)
{
    return receive->failed ||
           (buffer_bytes(&send->exchange.send) == receive->got_bytes &&
            (!send->sent_hash || !receive->received_hash || send->sent_hash == receive->received_hash));
}

/* Returns whether the receive is done with. */
static bool take_by_contents(struct matcher *matcher, struct channel *channel, struct transfer *receive)
{
    struct transfer *before = NULL, *send = channel->first_send;
    for (; send && (send->cancelled || !has_contents_of(send, receive)); send = send->next_send)
        before = send;
    if (!send || (!transfer_is_settled(send) && !matcher->ended))
        return false;
    pair(matcher, send, receive);
    if (!receive->peeks) {
        *(before ? &before->next_send : &channel->first_send) = send->next_send;
        channel->last_send = send->next_send ? channel->last_send : before;
        transfer_release(send);
    }
    return true;
}

/* Threads that use one channel at once race for their places in it. What each received shows how that went.
 * Equal messages are still taken in order, so a receive waits for those before it until the trace is over. */
static void advance_by_contents(struct matcher *matcher, struct channel *channel)
{
    struct transfer *before = NULL;
    for (struct transfer *receive = channel->first_receive, *next; receive; receive = next) {
        next = receive->next_receive;
        /* A matched probe is paired along with the receive that follows it. */
        bool has_no_turn =
            receive->cancelled || (receive->done && transfer_family(receive) == FAMILY_MATCHED_PROBE);
        bool is_known = receive->done || (matcher->ended && receive->probe && receive->probe->done);
        if (has_no_turn || (is_known && take_by_contents(matcher, channel, receive))) {
            *(before ? &before->next_receive : &channel->first_receive) = next;
            channel->last_receive = next ? channel->last_receive : before;
            transfer_release(receive);
        } else if (matcher->ended || receive->peeks) {
            before = receive;
        } else {
            return;
        }
    }
}

/* Either end may yet turn out to be cancelled, so pairing waits until both are settled. */
static void advance(struct matcher *matcher, struct channel *channel)
{
    bool races = channel->first_send && channel->first_receive &&
                 is_threaded(matcher, channel->first_send, channel->first_receive);
    if (races)
        advance_by_contents(matcher, channel);
    while (!races || matcher->ended) {
        struct transfer *send = channel->first_send, *receive = channel->first_receive;
        if (send && send->cancelled) {
            pop_send(channel);
        } else if (receive && receive->cancelled) {
            pop_receive(channel);
        } else if (send && receive &&
                   (matcher->ended || (transfer_is_settled(send) && transfer_is_settled(receive)))) {
            pair(matcher, send, receive);
            if (!receive->peeks)
                pop_send(channel);
            pop_receive(channel);
        } else {
            break;
        }
    }
    if (!channel->first_send && !channel->first_receive)
        free(map_remove(&matcher->channels, channel->key));
}

static void enqueue_receive(struct matcher *matcher, struct transfer *receive)
{
    struct channel *channel = channel_for(matcher, receive_key(receive));
    *(channel->first_receive ? &channel->last_receive->next_receive : &channel->first_receive) =
        transfer_retain(receive);
    channel->last_receive = receive;
    advance(matcher, channel);
}

static bool could_take(const struct transfer *receive, int64_t comm, int64_t source, int64_t tag)
{
    if (receive->resolved)
        return receive->comm == comm && receive->got_source == source && receive->got_tag == tag;
    return receive->comm == comm && (receive->source == C_ANY_SOURCE || receive->source == source) &&
           (receive->receive_tag == C_ANY_TAG || receive->receive_tag == tag);
}

static bool must_wait(const struct transfer *receive, struct transfer *const *earlier, size_t count)
{
    if (receive->cancelled || !receive->resolved)
        return !receive->cancelled;
    for (size_t i = 0; i < count && !receive->lane; i++)
        if (could_take(earlier[i], receive->comm, receive->got_source, receive->got_tag))
            return true;
    return false;
}

static void release_held(struct matcher *matcher, transfer_list *held)
{
    size_t kept = 0;
    for (size_t i = 0; i < held->count; i++) {
        struct transfer *receive = held->items[i];
        if (must_wait(receive, held->items, kept)) {
            held->items[kept++] = receive;
            continue;
        }
        if (!receive->cancelled)
            enqueue_receive(matcher, receive);
        transfer_release(receive);
    }
    held->count = kept;
}

void channels_post(struct matcher *matcher, struct transfer *transfer)
{
    transfer_list *held = &matcher->ranks[transfer->place.rank].held;
    if (transfer->sends) {
        struct channel *channel = channel_for(matcher, send_key(transfer));
        *(channel->first_send ? &channel->last_send->next_send : &channel->first_send) =
            transfer_retain(transfer);
        channel->last_send = transfer;
        advance(matcher, channel);
    }
    if (transfer->receives && must_wait(transfer, held->items, held->count))
        *array_push(held) = transfer_retain(transfer);
    else if (transfer->receives)
        enqueue_receive(matcher, transfer);
}

static void advance_by_key(struct matcher *matcher, uint64_t key)
{
    struct channel *channel = map_get(&matcher->channels, key);
    if (channel)
        advance(matcher, channel);
}

void channels_settle(struct matcher *matcher, struct transfer *transfer)
{
    if (transfer->sends && !transfer->receiver.found)
        advance_by_key(matcher, send_key(transfer));
    if (transfer->receives && (transfer_has_wildcard(transfer) || transfer->cancelled))
        release_held(matcher, &matcher->ranks[transfer->place.rank].held);
    if (transfer->receives && transfer->resolved && !transfer->sender.found)
        advance_by_key(matcher, receive_key(transfer));
}

void channels_decide(struct matcher *matcher, struct transfer *receive, int64_t source, int64_t tag)
{
    receive->resolved = receive->tag_decided = true;
    receive->got_source = source;
    receive->got_tag = tag;
    enqueue_receive(matcher, receive);
}

static bool fits(const struct trace *trace, const struct transfer *send, const struct transfer *receive)
{
    return send &&
           (send->began <= receive->ended ||
            !trace_shares_clock(trace, send->place.rank, receive->place.rank)) &&
           has_contents_of(send, receive);
}

/* How strongly the evidence says that a wildcard took a channel's first message. */
enum likelihood { IMPOSSIBLE, POSSIBLE, NECESSARY };

static enum likelihood likelihood_of(const struct trace *trace, const struct transfer *send,
                                     struct transfer *const *later, size_t count)
{
    const struct transfer *first_taker = NULL, *spare = send;
    for (size_t i = 0; i < count && spare; i++) {
        if (later[i]->done && !later[i]->cancelled &&
            could_take(later[i], send->comm, send->position, send->send_tag)) {
            first_taker = first_taker ? first_taker : later[i];
            spare = later[i]->peeks ? spare : spare->next_send;
        }
    }
    if (!spare || !first_taker)
        return spare ? POSSIBLE : IMPOSSIBLE;
    if (!fits(trace, send, first_taker))
        return NECESSARY;
    return fits(trace, send->next_send, first_taker) ? POSSIBLE : IMPOSSIBLE;
}

/* The trace ended before this wildcard completed. It gets the oldest message that no later receive needs. */
static void decide_wildcard(struct matcher *matcher, struct transfer *wildcard, struct transfer *const *later,
                            size_t count)
{
    const struct transfer *best = NULL;
    enum likelihood best_likelihood = IMPOSSIBLE;
    map_each (entry, &matcher->channels) {
        const struct transfer *send = ((struct channel *)entry->value)->first_send;
        if (!send || send->lane || matcher_world_rank(matcher, send, send->dest) != wildcard->place.rank ||
            !could_take(wildcard, send->comm, send->position, send->send_tag))
            continue;
        enum likelihood likelihood = likelihood_of(matcher->trace, send, later, count);
        if (likelihood > best_likelihood ||
            (best && likelihood == best_likelihood && send->began < best->began)) {
            best = send;
            best_likelihood = likelihood;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (later[i]->done && could_take(wildcard, later[i]->comm, later[i]->got_source, later[i]->got_tag))
            wildcard->shadows = later[i]->uncertain = true;
    }
    wildcard->uncertain = true;
    if (best)
        channels_decide(matcher, wildcard, best->position, best->send_tag);
    else if (wildcard->started)
        MATCHER_TELL(matcher, changed, wildcard);
}

void channels_end(struct matcher *matcher)
{
    ARRAY(uint64_t) keys = {0};
    map_each (entry, &matcher->channels)
        *array_push(&keys) = entry->key;
    array_each (key, &keys)
        advance_by_key(matcher, *key);
    free(keys.items);
    for (int rank = 0; rank < matcher->trace->ranks; rank++) {
        transfer_list *held = &matcher->ranks[rank].held;
        for (size_t i = 0; i < held->count; i++) {
            if (held->items[i]->resolved)
                enqueue_receive(matcher, held->items[i]);
            else
                decide_wildcard(matcher, held->items[i], held->items + i + 1, held->count - i - 1);
        }
        transfer_list_clear(held);
    }
}

static void free_channel(void *value)
{
    struct channel *channel = value;
    while (channel->first_send)
        pop_send(channel);
    while (channel->first_receive)
        pop_receive(channel);
    free(channel);
}

void channels_free(struct matcher *matcher)
{
    map_clear(&matcher->channels, free_channel);
}
