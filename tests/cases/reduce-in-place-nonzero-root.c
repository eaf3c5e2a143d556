/* Each rank in turn collects a force vector with an in-place MPI_Reduce.
 * The call segfaults above 2 KiB when the root is not rank 0.
 * https://github.com/pmodels/mpich/issues/6540 */
#include <mpi.h>
#include <stdio.h>

enum { N = 1200 };

static double part(int step, int r, int i)
{
    return 0.25 * ((37 * step + 11 * r + 3 * i) % 401) - 20;
}

int main(int argc, char **argv)
{
    int rank, size, bad = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    static double force[N];
    int steps = rank == 0 ? size : 0;
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);

    for (int root = 0; root < steps; root++) {
        for (int i = 0; i < N; i++)
            force[i] = part(root, rank, i);
        if (rank == root)
            MPI_Reduce(MPI_IN_PLACE, force, N, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
        else
            MPI_Reduce(force, NULL, N, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
        for (int i = 0; rank == root && i < N; i++) {
            double want = 0;
            for (int r = 0; r < size; r++)
                want += part(root, r, i);
            bad += force[i] != want;
        }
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
