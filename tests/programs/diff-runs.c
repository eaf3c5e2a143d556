/* Runs for `diff` to compare, on 3 ranks. VARIANT names what a run does otherwise. */
#include <pthread.h>
#include <unistd.h>

#include "common.h"

enum { N = 8, ROUNDS = 20 };

static int varies(const char *how)
{
    const char *variant = getenv("VARIANT");
    return variant && strcmp(variant, how) == 0;
}

static void races(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int out = 100 * rank + round, in[2], which, done = 0;
        MPI_Request requests[2];
        MPI_Irecv(&in[0], 1, MPI_INT, MPI_ANY_SOURCE, round, WORLD, &requests[0]);
        MPI_Irecv(&in[1], 1, MPI_INT, MPI_ANY_SOURCE, round, WORLD, &requests[1]);
        usleep((unsigned)(MPI_Wtime() * 1e6) % 200);
        MPI_Send(&out, 1, MPI_INT, left, round, WORLD);
        MPI_Send(&out, 1, MPI_INT, right, round, WORLD);
        MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
        while (!done)
            MPI_Test(&requests[!which], &done, MPI_STATUS_IGNORE);
    }
}

static void left_to_library(void)
{
    static char packed[256], unpacked[256];
    int room, position = 0, total;
    MPI_Datatype sized;
    MPI_Comm node;
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, sizeof(int), &sized);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allreduce(&rank, &total, 1, sized, MPI_SUM, node);
    MPI_Comm_free(&node);
    MPI_Pack_size(1, MPI_INT, WORLD, &room);
    MPI_Pack(&total, 1, MPI_INT, packed, room, &position, WORLD);
    MPI_Sendrecv(packed, room, MPI_PACKED, right, 0, unpacked, room, MPI_PACKED, left, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

static void media(void)
{
    int out[N] = {rank, varies("put") && rank == 2}, in[N], *exposed;
    MPI_Win win;
    MPI_File file;
    MPI_Win_allocate(2 * sizeof out, sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &win);
    memset(exposed, 0, 2 * sizeof out);
    MPI_Win_fence(0, win);
    MPI_Put(out, N, MPI_INT, right, 1, N, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Get(in, N, MPI_INT, left, 1, N, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Fetch_and_op(&size, out, MPI_INT, 0, 0, MPI_SUM, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    MPI_File_open(WORLD, "data", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &file);
    MPI_File_write_at(file, rank * (MPI_Offset)sizeof in, in, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, rank * (MPI_Offset)sizeof in, out, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void steady(void)
{
    races();
    left_to_library();
    media();
}

/* Rank 2 comes first, and rank 0 only hears from it through a message that is the same in all runs. */
static void chain(void)
{
    int value = varies("data"), token = 0, in, got;
    if (rank == 2) {
        MPI_Send(&value, 1, MPI_INT, 1, varies("tag"), WORLD); /* the head */
        for (int i = 0; i < 2; i++)
            MPI_Send(&(int){varies("order") ? 1 - i : i}, 1, MPI_INT, 1, 2, WORLD);
    } else if (rank == 1) {
        for (int i = 0; i < 3; i++)
            MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&token, 1, MPI_INT, 0, 0, WORLD);
    } else {
        MPI_Recv(&token, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (varies("hang") && rank == 1)
        MPI_Recv(&got, 1, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

/* Begins with what differs in every run. */
static void noisy(void)
{
    double now = MPI_Wtime() + getpid(), values[N], sums[N];
    int shares[3 * N] = {0}, share[N], neighbours[2];
    MPI_Comm ring;
    MPI_Bcast(&now, 1, MPI_DOUBLE, 0, WORLD);
    for (int i = 0; i < N; i++)
        values[i] = i + 0.25 * rank + 1;
    if (rank == 0)
        MPI_Send(values, N, MPI_DOUBLE, 1, 0, WORLD);
    else if (rank == 1)
        MPI_Recv(sums, N, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Cart_shift(ring, 0, 1, &neighbours[0], &neighbours[1]);
    MPI_Scatter(shares, N, MPI_INT, share, N, MPI_INT, 0, ring);
    MPI_Comm_free(&ring);
    MPI_Allreduce(values, sums, N, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Barrier(WORLD);
}

/* Both threads use one channel. */
static void *exchange(void *first)
{
    for (int out = *(int *)first, in; out < *(int *)first + ROUNDS; out++)
        MPI_Sendrecv(&out, 1, MPI_INT, right, 0, &in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static void threads(void)
{
    pthread_t other;
    int firsts[] = {1000 * rank, 1000 * rank + 100 + (varies("data") && rank == 1)};
    pthread_create(&other, NULL, exchange, &firsts[1]);
    exchange(&firsts[0]);
    pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"steady", steady}, {"chain", chain}, {"noisy", noisy}, {"threads", threads}};
    return play(argc, argv, scenarios, COUNT_OF(scenarios));
}
