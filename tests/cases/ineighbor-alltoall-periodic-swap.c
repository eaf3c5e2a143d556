/* Halo exchange with MPI_Ineighbor_alltoall on a periodic 2x2 grid. Run on 4 ranks.
 * Where both neighbours of a dimension are one process, faulty libraries swap the two halos.
 * https://github.com/open-mpi/ompi/issues/14430 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

/* Healthy traffic: a few ring shifts and a global sum. Returns the number of bad values. */
static int warm_up(void)
{
    int bad = 0, right = (rank + 1) % size, left = (rank + size - 1) % size;
    for (int step = 0; step < 3; step++) {
        double out[32], in[32];
        for (int i = 0; i < 32; i++)
            out[i] = 1.25 * i + 100 * rank + step;
        MPI_Sendrecv(out, 32, MPI_DOUBLE, right, step, in, 32, MPI_DOUBLE, left, step, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        for (int i = 0; i < 32; i++)
            bad += in[i] != 1.25 * i + 100 * left + step;
        int mine = rank + step, sum;
        MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        bad += sum != size * (size - 1) / 2 + size * step;
    }
    return bad;
}

static int work(void)
{
    enum { H = 6 };
    int dims[2] = {0, 0}, periods[2] = {1, 1}, peer[4], bad = 0;
    MPI_Comm grid;
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &grid);
    MPI_Cart_shift(grid, 0, 1, &peer[0], &peer[1]);
    MPI_Cart_shift(grid, 1, 1, &peer[2], &peer[3]);
    double face[4][H], halo[4][H];
    for (int s = 0; s < 4; s++)
        for (int i = 0; i < H; i++)
            face[s][i] = 1000 * rank + 10 * s + 0.5 * i;
    MPI_Request req;
    MPI_Ineighbor_alltoall(face, H, MPI_DOUBLE, halo, H, MPI_DOUBLE, grid, &req);
    MPI_Wait(&req, MPI_STATUS_IGNORE);
    for (int s = 0; s < 4; s++)
        for (int i = 0; i < H; i++)
            bad += halo[s][i] != 1000 * peer[s] + 10 * (s ^ 1) + 0.5 * i;
    MPI_Comm_free(&grid);
    return bad;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int bad = warm_up(), total;
    bad += work();
    MPI_Allreduce(&bad, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        if (total)
            printf("WRONG: %d bad values\n", total);
        else
            printf("OK\n");
        fflush(stdout);
    }
    MPI_Finalize();
    return total != 0;
}
