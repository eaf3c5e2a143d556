/* Starts a persistent buffered send twice, with a message too large to go eagerly. Run on 2 ranks.
 * Faulty libraries deliver something else the second time. */
#include <mpi.h>
#include <stdio.h>

int main(void)
{
    enum { N = 3000 };
    static int data[N];
    static char attached[2 * sizeof data + 1024];
    int rank, bad = 0;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Buffer_attach(attached, sizeof attached);
    if (rank == 0)
        MPI_Bsend_init(data, N, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Recv_init(data, N, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    for (int round = 1; round <= 2; round++) {
        for (int i = 0; i < N; i++)
            data[i] = rank == 0 ? round * N + i : -1;
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < N; i++)
            bad += data[i] != round * N + i;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Request_free(&request);
    if (rank == 1)
        printf(bad ? "WRONG: %d bad values\n" : "OK\n", bad);
    MPI_Finalize();
    return bad != 0;
}
