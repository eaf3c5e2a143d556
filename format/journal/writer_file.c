/* A journal's file, and its mapping. Some cluster file systems refuse one, and others take it back with
 * SIGBUS. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/journal/writer.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/text.h"
#include "format/version.h"

enum { MAPPED_SIZE = JOURNAL_PREAMBLE_OFFSET };

char *journal_path(const char *folder, int rank, int thread)
{
    return text_format("%s/%d.%d.journal", folder, rank, thread);
}

static struct journal_header *map_memory(void)
{
    return mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The blocks are allocated first, since a store into a hole on a full disk is a SIGBUS. */
static bool fill_file(struct held_file *file, const struct journal_header *header,
                      const record_list *preamble)
{
    return growth_is_within_limit(MAPPED_SIZE + preamble->count) &&
           (errno = posix_fallocate(held_file_descriptor(file), 0, MAPPED_SIZE)) == 0 &&
           held_file_write(file, header, sizeof *header, 0) &&
           held_file_write(file, preamble->items, preamble->count, JOURNAL_PREAMBLE_OFFSET);
}

static bool map_file(struct journal_writer *journal)
{
    struct journal_header *header =
        mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, held_file_descriptor(journal->file), 0);
    if (header == MAP_FAILED) {
        journal->backing = BACKING_PLAIN;
        if ((header = map_memory()) == MAP_FAILED)
            return false;
        *header = journal->first_header;
    }
    journal->header = header;
    journal->window = (uint8_t *)header + JOURNAL_HEADER_SIZE;
    return true;
}

static bool create(struct journal_writer *journal, const char *folder, struct journal_header header,
                   const record_list *preamble, struct ring *shared)
{
    SCOPED char *path = journal_path(folder, header.rank, header.thread);
    SCOPED char *draft = text_format("%s.draft", path);
    errno = EEXIST;
    struct held_file *file = file_exists(path) ? NULL : held_file_create(draft);
    if (!file)
        return fail("cannot create %s: %m", path);
    held_file_lock(file);
    header.preamble_size = preamble->count;
    header.preamble_check = hash_bytes(preamble->items, preamble->count);
    header.check = journal_header_check(&header);
    journal_header_settle(&header, NULL, 0, (struct company){0});
    *journal = (struct journal_writer){.file = file, .first_header = header};
    if (!fill_file(file, &header, preamble) || !map_file(journal)) {
        error_set("cannot write %s: %m", path);
        held_file_close(file);
        unlink(draft);
        return false;
    }
    journal->ring =
        shared ? shared : ring_new(journal->header, file, JOURNAL_PREAMBLE_OFFSET + preamble->count);
    if (held_file_move(file, path))
        return true;
    journal_close(journal);
    return false;
}

bool journal_create(struct journal_writer *journal, const char *folder, struct journal_header header,
                    const record_list *preamble)
{
    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    header.version = FORMAT_VERSION;
    header.heartbeat = header.clock.base_tick;
    header.machine = this_machine();
    return create(journal, folder, header, preamble, NULL);
}

bool journal_create_for_thread(struct journal_writer *journal, const char *folder, int thread,
                               struct journal_writer *first)
{
    struct journal_header header = first->first_header;
    header.thread = thread;
    first->ring->beside += MAPPED_SIZE;
    if (!create(journal, folder, header, &(record_list){0}, first->ring))
        return false;
    first->threads = thread + 1;
    journal_settle(first);
    return true;
}

void journal_abandon(struct journal_writer *journal)
{
    if (journal->header) {
        munmap(journal->header, MAPPED_SIZE);
        held_file_close(journal->file);
    }
    *journal = (struct journal_writer){.failed = true};
}

void journal_close(struct journal_writer *journal)
{
    journal->idle_since = journal_position(journal);
    journal_settle(journal);
    if (journal->backing == BACKING_PLAIN) {
        record_list copy = {0};
        journal_copy_window(journal, &copy);
        journal_flush(journal, &copy);
        free(copy.items);
    }
    if (journal->ring && journal->first_header.thread == 0)
        ring_free(journal->ring);
    map_clear(&journal->idle, NULL);
    free(journal->oversize.items);
    journal_abandon(journal);
}

/* A client that is evicted loses its dirty pages, of which the header is always one. */
static void read_back(struct journal_writer *journal, struct journal_header *memory)
{
    if (pread(held_file_descriptor(journal->file), memory, MAPPED_SIZE, 0) == MAPPED_SIZE &&
        (memory->committed == journal->committed || memory->committed == journal_position(journal)))
        return;
    *memory = journal->first_header;
    memory->spilled = memory->committed = journal->spilled;
    memory->newest_block = journal->ring->newest;
    journal->is_torn = true;
}

bool journal_rescue(struct journal_writer *journal, const void *address)
{
    if (!journal->header || (uintptr_t)address - (uintptr_t)journal->header >= MAPPED_SIZE)
        return false;
    if (!atomic_compare_exchange_strong(&journal->backing, &(enum backing){BACKING_MAPPED},
                                        BACKING_CHANGING)) {
        sched_yield();
        return true;
    }
    /* Other threads now fault too, and wait here. */
    mprotect(journal->header, MAPPED_SIZE, PROT_NONE);
    struct journal_header *memory = map_memory();
    if (memory != MAP_FAILED)
        read_back(journal, memory);
    bool moved = memory != MAP_FAILED && mremap(memory, MAPPED_SIZE, MAPPED_SIZE,
                                                MREMAP_MAYMOVE | MREMAP_FIXED, journal->header) != MAP_FAILED;
    journal->backing = moved ? BACKING_PLAIN : BACKING_MAPPED;
    return moved;
}

void journal_copy_window(const struct journal_writer *journal, record_list *copy)
{
    copy->count = JOURNAL_HEADER_SIZE + (journal->is_torn ? 0 : journal->used);
    array_reserve(copy, copy->count);
    struct journal_header *header = memcpy(copy->items, journal->header, copy->count);
    header->committed = header->spilled + (copy->count - JOURNAL_HEADER_SIZE);
    header->is_torn = journal->is_torn;
    journal_header_settle(header, copy->items + JOURNAL_HEADER_SIZE, journal->idle_since,
                          journal_company(journal));
}

/* At no moment may the file's header describe a window that the file does not have. */
void journal_flush(struct journal_writer *journal, const record_list *copy)
{
    struct journal_header header = *(const struct journal_header *)copy->items;
    header.committed = header.spilled;
    if (journal->flushed != header.spilled && !held_file_write(journal->file, &header, sizeof header, 0))
        return;
    journal->flushed = header.spilled;
    if (held_file_write(journal->file, copy->items + JOURNAL_HEADER_SIZE, copy->count - JOURNAL_HEADER_SIZE,
                        JOURNAL_HEADER_SIZE))
        held_file_write(journal->file, copy->items, sizeof header, 0);
}
