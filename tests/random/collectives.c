#include "work.h"

/* A buffer with a block for each peer, in the reverse of their order unless they are all alike. */
struct blocks {
    struct ints ints;
    count_type counts[MOST_PEERS];
    displacement_type starts[MOST_PEERS], offsets[MOST_PEERS];
    MPI_Aint wide_offsets[MOST_PEERS];
    MPI_Datatype types[MOST_PEERS];
};

enum pattern { SAME, BY_SOURCE, BY_PAIR };

struct meeting {
    MPI_Comm comm;
    struct place at;
    struct dice dice, sizes;
    enum pattern pattern;
    int peers[2][MOST_PEERS], peer_counts[2]; /* sources, and destinations */
    struct blocks sent, received;
};

static int count_between(const struct meeting *meeting, int side, int source, int destination)
{
    struct dice pair = dice_for(meeting->sizes, meeting->pattern == SAME ? 0 : source + MOST_RANKS * side,
                                meeting->pattern == BY_PAIR ? destination : 0);
    return roll_count(&pair) / 4 + (meeting->pattern == SAME);
}

static void lay_out(struct meeting *meeting, bool sending)
{
    struct blocks *blocks = sending ? &meeting->sent : &meeting->received;
    struct place at = meeting->at;
    int total = 0, count = meeting->peer_counts[sending];
    for (int n = 0; n < count; n++) {
        int i = meeting->pattern == SAME ? n : count - 1 - n, peer = meeting->peers[sending][i];
        blocks->counts[i] = sending ? count_between(meeting, at.side, at.rank, peer)
                                    : count_between(meeting, at.is_inter && !at.side, peer, at.rank);
        blocks->starts[i] = total;
        total += (int)blocks->counts[i];
    }
    /* A rank with nobody to send to still gives a block. */
    blocks->ints = ints_new(&meeting->dice, total + count_between(meeting, at.side, at.rank, 0));
    for (int i = 0; i < count; i++) {
        blocks->wide_offsets[i] = blocks->offsets[i] =
            blocks->starts[i] * blocks->ints.stride * (int)sizeof(int);
        blocks->types[i] = blocks->ints.type;
        if (sending)
            ints_fill(blocks->ints, blocks->starts[i], (int)blocks->counts[i], at.rank);
    }
}

static void prepare(struct meeting *meeting, enum pattern pattern)
{
    meeting->pattern = pattern;
    lay_out(meeting, true);
    lay_out(meeting, false);
}

static void check_blocks(const struct meeting *meeting, const char *what)
{
    const struct blocks *blocks = &meeting->received;
    for (int i = 0; i < meeting->peer_counts[0]; i++)
        if (meeting->peers[0][i] != MPI_PROC_NULL)
            ints_expect(blocks->ints, blocks->starts[i], (int)blocks->counts[i], meeting->peers[0][i], what);
}

#define OWN_COUNT count_between(m, m->at.side, m->at.rank, 0)
#define SENT m->sent.ints.memory, OWN_COUNT, m->sent.ints.type
#define RECEIVED m->received.ints.memory, OWN_COUNT, m->received.ints.type
#define VARYING(blocks) m->blocks.ints.memory, m->blocks.counts, m->blocks.starts, m->blocks.ints.type
#define TYPED(blocks, offsets) m->blocks.ints.memory, m->blocks.counts, m->blocks.offsets, m->blocks.types

