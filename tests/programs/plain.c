/* A correct program with one of each plain call, for fixtures to put faults under. On 3 or 4 ranks. */
#include "common.h"

static void keep_left(void *first, void *second, int *count, MPI_Datatype *type)
{
    (void)type;
    memcpy(second, first, sizeof(int) * (size_t)*count);
}

int main(void)
{
    static int out[64], in[64];
    MPI_Datatype pairs, padded;
    MPI_Comm ring;
    MPI_Request request;
    MPI_Status status;
    MPI_Op op;
    start();
    MPI_Type_vector(4, 2, 3, MPI_INT, &pairs);
    MPI_Type_commit(&pairs);
    if (rank == 0) {
        MPI_Send(out, 8, MPI_INT, 1, 0, WORLD);
        MPI_Recv(in, 8, MPI_INT, 1, 0, WORLD, &status);
    } else if (rank == 1) {
        MPI_Recv(in, 1, pairs, 0, 0, WORLD, &status); /* the receive */
        MPI_Ssend(out, 8, MPI_INT, 0, 0, WORLD);
    }
    MPI_Type_create_resized(pairs, 0, 64, &padded);
    MPI_Type_free(&padded);
    MPI_Type_free(&pairs);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Cart_shift(ring, 0, 1, &in[0], &in[1]);
    MPI_Comm_free(&ring);
    MPI_Bcast(in, 8, MPI_INT, 0, WORLD);
    MPI_Gather(out, 4, MPI_INT, in, 4, MPI_INT, 1, WORLD);
    MPI_Scatter(out, 4, MPI_INT, in, 4, MPI_INT, 0, WORLD);
    MPI_Allgather(out, 4, MPI_INT, in, 4, MPI_INT, WORLD);
    MPI_Alltoall(out, 4, MPI_INT, in, 4, MPI_INT, WORLD);
    MPI_Allreduce(out, in, 4, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Op_create(keep_left, 0, &op);
    MPI_Scan(out, in, 4, MPI_INT, op, WORLD);
    MPI_Irecv(in, 1, MPI_INT, left, 1, WORLD, &request);
    MPI_Send(out, 1, MPI_INT, right, 1, WORLD);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD); /* the barrier */
    return MPI_Finalize();
}
