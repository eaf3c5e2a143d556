/* Passes panels of a matrix along a row of ranks, as HPL does. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    enum { ROWS = 512, WIDTH = 64 };
    static double panel[ROWS * WIDTH];
    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int width = 2; width <= WIDTH; width *= 2) {
        panel[width] = width;
        if (rank > 0)
            MPI_Recv(panel, ROWS * width, MPI_DOUBLE, rank - 1, width, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE); /* the receive */
        if (rank + 1 < size)
            MPI_Send(panel, ROWS * width, MPI_DOUBLE, rank + 1, width, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
