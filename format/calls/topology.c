/* Grids and graphs by the standard's rules. */
#include <stdlib.h>

#include "format/calls/vantage.h"

/* Grids are numbered row by row: this many ranks lie between neighbours along an axis. */
static int64_t step_along(const struct topology *grid, size_t axis)
{
    int64_t step = 1;
    for (size_t i = axis + 1; i < grid->axes.count; i++)
        step *= grid->axes.items[i].length;
    return step;
}

static int64_t wrap(struct axis axis, int64_t coordinate)
{
    if (axis.is_periodic)
        return (coordinate % axis.length + axis.length) % axis.length;
    return coordinate >= 0 && coordinate < axis.length ? coordinate : -1;
}

int64_t topology_coordinate(const struct topology *grid, int64_t rank, size_t axis)
{
    return rank / step_along(grid, axis) % grid->axes.items[axis].length;
}

int64_t topology_rank_at(const struct topology *grid, const int64_t *coordinates)
{
    int64_t rank = 0;
    for (size_t axis = 0; axis < grid->axes.count; axis++) {
        int64_t coordinate = wrap(grid->axes.items[axis], coordinates[axis]);
        if (coordinate < 0)
            return -1;
        rank = rank * grid->axes.items[axis].length + coordinate;
    }
    return rank;
}

int64_t topology_neighbour(const struct topology *grid, int64_t rank, size_t axis, int64_t distance)
{
    int64_t own = topology_coordinate(grid, rank, axis), other = wrap(grid->axes.items[axis], own + distance);
    return other < 0 ? C_PROC_NULL : rank + (other - own) * step_along(grid, axis);
}

struct list topology_edges_from(const struct topology *graph, int64_t rank)
{
    if (rank < 0 || (size_t)rank >= graph->index.count)
        return (struct list){0};
    int64_t start = rank ? graph->index.items[rank - 1] : 0, end = graph->index.items[rank];
    return end > start ? (struct list){graph->edges.items + start, end - start} : (struct list){0};
}

/* In a grid, what is sent up an axis arrives from below. In a graph, such edges match in their order. */
int64_t topology_edge_number(const struct topology *topology, bool sending, int block)
{
    if (topology->kind == C_CART)
        return sending ? block : block ^ 1;
    const int64_t *peers = (sending ? &topology->destinations : &topology->sources)->items;
    int64_t earlier = 0;
    for (int i = 0; i < block; i++)
        earlier += peers[i] == peers[block];
    return earlier;
}

static bool make_grid(struct topology *grid, const struct call *call, const struct topology *parents,
                      int rank, int size)
{
    struct list lengths = call_list(call, F_DIMS), periods = call_list(call, F_PERIODS),
                remain = call_list(call, F_REMAIN_DIMS);
    for (int64_t i = 0; i < MIN(lengths.length, periods.length); i++)
        *array_push(&grid->axes) = (struct axis){lengths.items[i], periods.items[i] != 0};
    for (size_t i = 0; parents && i < MIN(parents->axes.count, (size_t)remain.length); i++)
        if (remain.items[i])
            *array_push(&grid->axes) = parents->axes.items[i];
    int64_t cells = 1;
    array_each (axis, &grid->axes)
        cells = axis->length > 0 && axis->length <= size && cells <= size ? cells * axis->length : 0;
    for (size_t i = 0; cells == size && i < 2 * grid->axes.count; i++)
        *array_push(&grid->sources) = *array_push(&grid->destinations) =
            topology_neighbour(grid, rank, i / 2, i % 2 ? 1 : -1);
    return cells == size;
}

static bool take_all(number_list *to, struct list from, int64_t end)
{
    bool valid = true;
    for (int64_t i = 0; i < from.length; i++) {
        *array_push(to) = from.items[i];
        valid &= from.items[i] >= 0 && from.items[i] < end;
    }
    return valid;
}

static bool make_graph(struct topology *graph, const struct call *call, int rank, int size)
{
    struct list edges = call_list(call, F_EDGES);
    return take_all(&graph->edges, edges, size) &&
           take_all(&graph->index, call_list(call, F_EDGE_INDEX), edges.length + 1) &&
           take_all(&graph->sources, topology_edges_from(graph, rank), size) &&
           take_all(&graph->destinations, topology_edges_from(graph, rank), size);
}

/* Only the library knows a rank's neighbours after MPI_Dist_graph_create, so the recorder asks it. */
static bool make_distributed_graph(struct topology *graph, const struct call *call, int size)
{
    bool asked = graph->ordered_by_library = function_id(call->function) == FN_Dist_graph_create;
    graph->weighted = !call->values[F_UNWEIGHTED];
    return take_all(&graph->sources, call_list(call, asked ? F_IN_NEIGHBOURS : F_SOURCES), size) &&
           take_all(&graph->destinations, call_list(call, asked ? F_OUT_NEIGHBOURS : F_DESTINATIONS), size);
}

struct topology *topology_of_call(const struct call *call, struct topology *parents, int rank, int size)
{
    enum function_id id = function_id(call->function);
    int64_t kind = id == FN_Cart_create || id == FN_Cart_sub                           ? C_CART
                   : id == FN_Graph_create                                             ? C_GRAPH
                   : id == FN_Dist_graph_create || id == FN_Dist_graph_create_adjacent ? C_DIST_GRAPH
                                                                                       : 0;
    if (!kind)
        return call->function->forms & FORM_DUPLICATE ? topology_retain(parents) : NULL;
    struct topology *topology = NEW(struct topology);
    *topology = (struct topology){.holders = 1, .kind = kind};
    if (kind == C_CART    ? make_grid(topology, call, parents, rank, size)
        : kind == C_GRAPH ? make_graph(topology, call, rank, size)
                          : make_distributed_graph(topology, call, size))
        return topology;
    topology_release(topology);
    return NULL;
}

struct topology *topology_retain(struct topology *topology)
{
    if (topology)
        topology->holders++;
    return topology;
}

void topology_release(struct topology *topology)
{
    if (!topology || --topology->holders)
        return;
    free(topology->axes.items);
    free(topology->index.items);
    free(topology->edges.items);
    free(topology->sources.items);
    free(topology->destinations.items);
    free(topology);
}
