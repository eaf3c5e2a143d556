/* Writes a 10 MiB log collectively, then finds its last record with MPI_SEEK_END. Run on 2 ranks.
 * Faulty OMPIO computes the end of any file of more than a few MiB wrongly.
 * https://github.com/open-mpi/ompi/issues/12952 */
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
    enum { N = 5 << 18 };
    int *rec = malloc(sizeof(int) * N), last = -1, bad = 0;
    MPI_File fh;
    MPI_Offset pos, bytes = (MPI_Offset)sizeof(int) * N;
    for (int i = 0; i < N; i++)
        rec[i] = 3 * (rank * N + i) + 11;
    MPI_File_open(MPI_COMM_WORLD, "log.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &fh);
    MPI_File_write_at_all(fh, rank * bytes, rec, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&fh);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_open(MPI_COMM_WORLD, "log.dat", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &fh);
    MPI_File_seek(fh, -(MPI_Offset)sizeof(int), MPI_SEEK_END);
    MPI_File_get_position(fh, &pos);
    MPI_File_read(fh, &last, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&fh);
    bad += pos != size * bytes - (MPI_Offset)sizeof(int);
    bad += last != 3 * (size * N - 1) + 11;
    free(rec);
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
