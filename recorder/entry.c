/* The functions that librecord.so exports: both names of everything in the call table. Open MPI's Fortran
 * bindings call PMPI_X and MPICH's call MPI_X, so this catches every language without wrappers for it.
 *
 * One prototype serves all. An MPI function's parameters each take one word, and words beyond its last are
 * only passed along. */
#include "recorder/intercept.h"

#define ENTRY_POINT(symbol, id, entrance)                                                                    \
    EXPORTED word symbol(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j,     \
                         word k, word l, word m)                                                             \
    {                                                                                                        \
        word arguments[MAX_PARAMETERS] = {a, b, c, d, e, f, g, h, i, j, k, l, m};                            \
        return intercept(id, entrance, arguments, __builtin_frame_address(0), __builtin_return_address(0));  \
    }

#define CALL(name, ...)                                                                                      \
    ENTRY_POINT(MPI_##name, FN_##name, BY_MPI)                                                               \
    ENTRY_POINT(PMPI_##name, FN_##name, BY_PMPI)
#include "format/calls/calls.def"

/* Open MPI 4's names for the persistent collectives. */
#define EARLY(name)                                                                                          \
    ENTRY_POINT(MPIX_##name##_init, FN_##name##_init, BY_MPI)                                                \
    ENTRY_POINT(PMPIX_##name##_init, FN_##name##_init, BY_PMPI)
EARLY(Allgather)
EARLY(Allgatherv)
EARLY(Allreduce)
EARLY(Alltoall)
EARLY(Alltoallv)
EARLY(Alltoallw)
EARLY(Barrier)
EARLY(Bcast)
EARLY(Exscan)
EARLY(Gather)
EARLY(Gatherv)
EARLY(Neighbor_allgather)
EARLY(Neighbor_allgatherv)
EARLY(Neighbor_alltoall)
EARLY(Neighbor_alltoallv)
EARLY(Neighbor_alltoallw)
EARLY(Reduce)
EARLY(Reduce_scatter)
EARLY(Reduce_scatter_block)
EARLY(Scan)
EARLY(Scatter)
EARLY(Scatterv)

#define OP_CREATE_X(symbol, entrance)                                                                        \
    EXPORTED word symbol(word a, word b, word c, word d, word e)                                             \
    {                                                                                                        \
        word arguments[MAX_PARAMETERS] = {a, b, c, d, e};                                                    \
        return intercept_op_create_x(entrance, arguments, __builtin_frame_address(0),                        \
                                     __builtin_return_address(0));                                           \
    }
OP_CREATE_X(MPIX_Op_create_x, BY_MPI)
OP_CREATE_X(PMPIX_Op_create_x, BY_PMPI)

/* Volatile, because a tail call would give up the frame that it passes on. */
EXPORTED double MPI_Wtime(void)
{
    volatile double now = intercept_wtime(BY_MPI, __builtin_frame_address(0), __builtin_return_address(0));
    return now;
}

EXPORTED double PMPI_Wtime(void)
{
    volatile double now = intercept_wtime(BY_PMPI, __builtin_frame_address(0), __builtin_return_address(0));
    return now;
}
