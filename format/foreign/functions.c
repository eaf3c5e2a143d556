/* Which function a region stands for, and which one a replay calls for an action. */
#include <strings.h>

#include "format/foreign/import.h"

/* Fortran's entry points may be in either case, with underscores after. */
const struct function *foreign_function_named(const char *name)
{
    size_t length = strlen(name);
    while (length && name[length - 1] == '_')
        length--;
    for (int id = 0; id < FN_FINDING && strncasecmp(name, "MPI_", 4) == 0; id++)
        if (strncasecmp(function_table[id].name, name, length) == 0 && !function_table[id].name[length])
            return &function_table[id];
    return NULL;
}

const struct function *foreign_function_by_name(enum function_id id, bool is_omitted)
{
    static struct function by_name[2][FUNCTION_COUNT];
    for (int i = 0; i < FUNCTION_COUNT && !by_name[is_omitted][FUNCTION_COUNT - 1].name; i++)
        by_name[is_omitted][i] =
            (struct function){function_table[i].name, i, is_omitted ? FAMILY_OMITTED : FAMILY_LOCAL};
    return function_table[id].family == FAMILY_UNSUPPORTED ? &function_table[id] : &by_name[is_omitted][id];
}

/* Whether a call with no records has had traffic all the same. Score-P leaves out the messages of
 * MPI_PROC_NULL alone. */
bool foreign_needs_records(const struct import *import, const struct function *function)
{
    enum family family = function->family;
    if (function->forms & FORM_PERSISTENT)
        return function->forms & (FORM_PARTITIONED | FORM_NEIGHBOURS);
    if (family_is_point_to_point(family))
        return import->is_eztrace;
    return (family_is_collective(family) && family != FAMILY_NEW_COMM) || family_accesses(family) ||
           family == FAMILY_AGREE || family == FAMILY_EPOCH || family == FAMILY_ABORT ||
           family == FAMILY_OMITTED;
}

static enum function_id send_function(const struct import *import, const struct action *send)
{
    static const enum function_id forms[][2] = {
        {FN_Send, FN_Isend}, {FN_Bsend, FN_Ibsend}, {FN_Ssend, FN_Issend}, {FN_Rsend, FN_Irsend}};
    /* That the receive was ready may have been known through a call that is left out. */
    bool is_ready = send->function >= FN_Rsend && send->function <= FN_Irsend_c && !import->has_gaps &&
                    !import->has_guesses;
    bool is_synchronous = action_function(send)->forms & FORM_SYNCHRONOUS;
    return forms[send->buffered ? 1 : is_synchronous ? 2 : is_ready ? 3 : 0][send->nonblocking];
}

const struct function *foreign_function_of(const struct import *import, const struct action *action)
{
    static const enum function_id collectives[][2] = {
        [OTF2_COLLECTIVE_OP_BARRIER] = {FN_Barrier, FN_Ibarrier},
        [OTF2_COLLECTIVE_OP_BCAST] = {FN_Bcast, FN_Ibcast},
        [OTF2_COLLECTIVE_OP_GATHER] = {FN_Gather, FN_Igather},
        [OTF2_COLLECTIVE_OP_GATHERV] = {FN_Gatherv, FN_Igatherv},
        [OTF2_COLLECTIVE_OP_SCATTER] = {FN_Scatter, FN_Iscatter},
        [OTF2_COLLECTIVE_OP_SCATTERV] = {FN_Scatterv, FN_Iscatterv},
        [OTF2_COLLECTIVE_OP_ALLGATHER] = {FN_Allgather, FN_Iallgather},
        [OTF2_COLLECTIVE_OP_ALLGATHERV] = {FN_Allgatherv, FN_Iallgatherv},
        [OTF2_COLLECTIVE_OP_ALLTOALL] = {FN_Alltoall, FN_Ialltoall},
        [OTF2_COLLECTIVE_OP_ALLTOALLV] = {FN_Alltoallv, FN_Ialltoallv},
        [OTF2_COLLECTIVE_OP_ALLTOALLW] = {FN_Alltoallw, FN_Ialltoallw},
        [OTF2_COLLECTIVE_OP_ALLREDUCE] = {FN_Allreduce, FN_Iallreduce},
        [OTF2_COLLECTIVE_OP_REDUCE] = {FN_Reduce, FN_Ireduce},
        [OTF2_COLLECTIVE_OP_REDUCE_SCATTER] = {FN_Reduce_scatter, FN_Ireduce_scatter},
        [OTF2_COLLECTIVE_OP_SCAN] = {FN_Scan, FN_Iscan},
        [OTF2_COLLECTIVE_OP_EXSCAN] = {FN_Exscan, FN_Iexscan},
        [OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK] = {FN_Reduce_scatter_block, FN_Ireduce_scatter_block},
    };
    if (action->kind == ACTION_SEND)
        return &function_table[send_function(import, action)];
    if (action->kind == ACTION_RECEIVE)
        return &function_table[action->nonblocking ? FN_Irecv : FN_Recv];
    return &function_table[collectives[action->operation][action->nonblocking]];
}
