/* Making up payloads and checking them. A byte is a function of a seed and its recorded address, so sends
 * that share memory agree, and a receiver can work out what was sent from the sender's type map alone. */
#include <stdlib.h>

#include "format/match/matcher.h"
#include "replayer/contents.h"
#include "replayer/engine/engine.h"

enum { PROGRESS_BYTES = 1 << 24 };

struct generation {
    uint64_t seed;
    int64_t shift;
    uint8_t *to; /* NULL to write in place */
};

static void generate_runs(void *context, struct runs runs)
{
    struct generation *generation = context;
    for (int64_t i = 0; i < runs.count; i++, runs.address += runs.stride) {
        contents_pattern(generation->to ? generation->to : (uint8_t *)runs.address,
                         runs.address - generation->shift, runs.length, generation->seed);
        generation->to = generation->to ? generation->to + runs.length : NULL;
    }
}

void payload_fill(struct block block, int64_t bytes, int64_t shift, uint64_t seed)
{
    for (int64_t offset = 0; offset < bytes; offset += PROGRESS_BYTES) {
        block_walk(block, offset, MIN(PROGRESS_BYTES, bytes - offset), generate_runs,
                   &(struct generation){seed, shift, NULL});
        engine_show_progress();
    }
}

void payload_generate(struct block recorded, uint64_t seed, int64_t offset, int64_t bytes, uint8_t *to)
{
    block_walk(recorded, offset, bytes, generate_runs, &(struct generation){seed, 0, to});
}

void payload_fill_from(struct block block, const uint8_t *kept)
{
    for (int64_t offset = 0; offset < block_bytes(block); offset += PROGRESS_BYTES) {
        block_scatter(block, offset, PROGRESS_BYTES, kept + offset);
        engine_show_progress();
    }
}

static __attribute__((cold)) void count_differences(struct difference *difference, struct block block,
                                                    int64_t offset, int64_t bytes, uint8_t *expected)
{
    static uint8_t found[CHUNK_BYTES];
    block_gather(block, offset, bytes, found);
    datatype_clear_padding(block.type, offset, bytes, found);
    datatype_clear_padding(block.type, offset, bytes, expected);
    for (int64_t i = 0; i < bytes; i++)
        if (found[i] != expected[i] && !difference->count++)
            *difference = (struct difference){offset + i, 1, expected[i], found[i]};
}

struct difference payload_compare(struct block block, int64_t bytes, expectation *expect, void *context)
{
    static _Alignas(64) uint8_t expected[CHUNK_BYTES], gathered[CHUNK_BYTES];
    struct difference difference = {0};
    bool dense = block_is_dense(block);
    for (int64_t offset = 0; offset < bytes; offset += CHUNK_BYTES) {
        int64_t length = MIN(CHUNK_BYTES, bytes - offset);
        expect(context, offset, length, expected);
        if (!dense)
            block_gather(block, offset, length, gathered);
        if (memcmp(expected,
                   dense ? (const uint8_t *)(block.address + block.type->true_lb + offset) : gathered,
                   (size_t)length) != 0)
            count_differences(&difference, block, offset, length, expected);
        engine_show_progress();
    }
    return difference;
}

struct margins {
    int64_t width;
    bool checks, found;
    int64_t address;
};

static void visit_range(struct margins *margins, int64_t low, int64_t high)
{
    for (int64_t at = low; !margins->checks && at < high; at += PROGRESS_BYTES) {
        memset((void *)at, POISON, (size_t)MIN(PROGRESS_BYTES, high - at));
        engine_show_progress();
    }
    const uint8_t *bytes = (const uint8_t *)low;
    if (!margins->checks || margins->found ||
        (*bytes == POISON && memcmp(bytes, bytes + 1, (size_t)(high - low - 1)) == 0))
        return;
    while (*bytes == POISON)
        bytes++;
    margins->found = true;
    margins->address = (int64_t)bytes;
}

static void visit_with_margins(void *context, struct runs runs)
{
    struct margins *margins = context;
    if (llabs(runs.stride) <= runs.length + 2 * margins->width)
        runs = runs_as_one(runs);
    for (int64_t i = 0; i < runs.count; i++, runs.address += runs.stride)
        visit_range(margins, runs.address - margins->width, runs.address + runs.length + margins->width);
}

/* Only a single block can be received in part. */
static void walk_received(const struct buffer *buffer, int64_t bytes, struct margins *margins)
{
    if (buffer->per_peer)
        buffer_walk(buffer, visit_with_margins, margins);
    else
        block_walk(buffer->first, 0, bytes, visit_with_margins, margins);
}

void payload_poison(const struct buffer *buffer, int64_t bytes, bool margins)
{
    walk_received(buffer, bytes, &(struct margins){.width = margins ? NEIGHBOURHOOD : 0});
}

/* One run's margin may hold another's data, so the data is poisoned again first. */
bool payload_find_stray_write(const struct buffer *buffer, int64_t bytes, int64_t *address)
{
    struct margins margins = {.width = NEIGHBOURHOOD, .checks = true};
    if (bytes && !buffer->per_peer && block_is_dense(buffer->first)) {
        int64_t start = buffer->first.address + buffer->first.type->true_lb;
        visit_range(&margins, start - NEIGHBOURHOOD, start);
        visit_range(&margins, start + bytes, start + bytes + NEIGHBOURHOOD);
    } else {
        payload_poison(buffer, bytes, false);
        walk_received(buffer, bytes, &margins);
    }
    *address = margins.address;
    return margins.found;
}
