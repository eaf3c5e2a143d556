#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "format/journal/journal.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/process.h"
#include "format/support/text.h"
#include "format/version.h"

char *journal_path(const char *folder, int rank, int thread)
{
    return text_format("%s/%d.%d.journal", folder, rank, thread);
}

/* Writing past the limit would raise SIGXFSZ in the application. */
static bool within_size_limit(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

/* The blocks are allocated first, since a store into a hole on a full disk is a SIGBUS. */
static void *map_new_file(int descriptor)
{
    if (!within_size_limit(JOURNAL_LOG_OFFSET) ||
        (errno = posix_fallocate(descriptor, 0, JOURNAL_LOG_OFFSET)))
        return MAP_FAILED;
    return mmap(NULL, JOURNAL_LOG_OFFSET, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
}

bool journal_create(struct journal_writer *journal, const char *folder, int rank, int ranks, int thread,
                    const struct journal_clock *clock)
{
    SCOPED char *path = journal_path(folder, rank, thread);
    SCOPED char *draft = text_format("%s.draft", path);
    errno = EEXIST;
    int descriptor = file_exists(path) ? -1 : open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail("cannot create %s: %m", path);
    fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    struct journal_header *header = map_new_file(descriptor);
    if (header == MAP_FAILED) {
        error_set("cannot write %s: %m", path);
        close(descriptor);
        unlink(draft);
        return false;
    }
    memcpy(header->magic, JOURNAL_MAGIC, sizeof header->magic);
    header->version = FORMAT_VERSION;
    header->rank = rank;
    header->ranks = ranks;
    header->thread = thread;
    header->clock = *clock;
    header->heartbeat = clock->base_tick;
    header->machine = this_machine();
    *journal =
        (struct journal_writer){header, (uint8_t *)header + JOURNAL_HEADER_SIZE, .descriptor = descriptor};
    if (file_move(draft, path))
        return true;
    journal_close(journal);
    return false;
}

void journal_close(struct journal_writer *journal)
{
    if (journal->header) {
        munmap(journal->header, JOURNAL_LOG_OFFSET);
        close(journal->descriptor);
    }
    map_clear(&journal->idle, NULL);
    free(journal->oversize.items);
    *journal = (struct journal_writer){.failed = true};
}

static void commit(struct journal_writer *journal)
{
    atomic_store_explicit(&journal->header->committed, journal_position(journal), memory_order_release);
}

static __attribute__((cold)) void append_to_log(struct journal_writer *journal, const uint8_t *bytes,
                                                size_t size)
{
    uint64_t offset = JOURNAL_LOG_OFFSET + journal->spilled;
    if (journal->failed)
        return;
    if (!within_size_limit(offset + size) || !file_write_at(journal->descriptor, bytes, size, offset)) {
        error_set("cannot write the journal: %m");
        journal->failed = true;
        return;
    }
    journal->spilled += size;
    journal->used = 0;
    journal->idle_since = journal->spilled;
    map_clear(&journal->idle, NULL);
    atomic_store(&journal->header->spilled, journal->spilled);
    commit(journal);
}

static __attribute__((cold)) uint8_t *make_room(struct journal_writer *journal, size_t room)
{
    append_to_log(journal, journal->window, journal->used);
    if (room <= JOURNAL_WINDOW_SIZE && !journal->failed)
        return journal->window;
    array_reserve(&journal->oversize, room);
    return journal->oversize.items;
}

struct journal_mark journal_write(struct journal_writer *journal, enum record_kind kind,
                                  const struct call *call, struct call_part part, int64_t time)
{
    size_t room = record_room_needed(call, part);
    bool fits = room <= JOURNAL_WINDOW_SIZE - journal->used && !journal->failed;
    uint8_t *start = fits ? journal->window + journal->used : make_room(journal, room);
    uint8_t *end = record_put_body(start, kind, call, part);
    struct journal_mark mark = {journal_position(journal), 0, journal->last_time, start,
                                (size_t)(end - start)};
    end = codec_put_number(end, kind == RECORD_SEGMENT ? time : time - journal->last_time);
    if (kind == RECORD_IDLE)
        end = mempcpy(end, &(struct idle_trailer){0, time}, sizeof(struct idle_trailer));
    journal->last_time = time;
    if (start == journal->oversize.items) {
        append_to_log(journal, start, (size_t)(end - start));
    } else {
        journal->used += (size_t)(end - start);
        commit(journal);
    }
    mark.end = journal_position(journal);
    if (kind == RECORD_LEAVE || kind == RECORD_SEGMENT)
        journal->idle_since = mark.end;
    return mark;
}

void journal_write_idle(struct journal_writer *journal, const struct journal_mark *enter,
                        const struct call *call, struct call_part results, int64_t time)
{
    if (enter->end != journal_position(journal) || enter->start < journal->spilled || journal->failed) {
        journal_write(journal, RECORD_LEAVE, call, results, time);
        return;
    }
    uint64_t key = hash_bytes(enter->body, enter->body_size);
    int64_t earlier = map_get_index(&journal->idle, key);
    if (earlier < (int64_t)journal->idle_since) {
        uint64_t end = journal_write(journal, RECORD_IDLE, call, results, time).end;
        map_put_index(&journal->idle, key, end - sizeof(struct idle_trailer));
        return;
    }
    /* Counted before it is taken back: a kill in between may show the poll twice, but never loses it. */
    uint8_t *stored = journal->window + ((uint64_t)earlier - journal->spilled);
    struct idle_trailer trailer;
    memcpy(&trailer, stored, sizeof trailer);
    memcpy(stored, &(struct idle_trailer){trailer.repeats + 1, time}, sizeof trailer);
    journal->used = enter->start - journal->spilled;
    journal->last_time = enter->time_before;
    commit(journal);
}

void journal_begin_segment(struct journal_writer *journal, int64_t calls_so_far, int64_t time)
{
    struct call segment = {0};
    call_append(&segment, F_WORDS, (int64_t)journal->header->last_segment);
    call_append(&segment, F_WORDS, calls_so_far);
    uint64_t start = journal_write(journal, RECORD_SEGMENT, &segment, (struct call_part){0}, time).start;
    if (!journal->failed)
        journal->header->last_segment = start;
    call_release(&segment);
}
