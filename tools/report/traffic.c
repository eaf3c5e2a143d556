/* Who sent how much to whom. In a large job, neighbouring ranks share a row and a column. */
#include <stdlib.h>

#include "tools/report/facts.h"

enum { MOST_BINS = 128 };
enum layer { MESSAGES, COLLECTIVES, ONE_SIDED, LAYERS };

struct cell {
    double bytes;
    int64_t count;
};

struct traffic {
    const struct matcher *matcher;
    int ranks_a_bin, bins;
    struct cell cells[LAYERS][MOST_BINS][MOST_BINS];
};

static void add(struct traffic *traffic, enum layer layer, int from, int to, int64_t bytes)
{
    struct cell *cell = &traffic->cells[layer][from / traffic->ranks_a_bin][to / traffic->ranks_a_bin];
    cell->bytes += (double)bytes;
    cell->count++;
}

static void add_block(struct traffic *traffic, const struct rank_group *group, int64_t from, int64_t to,
                      int64_t bytes)
{
    if (bytes && from != to && MIN(from, to) >= 0 && MAX(from, to) < group->size)
        add(traffic, COLLECTIVES, group->members[from], group->members[to], bytes);
}

/* Only what the standard says goes from one rank to another. A library's own routes are not in a trace. */
static void add_collective(struct traffic *traffic, const struct transfer *member)
{
    const struct rank_group *group = &member->collective->group;
    const struct buffer *receive = &member->exchange.receive;
    enum family family = transfer_family(member);
    if (family == FAMILY_BCAST || family == FAMILY_SCATTER)
        add_block(traffic, group, member->root, member->position, buffer_bytes(receive));
    else if (family == FAMILY_GATHER || family == FAMILY_REDUCE)
        add_block(traffic, group, member->position, member->root, buffer_bytes(&member->exchange.send));
    else if (family == FAMILY_ALLGATHER || family == FAMILY_ALLTOALL)
        for (int block = 0; block < receive->count; block++)
            add_block(traffic, group,
                      vantage_peer_of_block(&member->vantage, member->place.function, false, block),
                      member->position, block_bytes(buffer_block(receive, block)));
}

static void add_access(struct traffic *traffic, const struct transfer *access)
{
    int origin = access->place.rank, target = matcher_world_rank(traffic->matcher, access, access->target);
    if (access->exchange.send.count)
        add(traffic, ONE_SIDED, origin, target, buffer_bytes(&access->exchange.send));
    if (access->exchange.receive.count)
        add(traffic, ONE_SIDED, target, origin, buffer_bytes(&access->exchange.receive));
}

/* Transfers count as they begin, so that those which never ended show too. */
static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct traffic *traffic = context;
    array_each (slot, &step->started) {
        const struct transfer *transfer = *slot;
        if (transfer->is_pattern || transfer->invalid || transfer->signal)
            continue;
        if (transfer->sends)
            add(traffic, MESSAGES, call->rank, matcher_world_rank(traffic->matcher, transfer, transfer->dest),
                buffer_bytes(&transfer->exchange.send));
        else if (transfer->collective)
            add_collective(traffic, transfer);
        else if (family_is_one_sided(transfer_family(transfer)) && transfer->remote.type)
            add_access(traffic, transfer);
    }
}

struct traffic *traffic_new(struct matcher *matcher)
{
    struct traffic *traffic = NEW(struct traffic);
    int ranks = MAX(1, matcher->trace->ranks);
    traffic->matcher = matcher;
    traffic->ranks_a_bin = (ranks + MOST_BINS - 1) / MOST_BINS;
    traffic->bins = (ranks + traffic->ranks_a_bin - 1) / traffic->ranks_a_bin;
    matcher_observe(matcher, (struct observer){traffic, .call = on_call});
    return traffic;
}

json_t *traffic_facts(const struct traffic *traffic)
{
    static const char *const names[LAYERS] = {"Point-to-point", "Collective", "One-sided"};
    json_t *layers = json_array();
    for (int layer = 0; layer < LAYERS; layer++) {
        json_t *cells = json_array();
        for (int from = 0; from < traffic->bins; from++) {
            for (int to = 0; to < traffic->bins; to++) {
                const struct cell *cell = &traffic->cells[layer][from][to];
                if (cell->count)
                    json_array_append_new(
                        cells, json_pack("[iifI]", from, to, cell->bytes, (json_int_t)cell->count));
            }
        }
        if (json_array_size(cells))
            json_array_append_new(layers, json_pack("{ss sO}", "name", names[layer], "cells", cells));
        json_decref(cells);
    }
    return json_pack("{si si so}", "bins", traffic->bins, "ranksABin", traffic->ranks_a_bin, "layers",
                     layers);
}

void traffic_free(struct traffic *traffic)
{
    free(traffic);
}
