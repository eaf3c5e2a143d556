/* A journal is one thread's calls, written so that they survive SIGKILL at any instant.
 *
 * The file is a header, a window, and a log. Header and window are a shared mapping, so a store into them
 * belongs to the kernel at once. A full window is appended to the log and used again. */
#pragma once

#include <stdatomic.h>

#include "format/journal/record.h"
#include "format/support/map.h"

#define JOURNAL_MAGIC "mpijrnl\n"

enum {
    JOURNAL_HEADER_SIZE = 4096,
    JOURNAL_WINDOW_SIZE = 256 * 1024,
    JOURNAL_LOG_OFFSET = JOURNAL_HEADER_SIZE + JOURNAL_WINDOW_SIZE,
};

/* Turns the ticks in a rank's records into time of day. */
struct journal_clock {
    int64_t base_tick, base_nanoseconds;
    _Atomic uint64_t rate; /* nanoseconds in 2^32 ticks; refined as the run goes on */
};

struct journal_header {
    char magic[8];
    int32_t version, rank, ranks, thread;
    /* The log holds the stream's first `spilled` bytes, and the window those from there to `committed`. */
    _Atomic uint64_t spilled, committed;
    _Atomic uint64_t last_segment;
    struct journal_clock clock;
    _Atomic int64_t heartbeat; /* the last tick at which the process was known to live */
    uint64_t machine;          /* on which its lock is sure to be seen */
};

/* To be freed. */
char *journal_path(const char *folder, int rank, int thread);

static inline int64_t journal_clock_nanoseconds(const struct journal_clock *clock, int64_t tick)
{
    __int128 elapsed = ((__int128)tick - clock->base_tick) * (int64_t)(clock->rate & INT64_MAX) >> 32;
    return (int64_t)(clock->base_nanoseconds + elapsed);
}

struct journal_writer {
    struct journal_header *header;
    uint8_t *window;
    int descriptor;
    bool failed;
    size_t used;
    uint64_t spilled;
    int64_t last_time;
    uint64_t next_segment; /* the position at which one is due */
    uint64_t idle_since;   /* only polls in vain follow this position */
    struct map idle;       /* hash of a poll -> position of its trailer */
    record_list oversize;  /* a record too large for the window */
};

/* Where a record went. `body` is valid until the next one is written. */
struct journal_mark {
    uint64_t start, end;
    int64_t time_before;
    const uint8_t *body;
    size_t body_size;
};

/* Fails with errno EEXIST if the journal is there already. It stays locked for as long as it is open, which
 * is how others tell a live run from a dead one. */
bool journal_create(struct journal_writer *journal, const char *folder, int rank, int ranks, int thread,
                    const struct journal_clock *clock);
void journal_close(struct journal_writer *journal);

static inline uint64_t journal_position(const struct journal_writer *journal)
{
    return journal->spilled + journal->used;
}

/* After a failure, which sets `failed`, nothing more is written and the journal stays whole. */
struct journal_mark journal_write(struct journal_writer *journal, enum record_kind kind,
                                  const struct call *call, struct call_part part, int64_t time);

/* Ends a poll that found nothing. If the same poll has been made since the last call of any other kind, this
 * one is taken back and counted there. */
void journal_write_idle(struct journal_writer *journal, const struct journal_mark *enter,
                        const struct call *call, struct call_part results, int64_t time);

void journal_begin_segment(struct journal_writer *journal, int64_t calls_so_far, int64_t time);

struct journal_reader {
    struct journal_header header;
    struct record record; /* the current one, with its time from zero */
    bool live;
    char *path;
    uint8_t *file, *window;
    size_t file_size, window_size;
    struct decoder decoder;
};

/* Takes a view of the journal as it is now. Close it even if this fails. */
bool journal_open(struct journal_reader *journal, const char *path);
void journal_reader_close(struct journal_reader *journal);

/* False at the end, or with an error if journal_is_broken. */
bool journal_next(struct journal_reader *journal);

static inline bool journal_is_broken(const struct journal_reader *journal)
{
    return journal->decoder.broken;
}

/* Goes to the start of a segment, from where the journal can be read without what came before. */
bool journal_seek(struct journal_reader *journal, uint64_t position);
