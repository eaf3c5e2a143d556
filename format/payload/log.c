/* The raw file, which a running rank appends to. What a write has taken survives any end of the process. */
#include <stdlib.h>
#include <unistd.h>

#include "format/payload/keep.h"
#include "format/payload/layout.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/map.h"
#include "format/support/text.h"

/* This bounds the memory that is taken from the application. Past it, old payloads may be written again. */
enum { MOST_REMEMBERED = 1 << 20 };

struct payload_log {
    struct payload_output output;
    struct map kept;

    /* Under a cap, the file has two generations. A third of the cap is for copying the newer as the older
     * goes. */
    uint64_t generation_size, newer_start;
    char *path, *draft;

    /* The payload in hand. */
    XXH3_state_t *state;
    size_t staged;
    uint64_t spilled; /* bytes of it that have left the stage */
    struct {
        struct payload_entry entry;
        uint8_t bytes[FRAME_BYTES];
    } stage;
};

struct payload_log *payload_log_create(const char *folder, int rank, uint64_t cap)
{
    SCOPED char *parent = text_format("%s/" PAYLOAD_FOLDER, folder),
                *path = payload_path(folder, rank, RAW_SUFFIX);
    struct payload_output output;
    if (!folder_create(parent) || !payload_output_create(&output, path, RAW_MAGIC))
        return NULL;
    struct payload_log *log = NEW(struct payload_log);
    log->output = output;
    log->generation_size = cap ? cap / 3 : UINT64_MAX;
    log->newer_start = output.size;
    log->path = text_copy(path);
    log->draft = payload_path(folder, rank, DRAFT_SUFFIX);
    log->state = XXH3_createState();
    if (!log->state)
        memory_on_exhaustion();
    return log;
}

void payload_log_close(struct payload_log *log)
{
    held_file_close(log->output.file);
    map_clear(&log->kept, NULL);
    XXH3_freeState(log->state);
    free(log->path);
    free(log->draft);
    free(log);
}

/* Writes the staged bytes beyond the place of their entry, which stays empty until they are all there. */
static bool spill(struct payload_log *log)
{
    uint64_t offset = log->output.size + sizeof log->stage.entry + log->spilled;
    size_t size = log->staged;
    if (!log->spilled)
        XXH3_64bits_reset(log->state);
    XXH3_64bits_update(log->state, log->stage.bytes, size);
    log->spilled += size;
    log->staged = 0;
    return held_file_write(log->output.file, log->stage.bytes, size, offset);
}

static bool stage_block(struct payload_log *log, struct block block, int64_t bytes)
{
    for (int64_t offset = 0; offset < bytes;) {
        if (log->staged == FRAME_BYTES && !spill(log))
            return false;
        int64_t length = MIN(bytes - offset, FRAME_BYTES - (int64_t)log->staged);
        block_gather(block, offset, length, log->stage.bytes + log->staged);
        datatype_clear_padding(block.type, offset, length, log->stage.bytes + log->staged);
        log->staged += (size_t)length;
        offset += length;
    }
    return true;
}

static bool stage_buffer(struct payload_log *log, const struct buffer *buffer, int64_t bytes)
{
    log->staged = log->spilled = 0;
    for (int i = 0; i < buffer->count; i++) {
        struct block block = buffer_block(buffer, i);
        int64_t length = MIN(bytes, block_bytes(block));
        if (!stage_block(log, block, length))
            return false;
        bytes -= length;
    }
    return !log->spilled || spill(log);
}

static bool copy_newer(struct payload_log *log, struct payload_output *to)
{
    for (uint64_t offset = log->newer_start; offset < log->output.size; offset += FRAME_BYTES) {
        size_t size = MIN(FRAME_BYTES, log->output.size - offset);
        if (pread(held_file_descriptor(log->output.file), log->stage.bytes, size, (off_t)offset) !=
            (ssize_t)size)
            return fail("they cannot be read back");
        if (!payload_output_append(to, log->stage.bytes, size))
            return false;
    }
    return true;
}

static bool drop_older(struct payload_log *log)
{
    struct payload_output output;
    if (!payload_output_create(&output, log->draft, RAW_MAGIC))
        return false;
    bool moved = copy_newer(log, &output) && held_file_move(output.file, log->path);
    held_file_close(moved ? log->output.file : output.file);
    if (!moved) {
        unlink(log->draft);
        return false;
    }
    log->output = output;
    log->newer_start = output.size;
    map_clear(&log->kept, NULL);
    return true;
}

bool payload_log_add(struct payload_log *log, int64_t hash, const struct buffer *buffer, int64_t bytes)
{
    int64_t room = buffer_bytes(buffer);
    bytes = MIN(bytes, room);
    uint64_t whole = sizeof log->stage.entry + (uint64_t)bytes;
    if (bytes > LARGEST_PAYLOAD || whole > log->generation_size || map_get(&log->kept, (uint64_t)hash))
        return true;
    if (log->output.size - log->newer_start + whole > log->generation_size && !drop_older(log))
        return false;
    if (!growth_allows(&log->output.growth, log->output.size, whole) || !stage_buffer(log, buffer, bytes))
        return false;
    uint64_t copied =
        log->spilled ? XXH3_64bits_digest(log->state) : hash_bytes(log->stage.bytes, log->staged);
    /* Another thread, or a receive into the same memory, may have changed it since it was hashed. */
    if (!buffer->per_peer && copied != (uint64_t)hash)
        return true;
    log->stage.entry =
        (struct payload_entry){hash, (uint32_t)bytes, payload_check(hash, (uint32_t)bytes, copied)};
    if (!held_file_write(log->output.file, &log->stage, sizeof log->stage.entry + log->staged,
                         log->output.size))
        return false;
    log->output.size += whole;
    if (log->kept.count == MOST_REMEMBERED)
        map_clear(&log->kept, NULL);
    map_put(&log->kept, (uint64_t)hash, log);
    return true;
}
