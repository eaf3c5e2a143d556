/* Reading and writing the memory that a type map covers. */
#include "format/datatype/datatype.h"
#include "format/support/hash.h"

enum {
    CHUNK = 8192, /* small enough for any thread's stack and for the first-level cache */
    LONG_DOUBLE_VALUE_BYTES = 10,
};

static inline __attribute__((always_inline)) void copy_runs(char *to, int64_t to_stride, const char *from,
                                                            int64_t from_stride, int64_t count, size_t length)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, length);
}

/* With a constant length, the compiler turns memcpy into one move. */
static void copy_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride, struct runs runs)
{
    if (runs.length == 4)
        copy_runs(to, to_stride, from, from_stride, runs.count, 4);
    else if (runs.length == 8)
        copy_runs(to, to_stride, from, from_stride, runs.count, 8);
    else if (runs.length == 16)
        copy_runs(to, to_stride, from, from_stride, runs.count, 16);
    else
        copy_runs(to, to_stride, from, from_stride, runs.count, (size_t)runs.length);
}

static void gather_runs(void *context, struct runs runs)
{
    char **packed = context;
    copy_strided(*packed, runs.length, (const char *)runs.address, runs.stride, runs);
    *packed += runs.count * runs.length;
}

static void scatter_runs(void *context, struct runs runs)
{
    const char **packed = context;
    copy_strided((char *)runs.address, runs.stride, *packed, runs.length, runs);
    *packed += runs.count * runs.length;
}

/* Two moves of a constant size, which may overlap, cover any length up to twice that. */
static inline __attribute__((always_inline)) void copy_ends(char *to, const char *from, size_t length,
                                                            size_t size)
{
    memcpy(to, from, size);
    memcpy(to + length - size, from + length - size, size);
}

static inline __attribute__((always_inline)) void copy_run(char *to, const char *from, size_t length)
{
    if (length - 8 <= 8)
        copy_ends(to, from, length, 8);
    else if (length - 16 <= 16)
        copy_ends(to, from, length, 16);
    else if (length - 32 <= 32)
        copy_ends(to, from, length, 32);
    else if (length - 4 <= 4)
        copy_ends(to, from, length, 4);
    else if (length)
        memcpy(to, from, length);
}

static inline __attribute__((always_inline)) const struct datatype_entry *
copy_entries(char **packed, const struct datatype *type, const struct datatype_entry *entry, int64_t address,
             int64_t *bytes, bool gathers)
{
    const struct datatype_entry *end = datatype_entries(type) + type->count;
    char *at = *packed;
    int64_t left = *bytes, child = 0, size = 0, first = 0, longest = 0;
    for (; entry < end; entry++) {
        if (entry->child != child) {
            const struct datatype *item = datatype_child(type, child = entry->child);
            size = item->size;
            first = address + item->true_lb;
            longest = !item->dense ? 0 : item->extent == size ? INT64_MAX : 1;
        }
        int64_t length = entry->blocklength * size;
        if (entry->blocklength > longest || length > left)
            break;
        char *place = (char *)(first + entry->displacement);
        copy_run(gathers ? at : place, gathers ? place : at, (size_t)length);
        at += length;
        left -= length;
    }
    *packed = at;
    *bytes = left;
    return entry;
}

static const struct datatype_entry *gather_entries(void *packed, const struct datatype *type,
                                                   const struct datatype_entry *entry, int64_t address,
                                                   int64_t *bytes)
{
    return copy_entries(packed, type, entry, address, bytes, true);
}

static const struct datatype_entry *scatter_entries(void *packed, const struct datatype *type,
                                                    const struct datatype_entry *entry, int64_t address,
                                                    int64_t *bytes)
{
    return copy_entries(packed, type, entry, address, bytes, false);
}

void block_gather(struct block block, int64_t offset, int64_t bytes, void *to)
{
    block_walk_in_bulk(block, offset, bytes, gather_runs, gather_entries, &to);
}

void block_scatter(struct block block, int64_t offset, int64_t bytes, const void *from)
{
    block_walk_in_bulk(block, offset, bytes, scatter_runs, scatter_entries, &from);
}

void datatype_clear_padding(const struct datatype *type, int64_t offset, int64_t bytes, uint8_t *gathered)
{
    for (int64_t done = 0, within; type->padded && done < bytes;) {
        const struct datatype *scalar = datatype_predefined(datatype_scalar_at(type, offset + done, &within));
        int64_t length = MIN(scalar->size - within, bytes - done);
        for (int64_t i = 0; scalar->padded && i < length; i++)
            if ((within + i) % (int64_t)sizeof(long double) >= LONG_DOUBLE_VALUE_BYTES)
                gathered[done + i] = 0;
        done += length;
    }
}

/* Scattered bytes are gathered into a chunk, which is hashed whenever it is full. */
struct gathering {
    XXH3_state_t state;
    _Alignas(64) char chunk[CHUNK];
    char *at;
    const struct datatype *type;
    int64_t hashed;
};

static int64_t room_of(const struct gathering *gathering)
{
    return gathering->chunk + CHUNK - gathering->at;
}

/* Returns the size of what the chunk holds. */
static size_t empty_chunk(struct gathering *gathering)
{
    int64_t size = gathering->at - gathering->chunk;
    datatype_clear_padding(gathering->type, gathering->hashed, size, (uint8_t *)gathering->chunk);
    gathering->hashed += size;
    gathering->at = gathering->chunk;
    return (size_t)size;
}