/* An allgather or an alltoall, among all or among neighbours. */
static void exchange_blocks(struct meeting *m, bool with_neighbours)
{
    static const enum pattern patterns[] = {SAME, BY_SOURCE, SAME, BY_PAIR, BY_PAIR};
    int kind = roll(&m->dice, 5);
    prepare(m, patterns[kind]);
    if (kind < 2)
        ints_fill(m->sent.ints, 0, OWN_COUNT, m->at.rank);
    switch (kind + 5 * with_neighbours) {
    case 0:
        IN_ANY_FORM(&m->dice, Allgather, Iallgather, SENT, RECEIVED, m->comm);
        break;
    case 1:
        IN_ANY_FORM(&m->dice, Allgatherv, Iallgatherv, SENT, VARYING(received), m->comm);
        break;
    case 2:
        IN_ANY_FORM(&m->dice, Alltoall, Ialltoall, SENT, RECEIVED, m->comm);
        break;
    case 3:
        IN_ANY_FORM(&m->dice, Alltoallv, Ialltoallv, VARYING(sent), VARYING(received), m->comm);
        break;
    case 4:
        IN_ANY_FORM(&m->dice, Alltoallw, Ialltoallw, TYPED(sent, offsets), TYPED(received, offsets), m->comm);
        break;
    case 5:
        IN_ANY_FORM(&m->dice, Neighbor_allgather, Ineighbor_allgather, SENT, RECEIVED, m->comm);
        break;
    case 6:
        IN_ANY_FORM(&m->dice, Neighbor_allgatherv, Ineighbor_allgatherv, SENT, VARYING(received), m->comm);
        break;
    case 7:
        IN_ANY_FORM(&m->dice, Neighbor_alltoall, Ineighbor_alltoall, SENT, RECEIVED, m->comm);
        break;
    case 8:
        IN_ANY_FORM(&m->dice, Neighbor_alltoallv, Ineighbor_alltoallv, VARYING(sent), VARYING(received),
                    m->comm);
        break;
    default:
        IN_ANY_FORM(&m->dice, Neighbor_alltoallw, Ineighbor_alltoallw, TYPED(sent, wide_offsets),
                    TYPED(received, wide_offsets), m->comm);
    }
    check_blocks(m, with_neighbours ? "blocks from neighbours" : "blocks from all");
}

struct root {
    int rank, argument;
    bool is_self, is_across; /* the rank is the root; it exchanges data with the root */
};

static struct root choose_root(struct meeting *m)
{
    int side = m->at.is_inter && roll(&m->dice, 2),
        rank = roll(&m->dice, side == m->at.side ? m->at.size : m->at.peers);
    bool is_self = side == m->at.side && rank == m->at.rank;
    if (m->at.is_inter && side == m->at.side)
        return (struct root){rank, is_self ? MPI_ROOT : MPI_PROC_NULL, is_self, false};
    return (struct root){rank, rank, is_self, true};
}

static void move_with_root(struct meeting *m)
{
    struct root root = choose_root(m);
    int kind = roll(&m->dice, 5);
    prepare(m, kind == 2 ? BY_SOURCE : kind == 4 ? BY_PAIR : SAME);
    if (kind < 3)
        ints_fill(m->sent.ints, 0, OWN_COUNT, m->at.rank);
    struct ints shared = root.is_self ? m->sent.ints : m->received.ints;
    int count = root.is_across ? (int)m->received.counts[root.rank] : 0;
    switch (kind) {
    case 0:
        IN_ANY_FORM(&m->dice, Bcast, Ibcast, shared.memory, OWN_COUNT, shared.type, root.argument, m->comm);
        break;
    case 1:
        IN_ANY_FORM(&m->dice, Gather, Igather, SENT, RECEIVED, root.argument, m->comm);
        break;
    case 2:
        IN_ANY_FORM(&m->dice, Gatherv, Igatherv, SENT, VARYING(received), root.argument, m->comm);
        break;
    case 3:
        IN_ANY_FORM(&m->dice, Scatter, Iscatter, SENT, RECEIVED, root.argument, m->comm);
        break;
    default:
        IN_ANY_FORM(&m->dice, Scatterv, Iscatterv, VARYING(sent), m->received.ints.memory, count,
                    m->received.ints.type, root.argument, m->comm);
    }
    if (kind != 1 && kind != 2)
        ints_expect(kind ? m->received.ints : shared, 0, count, root.rank, "data from the root");
    else if (root.is_self)
        check_blocks(m, "gathered data");
}

