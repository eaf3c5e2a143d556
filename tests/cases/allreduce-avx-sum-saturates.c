/* Adds 16-bit unsigned checksums with MPI_SUM and expects C's wrap-around. Run on 4 ranks with an AVX CPU.
 * op/avx saturates in the vector part and wraps in the tail (closed as wontfix; the report used signed
 * short). https://github.com/open-mpi/ompi/issues/8045 */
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

static uint16_t part(int r, int i)
{
    return (uint16_t)(20011u + 977u * r + 131u * i);
}

static int work(void)
{
    enum { N = 67 };
    uint16_t mine[N], sum[N];
    int bad = 0;
    for (int i = 0; i < N; i++)
        mine[i] = part(rank, i);
    MPI_Allreduce(mine, sum, N, MPI_UINT16_T, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < N; i++) {
        uint16_t want = 0;
        for (int r = 0; r < size; r++)
            want = (uint16_t)(want + part(r, i));
        bad += sum[i] != want;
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
