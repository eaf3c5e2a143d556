/* Broadcasts over an intercommunicator to a side that has one rank. The request completes without the data.
 * Run on 3 ranks. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    enum { COUNT = 8 };
    int rank, data[COUNT], wrong = 0;
    MPI_Comm side, bridge;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 5, &bridge);
    for (int i = 0; i < COUNT; i++)
        data[i] = rank * 100 + i;
    MPI_Ibcast(data, COUNT, MPI_INT, rank == 0 ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL, bridge, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; rank == 0 && i < COUNT; i++)
        wrong |= data[i] != 200 + i;
    MPI_Finalize();
    return wrong;
}
