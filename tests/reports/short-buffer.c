/* Times MPI_Reduce_scatter over growing sizes on half of the ranks. The send buffer holds one block, but the
 * call reads one for each rank; small sizes get away with it. */
#include <mpi.h>
#include <stddef.h>
#include <sys/mman.h>

int main(void)
{
    enum { LARGEST = 16384, MOST_RANKS = 64, PAGE = 4096 };
    static float received[LARGEST];
    int rank, counts[MOST_RANKS];
    MPI_Comm half;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2 ? 1 : MPI_UNDEFINED, rank, &half);
    char *block =
        mmap(NULL, sizeof received + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(block + sizeof received, PAGE, PROT_NONE);
    for (int count = 1; half != MPI_COMM_NULL && count <= LARGEST; count *= 2) {
        for (int i = 0; i < MOST_RANKS; i++)
            counts[i] = count;
        MPI_Reduce_scatter(block, received, counts, MPI_FLOAT, MPI_SUM, half);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
