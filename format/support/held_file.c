#include "format/support/held_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/growth.h"
#include "format/support/memory.h"
#include "format/support/text.h"

enum { FIRST_NUMBER_ASIDE = 512 };

struct held_file {
    _Atomic int descriptor;
    struct file_identity identity;
    char *path; /* absolute, since the application may change its directory */
    bool is_locked;
};

/* On a network file system, fstat would wait for the server. Some containers refuse statx. */
struct file_identity descriptor_identity(int descriptor)
{
    struct statx brief;
    if (statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &brief) == 0)
        return (struct file_identity){makedev(brief.stx_dev_major, brief.stx_dev_minor), brief.stx_ino};
    struct stat full;
    return fstat(descriptor, &full) == 0 ? (struct file_identity){full.st_dev, full.st_ino}
                                         : (struct file_identity){0};
}

bool descriptor_leads_to(int descriptor, struct file_identity identity)
{
    struct file_identity found = descriptor_identity(descriptor);
    return (found.device || found.inode) && found.device == identity.device && found.inode == identity.inode;
}

int descriptor_move_aside(int descriptor)
{
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, FIRST_NUMBER_ASIDE);
    if (moved < 0)
        return descriptor;
    close(descriptor);
    return moved;
}

static void set_path(struct held_file *file, const char *path)
{
    char *absolute = realpath(path, NULL);
    free(file->path);
    file->path = absolute ? absolute : text_copy(path);
}

struct held_file *held_file_create(const char *path)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return NULL;
    struct held_file *file = NEW(struct held_file);
    file->identity = descriptor_identity(descriptor);
    file->descriptor = descriptor_move_aside(descriptor);
    set_path(file, path);
    return file;
}

void held_file_close(struct held_file *file)
{
    if (descriptor_leads_to(file->descriptor, file->identity))
        close(file->descriptor);
    free(file->path);
    free(file);
}

static void lock(int descriptor)
{
    fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

void held_file_lock(struct held_file *file)
{
    file->is_locked = true;
    lock(file->descriptor);
}

bool held_file_move(struct held_file *file, const char *to)
{
    if (!file_move(file->path, to))
        return false;
    set_path(file, to);
    return true;
}

int held_file_descriptor(struct held_file *file)
{
    int known = file->descriptor;
    if (descriptor_leads_to(known, file->identity))
        return known;
    int fresh = open(file->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fresh < 0)
        return -1;
    if (!descriptor_leads_to(fresh, file->identity)) {
        close(fresh);
        errno = ESTALE;
        return -1;
    }
    fresh = descriptor_move_aside(fresh);
    if (!atomic_compare_exchange_strong(&file->descriptor, &known, fresh)) {
        close(fresh); /* another thread was quicker */
        return known;
    }
    if (file->is_locked) /* a mapping keeps the first lock, and this then fails */
        lock(fresh);
    return fresh;
}

bool held_file_write(struct held_file *file, const void *bytes, size_t size, uint64_t offset)
{
    if (!growth_is_within_limit(offset + size))
        return false;
    int descriptor = held_file_descriptor(file);
    return descriptor < 0 ? fail("the program closed it, and it cannot be opened again: %m")
                          : file_write_at(descriptor, bytes, size, offset);
}
