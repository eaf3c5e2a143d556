// A C++ program whose error handler throws through the MPI library and the recorder, as wrappers of MPI do.
#include <mpi.h>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace
{
// Finalizes after main has returned.
struct Environment {
    Environment() noexcept
    {
        MPI_Init(nullptr, nullptr);
    }
    ~Environment()
    {
        MPI_Finalize();
    }
} environment;

// NOLINTNEXTLINE(cert-dcl50-cpp): the signature is MPI's
void raise(MPI_Comm * /*comm*/, int * /*code*/, ...)
{
    throw std::runtime_error("MPI refused a call");
}
} // namespace

int main()
{
    int size;
    bool caught = false;
    std::vector<int> values(100);
    std::iota(values.begin(), values.end(), 0);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(raise, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(values.data(), 1, MPI_INT, size, 0, MPI_COMM_WORLD);
    } catch (const std::runtime_error &) {
        caught = true;
    }
    MPI_Allreduce(MPI_IN_PLACE, values.data(), 100, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* the sum */
    return caught && values[99] == 99 * size ? 0 : 1;
}
