/* Things that depend on where ranks are, and on when they act. */
#include <time.h>
#include <unistd.h>

#include "common.h"

static char out[1 << 16], in[sizeof out];

/* Whether this deadlocks depends on how much the library buffers on the path between the two. */
static void both_send(void)
{
    const char *bytes = getenv("BYTES");
    int count = bytes ? (int)strtol(bytes, NULL, 10) : 0;
    MPI_Send(out, count, MPI_BYTE, rank ^ 1, 0, WORLD);
    MPI_Recv(in, count, MPI_BYTE, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static MPI_Comm split_by_node(void)
{
    MPI_Comm node;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    return node;
}

static void by_node(void)
{
    MPI_Comm node = split_by_node();
    int members[64], count;
    MPI_Comm_size(node, &count);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, node);
    MPI_Sendrecv(out, sizeof out, MPI_BYTE, right, 0, in, sizeof in, MPI_BYTE, left, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_MAX, WORLD);
    MPI_Comm_free(&node);
}

static void shared_window(void)
{
    MPI_Comm node = split_by_node();
    MPI_Win window;
    void *base;
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, node, &base, &window);
    MPI_Win_free(&window);
    MPI_Comm_free(&node);
}

static void thinks(void)
{
    MPI_Barrier(WORLD);
    usleep(rank ? 0 : 1200000);
    MPI_Bcast(out, 8, MPI_BYTE, 0, WORLD);
    for (int i = 0; i < 20; i++)
        MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_MAX, WORLD);
}

static void last_crashes(void)
{
    by_node();
    MPI_Barrier(WORLD);
    if (rank == size - 1)
        MPI_Recv(in, 1, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE); /* truncated */
    else if (rank == 0)
        MPI_Send(out, 2, MPI_BYTE, size - 1, 0, WORLD);
    MPI_Barrier(WORLD);
}

static void ring_deadlocks(void)
{
    by_node();
    MPI_Ssend(out, 1, MPI_BYTE, right, 0, WORLD);
}

static void goes_on(void)
{
    for (time_t start = time(NULL); time(NULL) - start < 600; usleep(1000))
        by_node();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"both-send", both_send}, {"by-node", by_node},           {"shared-window", shared_window},
        {"thinks", thinks},       {"last-crashes", last_crashes}, {"ring-deadlocks", ring_deadlocks},
        {"goes-on", goes_on},
    };
    return play(argc, argv, scenarios, COUNT_OF(scenarios));
}
