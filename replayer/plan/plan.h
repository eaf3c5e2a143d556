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
    plan_ref first_steps; /* a plan_ref for each thread */
    int64_t threads, steps;
    struct plan_ranges pieces;  /* the memory that the rank's buffers take */
    struct plan_ranges regions; /* stretches of pieces that must keep their distances */
    int64_t buffered_bytes;     /* enough for all its buffered sends at once */
};

struct plan_header {
    int64_t ranks, comms, types; /* the last two are how many handles a rank may have */
    int64_t unused_tag;          /* those below it are unused too, as far as messages are given other tags */
    plan_ref files;              /* struct plan_file, by number */
    int64_t file_count;
    bool has_threads; /* in MPI at once, on some rank */
    bool uses_function[FUNCTION_COUNT], uses_predefined[PREDEFINED_END];
    struct plan_rank rank[];
};

enum step_kind {
    STEP_END,
    STEP_JUMP, /* the rank's steps go on at `number` */
    STEP_CALL,
    STEP_SPIN,  /* a poll, to be repeated until it finds something */
    STEP_AWAIT, /* a struct plan_await follows */
};

/* A thread goes on when another has finished so many steps; or, if that is stuck, the fewer that it cannot do
 * without. With no thread named, it goes on when any has finished all of its steps. */
struct plan_await {
    int64_t thread, steps, essential_steps;
};

enum step_flag {
    STEP_CHECKED = 1 << 0,    /* the results in the call are those that the standard requires */
    STEP_REFUSED = 1 << 1,    /* its arguments are invalid, and the library returned an error */
    STEP_NESTED = 1 << 2,     /* it was made in a callback */
    STEP_HAS_NESTED = 1 << 3, /* from this call, as the steps just before it were */
};

/* Followed by the transfers that it starts, and then by the encoded call. */
struct plan_step {
    int64_t number;
    uint32_t size, transfer_count;
    uint16_t function;
    uint8_t kind, flags;
    float pause; /* seconds, that the application took before it */
    plan_ref note;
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
    PLAN_DROPPED = 1 << 11,     /* its partners could not be made up, so it is left out */
    PLAN_RETAGGED = 1 << 12,    /* `send_tag` counts down from the unused tag */
    PLAN_MAY_RACE = 1 << 13,    /* a probe that other threads may get ahead of */
    PLAN_MOVED_ASIDE = 1 << 14, /* like PLAN_NEEDS_COPY, for the sake of another thread */
    PLAN_MAY_LINGER = 1 << 15,  /* a send, from a copy, that need not be complete where a test found it so */
};

/* The recorded bytes of a send buffer, its blocks one after another. */
struct plan_payload {
    plan_ref bytes;
    plan_ref starts; /* in an irregular buffer: where each block's begin among them, as an int64_t */
};

struct plan_transfer {
    struct plan_buffer send, receive;
    uint64_t seed;    /* of what it sends */
    plan_ref partner; /* the transfer whose message it gets, or its plan_collective */
    plan_ref details;
    plan_ref payload; /* struct plan_payload, if it sends those bytes and not generated ones */
    int64_t number;
    int32_t site, rank, request;
    int32_t comm_rank; /* on its own side, in an intercommunicator */
    int32_t send_tag;
    uint16_t function, flags;
};

/* What only collectives, reductions and short buffers need. */
struct plan_details {
    int64_t op, low, high, first_item;
    int64_t newcomm;
    plan_ref routes;           /* in a neighbourhood: a struct route for each block that it receives */
    plan_ref neighbours;       /* struct plan_neighbours, if the library chooses their order */
    int32_t first_peer, peers; /* the members that it exchanges data with */
    int32_t root, new_rank, new_leader;
    bool commutes;
    bool has_hole[2]; /* a page of the send or the receive buffer must be inaccessible */
    int64_t hole[2];
};

/* Sources and then destinations, in their recorded order. */
struct plan_neighbours {
    int32_t counts[2];
    int32_t ranks[];
};

struct plan_collective {
    int32_t size;
    bool mismatched;
    bool members_known;   /* of the communicators that it makes */
    bool reordered;       /* the library renumbered a topology */
    bool as_split;        /* it was completed for ranks whose own arguments are unknown */
    bool graph_was_wrong; /* in the recording */
    plan_ref members[];
};

