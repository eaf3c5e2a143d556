/* Our own datatype engine: type maps as trees, and walks over the bytes that they cover. The library's
 * engine is never asked to pack, because it may be the bug. */
#pragma once

#include "format/calls/call.h"

enum {
    DATATYPE_MAX_DEPTH = 256,
    DATATYPE_MAX_STORAGE = 1 << 30,
    DATATYPE_BUDGET = 1 << 28,
};
/* The measure of all budgets for work on a type map. Fuzzers lower it, to get to their ends. */
#ifndef SURVEY_EFFORT
#define SURVEY_EFFORT (1 << 26)
#endif
/* No size or displacement is larger, so a few can be added without overflow. */
#define DATATYPE_MAX_BYTES (INT64_C(1) << 58)

enum shape {
    SHAPE_SCALAR,
    SHAPE_STRIDED, /* `count` blocks of `blocklength` of one child, `stride` bytes apart */
    SHAPE_LISTED,  /* `count` entries */
};

/* A node is followed in memory by its entries and then its children. A tree thus holds no pointers, and is
 * copied into a larger tree or into a plan as it is. */
struct datatype {
    int64_t size;
    int64_t lb, extent;
    int64_t true_lb, true_ub;
    int64_t count, blocklength, stride;
    int64_t storage; /* bytes taken by the node and all that follows it */
    int64_t holders; /* 0 for a type that is never freed */
    int64_t mark;    /* free for the holder's use */
    int32_t depth;
    uint8_t shape;
    uint8_t element;   /* the one predefined type that it is made of, or H_NULL for a mixture */
    uint8_t alignment; /* of its most demanding scalar */
    bool dense;        /* its bytes are one run, in order */
    bool resized;      /* its bounds were set rather than derived */
    bool padded;       /* it has long doubles, some of whose bytes carry no value */
};

struct datatype_entry {
    int64_t displacement, blocklength;
    int64_t child;        /* its distance from the node */
    int64_t bytes_before; /* in the entries before this one */
};

static inline const struct datatype_entry *datatype_entries(const struct datatype *type)
{
    return (const struct datatype_entry *)(type + 1);
}

static inline const struct datatype *datatype_child(const struct datatype *type, int64_t distance)
{
    return (const struct datatype *)((const char *)type + distance);
}

/* What reductions take a predefined type for. */
enum arithmetic {
    ARITHMETIC_NONE,
    ARITHMETIC_SIGNED,
    ARITHMETIC_UNSIGNED,
    ARITHMETIC_CHARACTER, /* libraries that reduce it at all disagree on its sign */
    ARITHMETIC_LOGICAL,
    ARITHMETIC_REAL,
    ARITHMETIC_COMPLEX,
    ARITHMETIC_PAIR,
};

struct element {
    enum arithmetic arithmetic;
    int bytes;
    enum handle value, index; /* the parts of a pair */
};
extern const struct element element_table[PREDEFINED_END];

static inline bool datatype_is_of_integers(const struct datatype *type)
{
    enum arithmetic arithmetic = element_table[type->element].arithmetic;
    return arithmetic == ARITHMETIC_SIGNED || arithmetic == ARITHMETIC_UNSIGNED;
}

/* NULL unless `handle` is a predefined datatype. */
const struct datatype *datatype_predefined(int64_t handle);

/* The constructors return a type with one holder, or NULL if it would pass a limit. */
struct datatype *datatype_strided(int64_t count, int64_t blocklength, int64_t stride,
                                  const struct datatype *child);

struct datatype_part {
    int64_t displacement, blocklength;
    const struct datatype *type;
};
struct datatype *datatype_listed(const struct datatype_part *parts, int64_t count);

struct datatype *datatype_duplicate(const struct datatype *old);

/* A tree holds copies of its children, so a few calls could fill any memory. All types of the process may
 * take DATATYPE_BUDGET, and what has been granted since there were last none. */
void datatypes_grant(int64_t bytes);
bool datatypes_are_within_budget(void);

/* Gives a new type other bounds, as MPI_Type_create_resized does. Frees it and returns NULL past a limit. */
struct datatype *datatype_resize(struct datatype *type, int64_t lb, int64_t extent);

/* The standard leaves padding to the library, so its word on the bounds of a new type replaces ours. */
struct datatype *datatype_adopt_bounds(struct datatype *type, int64_t lb, int64_t extent);

/* Types that were made alike have the same. */
uint64_t datatype_hash(const struct datatype *type);

void datatype_retain(const struct datatype *type);
void datatype_release(const struct datatype *type);

/* A rank's datatypes, by their handle's value less H_FIRST_MADE. */
typedef ARRAY(const struct datatype *) type_table;

