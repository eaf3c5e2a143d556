/* Threads that were in MPI at once are replayed at once.
 *
 * A call that returned before another began does so again, which keeps any order that the program relied on.
 * But it may have returned only because the library buffered its message. So each wait for another thread
 * also says how much of it the call cannot do without, by the handles and the memory that they share. */
#include "format/support/hash.h"
#include "format/support/text.h"
#include "replayer/plan/planner.h"

enum { THREAD_BITS = 16, USES_REMEMBERED = 512 };

static bool meets(const range_list *ranges, struct span span)
{
    size_t at = ranges_find(ranges, span.low);
    return !span_is_empty(span) && at < ranges->count && ranges->items[at].first < span.high;
}

/* The last step of a thread's whose memory conflicts with a use. An input that can be copied elsewhere is: a
 * new thread often gets the memory of one that has ended, with no order meant by that. */
static int64_t last_conflict(const struct planner *planner, const struct thread_plan *other,
                             struct memory_use use)
{
    if (!meets(&other->touched, use.span))
        return 0;
    for (size_t back = 1; back <= other->uses.count; back++) {
        const struct memory_use *earlier = &other->uses.items[(other->use_count - back) % USES_REMEMBERED];
        bool conflicts = spans_meet(earlier->span, use.span) && (earlier->writes || use.writes);
        struct plan_transfer *input = plan_at(&planner->plan, MAX(earlier->copyable, use.copyable));
        if (conflicts && input)
            input->flags |= PLAN_MOVED_ASIDE;
        if (back == USES_REMEMBERED || (conflicts && !input))
            return earlier->step;
    }
    return 0;
}

static void follow_memory(const struct planner *planner, const struct call *call,
                          const transfer_list *transfers, int64_t *essential)
{
    struct rank_plan *rank = &planner->ranks[call->rank];
    struct thread_plan *own = &rank->threads.items[call->thread];
    for (size_t i = 0; i < 2 * transfers->count; i++) {
        const struct transfer *transfer = transfers->items[i / 2];
        const struct exchange *exchange = &transfer->exchange;
        bool writes = i % 2,
             is_copyable = !writes && !exchange->in_place && !transfer_has_form(transfer, FORM_PERSISTENT);
        struct memory_use use = {buffer_span(writes ? &exchange->receive : &exchange->send), own->steps + 1,
                                 writes, is_copyable ? (plan_ref)transfer->mark : 0};
        if (span_is_empty(use.span))
            continue;
        for (size_t other = 0; other < rank->threads.count; other++)
            if (other != (size_t)call->thread)
                essential[other] =
                    MAX(essential[other], last_conflict(planner, &rank->threads.items[other], use));
        ranges_add_range(&own->touched, (struct range){use.span.low, use.span.high - 1});
        *array_slot(&own->uses, own->use_count % USES_REMEMBERED) = use;
        own->use_count++;
    }
}

/* The contents of windows and files are worked out from the recorded order, so while any is open that is all
 * essential. */
static bool may_overtake(const struct planner *planner, const struct call *call)
{
    enum family family = call->function->family;
    const struct rank_state *state = &planner->matcher->ranks[call->rank];
    for (size_t is_file = 0; is_file < LENGTH_OF(state->holdings); is_file++)
        array_each (holding, &state->holdings[is_file])
            if (holding->medium)
                return false;
    return (family < FAMILY_ATTACH || family > FAMILY_FINALIZE) && call->function->id != FN_File_delete;
}

static bool changes_handle(const struct function *function, enum field_id id)
{
    enum kind kind = field_table[id].kind;
    return field_is_result(id) || kind == KIND_REQUEST || kind == KIND_MESSAGE || kind == KIND_INFO ||
           function->forms & FORM_BY_REFERENCE || function->family == FAMILY_ATTRIBUTE ||
           function->family == FAMILY_SETUP ||
           (kind == KIND_COMM &&
            (family_is_collective(function->family) || function->forms & FORM_PARTITIONED));
}

/* A step cannot do without the last that changed one of its handles; nor, if it frees one, without the last
 * of each thread that used it. */
static void follow_handle(struct rank_plan *rank, const struct call *call, enum field_id id, int64_t handle,
                          int64_t *essential)
{
    int64_t step = rank->threads.items[call->thread].steps + 1, kind = field_table[id].kind;
    int64_t changer = map_get_index(&rank->changers, hash_words(kind, handle)),
            thread = changer & ((1 << THREAD_BITS) - 1);
    if (changer >= 0)
        essential[thread] = MAX(essential[thread], changer >> THREAD_BITS);
    for (int64_t user = 0; function_frees(call->function) && user < (int64_t)rank->threads.count; user++)
        essential[user] =
            MAX(essential[user], map_get_index(&rank->changers, hash_words(kind, handle, user)));
    if (handle >= H_FIRST_MADE)
        map_put_index(&rank->changers, hash_words(kind, handle, call->thread), (size_t)step);
    if (changes_handle(call->function, id) && (handle >= H_FIRST_MADE || kind == KIND_COMM))
        map_put_index(&rank->changers, hash_words(kind, handle),
                      (size_t)(step << THREAD_BITS | call->thread));
}

/* A call that completes a trace may receive the message that an unfinished probe was about to return. */
static bool needs_result_of(const struct thread_plan *other, const struct call *call)
{
    return other->promised_message && other->promised_message == call->values[F_MESSAGE];
}

