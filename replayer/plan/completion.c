/* Completes a trace that was cut short. After its last recorded call returns, a rank is given the missing
 * halves of what others had begun, and then an epilogue. A real deadlock never gets that far. */
#include "replayer/plan/completion.h"

#include <stdlib.h>

#include "format/match/endgame.h"

/* Between where programs are loaded and where their heaps lie. */
#define FIRST_FREE_ADDRESS INT64_C(0x300000000000)

struct call *completion_begin(struct completion *completion, int rank, enum function_id id)
{
    call_reset(&completion->call, &function_table[id]);
    completion->call.rank = rank;
    return &completion->call;
}

void completion_add(struct completion *completion)
{
    completion->call.number = ++completion->numbers[completion->call.rank];
    completion->call.depth = 0;
    completion->planner->summary->added_calls++;
    completion->failed = completion->failed || !matcher_add(completion->matcher, &completion->call);
}

int64_t completion_buffer(struct completion *completion, int64_t bytes)
{
    int64_t address = completion->next_address;
    completion->next_address += (MIN(bytes, FIRST_FREE_ADDRESS) + 255) & -128;
    return address;
}

enum handle completion_unit(const struct datatype *type)
{
    return type->element && type->size ? type->element : H_BYTE;
}

static void set_data(struct completion *completion, enum handle unit, int64_t bytes)
{
    const struct datatype *type = datatype_predefined(unit);
    struct call *call = &completion->call;
    call_set(call, F_BUF, completion_buffer(completion, bytes / type->size * type->extent));
    call_set(call, F_COUNT, bytes / type->size);
    call_set(call, F_DATATYPE, unit);
    if (call->values[F_COUNT] > INT32_MAX)
        call->function++; /* the large-count form is the next row */
}

static void add_receive_for(struct completion *completion, int rank, const struct transfer *send)
{
    struct call *call = completion_begin(completion, rank, FN_Irecv);
    set_data(completion, completion_unit(send->exchange.send.first.type), buffer_bytes(&send->exchange.send));
    call_set(call, F_SOURCE, send->comm_rank);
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
    call_set(call, F_DEST, receive->comm_rank);
    call_set(call, F_TAG, receive->got_tag);
    call_set(call, F_COMM, receive->comm);
    completion_add(completion);
}

static void send_until_matched(struct completion *completion, const struct transfer *receive)
{
    for (const struct channel *channel; !receive->sender.found && !completion->failed &&
                                        (channel = channel_of(completion->matcher, receive)) &&
                                        channel->first_receive;)
        add_send_for(completion, channel->first_receive);
}

static void supply(struct completion *completion, int supplier, struct transfer *receive)
{
    struct matcher *matcher = completion->matcher;
    if (!receive->resolved) {
        int64_t source = matcher_membership(matcher, supplier, receive->comm)->rank,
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
    return matcher_world_rank(matcher, transfer, peer) == rank &&
           matcher_membership(matcher, rank, transfer->comm)->held;
}

/* Receives what has been sent to a rank, and sends what others have already had from it. The latter happens
 * when a running job's journals are read one after another. */
static void post_missing_halves(struct completion *completion, int rank)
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
            if (receive->done && !receive->cancelled)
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

/* The polls that a rank ended in go on until they succeed. */
static void keep_polling(struct completion *completion, int rank)
{
    const struct last_wait *wait = &completion->matcher->ranks[rank].wait;
    struct call *call = completion_begin(completion, rank, FN_Testany);
    if (wait->mixed) {
        array_each (transfer, &wait->transfers)
            call_append(call, F_REQUESTS, (*transfer)->request);
        call_set(call, F_N, (int64_t)wait->transfers.count);
    } else {
        call_copy(call, &wait->call);
        call_unset(call, F_UNFINISHED);
    }
    call_set(call, F_SITE, wait->place.site);
    call_set(call, F_ORIGIN, wait->place.origin);
    if (wait->has_probe) {
        const struct transfer *probe = wait->transfers.items[0];
        call->function = &function_table[FN_Iprobe];
        call_set(call, F_FLAG, 1);
        call_set(call, F_FOUND_SOURCE, probe->resolved ? probe->got_source : C_ANY_SOURCE);
        call_set(call, F_FOUND_TAG, probe->got_tag);
    }
    completion->planner->spins = true;
    completion_add(completion);
    completion->planner->spins = false;
}

static void release(struct completion *completion, int rank)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    if (!completion->numbers[rank]) {
        completion_begin(completion, rank, FN_Init);
        completion_add(completion);
    }
    if (state->wait.polls && !state->wait.is_open && state->wait.transfers.count)
        keep_polling(completion, rank);
    post_missing_halves(completion, rank);
}

