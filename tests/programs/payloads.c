/* Scenarios in which the values matter. */
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>

#include "common.h"

/* With -rdynamic, these stand for an application's own libzstd, which the recorder must leave alone. */
void ZSTD_compress(void)
{
    abort();
}

void ZSTD_compressCCtx(void)
{
    abort();
}

static uint64_t noise(void)
{
    static uint64_t state = 88172645463325252;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static void shift(const void *out, void *in, int bytes, int tag)
{
    MPI_Sendrecv(out, bytes, MPI_BYTE, right, tag, in, bytes, MPI_BYTE, left, tag, WORLD, MPI_STATUS_IGNORE);
}

/* 256 KiB that cannot be compressed, 32 times over; and then 32 different ones that can. */
static void repeats(void)
{
    enum { WORDS = 32768, ROUNDS = 32 };
    static uint64_t out[WORDS], in[WORDS];
    for (int i = 0; i < WORDS; i++)
        out[i] = noise();
    for (int round = 0; round < 2 * ROUNDS; round++) {
        for (int i = 0; round >= ROUNDS && i < WORDS; i++)
            out[i] = round;
        shift(out, in, sizeof out, 0);
        require(memcmp(out, in, sizeof out) == 0, "data");
    }
}

static void stuck(void)
{
    char words[32] = "";
    snprintf(words, sizeof words, "last words of rank %d", rank);
    MPI_Ssend(words, sizeof words, MPI_CHAR, right, 0, WORLD);
}

static void negative_zero(void)
{
    double values[] = {1, -0.0, 2};
    if (rank == 0)
        MPI_Send(values, COUNT_OF(values), MPI_DOUBLE, 1, 0, WORLD);
    if (rank == 1)
        MPI_Recv(values, COUNT_OF(values), MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void sum_of_nan(void)
{
    double values[] = {0.1, 0.2, rank ? 0.3 : NAN}, sums[COUNT_OF(values)];
    MPI_Allreduce(values, sums, COUNT_OF(values), MPI_DOUBLE, MPI_SUM, WORLD);
}

/* Every way of dealing awkward numbers to three ranks, and then arbitrary bits as every kind of element. */
static void reductions(void)
{
    static const double awkward[] = {0,       -0.0,         0.1,      -1 / 3.0,  1e16,
                                     -1e16,   1e200,        1e-200,   DBL_MAX,   -DBL_MAX,
                                     DBL_MIN, DBL_TRUE_MIN, INFINITY, -INFINITY, NAN};
    enum { KINDS = COUNT_OF(awkward), COUNT = KINDS * KINDS * KINDS };
    static _Alignas(16) double values[4 * COUNT], results[4 * COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = awkward[(rank == 0 ? i : rank == 1 ? i / KINDS : i / KINDS / KINDS) % KINDS];
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
    for (int op = 0; op < COUNT_OF(ops); op++) {
        MPI_Allreduce(values, results, COUNT, MPI_DOUBLE, ops[op], WORLD);
        MPI_Scan(values, results, COUNT, MPI_DOUBLE, ops[op], WORLD);
        MPI_Reduce_scatter_block(values, results, COUNT / size, MPI_DOUBLE, ops[op], WORLD);
    }
    for (int i = 0; i < COUNT_OF(values) + rank; i++)
        memcpy(&values[i % COUNT_OF(values)], &(uint64_t){noise()}, sizeof *values);
    const MPI_Datatype types[] = {MPI_FLOAT, MPI_LONG_DOUBLE, MPI_INT, MPI_C_FLOAT_COMPLEX,
                                  MPI_C_DOUBLE_COMPLEX};
    for (int type = 0; type < COUNT_OF(types); type++)
        for (int op = 0; op < (type < 3 ? 4 : 2); op++)
            MPI_Allreduce(values, results, COUNT, types[type], ops[op], WORLD);
    const MPI_Datatype pairs[] = {MPI_FLOAT_INT, MPI_LONG_INT, MPI_SHORT_INT};
    for (int pair = 0; pair < COUNT_OF(pairs); pair++)
        MPI_Allreduce(values, results, COUNT, pairs[pair], pair % 2 ? MPI_MINLOC : MPI_MAXLOC, WORLD);
}

enum { SIDE = 64 };
static int grid[SIDE][SIDE], arrived[3][SIDE * SIDE];

static void fill_grid(int *cells, int turn)
{
    for (int i = 0; i < SIDE * SIDE; i++)
        cells[i] = i + 10000 * rank + 1000000 * turn;
}

/* A column, a row that crosses it and the whole grid are in flight together. */
static void send_crossing(int tag, int changes)
{
    MPI_Datatype column;
    MPI_Request requests[3];
    MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &column);
    MPI_Type_commit(&column);
    fill_grid(*grid, tag);
    MPI_Isend(&grid[0][5], 1, column, right, tag, WORLD, &requests[0]);
    grid[7][5] += changes;
    MPI_Isend(grid[7], SIDE, MPI_INT, right, tag, WORLD, &requests[1]);
    MPI_Isend(grid, SIDE * SIDE, MPI_INT, right, tag, WORLD, &requests[2]);
    for (int i = 0; i < 3; i++)
        MPI_Recv(arrived[i], SIDE * SIDE, MPI_INT, left, tag, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&column);
}

/* Only the sends with tags 2 and 3 disagree on what their memory holds. */
static void sharing(void)
{
    send_crossing(1, 0);
    send_crossing(2, 1);
    send_crossing(4, 0);
    for (int turn = 5; turn < 7; turn++) {
        MPI_Request request;
        fill_grid(*grid, turn);
        MPI_Isend(grid, SIDE * SIDE, MPI_INT, right, 3, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Recv(*arrived, SIDE * SIDE, MPI_INT, left, 3, WORLD,
                 MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.*) */
        MPI_Barrier(WORLD);
    }
}

static void *shift_grids(void *argument)
{
    int tag = 10 + (int)(intptr_t)argument, out[SIDE * SIDE], in[SIDE * SIDE];
    for (int turn = 0; turn < 10; turn++) {
        fill_grid(out, 10 * tag + turn);
        shift(out, in, sizeof out, tag);
    }
    return NULL;
}

static void threaded(void)
{
    pthread_t threads[3];
    for (intptr_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, shift_grids, (void *)i);
    for (int i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

static void awkward_cases(void)
{
    reductions();
    sharing();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"repeats", repeats},       {"stuck", stuck},           {"negative-zero", negative_zero},
        {"sum-of-nan", sum_of_nan}, {"awkward", awkward_cases}, {"threads", threaded},
    };
    return play(argc, argv, scenarios, COUNT_OF(scenarios));
}
