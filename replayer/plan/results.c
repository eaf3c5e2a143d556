/* The results of queries as the standard requires them. They replace the recorded ones, which may be the bug.
 */
#include "replayer/plan/planner.h"

static int64_t rank_or_undefined(int position)
{
    return position < 0 ? C_UNDEFINED : position;
}

static int64_t compare_groups(const struct rank_group *one, const struct rank_group *other)
{
    if (one->size != other->size)
        return C_UNEQUAL;
    int64_t result = C_IDENT;
    for (int i = 0; i < one->size && result != C_UNEQUAL; i++)
        if (one->members[i] != other->members[i])
            result = group_position(other, one->members[i]) < 0 ? C_UNEQUAL : C_SIMILAR;
    return result;
}

static bool translate_ranks(struct call *call, const struct rank_group *from, const struct rank_group *to)
{
    int64_t count = call_list(call, F_RANKS).length, *translated = call_set_list(call, F_TRANSLATED, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t rank = call_list(call, F_RANKS).items[i];
        if (rank != C_PROC_NULL && (rank < 0 || rank >= from->size))
            return false;
        translated[i] =
            rank == C_PROC_NULL ? rank : rank_or_undefined(group_position(to, from->members[rank]));
    }
    return true;
}

static bool expect_of_group(struct call *call, const struct rank_group *group, const struct rank_group *other)
{
    enum function_id id = function_id(call->function);
    if (id == FN_Group_rank)
        call_set(call, F_RANK, rank_or_undefined(group_position(group, call->rank)));
    else if (id == FN_Group_size)
        call_set(call, F_SIZE, group->size);
    else if (id == FN_Group_compare && other)
        call_set(call, F_COMPARISON, compare_groups(group, other));
    else
        return id == FN_Group_translate_ranks && other && translate_ranks(call, group, other);
    return true;
}

static void set_coordinates(struct call *call, const struct topology *grid, int64_t rank)
{
    int64_t *coordinates = call_set_list(call, F_GRID_COORDS, (int64_t)grid->axes.count);
    for (size_t axis = 0; axis < grid->axes.count; axis++)
        coordinates[axis] = topology_coordinate(grid, rank, axis);
}

static bool expect_of_grid(struct call *call, const struct vantage *comm)
{
    const struct topology *grid = comm->topology;
    size_t direction = (size_t)call->values[F_DIRECTION];
    int64_t dimensions = (int64_t)grid->axes.count, distance = (int32_t)call->values[F_DISP],
            rank = call->values[F_OF_RANK];
    switch (function_id(call->function)) {
    case FN_Cartdim_get:
        call_set(call, F_SIZE, dimensions);
        return true;
    case FN_Cart_rank:
        if (!dimensions || call_list(call, F_COORDS).length != dimensions)
            return false;
        call_set(call, F_RANK, topology_rank_at(grid, call_list(call, F_COORDS).items));
        return call->values[F_RANK] >= 0;
    case FN_Cart_shift:
        if (direction >= grid->axes.count)
            return false;
        call_set(call, F_RANK_SOURCE, topology_neighbour(grid, comm->rank, direction, -distance));
        call_set(call, F_RANK_DEST, topology_neighbour(grid, comm->rank, direction, distance));
        return true;
    case FN_Cart_get:
        call_unset(call, F_GRID_DIMS);
        call_unset(call, F_GRID_PERIODS); /* any value but 0 means periodic */
        array_each (axis, &grid->axes)
            call_append(call, F_GRID_DIMS, axis->length);
        rank = comm->rank;
        /* fall through */
    case FN_Cart_coords:
        set_coordinates(call, grid, rank);
        return call->values[F_MAXDIMS] >= dimensions && rank >= 0 && rank < comm->size;
    default:
        return false;
    }
}

