/* Finds the lowest owner id per slot with MPI_MIN on MPI_UNSIGNED_LONG; ULONG_MAX means "not mine".
 * Faulty libraries compare the values as signed, so the sentinel wins. Run on 4 ranks.
 * https://github.com/open-mpi/ompi/issues/10648 */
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
    enum { N = 24 };
    unsigned long mine[N], low[N];
    int bad = 0;
    /* Round 0 uses a sentinel below 2^63 and is right everywhere; round 1 has the same envelope. */
    for (int round = 0; round < 2; round++) {
        unsigned long none = round ? ~0UL : 1UL << 40;
        for (int i = 0; i < N; i++)
            mine[i] = i % size == rank ? 7001UL + 13UL * i : none;
        MPI_Allreduce(mine, low, N, MPI_UNSIGNED_LONG, MPI_MIN, MPI_COMM_WORLD);
        for (int i = 0; i < N; i++)
            bad += low[i] != 7001UL + 13UL * i;
    }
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
