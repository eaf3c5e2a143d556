/* Reading a rank's journals, which it may still be writing. */
#pragma once

#include "format/journal/block_reader.h"
#include "format/journal/layout.h"

struct stored_block {
    struct block_header header;
    uint64_t offset;
    uint8_t *bytes; /* NULL unless they had to be saved from being written over */
};

/* The part of a rank's log that is to be read, oldest first. */
struct journal_log {
    const struct journal_reader *owner;
    ARRAY(struct stored_block) blocks;
    uint64_t bytes;       /* of their contents */
    bool lacks_beginning; /* the first block then marks a segment */
    bool stops_early;     /* the header speaks of a block that is not there */
};

struct journal_reader {
    struct journal_header header;
    struct record *record; /* the current one, with its time from zero; NULL at the end */
    int64_t time;
    bool live;
    bool stops_early; /* records are missing from its end */
    uint64_t bytes_read;
    char *path;
    int descriptor;
    uint8_t *file, *window;
    size_t file_size, window_size;

    const struct journal_log *log;
    size_t next_block;
    uint64_t position; /* where the last block ended; 0 before the first */
    struct settlement settlement;
    bool in_window;
    record_list stored, unpacked;
    struct block_reader block;
};

/* Takes a view of the header and the window as they are now. What fails its check in the window is left out,
 * and the journal then stops early. Close it even if this fails. */
bool journal_open(struct journal_reader *journal, const char *path);
void journal_reader_close(struct journal_reader *journal);

/* The preamble comes first. The blocks are those of `log`, which must be set by then. False at the end, or
 * with an error if journal_is_broken. */
bool journal_next(struct journal_reader *journal);

static inline bool journal_is_broken(const struct journal_reader *journal)
{
    return journal->block.from.broken;
}

/* log.c. Finds the blocks that the first thread's file still has; or, unless `last` is 0, the segments that
 * hold so many calls. Open all journals of the rank first. Release it even if this fails. */
bool journal_log_open(struct journal_log *log, const struct journal_reader *owner, int64_t last);
void journal_log_release(struct journal_log *log);

/* Its stored bytes, in `room` if need be. NULL if they are not as they were written. */
const uint8_t *journal_log_fetch(const struct journal_log *log, const struct stored_block *block,
                                 record_list *room);
