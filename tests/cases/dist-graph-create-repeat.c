/* Rebuilds a sparse neighbour graph with MPI_Dist_graph_create at every step, as a remeshing code would. Run
 * on 8 ranks. A race: the library's fixed edge tags collide with its nonblocking-collective tags after a few
 * creations. https://github.com/open-mpi/ompi/issues/13918 */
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
    int bad = 0;
    for (int phase = 0; phase < 3; phase++) {
        MPI_Comm parent;
        MPI_Comm_dup(MPI_COMM_WORLD, &parent);
        for (int step = 0; step < 12; step++) {
            int hop = 1 + step % (size - 1), degree = 1, to = (rank + hop) % size, weight = 1;
            int out = 71 * rank + step, in = -1;
            MPI_Comm graph;
            MPI_Dist_graph_create(parent, 1, &rank, &degree, &to, &weight, MPI_INFO_NULL, 0, &graph);
            MPI_Neighbor_allgather(&out, 1, MPI_INT, &in, 1, MPI_INT, graph);
            bad += in != 71 * ((rank + size - hop) % size) + step;
            MPI_Comm_free(&graph);
        }
        MPI_Comm_free(&parent);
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
