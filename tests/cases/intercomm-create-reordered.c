/* Renumbers one side of an intercommunicator with MPI_Comm_create. The other side goes on seeing the old
 * order, so its messages reach the wrong ranks. Run on 3 ranks. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int rank, new_rank, got = -1;
    MPI_Comm side, bridge, renumbered;
    MPI_Group group, reversed;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 5, &bridge);
    MPI_Comm_group(bridge, &group);
    MPI_Group_incl(group, rank ? 2 : 1, (int[]){rank > 0, 0}, &reversed);
    MPI_Comm_create(bridge, reversed, &renumbered);
    MPI_Comm_rank(renumbered, &new_rank);
    for (int peer = 0; rank == 0 && peer < 2; peer++)
        MPI_Send(&peer, 1, MPI_INT, peer, 0, renumbered);
    if (rank > 0)
        MPI_Recv(&got, 1, MPI_INT, 0, 0, renumbered, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return rank > 0 && got != new_rank;
}
