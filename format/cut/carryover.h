/* What a rank's calls so far leave to its later ones: those of them that still matter, in their order, and
 * counts of its traffic. The recorder keeps this for its snapshots, and a cut starts from it. */
#pragma once

#include "format/journal/record.h"
#include "format/support/hash.h"
#include "format/support/map.h"

#define NEVER_TIME INT64_MAX

/* A set of messages. Two with the same sums have the same tags, as many times each. */
struct tag_sums {
    int64_t count;
    uint64_t tags, hashes;
};

static inline void tag_sums_add(struct tag_sums *sums, int64_t tag, int64_t times)
{
    uint64_t mixed = map_scatter((uint64_t)tag + 1);
    sums->count += times;
    sums->tags += (uint64_t)tag * (uint64_t)times;
    sums->hashes += map_scatter(mixed ^ mixed >> 29) * (uint64_t)times;
}

/* The messages with one peer that are over. */
struct balance {
    struct tag_sums sent, received;
};

/* The traffic of a communicator, a window, a file or a persistent collective. */
struct series {
    uint64_t key; /* the same on all members, in a sealed trace */
    int64_t comm;
    enum kind kind;
    int64_t turns;    /* collectives begun */
    struct map peers; /* rank -> struct balance */
};

/* A partitioned message has its tag raised by the first. A window's epochs send the others. */
#define TAG_PARTITIONED (INT64_C(1) << 32)
enum { TAG_POST, TAG_COMPLETE };

enum part_kind { PART_NONE, PART_SEND, PART_RECEIVE, PART_COLLECTIVE };

/* A rank's part in a message or a collective. Its times are those at which calls returned: 0 if that was
 * before a snapshot, and NEVER_TIME if none did. */
struct part {
    enum part_kind kind;
    struct series *series;
    int64_t peer, tag; /* a receive has its wildcards until it is over */
    int64_t turn, bytes, hash;
    int64_t order; /* of posting, within the rank */
    int64_t begun, over;
    int64_t probed; /* when a matched probe took its message; else NEVER_TIME */
};

/* An order has a call's number above these bits, and a request's place in MPI_Startall below. */
enum { ORDER_BITS = 20 };

struct carryover_observer {
    void *context;
    /* `making` is NULL for a series that was there before. */
    void (*series)(void *context, const struct series *series, const struct call *making);
    void (*series_end)(void *context, const struct series *series);
    void (*part)(void *context, const struct part *part); /* when it is over, unless it was cancelled */
};

struct carryover *carryover_new(void);
void carryover_free(struct carryover *carryover);

/* The first takes the calls that carryover_list gave, and the second those after them. */
void carryover_restore(struct carryover *carryover, const struct call *call);
void carryover_follow(struct carryover *carryover, const struct call *call);

/* From here on. What is there now counts as restored, and the observer is told of its series. */
void carryover_observe(struct carryover *carryover, struct carryover_observer observer);

/* Tells the observer of the parts that are not over. */
void carryover_tell_pending(struct carryover *carryover);

struct held_call {
    struct call *call;
    int64_t order;
    uint64_t series; /* of a collective, whose call has its turn; else 0 */
};

/* Gives the calls that still matter, and an FN_HELD with the counts of each series. A communicator's making
 * is that of its topology or else MPI_Comm_dup, and has no parent. A request whose work cannot be begun again
 * is an MPI_Isend to MPI_PROC_NULL. */
void carryover_list(struct carryover *carryover, void (*take)(void *context, struct held_call held),
                    void *context);

/* Makes a call that gives a request with nothing to do. */
void call_make_null_request(struct call *call, int64_t request, bool is_persistent);
