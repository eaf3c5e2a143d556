/* libnode.so, preloaded into the ranks of emulated nodes. MPICH over UCX's TCP transport often waits for ever
 * in MPI_Finalize, for a peer that has closed its end. That comes of the emulation's network and not of the
 * trace, so connections are left for the exit to close. */
#include <stddef.h>

__attribute__((visibility("default"))) void *ucp_disconnect_nb(void *endpoint)
{
    (void)endpoint;
    return NULL; /* done at once */
}
