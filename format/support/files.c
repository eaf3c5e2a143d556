#include "format/support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/memory.h"
#include "format/support/process.h"
#include "format/support/text.h"

bool file_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool file_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_write_at(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return fail("%m");
        done += (size_t)MAX(written, 0);
    }
    return true;
}

char *file_read(const char *path, size_t *size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail_null("cannot read %s: %m", path);
    ARRAY(char) contents = {0};
    ssize_t got;
    do { /* files under /proc do not know their size */
        array_reserve(&contents, contents.count + 4097);
        got = read(descriptor, contents.items + contents.count, contents.capacity - contents.count - 1);
        contents.count += (size_t)MAX(got, 0);
    } while (got > 0 || (got < 0 && errno == EINTR));
    if (got < 0) {
        error_set("cannot read %s: %m", path);
        free(contents.items);
        contents.items = NULL;
    }
    close(descriptor);
    if (size)
        *size = contents.count;
    return contents.items;
}

bool file_replace(const char *path, const void *bytes, size_t size)
{
    SCOPED char *draft = text_format("%s.%d.draft", path, getpid());
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0)
        return fail("cannot write %s: %m", path);
    bool written = file_write_at(descriptor, bytes, size, 0);
    written = close(descriptor) == 0 && written;
    if (written && rename(draft, path) == 0)
        return true;
    error_set("cannot write %s: %m", path);
    unlink(draft);
    return false;
}

bool file_move(const char *from, const char *to)
{
    return rename(from, to) == 0 || fail("cannot move %s to %s: %m", from, to);
}

int64_t file_tally(const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0)
        return 0;
    int64_t visitors = write(descriptor, "+", 1) == 1 ? lseek(descriptor, 0, SEEK_CUR) : 0;
    close(descriptor);
    return visitors;
}

int file_lock(const char *path)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0) {
        error_set("cannot write %s: %m", path);
        return -1;
    }
    struct flock whole = {.l_type = F_WRLCK};
    while (fcntl(descriptor, F_OFD_SETLKW, &whole) != 0) {
        if (errno != EINTR || process_interruption()) {
            error_set("cannot lock %s: %m", path);
            close(descriptor);
            return -1;
        }
    }
    return descriptor;
}

bool folder_create(const char *path)
{
    SCOPED char *partial = text_copy(path);
    for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(partial, 0777);
        *slash = '/';
    }
    return mkdir(path, 0777) == 0 || (errno == EEXIST && file_is_folder(path)) ||
           fail("cannot create %s: %m", path);
}

char *folder_create_temporary(const char *name)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    SCOPED char *path = text_format("%s/%s-XXXXXX", parent, name);
    return mkdtemp(path) ? realpath(path, NULL) : fail_null("cannot create a folder in %s: %m", parent);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

char *file_installed(const char *relative_path)
{
    SCOPED char *command = realpath("/proc/self/exe", NULL);
    if (!command)
        return fail_null("cannot tell where this command is installed: %m");
    SCOPED char *path = text_format("%s/%s", dirname(dirname(command)), relative_path);
    return file_exists(path) ? text_copy(path) : fail_null("%s is missing; install again", path);
}

static bool is_program(const char *path)
{
    return access(path, X_OK) == 0 && !file_is_folder(path);
}

char *file_find_program(const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? text_copy(name) : fail_null("%s is not a program", name);
    const char *search = getenv("PATH");
    SCOPED char *folders = text_copy(search ? search : "/usr/bin:/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        SCOPED char *path = text_format("%s/%s", *folder ? folder : ".", name);
        if (is_program(path))
            return text_copy(path);
    }
    return fail_null("%s is not on PATH", name);
}

uint64_t files_allow_open(uint64_t needed)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < needed &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        return limit.rlim_max;
    return limit.rlim_cur;
}
