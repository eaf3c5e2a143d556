/* Shifts a field of just over 2 GiB round a ring with MPI_Sendrecv_replace. Run on 1 rank (needs about 4.1
 * GiB). Faulty libraries hold the packed size in an int and abort with MPI_ERR_COUNT.
 * https://github.com/open-mpi/ompi/pull/8875 */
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
    const int n = (1 << 28) + 1024, left = (rank + size - 1) % size;
    double *field = malloc(sizeof(double) * n);
    int bad = 0;
    if (!field)
        exit(MPI_Abort(MPI_COMM_WORLD, 2));
    for (int i = 0; i < n; i++)
        field[i] = 0.5 * i + rank;
    MPI_Sendrecv_replace(field, n, MPI_DOUBLE, (rank + 1) % size, 8, left, 8, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    for (int i = 0; i < n; i++)
        bad += field[i] != 0.5 * i + left;
    free(field);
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
