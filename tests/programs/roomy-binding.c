/* With -DBINDING, a language binding whose frame has another size each time. Without, a program that calls
 * it. */
#include <mpi.h>

int barrier_with_room(int bytes);

#ifdef BINDING
int barrier_with_room(int bytes)
{
    volatile char room[bytes];
    room[0] = 0;
    return MPI_Barrier(MPI_COMM_WORLD) + room[0];
}
#else
int main(void)
{
    MPI_Init(0, 0);
    for (int round = 1; round <= 20; round++) {
        barrier_with_room(16 * round);  /* growing */
        barrier_with_room(800 / round); /* shrinking */
    }
    return MPI_Finalize();
}
#endif
