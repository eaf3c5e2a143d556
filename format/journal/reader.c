#include "format/journal/reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/support/compressor.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "format/version.h"

static bool read_header(struct journal_reader *journal)
{
    struct journal_header *header = &journal->header;
    if (pread(journal->descriptor, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail("%s is not a journal", journal->path);
    if (header->version < OLDEST_FORMAT_VERSION || header->version > FORMAT_VERSION)
        return fail("%s has format version %d; this release reads up to version %d", journal->path,
                    header->version, FORMAT_VERSION);
    if (header->version < 3) /* it has no blocks, and all that it spilled is where the preamble is now */
        header->preamble_size = header->spilled;
    journal->window_size = header->committed > header->spilled ? header->committed - header->spilled : 0;
    journal->stops_early = header->is_torn;
    if (header->ranks < 1 || header->ranks > MAX_RANKS || header->rank < 0 || header->rank >= header->ranks)
        return fail("%s is damaged", journal->path);
    return true;
}

/* A running rank may spill the window while we copy it. What we wanted is then in the log. */
static bool copy_window(struct journal_reader *journal)
{
    if (journal->window_size > JOURNAL_WINDOW_SIZE && !journal->live)
        return fail("%s is damaged", journal->path);
    journal->window_size = MIN(journal->window_size, JOURNAL_WINDOW_SIZE);
    journal->window = memory_zeroed(journal->window_size, 1);
    uint64_t spilled_before = journal->header.spilled;
    size_t copied = journal->window_size;
    if (pread(journal->descriptor, journal->window, copied, JOURNAL_HEADER_SIZE) != (ssize_t)copied)
        return fail("%s is cut short", journal->path);
    if (!read_header(journal))
        return false;
    journal->window_size = journal->header.spilled == spilled_before ? copied : 0;
    return true;
}

static bool map_preamble(struct journal_reader *journal)
{
    struct stat status;
    if (fstat(journal->descriptor, &status) != 0 || status.st_size < JOURNAL_PREAMBLE_OFFSET ||
        (uint64_t)status.st_size - JOURNAL_PREAMBLE_OFFSET < journal->header.preamble_size)
        return fail("%s is cut short", journal->path);
    size_t size = JOURNAL_PREAMBLE_OFFSET + journal->header.preamble_size;
    void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, journal->descriptor, 0);
    if (file == MAP_FAILED)
        return fail("cannot read %s: %m", journal->path);
    journal->file = file;
    journal->file_size = size;
    journal->decoder = (struct decoder){journal->file + JOURNAL_PREAMBLE_OFFSET, journal->file + size, false};
    return true;
}

bool journal_open(struct journal_reader *journal, const char *path)
{
    *journal = (struct journal_reader){.path = text_copy(path),
                                       .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (journal->descriptor < 0)
        return fail("cannot read %s: %m", path);
    struct flock holder = {.l_type = F_RDLCK};
    journal->live = fcntl(journal->descriptor, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    return read_header(journal) && copy_window(journal) && map_preamble(journal);
}

void journal_reader_close(struct journal_reader *journal)
{
    if (journal->file)
        munmap(journal->file, journal->file_size);
    if (journal->path && journal->descriptor >= 0)
        close(journal->descriptor);
    free(journal->window);
    free(journal->stored.items);
    free(journal->unpacked.items);
    free(journal->path);
    call_release(&journal->record.call);
}

static void enter_block(struct journal_reader *journal, const struct stored_block *block)
{
    const struct block_header *header = &block->header;
    const uint8_t *bytes = journal_log_fetch(journal->log, block, &journal->stored);
    if (bytes && header->stored_size < header->size) {
        array_reserve(&journal->unpacked, header->size);
        bytes = compressor_unpack(journal->unpacked.items, header->size, bytes, header->stored_size)
                    ? journal->unpacked.items
                    : NULL;
    }
    journal->decoder =
        bytes ? (struct decoder){bytes, bytes + header->size, false} : (struct decoder){.broken = true};
    journal->position = header->position + header->size;
    journal->bytes_read += header->size;
    journal->record.time = 0;
}

/* It may be in the log already, or follow blocks that were lost. */
static void enter_window(struct journal_reader *journal)
{
    uint64_t start = journal->header.spilled;
    bool is_known = journal->position || journal->log->stops_early;
    bool follows = !is_known || journal->position == start;
    journal->stops_early |= is_known && journal->position < start;
    journal->decoder =
        (struct decoder){journal->window, journal->window + (follows ? journal->window_size : 0), false};
    journal->in_window = true;
    if (journal->header.version >= 3)
        journal->record.time = 0;
}

static void move_on(struct journal_reader *journal)
{
    while (journal->next_block < journal->log->blocks.count) {
        const struct stored_block *block = &journal->log->blocks.items[journal->next_block++];
        if (block->header.thread == journal->header.thread) {
            enter_block(journal, block);
            return;
        }
    }
    enter_window(journal);
}

bool journal_next(struct journal_reader *journal)
{
    struct decoder *decoder = &journal->decoder;
    while (decoder->at == decoder->end && !decoder->broken && !journal->in_window)
        move_on(journal);
    int64_t time = journal->record.time;
    if (record_get(decoder, &journal->record)) {
        if (journal->record.kind != RECORD_SEGMENT || journal->header.version >= 3)
            journal->record.time = (int64_t)((uint64_t)journal->record.time + (uint64_t)time);
        return true;
    }
    /* A running rank rewrites the end of its window as it polls, and a lost node may have stored only some
     * pages. */
    if (journal->in_window) {
        journal->stops_early |= decoder->broken;
        *decoder = (struct decoder){decoder->end, decoder->end, false};
    }
    return decoder->broken && fail("%s is damaged", journal->log->owner->path);
}