void planner_order_threads(struct planner *planner, const struct call *call, const struct match_step *step)
{
    struct rank_plan *rank = &planner->ranks[call->rank];
    struct thread_plan *own = array_slot(&rank->threads, call->thread);
    SCOPED int64_t *essential = NEW_ARRAY(int64_t, rank->threads.count);
    if (call->values[F_REBUILT])
        rank->opening_steps = own->steps + 1;
    essential[0] = MAX(1, rank->opening_steps); /* which start MPI, or rebuild its state */
    for (size_t i = 0; i < call->present_count; i++) {
        struct list handles = call_items(call, call->present[i]);
        for (int64_t j = 0; kind_is_handle(field_table[call->present[i]].kind) && j < handles.length; j++)
            follow_handle(rank, call, call->present[i], handles.items[j], essential);
    }
    array_each (transfer, &step->finished) /* a wait uses the communicator of its request */
        follow_handle(rank, call, F_COMM, (*transfer)->comm, essential);
    follow_memory(planner, call, &step->started, essential);
    follow_memory(planner, call, &step->finished, essential);
    for (int thread = 0; thread < (int)rank->threads.count; thread++) {
        const struct thread_plan *other = &rank->threads.items[thread];
        if (other == own || !other->steps)
            continue;
        struct plan_await await = {
            thread, other->steps - (other->last_left > call->entered && !needs_result_of(other, call))};
        await.essential_steps =
            may_overtake(planner, call) ? MIN(await.steps, essential[thread]) : await.steps;
        struct plan_await *before = array_slot(&own->awaited, thread);
        if (await.steps > before->steps || await.essential_steps > before->essential_steps)
            planner_write_await(planner, call->rank, call->thread, await);
        before->steps = MAX(before->steps, await.steps);
        before->essential_steps = MAX(before->essential_steps, await.essential_steps);
    }
    own->promised_message = call_returned(call) ? 0 : call->values[F_NEWMESSAGE];
}

/* Which thread's message a thread gets is a race. To settle it as it went, each pair of threads but the first
 * on a channel gets a tag of its own. */
void planner_separate_threads(struct planner *planner, const struct transfer *send,
                              const struct transfer *receive)
{
    const struct rank_state *ranks = planner->matcher->ranks;
    int from = ranks[send->place.rank].threaded ? send->thread : 0,
        to = ranks[receive->place.rank].threaded ? receive->thread : 0;
    if (send->lane || !send->mark ||
        (!ranks[send->place.rank].threaded && !ranks[receive->place.rank].threaded))
        return;
    uint64_t channel = hash_words(send->comm, send->place.rank, receive->place.rank, send->send_tag),
             lane = hash_words((int64_t)channel, from, to);
    /* Equal messages from two threads may have been paired against the order of one. */
    uint64_t last_send = hash_words((int64_t)lane);
    bool is_out_of_order = map_get_index(&planner->lanes, last_send) > send->place.number;
    map_put_index(&planner->lanes, last_send, (size_t)send->place.number);
    if (!map_get(&planner->lanes, lane) || is_out_of_order) {
        /* Tags are counted for each pair of ranks. */
        uint64_t between = hash_words(send->comm, send->place.rank, receive->place.rank);
        int64_t tag =
            map_get(&planner->lanes, channel) ? MAX(0, map_get_index(&planner->lanes, between)) + 1 : 0;
        if (tag)
            map_put_index(&planner->lanes, between, (size_t)tag);
        map_put_index(&planner->lanes, channel, 0);
        map_put_index(&planner->lanes, lane, (size_t)tag);
        planner->new_tags = MAX(planner->new_tags, (int32_t)tag);
    }
    int64_t tag = map_get_index(&planner->lanes, lane);
    if (!tag)
        return;
    planned(planner, send)->flags |= PLAN_RETAGGED;
    planned(planner, send)->send_tag = (int32_t)tag;
    /* A persistent request is made again for such a start. */
    for (const struct transfer *end = send; end; end = end == send && receive != send ? receive : NULL)
        if (end->pattern_mark)
            ((struct plan_transfer *)plan_at(&planner->plan, (plan_ref)end->pattern_mark))->flags |=
                PLAN_VARIES;
}

/* Where all of a rank's threads are blocked, nothing is added until one of them is not. */
static void await_any_thread(void *context, int rank)
{
    struct planner *planner = context;
    int64_t returned = 0;
    array_each (thread, &planner->ranks[rank].threads) {
        if (thread->steps && thread->last_left != INT64_MAX)
            return;
        returned += MAX(0, thread->steps - 1);
    }
    planner_write_await(planner, rank, planner->matcher->trace->processes[rank].threads,
                        (struct plan_await){-1, returned + 1, returned + 1});
}

static void await_all_threads(void *context, int rank)
{
    struct planner *planner = context;
    const struct rank_plan *own = &planner->ranks[rank];
    for (int thread = 1; thread < (int)own->threads.count; thread++) {
        int64_t steps = own->threads.items[thread].steps;
        planner_write_await(planner, rank, 0, (struct plan_await){thread, steps, steps});
    }
}

struct thread_joiner planner_thread_joiner(struct planner *planner)
{
    return (struct thread_joiner){planner, await_any_thread, await_all_threads};
}
