/* A journal is one thread's calls, written so that they survive SIGKILL at any instant.
 *
 * Its file has a header and a window. These are a shared mapping, so a store into them belongs to the kernel
 * at once. A full window becomes a block of the rank's log, and is used again. The log is in the first
 * thread's file, after a preamble. Where it may not grow, new blocks take the place of the oldest. */
#pragma once

#include <stdatomic.h>

#include "format/journal/record.h"
#include "format/support/hash.h"

#define JOURNAL_MAGIC "mpijrnl\n"

enum {
    JOURNAL_HEADER_SIZE = 4096,
    JOURNAL_WINDOW_SIZE = 256 * 1024,
    JOURNAL_PREAMBLE_OFFSET = JOURNAL_HEADER_SIZE + JOURNAL_WINDOW_SIZE,
};

_Static_assert(JOURNAL_WINDOW_SIZE <= 1 << SOON_OFFSET_BITS, "an AGAIN can refer to all of a window");

/* Turns the ticks in a rank's records into time of day. */
struct journal_clock {
    int64_t base_tick, base_nanoseconds; /* as MPI was started */
    _Atomic uint64_t rate;               /* nanoseconds in 2^32 ticks; refined as the run goes on */
};

/* The rank's other files, so that they can be missed. Only the first thread's journal knows them. */
struct company {
    int32_t threads;       /* whose journals there are, or 0 if there is only this one */
    int32_t left_evidence; /* of its death */
};

/* What changes in a journal, as it was at one moment. The window's bytes from `start` to `end` were final. */
struct settlement {
    int64_t heartbeat;
    uint64_t rate;
    struct company company;
    uint64_t start, end, window_check;
};

struct journal_header {
    char magic[8];
    int32_t version, rank, ranks, thread;
    /* The thread's first `spilled` bytes have left the window, which holds those from there to `committed`.
     */
    _Atomic uint64_t spilled, committed;
    _Atomic uint64_t newest_block; /* its offset, or 0 */
    struct journal_clock clock;
    _Atomic int64_t heartbeat; /* the last tick at which the process was known to live */
    uint64_t machine;          /* on which its lock is sure to be seen */
    uint64_t preamble_size;
    int64_t started;          /* the tick at which MPI had started */
    _Atomic uint64_t is_torn; /* records are missing from the end */

    /* All of this is 0 before version 3. */
    uint64_t run; /* the same on all ranks of a job */
    uint64_t preamble_check, check;
    _Atomic uint64_t tally; /* `committed`, plus the journal_tally of each record in the window */
    /* They are written in turn, and the check says which counts, so that a kill never leaves half of one. */
    _Atomic uint64_t settlement_check;
    struct settlement settlements[2];
};

/* header.c. Of the parts that never change. */
uint64_t journal_header_check(const struct journal_header *header);

/* NULL if the header is damaged. */
const struct settlement *journal_header_settlement(const struct journal_header *header);

/* The window may be in use, as long as its bytes before `end` stay as they are until it is spilled. */
void journal_header_settle(struct journal_header *header, const uint8_t *window, uint64_t end,
                           struct company company);

/* Hashing each record would cost too much. This sum guards what messages are paired and compared by. */
static inline uint64_t journal_tally_event(const struct event *event)
{
    return (uint64_t)event->kind + (uint64_t)event->request + (uint64_t)event->comm + (uint64_t)event->peer +
           (uint64_t)event->tag + (uint64_t)event->bytes + (uint64_t)event->hash;
}

static inline uint64_t journal_tally(const struct call *call, size_t first_event)
{
    uint64_t sum = 0;
    for (size_t i = first_event; i < call->events.count; i++)
        sum += journal_tally_event(&call->events.items[i]);
    return sum;
}

enum block_flag {
    BLOCK_MARKS_SEGMENT = 1 << 0, /* it is empty, and the thread's next begins with a snapshot */
    BLOCK_FOLLOWS_LOSS = 1 << 1,  /* the log's first block may be gone */
};

/* Followed by a window's bytes, as a zstd frame if that is shorter. */
struct block_header {
    uint64_t check, contents_check;
    uint64_t serial, previous; /* the offset of the block before, or 0 */
    uint64_t position;         /* of its first byte among the thread's */
    uint64_t size, stored_size;
    int64_t tick,
        steps; /* of a mark: when it was made, and the rank's calls until then but for polls in vain */
    int32_t thread;
    uint32_t flags;
};

static inline uint64_t block_header_check(const struct block_header *block)
{
    return hash_bytes(&block->contents_check, sizeof *block - sizeof block->check);
}

/* To be freed. */
char *journal_path(const char *folder, int rank, int thread);

static inline int64_t journal_clock_nanoseconds(const struct journal_clock *clock, int64_t tick)
{
    __int128 elapsed = ((__int128)tick - clock->base_tick) * (int64_t)(clock->rate & INT64_MAX) >> 32;
    return (int64_t)(clock->base_nanoseconds + elapsed);
}
