/* A healthy job that goes through many kinds of call, to be killed at any instant. Arguments: the number of
 * rounds, and optionally a file. Before each barrier a rank stores in that file how many it has begun, which
 * the trace must then have too, give or take the last. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

enum { N = 6000, MOST_RANKS = 8 };
static int out[N], in[MOST_RANKS][N];

static void ring(int round)
{
    MPI_Request requests[2];
    MPI_Datatype spaced;
    MPI_Type_vector(1 + round * 61 % (N / 2), 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Irecv(in[0], N, MPI_INT, left, round % 100, WORLD, &requests[0]);
    MPI_Isend(out, 1, spaced, right, round % 100, WORLD, &requests[1]);
    MPI_Type_free(&spaced);
    for (int done = 0; !done && round % 2;)
        MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void funnel(int round)
{
    MPI_Request requests[2 * MOST_RANKS];
    MPI_Message message;
    for (int i = 0; rank && i < 3; i++)
        (round % 2 ? MPI_Ssend : MPI_Send)(out, round % 3 ? rank * 700 : 0, MPI_INT, 0, 200 + i / 2, WORLD);
    if (rank)
        return;
    int count = 2 * (size - 1), index;
    for (int i = 0; i < count; i++)
        MPI_Irecv(in[i / 2] + i % 2 * N / 2, N / 2, MPI_INT, MPI_ANY_SOURCE, 200, WORLD, &requests[i]);
    for (int i = count - 1; i >= 0; i--)
        round % 4 ? MPI_Wait(&requests[i], MPI_STATUS_IGNORE)
                  : MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
    for (int i = 1; i < size; i++) {
        MPI_Mprobe(MPI_ANY_SOURCE, 201, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in[0], N, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
}

static void add_up(void *first, void *second, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)second)[i] += ((int *)first)[i];
}

static void collectives(int round, MPI_Op op)
{
    int counts[MOST_RANKS], places[MOST_RANKS], shares[MOST_RANKS] = {0};
    MPI_Comm half, copy;
    MPI_Request request;
    for (int i = 0; i < size; i++) {
        counts[i] = (i + rank + round) % 4 * 50;
        shares[i] = (i + round) % 3 * 70;
        places[i] = 200 * i;
    }
    MPI_Comm_split(WORLD, (rank + round) / 2 % 2, -rank, &half);
    MPI_Iallreduce(out, in[1], 40, MPI_INT, op, WORLD, &request);
    MPI_Bcast(in[0], N, MPI_INT, 0, half);
    MPI_Alltoallv(out, counts, places, MPI_INT, in[0], counts, places, MPI_INT, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Gatherv(out, shares[rank], MPI_INT, in[0], shares, places, MPI_INT, round % size, WORLD);
    MPI_Comm_dup(half, &copy);
    MPI_Scatter(out, 9, MPI_INT, in[0], 9, MPI_INT, 0, copy);
    MPI_Reduce_scatter(out, in[0], shares, MPI_INT, MPI_MAX, WORLD);
    MPI_Allgatherv(out, shares[rank], MPI_INT, in[0], shares, places, MPI_INT, WORLD);
    MPI_Reduce(out, in[0], 100, MPI_FLOAT, MPI_SUM, 0, half);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&half);
}

int main(int argc, char **argv)
{
    static int own_count[MOST_RANKS];
    volatile int *barriers =
        argc > 2 ? mmap(NULL, sizeof own_count, PROT_WRITE, MAP_SHARED, open(argv[2], O_RDWR), 0) : own_count;
    MPI_Op op;
    start();
    MPI_Op_create(add_up, 1, &op);
    for (int round = 0, rounds = (int)strtol(argv[1], NULL, 10); round < rounds; round++) {
        barriers[rank]++;
        MPI_Barrier(WORLD);
        out[round % N] = round;
        ring(round);
        funnel(round);
        collectives(round, op);
    }
    return MPI_Finalize();
}
