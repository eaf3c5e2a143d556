/* New communicators get the members that they had, and their neighbours are found where this library puts
 * them. */
#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/text.h"
#include "replayer/engine/engine.h"

/* A plan_neighbours -> the place that this library gives each of them. */
static struct map slots_by_graph;

/* A split by node, or a topology that may be renumbered, must give the recorded members on any layout.
 * Returns a communicator to free afterwards, or 0. */
static word keep_recorded_members(const struct plan_transfer *plan)
{
    struct call *call = &worker->call;
    const struct plan_collective *collective = plan_at(&engine.plan, plan->partner);
    const struct plan_details *details = plan_at(&engine.plan, plan->details);
    word renumbered = 0;
    if (!collective || collective->mismatched)
        return 0;
    call_set(call, F_NEWCOMM, details->newcomm);
    if (collective->as_split ||
        (function_id(call->function) == FN_Comm_split_type && collective->members_known)) {
        call->function = &function_table[FN_Comm_split];
        call_set(call, F_COLOR, details->new_leader < 0 ? C_UNDEFINED : details->new_leader);
        call_set(call, F_KEY, details->new_rank);
    } else if (function_id(call->function) == FN_Intercomm_merge && details->new_rank >= 0) {
        /* The library chooses which side comes first if both ask for the same. */
        call_set(call, F_HIGH, details->new_rank != plan->comm_rank);
    } else if (call->values[F_REORDER] && collective->members_known) {
        call_set(call, F_REORDER, 0);
        if (collective->reordered)
            ISSUE(Comm_split, handle_value(KIND_COMM, call->values[F_COMM]), 0,
                  (word)(details->new_rank < 0 ? collective->size : details->new_rank), (word)&renumbered);
    }
    return renumbered;
}

struct neighbour {
    int rank, place;
};

static int compare_neighbours(const void *a, const void *b)
{
    const struct neighbour *one = a, *other = b;
    return one->rank != other->rank ? one->rank - other->rank : one->place - other->place;
}

static struct neighbour *sorted(const int32_t *ranks, int count)
{
    struct neighbour *neighbours = NEW_ARRAY(struct neighbour, count + 1);
    for (int i = 0; i < count; i++)
        neighbours[i] = (struct neighbour){ranks[i], i};
    qsort(neighbours, (size_t)count, sizeof *neighbours, compare_neighbours);
    return neighbours;
}

/* False if the two lists have different ranks. */
static bool find_slots(const int32_t *recorded, const int32_t *actual, int count, int *slots)
{
    SCOPED struct neighbour *before = sorted(recorded, count), *now = sorted(actual, count);
    for (int i = 0; i < count; i++) {
        if (before[i].rank != now[i].rank)
            return false;
        slots[before[i].place] = now[i].place;
    }
    return true;
}

static bool learn_neighbours(word graph, plan_ref ref)
{
    const struct plan_neighbours *recorded = plan_at(&engine.plan, ref);
    int in = -1, out = -1, weighted;
    QUERY(Dist_graph_neighbors_count, graph, (word)&in, (word)&out, (word)&weighted);
    if (in != recorded->counts[0] || out != recorded->counts[1])
        return false;
    SCOPED int32_t *actual = NEW_ARRAY(int32_t, 2 * (in + out) + 1);
    int32_t *weights = actual + in + out;
    QUERY(Dist_graph_neighbors, graph, (word)in, (word)actual, (word)weights, (word)out, (word)(actual + in),
          (word)(weights + in));
    int *slots = NEW_ARRAY(int, in + out + 1);
    if (find_slots(recorded->ranks, actual, in, slots) &&
        find_slots(recorded->ranks + in, actual + in, out, slots + in)) {
        map_put(&slots_by_graph, (uint64_t)ref, slots);
        return true;
    }
    free(slots);
    return false;
}

void comms_find_slots(struct live *live, plan_ref neighbours)
{
    const int *slots = map_get(&slots_by_graph, (uint64_t)neighbours);
    live->slots[0] = slots;
    live->slots[1] =
        slots ? slots + ((const struct plan_neighbours *)plan_at(&engine.plan, neighbours))->counts[0] : NULL;
}

static void check_graph(const struct plan_transfer *plan)
{
    const struct plan_details *details = plan_at(&engine.plan, plan->details);
    if (!details || !details->neighbours ||
        learn_neighbours(handle_value(KIND_COMM, details->newcomm), details->neighbours))
        return;
    if (((const struct plan_collective *)plan_at(&engine.plan, plan->partner))->graph_was_wrong) {
        error_set(
            "the recorded library made a wrong graph, and the calls that follow do not fit the right one");
        engine_give_up();
    }
    engine_note("wrong-result", plan, -1,
                "MPI_Dist_graph_create gave this rank other neighbours than its edges say");
}

bool comms_make(const struct plan_transfer *plan)
{
    word renumbered = keep_recorded_members(plan);
    /* Beyond the trace's communicators, each has a place for a renumbered twin. */
    int64_t spare = worker->call.values[F_COMM] + H_FIRST_MADE + plan_header(&engine.plan)->comms;
    if (renumbered) {
        *handle_slot(KIND_COMM, spare) = renumbered;
        call_set(&worker->call, F_COMM, spare);
    }
    bool made = step_make_call();
    if (renumbered)
        ISSUE(Comm_free, (word)handle_slot(KIND_COMM, spare));
    if (made && plan->function == FN_Dist_graph_create)
        check_graph(plan);
    return made;
}
