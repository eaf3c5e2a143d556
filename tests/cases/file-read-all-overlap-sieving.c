/* Writes a table, then reads it collectively: rank 1 wants a few scattered entries, the rest want all. Run on
 * 3 ranks. OMPIO's data sieving sizes its read from the last piece rather than the farthest, so values go
 * missing. https://github.com/open-mpi/ompi/issues/10546 */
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
    enum { N = 200 };
    int table[N], got[N], bad = 0;
    MPI_File fh;
    for (int i = 0; i < N; i++) {
        table[i] = 50021 + 37 * i;
        got[i] = -1;
    }
    MPI_File_open(MPI_COMM_WORLD, "table.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &fh);
    if (rank == 0)
        MPI_File_write_at(fh, 0, table, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&fh);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Datatype view;
    if (rank == 1)
        MPI_Type_vector(5, 2, 8, MPI_INT, &view);
    else
        MPI_Type_contiguous(N, MPI_INT, &view);
    MPI_Type_commit(&view);
    int n = rank == 1 ? 10 : N;
    MPI_File_open(MPI_COMM_WORLD, "table.dat", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &fh);
    MPI_File_set_view(fh, 0, MPI_INT, view, "native", MPI_INFO_NULL);
    MPI_File_read_at_all(fh, 0, got, n, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&fh);
    for (int i = 0; i < n; i++)
        bad += got[i] != table[rank == 1 ? i / 2 * 8 + i % 2 : i];
    MPI_Type_free(&view);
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