/* Returns whether the call has room for all of them. */
static bool set_answers(struct call *call, enum field_id id, const int64_t *items, size_t count)
{
    int64_t *answers = call_set_list(call, id, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        answers[i] = items[i];
    return call->values[field_table[id].length] >= (int64_t)count;
}

static bool expect_of_graph(struct call *call, const struct topology *graph)
{
    struct list edges = topology_edges_from(graph, call->values[F_OF_RANK]);
    switch (function_id(call->function)) {
    case FN_Graphdims_get:
        call_set(call, F_SIZE, (int64_t)graph->index.count);
        call_set(call, F_EDGE_COUNT, (int64_t)graph->edges.count);
        return true;
    case FN_Graph_get:
        return set_answers(call, F_GRAPH_INDEX, graph->index.items, graph->index.count) &&
               set_answers(call, F_GRAPH_EDGES, graph->edges.items, graph->edges.count);
    case FN_Graph_neighbors_count:
        call_set(call, F_SIZE, edges.length);
        return true;
    case FN_Graph_neighbors:
        return set_answers(call, F_OUT_NEIGHBOURS, edges.items, (size_t)edges.length);
    case FN_Dist_graph_neighbors_count:
        call_set(call, F_IN_COUNT, (int64_t)graph->sources.count);
        call_set(call, F_OUT_COUNT, (int64_t)graph->destinations.count);
        call_set(call, F_FLAG, graph->weighted);
        return true;
    case FN_Dist_graph_neighbors:
        return !graph->ordered_by_library &&
               set_answers(call, F_IN_NEIGHBOURS, graph->sources.items, graph->sources.count) &&
               set_answers(call, F_OUT_NEIGHBOURS, graph->destinations.items, graph->destinations.count);
    default:
        return false;
    }
}

static bool expect_of_comm(const struct matcher *matcher, struct call *call, const struct vantage *comm)
{
    enum function_id id = function_id(call->function);
    const struct rank_group *one = trace_comm(matcher->trace, call->values[F_COMM]);
    const struct rank_group *other = trace_comm(matcher->trace, call->values[F_OTHER_COMM]);
    if (id == FN_Comm_rank) {
        call_set(call, F_RANK, comm->rank);
    } else if (id == FN_Comm_size || id == FN_Comm_remote_size) {
        call_set(call, F_SIZE, id == FN_Comm_size ? comm->size : comm->remote_size);
    } else if (id == FN_Comm_test_inter) {
        call_set(call, F_FLAG, comm->remote_size > 0);
    } else if (id == FN_Comm_compare && one && other && !one->first_side && !other->first_side) {
        int64_t groups = compare_groups(one, other);
        call_set(call, F_COMPARISON,
                 groups == C_IDENT && call->values[F_COMM] != call->values[F_OTHER_COMM] ? C_CONGRUENT
                                                                                         : groups);
    } else if (id == FN_Topo_test && comm->topology) {
        call_set(call, F_TOPOLOGY, comm->topology->kind);
    } else {
        return comm->topology && (comm->topology->kind == C_CART ? expect_of_grid(call, comm)
                                                                 : expect_of_graph(call, comm->topology));
    }
    return true;
}

/* Where a constructor sets the bounds, the library has no say in them. */
static bool expect_bounds(struct call *call, const type_table *types)
{
    if (!call->values[F_SIZES] && function_position(call->function, F_NEW_EXTENT) < 0)
        return false;
    struct datatype *type = datatype_of_call(call, types);
    bool known = type && type->size;
    if (known) {
        call_set(call, F_NEW_LB, type->lb);
        call_set(call, F_NEW_EXTENT, type->extent);
    }
    datatype_release(type);
    return known;
}

bool planner_expect_results(struct matcher *matcher, struct call *call)
{
    const struct rank_state *state = &matcher->ranks[call->rank];
    enum function_id id = function_id(call->function);
    if (call->function->family == FAMILY_NEW_TYPE)
        return expect_bounds(call, &state->types);
    if (call->function->family != FAMILY_QUERY)
        return false;
    if (id == FN_Type_size || id == FN_Type_size_c || id == FN_Type_size_x) {
        const struct datatype *type = type_table_get(&state->types, call->values[F_DATATYPE]);
        call_set(call, F_BYTES, type ? type->size : 0);
        return type && (type->size <= INT32_MAX || id != FN_Type_size);
    }
    const struct rank_group *group = groups_get(state, call->values[F_GROUP]);
    const struct membership *comm = matcher_membership(matcher, call->rank, call->values[F_COMM]);
    return group ? expect_of_group(call, group, groups_get(state, call->values[F_OTHER_GROUP]))
                 : comm && expect_of_comm(matcher, call, &comm->vantage);
}
