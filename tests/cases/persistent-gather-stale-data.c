/* Gathers per-step diagnostics with MPI_Gather, then with one MPI_Gather_init request.
 * Some ranks' data is copied when the request is made, not when it starts, so the root sees old values.
 * https://github.com/pmodels/mpich/issues/7078 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 6 };

static int probe(int step, int r, int i)
{
    return 10007 * (step + 1) + 101 * r + 7 * i;
}

int main(int argc, char **argv)
{
    int rank, size, bad = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int mine[N], *all = calloc((size_t)size * N, sizeof *all);
    MPI_Request req = MPI_REQUEST_NULL;
    for (int step = 0; step < 5; step++) {
        if (step == 2)
            MPI_Gather_init(mine, N, MPI_INT, all, N, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &req);
        for (int i = 0; i < N; i++)
            mine[i] = probe(step, rank, i);
        if (step < 2) {
            MPI_Gather(mine, N, MPI_INT, all, N, MPI_INT, 0, MPI_COMM_WORLD);
        } else {
            MPI_Start(&req);
            MPI_Wait(&req, MPI_STATUS_IGNORE);
        }
        for (int i = 0; rank == 0 && i < size * N; i++)
            bad += all[i] != probe(step, i / N, i % N);
    }
    MPI_Request_free(&req);
    free(all);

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
