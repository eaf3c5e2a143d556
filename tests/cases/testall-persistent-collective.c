/* Polls a persistent broadcast with MPI_Testall, which reports an error in its status although there is none.
 */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int value = 7, is_done = 0;
    MPI_Request request;
    MPI_Status status;
    MPI_Init(NULL, NULL);
    MPI_Bcast_init(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    while (!is_done)
        MPI_Testall(1, &request, &is_done, &status);
    MPI_Request_free(&request);
    return MPI_Finalize();
}
