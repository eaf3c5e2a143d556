/* Writing steps. Each thread's fill stretches of the plan, chained by jumps. */
#include <stdlib.h>

#include "format/calls/codec.h"
#include "replayer/plan/planner.h"

enum { FIRST_ROOM = 2048, LARGEST_ROOM = 256 * 1024 };

static struct plan_step *room_for_step(struct planner *planner, struct thread_plan *own, size_t size)
{
    size += sizeof(struct plan_step) + sizeof(plan_ref); /* for the jump or the end after it */
    if (own->next_step + (plan_ref)size > own->room_end) {
        own->room_size = MIN(MAX(FIRST_ROOM, 2 * own->room_size), LARGEST_ROOM);
        plan_ref room = plan_allocate(&planner->plan, MAX(size, own->room_size));
        if (own->next_step)
            *(struct plan_step *)plan_at(&planner->plan, own->next_step) =
                (struct plan_step){room, .kind = STEP_JUMP};
        else
            own->first_step = room;
        own->next_step = room;
        own->room_end = room + (plan_ref)MAX(size, own->room_size);
    }
    return plan_at(&planner->plan, own->next_step);
}

static void commit(struct thread_plan *own, struct plan_step *step)
{
    own->next_step += step->size;
    /* Encoding may scribble past its end. */
    *(struct plan_step *)((char *)step + step->size) = (struct plan_step){.kind = STEP_END};
}

static void note_needs(struct plan_header *header, const struct call *call)
{
    /* The engine does without this one where it must. */
    header->uses_function[function_id(call->function)] = function_id(call->function) != FN_Info_get_string;
    for (size_t i = 0; i < call->present_count; i++) {
        enum field_id id = call->present[i];
        if (field_table[id].kind != KIND_TYPE || field_is_result(id))
            continue;
        struct list types = call_items(call, id);
        for (int64_t j = 0; j < types.length; j++)
            if (handle_is_predefined(types.items[j], KIND_TYPE))
                header->uses_predefined[types.items[j]] = true;
    }
}

static float pause_before(const struct thread_plan *own, const struct call *call)
{
    return own->steps && call->entered > own->last_left ? (float)(call->entered - own->last_left) / 1e9F : 0;
}

void planner_write_step(struct planner *planner, const struct call *call, const struct match_step *step,
                        unsigned flags, plan_ref note)
{
    bool threaded = planner->matcher->ranks[call->rank].threaded;
    if (threaded)
        planner_order_threads(planner, call, step);
    struct thread_plan *own = array_slot(&planner->ranks[call->rank].threads, threaded ? call->thread : 0);
    const transfer_list *started = &step->started;
    struct call_part part = {0, call->events.count};
    size_t head = sizeof(struct plan_step) + started->count * sizeof(plan_ref);
    struct plan_step *stored = room_for_step(planner, own, head + codec_room_needed(call, part));
    /* A poll that is added after the end stands for those that the rank ended in. */
    bool spins = call->function->forms & FORM_POLL &&
                 (planner->matcher->ended || (call_returned(call) && !call_was_idle(call)));
    flags |= threaded ? 0 : call->depth ? STEP_NESTED : own->in_callback ? STEP_HAS_NESTED : 0;
    uint8_t *end = codec_put_call((uint8_t *)stored + head, call, part);
    *stored = (struct plan_step){call_place_of(call).origin,
                                 (uint32_t)(end - (uint8_t *)stored + 7) & ~7U,
                                 (uint32_t)started->count,
                                 (uint16_t)function_id(call->function),
                                 spins ? STEP_SPIN : STEP_CALL,
                                 (uint8_t)flags,
                                 planner->matcher->ended ? 0 : pause_before(own, call),
                                 note};
    for (size_t i = 0; i < started->count; i++)
        stored->transfers[i] = (plan_ref)started->items[i]->mark;
    commit(own, stored);
    own->steps++;
    own->in_callback = call->depth > 0;
    own->last_left = call_returned(call) ? call->left : INT64_MAX;
    note_needs(plan_header(&planner->plan), call);
}

void planner_write_await(struct planner *planner, int rank, int thread, struct plan_await await)
{
    struct thread_plan *own = array_slot(&planner->ranks[rank].threads, thread);
    struct plan_step *stored = room_for_step(planner, own, sizeof *stored + sizeof await);
    *stored = (struct plan_step){.size = sizeof *stored + sizeof await, .kind = STEP_AWAIT};
    memcpy(stored + 1, &await, sizeof await);
    commit(own, stored);
}

void planner_store_threads(struct planner *planner, int rank)
{
    struct rank_plan *own = &planner->ranks[rank];
    plan_ref first_steps = plan_allocate(&planner->plan, own->threads.count * sizeof(plan_ref));
    for (size_t i = 0; i < own->threads.count; i++)
        ((plan_ref *)plan_at(&planner->plan, first_steps))[i] = own->threads.items[i].first_step;
    array_each (thread, &own->threads)
        plan_header(&planner->plan)->rank[rank].steps += thread->steps;
    plan_header(&planner->plan)->rank[rank].first_steps = first_steps;
    plan_header(&planner->plan)->rank[rank].threads = (int64_t)own->threads.count;
}