/* A space is one rank's part of a window, or a file. Bytes that all the same accesses touch form a class,
 * which at any time holds one number. replayer/contents.h says what bytes stand for that number. */
struct plan_interval {
    int64_t low, high;
    int32_t class;   /* the index of its class's first interval */
    int32_t next;    /* in the same class, or 0 */
    uint8_t element; /* the predefined type that it is reduced as, or H_NULL */
    bool is_scaled;
    bool is_opaque;     /* it holds zeros, unchecked */
    bool starts_filled; /* with the number START_VALUE */
};
enum { START_VALUE = 1 };

struct plan_space {
    uint64_t seed;
    int64_t count;
    struct plan_interval intervals[]; /* by address */
};

/* What one access does to one class. */
struct plan_value {
    int32_t class;
    int32_t given, compared;
    int32_t least, most; /* that it may find there; anything, if `least` is negative */
};

/* The bytes of a tiling of `type` at `address`, after the first `skipped`. */
struct plan_stretch {
    int64_t address, skipped, bytes;
    plan_ref type;
};

/* What a step on a window or a file needs. The values are those of its access; or, if it makes none, those
 * that the rank can see for itself there. */
struct plan_note {
    plan_ref space, values; /* sorted by class */
    int64_t value_count;
    struct plan_stretch stretch;
    plan_ref finishes; /* the plan_refs of transfers that the step completes */
    int64_t finish_count;
    int64_t expected;            /* the answer to a query, or the bytes in a status; -1 if unknown */
    int64_t pointer;             /* where to put the rank's file pointer first, or -1 */
    int64_t lowest;              /* address of an access to a window */
    int64_t number;              /* of the file or the window */
    struct plan_ranges attached; /* ever, to the rank's part of a dynamic window */
    bool is_dynamic;
    bool inspects_first; /* before the call rather than after */
};

struct plan_file {
    plan_ref space;
    int64_t size; /* as the replay begins; -1 if it does not exist */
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

static inline const struct datatype *plan_type(const struct plan *plan, plan_ref type)
{
    return type < PREDEFINED_END ? datatype_predefined(type) : plan_at(plan, type);
}

/* Visits `bytes` of a stretch, from `offset` on. */
static inline void plan_walk(const struct plan *plan, const struct plan_stretch *stretch, int64_t offset,
                             int64_t bytes, run_visitor *visit, void *context)
{
    const struct datatype *type = plan_type(plan, stretch->type);
    if (stretch->bytes > offset)
        block_walk(
            (struct block){stretch->address, (stretch->skipped + stretch->bytes - 1) / type->size + 1, type},
            stretch->skipped + offset, MIN(bytes, stretch->bytes - offset), visit, context);
}

static inline struct block plan_block(const struct plan *plan, const struct plan_buffer *buffer, int index)
{
    const struct plan_block *stored = &buffer->first;
    if (buffer->irregular)
        stored = (const struct plan_block *)plan_at(plan, stored->type) + index;
    struct block block = {stored->address, stored->count, plan_type(plan, stored->type)};
    if (!buffer->irregular)
        block.address += index * block.count * block.type->extent;
    return block;
}

/* The recorded bytes of a block that a transfer sends. NULL if they are generated. */
static inline const uint8_t *plan_sent_bytes(const struct plan *plan, const struct plan_transfer *transfer,
                                             int index)
{
    const struct plan_payload *payload = plan_at(plan, transfer->payload);
    if (!payload)
        return NULL;
    const int64_t *starts = plan_at(plan, payload->starts);
    return plan_at(plan,
                   payload->bytes +
                       (starts ? starts[index] : index * block_bytes(plan_block(plan, &transfer->send, 0))));
}

bool plan_create(struct plan *plan, const char *path);
bool plan_open(struct plan *plan, const char *path);
void plan_close(struct plan *plan);

/* Zeroed room. This moves the plan, so pointers into it do not last. Exits if the disk is full. */
plan_ref plan_allocate(struct plan *plan, size_t size);

/* Likewise, with a copy of bytes from outside the plan. */
plan_ref plan_store(struct plan *plan, const void *bytes, size_t size);
