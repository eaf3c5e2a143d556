/* The checks of definition and event files. An event file has one for its last chunk, one for the two before,
 * one for the four before those, and so on: they are few, and reading the end hashes at most twice as much.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/archive/checks.h"
#include "format/archive/schema.h"
#include "format/support/error.h"
#include "format/support/hash.h"
#include "format/support/process.h"
#include "format/support/text.h"

/* A chunk begins with two bytes, and the positions of its first and last events. */
enum { BYTE_ORDER_AT = 1, FIRST_EVENT_AT = 2, CHUNK_HEAD_SIZE = 18, IS_LITTLE_ENDIAN = 0x42 };

struct checked_file {
    const char *path;
    int descriptor;
    uint64_t size, chunks;
};

bool checks_fail(const char *path)
{
    return fail("%s is damaged, or is from another trace", path);
}

static bool open_file(struct checked_file *file, const char *path)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail("cannot read %s: %m", path);
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(descriptor);
        return fail("cannot read %s: it is not a plain file", path);
    }
    uint64_t size = (uint64_t)status.st_size;
    *file = (struct checked_file){path, descriptor, size, (size + EVENT_CHUNK_SIZE - 1) / EVENT_CHUNK_SIZE};
    return true;
}

static bool read_chunk(const struct checked_file *file, uint64_t chunk, uint8_t *to, size_t size)
{
    ssize_t got = pread(file->descriptor, to, size, (off_t)(chunk * EVENT_CHUNK_SIZE));
    if (got < 0)
        return fail("cannot read %s: %m", file->path);
    return ((size_t)got == size || fail("%s is cut short", file->path)) &&
           (!process_interruption() || fail("interrupted"));
}

static size_t chunk_size(const struct checked_file *file, uint64_t chunk)
{
    return MIN(file->size - chunk * EVENT_CHUNK_SIZE, EVENT_CHUNK_SIZE);
}

static bool hash_chunks(const struct checked_file *file, uint64_t first, uint64_t end, uint64_t *hash)
{
    SCOPED uint8_t *bytes = memory_resize(NULL, MIN(file->size, EVENT_CHUNK_SIZE) + 1, 1);
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (uint64_t chunk = first; chunk < end; chunk++) {
        if (!read_chunk(file, chunk, bytes, chunk_size(file, chunk)))
            return false;
        XXH3_64bits_update(&state, bytes, chunk_size(file, chunk));
    }
    *hash = XXH3_64bits_digest(&state);
    return true;
}

bool checks_hash_file(const char *path, uint64_t *hash)
{
    struct checked_file file;
    if (!open_file(&file, path))
        return false;
    bool hashed = hash_chunks(&file, 0, file.chunks, hash);
    close(file.descriptor);
    return hashed;
}

/* libotf2 seeks by the heads of any chunks that it likes. Also finds the chunk that has the event. */
static bool hash_heads(const struct checked_file *file, uint64_t event, uint64_t *hash, uint64_t *found)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (uint64_t chunk = 0; chunk < file->chunks; chunk++) {
        uint8_t head[CHUNK_HEAD_SIZE] = {0};
        uint64_t first;
        if (!read_chunk(file, chunk, head, MIN(sizeof head, chunk_size(file, chunk))))
            return false;
        XXH3_64bits_update(&state, head, sizeof head);
        memcpy(&first, head + FIRST_EVENT_AT, sizeof first);
        if (event > 1 && (head[BYTE_ORDER_AT] == IS_LITTLE_ENDIAN ? le64toh(first) : be64toh(first)) <= event)
            *found = chunk;
    }
    *hash = XXH3_64bits_digest(&state);
    return true;
}

/* As far back as that event needs, which gives a beginning of the text for the whole file. */
static char *describe_events(const struct checked_file *file, uint64_t event)
{
    uint64_t hash, first_chunk = 0;
    if (!hash_heads(file, event, &hash, &first_chunk))
        return NULL;
    SCOPED char *text = text_format("%016" PRIx64 " %016" PRIx64, file->size, hash);
    for (uint64_t end = file->chunks, count = 1; end > first_chunk; end -= count, count *= 2) {
        count = MIN(count, end);
        if (!hash_chunks(file, end - count, end, &hash))
            return NULL;
        text_append(&text, " %016" PRIx64, hash);
    }
    return text_copy(text);
}

static char *checks_from(const char *path, uint64_t event)
{
    struct checked_file file;
    if (!open_file(&file, path))
        return NULL;
    char *text = describe_events(&file, event);
    close(file.descriptor);
    return text;
}

char *checks_of_events(const char *path)
{
    return checks_from(path, 1);
}

char *checks_of_location(const char *definitions, const char *event_checks)
{
    uint64_t hash;
    return checks_hash_file(definitions, &hash) ? text_format("%016" PRIx64 " %s", hash, event_checks) : NULL;
}

bool checks_verify_location(const char *checks, const char *definitions, const char *events,
                            uint64_t first_event)
{
    SCOPED char *first = checks_of_location(definitions, "");
    if (!first)
        return false;
    if (!text_starts_with(checks, first))
        return checks_fail(definitions);
    SCOPED char *rest = checks_from(events, first_event);
    return rest && (text_starts_with(checks + strlen(first), rest) || checks_fail(events));
}
