/* The one place that pairs sends with receives and lines up collectives. It takes each rank's calls in order,
 * the ranks interleaved in any way, and holds only what is still in flight. */
#pragma once

#include "format/match/transfer.h"
#include "format/support/map.h"

/* What one call did. */
struct match_step {
    transfer_list started;
    transfer_list finished;
    bool uses_unknown; /* a handle that the trace does not define */
    bool rejected;     /* the library returned an error, and nothing happened */
};

/* Any of the functions may be NULL. */
struct observer {
    void *context;
    void (*call)(void *context, struct call *call, const struct match_step *step);
    /* Something more is known about a transfer that `call` has seen start. */
    void (*changed)(void *context, const struct transfer *transfer);
    /* Both ends are settled, or the trace is over. */
    void (*message)(void *context, const struct transfer *send, const struct transfer *receive);
    /* Likewise for all members. At the end of the trace, some may be missing. */
    void (*collective)(void *context, struct collective *collective);
    void (*overlap)(void *context, const struct transfer *later, const struct transfer *earlier);
};

struct request {
    struct transfer *pattern, *active;
    bool exists;
    int64_t starts;
};

struct axis {
    int64_t length;
    bool is_periodic;
};

/* A rank's view of a communicator. */
struct membership {
    int rank, size;
    int64_t dimensions, collectives;
    bool held;          /* the rank has been given its handle */
    struct axis axes[]; /* of its topology, one for each dimension */
};

struct in_flight {
    struct span span;
    struct transfer *transfer;
    bool is_receive, writes;
};

/* The call that a rank ended in, or the polls in vain that it ended with. */
struct last_wait {
    struct call_place place; /* has no function if there is none */
    transfer_list transfers;
    bool any_suffices;
    bool is_open; /* more than `transfers` might end it */
    bool polls, has_probe;
    bool mixed; /* it is made of several different calls */
    int64_t since, until, poll_count;
    struct call call; /* the last of them */
    ARRAY(int64_t) requests;
};

struct rank_state {
    type_table types;
    ARRAY(struct request) requests;
    transfer_list messages;
    ARRAY(struct rank_group) groups;
    ARRAY(uint8_t) op_commutes;
    struct map memberships;

    transfer_list held;                /* receives whose place in a channel is not known yet, as posted */
    ARRAY(struct in_flight) in_flight; /* sorted by address */
    int64_t longest_in_flight, fill;

    struct call_place last, unfinished, abort_place;
    int64_t calls, last_left;
    struct last_wait wait;
    bool finalizing, aborts;
    uint64_t threads_seen, threads_waiting;
    int last_thread;
    bool concurrent; /* its threads were in MPI at the same time */
};

/* Messages from one rank to another with one tag, which MPI keeps in order. */
struct channel {
    uint64_t key;
    struct transfer *first_send, *last_send, *first_receive, *last_receive;
};

struct matcher {
    const struct trace *trace;
    struct rank_state *ranks;
    struct map channels, collectives, group_creations, sharings;
    ARRAY(struct observer) observers;
    struct match_step step;
    bool ended;
};

#define MATCHER_TELL(matcher, what, ...)                                                                     \
    array_each (observer, &(matcher)->observers)                                                             \
        if (observer->what)                                                                                  \
    observer->what(observer->context, __VA_ARGS__)

struct matcher *matcher_new(const struct trace *trace);
void matcher_observe(struct matcher *matcher, struct observer observer);
void matcher_free(struct matcher *matcher);

/* Fails if the call makes no sense, as in a damaged trace. May give an unfinished call the results that it
 * was about to have. */
bool matcher_add(struct matcher *matcher, struct call *call);

/* The trace is over: pairs what can be paired. Calls added after this are paired at once. */
void matcher_end(struct matcher *matcher);

/* Adds all calls of the trace, and ends. */
bool matcher_read(struct matcher *matcher, struct trace *trace);

/* NULL if the rank is not in the communicator. */
struct membership *matcher_membership(struct matcher *matcher, int rank, int64_t comm);

/* The rank in MPI_COMM_WORLD of a transfer's peer. */
int matcher_world_rank(const struct matcher *matcher, const struct transfer *transfer, int64_t comm_rank);

/* NULL if the rank has no such request. */
struct request *rank_request(const struct rank_state *state, int64_t handle);

/* transfer_of_call.c: a transfer with one holder, as a call's arguments describe it. */
struct transfer *transfer_new(const struct rank_state *state, const struct call *call,
                              const struct membership *membership);
struct transfer *transfer_copy(const struct transfer *original);
void transfer_read_buffers(struct transfer *transfer, const struct rank_state *state,
                           const struct call *call);
void transfer_read_unreadable(struct transfer *transfer, const struct call *call);
void transfer_read_event(struct transfer *transfer, const struct event *event, const struct call *call);

/* well_formed.c. Also sets the step's `uses_unknown`. */
bool call_is_well_formed(struct matcher *matcher, const struct call *call,
                         const struct membership *membership);

/* last_wait.c */
void last_wait_follow(struct matcher *matcher, const struct call *call);
void last_wait_conclude(struct matcher *matcher, int rank);

/* groups.c. The first gives NULL for an unknown handle. */
const struct rank_group *groups_get(const struct rank_state *state, int64_t handle);
void groups_follow(struct matcher *matcher, const struct call *call);
int group_position(const struct rank_group *group, int world_rank);

/* channels.c */
void channels_post(struct matcher *matcher, struct transfer *transfer);
void channels_settle(struct matcher *matcher, struct transfer *transfer);
void channels_end(struct matcher *matcher);
void channels_free(struct matcher *matcher);

/* Where a resolved receive waits. NULL if nothing is waiting there. */
struct channel *channel_of(const struct matcher *matcher, const struct transfer *receive);

/* After the end: decides whose message an unresolved wildcard will get. */
void channels_decide(struct matcher *matcher, struct transfer *receive, int64_t source, int64_t tag);

/* collectives.c */
void collectives_join(struct matcher *matcher, struct transfer *transfer, const struct call *call);
void collectives_settle(struct matcher *matcher, struct transfer *transfer);
void collectives_end(struct matcher *matcher);
void collectives_free(struct matcher *matcher);

/* A rank that was cut off while making a communicator belongs to the one that its fellows got, if any. */
int64_t collective_comm_made_for(const struct matcher *matcher, const struct collective *collective,
                                 int rank);

/* overlap.c. A receive buffer with nothing else within this many bytes is not crowded. */
enum { NEIGHBOURHOOD = 32 };
void overlap_begin(struct matcher *matcher, struct transfer *transfer);
void overlap_note_fault(struct matcher *matcher, int rank, int64_t address);
void overlap_end(struct matcher *matcher, struct transfer *transfer);
