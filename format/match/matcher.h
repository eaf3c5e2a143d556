/* The one place that pairs sends with receives and lines up collectives. It takes each rank's calls in order,
 * the ranks interleaved in any way, and holds only what is still in flight. */
#pragma once

#include "format/match/transfer.h"
#include "format/support/map.h"

/* What one call did. */
struct match_step {
    transfer_list started;
    transfer_list finished;
    struct holding
        *holding;      /* the window or file that it is about, or has made; its medium goes after the call */
    bool uses_unknown; /* a handle that the trace does not define */
    bool rejected;     /* the library returned an error, and nothing happened */
    bool is_invalid;   /* and any library would have */
    bool is_absurd;    /* it contradicts earlier calls, as no real one can */
};

enum straying { OUTSIDE_EPOCH, OUTSIDE_WINDOW };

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
    void (*stray_access)(void *context, const struct transfer *access, enum straying straying);
};

enum { MOST_PARTITIONS = 1 << 22 };

struct request {
    struct transfer *pattern, *active;
    bool exists;
    int64_t starts;
};

/* A rank's part in a communicator. */
struct membership {
    struct vantage vantage;
    int64_t collectives;
    bool held; /* the rank has been given its handle */
};

/* A rank's part in a window or a file. */
struct holding {
    struct medium *medium; /* NULL if the handle is not in use */
    struct vantage vantage;
    int64_t collectives;
    transfer_list pending; /* accesses that a later call will complete */

    /* The epochs that are open on a window. */
    bool is_fenced, has_all_locks, is_accessing, is_exposed;
    struct map locks;               /* target -> 1 if exclusive */
    transfer_list posts, completes; /* the signals that those two epochs wait for */
};

/* A rank may send one buffer to thousands at once. Such twins share an entry, which names the oldest of their
 * ring. */
struct in_flight {
    struct span span;
    struct transfer *transfer;
    bool is_receive, writes;
};

/* NULL after the last. */
static inline struct transfer *in_flight_next(const struct in_flight *entry, const struct transfer *transfer)
{
    return entry->is_receive || transfer->next_twin == entry->transfer ? NULL : transfer->next_twin;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `twin` is a declarator */
#define in_flight_each(twin, entry)                                                                          \
    for (struct transfer *twin = (entry)->transfer; twin; twin = in_flight_next(entry, twin))
/* NOLINTEND(bugprone-macro-parentheses) */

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
    transfer_list probing; /* those of them whose probes have not yet returned */
    ARRAY(struct rank_group) groups;
    ARRAY(uint8_t) op_commutes;
    struct map memberships;
    ARRAY(struct holding) holdings[2]; /* windows, and files */
    ARRAY(bool) sessions;
    int open_models; /* MPI_Init and sessions that have not been finalized */
    bool has_world;

    transfer_list held;                /* receives whose place in a channel is not known yet, as posted */
    ARRAY(struct in_flight) in_flight; /* sorted by address */
    int64_t longest_in_flight, fill;

    struct call_place last, unfinished, abort_place;
    int64_t calls, last_left;
    int64_t handles_allowed;
    struct last_wait wait;
    bool finalizing, aborts;
    uint64_t threads_seen, threads_waiting;
    int last_thread;
    bool threaded;   /* its threads may be in MPI at the same time */
    bool concurrent; /* and they were */
};

/* Messages from one rank to another with one tag, which MPI keeps in order. */
struct channel {
    uint64_t key;
    struct transfer *first_send, *last_send, *first_receive, *last_receive;
};

