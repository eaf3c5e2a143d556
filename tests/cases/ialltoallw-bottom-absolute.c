/* MPI_Ialltoallw with MPI_BOTTOM on both sides and datatypes that hold absolute addresses. Run on 3 ranks.
 * Faulty libraries take two equal buffer pointers for MPI_IN_PLACE and send the receive buffer.
 * https://github.com/open-mpi/ompi/issues/9650 */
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
    enum { K = 3, MAXP = 16 };
    static int out[MAXP][K], in[MAXP][K];
    int counts[MAXP], displs[MAXP], len = K, bad = 0;
    MPI_Datatype st[MAXP], rt[MAXP], elem = MPI_INT;
    MPI_Request req;
    if (size > MAXP)
        MPI_Abort(MPI_COMM_WORLD, 2);
    for (int r = 0; r < size; r++) {
        MPI_Aint addr;
        MPI_Get_address(out[r], &addr);
        MPI_Type_create_struct(1, &len, &addr, &elem, &st[r]);
        MPI_Get_address(in[r], &addr);
        MPI_Type_create_struct(1, &len, &addr, &elem, &rt[r]);
        MPI_Type_commit(&st[r]);
        MPI_Type_commit(&rt[r]);
        counts[r] = 1;
        displs[r] = 0;
        for (int k = 0; k < K; k++) {
            out[r][k] = 1000 * rank + 10 * r + k + 1;
            in[r][k] = -1;
        }
    }
    MPI_Ialltoallw(MPI_BOTTOM, counts, displs, st, MPI_BOTTOM, counts, displs, rt, MPI_COMM_WORLD, &req);
    MPI_Wait(&req, MPI_STATUS_IGNORE);
    for (int r = 0; r < size; r++) {
        for (int k = 0; k < K; k++)
            bad += in[r][k] != 1000 * r + 10 * rank + k + 1;
        MPI_Type_free(&st[r]);
        MPI_Type_free(&rt[r]);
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
