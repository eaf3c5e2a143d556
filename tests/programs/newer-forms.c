/* Forms from MPI 4, which share their rows with the older ones; and MPI 1's bound markers. MPICH only. */
#include "common.h"

enum { N = 6 };

int main(void)
{
    static int out[8 * N], in[8 * N];
    MPI_Request request;
    MPI_Datatype spaced, marked;
    MPI_Count counts[8], bytes;
    MPI_Aint places[8];
    start();
    for (int i = 0; i < size; i++) {
        counts[i] = i;
        places[i] = (MPI_Aint)N * i;
    }
    MPI_Type_vector_c(3, 2, 4, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Type_size_c(spaced, &bytes);
    MPI_Sendrecv_c(out, 1, spaced, right, 0, in, N, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Allgatherv_c(out, rank, MPI_INT, in, counts, places, MPI_INT, WORLD);
    MPI_Isendrecv(out, N, MPI_INT, right, 1, in, N, MPI_INT, left, 1, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce_init(out, in, N, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 3; round++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 12}, (MPI_Datatype[]){MPI_INT, MPI_UB}, &marked);
    MPI_Type_commit(&marked);
    MPI_Bcast(out, N, marked, 0, WORLD);
    MPI_Type_free(&marked);
    MPI_Type_free(&spaced);
    return MPI_Finalize();
}
