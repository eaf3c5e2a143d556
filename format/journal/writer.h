/* Writing a thread's journal. */
#pragma once

#include "format/journal/ring.h"
#include "format/support/map.h"

/* What the header and the window are. */
enum backing {
    BACKING_MAPPED,
    BACKING_CHANGING,
    BACKING_PLAIN, /* memory, which reaches the file only by journal_flush */
};

struct journal_writer {
    struct journal_header *header;
    uint8_t *window;
    struct ring *ring; /* the first thread's owns it */
    struct held_file *file;
    bool failed;
    size_t used;
    uint64_t spilled;
    _Atomic uint64_t committed;
    int64_t last_time;
    uint64_t tally;              /* of the records in the window */
    _Atomic uint64_t idle_since; /* only polls follow this position, and nothing before it changes */
    struct map idle;             /* hash of a poll -> position of its trailer */
    record_list oversize;        /* a record too large for the window */

    struct journal_header first_header;
    _Atomic enum backing backing;
    _Atomic bool is_torn; /* the window's contents were lost, and nothing counts until the next segment */
    uint64_t flushed;     /* `spilled`, as the file has it */
    atomic_flag is_settling;
    _Atomic int threads; /* as in struct company */
    _Atomic bool left_evidence;
};

/* Where a record went. */
struct journal_mark {
    uint64_t start, end;
};

/* The ENTER of a poll. Free its body when done. */
struct journal_poll {
    record_list body;
    struct journal_mark mark;
    int64_t time_before;
    int64_t trailer; /* the position of that in which it was last counted, or -1 */
};

/* A record that later ones may refer to, for as long as it is in the window. */
struct journal_model {
    uint64_t start, end; /* the end is 0 if there is none */
    bool makes_request;
    struct event event; /* of no kind if it has none */
};

static inline uint64_t journal_position(const struct journal_writer *journal)
{
    return journal->spilled + journal->used;
}

static inline struct company journal_company(const struct journal_writer *journal)
{
    return (struct company){journal->threads, journal->left_evidence};
}

/* writer_file.c. `header` gives the rank, the number of ranks, the clock and the start. Fails with errno
 * EEXIST if the journal is there already. It stays locked for as long as it is open, which is how others tell
 * a live run from a dead one. */
bool journal_create(struct journal_writer *journal, const char *folder, struct journal_header header,
                    const record_list *preamble);
bool journal_create_for_thread(struct journal_writer *journal, const char *folder, int thread,
                               struct journal_writer *first);
void journal_close(struct journal_writer *journal);

/* Closes it in a forked child, which leaves the file alone. */
void journal_abandon(struct journal_writer *journal);

/* For a signal handler. If a fault is in the journal's mapping, puts memory in its place and returns true. */
bool journal_rescue(struct journal_writer *journal, const void *address);

/* Where the backing is plain. The first needs the journal to hold still, and the second does not. */
void journal_copy_window(const struct journal_writer *journal, record_list *copy);
void journal_flush(struct journal_writer *journal, const record_list *copy);

/* writer.c. After a failure, which sets `failed`, nothing more is written and the journal stays whole. */
struct journal_mark journal_write(struct journal_writer *journal, enum record_kind kind,
                                  const struct call *call, struct call_part part, int64_t time);

/* For an ENTER or a LEAVE, not of a poll, that has the same function and fields as the model, but for a new
 * request. It is written briefly if its event is alike too, and else becomes the model. */
void journal_write_like(struct journal_writer *journal, struct journal_model *model, enum record_kind kind,
                        const struct call *call, struct call_part part, int64_t time);

/* Begins a poll. The caller may know that it has the same arguments as the last one that `poll` was used for.
 */
void journal_write_poll(struct journal_writer *journal, struct journal_poll *poll, const struct call *call,
                        bool is_same, int64_t time);

/* Ends a poll that found nothing. If the same poll has been made since the last call of any other kind, this
 * one is taken back and counted there. */
void journal_write_idle(struct journal_writer *journal, struct journal_poll *poll, const struct call *call,
                        struct call_part results, int64_t time);

/* Puts the heartbeat, the clock's rate and a check of the window so far on record. Any thread may do that,
 * and so may a signal handler. */
void journal_settle(struct journal_writer *journal);

static inline bool journal_wants_segment(const struct journal_writer *journal)
{
    return atomic_load_explicit(&journal->ring->segment_is_due, memory_order_relaxed) ||
           atomic_load_explicit(&journal->is_torn, memory_order_relaxed);
}

/* The snapshot goes between these two. `steps` counts the rank's calls but for polls in vain. */
void journal_begin_segment(struct journal_writer *journal, int64_t calls, int64_t steps, int64_t time);
void journal_end_snapshot(struct journal_writer *journal, uint64_t size);
