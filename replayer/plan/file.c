#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/support/error.h"
#include "replayer/plan/plan.h"

enum { FIRST_SIZE = 1 << 20, LARGEST_GROWTH = 32 << 20 };

static bool map_file(struct plan *plan, int protection, const char *path)
{
    void *base = mmap(NULL, plan->size, protection, MAP_SHARED, plan->descriptor, 0);
    plan->base = base == MAP_FAILED ? NULL : base;
    return plan->base || fail("cannot map %s: %m", path);
}

bool plan_create(struct plan *plan, const char *path)
{
    *plan = (struct plan){.size = FIRST_SIZE,
                          .descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (plan->descriptor < 0 || (errno = posix_fallocate(plan->descriptor, 0, FIRST_SIZE)))
        return fail("cannot write %s: %m", path);
    return map_file(plan, PROT_READ | PROT_WRITE, path);
}

bool plan_open(struct plan *plan, const char *path)
{
    struct stat status;
    *plan = (struct plan){.descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    if (plan->descriptor < 0 || fstat(plan->descriptor, &status) != 0)
        return fail("cannot read %s: %m", path);
    plan->size = (size_t)status.st_size;
    return map_file(plan, PROT_READ, path);
}

void plan_close(struct plan *plan)
{
    if (plan->base)
        munmap(plan->base, plan->size);
    if (plan->descriptor >= 0)
        close(plan->descriptor);
    *plan = (struct plan){.descriptor = -1};
}

static void grow(struct plan *plan, size_t needed)
{
    size_t size = MAX(needed, plan->size + MIN(plan->size, LARGEST_GROWTH));
    /* The pages stay in the file, and the few that are still to be patched come back. */
    madvise(plan->base, plan->size, MADV_DONTNEED);
    errno = posix_fallocate(plan->descriptor, (off_t)plan->size, (off_t)(size - plan->size));
    void *base = errno ? MAP_FAILED : mremap(plan->base, plan->size, size, MREMAP_MAYMOVE);
    if (base == MAP_FAILED) {
        error_print("no room for the replay's plan: %m; set TMPDIR to a larger disk");
        exit(EXIT_NOT_TRIED);
    }
    plan->base = base;
    plan->size = size;
}

plan_ref plan_allocate(struct plan *plan, size_t size)
{
    size_t start = plan->used;
    plan->used += (size + 7) & ~(size_t)7;
    if (plan->used > plan->size)
        grow(plan, plan->used);
    return (plan_ref)start;
}

plan_ref plan_store(struct plan *plan, const void *bytes, size_t size)
{
    plan_ref ref = plan_allocate(plan, size);
    if (size)
        memcpy(plan->base + ref, bytes, size);
    return ref;
}
