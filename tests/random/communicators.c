#include <stdio.h>

#include "work.h"

MPI_Comm make_copy(MPI_Comm comm, struct dice dice)
{
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Request request;
    MPI_Info hints;
    if (comm == MPI_COMM_NULL)
        return copy;
    int way = roll(&dice, 3);
    if (way == 0) {
        MPI_Comm_dup(comm, &copy);
    } else if (way == 1) {
        MPI_Comm_idup(comm, &copy, &request);
        complete(&dice, 1, &request);
    } else {
        MPI_Comm_get_info(comm, &hints);
        MPI_Comm_dup_with_info(comm, hints, &copy);
        MPI_Comm_set_info(copy, hints);
        MPI_Info_free(&hints);
    }
    return copy;
}

/* All but perhaps one, from a random rank on. */
static MPI_Group some_of(MPI_Comm comm, struct dice *dice)
{
    struct place at = place_in(comm);
    int ranks[MOST_RANKS], first = roll(dice, at.size), count = at.size - (at.size > 1 && roll(dice, 2));
    MPI_Group all, some;
    for (int i = 0; i < count; i++)
        ranks[i] = (first + i) % at.size;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, count, ranks, &some);
    MPI_Group_free(&all);
    return some;
}

MPI_Comm make_part(MPI_Comm comm, struct dice dice)
{
    MPI_Comm part = MPI_COMM_NULL;
    if (comm == MPI_COMM_NULL)
        return part;
    int way = roll(&dice, 4), position;
    struct dice own = dice_for(dice, place_in(comm).rank, 0);
    MPI_Group group = some_of(comm, &dice);
    MPI_Group_rank(group, &position);
    if (way == 0)
        MPI_Comm_split(comm, roll(&own, 3) == 0, roll(&own, 9), &part);
    else if (way == 1)
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, roll(&own, 9), MPI_INFO_NULL, &part);
    else if (way == 2)
        MPI_Comm_create(comm, group, &part);
    else if (position != MPI_UNDEFINED)
        MPI_Comm_create_group(comm, group, roll(&dice, 50), &part);
    MPI_Group_free(&group);
    return part;
}

#if HAS_MPI_4
static MPI_Session session;
static bool has_session;

/* Of the whole job, whatever `comm` is, so that all ranks start the session together. */
MPI_Comm make_from_session(MPI_Comm comm, struct dice dice)
{
    MPI_Comm made;
    MPI_Group group;
    char tag[32];
    (void)comm;
    if (!has_session)
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    has_session = true;
    snprintf(tag, sizeof tag, "random-%d", roll(&dice, 1000000));
    MPI_Group_from_session_pset(session, roll(&dice, 4) ? "mpi://WORLD" : "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    MPI_Group_free(&group);
    return made;
}

void end_sessions(void)
{
    if (has_session)
        MPI_Session_finalize(&session);
}
#else
MPI_Comm make_from_session(MPI_Comm comm, struct dice dice)
{
    return make_copy(comm, dice);
}

void end_sessions(void)
{
}
#endif

MPI_Comm make_grid(MPI_Comm comm, struct dice dice)
{
    MPI_Comm grid = MPI_COMM_NULL;
    if (comm == MPI_COMM_NULL)
        return grid;
    int dimensions = 1 + roll(&dice, 2), lengths[2] = {0}, periods[2];
    MPI_Dims_create(place_in(comm).size, dimensions, lengths);
    /* Round a shorter axis both neighbours are one rank, and most libraries then swap their blocks. */
    for (int i = 0; i < dimensions; i++)
        periods[i] = roll(&dice, 2) && lengths[i] > 2;
    MPI_Cart_create(comm, dimensions, lengths, periods, roll(&dice, 2), &grid);
    return grid;
}

static bool has_edge(struct dice dice, int source, int destination)
{
    struct dice pair = dice_for(dice, source, destination);
    return source != destination && roll(&pair, 3) > 0;
}

static MPI_Comm make_whole_graph(MPI_Comm comm, struct dice dice, int size)
{
    int index[MOST_RANKS], edges[MOST_RANKS * MOST_RANKS], count = 0;
    MPI_Comm graph;
    for (int source = 0; source < size; index[source++] = count)
        for (int other = size - 1; other >= 0; other--)
            if (has_edge(dice, source < other ? source : other, source < other ? other : source))
                edges[count++] = other;
    MPI_Graph_create(comm, size, index, edges, 0, &graph);
    MPI_Graphdims_get(graph, &size, &count);
    MPI_Graph_get(graph, size, count, index, edges);
    return graph;
}

MPI_Comm make_graph(MPI_Comm comm, struct dice dice)
{
    MPI_Comm graph = MPI_COMM_NULL;
    if (comm == MPI_COMM_NULL)
        return graph;
    struct place at = place_in(comm);
    int way = roll(&dice, 3), ones[MOST_RANKS] = {1, 1, 1, 1, 1, 1, 1, 1},
        *weights = roll(&dice, 2) ? ones : MPI_UNWEIGHTED;
    int sources[MOST_RANKS], destinations[MOST_RANKS], in = 0, out = 0;
    /* Where any rank may give any edge, each gives those of the next. */
    int vertex = way == 2 ? (at.rank + 1) % at.size : at.rank;
    for (int i = 0; i < at.size; i++) {
        int other = (at.rank + at.size - i) % at.size;
        if (has_edge(dice, other, vertex))
            sources[in++] = other;
        if (has_edge(dice, vertex, other))
            destinations[out++] = other;
    }
    if (way == 0)
        return make_whole_graph(comm, dice, at.size);
    if (way == 1)
        MPI_Dist_graph_create_adjacent(comm, in, sources, weights, out, destinations, weights, MPI_INFO_NULL,
                                       0, &graph);
    else
        MPI_Dist_graph_create(comm, 1, &vertex, &out, destinations, weights, MPI_INFO_NULL, 0, &graph);
    return graph;
}

MPI_Comm make_bridge(MPI_Comm comm, struct dice dice)
{
    MPI_Comm half, bridge = MPI_COMM_NULL;
    if (comm == MPI_COMM_NULL || place_in(comm).size < 2)
        return bridge;
    struct place at = place_in(comm);
    int sizes[2] = {1 + roll(&dice, at.size - 1)}, side = at.rank >= sizes[0];
    sizes[1] = at.size - sizes[0];
    int leaders[2] = {roll(&dice, sizes[0]), roll(&dice, sizes[1])};
    MPI_Comm_split(comm, side, 0, &half);
    MPI_Intercomm_create(half, leaders[side], comm, side ? leaders[0] : sizes[0] + leaders[1],
                         900 + roll(&dice, 50), &bridge);
    MPI_Comm_free(&half);
    return bridge;
}

MPI_Comm make_merger(MPI_Comm comm, struct dice dice)
{
    MPI_Comm merger = MPI_COMM_NULL;
    if (comm != MPI_COMM_NULL)
        MPI_Intercomm_merge(comm, roll(&dice, 4) >> place_in(comm).side & 1, &merger);
    return merger;
}

MPI_Comm make_narrower_bridge(MPI_Comm comm, struct dice dice)
{
    MPI_Comm narrower = MPI_COMM_NULL;
    if (comm == MPI_COMM_NULL)
        return narrower;
    struct place at = place_in(comm);
    if (roll(&dice, 2)) {
        MPI_Comm_split(comm, at.rank % 2, -at.rank, &narrower);
        return narrower;
    }
    MPI_Group group = some_of(comm, &dice);
    MPI_Comm_create(comm, group, &narrower);
    MPI_Group_free(&group);
    return narrower;
}