struct matcher {
    const struct trace *trace;
    struct rank_state *ranks;
    struct map channels, collectives, bridges, tallies, sharings;
    int64_t media_made, handles_lent;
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

/* How many times this has been asked with the same key before. */
int64_t matcher_tally(struct matcher *matcher, uint64_t key);

/* NULL if the rank is not in the communicator. */
struct membership *matcher_membership(struct matcher *matcher, int rank, int64_t comm);

/* The rank in MPI_COMM_WORLD of a transfer's peer. */
int matcher_world_rank(const struct matcher *matcher, const struct transfer *transfer, int64_t position);

/* For a call that never returned its handle, or that completes the trace. */
int64_t matcher_spare_handle(const struct matcher *matcher, int rank, size_t in_use);

/* These put a transfer in the step. The first takes over the caller's hold. */
void step_start(struct matcher *matcher, struct transfer *transfer, const struct call *call);
void step_finish(struct matcher *matcher, struct transfer *transfer, const struct call *call);

/* members.c */
struct vantage group_vantage(const struct rank_group *group, int position);
void members_follow_new_comm(struct matcher *matcher, const struct call *call,
                             const struct membership *parent);
void membership_free(void *membership);

/* requests.c. The first gives NULL if the rank has no such request. */
struct request *rank_request(const struct rank_state *state, int64_t handle);
void request_forget(struct request *request);
void requests_add(struct matcher *matcher, struct call *call, struct transfer *transfer);
void requests_follow(struct matcher *matcher, const struct call *call);

/* media.c: windows and files. The first gives NULL if the call is about none that the rank holds. */
struct holding *rank_holding(const struct rank_state *state, const struct call *call);
void media_make(struct matcher *matcher, struct call *call, struct transfer *making);
void media_add_transfer(struct matcher *matcher, const struct call *call, struct transfer *transfer);
void media_follow(struct matcher *matcher, const struct call *call);
void holding_clear(struct holding *holding);

/* Where an access falls in its target's part of the window, whose making must have been read. False if it
 * cannot be addressed. */
bool access_locate(const struct transfer *access, struct block *block);

/* epochs.c: a window's synchronisation. */
void epochs_follow(struct matcher *matcher, const struct call *call, struct holding *holding);
bool epochs_allow(const struct holding *holding, int64_t target);

/* Adds what a rank's last call waits for, if that is about a window. */
void epochs_add_awaited(struct matcher *matcher, int rank, bool has_lasted);

/* transfer_of_call.c: a transfer with one holder, as a call's arguments describe it. */
struct transfer *transfer_new(const struct rank_state *state, const struct call *call,
                              const struct vantage *vantage);
struct transfer *transfer_copy(const struct transfer *original);
void transfer_read_buffers(struct transfer *transfer, const struct rank_state *state,
                           const struct call *call);
void transfer_read_unreadable(struct transfer *transfer, const struct call *call);
void transfer_read_event(struct transfer *transfer, const struct event *event, const struct call *call);

/* bounds.c. The second sets an error. */
bool call_fits_function(const struct call *call);
bool call_is_within_limits(struct matcher *matcher, const struct call *call);

/* well_formed.c. Also sets the step's `uses_unknown`. */
bool call_is_well_formed(struct matcher *matcher, const struct call *call, const struct vantage *vantage);

/* last_wait.c. The first is for MPI_Abort, and for an error that the application raised and that was fatal.
 */
bool call_ends_job(const struct trace *trace, const struct call *call);
void last_wait_follow(struct matcher *matcher, const struct call *call);
void last_wait_conclude(struct matcher *matcher, int rank);

/* Whether the call is a poll that does not repeat the one before it. */
bool last_wait_is_glance(const struct last_wait *wait, const struct call *call);

/* groups.c. The first gives NULL for an unknown handle, and the second a part of its argument. */
const struct rank_group *groups_get(const struct rank_state *state, int64_t handle);
struct rank_group group_side(const struct rank_group *group, const struct vantage *vantage, bool remote);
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

/* bridges.c: joins the two sides of a new intercommunicator. */
void bridges_follow(struct matcher *matcher, const struct transfer *transfer, const struct call *call);

/* NULL until both leaders have arrived. */
struct collective *bridge_other_side(const struct matcher *matcher, const struct collective *side);

/* graphs.c: the edges of a new distributed graph. */
void graphs_add_edges(struct matcher *matcher, const struct transfer *member, const struct call *call);

/* Whether all members have their neighbours, and those are not what they asked for. */
bool graph_was_wrong(const struct collective *collective);

/* Appends a member's neighbours to two lists of a call, by the word of those that have arrived. */
void graph_list_neighbours(const struct collective *collective, int member, struct call *call,
                           enum field_id sources, enum field_id destinations);

/* overlap.c. A receive buffer with nothing else within this many bytes is not crowded. */
enum { NEIGHBOURHOOD = 32 };
void overlap_begin(struct matcher *matcher, struct transfer *transfer);
void overlap_note_fault(struct matcher *matcher, int rank, int64_t address);
void overlap_release(struct rank_state *state);
void overlap_end(struct matcher *matcher, struct transfer *transfer);
