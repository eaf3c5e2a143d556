/* late-overlap ROUND ROUND: a ring of 2,000 rounds. Rank 1 sends from the buffer of a pending receive in the
 * first of those, and rank 0 in the second. */
#include "common.h"

int main(int argc, char **argv)
{
    int in, out = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    learn_ring();
    for (int round = 0; round < 2000; round++) {
        int overlaps = rank < 2 && round == strtol(argv[2 - rank], NULL, 10);
        in = 0;
        MPI_Irecv(&in, 1, MPI_INT, left, round, WORLD, &request);
        MPI_Send(overlaps ? &in : &out, 1, MPI_INT, right, round, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
