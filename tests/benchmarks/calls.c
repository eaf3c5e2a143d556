/* Nanoseconds for each MPI call of a few patterns, on 2 ranks, as a mean over the whole run. Prints "name
 * time". Arguments may name one pattern and its rounds; after a third, the job waits to be killed. */
#include <pthread.h>
#include <time.h>

#include "../programs/common.h"

enum { WINDOW = 64, PENDING = 4096, LARGE = 1 << 20, THREADS_ROUNDS = 10000 };
static char data[PENDING][8], large[LARGE];

static int bounce(void *buffer, int count, MPI_Datatype type, int tag)
{
    for (int turn = 0; turn < 2; turn++)
        turn == rank ? MPI_Send(buffer, count, type, 1 - rank, tag, WORLD)
                     : MPI_Recv(buffer, count, type, 1 - rank, tag, WORLD, MPI_STATUS_IGNORE);
    return 2;
}

static int small_ping_pong(void)
{
    return bounce(data, 8, MPI_BYTE, 0);
}

static int large_ping_pong(void)
{
    return bounce(large, LARGE, MPI_BYTE, 0);
}

static int varied_ping_pong(void)
{
    static int tag;
    tag = (tag + 1) % 30000;
    return bounce(data[tag % 100], 1 + tag % 8, MPI_BYTE, tag);
}

static int send_many(int count)
{
    static MPI_Request requests[PENDING];
    for (int i = 0; i < count; i++)
        rank ? MPI_Irecv(data[i], 8, MPI_BYTE, 0, 0, WORLD, &requests[i])
             : MPI_Isend(data[i], 8, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    return count + bounce(NULL, 0, MPI_BYTE, 0);
}

static int window(void)
{
    return send_many(WINDOW);
}

static int wide_window(void)
{
    return send_many(PENDING);
}

static int allreduce(void)
{
    static double own, sum;
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return 1;
}

static MPI_Request never[4];

static int failed_test(void)
{
    int done;
    MPI_Test(never, &done, MPI_STATUS_IGNORE);
    return 1;
}

static int failed_test_of_four(void)
{
    int done, index;
    MPI_Testany(COUNT_OF(never), never, &index, &done, MPI_STATUS_IGNORE);
    return 1;
}

static int many_types(void)
{
    static MPI_Datatype types[PENDING];
    for (int i = 0; i < PENDING; i++) {
        MPI_Type_vector(2, 1, 2 + i % 9, MPI_INT, &types[i]);
        MPI_Type_commit(&types[i]);
    }
    for (int i = 0; i < PENDING; i++) {
        bounce(data, 1, types[i], 0);
        MPI_Type_free(&types[i]);
    }
    return 5 * PENDING;
}

static int many_comms(void)
{
    static MPI_Comm comms[1000];
    for (int i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_free(&comms[i]);
    return 2 * COUNT_OF(comms);
}

static int put_and_flush(void)
{
    enum { PUTS = 50000 };
    MPI_Win exposed;
    MPI_Win_allocate(sizeof data, 1, MPI_INFO_NULL, WORLD, &(void *){NULL}, &exposed);
    MPI_Win_lock_all(0, exposed);
    for (int i = 0; i < PUTS; i++) {
        MPI_Put(data, 8, MPI_BYTE, 1 - rank, i % PENDING, 8, MPI_BYTE, exposed);
        MPI_Win_flush(1 - rank, exposed);
    }
    MPI_Win_unlock_all(exposed);
    MPI_Win_free(&exposed);
    return 2 * PUTS;
}

static int write_file(void)
{
    enum { WRITES = 50000 };
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, rank ? "one" : "zero",
                  MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    for (int i = 0; i < WRITES; i++)
        MPI_File_write(file, data, 8, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return WRITES;
}

static void *bounce_often(void *unused)
{
    for (int i = 0; i < THREADS_ROUNDS; i++)
        small_ping_pong();
    return unused;
}

static int in_other_thread(void)
{
    pthread_t other;
    if (pthread_create(&other, NULL, bounce_often, NULL) == 0)
        pthread_join(other, NULL);
    return 2 * THREADS_ROUNDS;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void measure(const char *name, int (*pattern)(void), long rounds)
{
    double calls = 0;
    MPI_Barrier(WORLD);
    double began = now();
    for (long i = 0; i < rounds; i++)
        calls += pattern();
    if (rank == 0)
        printf("%s %.0f\n", name, (now() - began) / calls);
}

static const struct {
    const char *name;
    int (*pattern)(void);
    long rounds;
} measures[] = {
    {"8B-ping-pong", small_ping_pong, 400000},
    {"64-Isends", window, 6000},
    {"8B-Allreduce", allreduce, 400000},
    {"failed-Test", failed_test, 2000000},
    {"failed-Testany", failed_test_of_four, 2000000},
    {"1MiB-ping-pong", large_ping_pong, 300},
    {"varied-ping-pong", varied_ping_pong, 200000},
    {"4096-Isends", wide_window, 50},
    {"4096-types", many_types, 10},
    {"1000-comms", many_comms, 3},
    {"Put-and-flush", put_and_flush, 1},
    {"File-write", write_file, 1},
    {"other-thread", in_other_thread, 10},
};

int main(int argc, char **argv)
{
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0});
    learn_ring();
    memset(large, 1, sizeof large);
    for (int i = 0; i < COUNT_OF(never); i++)
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &never[i]);
    for (int i = 0; i < COUNT_OF(measures); i++)
        if (argc < 2 || strcmp(argv[1], measures[i].name) == 0)
            measure(measures[i].name, measures[i].pattern,
                    argc > 2 ? strtol(argv[2], NULL, 10) : measures[i].rounds);
    for (int i = 0; i < COUNT_OF(never); i++)
        MPI_Cancel(&never[i]);
    MPI_Waitall(COUNT_OF(never), never, MPI_STATUSES_IGNORE);
    if (argc > 3)
        MPI_Recv(data, 8, MPI_BYTE, 1 - rank, 2, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
