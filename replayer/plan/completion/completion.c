/* Completes a trace that was cut short. After its last recorded call returns, a rank is given the missing
 * halves of what others had begun, and then an epilogue. A real deadlock never gets that far. */
#include "replayer/plan/completion/completion.h"

#include <stdlib.h>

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
    bool has_own_thread =
        completion->matcher->ranks[completion->call.rank].threaded && !completion->is_ending;
    completion->call.thread =
        has_own_thread ? completion->matcher->trace->processes[completion->call.rank].threads : 0;
    completion->call.entered = ++completion->time;
    completion->call.left = ++completion->time;
    completion->tally->added++;
    completion->failed = completion->failed || !matcher_add(completion->matcher, &completion->call);
}

void completion_add_call(struct completion *completion, int rank, enum function_id id, enum field_id field,
                         int64_t value)
{
    call_set(completion_begin(completion, rank, id), field, value);
    completion_add(completion);
}

int64_t completion_group(struct completion *completion, int rank, const struct rank_group *members)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    int64_t world = H_FIRST_MADE + (int64_t)state->groups.count;
    size_t session = 0;
    while (session < state->sessions.count && !state->sessions.items[session])
        session++;
    if (!state->has_world && session == state->sessions.count)
        return H_NULL;
    struct call *call =
        completion_begin(completion, rank, state->has_world ? FN_Comm_group : FN_Group_from_session_pset);
    call_set(call, state->has_world ? F_COMM : F_SESSION,
             state->has_world ? H_COMM_WORLD : H_FIRST_MADE + (int64_t)session);
    if (!state->has_world)
        call_set_text(call, F_PSET, PSET_WORLD);
    call_set(call, F_NEWGROUP, world);
    completion_add(completion);
    call = completion_begin(completion, rank, FN_Group_incl);
    call_set(call, F_GROUP, world);
    call_set(call, F_N, members->size);
    for (int i = 0; i < members->size; i++)
        call_append(call, F_RANKS, members->members[i]);
    call_set(call, F_NEWGROUP, world + 1);
    completion_add(completion);
    return world + 1;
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
        if (call->values[F_WIN])
            call_set(call, F_FLAG, 1);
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
    completion_add(completion);
}

static bool uses_world(const struct trace *trace)
{
    array_each (region, &trace->regions)
        if (region->function && region->function->family == FAMILY_INIT &&
            region->function->id != FN_Session_init)
            return true;
    return !trace->calls;
}

static void release(struct completion *completion, int rank)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    if (!completion->numbers[rank] && uses_world(completion->matcher->trace)) {
        completion_begin(completion, rank, FN_Init);
        completion_add(completion);
    } else if (!completion->numbers[rank]) {
        call_set(completion_begin(completion, rank, FN_Session_init), F_ERRHANDLER, H_ERRORS_ARE_FATAL);
        call_set(&completion->call, F_NEWSESSION, H_FIRST_MADE);
        completion_add(completion);
    }
    if (state->threaded && completion->joiner.await_any)
        completion->joiner.await_any(completion->joiner.context, rank);
    if (state->wait.polls && !state->wait.is_open && state->wait.transfers.count)
        keep_polling(completion, rank);
    completion_make_ready(completion, rank);
    completion_post_missing_halves(completion, rank);
    completion_unlock(completion, rank);
}

/* A rank goes on when one of its threads does, but all of them must come to an end. */
static void release_other_threads(struct completion *completion, int rank)
{
    array_each (slot, &completion->matcher->ranks[rank].wait.transfers) {
        struct transfer *receive = *slot;
        if (!receive->receives || receive->sender.found || receive->cancelling)
            continue;
        int supplier = endgame_supplier_of(completion->endgame, receive);
        if (supplier >= 0) {
            completion_supply(completion, supplier, receive);
        } else if (!receive->request && !receive->sends) {
            receive->dropped = true;
            MATCHER_TELL(completion->matcher, changed, receive);
        }
    }
}

static bool is_awaited(const struct last_wait *wait, const struct transfer *transfer)
{
    array_each (awaited, &wait->transfers)
        if (*awaited == transfer)
            return true;
    return false;
}

static bool is_deadlocked(const struct completion *completion, int rank)
{
    return completion->endgame->standings[rank] == STANDING_DEADLOCKED;
}

