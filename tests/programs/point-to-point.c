/* Every point-to-point call, on three or more ranks. */
#include "common.h"

enum { N = 3000, MANY = 6 };
static int out[MANY][N], in[MANY][N];
static MPI_Request requests[2 * MANY];
static MPI_Status statuses[2 * MANY];

typedef int send_function(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int start_function(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

/* The barrier makes ready sends valid. */
static void post(int tag)
{
    MPI_Irecv(in[0], N, MPI_INT, left, tag, WORLD, &requests[0]);
    MPI_Barrier(WORLD);
}

static void send_modes(void)
{
    send_function *blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    start_function *nonblocking[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    start_function *persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    static char attached[2 * sizeof out[0] + 1024];
    MPI_Buffer_attach(attached, sizeof attached);
    for (int mode = 0; mode < 4; mode++) {
        out[0][0] = 100 * rank + mode;
        post(mode);
        blocking[mode](out[0], N - mode, MPI_INT, right, mode, WORLD);
        MPI_Wait(&requests[0], statuses);
        require(in[0][0] == 100 * left + mode && statuses[0].MPI_SOURCE == left, "message");
        post(mode);
        nonblocking[mode](out[0], 7, MPI_INT, right, mode, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        persistent[mode](out[0], N, MPI_INT, right, mode, WORLD, &requests[1]);
        /* Open MPI 4.1 gets a restarted buffered send wrong; see tests/cases. */
        for (int round = persistent[mode] == MPI_Bsend_init; round < 2; round++) {
            post(mode);
            MPI_Start(&requests[1]);
            MPI_Waitall(2, requests, statuses);
        }
        MPI_Wait(&requests[1], statuses); /* inactive */
        MPI_Request_free(&requests[1]);
    }
    void *detached;
    int detached_size;
    MPI_Buffer_detach(&detached, &detached_size);
}

static void post_many(void)
{
    for (int i = 0; i < MANY; i++) {
        MPI_Irecv(in[i], N, MPI_INT, i % 2 ? MPI_ANY_SOURCE : left, i % 3 ? 10 : MPI_ANY_TAG, WORLD,
                  &requests[i]);
        MPI_Isend(out[i], i * i * 100, MPI_INT, right, 10, WORLD, &requests[MANY + i]);
    }
}

static void completions(void)
{
    int index, flag, count, indices[2 * MANY];
    post_many();
    do
        MPI_Waitany(2 * MANY, requests, &index, statuses);
    while (index != MPI_UNDEFINED);
    post_many();
    do
        MPI_Testany(2 * MANY, requests, &index, &flag, statuses);
    while (!flag || index != MPI_UNDEFINED);
    post_many();
    do
        MPI_Waitsome(2 * MANY, requests, &count, indices, statuses);
    while (count != MPI_UNDEFINED);
    post_many();
    do
        MPI_Testsome(2 * MANY, requests, &count, indices, MPI_STATUSES_IGNORE);
    while (count != MPI_UNDEFINED);
    post_many();
    do
        MPI_Testall(2 * MANY, requests, &flag, statuses);
    while (!flag);
    post_many();
    for (int i = 2 * MANY - 1; i >= 0; i--) {
        for (flag = 0; !flag && i % 2;)
            MPI_Request_get_status(requests[i], &flag, statuses);
        for (flag = 0; !flag;)
            MPI_Test(&requests[i], &flag, statuses);
    }
    MPI_Barrier(WORLD);
}

static void probes(void)
{
    int flag = 0, count;
    MPI_Message first, second;
    for (int i = 0; i < 4; i++)
        MPI_Isend(out[i], 1 + 900 * i, MPI_INT, right, 20 + i, WORLD, &requests[i]);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, statuses);
    MPI_Get_count(statuses, MPI_INT, &count);
    MPI_Recv(in[0], count, MPI_INT, statuses[0].MPI_SOURCE, statuses[0].MPI_TAG, WORLD, MPI_STATUS_IGNORE);
    while (!flag)
        MPI_Iprobe(left, 23, WORLD, &flag, statuses);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first, statuses);
    for (flag = 0; !flag;)
        MPI_Improbe(left, MPI_ANY_TAG, WORLD, &flag, &second, statuses);
    MPI_Recv(in[3], N, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, statuses);
    MPI_Imrecv(in[2], N, MPI_INT, &second, &requests[4]);
    MPI_Mrecv(in[1], N, MPI_INT, &first, statuses);
    MPI_Waitall(5, requests, statuses);
    MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &flag, MPI_STATUS_IGNORE);
    MPI_Improbe(MPI_ANY_SOURCE, 99, WORLD, &flag, &first, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void cancels(void)
{
    int cancelled, done = 0;
    /* This one would take the message below if it were still posted. */
    MPI_Irecv(in[0], N, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], statuses);
    MPI_Test_cancelled(statuses, &cancelled);
    require(cancelled, "cancel");
    MPI_Barrier(WORLD);
    MPI_Irecv(in[0], N, MPI_INT, left, 30, WORLD, &requests[0]);
    MPI_Isend(out[0], 5, MPI_INT, right, 30, WORLD, &requests[1]);
    while (!done)
        MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE);
    MPI_Cancel(&requests[0]); /* too late */
    MPI_Waitall(2, requests, statuses);
}

/* A persistent wildcard outlives its datatype, and meets another source each time. */
static void persistent_wildcard(void)
{
    if (rank > 0) {
        MPI_Send(out[0], 8, MPI_INT, 0, 40, WORLD);
        return;
    }
    MPI_Datatype spaced;
    MPI_Type_vector(4, 2, 3, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Recv_init(in[0], 1, spaced, MPI_ANY_SOURCE, 40, WORLD, &requests[0]);
    MPI_Type_free(&spaced);
    for (int i = 1; i < size; i++) {
        MPI_Startall(1, requests);
        MPI_Wait(&requests[0], statuses);
    }
    MPI_Start(&requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
}

static void odds_and_ends(void)
{
    MPI_Message nothing;
    MPI_Sendrecv(out[0], N, MPI_INT, right, 50, in[0], N, MPI_INT, MPI_ANY_SOURCE, 50, WORLD, statuses);
    MPI_Sendrecv_replace(in[0], N, MPI_INT, left, 51, right, 51, WORLD, statuses);
    MPI_Sendrecv(out[0], 3, MPI_INT, 0, 52, in[0], 3, MPI_INT, 0, 52, MPI_COMM_SELF, statuses);
    MPI_Sendrecv(NULL, 0, MPI_INT, right, 53, NULL, 0, MPI_INT, left, 53, WORLD, statuses);
    MPI_Send(out[0], N, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in[0], N, MPI_INT, MPI_PROC_NULL, 0, WORLD, statuses);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &nothing, statuses);
    MPI_Mrecv(in[0], N, MPI_INT, &nothing, MPI_STATUS_IGNORE);
    /* A freed send is known to be over only by the answer to it. */
    for (int round = 0; round < 3; round++) {
        MPI_Isend(out[0], N, MPI_INT, right, 54, WORLD, &requests[0]);
        MPI_Request_free(&requests[0]);
    }
    for (int round = 0; round < 3; round++)
        MPI_Recv(in[0], N, MPI_INT, left, 54, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_INT, left, 55, NULL, 0, MPI_INT, right, 55, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(in[0], N, MPI_INT, right, 56, out[0], N, MPI_INT, left, 56, WORLD, MPI_STATUS_IGNORE);
}

/* Pending sends may share memory with each other and with a reduction's input. */
static void shared_inputs(void)
{
    int sums[2][100];
    MPI_Isend(out[1], 1000, MPI_INT, right, 60, WORLD, &requests[0]);
    MPI_Send(out[2], 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Sendrecv(out[2], 1, MPI_INT, right, 61, in[0], 1, MPI_INT, left, 61, WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(out[1] + 1500, 1500, MPI_INT, right, 60, WORLD, &requests[1]);
    MPI_Isend(out[1] + 500, 2000, MPI_INT, right, 60, WORLD, &requests[2]);
    MPI_Iallreduce(out[1], sums[0], 100, MPI_INT, MPI_SUM, WORLD, &requests[3]);
    MPI_Iallreduce(out[1], sums[1], 100, MPI_INT, MPI_MAX, WORLD, &requests[4]);
    for (int i = 0; i < 3; i++)
        MPI_Recv(in[i], N, MPI_INT, left, 60, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(5, requests, MPI_STATUSES_IGNORE);
}

int main(void)
{
    start();
    send_modes();
    completions();
    probes();
    cancels();
    persistent_wildcard();
    odds_and_ends();
    shared_inputs();
    return MPI_Finalize();
}
