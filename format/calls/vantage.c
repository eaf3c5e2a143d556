#include "format/calls/vantage.h"

static const number_list *neighbours(const struct vantage *vantage, bool sending)
{
    static const number_list none;
    return !vantage->topology ? &none
           : sending          ? &vantage->topology->destinations
                              : &vantage->topology->sources;
}

int vantage_blocks(const struct vantage *vantage, const struct function *function, bool sending)
{
    if (function->forms & FORM_NEIGHBOURS)
        return (int)neighbours(vantage, sending)->count;
    return function->family == FAMILY_REDUCE_SCATTER ? vantage->size : vantage_peers(vantage);
}

int vantage_peer_of_block(const struct vantage *vantage, const struct function *function, bool sending,
                          int block)
{
    return function->forms & FORM_NEIGHBOURS ? (int)neighbours(vantage, sending)->items[block]
                                             : vantage_first_peer(vantage) + block;
}

static bool is_of_sending(enum field_id id)
{
    return id >= F_SENDCOUNT && id <= F_SENDTYPES;
}

static bool side_matters(const struct call *call, bool sending, const struct vantage *vantage)
{
    enum family family = call->function->family;
    bool at_root = vantage_is_root(vantage, call);
    if (call->values[sending ? F_SENDBUF : F_RECVBUF] == BUFFER_IN_PLACE)
        return false;
    if (family == (sending ? FAMILY_SCATTER : FAMILY_GATHER))
        return at_root;
    if (family == FAMILY_SCATTER || family == FAMILY_GATHER)
        return call->values[F_ROOT] >= 0;
    return !sending || call->values[F_OP] != H_NO_OP;
}

bool call_argument_matters(const struct call *call, enum field_id id, const struct vantage *vantage)
{
    if (is_of_sending(id) || (id >= F_RECVCOUNT && id <= F_RECVTYPES))
        return side_matters(call, is_of_sending(id), vantage);
    if (id == F_OTHER_COMM || id == F_OTHER_GROUP)
        return !(call->function->forms & FORM_BRIDGE) || call->values[F_ROOT] == vantage->rank;
    if (field_table[id].kind == KIND_WEIGHT)
        return !call->values[F_UNWEIGHTED];
    return call->values[F_ROOT] != C_PROC_NULL || id == F_COMM;
}

static int64_t count_edges(const struct call *call)
{
    struct list index = call_list(call, F_EDGE_INDEX), degrees = call_list(call, F_DEGREES);
    int64_t count = index.length ? index.items[index.length - 1] : 0;
    for (int64_t i = 0; i < degrees.length; i++)
        count += MAX(0, (int32_t)degrees.items[i]);
    return MAX(0, count);
}

/* How much a query on a graph has to tell, if there is room. */
static int64_t answer_length(const struct call *call, enum field_id id, const struct topology *graph)
{
    if (!graph || field_table[id].kind == KIND_OPAQUE)
        return 0;
    if (function_id(call->function) == FN_Graph_neighbors)
        return topology_edges_from(graph, call->values[F_OF_RANK]).length;
    return (int64_t)(id == F_GRAPH_INDEX     ? graph->index.count
                     : id == F_GRAPH_EDGES   ? graph->edges.count
                     : id == F_IN_NEIGHBOURS ? graph->sources.count
                                             : graph->destinations.count);
}

int64_t call_list_length(const struct call *call, enum field_id id, const struct vantage *vantage)
{
    enum field_id rule = field_table[id].length;
    int64_t dimensions = vantage->topology ? (int64_t)vantage->topology->axes.count : 0;
    switch (rule) {
    case F_PEERS:
        return vantage_blocks(vantage, call->function, is_of_sending(id));
    case F_GRID:
        return field_is_result(id) ? MAX(0, MIN(dimensions, call->values[F_MAXDIMS])) : dimensions;
    case F_ALL_EDGES:
        return count_edges(call);
    case F_TRIPLES:
        return 3 * MAX(0, MIN(call->values[F_N], INT32_MAX));
    case F_MAXINDEX:
    case F_MAXEDGES:
    case F_MAXIN:
    case F_MAXOUT:
        return MAX(0, MIN(answer_length(call, id, vantage->topology), call->values[rule]));
    default:
        return MAX(0, call->values[rule]);
    }
}

static enum error_class fault_of(const struct call *call, enum field_id id, const struct vantage *vantage)
{
    int64_t value = call->values[id];
    bool is_peer = value >= 0 && value < vantage_peers(vantage);
    if (field_is_list(id) || field_is_result(id) || !call_argument_matters(call, id, vantage))
        return CLASS_NONE;
    /* Libraries differ on whether a type matters when nothing is sent. */
    if (field_table[id].kind == KIND_TYPE && !call->values[F_ERROR])
        return CLASS_NONE;
    switch (field_table[id].kind) {
    case KIND_RANK:
        if (id == F_ROOT)
            return is_peer || vantage->remote_size ? CLASS_NONE : CLASS_ROOT;
        return is_peer || value == C_PROC_NULL || (id == F_SOURCE && value == C_ANY_SOURCE) ? CLASS_NONE
                                                                                            : CLASS_RANK;
    case KIND_TAG:
        return value < -CONSTANT_ROOM ? CLASS_TAG : CLASS_NONE;
    case KIND_COUNT:
        return value < 0 ? CLASS_COUNT : CLASS_NONE;
    case KIND_TYPE:
    case KIND_OP:
        if (value == H_NULL || (value == H_UNKNOWN && call->values[F_ERROR]))
            return id == F_OP ? CLASS_OP : CLASS_TYPE;
        return CLASS_NONE;
    default:
        return CLASS_NONE;
    }
}

OUT_OF_LINE int call_count_faults(const struct call *call, const struct vantage *vantage,
                                  enum error_class *class)
{
    enum family family = call->function->family;
    bool moves_data = family_is_point_to_point(family) || family == FAMILY_PROBE || family_reduces(family) ||
                      (family >= FAMILY_BCAST && family <= FAMILY_ALLTOALL);
    int faults = 0;
    for (const uint8_t *id = call->function->parameters; moves_data && *id; id++) {
        enum error_class own = fault_of(call, *id, vantage);
        *class = own ? own : *class;
        faults += own != CLASS_NONE;
    }
    return faults;
}
