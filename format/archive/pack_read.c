/* Unpacks a file from a stranger. It makes only plain files and folders, so no name can lead through a link.
 */
#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zstd.h>

#include "format/archive/folder.h"
#include "format/archive/pack.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/memory.h"
#include "format/support/process.h"
#include "format/support/progress.h"
#include "format/support/text.h"

enum { PIECE_SIZE = 128 << 10, MOST_LEVELS = 8 };

struct unpacking {
    const char *path, *folder;
    int descriptor;
    struct archive *tar;
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer compressed;
    bool in_frame, failed;
    int64_t limit, taken, streamed, stored;
    struct progress progress;
    char *top; /* the name of the one folder */
    char input[PIECE_SIZE], output[PIECE_SIZE], contents[PIECE_SIZE];
};

/* Returns how much of the file's start that is. */
static size_t read_head(const char *path, void *head, size_t size)
{
    struct stat status;
    int descriptor =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return 0;
    ssize_t got = read(descriptor, head, size);
    close(descriptor);
    return (size_t)MAX(got, 0);
}

bool pack_is_packed(const char *path)
{
    uint32_t magic;
    return read_head(path, &magic, sizeof magic) == sizeof magic && le32toh(magic) == ZSTD_MAGICNUMBER;
}

static bool charge(const struct unpacking *unpacking, int64_t *account, int64_t bytes)
{
    if (bytes < 0 || bytes > unpacking->limit - *account)
        return fail("%s would unpack to more than %s, which no packed trace of its size does",
                    unpacking->path, text_bytes(unpacking->limit).text);
    *account += bytes;
    return true;
}

/* Fills some of `output`. `size` is 0 at the end. */
static bool decompress(struct unpacking *unpacking, size_t *size)
{
    ZSTD_outBuffer output = {unpacking->output, sizeof unpacking->output, 0};
    ZSTD_inBuffer *input = &unpacking->compressed;
    for (*size = 0; !output.pos;) {
        if (process_interruption())
            return fail("interrupted");
        if (input->pos == input->size) {
            ssize_t got = read(unpacking->descriptor, unpacking->input, sizeof unpacking->input);
            if (got < 0)
                return fail("cannot read %s: %m", unpacking->path);
            progress_show(&unpacking->progress, unpacking->taken += got);
            *input = (ZSTD_inBuffer){unpacking->input, (size_t)got, 0};
        }
        if (!input->size && !unpacking->in_frame)
            return true;
        size_t status = ZSTD_decompressStream(unpacking->decompressor, &output, input);
        if (ZSTD_isError(status))
            return fail("%s is damaged: %s", unpacking->path, ZSTD_getErrorName(status));
        unpacking->in_frame = status != 0;
        if (!input->size && !output.pos && unpacking->in_frame)
            return fail("%s is truncated", unpacking->path);
    }
    *size = output.pos;
    return charge(unpacking, &unpacking->streamed, (int64_t)output.pos);
}

static la_ssize_t give_tar(struct archive *tar, void *context, const void **bytes)
{
    (void)tar;
    struct unpacking *unpacking = context;
    size_t size = 0;
    unpacking->failed = unpacking->failed || !decompress(unpacking, &size);
    *bytes = unpacking->output;
    return unpacking->failed ? ARCHIVE_FATAL : (la_ssize_t)size;
}

/* The checksum comes last. */
static bool read_to_end(struct unpacking *unpacking)
{
    for (size_t size = 1; size && !unpacking->failed;)
        unpacking->failed = !decompress(unpacking, &size);
    return !unpacking->failed;
}

/* Damage shows first as nonsense in the tar stream, and is the better explanation. */
static bool refuse_tar(struct unpacking *unpacking)
{
    return read_to_end(unpacking) &&
           fail("%s is not a packed trace: it holds no whole tar archive", unpacking->path);
}

static bool refuse_entry(const struct unpacking *unpacking, const char *name, const char *reason)
{
    return fail("%s is not a packed trace: %.200s %s", unpacking->path, name, reason);
}

static bool cannot_store(const struct unpacking *unpacking, const char *name)
{
    if (errno == EEXIST || errno == ENOTDIR)
        return refuse_entry(unpacking, name, "is there twice");
    return fail("cannot unpack %s into %s: %m; TMPDIR chooses the place", unpacking->path, unpacking->folder);
}

static bool make_folder(struct unpacking *unpacking, const char *name, const char *path)
{
    return file_is_folder(path) || (charge(unpacking, &unpacking->stored, PACK_NAME_COST) &&
                                    (mkdir(path, 0700) == 0 || cannot_store(unpacking, name)));
}

static bool has_room(const struct unpacking *unpacking, int64_t bytes)
{
    struct statvfs disk;
    if (statvfs(unpacking->folder, &disk) != 0 || !disk.f_blocks || !disk.f_frsize ||
        (uint64_t)bytes / disk.f_frsize <= disk.f_bavail)
        return true;
    errno = ENOSPC;
    return false;
}

