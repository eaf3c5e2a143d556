/* A plan holds all that each rank's engine needs, including what it needs to know about the others, so that
 * an engine is a plain loop that talks to nobody.
 *
 * It is one file that all engines map. Its parts refer to each other by offset, which lets the planner write
 * a step at once and fill in its outcome when the matcher gets there. A plan lives for one replay, and is no
 * stored format. */
#pragma once

#include "format/calls/exchange.h"
#include "format/support/ranges.h"

/* An offset into the plan, or 0 for nothing. A predefined datatype is its handle. */
typedef int64_t plan_ref;

/* Recorded addresses are mapped in units of this many bits. */
enum { GRANULE_BITS = 16 };

struct plan_ranges {
    plan_ref items; /* struct range, in granules */
    int64_t count;
};

struct plan_rank {
    plan_ref first_step;
    struct plan_ranges pieces;  /* the memory that the rank's buffers take */
    struct plan_ranges regions; /* stretches of pieces that must keep their distances */
    int64_t buffered_bytes;     /* enough for all its buffered sends at once */
};

struct plan_header {
    int64_t ranks, comms;
    int64_t unused_tag;
    bool uses_function[FUNCTION_COUNT], uses_predefined[PREDEFINED_END];
    struct plan_rank rank[];
};

enum step_kind {
    STEP_END,
    STEP_JUMP, /* the rank's steps go on at `number` */
    STEP_CALL,
    STEP_SPIN, /* a poll, to be repeated until it finds something */
};

/* Followed by the transfers that it starts, and then by the encoded call. */
struct plan_step {
    int64_t number;
    uint32_t size, transfer_count;
    uint16_t function;
    uint8_t kind;
    bool checked; /* the results in the call are those that the standard requires */
    plan_ref transfers[];
};

struct plan_block {
    int64_t address, count;
    plan_ref type;
};

/* In an irregular one, `first.type` refers to a list of plan_blocks. */
struct plan_buffer {
    struct plan_block first;
    int32_t count;
    bool per_peer, irregular;
};

enum transfer_flag {
    PLAN_SENDS = 1 << 0,
    PLAN_RECEIVES = 1 << 1,
    PLAN_IN_PLACE = 1 << 2,
    PLAN_RESULT_UNDEFINED = 1 << 3,
    PLAN_UNCHECKED = 1 << 4,  /* the standard says nothing about its data */
    PLAN_CROWDED = 1 << 5,    /* the bytes around its receive buffer may change */
    PLAN_NEEDS_COPY = 1 << 6, /* its input must go elsewhere in memory */
    PLAN_INERT = 1 << 7,      /* it met no message, and must meet none */
    PLAN_PINS_TAG = 1 << 8,
    PLAN_VARIES = 1 << 9, /* a persistent request that some starts need made differently */
    PLAN_INVALID = 1 << 10,
};

struct plan_transfer {
    struct plan_buffer send, receive;
    uint64_t seed;    /* of what it sends */
    plan_ref partner; /* the transfer whose message it gets, or its plan_collective */
    plan_ref details;
    int64_t number;
    int32_t site, rank, comm_rank, request;
    int32_t send_tag;
    uint16_t function, flags;
};

/* What only collectives, reductions and short buffers need. */
struct plan_details {
    int64_t op, low, high, first_item;
    int64_t newcomm;
    int32_t root, new_rank, new_leader;
    bool commutes;
    bool has_hole[2]; /* a page of the send or the receive buffer must be inaccessible */
    int64_t hole[2];
};

struct plan_collective {
    int32_t size;
    bool mismatched;
    bool members_known; /* of the communicators that it makes */
    bool reordered;     /* the library renumbered a topology */
    bool as_split;      /* it was completed for ranks whose own arguments are unknown */
    plan_ref members[];
};

struct plan {
    char *base;
    size_t size, used;
    int descriptor;
};

static inline void *plan_at(const struct plan *plan, plan_ref ref)
{
    return ref ? plan->base + ref : NULL;
}

static inline struct plan_header *plan_header(const struct plan *plan)
{
    return (struct plan_header *)plan->base;
}

static inline struct block plan_block(const struct plan *plan, const struct plan_buffer *buffer, int index)
{
    const struct plan_block *stored = &buffer->first;
    if (buffer->irregular)
        stored = (const struct plan_block *)plan_at(plan, stored->type) + index;
    struct block block = {stored->address, stored->count,
                          stored->type < PREDEFINED_END ? datatype_predefined(stored->type)
                                                        : plan_at(plan, stored->type)};
    if (!buffer->irregular)
        block.address += index * block.count * block.type->extent;
    return block;
}

bool plan_create(struct plan *plan, const char *path);
bool plan_open(struct plan *plan, const char *path);
void plan_close(struct plan *plan);

/* Zeroed room. This moves the plan, so pointers into it do not last. Exits if the disk is full. */
plan_ref plan_allocate(struct plan *plan, size_t size);
