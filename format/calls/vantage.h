/* A communicator as one of its ranks sees it: where the rank stands, and whom it exchanges data with. */
#pragma once

#include "format/calls/call.h"

struct axis {
    int64_t length;
    bool is_periodic;
};

typedef ARRAY(int64_t) number_list;

struct topology {
    int holders;
    int64_t kind; /* C_CART, C_GRAPH or C_DIST_GRAPH */
    ARRAY(struct axis) axes;
    number_list index, edges;          /* of a whole graph */
    number_list sources, destinations; /* in the order of a collective's blocks; may be C_PROC_NULL */
    int64_t mark;                      /* free for the holder's use */
    bool weighted;
    bool ordered_by_library; /* another library may list the neighbours in another order */
};

/* The members of an intercommunicator are numbered through, one side after the other. That number is a
 * member's position; in any other communicator it is its rank. */
struct vantage {
    int rank, size;
    int remote_size; /* 0 unless it is an intercommunicator */
    int first;       /* the position of its own side's rank 0 */
    struct topology *topology;
};

static inline int vantage_position(const struct vantage *vantage)
{
    return vantage->first + vantage->rank;
}

/* The ranks that a call can name: how many, and the position of the first. */
static inline int vantage_peers(const struct vantage *vantage)
{
    return vantage->remote_size ? vantage->remote_size : vantage->size;
}

static inline int vantage_first_peer(const struct vantage *vantage)
{
    return vantage->remote_size && !vantage->first ? vantage->size : 0;
}

static inline bool vantage_is_root(const struct vantage *vantage, const struct call *call)
{
    return call->values[F_ROOT] == (vantage->remote_size ? C_ROOT : vantage->rank);
}

/* Where a collective's buffer has a block for each peer: how many, and the position of one's peer. That is
 * negative off the edge of a grid. */
int vantage_blocks(const struct vantage *vantage, const struct function *function, bool sending);
int vantage_peer_of_block(const struct vantage *vantage, const struct function *function, bool sending,
                          int block);

/* Whether an argument is significant on a rank: a gather's receive arguments, say, count only at the root.
 * All but the call's lists must be set. */
bool call_argument_matters(const struct call *call, enum field_id id, const struct vantage *vantage);

/* How long a list must be. */
int64_t call_list_length(const struct call *call, enum field_id id, const struct vantage *vantage);

/* How many arguments of a message or a collective no library accepts. `class` is set to the error for one of
 * them. */
int call_count_faults(const struct call *call, const struct vantage *vantage, enum error_class *class);

/* topology.c. What a call gives the communicator that it makes, with one holder. NULL if that has no
 * topology, or the arguments are invalid. */
struct topology *topology_of_call(const struct call *call, struct topology *parents, int rank, int size);
struct topology *topology_retain(struct topology *topology);
void topology_release(struct topology *topology);

/* In a grid. The rank is -1 and the neighbour C_PROC_NULL off the edge of an axis that is not periodic. */
int64_t topology_coordinate(const struct topology *grid, int64_t rank, size_t axis);
int64_t topology_rank_at(const struct topology *grid, const int64_t *coordinates);
int64_t topology_neighbour(const struct topology *grid, int64_t rank, size_t axis, int64_t distance);

/* In a whole graph. Empty for a rank that is not in it. */
struct list topology_edges_from(const struct topology *graph, int64_t rank);

/* Tells apart the edges between the same two ranks, by a number that is the same at both ends. */
int64_t topology_edge_number(const struct topology *topology, bool sending, int block);