static void join(struct completion *completion, struct collective *collective)
{
    for (int member = 0; member < collective->group.size; member++) {
        if (collective->numbers[member])
            continue;
        completion_join(completion, collective, member);
        if (collective_makes_comm(collective))
            post_missing_halves(completion, collective->group.members[member]);
    }
}

static bool is_awaited(const struct last_wait *wait, const struct transfer *transfer)
{
    array_each (awaited, &wait->transfers)
        if (*awaited == transfer)
            return true;
    return false;
}

static void add_request_call(struct completion *completion, int rank, enum function_id id, int64_t request)
{
    call_set(completion_begin(completion, rank, id), F_REQUEST, request);
    completion_add(completion);
}

static void add_epilogue(struct completion *completion, int rank, bool is_deadlocked)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    ARRAY(int64_t) pending = {0};
    for (size_t slot = 0; slot < state->requests.count; slot++) {
        const struct transfer *transfer = state->requests.items[slot].active;
        if (!transfer || (is_deadlocked && is_awaited(&state->wait, transfer)))
            continue;
        if (transfer->receives && !transfer->sends && !transfer->sender.found && !transfer->cancelling)
            add_request_call(completion, rank, FN_Cancel, transfer->request);
        if (transfer_is_matched(transfer))
            *array_push(&pending) = transfer->request;
        else if (!transfer->collective)
            add_request_call(completion, rank, FN_Request_free, transfer->request);
    }
    struct call *call = completion_begin(completion, rank, FN_Waitall);
    array_each (request, &pending)
        call_append(call, F_REQUESTS, *request);
    call_set(call, F_N, (int64_t)pending.count);
    if (pending.count)
        completion_add(completion);
    free(pending.items);
    completion_begin(completion, rank, FN_Finalize);
    completion_add(completion);
}

bool planner_complete(struct planner *planner)
{
    struct matcher *matcher = planner->matcher;
    int ranks = matcher->trace->ranks;
    struct completion completion = {planner, matcher, .numbers = NEW_ARRAY(int64_t, ranks),
                                    .next_address = FIRST_FREE_ADDRESS};
    for (int rank = 0; rank < ranks; rank++)
        completion.numbers[rank] = matcher->ranks[rank].calls;
    struct endgame endgame;
    endgame_play(&endgame, matcher);
    array_each (move, &endgame.moves) {
        if (move->kind == MOVE_RELEASE)
            release(&completion, move->rank);
        else if (move->kind == MOVE_SUPPLY)
            supply(&completion, move->rank, move->receive);
        else
            join(&completion, move->collective);
    }
    /* What was sent only to satisfy a probe is still to be received. */
    for (int rank = 0; rank < ranks; rank++)
        if (endgame.released[rank])
            post_missing_halves(&completion, rank);
    for (int rank = 0; rank < ranks; rank++)
        if (endgame.released[rank])
            add_epilogue(&completion, rank, endgame.standings[rank] == STANDING_DEADLOCKED);
    endgame_release(&endgame);
    call_release(&completion.call);
    free(completion.numbers);
    return !completion.failed;
}
