/* Workers (world minus rank 0) sum a short and then a long histogram with MPI_Reduce.
 * Above 2 KiB the sum is wrong when the root is alone on its node and another node holds several workers.
 * https://github.com/pmodels/mpich/issues/6893 */
#include <mpi.h>
#include <stdio.h>

enum { BINS = 1500 };

static int hits(int seed, int r, int i)
{
    return 1 + (seed + 131 * r + 17 * i) % 977;
}

int main(int argc, char **argv)
{
    int rank, size, bad = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int seed = rank == 0 ? 7919 : 0;
    MPI_Bcast(&seed, 1, MPI_INT, 0, MPI_COMM_WORLD);

    MPI_Comm workers;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, rank, &workers);
    if (workers != MPI_COMM_NULL) {
        static int mine[BINS], sum[BINS];
        const int lengths[] = {64, 256, BINS};
        int me, n;
        MPI_Comm_rank(workers, &me);
        MPI_Comm_size(workers, &n);
        for (int pass = 0; pass < 3; pass++) {
            for (int i = 0; i < lengths[pass]; i++) {
                mine[i] = hits(seed + pass, me, i);
                sum[i] = 0;
            }
            MPI_Reduce(mine, sum, lengths[pass], MPI_INT, MPI_SUM, 0, workers);
            for (int i = 0; me == 0 && i < lengths[pass]; i++) {
                int want = 0;
                for (int r = 0; r < n; r++)
                    want += hits(seed + pass, r, i);
                bad += sum[i] != want;
            }
        }
        MPI_Comm_free(&workers);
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
