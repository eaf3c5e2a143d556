/* Nanoseconds for each MPI call of a few patterns, on 2 ranks, as a mean over the whole run. Prints "name
 * time". */
#include <time.h>

#include "../programs/common.h"

enum { WINDOW = 64, LARGE = 1 << 20 };
static char data[WINDOW][8], large[LARGE];

static int bounce(void *buffer, int bytes)
{
    for (int turn = 0; turn < 2; turn++)
        turn == rank ? MPI_Send(buffer, bytes, MPI_BYTE, 1 - rank, 0, WORLD)
                     : MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    return 2;
}

static int small_ping_pong(void)
{
    return bounce(data, 8);
}

static int large_ping_pong(void)
{
    return bounce(large, LARGE);
}

static int window(void)
{
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++)
        rank ? MPI_Irecv(data[i], 8, MPI_BYTE, 0, 0, WORLD, &requests[i])
             : MPI_Isend(data[i], 8, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    return WINDOW + bounce(NULL, 0);
}

static int allreduce(void)
{
    static double own, sum;
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return 1;
}

static MPI_Request never;

static int failed_test(void)
{
    int done;
    MPI_Test(&never, &done, MPI_STATUS_IGNORE);
    return 1;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void measure(const char *name, int (*pattern)(void), int rounds)
{
    double calls = 0;
    MPI_Barrier(WORLD);
    double began = now();
    for (int i = 0; i < rounds; i++)
        calls += pattern();
    if (rank == 0)
        printf("%s %.0f\n", name, (now() - began) / calls);
}

int main(void)
{
    start();
    memset(large, 1, sizeof large);
    measure("8B-ping-pong", small_ping_pong, 200000);
    measure("64-Isends", window, 6000);
    measure("8B-Allreduce", allreduce, 300000);
    measure("1MiB-ping-pong", large_ping_pong, 500);
    MPI_Irecv(data, 8, MPI_BYTE, 1 - rank, 1, WORLD, &never);
    measure("failed-Test", failed_test, 1000000);
    MPI_Cancel(&never);
    MPI_Wait(&never, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
