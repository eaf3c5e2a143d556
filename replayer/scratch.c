#include "replayer/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/text.h"
#include "replayer/contents.h"

enum { WRITE_BYTES = 1 << 20 };

static char *created;
static pid_t creator;

char *scratch_file_path(const char *folder, int64_t number)
{
    return text_format("%s/file%" PRId64, folder, number);
}

void scratch_remove(void)
{
    if (created && creator == getpid())
        folder_remove(created);
    created = NULL;
}

/* Only what will be read is written, and the rest is a hole. */
static bool fill(int descriptor, const struct plan_space *space)
{
    SCOPED uint8_t *bytes = NEW_ARRAY(uint8_t, WRITE_BYTES);
    struct span held = {0}; /* neighbouring intervals go in one write */
    for (int64_t i = 0; space && i < space->count && !process_interruption(); i++) {
        const struct plan_interval *interval = &space->intervals[i];
        for (int64_t at = interval->low; interval->starts_filled && at < interval->high; at = held.high) {
            if (at != held.high || held.high - held.low == WRITE_BYTES) {
                if (!file_write_at(descriptor, bytes, (size_t)(held.high - held.low), (uint64_t)held.low))
                    return false;
                held.low = at;
            }
            held.high = MIN(interval->high, held.low + WRITE_BYTES);
            contents_generate(space, interval, START_VALUE, (struct span){at, held.high},
                              bytes + (at - held.low));
        }
    }
    return file_write_at(descriptor, bytes, (size_t)(held.high - held.low), (uint64_t)held.low);
}

static bool has_room(int descriptor, const struct plan_space *space)
{
    struct statvfs disk;
    uint64_t bytes = 0;
    for (int64_t i = 0; space && i < space->count; i++)
        bytes += space->intervals[i].starts_filled
                     ? (uint64_t)(space->intervals[i].high - space->intervals[i].low)
                     : 0;
    bool fits = fstatvfs(descriptor, &disk) != 0 || !disk.f_blocks || bytes <= disk.f_bavail * disk.f_frsize;
    errno = fits ? errno : ENOSPC;
    return fits;
}

static bool make_file(const struct plan *plan, const char *folder, int64_t number)
{
    const struct plan_file *file = (const struct plan_file *)plan_at(plan, plan_header(plan)->files) + number;
    if (file->size < 0)
        return true;
    SCOPED char *path = scratch_file_path(folder, number);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool made = (descriptor >= 0 && has_room(descriptor, plan_at(plan, file->space)) &&
                 ftruncate(descriptor, file->size) == 0 && fill(descriptor, plan_at(plan, file->space))) ||
                fail("cannot make up a file of %s in %s: %m; choose another folder with --scratch",
                     text_bytes(file->size).text, folder);
    if (descriptor >= 0)
        close(descriptor);
    return made;
}

static char *make_folder(const char *parent)
{
    SCOPED char *real = folder_create(parent) ? realpath(parent, NULL) : NULL;
    if (!real)
        return fail_null("cannot use %s as a scratch folder: %m", parent);
    if (strchr(real, ':'))
        return fail_null("MPI libraries take the colon in %s for a file system's name; choose another folder "
                         "with --scratch",
                         real);
    created = text_format("%s/mpireplay-files.XXXXXX", real);
    creator = getpid();
    if (!mkdtemp(created)) {
        created = NULL;
        return fail_null("cannot use %s as a scratch folder: %m", parent);
    }
    atexit(scratch_remove);
    return created;
}

bool scratch_refill(const char *plan_path, const char *folder)
{
    struct plan plan;
    folder_remove(folder);
    if (mkdir(folder, 0700) != 0)
        return fail("cannot create %s: %m", folder);
    bool ready = plan_open(&plan, plan_path);
    for (int64_t number = 0; ready && number < plan_header(&plan)->file_count; number++)
        ready = make_file(&plan, folder, number);
    plan_close(&plan);
    return ready;
}

bool scratch_prepare(const char *plan_path, const char *parent, char **folder)
{
    struct plan plan;
    bool is_open = plan_open(&plan, plan_path), has_files = is_open && plan_header(&plan)->file_count;
    plan_close(&plan);
    *folder = has_files ? make_folder(parent) : NULL;
    return has_files ? *folder && scratch_refill(plan_path, *folder) : is_open;
}