static void reduce(struct meeting *m)
{
    struct place at = m->at;
    struct root root = choose_root(m);
    int kind = roll(&m->dice, at.is_inter ? 4 : 6), share = 1 + roll_count(&m->dice) / 32;
    int count = share * at.size * (at.is_inter ? at.peers : 1), first = 0, contributors = at.peers;
    count_type counts[MOST_RANKS] = {0};
    m->sent.ints = (struct ints){calloc((size_t)count, sizeof(int)), 1, MPI_INT};
    m->received.ints = (struct ints){calloc((size_t)count, sizeof(int)), 1, MPI_INT};
    int *in = m->sent.ints.memory, *out = m->received.ints.memory;
    ints_fill(m->sent.ints, 0, count, at.rank);
    for (int i = 0; i < at.size; i++)
        counts[i] = count / at.size;
    switch (kind) {
    case 0:
        IN_ANY_FORM(&m->dice, Reduce, Ireduce, in, out, count, MPI_INT, MPI_SUM, root.argument, m->comm);
        break;
    case 1:
        IN_ANY_FORM(&m->dice, Allreduce, Iallreduce, in, out, count, MPI_INT, MPI_SUM, m->comm);
        break;
    case 2:
        IN_ANY_FORM(&m->dice, Reduce_scatter, Ireduce_scatter, in, out, counts, MPI_INT, MPI_SUM, m->comm);
        break;
    case 3:
        IN_ANY_FORM(&m->dice, Reduce_scatter_block, Ireduce_scatter_block, in, out, counts[0], MPI_INT,
                    MPI_SUM, m->comm);
        break;
    case 4:
        IN_ANY_FORM(&m->dice, Scan, Iscan, in, out, count, MPI_INT, MPI_SUM, m->comm);
        break;
    default:
        IN_ANY_FORM(&m->dice, Exscan, Iexscan, in, out, count, MPI_INT, MPI_SUM, m->comm);
    }
    if (kind == 2 || kind == 3)
        first = at.rank * (count /= at.size);
    if (kind >= 4)
        contributors = at.rank + (kind == 4);
    for (int i = 0; i < count && contributors && (kind || root.is_self); i++)
        expect(out[i] == 101 * contributors * (contributors - 1) / 2 + contributors * (first + i), "sum");
}

static void leave(struct meeting *meeting)
{
    ints_free(&meeting->sent.ints);
    ints_free(&meeting->received.ints);
}

void do_collective(MPI_Comm comm, struct dice dice)
{
    if (comm == MPI_COMM_NULL)
        return;
    struct meeting meeting = {comm, place_in(comm), dice, dice_for(dice, 7, 7)};
    for (int sending = 0; sending < 2; sending++)
        for (int *count = &meeting.peer_counts[sending]; *count < meeting.at.peers; ++*count)
            meeting.peers[sending][*count] = *count;
    int kind = roll(&meeting.dice, 3);
    if (kind == 0)
        exchange_blocks(&meeting, false);
    else if (kind == 1)
        move_with_root(&meeting);
    else
        reduce(&meeting);
    leave(&meeting);
}

void greet_neighbours(MPI_Comm comm, struct dice dice)
{
    if (comm == MPI_COMM_NULL)
        return;
    struct meeting meeting = {comm, place_in(comm), dice, dice_for(dice, 7, 7)};
    int *in = &meeting.peer_counts[0], *out = &meeting.peer_counts[1], kind, weights[2][MOST_PEERS];
    MPI_Topo_test(comm, &kind);
    if (kind == MPI_CART) {
        MPI_Cartdim_get(comm, in);
        for (int axis = 0; axis < *in; axis++)
            MPI_Cart_shift(comm, axis, 1, &meeting.peers[0][2 * axis], &meeting.peers[0][2 * axis + 1]);
        *in *= 2;
    } else if (kind == MPI_GRAPH) {
        MPI_Graph_neighbors_count(comm, meeting.at.rank, in);
        MPI_Graph_neighbors(comm, meeting.at.rank, *in, meeting.peers[0]);
    } else {
        MPI_Dist_graph_neighbors_count(comm, in, out, &weights[0][0]);
        MPI_Dist_graph_neighbors(comm, *in, meeting.peers[0], weights[0], *out, meeting.peers[1], weights[1]);
    }
    for (; kind != MPI_DIST_GRAPH && *out < *in; ++*out)
        meeting.peers[1][*out] = meeting.peers[0][*out];
    exchange_blocks(&meeting, true);
    leave(&meeting);
}