static const struct transfer *open_request(const struct completion *completion, int rank, size_t slot)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    const struct transfer *transfer = state->requests.items[slot].active;
    return transfer && !(is_deadlocked(completion, rank) && is_awaited(&state->wait, transfer)) ? transfer
                                                                                                : NULL;
}

static void cancel_receives(struct completion *completion, int rank)
{
    for (size_t slot = 0; slot < completion->matcher->ranks[rank].requests.count; slot++) {
        const struct transfer *open = open_request(completion, rank, slot);
        if (open && open->receives && !open->sends && !open->sender.found && !open->cancelling && !open->lane)
            completion_add_call(completion, rank, FN_Cancel, F_REQUEST, open->request);
    }
}

static void close_requests(struct completion *completion, int rank)
{
    ARRAY(int64_t) pending = {0};
    for (size_t slot = 0; slot < completion->matcher->ranks[rank].requests.count; slot++) {
        const struct transfer *open = open_request(completion, rank, slot);
        if (open && transfer_is_matched(open))
            *array_push(&pending) = open->request;
        else if (open && !open->collective && !open->lane)
            completion_add_call(completion, rank, FN_Request_free, F_REQUEST, open->request);
    }
    struct call *call = completion_begin(completion, rank, FN_Waitall);
    array_each (request, &pending)
        call_append(call, F_REQUESTS, *request);
    call_set(call, F_N, (int64_t)pending.count);
    if (pending.count)
        completion_add(completion);
    free(pending.items);
}

static void end_mpi(struct completion *completion, int rank)
{
    const struct rank_state *state = &completion->matcher->ranks[rank];
    for (size_t slot = 0; slot < state->sessions.count; slot++)
        if (state->sessions.items[slot])
            completion_add_call(completion, rank, FN_Session_finalize, F_SESSION,
                                H_FIRST_MADE + (int64_t)slot);
    if (state->has_world) {
        completion_begin(completion, rank, FN_Finalize);
        completion_add(completion);
    }
}

static void await_all_threads(struct completion *completion, int rank)
{
    if (completion->joiner.await_all)
        completion->joiner.await_all(completion->joiner.context, rank);
}

static void for_each_released(struct completion *completion, void (*add)(struct completion *, int rank))
{
    for (int rank = 0; rank < completion->matcher->trace->ranks; rank++)
        if (completion->endgame->released[rank])
            add(completion, rank);
}

static void add_epilogues(struct completion *completion)
{
    for (int rank = 0; rank < completion->matcher->trace->ranks; rank++)
        if (completion->endgame->released[rank] && completion->matcher->ranks[rank].threaded &&
            !is_deadlocked(completion, rank))
            release_other_threads(completion, rank);
    /* What was sent only to satisfy a probe is still to be received. */
    for_each_released(completion, completion_post_missing_halves);
    for_each_released(completion, cancel_receives);
    completion_end_epochs(completion);
    for_each_released(completion, await_all_threads);
    completion->is_ending = true;
    for_each_released(completion, close_requests);
    completion_close_media(completion);
    for_each_released(completion, end_mpi);
}

bool trace_complete(struct matcher *matcher, struct thread_joiner joiner, struct call_tally *tally)
{
    const struct trace *trace = matcher->trace;
    struct endgame endgame;
    struct completion completion = {matcher,
                                    joiner,
                                    tally,
                                    .numbers = NEW_ARRAY(int64_t, trace->ranks),
                                    .next_address = FIRST_FREE_ADDRESS,
                                    .endgame = &endgame};
    for (int rank = 0; rank < trace->ranks; rank++) {
        completion.numbers[rank] = matcher->ranks[rank].calls;
        completion.time = MAX(completion.time, MIN(matcher->ranks[rank].last_left, INT64_MAX / 2));
    }
    completion.time =
        MAX(completion.time, MIN(trace->start, INT64_MAX / 4) + MIN(MAX(0, trace->duration), INT64_MAX / 4));
    endgame_play(&endgame, matcher);
    array_each (move, &endgame.moves) {
        if (move->kind == MOVE_RELEASE)
            release(&completion, move->rank);
        else if (move->kind == MOVE_SUPPLY)
            completion_supply(&completion, move->rank, move->receive);
        else
            completion_join(&completion, move->collective);
    }
    add_epilogues(&completion);
    endgame_release(&endgame);
    call_release(&completion.call);
    free(completion.numbers);
    return !completion.failed;
}
