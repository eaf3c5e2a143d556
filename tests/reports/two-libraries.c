/* A program, and with -DHELPER a library that it uses. The two are built against different MPI libraries. */
#include <mpi.h>
#include <stddef.h>

int helper_size(void);

#ifdef HELPER
int helper_size(void)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}
#else
int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    int size = helper_size();
    MPI_Finalize();
    return size < 1;
}
#endif
