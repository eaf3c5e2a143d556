#include "format/journal/ring.h"

#include <stdlib.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/text.h"

enum {
    SEGMENT_BYTES = 1 << 20,
    SEGMENTS_IN_CAP = 8,
    COMPRESSION_LEVEL = 1,
    SPARED_PART = 8, /* less than payloads spare, so that those give way first */
};

struct ring *ring_new(struct journal_header *header, struct held_file *file, uint64_t first)
{
    struct ring *ring = NEW(struct ring);
    *ring = (struct ring){
        PTHREAD_MUTEX_INITIALIZER, header, growth_begin(file, SPARED_PART), first, first, first};
    return ring;
}

void ring_free(struct ring *ring)
{
    compressor_release(&ring->compressor);
    free(ring->guarded.items);
    free(ring->frame.items);
    free(ring->shortage);
    free(ring);
}

static bool is_guarded(const struct ring *ring, uint64_t offset, uint64_t end)
{
    array_each (block, &ring->guarded)
        if (block->offset < end && offset < block->end)
            return true;
    return false;
}

static void note_shortage(struct ring *ring)
{
    if (!ring->shortage)
        ring->shortage = text_copy(error_message());
}

static bool is_past_cap(const struct ring *ring, uint64_t end)
{
    return ring->cap && end + ring->beside > ring->cap;
}

static bool must_go_round(struct ring *ring, uint64_t size)
{
    uint64_t end = ring->next + size;
    if (is_past_cap(ring, end))
        return true;
    if (end <= ring->end || growth_allows(&ring->growth, ring->end, end - ring->end))
        return false;
    note_shortage(ring);
    return true;
}

static bool go_round(struct ring *ring, uint64_t size)
{
    if (ring->next == ring->first || is_guarded(ring, ring->first, ring->first + size))
        return false;
    /* New threads, or a segment that did not fit, have taken the rank past its cap. */
    if (is_past_cap(ring, ring->end) && !is_guarded(ring, ring->next, ring->end) &&
        ftruncate(held_file_descriptor(ring->growth.file), (off_t)ring->next) == 0)
        ring->end = ring->next;
    ring->next = ring->first;
    ring->has_lost = true;
    return true;
}

static bool write_block(struct ring *ring, struct block_header *block, const uint8_t *bytes)
{
    uint64_t size = sizeof *block + block->stored_size;
    if (is_guarded(ring, ring->next, ring->next + size))
        ring->next = ring->end;
    block->flags |= ring->has_lost ? BLOCK_FOLLOWS_LOSS : 0;
    block->check = block_header_check(block);
    return growth_is_within_limit(ring->next + size) &&
           held_file_write(ring->growth.file, block, sizeof *block, ring->next) &&
           held_file_write(ring->growth.file, bytes, block->stored_size, ring->next + sizeof *block);
}

/* A quota shows only when a write fails. */
static bool store(struct ring *ring, struct block_header *block, const uint8_t *bytes)
{
    uint64_t size = sizeof *block + block->stored_size;
    if (must_go_round(ring, size))
        go_round(ring, size);
    if (!write_block(ring, block, bytes)) {
        if (!go_round(ring, size))
            return false;
        note_shortage(ring);
        if (!write_block(ring, block, bytes))
            return false;
    }
    ring->header->newest_block = ring->newest = ring->next;
    ring->next += size;
    ring->end = MAX(ring->end, ring->next);
    ring->serial++;
    return true;
}

static void follow_segments(struct ring *ring, const struct block_header *block)
{
    if (block->flags & BLOCK_MARKS_SEGMENT) {
        for (; ring->current_segment; ring->current_segment--)
            array_remove(&ring->guarded, 0);
        ring->current_segment = ring->guarded.count;
        ring->segment_bytes = 0;
    }
    *array_push(&ring->guarded) = (struct extent){ring->newest, ring->next};
    ring->segment_bytes += block->size;
    uint64_t usual = ring->cap ? MIN(ring->cap / SEGMENTS_IN_CAP, SEGMENT_BYTES) : SEGMENT_BYTES;
    ring->segment_is_due =
        ring->segment_bytes + JOURNAL_WINDOW_SIZE / 2 >= MAX(usual, ring->least_segment_bytes) && block->size;
}

/* That takes the application's time, so it is done only where room is short. */
static const uint8_t *compress(struct ring *ring, struct block_header *block, const uint8_t *bytes)
{
    block->stored_size = block->size;
    if (!block->size || (!ring->cap && !ring->shortage))
        return bytes;
    array_reserve(&ring->frame, block->size);
    size_t size = compressor_pack(&ring->compressor, ring->frame.items, block->size - 1, bytes, block->size,
                                  COMPRESSION_LEVEL);
    block->stored_size = size ? size : block->size;
    return size ? ring->frame.items : bytes;
}

bool ring_add(struct ring *ring, struct block_header block, const uint8_t *bytes)
{
    int cancel_state; /* a thread that was cancelled in a write would take the lock with it */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&ring->lock);
    bytes = compress(ring, &block, bytes);
    block.contents_check = hash_bytes(bytes, block.stored_size);
    block.serial = ring->serial;
    block.previous = ring->newest;
    bool stored = store(ring, &block, bytes);
    if (stored)
        follow_segments(ring, &block);
    pthread_mutex_unlock(&ring->lock);
    pthread_setcancelstate(cancel_state, NULL);
    return stored;
}

void ring_start_over(struct ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    ring->newest = 0;
    ring->serial++;
    ring->has_lost = true;
    pthread_mutex_unlock(&ring->lock);
}
