/* Finding the blocks of a rank's log, from the newest back. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/journal/reader.h"
#include "format/support/error.h"

/* No call has so large a record. */
#define LARGEST_BLOCK (UINT64_C(1) << 30)

static bool read_header(const struct journal_log *log, uint64_t offset, struct stored_block *block)
{
    struct block_header *header = &block->header;
    *block = (struct stored_block){.offset = offset};
    return offset >= JOURNAL_PREAMBLE_OFFSET && offset < INT64_MAX / 2 &&
           pread(log->owner->descriptor, header, sizeof *header, (off_t)offset) == sizeof *header &&
           header->check == block_header_check(header) && header->stored_size <= header->size &&
           header->size <= LARGEST_BLOCK;
}

const uint8_t *journal_log_fetch(const struct journal_log *log, const struct stored_block *block,
                                 record_list *room)
{
    size_t size = block->header.stored_size;
    struct stat file;
    if (block->bytes)
        return block->bytes;
    if (size > JOURNAL_WINDOW_SIZE &&
        (fstat(log->owner->descriptor, &file) != 0 || size > (size_t)file.st_size))
        return NULL;
    array_reserve(room, size);
    return pread(log->owner->descriptor, room->items, size, (off_t)(block->offset + sizeof block->header)) ==
                       (ssize_t)size &&
                   hash_bytes(room->items, size) == block->header.contents_check
               ? room->items
               : NULL;
}

static bool read_whole(const struct journal_log *log, uint64_t offset, struct stored_block *block)
{
    record_list room = {0};
    bool is_whole = read_header(log, offset, block) && journal_log_fetch(log, block, &room);
    free(room.items);
    return is_whole;
}

static bool read_successor(const struct journal_log *log, uint64_t offset, struct stored_block *newest)
{
    struct stored_block next;
    if (!read_whole(log, offset, &next) || next.header.serial != newest->header.serial + 1)
        return false;
    *newest = next;
    return true;
}

/* The header may be behind the log, if it was not mapped; or ahead of it, if the node was lost. */
static bool find_newest(struct journal_log *log, struct stored_block *newest)
{
    struct journal_header header = log->owner->header;
    uint64_t first = JOURNAL_PREAMBLE_OFFSET + header.preamble_size;
    if (log->owner->live && pread(log->owner->descriptor, &header, sizeof header, 0) != sizeof header)
        return false;
    bool is_named = read_whole(log, header.newest_block, newest);
    log->stops_early = header.newest_block && !is_named;
    if (!is_named && !read_whole(log, first, newest))
        return false;
    while (
        !(log->owner->live && is_named) &&
        (read_successor(log, newest->offset + sizeof newest->header + newest->header.stored_size, newest) ||
         read_successor(log, first, newest)))
        ;
    return true;
}

/* A running rank that goes round overtakes whoever reads from the oldest block on. */
static bool save(const struct journal_log *log, struct stored_block *block)
{
    record_list room = {0};
    block->bytes = (uint8_t *)journal_log_fetch(log, block, &room);
    if (!block->bytes)
        free(room.items);
    return block->bytes;
}

/* Returns how many of the blocks that it adds are of use. */
static size_t walk_back(struct journal_log *log, struct stored_block block, int64_t last)
{
    bool saves = log->owner->live && block.header.flags & BLOCK_FOLLOWS_LOSS;
    const struct block_header *header = &block.header;
    int64_t latest_steps = -1;
    size_t up_to_mark = 0;
    log->lacks_beginning = true;
    for (uint64_t serial = header->serial; header->serial == serial && (!saves || save(log, &block));
         serial--) {
        *array_push(&log->blocks) = block;
        if (!serial) {
            log->lacks_beginning = false;
            return log->blocks.count;
        }
        if (header->flags & BLOCK_MARKS_SEGMENT) {
            up_to_mark = log->blocks.count;
            latest_steps = MAX(latest_steps, header->steps);
            if (last && (uint64_t)latest_steps - (uint64_t)header->steps >= (uint64_t)last)
                return up_to_mark;
        }
        if (!read_header(log, header->previous, &block))
            break;
    }
    return log->blocks.count && log->blocks.items->header.flags & BLOCK_FOLLOWS_LOSS ? up_to_mark : 0;
}

static bool find_blocks(struct journal_log *log, int64_t last)
{
    struct stored_block newest;
    if (!find_newest(log, &newest))
        return true;
    size_t count = walk_back(log, newest, last);
    while (log->blocks.count > count)
        free(log->blocks.items[--log->blocks.count].bytes);
    for (size_t i = 0; i < count / 2; i++) {
        struct stored_block later = log->blocks.items[i];
        log->blocks.items[i] = log->blocks.items[count - 1 - i];
        log->blocks.items[count - 1 - i] = later;
    }
    array_each (block, &log->blocks)
        log->bytes += block->header.size;
    return count;
}

bool journal_log_open(struct journal_log *log, const struct journal_reader *owner, int64_t last)
{
    enum { ATTEMPTS = 8 }; /* we may be descheduled for as long as a running rank takes to go round */
    *log = (struct journal_log){owner};
    for (int attempt = 0; attempt < (owner->live ? ATTEMPTS : 1); attempt++)
        if (owner->header.version < 3 || find_blocks(log, last))
            return true;
    return fail(owner->live ? "%s changes faster than it can be read" : "%s is damaged", owner->path);
}

void journal_log_release(struct journal_log *log)
{
    array_each (block, &log->blocks)
        free(block->bytes);
    free(log->blocks.items);
}
