/* Packed traces. An input that is no zstd frame is taken for the tar stream inside one, and its headers get
 * their checksums, or hardly any change would get past those. */
#include <dirent.h>
#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "format/archive/folder.h"
#include "format/archive/pack.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "tests/fuzz/support/fuzzer.h"

enum { BLOCK = 512, CHECKSUM_AT = 148, CHECKSUM_SIZE = 8, MAGIC_AT = 257 };

static int64_t bytes_found;

static void mend_checksums(char *tar, size_t size)
{
    for (char *header = tar; header + BLOCK <= tar + size; header += BLOCK) {
        if (header[MAGIC_AT] != 'u')
            continue;
        unsigned sum = 0;
        memset(header + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
        for (int i = 0; i < BLOCK; i++)
            sum += (uint8_t)header[i];
        snprintf(header + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum);
    }
}

static void write_input(const char *path, const uint8_t *data, size_t size)
{
    REQUIRE(file_replace(path, data, size));
    if (pack_is_packed(path))
        return;
    size_t room = ZSTD_compressBound(size);
    SCOPED char *tar = fuzzer_text(data, size), *frame = NEW_ARRAY(char, room);
    mend_checksums(tar, size);
    REQUIRE(file_replace(path, frame, ZSTD_compress(frame, room, tar, size, 1)));
}

static int inspect(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)path, (void)kind, (void)place;
    REQUIRE(S_ISDIR(status->st_mode) || (S_ISREG(status->st_mode) && status->st_nlink == 1));
    REQUIRE(!(status->st_mode & (S_ISUID | S_IRWXG | S_IRWXO)));
    bytes_found += S_ISREG(status->st_mode) ? status->st_size : 0;
    return 0;
}

static int count_entries(const char *folder)
{
    int count = 0;
    DIR *listing = opendir(folder);
    REQUIRE(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *temporary = getenv("TMPDIR");
    REQUIRE(temporary);
    SCOPED char *path = text_format("%s/input" PACK_SUFFIX, temporary);
    write_input(path, data, size);
    int before = count_entries(temporary);
    SCOPED char *folder = pack_unpack(path);
    if (folder) {
        bytes_found = 0;
        REQUIRE(nftw(folder, inspect, 16, FTW_PHYS) == 0);
        REQUIRE(bytes_found <= PACK_ALLOWANCE + (int64_t)ZSTD_compressBound(size) * PACK_MOST_GROWTH);
        folder_remove(folder);
    }
    REQUIRE(count_entries(temporary) == before);
    return 0;
}

/* A packed trace, and its tar stream. The second is of the anchor alone, so that most of it is headers. */
void fuzzer_make_seeds(struct trace *trace)
{
    SCOPED char *folder = folder_create_temporary("seed"), *inner = text_format("%s/in", folder),
                *path = text_format("%s/packed", folder), *anchor = text_format("%s/" ARCHIVE_ANCHOR, inner),
                *original = text_format("%s/" ARCHIVE_ANCHOR, trace->folder);
    size_t size;
    REQUIRE(pack_create(&(struct pack){"whole", trace->folder}, path));
    SCOPED char *whole = file_read(path, &size);
    fuzzer_add_seed(whole, size);
    unlink(path);

    SCOPED char *bytes = file_read(original, &size),
                *name = text_format("%0*d", 30 * trace->ranks % 200 + 1, 0);
    REQUIRE(folder_create(inner) && file_replace(anchor, bytes, size));
    REQUIRE(pack_create(&(struct pack){name, inner, inner}, path));
    SCOPED char *packed = file_read(path, &size);
    static char tar[64 * BLOCK];
    size = ZSTD_decompress(tar, sizeof tar, packed, size);
    REQUIRE(!ZSTD_isError(size));
    fuzzer_add_seed(tar, size);
    folder_remove(folder);
}
