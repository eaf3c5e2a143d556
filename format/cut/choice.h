/* Where to cut. A survey notes the ends of all messages and collectives near the cut, and ties those that
 * belong together. A tie is spent once a call before the cut has depended on it, and all its ends must then
 * have begun. */
#pragma once

#include "format/archive/trace.h"
#include "format/cut/carryover.h"

/* A part, with times as there. */
struct end {
    int rank;    /* -1 for one that was over before its rank's survey */
    int64_t tag; /* or turn */
    int64_t order, bytes, hash;
    int64_t begun, over;
    int64_t binds; /* from when on its rank depends on the other ends */
};
typedef ARRAY(struct end) end_list;

/* A rank that has a series. */
struct presence {
    int first_peer, peers;
    int64_t turns;         /* before its survey */
    int64_t entered, made; /* the call that made the series; 0 if that was before */
    bool is_over;          /* within the survey */
};

struct known_series {
    uint64_t key;
    int64_t comm;
    enum kind kind;
    struct rank_group members;
    int only_member;      /* on MPI_COMM_SELF */
    struct map presences; /* by rank */
    end_list collectives;
};

/* The messages of a series from one rank to another. */
struct route_of_messages {
    const struct known_series *series;
    int sender, receiver;
    struct tag_sums sent_before, received_before;
    end_list sends, receives;
};

struct tie {
    const struct known_series *series;
    const struct route_of_messages
        *route;             /* NULL unless it is a message, whose ends are the send and any receive */
    size_t first, count;    /* in `knots` */
    int64_t time;           /* about when it happened */
    int64_t tag;            /* or turn */
    int64_t stand_in_order; /* for a send that is before the snapshot */
    bool is_spent;
};

/* One end of a message, made again for the other's sake. */
struct stand_in {
    bool sends;
    int64_t comm, peer, tag, bytes, order;
    int64_t partner_order; /* decides among those whose own is unknown */
};

enum { UNRECEIVED_KEPT = 16 }; /* stand-ins for the messages of one tag that nobody has taken */

struct rank_choice {
    struct snapshot snapshot;
    int64_t time; /* the calls that have returned by then are before the cut */

    int64_t first_time; /* the earliest that it can be */
    int64_t first_entered, last_entered;
    int64_t wanted, earliest; /* where the last N calls begin, and how far back a failure may pull the cut */
    int64_t open_wildcard;    /* when the oldest was posted that is unresolved, and may have taken another's
                                 message */
    int64_t unfinished;       /* calls */
    bool has_past;            /* it made calls before those that are surveyed */
    bool is_read_to_end;
    bool is_outrun; /* it was killed before another's cut, so what it then waited for tells nothing */
    bool lags;      /* its record ends before the cut of others */
    struct end unfinished_making; /* of a communicator that has no parent to line it up by */
    ARRAY(struct stand_in) stand_ins;
    ARRAY(int64_t) severed; /* the orders of its calls */
};

struct choice {
    struct trace *trace;
    int64_t last;
    struct rank_choice *ranks;
    struct map series, routes;
    const struct tie **seen_in; /* by rank: the last tie in which it was found */
    ARRAY(struct tie) ties;
    ARRAY(const struct end *) knots;
    ARRAY(struct end *) made_ends;
    struct map spent; /* the collectives that are, and that some member is still waiting for */
    bool needs_more;  /* the survey stopped too soon to be sure */
};

/* A poll that is repeated lasts until its last time. */
static inline int64_t call_return_time(const struct call *call)
{
    if (!call_returned(call))
        return NEVER_TIME;
    return call->left + MAX(0, MIN(call->values[F_REPEATED_FOR], NEVER_TIME - 1 - call->left));
}

static inline bool call_is_held(const struct call *call)
{
    return !call->number && call->function->id != FN_FINDING;
}

/* Numbers a rank's calls as they are read, those of its snapshot too. Returns false for one of those. */
static inline bool cut_follow(struct carryover *carryover, struct call *call, int64_t index)
{
    bool is_held = call_is_held(call);
    call->number = index;
    (is_held ? carryover_restore : carryover_follow)(carryover, call);
    return !is_held;
}

static inline uint64_t collective_key(uint64_t series, int64_t turn)
{
    return hash_words((int64_t)series, turn);
}

/* choice.c. Sets each rank's time and stand-ins. Release it even if this fails. */
bool choice_make(struct choice *choice, struct trace *trace, int64_t last);
void choice_release(struct choice *choice);

/* survey.c. Reads a rank until `steps` calls after `horizon`. */
bool survey_rank(struct choice *choice, int rank, int64_t horizon, int64_t steps);
void survey_release(struct choice *choice);

/* Whether a member that does not have a series is done with it, rather than yet to make it. */
bool survey_has_passed(const struct choice *choice, const struct known_series *series, int rank);

/* ties.c and pairing.c */
extern const struct end bygone_end, bygone_send;
struct tie *ties_add(struct choice *choice, const struct known_series *series, int64_t tag);
void ties_add_end(struct choice *choice, const struct end *end);
void ties_add_collectives(struct choice *choice, struct known_series *series);
void ties_add_messages(struct choice *choice, struct route_of_messages *route);
