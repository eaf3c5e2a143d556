/* buried STEPS [bug]: a long healthy run. With the bug, its middle has an MPI_MIN of unsigned longs that some
 * libraries get wrong. */
#include "common.h"

enum { HALO = 32 };

static void step(MPI_Comm half, MPI_Datatype column, int number)
{
    static double field[HALO * HALO], halos[2][HALO], residual, total;
    MPI_Request requests[4];
    MPI_Irecv(halos[0], HALO, MPI_DOUBLE, left, number % 100, WORLD, &requests[0]);
    MPI_Irecv(halos[1], HALO, MPI_DOUBLE, MPI_ANY_SOURCE, 100, WORLD, &requests[1]);
    MPI_Isend(field, HALO, MPI_DOUBLE, right, number % 100, WORLD, &requests[2]);
    MPI_Isend(field, 1, column, left, 100, WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    if (number % 16 == 0)
        MPI_Allreduce(&residual, &total, 1, MPI_DOUBLE, MPI_SUM, half);
}

int main(int argc, char **argv)
{
    int steps = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    unsigned long keys[HALO], least[HALO];
    MPI_Comm half;
    MPI_Datatype column;
    start();
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Type_vector(HALO, 1, HALO, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    for (int i = 0; i < HALO; i++)
        keys[i] = (rank + i) % 3 ? (unsigned long)i : -1UL;
    for (int number = 0; number < steps; number++) {
        step(half, column, number);
        if (number == steps / 2 && argc > 2)
            MPI_Allreduce(keys, least, HALO, MPI_UNSIGNED_LONG, MPI_MIN, half); /* the minimum */
    }
    MPI_Type_free(&column);
    MPI_Comm_free(&half);
    return MPI_Finalize();
}
