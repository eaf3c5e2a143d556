/* Stores short padded rows in a neighbour's window with MPI_Put, then with MPI_Rput.
 * Across nodes on ch4:ofi the packing path of MPI_Rput has no request object and segfaults.
 * https://github.com/pmodels/mpich/issues/7890 */
#include <mpi.h>
#include <stdio.h>

enum { N = 16, ROWS = 3, LEN = 24 };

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

    /* The source has one padding cell after each row; the target has none. */
    static double padded[ROWS][LEN + 1];
    for (int y = 0; y < ROWS; y++)
        for (int x = 0; x < LEN; x++)
            padded[y][x] = -cell(rank, y * LEN + x);
    MPI_Datatype rows;
    MPI_Type_vector(ROWS, LEN, LEN + 1, MPI_DOUBLE, &rows);
    MPI_Type_commit(&rows);

    MPI_Request req;
    MPI_Win_lock_all(0, win);
    MPI_Put(padded, 1, rows, next, 0, ROWS * LEN, MPI_DOUBLE, win);
    MPI_Win_flush(next, win);
    MPI_Rput(padded, 1, rows, next, ROWS * LEN, ROWS * LEN, MPI_DOUBLE, win, &req);
    MPI_Wait(&req, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    for (int i = 0; i < 2 * ROWS * LEN; i++)
        bad += tile[i] != -cell((rank + size - 1) % size, i % (ROWS * LEN));
    MPI_Win_unlock(rank, win);
    MPI_Type_free(&rows);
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
