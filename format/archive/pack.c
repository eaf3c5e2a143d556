/* libarchive makes the tar stream, and libzstd compresses it: libarchive's own filter adds no checksum, and a
 * damaged hash would pass for a corrupt message. */
#include "format/archive/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "format/payload/store.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/progress.h"
#include "format/support/text.h"

/* The levels above this one gain 5% on traces, and take up to 30 times as long. */
enum { LEVEL = 9, MOST_WORKERS = 8, PIECE_SIZE = 128 << 10 };

struct packing {
    struct pack *pack;
    const char *path;
    int descriptor;
    struct archive *tar;
    ZSTD_CCtx *compressor;
    int64_t content_bytes, names;
    struct progress progress;
    bool failed;
    char input[PIECE_SIZE], output[PIECE_SIZE];
};

static bool append(struct packing *packing, const void *bytes, size_t size)
{
    if (!file_write_at(packing->descriptor, bytes, size, (uint64_t)packing->pack->bytes))
        return fail("cannot write %s: %s", packing->path, error_message());
    packing->pack->bytes += (int64_t)size;
    return true;
}

static bool compress(struct packing *packing, ZSTD_inBuffer input, ZSTD_EndDirective mode)
{
    size_t pending;
    do {
        ZSTD_outBuffer output = {packing->output, sizeof packing->output, 0};
        pending = ZSTD_compressStream2(packing->compressor, &output, &input, mode);
        if (ZSTD_isError(pending))
            return fail("cannot compress %s: %s", packing->path, ZSTD_getErrorName(pending));
        if (!append(packing, output.dst, output.pos))
            return false;
    } while (mode == ZSTD_e_end ? pending > 0 : input.pos < input.size);
    progress_show(&packing->progress, 0);
    return !process_interruption() || fail("interrupted");
}

/* After a failure, libarchive still fills up the entry as it closes. That goes nowhere. */
static la_ssize_t take_tar(struct archive *tar, void *context, const void *bytes, size_t size)
{
    (void)tar;
    struct packing *packing = context;
    packing->failed = packing->failed || !compress(packing, (ZSTD_inBuffer){bytes, size, 0}, ZSTD_e_continue);
    return (la_ssize_t)size;
}

static bool tar_went_well(const struct packing *packing, bool succeeded)
{
    return !packing->failed &&
           (succeeded || fail("cannot write %s: %s", packing->path, archive_error_string(packing->tar)));
}

/* It says nothing of this machine: no owner, and neither the file's own mode nor its time. */
static bool add_header(struct packing *packing, const char *name, bool is_folder, int64_t size)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, is_folder ? AE_IFDIR | 0755 : AE_IFREG | 0644);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, packing->pack->time, 0);
    int status = archive_write_header(packing->tar, entry);
    archive_entry_free(entry);
    packing->content_bytes += size;
    packing->names++;
    return tar_went_well(packing, status == ARCHIVE_OK);
}

/* A live run's file may grow meanwhile, and is taken as long as it was. */
static bool add_file(struct packing *packing, const char *path, const char *name, int64_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return fail("cannot read %s: %m", path);
    bool added = add_header(packing, name, false, size);
    while (added && size > 0) {
        ssize_t got = read(descriptor, packing->input, (size_t)MIN(size, PIECE_SIZE));
        added = got > 0 ? tar_went_well(packing,
                                        archive_write_data(packing->tar, packing->input, (size_t)got) == got)
                        : fail("cannot read %s: %s", path, got ? strerror(errno) : "it has become shorter");
        size -= got;
    }
    close(descriptor);
    return added;
}

static bool add_tree(struct packing *packing, const char *path, const char *name)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return fail("cannot read %s: %m", path);
    if (S_ISREG(status.st_mode))
        return add_file(packing, path, name, status.st_size);
    if (!S_ISDIR(status.st_mode))
        return fail("cannot pack %s: it is neither a plain file nor a folder", path);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0)
        return fail("cannot read %s: %m", path);
    bool added = add_header(packing, name, true, 0);
    for (int i = 0; i < count; i++) {
        const char *leaf = entries[i]->d_name;
        SCOPED char *inner_path = text_format("%s/%s", path, leaf),
                    *inner_name = text_format("%s/%s", name, leaf);
        if (added && strcmp(leaf, ".") != 0 && strcmp(leaf, "..") != 0)
            added = add_tree(packing, inner_path, inner_name);
        free(entries[i]);
    }
    free(entries);
    return added;
}

static bool add_trace(struct packing *packing)
{
    struct pack *pack = packing->pack;
    if (!add_tree(packing, pack->archive, pack->name))
        return false;
    int64_t before = packing->content_bytes;
    SCOPED char *name = text_format("%s/" PAYLOAD_FOLDER, pack->name);
    bool added = !pack->payloads || add_tree(packing, pack->payloads, name);
    pack->payload_bytes = packing->content_bytes - before;
    return added;
}

/* With frames that every decompressor skips. */
static bool pad(struct packing *packing)
{
    int64_t cost = packing->content_bytes + packing->names * PACK_NAME_COST,
            least = (cost - PACK_ALLOWANCE) / PACK_MOST_GROWTH + 1;
    memset(packing->output, 0, sizeof packing->output);
    while (packing->pack->bytes < least) {
        uint32_t size = (uint32_t)MIN(least - packing->pack->bytes, PIECE_SIZE);
        uint32_t header[] = {htole32(ZSTD_MAGIC_SKIPPABLE_START), htole32(size)};
        if (!append(packing, header, sizeof header) || !append(packing, packing->output, size))
            return false;
    }
    return true;
}

static bool write_pack(struct pack *pack, const char *path, int descriptor)
{
    SCOPED struct packing *packing = NEW(struct packing);
    packing->pack = pack;
    packing->path = path;
    packing->descriptor = descriptor;
    packing->progress = progress_begin("compressing", 0);
    struct archive *tar = packing->tar = archive_write_new();
    ZSTD_CCtx *compressor = packing->compressor = ZSTD_createCCtx();
    if (!tar || !compressor)
        memory_on_exhaustion();
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    /* A libzstd without threads refuses this, and does the work itself. */
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_nbWorkers, MIN(process_core_count(), MOST_WORKERS));
    archive_write_set_format_gnutar(tar);
    bool written =
        tar_went_well(packing, archive_write_open(tar, packing, NULL, take_tar, NULL) == ARCHIVE_OK) &&
        add_trace(packing) && tar_went_well(packing, archive_write_close(tar) == ARCHIVE_OK) &&
        compress(packing, (ZSTD_inBuffer){0}, ZSTD_e_end) && pad(packing);
    packing->failed = !written;
    progress_end(&packing->progress);
    archive_write_free(tar);
    ZSTD_freeCCtx(compressor);
    return written;
}

/* Some file systems have only one of the two ways. */
static bool take_free_name(const char *draft, const char *path)
{
    return renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
           (errno != EEXIST && link(draft, path) == 0) || fail("cannot write %s: %m", path);
}

bool pack_create(struct pack *pack, const char *path)
{
    SCOPED char *draft = text_format("%s.%d.draft", path, getpid());
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail("cannot write %s: %m", path);
    pack->bytes = 0;
    bool written = write_pack(pack, path, descriptor) &&
                   (fdatasync(descriptor) == 0 || fail("cannot write %s: %m", path));
    close(descriptor);
    written = written && take_free_name(draft, path);
    unlink(draft);
    return written;
}
