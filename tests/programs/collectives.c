/* Every collective, blocking and not, with and without MPI_IN_PLACE, on up to 8 ranks. */
#include "common.h"

enum { MOST_RANKS = 8, N = 5, ROOM = 4096 };
static int out[ROOM], in[ROOM];
static int counts[MOST_RANKS], places[MOST_RANKS], pair_counts[MOST_RANKS], pair_places[MOST_RANKS];
static int nonblocking;
static MPI_Request request;

/* Makes a call in its blocking or its nonblocking form. */
#define EITHER(blocking_name, nonblocking_name, ...)                                                         \
    (nonblocking ? (nonblocking_name(__VA_ARGS__, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE))   \
                 : blocking_name(__VA_ARGS__, WORLD))

static void rooted(int root, int in_place)
{
    int at_root = rank == root;
    const void *own_input = in_place && at_root ? MPI_IN_PLACE : out;
    void *own_output = in_place && at_root ? MPI_IN_PLACE : in;
    EITHER(MPI_Bcast, MPI_Ibcast, in, N, MPI_INT, root);
    EITHER(MPI_Gather, MPI_Igather, own_input, N, MPI_INT, at_root ? in : NULL, N,
           at_root ? MPI_INT : MPI_DATATYPE_NULL, root);
    EITHER(MPI_Gatherv, MPI_Igatherv, own_input, counts[rank], MPI_INT, in, at_root ? counts : NULL,
           at_root ? places : NULL, MPI_INT, root);
    EITHER(MPI_Scatter, MPI_Iscatter, at_root ? out : NULL, N, MPI_INT, own_output, N, MPI_INT, root);
    EITHER(MPI_Scatterv, MPI_Iscatterv, out, at_root ? counts : NULL, at_root ? places : NULL, MPI_INT,
           own_output, counts[rank], MPI_INT, root);
    EITHER(MPI_Reduce, MPI_Ireduce, own_input, at_root ? in : NULL, N, MPI_INT, MPI_SUM, root);
}

static void rootless(const void *input)
{
    MPI_Datatype types[MOST_RANKS];
    int byte_places[MOST_RANKS];
    for (int i = 0; i < size; i++) {
        /* In place, MPICH 4.0 gets types of different sizes wrong; see tests/cases. */
        types[i] = (i + rank) % 2 ? MPI_FLOAT : input == MPI_IN_PLACE ? MPI_INT : MPI_SHORT;
        byte_places[i] = 4 * pair_places[i];
    }
    EITHER(MPI_Allgather, MPI_Iallgather, input, N, MPI_INT, in, N, MPI_INT);
    EITHER(MPI_Allgatherv, MPI_Iallgatherv, input, counts[rank], MPI_INT, in, counts, places, MPI_INT);
    EITHER(MPI_Alltoall, MPI_Ialltoall, input, N, MPI_INT, in, N, MPI_INT);
    EITHER(MPI_Alltoallv, MPI_Ialltoallv, input, pair_counts, pair_places, MPI_INT, in, pair_counts,
           pair_places, MPI_INT);
    EITHER(MPI_Alltoallw, MPI_Ialltoallw, input, pair_counts, byte_places, types, in, pair_counts,
           byte_places, types);
}

static void reductions(const void *input, MPI_Datatype type, MPI_Op op)
{
    EITHER(MPI_Allreduce, MPI_Iallreduce, input, in, N, type, op);
    EITHER(MPI_Reduce_scatter, MPI_Ireduce_scatter, input, in, counts, type, op);
    EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, input, in, N, type, op);
    EITHER(MPI_Scan, MPI_Iscan, input, in, N, type, op);
    EITHER(MPI_Exscan, MPI_Iexscan, input, in, N, type, op);
}

static void keep_left(void *first, void *second, int *count, MPI_Datatype *type)
{
    int bytes;
    MPI_Type_size(*type, &bytes);
    memcpy(second, first, (size_t)bytes * (size_t)*count);
}

static void combine_bits(void *first, void *second, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)second)[i] ^= ((int *)first)[i];
}

static void each_pair(const MPI_Datatype *types, int type_count, const MPI_Op *ops, int op_count)
{
    static long double zeros[64], result[64];
    for (int i = 0; i < type_count; i++) {
        for (int j = 0; j < op_count; j++) {
            MPI_Allreduce(zeros, result, 19, types[i], ops[j], WORLD);
            MPI_Reduce_local(zeros, result, 3, types[i], ops[j]);
        }
    }
}

static void predefined_operations(void)
{
    MPI_Op ops[] = {MPI_SUM,  MPI_PROD, MPI_MAX, MPI_MIN,  MPI_BAND,   MPI_BOR,
                    MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC};
    MPI_Datatype integers[] = {MPI_SIGNED_CHAR, MPI_UNSIGNED_CHAR, MPI_SHORT,    MPI_UNSIGNED_SHORT,
                               MPI_INT,         MPI_UNSIGNED,      MPI_LONG,     MPI_UNSIGNED_LONG,
                               MPI_LONG_LONG,   MPI_INT8_T,        MPI_UINT32_T, MPI_UINT64_T};
    MPI_Datatype reals[] = {MPI_FLOAT,   MPI_DOUBLE, MPI_LONG_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION,
                            MPI_INTEGER, MPI_AINT};
    MPI_Datatype complexes[] = {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX,
                                MPI_DOUBLE_COMPLEX};
    MPI_Datatype logicals[] = {MPI_C_BOOL, MPI_LOGICAL};
    MPI_Datatype pairs[] = {MPI_FLOAT_INT,       MPI_DOUBLE_INT, MPI_LONG_INT, MPI_SHORT_INT,        MPI_2INT,
                            MPI_LONG_DOUBLE_INT, MPI_2INTEGER,   MPI_2REAL,    MPI_2DOUBLE_PRECISION};
    each_pair(integers, COUNT_OF(integers), ops, 10);
    each_pair(reals, COUNT_OF(reals), ops, 4);
    each_pair(complexes, COUNT_OF(complexes), ops, 2);
    each_pair(logicals, COUNT_OF(logicals), ops + 7, 3);
    each_pair(pairs, COUNT_OF(pairs), ops + 10, 2);
    each_pair((MPI_Datatype[]){MPI_BYTE}, 1, ops + 4, 3);
}

int main(void)
{
    start();
    for (int i = 0; i < ROOM; i++)
        out[i] = in[i] = (i - 9) * (rank + 1000);
    for (int i = 0; i < size; i++) {
        counts[i] = (i * 3 + 2) % 5;
        places[i] = (size - i) * 7;
        pair_counts[i] = (i + rank) % 4;
        pair_places[i] = (size - i) * 40;
    }
    MPI_Op ordered, commuting;
    MPI_Datatype triple;
    int commutes;
    MPI_Op_create(keep_left, 0, &ordered);
    MPI_Op_create(combine_bits, 1, &commuting);
    MPI_Op_commutative(ordered, &commutes);
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    for (int form = 0; form < 4; form++) {
        const void *input = form / 2 ? MPI_IN_PLACE : out;
        nonblocking = form % 2;
        if (nonblocking) {
            MPI_Ibarrier(WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        rooted(0, form / 2);
        rooted(size - 1, 0);
        rootless(input);
        reductions(input, MPI_INT, MPI_MIN);
        reductions(input, triple, ordered);
        reductions(input, MPI_INT, commuting);
    }
    predefined_operations();
    MPI_Op_free(&ordered);
    MPI_Op_free(&commuting);
    MPI_Type_free(&triple);
    return MPI_Finalize();
}