static void hash_chunk(struct gathering *gathering)
{
    if (!gathering->hashed) {
        XXH3_INITSTATE(&gathering->state);
        XXH3_64bits_reset(&gathering->state);
    }
    XXH3_64bits_update(&gathering->state, gathering->chunk, empty_chunk(gathering));
}

static void hash_across_chunks(struct gathering *gathering, int64_t address, int64_t length)
{
    for (int64_t done = 0, part; done < length; done += part) {
        if (!room_of(gathering))
            hash_chunk(gathering);
        part = MIN(length - done, room_of(gathering));
        gathering->at = mempcpy(gathering->at, (const char *)(address + done), (size_t)part);
    }
}

static void hash_runs(void *context, struct runs runs)
{
    struct gathering *gathering = context;
    while (runs.count * runs.length > room_of(gathering)) {
        int64_t whole = room_of(gathering) / runs.length;
        gather_runs(&gathering->at, (struct runs){runs.address, runs.length, whole, runs.stride});
        hash_across_chunks(gathering, runs.address + whole * runs.stride, runs.length);
        if (!(runs.count -= whole + 1))
            return;
        runs.address += (whole + 1) * runs.stride;
    }
    gather_runs(&gathering->at, runs);
}

static const struct datatype_entry *hash_entries(void *context, const struct datatype *type,
                                                 const struct datatype_entry *entry, int64_t address,
                                                 int64_t *bytes)
{
    struct gathering *gathering = context;
    int64_t allowed = MIN(*bytes, room_of(gathering)), left = allowed;
    entry = gather_entries(&gathering->at, type, entry, address, &left);
    *bytes -= allowed - left;
    return entry;
}

static OUT_OF_LINE uint64_t hash_scattered(struct block block, int64_t bytes)
{
    struct gathering gathering; /* too large to clear */
    gathering.at = gathering.chunk;
    gathering.type = block.type;
    gathering.hashed = 0;
    block_walk_in_bulk(block, 0, bytes, hash_runs, hash_entries, &gathering);
    if (!gathering.hashed)
        return hash_bytes(gathering.chunk, empty_chunk(&gathering));
    hash_chunk(&gathering);
    return XXH3_64bits_digest(&gathering.state);
}

uint64_t block_hash(struct block block, int64_t bytes)
{
    bytes = MIN(bytes, block_bytes(block));
    if (bytes <= 0)
        return hash_bytes("", 0);
    if (block_is_dense(block) && !block.type->padded)
        return hash_bytes((const void *)(block.address + block.type->true_lb), (size_t)bytes);
    return hash_scattered(block, bytes);
}

/* The extremes are kept as unsigned numbers; flipping the sign bit orders signed ones the same way. */
struct integer_extremes {
    uint64_t least, most, sign;
    int bytes;
};

#define DEFINE_SCAN(bits)                                                                                    \
    static void scan_##bits(struct integer_extremes *extremes, const char *items, int64_t count)             \
    {                                                                                                        \
        uint##bits##_t least = UINT##bits##_MAX, most = 0, sign = (uint##bits##_t)extremes->sign;            \
        for (int64_t i = 0; i < count; i++) {                                                                \
            uint##bits##_t item;                                                                             \
            memcpy(&item, items + i * (int64_t)sizeof item, sizeof item);                                    \
            item ^= sign;                                                                                    \
            least = MIN(least, item);                                                                        \
            most = MAX(most, item);                                                                          \
        }                                                                                                    \
        extremes->least = MIN(extremes->least, least);                                                       \
        extremes->most = MAX(extremes->most, most);                                                          \
    }
DEFINE_SCAN(8)
DEFINE_SCAN(16)
DEFINE_SCAN(32)
DEFINE_SCAN(64)

static void scan_runs(void *context, struct runs runs)
{
    struct integer_extremes *extremes = context;
    int bytes = extremes->bytes;
    for (int64_t i = 0; i < runs.count; i++)
        (bytes == 1   ? scan_8
         : bytes == 2 ? scan_16
         : bytes == 4 ? scan_32
                      : scan_64)(extremes, (const char *)(runs.address + i * runs.stride),
                                 runs.length >> __builtin_ctz((unsigned)bytes));
}

/* The bits that a bound gives up: all but the first of a byte's, and all but three of a larger number's.
 * That is close enough for a sum that was far from overflow to stay so. */
static uint64_t forgotten_bits(uint64_t value, bool is_signed)
{
    uint64_t magnitude = is_signed && (int64_t)value < 0 ? ~value : value;
    int width = magnitude < 2 ? 2 : 64 - __builtin_clzll(magnitude);
    return (UINT64_C(1) << (width <= 8 ? width - 1 : width - 3)) - 1;
}

OUT_OF_LINE bool block_integer_range(struct block block, int64_t *low, int64_t *high)
{
    const struct element *element = &element_table[block.type->element];
    bool is_signed = element->arithmetic == ARITHMETIC_SIGNED;
    if (!block_bytes(block) || !datatype_is_of_integers(block.type))
        return false;
    struct integer_extremes extremes = {UINT64_MAX, 0, (uint64_t)is_signed << (8 * element->bytes - 1),
                                        element->bytes};
    block_walk(block, 0, INT64_MAX, scan_runs, &extremes);
    uint64_t least = extremes.least - extremes.sign, most = extremes.most - extremes.sign;
    *low = (int64_t)(least & ~forgotten_bits(least, is_signed));
    *high = (int64_t)(most | forgotten_bits(most, is_signed));
    return true;
}