static bool make_file(struct unpacking *unpacking, const char *name, const char *path, int64_t size)
{
    if (!charge(unpacking, &unpacking->stored, PACK_NAME_COST) ||
        !charge(unpacking, &unpacking->stored, size))
        return false;
    int descriptor =
        has_room(unpacking, size) ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (descriptor < 0)
        return cannot_store(unpacking, name);
    bool made = true;
    for (la_ssize_t done = 0, got; made && done < size; done += got) {
        got = archive_read_data(unpacking->tar, unpacking->contents, (size_t)MIN(size - done, PIECE_SIZE));
        made = got <= 0 ? refuse_tar(unpacking)
                        : file_write_at(descriptor, unpacking->contents, (size_t)got, (uint64_t)done) ||
                              cannot_store(unpacking, name);
        made = made && (!process_interruption() || fail("interrupted"));
    }
    if (close(descriptor) != 0 && made)
        return cannot_store(unpacking, name);
    return made;
}

/* What the one folder holds goes straight into ours. */
static bool unpack_entry(struct unpacking *unpacking, struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry);
    bool is_folder = archive_entry_filetype(entry) == AE_IFDIR;
    if (!name)
        return refuse_tar(unpacking);
    if ((!is_folder && archive_entry_filetype(entry) != AE_IFREG) || archive_entry_hardlink(entry))
        return refuse_entry(unpacking, name, "is neither a plain file nor a folder");
    SCOPED char *copy = text_copy(name);
    const char *parts[MOST_LEVELS];
    int count = 0;
    for (char *rest = copy, *part; (part = strtok_r(rest, "/", &rest));) {
        if (*name == '/' || strcmp(part, "..") == 0)
            return refuse_entry(unpacking, name, "leads out of its folder");
        if (count == MOST_LEVELS)
            return refuse_entry(unpacking, name, "lies too deep");
        if (strcmp(part, ".") != 0)
            parts[count++] = part;
    }
    if (count && !unpacking->top)
        unpacking->top = text_copy(parts[0]);
    if ((count && strcmp(parts[0], unpacking->top) != 0) || (count < 2 && !is_folder))
        return refuse_entry(unpacking, name, "is outside the one folder that it should hold");
    SCOPED char *path = text_copy(unpacking->folder);
    for (int i = 1; i < count; i++) {
        text_append(&path, "/%s", parts[i]);
        if ((is_folder || i + 1 < count) && !make_folder(unpacking, name, path))
            return false;
    }
    return is_folder || make_file(unpacking, name, path, archive_entry_size(entry));
}

static bool unpack_entries(struct unpacking *unpacking)
{
    archive_read_support_format_tar(unpacking->tar);
    if (archive_read_open(unpacking->tar, unpacking, NULL, give_tar, NULL) != ARCHIVE_OK)
        return refuse_tar(unpacking);
    for (;;) {
        struct archive_entry *entry;
        int status = archive_read_next_header(unpacking->tar, &entry);
        if (status == ARCHIVE_EOF)
            return read_to_end(unpacking);
        /* A warning is about a name that the locale cannot show. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return refuse_tar(unpacking);
        if (!unpack_entry(unpacking, entry))
            return false;
    }
}

static bool holds_trace(const struct unpacking *unpacking)
{
    char head[sizeof UNSEALED_ANCHOR] = {0};
    SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, unpacking->folder);
    size_t size = read_head(anchor, head, sizeof head - 1);
    return anchor_is_otf2(head, size) || strcmp(head, UNSEALED_ANCHOR) == 0 ||
           fail("%s is not a packed trace: it has no " ARCHIVE_ANCHOR " of a recording", unpacking->path);
}

static bool unpack(const char *path, const char *folder)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail("cannot open %s: %m", path);
    struct stat status;
    int64_t size =
        fstat(descriptor, &status) == 0 ? MIN(status.st_size, INT64_MAX / 2 / PACK_MOST_GROWTH) : 0;
    SCOPED struct unpacking *unpacking = NEW(struct unpacking);
    unpacking->path = path;
    unpacking->folder = folder;
    unpacking->descriptor = descriptor;
    unpacking->limit = PACK_ALLOWANCE + size * PACK_MOST_GROWTH;
    unpacking->tar = archive_read_new();
    unpacking->decompressor = ZSTD_createDCtx();
    if (!unpacking->tar || !unpacking->decompressor)
        memory_on_exhaustion();
    unpacking->progress = progress_begin("unpacking", size);
    bool unpacked = unpack_entries(unpacking) && holds_trace(unpacking);
    progress_end(&unpacking->progress);
    archive_read_free(unpacking->tar);
    ZSTD_freeDCtx(unpacking->decompressor);
    free(unpacking->top);
    close(descriptor);
    return unpacked;
}

char *pack_unpack(const char *path)
{
    char *folder = folder_create_temporary("mpitrace");
    if (!folder || unpack(path, folder))
        return folder;
    folder_remove(folder);
    free(folder);
    return NULL;
}
