/* MPI_Ialltoallw in place, with a short for some peers and a float for others. Run on 4 ranks.
 * Faulty libraries report a truncation. */
#include <mpi.h>
#include <stdio.h>

int main(void)
{
    enum { RANKS = 4 };
    float data[RANKS] = {0};
    int rank, counts[RANKS], places[RANKS];
    MPI_Datatype types[RANKS];
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < RANKS; i++) {
        counts[i] = 1;
        places[i] = i * (int)sizeof(float);
        types[i] = (i + rank) % 2 ? MPI_SHORT : MPI_FLOAT;
    }
    MPI_Ialltoallw(MPI_IN_PLACE, NULL, NULL, NULL, data, counts, places, types, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0)
        printf("OK\n");
    return MPI_Finalize();
}
