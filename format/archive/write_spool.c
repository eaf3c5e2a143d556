#include "format/archive/write_spool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/journal/record.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/text.h"

enum { BLOCK_SIZE = 32 << 10, HEAD_NUMBERS = 5 };

struct block {
    uint64_t offset;
    size_t size;
};

struct spooled_rank {
    ARRAY(struct block) blocks;
    record_list latest;
};

struct spool {
    const char *folder;
    int descriptor, rank_count;
    uint64_t size;
    struct spooled_rank *ranks;
    const struct function *functions[FUNCTION_COUNT]; /* as the trace's version has them */
};

struct spool *spool_new(const char *folder, int ranks)
{
    struct spool *spool = NEW(struct spool);
    *spool = (struct spool){folder, -1, ranks, .ranks = NEW_ARRAY(struct spooled_rank, ranks)};
    return spool;
}

void spool_free(struct spool *spool)
{
    for (int rank = 0; rank < spool->rank_count; rank++) {
        free(spool->ranks[rank].blocks.items);
        free(spool->ranks[rank].latest.items);
    }
    if (spool->descriptor >= 0)
        close(spool->descriptor);
    free(spool->ranks);
    free(spool);
}

static bool spill(struct spool *spool, struct spooled_rank *rank)
{
    if (spool->descriptor < 0) {
        SCOPED char *path = text_format("%s/spool-XXXXXX", spool->folder);
        spool->descriptor = mkostemp(path, O_CLOEXEC);
        if (spool->descriptor < 0)
            return fail("cannot write in %s: %m", spool->folder);
        unlink(path);
    }
    if (!file_write_at(spool->descriptor, rank->latest.items, rank->latest.count, spool->size))
        return fail("cannot write in %s: %s", spool->folder, error_message());
    *array_push(&rank->blocks) = (struct block){spool->size, rank->latest.count};
    spool->size += rank->latest.count;
    rank->latest.count = 0;
    return true;
}

bool spool_add(struct spool *spool, const struct call *call)
{
    struct spooled_rank *rank = &spool->ranks[call->rank];
    const int64_t head[HEAD_NUMBERS] = {function_id(call->function), call->thread, call->depth, call->entered,
                                        call->left};
    spool->functions[function_id(call->function)] = call->function;
    array_reserve(&rank->latest, rank->latest.count + LENGTH_OF(head) * NUMBER_ROOM +
                                     codec_room_needed(call, (struct call_part){0}));
    uint8_t *to = rank->latest.items + rank->latest.count;
    for (size_t i = 0; i < LENGTH_OF(head); i++)
        to = codec_put_number(to, head[i]);
    rank->latest.count = (size_t)(codec_put_call(to, call, (struct call_part){0}) - rank->latest.items);
    return rank->latest.count < BLOCK_SIZE || spill(spool, rank);
}

static bool read_block(const struct spool *spool, const record_list *block, struct call *call,
                       call_taker *take, void *context)
{
    if (!block->count)
        return true;
    for (struct decoder from = {block->items, block->items + block->count}; from.at < from.end;) {
        call_reset(call, spool->functions[codec_get_number(&from)]);
        call->thread = (int)codec_get_number(&from);
        call->depth = (int)codec_get_number(&from);
        call->entered = codec_get_number(&from);
        call->left = codec_get_number(&from);
        codec_get_call(&from, call);
        if (!take(context, call))
            return false;
    }
    return !process_interruption() || fail("interrupted");
}

static bool fetch(const struct spool *spool, struct block place, record_list *block)
{
    array_reserve(block, place.size);
    for (block->count = 0; block->count < place.size;) {
        ssize_t got = pread(spool->descriptor, block->items + block->count, place.size - block->count,
                            (off_t)(place.offset + block->count));
        if (got <= 0)
            return fail("cannot read back what was written in %s: %m", spool->folder);
        block->count += (size_t)got;
    }
    return true;
}

bool spool_read(struct spool *spool, int rank, call_taker *take, void *context)
{
    struct call call = {.rank = rank};
    record_list block = {0};
    bool read = true;
    array_each (place, &spool->ranks[rank].blocks)
        read = read && fetch(spool, *place, &block) && read_block(spool, &block, &call, take, context);
    read = read && read_block(spool, &spool->ranks[rank].latest, &call, take, context);
    free(block.items);
    call_release(&call);
    return read;
}