const struct datatype *type_table_get(const type_table *types, int64_t handle);

/* Takes over the caller's hold on `type`, which may be NULL, and releases what was there. */
void type_table_put(type_table *types, int64_t handle, const struct datatype *type);
void type_table_release(type_table *types);

/* The type that a constructor call makes by the standard's rules, or NULL if its arguments are invalid. */
struct datatype *datatype_of_call(const struct call *call, const type_table *types);

/* `count` items of a type at an address: the first three arguments of MPI_Send. */
struct block {
    int64_t address, count;
    const struct datatype *type;
};

/* Addresses from `low` up to but not including `high`. */
struct span {
    int64_t low, high;
};

static inline bool span_is_empty(struct span span)
{
    return span.low >= span.high;
}

static inline bool spans_meet(struct span a, struct span b)
{
    return MAX(a.low, b.low) < MIN(a.high, b.high);
}

static inline struct span span_union(struct span a, struct span b)
{
    if (span_is_empty(a) || span_is_empty(b))
        return span_is_empty(a) ? b : a;
    return (struct span){MIN(a.low, b.low), MAX(a.high, b.high)};
}

static inline bool datatype_within_limits(__int128 bytes)
{
    return bytes >= -DATATYPE_MAX_BYTES && bytes <= DATATYPE_MAX_BYTES;
}

static inline bool block_is_within_limits(struct block block)
{
    return block.count >= 0 && datatype_within_limits(block.address) &&
           datatype_within_limits((__int128)block.count * block.type->size) &&
           datatype_within_limits((__int128)block.count * block.type->extent);
}

static inline int64_t block_bytes(struct block block)
{
    return block.count * block.type->size;
}

static inline bool block_is_dense(struct block block)
{
    return block.type->dense && (block.count <= 1 || block.type->extent == block.type->size);
}

static inline struct span block_span(struct block block)
{
    if (!block_bytes(block))
        return (struct span){0};
    int64_t last = (block.count - 1) * block.type->extent;
    return (struct span){block.address + block.type->true_lb + MIN(last, 0),
                         block.address + block.type->true_ub + MAX(last, 0)};
}

/* `count` runs of `length` bytes, `stride` apart. */
struct runs {
    int64_t address, length, count, stride;
};

/* One run from the lowest of their bytes to the highest. */
static inline struct runs runs_as_one(struct runs runs)
{
    int64_t last = (runs.count - 1) * runs.stride;
    return (struct runs){runs.address + MIN(last, 0), runs.length + MAX(last, -last), 1, 0};
}

typedef void run_visitor(void *context, struct runs runs);

/* Visits, in the order in which they are sent, up to `bytes` of a block's bytes from `offset` on. */
void block_walk(struct block block, int64_t offset, int64_t bytes, run_visitor *visit, void *context);

/* Takes whole entries of an item of a listed type, from `entry` on, for as long as they are dense and fit
 * into
 * `*bytes`. Takes their size off that, and returns the first that it left. */
typedef const struct datatype_entry *entry_visitor(void *context, const struct datatype *type,
                                                   const struct datatype_entry *entry, int64_t address,
                                                   int64_t *bytes);

/* Like block_walk, but faster where `visit_entries` can do the work. */
void block_walk_in_bulk(struct block block, int64_t offset, int64_t bytes, run_visitor *visit,
                        entry_visitor *visit_entries, void *context);

/* For those that only ask where the bytes are. A small tree can have more runs than anyone could visit, so
 * this gives up, and returns false, when it has used up `effort`. A visit costs about 1, however many its
 * runs. */
bool block_survey(struct block block, int64_t offset, int64_t bytes, int64_t *effort, run_visitor *visit,
                  void *context);

/* The scalar that holds the byte sent at `offset`, and where in the scalar that byte is. */
enum handle datatype_scalar_at(const struct datatype *type, int64_t offset, int64_t *within);

/* These touch the memory that a block describes. */
void block_gather(struct block block, int64_t offset, int64_t bytes, void *to);
void block_scatter(struct block block, int64_t offset, int64_t bytes, const void *from);

/* Zeroes the bytes of gathered long doubles that carry no value, which libraries need not deliver. */
void datatype_clear_padding(const struct datatype *type, int64_t offset, int64_t bytes, uint8_t *gathered);

/* XXH3 of up to `bytes` of a block, as sent. Sender and receiver agree on it whatever their datatypes. */
uint64_t block_hash(struct block block, int64_t bytes);

/* Bounds on a block's integers, rounded outward so that they give no value away. Unsigned ones are stored
 * by their bits. False if the block is empty or holds anything else. */
bool block_integer_range(struct block block, int64_t *low, int64_t *high);
