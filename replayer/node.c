/* libnode.so, preloaded into the processes of emulated nodes. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "replayer/launch/workplace.h"

#define EXPORTED __attribute__((visibility("default")))

/* Where a node has no namespace to give it a name, these two do. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED int uname(struct utsname *system)
{
    const char *node = getenv(SETTING_NODE);
    int status = (int)syscall(SYS_uname, system);
    if (status == 0 && node)
        snprintf(system->nodename, sizeof system->nodename, "%s", node);
    return status;
}

EXPORTED int gethostname(char *name, size_t size)
{
    struct utsname system;
    return uname(&system) == 0 && snprintf(name, size, "%s", system.nodename) >= 0 ? 0 : -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* MPICH over UCX's TCP transport often waits for ever in MPI_Finalize, for a peer that has closed its end.
 * That comes of the emulation's network and not of the trace, so connections are left for the exit to close.
 */
EXPORTED void *ucp_disconnect_nb(void *endpoint)
{
    if (getenv(SETTING_NO_DISCONNECT))
        return NULL; /* done at once */
    return ((void *(*)(void *))dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_disconnect_nb"))(
        endpoint);
}
