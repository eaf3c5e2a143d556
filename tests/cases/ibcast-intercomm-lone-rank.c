/* Broadcasts over an intercommunicator to a side that has one rank, which receives with gaps. The request
 * completes without the data. Run on 3 ranks. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int rank, data[4] = {0};
    MPI_Comm side, bridge;
    MPI_Datatype spaced;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 5, &bridge);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    data[0] = data[1] = rank;
    MPI_Ibcast(data, 2, rank == 0 ? spaced : MPI_INT,
               rank == 0   ? 1
               : rank == 2 ? MPI_ROOT
                           : MPI_PROC_NULL,
               bridge, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&spaced);
    MPI_Finalize();
    return rank == 0 && (data[0] != 2 || data[2] != 2);
}
