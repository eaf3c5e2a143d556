/* Fetches a row and then a column of a neighbour's matrix tile with MPI_Rget and MPI_Wait.
 * When the access goes through UCX the strided request completes before any data has arrived.
 * https://github.com/pmodels/mpich/issues/7896 */
#include <mpi.h>
#include <stdio.h>

enum { N = 16 };

static double cell(int r, int i)
{
    return 1000.5 * (r + 1) + 0.125 * i;
}

int main(int argc, char **argv)
{
    int rank, size, bad = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double *tile;
    MPI_Win win;
    int next = (rank + 1) % size;
    MPI_Win_allocate(N * N * sizeof *tile, sizeof *tile, MPI_INFO_NULL, MPI_COMM_WORLD, &tile, &win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    for (int i = 0; i < N * N; i++)
        tile[i] = cell(rank, i);
    MPI_Win_unlock(rank, win);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Datatype column;
    MPI_Type_vector(N, 1, N, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);

    double row[N] = {0}, col[N] = {0};
    MPI_Request req;
    MPI_Win_lock_all(0, win);
    MPI_Rget(row, N, MPI_DOUBLE, next, 2 * N, N, MPI_DOUBLE, win, &req);
    MPI_Wait(&req, MPI_STATUS_IGNORE);
    for (int i = 0; i < N; i++)
        bad += row[i] != cell(next, 2 * N + i);

    MPI_Rget(col, N, MPI_DOUBLE, next, 5, 1, column, win, &req);
    MPI_Wait(&req, MPI_STATUS_IGNORE);
    for (int i = 0; i < N; i++)
        bad += col[i] != cell(next, i * N + 5);
    MPI_Win_unlock_all(win);

    MPI_Type_free(&column);
    MPI_Win_free(&win);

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
