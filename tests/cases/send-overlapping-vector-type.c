/* Sends a record whose datatype repeats one int three times (stride 0) and then adds a later one. Run on 2
 * ranks. The faulty datatype engine takes the type for contiguous and sends the wrong ints.
 * https://github.com/open-mpi/ompi/issues/5540 */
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
    int src[4], got[4] = {0}, left = (rank + size - 1) % size, lens[2] = {1, 1}, bad = 0;
    MPI_Aint at[2] = {0, 3 * sizeof(int)};
    MPI_Datatype parts[2] = {MPI_DATATYPE_NULL, MPI_INT}, record;
    MPI_Type_vector(3, 1, 0, MPI_INT, &parts[0]);
    MPI_Type_create_struct(2, lens, at, parts, &record);
    MPI_Type_commit(&record);
    for (int i = 0; i < 4; i++)
        src[i] = 613 * rank + 17 * i + 5;
    MPI_Sendrecv(src, 1, record, (rank + 1) % size, 4, got, 4, MPI_INT, left, 4, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < 4; i++)
        bad += got[i] != 613 * left + 17 * (i < 3 ? 0 : 3) + 5;
    MPI_Type_free(&record);
    MPI_Type_free(&parts[0]);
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
