/* From a rank's raw file to its compressed one. The payloads are strung together and cut into frames, so that
 * small ones compress against each other and large ones take no memory. */
#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <zstd.h>

#include "format/payload/keep.h"
#include "format/payload/layout.h"
#include "format/support/compressor.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/text.h"

_Static_assert(ZSTD_COMPRESSBOUND(FRAME_BYTES) <= LARGEST_STORED_FRAME, "any frame fits");

struct compression {
    struct payload_input input;
    struct payload_output output;
    ARRAY(struct payload_entry) entries;
    struct compressor compressor;
    size_t filled;
    uint8_t plain[FRAME_BYTES], stored[LARGEST_STORED_FRAME];
};

static bool write_frame(struct compression *job)
{
    if (process_interruption())
        return fail("interrupted");
    size_t size = compressor_pack(&job->compressor, job->stored, sizeof job->stored, job->plain, job->filled,
                                  ZSTD_CLEVEL_DEFAULT);
    if (!size)
        return false;
    struct frame_header header = {(uint32_t)job->entries.count, (uint32_t)size};
    job->entries.count = job->filled = 0;
    return payload_output_append(&job->output, &header, sizeof header) &&
           payload_output_append(&job->output, job->entries.items,
                                 header.entries * sizeof(struct payload_entry)) &&
           payload_output_append(&job->output, job->stored, size);
}

static bool copy_bytes(struct compression *job, size_t size)
{
    while (size) {
        size_t length = MIN(size, FRAME_BYTES - job->filled);
        if (fread(job->plain + job->filled, length, 1, job->input.file) != 1)
            return fail("they cannot be read back");
        job->filled += length;
        size -= length;
        if (job->filled == FRAME_BYTES && !write_frame(job))
            return false;
    }
    return true;
}

static bool copy_payloads(struct compression *job)
{
    struct payload_entry entry;
    for (uint64_t offset = MAGIC_BYTES; payload_input_entry(&job->input, offset, &entry);
         offset += sizeof entry + entry.size) {
        *array_push(&job->entries) = entry;
        if (!copy_bytes(job, entry.size))
            return false;
    }
    if (ferror(job->input.file))
        return fail("they cannot be read back");
    /* The raw file is about to go. */
    return write_frame(job) && (fdatasync(held_file_descriptor(job->output.file)) == 0 || fail("%m"));
}

void payloads_compress(const char *folder, int rank)
{
    SCOPED char *raw = payload_path(folder, rank, RAW_SUFFIX);
    struct payload_input input;
    if (!payload_input_open(&input, raw, RAW_MAGIC))
        return;
    /* A rank that is ending and a command that seals its trace may both come here. */
    if (flock(fileno(input.file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        fclose(input.file);
        return;
    }
    SCOPED char *draft = payload_path(folder, rank, DRAFT_SUFFIX),
                *compressed = payload_path(folder, rank, COMPRESSED_SUFFIX);
    SCOPED struct compression *job = NEW(struct compression);
    job->input = input;
    bool done = payload_output_create(&job->output, draft, COMPRESSED_MAGIC);
    if (done) {
        done = copy_payloads(job) && file_move(draft, compressed);
        held_file_close(job->output.file);
        unlink(done ? raw : draft);
    }
    fclose(input.file);
    compressor_release(&job->compressor);
    free(job->entries.items);
    if (!done && !process_interruption())
        error_print("the payloads of rank %d stay uncompressed: %s", rank, error_message());
}
