/* Writing a rank's log. Each block points to the one before, so readers find for themselves how far back the
 * log still goes, and blocks may be put anywhere. */
#pragma once

#include <pthread.h>

#include "format/journal/layout.h"
#include "format/support/compressor.h"
#include "format/support/growth.h"

struct extent {
    uint64_t offset, end;
};

struct ring {
    pthread_mutex_t lock; /* a rank's threads share it */
    struct journal_header *header;
    struct growth growth;
    uint64_t first, next, end; /* offsets: of the log, of the next block, and of the file's end */
    uint64_t serial, newest;
    _Atomic uint64_t cap, beside; /* on all the rank's journals, or 0; and the size of the others */
    bool has_lost;
    char *_Atomic shortage; /* why it first could not grow, other than by the cap */

    /* The blocks of the last two segments are never written over. */
    ARRAY(struct extent) guarded;
    size_t current_segment;
    uint64_t segment_bytes, least_segment_bytes;
    _Atomic bool segment_is_due;

    struct compressor compressor;
    record_list frame;
};

struct ring *ring_new(struct journal_header *header, struct held_file *file, uint64_t first);
void ring_free(struct ring *ring);

/* Fills in the rest of the header. */
bool ring_add(struct ring *ring, struct block_header block, const uint8_t *bytes);

/* After a gap: makes the next block the first. */
void ring_start_over(struct ring *ring);
