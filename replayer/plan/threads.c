/* Threads that were in MPI at once are replayed at once.
 *
 * A call that returned before another began does so again, which keeps any order that the program relied on.
 * But it may have returned only because the library buffered its message. So each wait for another thread
 * also says how much of it the call cannot do without, by the handles and the memory that they share. */
#include "format/support/hash.h"
#include "format/support/text.h"
#include "replayer/plan/planner.h"

enum { THREAD_BITS = 16 };

static bool meets(const range_list *ranges, struct span span)
{
    size_t at = ranges_find(ranges, span.low);
    return !span_is_empty(span) && at < ranges->count && ranges->items[at].first < span.high;
}

static bool shares_memory(const struct thread_plan *other, const transfer_list *transfers)
{
    array_each (transfer, transfers) {
        struct span read = buffer_span(&(*transfer)->exchange.send),
                    written = buffer_span(&(*transfer)->exchange.receive);
        if (meets(&other->written, read) || meets(&other->written, written) || meets(&other->read, written))
            return true;
    }
    return false;
}

static void add_span(range_list *ranges, struct span span)
{
    if (!span_is_empty(span))
        ranges_add_range(ranges, (struct range){span.low, span.high - 1});
}

static void note_memory(struct thread_plan *own, const transfer_list *transfers)
{
    array_each (transfer, transfers) {
        add_span(&own->read, buffer_span(&(*transfer)->exchange.send));
        add_span(&own->written, buffer_span(&(*transfer)->exchange.receive));
    }
}

/* The contents of windows and files are worked out from the recorded order, so that is all essential. */
static bool may_overtake(const struct planner *planner, const struct function *function)
{
    return !planner->media && !function_frees(function) && function->family != FAMILY_FREE &&
           function->family <= FAMILY_QUERY;
}

static bool changes_handle(const struct function *function, enum field_id id)
{
    enum kind kind = field_table[id].kind;
    return field_is_result(id) || kind == KIND_REQUEST || kind == KIND_MESSAGE ||
           function->forms & FORM_BY_REFERENCE ||
           (kind == KIND_COMM &&
            (family_is_collective(function->family) || function->forms & FORM_PARTITIONED));
}

/* Raises each thread's essential steps to the last that changed one of the call's handles. */
static void follow_handles(struct rank_plan *rank, const struct call *call, int64_t *essential)
{
    int64_t own = (rank->threads.items[call->thread].steps + 1) << THREAD_BITS | call->thread;
    for (size_t i = 0; i < call->present_count; i++) {
        enum field_id id = call->present[i];
        struct list handles = call_items(call, id);
        for (int64_t j = 0; kind_is_handle(field_table[id].kind) && j < handles.length; j++) {
            uint64_t key = (uint64_t)handles.items[j] * HANDLE_KINDS + field_table[id].kind;
            int64_t changer = map_get_index(&rank->changers, key),
                    thread = changer & ((1 << THREAD_BITS) - 1);
            if (changer >= 0)
                essential[thread] = MAX(essential[thread], changer >> THREAD_BITS);
            if (handles.items[j] && changes_handle(call->function, id))
                map_put_index(&rank->changers, key, (size_t)own);
        }
    }
}

void planner_order_threads(struct planner *planner, const struct call *call, const struct match_step *step)
{
    struct rank_plan *rank = &planner->ranks[call->rank];
    (void)array_slot(&rank->threads, call->thread);
    SCOPED int64_t *essential = NEW_ARRAY(int64_t, rank->threads.count);
    struct thread_plan *own = &rank->threads.items[call->thread];
    essential[0] = 1; /* which starts MPI */
    follow_handles(rank, call, essential);
    for (int thread = 0; thread < (int)rank->threads.count; thread++) {
        const struct thread_plan *other = &rank->threads.items[thread];
        if (other == own || !other->steps)
            continue;
        struct plan_await await = {thread, other->steps - (other->last_left > call->entered)};
        bool needs_all = !may_overtake(planner, call->function) || shares_memory(other, &step->started) ||
                         shares_memory(other, &step->finished);
        await.essential_steps = needs_all ? await.steps : MIN(await.steps, essential[thread]);
        struct plan_await *before = array_slot(&own->awaited, thread);
        if (await.steps > before->steps || await.essential_steps > before->essential_steps)
            planner_write_await(planner, call->rank, call->thread, await);
        before->steps = MAX(before->steps, await.steps);
        before->essential_steps = MAX(before->essential_steps, await.essential_steps);
    }
    note_memory(own, &step->started);
    note_memory(own, &step->finished);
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
    if (!map_get(&planner->lanes, lane)) {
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
