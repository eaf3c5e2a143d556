/* Composes affine maps (a non-commutative user op) with MPI_Reduce_scatter. Run on 4 ranks with the ring
 * algorithm forced. Ring is listed in the report, but upstream labels it commutative-only and forcing it
 * skips that check. https://github.com/open-mpi/ompi/issues/8010 */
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

typedef struct {
    unsigned mul, add;
} map;

static map then(map f, map g)
{
    return (map){f.mul * g.mul, f.add * g.mul + g.add};
}
static map stage(int r, int i)
{
    return (map){3u + 2u * r + 10u * i, 17u * r + i + 1u};
}

static void compose(void *in, void *inout, int *len, MPI_Datatype *type)
{
    map *f = in, *g = inout;
    (void)type;
    for (int i = 0; i < *len; i++)
        g[i] = then(f[i], g[i]);
}

static int work(void)
{
    enum { K = 6 };
    map *mine = malloc(sizeof(map) * K * size), got[K];
    int *counts = malloc(sizeof(int) * size), bad = 0;
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Type_contiguous(2, MPI_UNSIGNED, &pair);
    MPI_Type_commit(&pair);
    MPI_Op_create(compose, 0, &op);
    for (int r = 0; r < size; r++)
        counts[r] = K;
    for (int i = 0; i < K * size; i++)
        mine[i] = stage(rank, i);
    MPI_Reduce_scatter(mine, got, counts, pair, op, MPI_COMM_WORLD);
    for (int k = 0; k < K; k++) {
        map want = stage(0, rank * K + k);
        for (int r = 1; r < size; r++)
            want = then(want, stage(r, rank * K + k));
        bad += got[k].mul != want.mul || got[k].add != want.add;
    }
    MPI_Op_free(&op);
    MPI_Type_free(&pair);
    free(mine);
    free(counts);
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
