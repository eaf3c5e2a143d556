/* recurring main|other|callback: on 2 ranks, calls that come again with the very same arguments, while what
 * those mean changes. They are made by the main thread, by another, or from a callback. With "wide", see
 * poll_widely. */
#include <pthread.h>
#include <sys/resource.h>

#include "common.h"

enum { ROUNDS = 3000, ROOM = 64 };
static int sent[ROOM], received[ROOM];

/* The library hands out the same handles again. */
static void renew(MPI_Datatype *type, MPI_Comm *comm, int round)
{
    if (round) {
        MPI_Type_free(type);
        MPI_Comm_free(comm);
    }
    MPI_Type_vector(2, 1 + round % 3, 4, MPI_INT, type);
    MPI_Type_commit(type);
    MPI_Comm_split(WORLD, round % 2 ? rank : 0, -rank, comm);
}

static void take_round(MPI_Datatype type, MPI_Comm comm, int round)
{
    static MPI_Request requests[2];
    static MPI_Status status;
    sent[0] = round / 5 + rank;
    MPI_Irecv(received, ROOM, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Isend(sent, round / 7 % 3, MPI_INT, right, round / 11 % 2, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Send(sent, 1 + round / 9 % 2, MPI_INT, right, 0, WORLD);
    MPI_Recv(received, ROOM, MPI_INT, left, 0, WORLD, round / 4 % 2 ? &status : MPI_STATUS_IGNORE);
    MPI_Sendrecv(sent, 1, type, 0, 1, received, 1, type, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Allreduce(sent, received, 2, MPI_INT, MPI_SUM, comm);
    MPI_Allgather(sent, 1, MPI_INT, received, 1, MPI_INT, comm);
    MPI_Send(sent, 1, MPI_INT, round / 13 % 2 ? MPI_PROC_NULL : size, 0, WORLD);
}

/* The same variables hold other requests from time to time, and every poll but the last is in vain. */
static void poll_round(int round)
{
    static MPI_Request pending[3], copy;
    int done, index, indices[3];
    for (int i = 0; i < 3; i++)
        pending[i] = MPI_REQUEST_NULL;
    for (int i = 0; i < 3; i++) {
        int at = (i + round) % 3;
        MPI_Irecv(&received[at], 1, MPI_INT, 0, i, MPI_COMM_SELF, &pending[at]);
        for (int again = 0; again < 4 + i; again++) {
            copy = pending[again < 3 ? at : round % 3];
            MPI_Test(&copy, &done, MPI_STATUS_IGNORE);
            MPI_Testany(3, pending, &index, &done, MPI_STATUS_IGNORE);
            MPI_Testsome(3, pending, &done, indices, MPI_STATUSES_IGNORE);
            MPI_Iprobe(0, 9, MPI_COMM_SELF, &done, MPI_STATUS_IGNORE);
        }
    }
    for (int step = 0; step < 6; step++) {
        if (step > 2)
            MPI_Ssend(sent, 1, MPI_INT, 0, step - 3, MPI_COMM_SELF);
        do
            MPI_Testall(3, pending, &done, MPI_STATUSES_IGNORE);
        while (step == 5 && !done);
    }
}

static void *work(void *unused)
{
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 101 == 0)
            renew(&type, &comm, round);
        take_round(type, comm, round);
        if (round % 10 == 0)
            poll_round(round);
    }
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    return unused;
}

static long peak_kibibytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Prints the KiB that polls of many long lists add to the process. */
static void poll_widely(void)
{
    static MPI_Request requests[2000];
    long before = peak_kibibytes();
    for (int i = 0; i < COUNT_OF(requests); i++)
        requests[i] = MPI_REQUEST_NULL;
    MPI_Irecv(received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, requests);
    for (int i = 3; i < 3 * COUNT_OF(requests); i++)
        MPI_Testall(i / 3, requests, &(int){0}, MPI_STATUSES_IGNORE);
    MPI_Send(sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    printf("added %ld\n", peak_kibibytes() - before);
}

static int work_on_delete(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)extra;
    work(value);
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    pthread_t other;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &(int){0});
    learn_ring();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int key, in_callback = strcmp(argv[1], "callback") == 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, in_callback ? work_on_delete : MPI_COMM_NULL_DELETE_FN,
                           &key, NULL);
    MPI_Comm_set_attr(WORLD, key, NULL);
    if (strcmp(argv[1], "main") == 0)
        work(NULL);
    else if (strcmp(argv[1], "wide") == 0)
        poll_widely();
    else if (!in_callback && pthread_create(&other, NULL, work, NULL) == 0)
        pthread_join(other, NULL);
    MPI_Comm_delete_attr(WORLD, key);
    return MPI_Finalize();
}
