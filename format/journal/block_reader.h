/* Reading the records of a block or a window, where one may stand for an earlier one. */
#pragma once

#include "format/journal/record.h"

enum { MODEL_SLOT_BITS = 7 };

/* A zeroed one is at its end. */
struct block_reader {
    struct decoder from;
    const uint8_t *start;
    uint64_t blocks; /* begun so far */
    struct record own;
    struct decoded_model *models[1 << MODEL_SLOT_BITS];
};

void block_reader_begin(struct block_reader *reader, const uint8_t *bytes, size_t size);
void block_reader_release(struct block_reader *reader);

/* NULL at the end, or with `from.broken` set. The record lasts until the next is read. A change to its fields
 * may show in later ones like it. */
struct record *block_reader_next(struct block_reader *reader);
