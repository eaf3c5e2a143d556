/* The wait-for graph of a hang. A node stands for the stuck ranks that wait alike. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/describe.h"
#include "format/match/endgame.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "tools/report/facts.h"

enum { MOST_GROUPS = 8, FINISHED = MOST_GROUPS, NODES, NO_NODE = -1 };

/* What ranks must have in common to be merged. Each is tried until the groups are few enough. */
enum likeness { SAME_TRANSFER, SAME_SITE, SAME_FUNCTION };

struct node {
    uint64_t key;
    range_list ranks, awaited;
    bool is_mixed; /* it takes all ranks for which there was no more room */
    bool waits_for[NODES];
};

struct graph {
    const struct reading *reading;
    const range_list *stuck;
    bool is_deadlock;
    enum likeness likeness;
    int *node_of;
    struct node nodes[NODES], *waiter;
};

static const struct last_wait *wait_of(const struct graph *graph, int64_t rank)
{
    return &graph->reading->matcher->ranks[rank].wait;
}

static const struct transfer *telling_transfer(const struct last_wait *wait)
{
    array_each (transfer, &wait->transfers)
        if (!transfer_is_matched(*transfer))
            return *transfer;
    return wait->transfers.count ? wait->transfers.items[0] : NULL;
}

static uint64_t key_of(const struct last_wait *wait, enum likeness likeness)
{
    const struct transfer *transfer = telling_transfer(wait);
    uint64_t call =
        hash_words((int64_t)wait->place.function, likeness == SAME_FUNCTION ? 0 : wait->place.site);
    if (!transfer || likeness != SAME_TRANSFER)
        return call;
    /* Keeping the two ends of a pair apart shows who waits for whom. */
    bool looks_up = (transfer->sends ? transfer->dest : transfer->source) > transfer->position;
    return hash_words((int64_t)call, (int64_t)transfer->place.function, looks_up, transfer->comm,
                      transfer->send_tag, transfer->receive_tag, buffer_bytes(&transfer->exchange.send));
}

/* Returns whether all found a group of their like. */
static bool group_ranks(struct graph *graph)
{
    int count = 0;
    for (int i = 0; i < MOST_GROUPS; i++) {
        graph->nodes[i].ranks.count = 0;
        graph->nodes[i].is_mixed = false;
    }
    array_each (range, graph->stuck) {
        for (int64_t rank = range->first; rank <= range->last; rank++) {
            uint64_t key = key_of(wait_of(graph, rank), graph->likeness);
            int at = 0;
            while (at < count && graph->nodes[at].key != key)
                at++;
            if (at == MOST_GROUPS)
                graph->nodes[--at].is_mixed = true;
            else if (at == count)
                graph->nodes[count++].key = key;
            ranges_add(&graph->nodes[at].ranks, rank);
            graph->node_of[rank] = at;
        }
    }
    return !graph->nodes[MOST_GROUPS - 1].is_mixed;
}

/* A rank that has finished is not stuck, but is why others are. */
static void add_edge(void *context, int peer)
{
    struct graph *graph = context;
    if (graph->node_of[peer] == NO_NODE && graph->reading->matcher->ranks[peer].finalizing) {
        graph->node_of[peer] = FINISHED;
        ranges_add(&graph->nodes[FINISHED].ranks, peer);
    }
    if (graph->node_of[peer] == NO_NODE)
        return;
    graph->waiter->waits_for[graph->node_of[peer]] = true;
    ranges_add(&graph->waiter->awaited, peer);
}

static void add_edges(struct graph *graph)
{
    array_each (range, graph->stuck) {
        for (int64_t rank = range->first; rank <= range->last; rank++) {
            graph->waiter = &graph->nodes[graph->node_of[rank]];
            array_each (transfer, &wait_of(graph, rank)->transfers)
                transfer_each_peer(graph->reading->matcher, *transfer, graph->is_deadlock, add_edge, graph);
        }
    }
}

static char *describe_transfer(const struct transfer *transfer)
{
    char *text = text_copy("");
    if (!transfer)
        return text;
    int64_t tag = transfer->sends ? transfer->send_tag : transfer->receive_tag;
    if (transfer->request)
        text_append(&text, "%s, ", transfer->place.function->name);
    if (transfer->sends && !transfer->signal)
        text_append(&text, "%s, ", text_bytes(buffer_bytes(&transfer->exchange.send)).text);
    if ((transfer->sends || transfer->receives) && !transfer->signal)
        text_append(&text, tag == C_ANY_TAG ? "any tag, " : "tag %" PRId64 ", ", tag);
    if (*text)
        *strrchr(text, ',') = '\0';
    return text;
}

static json_t *node_facts(const struct graph *graph, int index)
{
    const struct trace *trace = graph->reading->trace;
    const struct node *node = &graph->nodes[index];
    const struct last_wait *wait = wait_of(graph, node->ranks.items[0].first);
    bool is_finished = index == FINISHED;
    const char *call = is_finished            ? "MPI_Finalize"
                       : node->is_mixed       ? "various calls"
                       : wait->place.function ? wait->place.function->name
                                              : "outside MPI";
    bool has_one_site = !is_finished && graph->likeness != SAME_FUNCTION;
    bool has_one_transfer = !is_finished && graph->likeness == SAME_TRANSFER;
    SCOPED char *site = describe_site(has_one_site ? trace_site(trace, wait->place.site) : NULL);
    const struct transfer *transfer = has_one_transfer ? telling_transfer(wait) : NULL;
    SCOPED char *what = describe_transfer(transfer);
    SCOPED char *comm = transfer && transfer->comm ? describe_comm(trace, transfer->comm) : text_copy("");
    json_t *edges = json_array();
    for (int other = 0; other < NODES; other++)
        if (node->waits_for[other])
            json_array_append_new(edges, json_integer(other));
    return json_pack("{si so ss so so so so so sb}", "id", index, "ranks", fact_ranks(&node->ranks), "call",
                     call, "site", fact_text(site), "what", fact_text(what), "comm", fact_text(comm),
                     "awaited", node->awaited.count ? fact_ranks(&node->awaited) : json_null(), "edges",
                     edges, "finished", is_finished);
}

json_t *waits_facts(const struct reading *reading)
{
    const struct finding *hang = NULL;
    array_each (failure, &reading->diagnosis.failures)
        if (failure->verdict == VERDICT_HANG)
            hang = failure->finding;
    if (!hang)
        return json_null();
    SCOPED int *node_of = NEW_ARRAY(int, reading->trace->ranks);
    for (int rank = 0; rank < reading->trace->ranks; rank++)
        node_of[rank] = NO_NODE;
    struct graph graph = {reading, &hang->ranks, strcmp(hang->kind, "deadlock") == 0, SAME_TRANSFER, node_of};
    while (!group_ranks(&graph) && graph.likeness != SAME_FUNCTION)
        graph.likeness++;
    add_edges(&graph);
    json_t *nodes = json_array();
    for (int i = 0; i < NODES; i++) {
        if (graph.nodes[i].ranks.count)
            json_array_append_new(nodes, node_facts(&graph, i));
        free(graph.nodes[i].ranks.items);
        free(graph.nodes[i].awaited.items);
    }
    return json_pack("{sb so}", "deadlock", graph.is_deadlock, "nodes", nodes);
}
