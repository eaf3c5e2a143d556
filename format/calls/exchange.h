/* Which memory a call reads and which it writes. The recorder hashes these buffers, and the engine fills and
 * checks them. */
#pragma once

#include "format/calls/vantage.h"
#include "format/datatype/datatype.h"

/* Nothing, one block, or a block for each peer. */
struct buffer {
    struct block first;
    struct block *blocks; /* NULL if each block is like the first and follows the one before */
    int count;
    bool per_peer;
};

static inline struct block buffer_block(const struct buffer *buffer, int index)
{
    if (buffer->blocks)
        return buffer->blocks[index];
    struct block block = buffer->first;
    block.address += index * block.count * block.type->extent;
    return block;
}

/* False may also mean that it would take long to tell. */
static inline bool buffers_are_same(const struct buffer *one, const struct buffer *other)
{
    return !one->blocks && !other->blocks && one->count == other->count &&
           one->first.address == other->first.address && one->first.count == other->first.count &&
           one->first.type == other->first.type;
}

int64_t buffer_bytes(const struct buffer *buffer);
struct span buffer_span(const struct buffer *buffer);

/* How many bytes are sent before the one at `address`. All of them, if it is not found. */
int64_t buffer_bytes_before(const struct buffer *buffer, int64_t address);

void buffer_walk(const struct buffer *buffer, run_visitor *visit, void *context);

/* Like block_survey, with SURVEY_EFFORT. */
bool buffer_survey(const struct buffer *buffer, run_visitor *visit, void *context);

struct exchange {
    struct buffer send, receive;
    bool in_place;         /* `send` and `receive` share memory by design */
    bool result_undefined; /* the library may write anything into `receive` */
    int64_t first_item;    /* which item of a reduction's result comes first in `receive` */
};

/* Fails if the arguments are invalid or use an unknown datatype. The exchange holds its datatypes until it
 * is released, which a failed one needs too. */
bool exchange_of_call(struct exchange *exchange, const struct call *call, const type_table *types,
                      const struct vantage *vantage);
void exchange_copy(struct exchange *to, const struct exchange *from);
void exchange_release(struct exchange *exchange);

/* Whether it may be copied and dropped like a number. */
bool exchange_holds_nothing(const struct exchange *exchange);

/* What a block's hash adds to the hash of a buffer with a block for each peer. The key is the same at both
 * ends, so the sums over all ranks agree if the data arrived. */
uint64_t exchange_hash_term(uint64_t block_hash, enum family family, int source, int destination);

/* The hash of one of the buffers, which must be in this process. */
uint64_t exchange_hash(const struct exchange *exchange, const struct function *function,
                       const struct vantage *vantage, bool sending);
