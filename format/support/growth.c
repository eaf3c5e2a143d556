#include "format/support/growth.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "format/support/error.h"
#include "format/support/memory.h"

enum { LARGEST_ALLOWANCE = 16 << 20, RANKS_ON_A_DISK = 256 };

/* UINT64_MAX if the file system does not say. */
static uint64_t free_bytes(struct held_file *file)
{
    int descriptor = held_file_descriptor(file);
    struct statvfs disk;
    return fstatvfs(descriptor, &disk) == 0 && disk.f_blocks ? disk.f_bavail * disk.f_frsize : UINT64_MAX;
}

/* Writing past it would raise SIGXFSZ in the application. */
static uint64_t largest_file(void)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    return limit.rlim_cur;
}

struct growth growth_begin(struct held_file *file, int part)
{
    uint64_t available = free_bytes(file);
    return (struct growth){file, 0, MIN(available, UINT64_C(4) << 30) / (uint64_t)part};
}

bool growth_is_within_limit(uint64_t size)
{
    errno = EFBIG;
    return size <= largest_file() || fail("the limit on a file's size is reached");
}

bool growth_allows(struct growth *growth, uint64_t size, uint64_t more)
{
    if (size + more <= growth->allowed)
        return true;
    if (!growth_is_within_limit(size + more))
        return false;
    uint64_t available = free_bytes(growth->file), largest = largest_file();
    if (available < growth->spared + more)
        return fail("the disk is nearly full");
    uint64_t share = (available - growth->spared - more) / RANKS_ON_A_DISK;
    growth->allowed = MIN(size + more + MIN(share, LARGEST_ALLOWANCE), largest);
    return true;
}

bool growth_has_room_for_all(const struct growth *growth, uint64_t bytes, int ranks)
{
    return free_bytes(growth->file) >= growth->spared + bytes * (uint64_t)MIN(ranks, RANKS_ON_A_DISK) ||
           fail("the disk is nearly full");
}
