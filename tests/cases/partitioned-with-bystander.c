/* Two ranks exchange partitions, which never arrive because a third rank uses none. Run on 3 ranks. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int rank, data[4] = {0};
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    data[3] = rank;
    if (rank == 0)
        MPI_Precv_init(data, 2, 2, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    if (rank == 1)
        MPI_Psend_init(data, 2, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    if (rank < 2) {
        MPI_Start(&request);
        if (rank == 1)
            MPI_Pready_range(0, 1, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return rank == 0 && data[3] != 1;
}
