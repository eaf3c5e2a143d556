/* Scatters a small sample and then a table of 2 GiB in total (about 4 GiB of memory when it passes).
 * With more than two ranks a byte count overflows an int and the call segfaults.
 * https://github.com/pmodels/mpich/issues/6332 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int sample(int r, size_t i)
{
    return 1 + 7919 * r + (int)(i % 100003);
}

int main(int argc, char **argv)
{
    int rank, size, bad = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const int shares[2] = {1000, ((1 << 29) + size - 1) / size};
    for (int pass = 0; pass < 2; pass++) {
        size_t n = (size_t)shares[pass];
        int *all = rank == 0 ? calloc(n * size, sizeof *all) : NULL, *mine = calloc(n, sizeof *mine);
        if (!mine || (rank == 0 && !all))
            exit(MPI_Abort(MPI_COMM_WORLD, 2));
        for (int r = 0; rank == 0 && r < size; r++)
            for (size_t i = 0; i < n; i += n / 500)
                all[r * n + i] = sample(r, i);
        MPI_Scatter(all, shares[pass], MPI_INT, mine, shares[pass], MPI_INT, 0, MPI_COMM_WORLD);
        for (size_t i = 0; i < n; i += n / 500)
            bad += mine[i] != sample(rank, i);
        free(mine);
        free(all);
    }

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
