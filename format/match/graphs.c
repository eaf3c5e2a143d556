/* The edges of a distributed graph, gathered from the members that make it. They say what the library should
 * answer, and what a rank that was cut off would have given or learnt. */
#include "format/match/matcher.h"
#include "format/support/hash.h"

/* An adjacent member gives each of its edges, and so does the rank at the other end. The first to arrive
 * counts. */
static void add_adjacent(struct collective *collective, int member, struct list peers, bool outgoing)
{
    for (int64_t i = 0; i < peers.length; i++) {
        int64_t peer = peers.items[i];
        if (peer >= 0 && peer < collective->group.size &&
            (peer == member ? outgoing : !collective->numbers[peer]))
            *array_push(&collective->edges) =
                outgoing ? (struct edge){member, peer} : (struct edge){peer, member};
    }
}

static void weigh_answer(struct collective *collective, const struct call *call, size_t first_edge,
                         int vertex)
{
    struct list sources = call_list(call, F_IN_NEIGHBOURS), destinations = call_list(call, F_OUT_NEIGHBOURS);
    for (size_t i = first_edge; i < collective->edges.count; i++) {
        struct edge edge = collective->edges.items[i];
        collective->edge_balance +=
            hash_words(edge.source, edge.destination, 0) + hash_words(edge.source, edge.destination, 1);
    }
    for (int64_t i = 0; i < sources.length; i++)
        collective->edge_balance -= hash_words(sources.items[i], vertex, 0);
    for (int64_t i = 0; i < destinations.length; i++)
        collective->edge_balance -= hash_words(vertex, destinations.items[i], 1);
}

void graphs_add_edges(struct matcher *matcher, const struct transfer *member, const struct call *call)
{
    struct collective *collective = member->collective;
    size_t first_edge = collective->edges.count;
    struct list sources = call_list(call, F_RANKS), degrees = call_list(call, F_DEGREES),
                ends = call_list(call, F_EDGES);
    for (int64_t i = 0, next = 0; i < MIN(sources.length, degrees.length); i++)
        for (int64_t left = degrees.items[i]; left > 0 && next < ends.length; left--)
            *array_push(&collective->edges) = (struct edge){sources.items[i], ends.items[next++]};
    add_adjacent(collective, member->position, call_list(call, F_SOURCES), false);
    add_adjacent(collective, member->position, call_list(call, F_DESTINATIONS), true);
    const struct membership *made = matcher_membership(matcher, call->rank, call->values[F_NEWCOMM]);
    if (made && function_id(call->function) == FN_Dist_graph_create)
        weigh_answer(collective, call, first_edge, made->vantage.rank);
}

bool graph_was_wrong(const struct collective *collective)
{
    for (int i = 0; collective->edge_balance && i < collective->group.size; i++)
        if (!collective->members[i] || !collective->members[i]->done)
            return false;
    return collective->edge_balance != 0;
}

void graph_list_neighbours(const struct collective *collective, int member, struct call *call,
                           enum field_id sources, enum field_id destinations)
{
    call_unset(call, sources);
    call_unset(call, destinations);
    array_each (edge, &collective->edges)
        if (edge->destination == member)
            call_append(call, sources, edge->source);
    array_each (edge, &collective->edges)
        if (edge->source == member)
            call_append(call, destinations, edge->destination);
}
