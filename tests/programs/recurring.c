/* recurring main|other: on 2 ranks, calls that come again with the very same arguments, while what those mean
 * changes. They are made by the main thread, or by another. */
#include <pthread.h>

#include "common.h"

enum { ROUNDS = 6000, ROOM = 64 };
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

static void *work(void *unused)
{
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 101 == 0)
            renew(&type, &comm, round);
        take_round(type, comm, round);
    }
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t other;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &(int){0});
    learn_ring();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (strcmp(argv[1], "main") == 0)
        work(NULL);
    else if (pthread_create(&other, NULL, work, NULL) == 0)
        pthread_join(other, NULL);
    return MPI_Finalize();
}
