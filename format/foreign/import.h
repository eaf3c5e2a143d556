/* What the stages of an import share. A call's arguments are spread over later records and other ranks', so
 * the records are first copied to a file as actions. Each stage fills in more of those, and the reader turns
 * them into calls. */
#pragma once

#include <otf2/otf2.h>
#include <stdio.h>

#include "format/foreign/foreign.h"
#include "format/support/map.h"

#define MOST_BYTES (INT64_C(1) << 40) /* in one buffer */

enum action_kind {
    ACTION_NAMED,   /* a call that has no record of traffic, or loses nothing without it */
    ACTION_OMITTED, /* traffic that the records do not say enough about */
    ACTION_SEND,
    ACTION_RECEIVE,
    ACTION_COLLECTIVE,
    ACTION_COMPLETION,
};

enum { NO_COMM = -1 };

struct action {
    struct action *next;      /* in a channel; or in the ring of a collective's members */
    struct action *completed; /* a wait's first request, and from there each further one */
    int64_t entered, left;
    int64_t bytes;    /* what is sent, or a message's size */
    int64_t received; /* by a collective */
    int64_t repeats;  /* of a poll */
    uint64_t request; /* the tool's number for it */
    int64_t turn;     /* how many sends its rank has made before */
    int32_t rank;
    int32_t comm;     /* an index among the definitions, until it is given a handle */
    int32_t position; /* its rank's, in that */
    int32_t peer, tag;
    uint32_t site;
    uint16_t function; /* as the tool names it */
    uint8_t kind;
    uint8_t operation;  /* OTF2's number for a collective */
    bool continues : 1; /* it is in the same call as the action before */
    bool nonblocking : 1;
    bool open_ended : 1; /* no record says which call completes it */
    bool cancelled : 1;
    bool freed : 1;
    bool buffered : 1;
    bool finished : 1; /* in the rehearsal */
};

struct foreign_region {
    const struct function *function; /* NULL unless it is one of MPI's */
    struct site as_site;             /* has no function unless it is the application's */
    uint32_t site;                   /* once there has been a call in it */
};

struct foreign_location {
    OTF2_LocationRef ref;
    uint64_t events;
};

/* The first and the last action of a rank on a communicator. */
struct usage {
    const struct action *first, *last;
};

struct foreign_comm {
    struct rank_group group; /* empty if a replay cannot make it */
    bool is_self, is_world;
    bool has_world_ranks; /* in its records */
    struct usage *usage;  /* by position */
    int64_t handle;
};

struct foreign_rank {
    ARRAY(struct foreign_location) locations;
    size_t count;
    bool has_threads; /* more than one with calls */
    struct action *first, *end;
    const struct action *init, *finalize; /* NULL unless all its traffic is between them */
    bool buffers_sends;
    ARRAY(int64_t) made; /* the communicator that each opening split gives it */
};

struct import {
    struct trace *trace;
    char *stem; /* the anchor's path without its extension */
    bool is_eztrace;
    const char *program;
    uint64_t ticks_a_second, first_tick;
    struct map strings, regions, comm_indexes; /* by the archive's numbers */
    ARRAY(struct foreign_comm) comms;
    ARRAY(int *) member_lists; /* which communicators share */
    struct foreign_rank *ranks;
    size_t splits;
    FILE *file;
    struct action *actions; /* the file, mapped */
    size_t action_count;

    bool has_gaps;        /* in which traffic may be missing */
    bool has_guesses;     /* so a cycle of waiting ranks may be of our making */
    bool has_threads;     /* that were put in one order */
    bool guessed_sources; /* of receives */
    bool guessed_waits;
    bool guessed_shares; /* of a collective's bytes */
};

static inline const struct function *action_function(const struct action *action)
{
    return &function_table[action->function];
}

static inline bool action_has_traffic(const struct action *action)
{
    return action->kind >= ACTION_SEND && action->kind <= ACTION_COLLECTIVE;
}

/* The first action of the rank's next call. */
static inline struct action *action_after_call(const struct foreign_rank *rank, struct action *action)
{
    do
        action++;
    while (action < rank->end && action->continues);
    return action;
}

static inline int action_comm_size(const struct import *import, const struct action *action)
{
    const struct rank_group *group = trace_comm(import->trace, action->comm);
    return group ? group->size : 1;
}

/* The stages, in order. */
bool import_definitions(struct import *import);
bool import_events(struct import *import);
void import_link_requests(struct import *import);
bool import_comms(struct import *import);
void import_rehearse(struct import *import);

/* foreign.c: more records than a file has room for. libotf2 reads a damaged one round and round. 0, with an
 * error, if the file is not all there. */
uint64_t import_most_records(const char *path);

/* definitions.c */
const char *import_string(const struct import *import, OTF2_StringRef ref);
int64_t import_time(const struct import *import, OTF2_TimeStamp ticks);

/* functions.c */
const struct function *foreign_function_named(const char *name);
const struct function *foreign_function_by_name(enum function_id id, bool is_omitted);
bool foreign_needs_records(const struct import *import, const struct function *function);
const struct function *foreign_function_of(const struct import *import, const struct action *action);

/* shares.c: turns the byte counts of a collective's members into the size of each one's block. In an
 * all-to-all of varying blocks they stay totals. Returns false if no valid call has such sizes. */
bool shares_settle(struct import *import, struct action **members, int size);

/* How much a settled member exchanges with each other one. To be freed. */
int64_t *shares_list(const struct action *own, int size, bool sending);
