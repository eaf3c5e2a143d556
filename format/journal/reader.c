#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/journal/journal.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "format/version.h"

static bool read_header(struct journal_reader *journal, int descriptor)
{
    struct journal_header *header = &journal->header;
    if (pread(descriptor, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail("%s is not a journal", journal->path);
    if (header->version < OLDEST_FORMAT_VERSION || header->version > FORMAT_VERSION)
        return fail("%s has format version %d; this release reads up to version %d", journal->path,
                    header->version, FORMAT_VERSION);
    journal->window_size = header->committed > header->spilled ? header->committed - header->spilled : 0;
    if (header->ranks < 1 || header->ranks > MAX_RANKS || header->rank < 0 || header->rank >= header->ranks)
        return fail("%s is damaged", journal->path);
    return true;
}

/* A running rank may spill the window while we copy it. What we wanted is then in the log. */
static bool copy_window(struct journal_reader *journal, int descriptor)
{
    if (journal->window_size > JOURNAL_WINDOW_SIZE && !journal->live)
        return fail("%s is damaged", journal->path);
    journal->window_size = MIN(journal->window_size, JOURNAL_WINDOW_SIZE);
    journal->window = memory_zeroed(journal->window_size, 1);
    uint64_t spilled_before = journal->header.spilled;
    size_t copied = journal->window_size;
    if (pread(descriptor, journal->window, copied, JOURNAL_HEADER_SIZE) != (ssize_t)copied)
        return fail("%s is cut short", journal->path);
    if (!read_header(journal, descriptor))
        return false;
    journal->window_size = journal->header.spilled == spilled_before ? copied : 0;
    return true;
}

static bool map_log(struct journal_reader *journal, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_size < JOURNAL_LOG_OFFSET ||
        (uint64_t)status.st_size - JOURNAL_LOG_OFFSET < journal->header.spilled)
        return fail("%s is cut short", journal->path);
    void *file =
        mmap(NULL, JOURNAL_LOG_OFFSET + journal->header.spilled, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (file == MAP_FAILED)
        return fail("cannot read %s: %m", journal->path);
    journal->file = file;
    journal->file_size = JOURNAL_LOG_OFFSET + journal->header.spilled;
    return true;
}

bool journal_open(struct journal_reader *journal, const char *path)
{
    *journal = (struct journal_reader){.path = text_copy(path)};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail("cannot read %s: %m", path);
    struct flock holder = {.l_type = F_RDLCK};
    journal->live = fcntl(descriptor, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    bool opened = read_header(journal, descriptor) && copy_window(journal, descriptor) &&
                  map_log(journal, descriptor) && journal_seek(journal, 0);
    close(descriptor);
    return opened;
}

void journal_reader_close(struct journal_reader *journal)
{
    if (journal->file)
        munmap(journal->file, journal->file_size);
    free(journal->window);
    free(journal->path);
    call_release(&journal->record.call);
}

bool journal_seek(struct journal_reader *journal, uint64_t position)
{
    uint64_t spilled = journal->header.spilled;
    if (position > spilled + journal->window_size)
        return fail("%s is damaged", journal->path);
    if (position < spilled)
        journal->decoder = (struct decoder){journal->file + JOURNAL_LOG_OFFSET + position,
                                            journal->file + journal->file_size, false};
    else
        journal->decoder = (struct decoder){journal->window + (position - spilled),
                                            journal->window + journal->window_size, false};
    return true;
}

enum { RELEASE_STEP = 1 << 21 };

/* Reading a long log must not grow the process, which may be the application. */
static void release_what_was_read(struct journal_reader *journal, const uint8_t *before)
{
    size_t from = (size_t)(before - journal->file) / RELEASE_STEP;
    size_t to = (size_t)(journal->decoder.at - journal->file) / RELEASE_STEP;
    if (to > from)
        madvise(journal->file + from * RELEASE_STEP, (to - from) * RELEASE_STEP, MADV_DONTNEED);
}

bool journal_next(struct journal_reader *journal)
{
    struct decoder *decoder = &journal->decoder;
    const uint8_t *log_end = journal->file + journal->file_size;
    if (decoder->at == log_end)
        journal_seek(journal, journal->header.spilled);
    const uint8_t *before = decoder->at;
    int64_t time = journal->record.time;
    if (record_get(decoder, &journal->record)) {
        if (journal->record.kind != RECORD_SEGMENT)
            journal->record.time = (int64_t)((uint64_t)journal->record.time + (uint64_t)time);
        if (decoder->end == log_end)
            release_what_was_read(journal, before);
        return true;
    }
    /* A running rank rewrites the end of its window as it polls. */
    if (journal->live && decoder->end != log_end)
        *decoder = (struct decoder){decoder->end, decoder->end, false};
    return decoder->broken && fail("%s is damaged", journal->path);
}
