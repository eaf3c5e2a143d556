/* The missing halves of messages. */
#include <stdlib.h>

#include "replayer/plan/completion/completion.h"

static void set_data(struct completion *completion, enum handle unit, int64_t bytes)
{
    const struct datatype *type = datatype_predefined(unit);
    struct call *call = &completion->call;
    call_set(call, F_BUF, completion_buffer(completion, bytes / type->size * type->extent));
    call_set(call, F_COUNT, bytes / type->size);
    call_set(call, F_DATATYPE, unit);
    if (call->values[F_COUNT] > INT32_MAX && !(call->function->forms & FORM_LARGE))
        call->function++; /* the large-count form is the next row */
}

void completion_make_ready(struct completion *completion, int rank)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    for (size_t slot = 0; slot < state->requests.count; slot++) {
        const struct transfer *held = state->requests.items[slot].active;
        if (!held || !held->held_back)
            continue;
        struct call *call =
            completion_begin(completion, rank, held->is_ready ? FN_Pready_list : FN_Grequest_complete);
        for (int64_t i = 0; held->is_ready && i < held->partitions; i++)
            if (!held->is_ready[i])
                call_append(call, F_PARTITION_LIST, i);
        call_set(call, F_N, call_list(call, F_PARTITION_LIST).length);
        call_set(call, F_REQUEST, held->request);
        completion_add(completion);
    }
}

static const struct request *find_counterpart(const struct rank_state *state, const struct transfer *other)
{
    array_each (request, &state->requests) {
        const struct transfer *own = request->pattern;
        if (own && own->lane == other->lane && own->comm == other->comm && own->sends != other->sends &&
            (own->sends ? own->dest : own->source) == other->position &&
            own->send_tag + own->receive_tag == other->send_tag + other->receive_tag)
            return request;
    }
    return NULL;
}

/* Starts the rank's end of a partitioned message. */
static void start_counterpart(struct completion *completion, int rank, const struct transfer *other)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    if (!find_counterpart(state, other)) {
        struct block block = (other->sends ? &other->exchange.send : &other->exchange.receive)->first;
        struct call *call = completion_begin(completion, rank, other->sends ? FN_Precv_init : FN_Psend_init);
        set_data(completion, completion_unit(block.type), block_bytes(block));
        call_set(call, F_PARTITIONS, 1);
        call_set(call, other->sends ? F_SOURCE : F_DEST, other->vantage.rank);
        call_set(call, F_TAG, other->send_tag + other->receive_tag);
        call_set(call, F_COMM, other->comm);
        completion_add(completion);
    }
    const struct request *own = find_counterpart(state, other);
    if (!own) {
        completion_refuse(completion, "rank %d was cut off before making its partitioned requests", rank);
        return;
    }
    int64_t handle = own->pattern->request;
    if (own->active)
        completion_add_call(completion, rank, FN_Wait, F_REQUEST, handle);
    completion_add_call(completion, rank, FN_Start, F_REQUEST, handle);
    completion_make_ready(completion, rank);
}

static void add_receive_for(struct completion *completion, int rank, const struct transfer *send)
{
    if (send->lane) {
        start_counterpart(completion, rank, send);
        return;
    }
    struct call *call = completion_begin(completion, rank, FN_Irecv);
    set_data(completion, completion_unit(send->exchange.send.first.type), buffer_bytes(&send->exchange.send));
    call_set(call, F_SOURCE, send->vantage.rank);
    call_set(call, F_TAG, send->send_tag);
    call_set(call, F_COMM, send->comm);
    completion_add(completion);
}

/* An empty message suits any receive that has not said what it got. */
static void add_send_for(struct completion *completion, const struct transfer *receive)
{
    struct call *call = completion_begin(
        completion, matcher_world_rank(completion->matcher, receive, receive->got_source), FN_Isend);
    set_data(completion, H_BYTE, receive->got_bytes);
    call_set(call, F_DEST, receive->vantage.rank);
    call_set(call, F_TAG, receive->got_tag);
    call_set(call, F_COMM, receive->comm);
    completion_add(completion);
}

static void send_until_matched(struct completion *completion, const struct transfer *receive)
{
    for (const struct channel *channel; !receive->sender.found && !completion->failed &&
                                        (channel = channel_of(completion->matcher, receive)) &&
                                        channel->first_receive;) {
        struct transfer *first = transfer_retain(channel->first_receive);
        if (receive->lane)
            start_counterpart(completion, matcher_world_rank(completion->matcher, receive, receive->source),
                              receive);
        else
            add_send_for(completion, first);
        channel = channel_of(completion->matcher, receive);
        if (channel && channel->first_receive == first)
            completion_refuse(completion, "rank %d waits for a message that cannot be sent",
                              first->place.rank);
        transfer_release(first);
    }
}

void completion_supply(struct completion *completion, int supplier, struct transfer *receive)
{
    struct matcher *matcher = completion->matcher;
    if (receive->signal) {
        completion_signal(completion, receive);
        return;
    }
    if (!receive->resolved) {
        int64_t source = vantage_position(&matcher_membership(matcher, supplier, receive->comm)->vantage),
                tag = MAX(0, receive->receive_tag);
        channels_decide(matcher, receive, source, tag);
        /* A matched probe has a receive waiting behind it. */
        array_each (message, &matcher->ranks[receive->place.rank].messages)
            if (*message && !(*message)->resolved)
                channels_decide(matcher, *message, source, tag);
    }
    send_until_matched(completion, receive);
}

static bool is_for(struct matcher *matcher, const struct transfer *transfer, int64_t peer, int rank)
{
    return !transfer->signal && matcher_world_rank(matcher, transfer, peer) == rank &&
           matcher_membership(matcher, rank, transfer->comm)->held;
}

/* Receives what has been sent to a rank, and sends what others have already had from it. The latter happens
 * when a running job's journals are read one after another. */
void completion_post_missing_halves(struct completion *completion, int rank)
{
    struct matcher *matcher = completion->matcher;
    transfer_list sends = {0}, receives = {0};
    map_each (entry, &matcher->channels) {
        const struct channel *channel = entry->value;
        for (struct transfer *send = channel->first_send; send && is_for(matcher, send, send->dest, rank);
             send = send->next_send)
            if (!send->cancelled)
                *array_push(&sends) = transfer_retain(send);
        for (struct transfer *receive = channel->first_receive;
             receive && is_for(matcher, receive, receive->got_source, rank); receive = receive->next_receive)
            if ((receive->done || receive->lane) && !receive->cancelled)
                *array_push(&receives) = transfer_retain(receive);
    }
    array_each (send, &sends)
        add_receive_for(completion, rank, *send);
    array_each (receive, &receives)
        send_until_matched(completion, *receive);
    const transfer_list *messages = &matcher->ranks[rank].messages;
    for (size_t slot = 0; slot < messages->count; slot++) {
        if (!messages->items[slot] || !messages->items[slot]->sender.found)
            continue;
        call_set(completion_begin(completion, rank, FN_Imrecv), F_MESSAGE, H_FIRST_MADE + (int64_t)slot);
        set_data(completion, H_BYTE, messages->items[slot]->sender.bytes);
        completion_add(completion);
    }
    transfer_list_clear(&sends);
    transfer_list_clear(&receives);
    free(sends.items);
    free(receives.items);
}
