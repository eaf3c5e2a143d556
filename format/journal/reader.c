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

/* The version is among what is checked, so it cannot say whether there are checks. */
static bool has_checks(const struct journal_header *header)
{
    return header->version >= 3 || header->check;
}

/* The header's own heartbeat and rate have no check. */
static bool take_settlement(struct journal_reader *journal)
{
    struct journal_header *header = &journal->header;
    const struct settlement *settlement = journal_header_settlement(header);
    if (!settlement || header->check != journal_header_check(header))
        return false;
    journal->settlement = *settlement;
    header->heartbeat = settlement->heartbeat;
    header->clock.rate = settlement->rate;
    return true;
}

static bool read_header_once(struct journal_reader *journal)
{
    struct journal_header *header = &journal->header;
    if (pread(journal->descriptor, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail("%s is not a journal", journal->path);
    if (header->version < OLDEST_FORMAT_VERSION || header->version > FORMAT_VERSION)
        return fail("%s has format version %d; this release reads up to version %d", journal->path,
                    header->version, FORMAT_VERSION);
    if (has_checks(header) && !take_settlement(journal))
        return fail("%s is damaged", journal->path);
    if (header->version < 3) /* it has no blocks, and all that it spilled is where the preamble is now */
        header->preamble_size = header->spilled;
    journal->window_size = header->committed > header->spilled ? header->committed - header->spilled : 0;
    journal->stops_early = header->is_torn;
    if (header->ranks < 1 || header->ranks > MAX_RANKS || header->rank < 0 || header->rank >= header->ranks)
        return fail("%s is damaged", journal->path);
    return true;
}

/* A kill may have come between a record and its tally, or in the middle of spilling the window. */
static bool tally_holds(const struct journal_reader *journal, const struct journal_header *header)
{
    struct block_reader window = {0};
    uint64_t sum = header->spilled, tally = sum, before_last = sum;
    block_reader_begin(&window, journal->window, journal->window_size);
    for (const struct record *record; (record = block_reader_next(&window));) {
        before_last = tally;
        sum += journal_tally(&record->call, 0);
        tally = sum + (uint64_t)(window.from.at - journal->window);
    }
    block_reader_release(&window);
    return !window.from.broken &&
           (header->tally == tally || header->tally == before_last || header->tally == header->committed);
}

/* This is no error, since a lost node may have stored only some of its pages. */
static void check_window(struct journal_reader *journal, const struct journal_header *header,
                         const struct settlement *settlement)
{
    uint64_t settled = settlement->start == header->spilled ? settlement->end - settlement->start : 0;
    bool holds = settlement->start <= header->spilled && settled <= journal->window_size &&
                 (!settled || hash_bytes(journal->window, settled) == settlement->window_check);
    if (holds && tally_holds(journal, header))
        return;
    journal->window_size = holds ? settled : 0;
    journal->stops_early = true;
}

/* A running rank may settle while we read. */
static bool read_header(struct journal_reader *journal)
{
    enum { ATTEMPTS = 4 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++)
        if (read_header_once(journal))
            return true;
    return false;
}

/* A running rank may spill the window while we copy it. What we wanted is then in the log. */
static bool copy_window(struct journal_reader *journal)
{
    if (journal->window_size > JOURNAL_WINDOW_SIZE && !journal->live)
        return fail("%s is damaged", journal->path);
    journal->window_size = MIN(journal->window_size, JOURNAL_WINDOW_SIZE);
    journal->window = memory_zeroed(journal->window_size, 1);
    struct journal_header before = journal->header;
    struct settlement settlement = journal->settlement;
    size_t copied = journal->window_size;
    if (pread(journal->descriptor, journal->window, copied, JOURNAL_HEADER_SIZE) != (ssize_t)copied)
        return fail("%s is cut short", journal->path);
    if (!read_header(journal))
        return false;
    journal->window_size = journal->header.spilled == before.spilled ? copied : 0;
    /* A rank on another node may be running without our knowing. */
    if (!journal->live && has_checks(&before) && journal->header.spilled == before.spilled)
        check_window(journal, &before, &settlement);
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
    block_reader_begin(&journal->block, journal->file + JOURNAL_PREAMBLE_OFFSET,
                       journal->header.preamble_size);
    return !has_checks(&journal->header) ||
           hash_bytes(journal->block.start, journal->header.preamble_size) ==
               journal->header.preamble_check ||
           fail("%s is damaged", journal->path);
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
    block_reader_release(&journal->block);
}

static void enter_block(struct journal_reader *journal, const struct stored_block *block)
{
    const struct block_header *header = &block->header;
    const uint8_t *bytes = journal_log_fetch(journal->log, block, &journal->stored);
    /* The size is believed only if the frame agrees, since so much is allocated. */
    if (bytes && header->stored_size < header->size &&
        compressor_unpacked_size(bytes, header->stored_size) != header->size)
        bytes = NULL;
    if (bytes && header->stored_size < header->size) {
        array_reserve(&journal->unpacked, header->size);
        bytes = compressor_unpack(journal->unpacked.items, header->size, bytes, header->stored_size)
                    ? journal->unpacked.items
                    : NULL;
    }
    if (bytes)
        block_reader_begin(&journal->block, bytes, header->size);
    else
        journal->block.from.broken = true;
    journal->position = header->position + header->size;
    journal->bytes_read += header->size;
    journal->time = 0;
}

/* It may be in the log already, or follow blocks that were lost. */
static void enter_window(struct journal_reader *journal)
{
    uint64_t start = journal->header.spilled;
    bool is_known = journal->position || journal->log->stops_early ||
                    (journal->header.version >= 3 && !journal->log->lacks_beginning);
    bool follows = !is_known || journal->position == start;
    journal->stops_early |= is_known && journal->position < start;
    journal->stops_early |= !follows && !journal->live && journal->position < journal->header.committed;
    block_reader_begin(&journal->block, journal->window, follows ? journal->window_size : 0);
    journal->in_window = true;
    if (journal->header.version >= 3)
        journal->time = 0;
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
    struct decoder *decoder = &journal->block.from;
    while (decoder->at == decoder->end && !decoder->broken && !journal->in_window)
        move_on(journal);
    struct record *record = journal->record = block_reader_next(&journal->block);
    if (record) {
        if (record->kind != RECORD_SEGMENT || journal->header.version >= 3)
            record->time = (int64_t)((uint64_t)record->time + (uint64_t)journal->time);
        journal->time = record->time;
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
