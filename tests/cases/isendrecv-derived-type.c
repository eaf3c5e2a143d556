/* Swaps a halo column round a ring with MPI_Sendrecv, then with MPI_Isendrecv, using a vector type.
 * MPI_Isendrecv drops a reference it never took, so the datatype is freed while still in use.
 * https://github.com/pmodels/mpich/issues/7098 */
#include <mpi.h>
#include <stdio.h>

enum { N = 12 };

static double heat(int step, int r, int y, int x)
{
    return 273.5 + 40 * r + 3 * step + 0.5 * y + x / 64.0;
}

int main(int argc, char **argv)
{
    int rank, size, bad = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double u[N][N];
    int right = (rank + 1) % size, left = (rank + size - 1) % size;
    MPI_Datatype column;
    MPI_Type_vector(N, 1, N, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);

    for (int step = 0; step < 6; step++) {
        for (int y = 0; y < N; y++)
            for (int x = 0; x < N; x++)
                u[y][x] = heat(step, rank, y, x);
        if (step < 2) {
            MPI_Sendrecv(&u[0][N - 2], 1, column, right, step, &u[0][0], 1, column, left, step,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Request req;
            MPI_Isendrecv(&u[0][N - 2], 1, column, right, step, &u[0][0], 1, column, left, step,
                          MPI_COMM_WORLD, &req);
            MPI_Wait(&req, MPI_STATUS_IGNORE);
        }
        for (int y = 0; y < N; y++)
            bad += u[y][0] != heat(step, left, y, N - 2);
    }
    MPI_Type_free(&column);

    int total_bad = 0;
    MPI_Allreduce(&bad, &total_bad, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        if (total_bad)
            printf("WRONG: %d values differ from what the standard requires\n", total_bad);
        else
            printf("OK\n");
        fflush(stdout);
    }
    MPI_Finalize();
    return total_bad != 0;
}
