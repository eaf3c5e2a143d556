/* Exchanges halo faces on a periodic 1-D grid with MPI_Sendrecv, then with MPI_Neighbor_alltoallv.
 * With 1 or 2 ranks both neighbours are the same process and the two faces arrive swapped.
 * https://github.com/pmodels/mpich/issues/2194 */
#include <mpi.h>
#include <stdio.h>

enum { N = 8 };

static int edge(int step, int r, int side, int i)
{
    return 9001 * step + 701 * r + 97 * side + 5 * i + 1;
}

int main(int argc, char **argv)
{
    int rank, size, bad = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    MPI_Comm ring;
    int periodic = 1, low, high, face[2][N], halo[2][N];
    const int counts[2] = {N, N}, offsets[2] = {0, N};
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
    MPI_Cart_shift(ring, 0, 1, &low, &high);

    for (int step = 0; step < 3; step++) {
        for (int i = 0; i < 2 * N; i++)
            face[i / N][i % N] = edge(step, rank, i / N, i % N);
        if (step < 2) {
            MPI_Sendrecv(face[0], N, MPI_INT, low, 0, halo[1], N, MPI_INT, high, 0, ring, MPI_STATUS_IGNORE);
            MPI_Sendrecv(face[1], N, MPI_INT, high, 1, halo[0], N, MPI_INT, low, 1, ring, MPI_STATUS_IGNORE);
        } else {
            MPI_Neighbor_alltoallv(face, counts, offsets, MPI_INT, halo, counts, offsets, MPI_INT, ring);
        }
        for (int i = 0; i < N; i++)
            bad += (halo[0][i] != edge(step, low, 1, i)) + (halo[1][i] != edge(step, high, 0, i));
    }
    MPI_Comm_free(&ring);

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
