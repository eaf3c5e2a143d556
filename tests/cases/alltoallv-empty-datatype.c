/* MPI_Alltoallv where a rank with nothing to receive says so with one item of an empty datatype. Run on 4
 * ranks. Senders skip zero counts but the receiver still waits for a message.
 * https://github.com/open-mpi/ompi/pull/12198 */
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
    enum { K = 4, MAXP = 16 };
    int out[MAXP * K], in[MAXP * K] = {0}, sc[MAXP], sd[MAXP], rc[MAXP], rd[MAXP], bad = 0;
    int want = rank == size - 1 ? 0 : K;
    MPI_Datatype batch;
    if (size > MAXP)
        MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Type_contiguous(want, MPI_INT, &batch);
    MPI_Type_commit(&batch);
    for (int r = 0; r < size; r++) {
        sc[r] = r == size - 1 ? 0 : K;
        sd[r] = r * K;
        rc[r] = 1;
        rd[r] = r;
        for (int k = 0; k < K; k++)
            out[r * K + k] = 1000 * rank + 10 * r + k + 1;
    }
    MPI_Alltoallv(out, sc, sd, MPI_INT, in, rc, rd, batch, MPI_COMM_WORLD);
    for (int r = 0; r < size; r++)
        for (int k = 0; k < want; k++)
            bad += in[r * K + k] != 1000 * r + 10 * rank + k + 1;
    MPI_Type_free(&batch);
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
