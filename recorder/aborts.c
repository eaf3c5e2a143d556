/* On a fatal error the library asks the launcher to end the job, and the rank is killed before any exit
 * handler runs. We look at that request on its way out. An error handler of our own would not do: it changes
 * the library's message, and misses its failed assertions. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "recorder/evidence.h"
#include "recorder/library.h"
#include "recorder/session.h"

#define PMI_ABORT "cmd=abort exitcode="

static void note_abort(int error_code)
{
    if (!session.recording)
        return;
    evidence_of_abort(error_code);
    if (mpirecord_replay_link.active)
        _exit(EXIT_ENGINE_ABORTED);
}

EXPORTED int ompi_mpi_abort(void *comm, int error_code)
{
    note_abort(error_code);
    return ((int (*)(void *, int))dlsym(RTLD_NEXT, "ompi_mpi_abort"))(comm, error_code);
}

static __typeof__(write) *next_write;

/* Not left to the first write, which may be in a signal handler. */
static __attribute__((constructor)) void find_next_write(void)
{
    next_write = dlsym(RTLD_NEXT, "write");
}

/* MPICH and its relatives have the PMI client built in, so its line on the wire is all that shows. The bytes
 * are read only on the launcher's socket, since others' may be invalid. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED ssize_t write(int descriptor, const void *bytes, size_t size)
{
    if (!next_write)
        find_next_write();
    if (session.recording && descriptor == session.launcher_socket && size > strlen(PMI_ABORT) &&
        memcmp(bytes, PMI_ABORT, strlen(PMI_ABORT)) == 0)
        note_abort((int)strtol((const char *)bytes + strlen(PMI_ABORT), NULL, 10));
    return next_write(descriptor, bytes, size);
}
