/* What the matcher makes of calls: transfers, and the collectives that they belong to. */
#pragma once

#include "format/archive/trace.h"
#include "format/calls/exchange.h"

/* A call, as a report names it. In a replay's trace, `origin` and `site` are those of the application's. */
struct call_place {
    const struct function *function;
    int rank;
    int64_t number, origin, site;
};

static inline struct call_place call_place_of(const struct call *call)
{
    return (struct call_place){call->function, call->rank, call->number,
                               call->values[F_ORIGIN] ? call->values[F_ORIGIN] : call->number,
                               call_either(call, F_SITE, F_ORIGIN_SITE)};
}

typedef ARRAY(struct span) span_list;
typedef ARRAY(struct transfer *) transfer_list;

/* The transfer at the other end of a message. */
struct partner {
    bool found;
    bool by_wildcard;
    int rank;
    int64_t number, tag, bytes;
    uint64_t mark;
};

/* The synchronisation of a window between two ranks, which is matched as if it were a message. */
enum signal { NO_SIGNAL, SIGNAL_POST, SIGNAL_COMPLETE, SIGNAL_UNLOCK };

/* One send, receive, send-receive or probe; one rank's part in a collective; an access to a window or a file;
 * or a local Pack or reduction. A persistent request has a pattern, and a copy of it for each start.
 *
 * Ranks of the communicator are given by position, as vantage.h explains. */
struct transfer {
    int holders;
    struct call_place place;                  /* where it began */
    int64_t began, issued, ended, end_number; /* `issued` is when the call that began it returned */
    int thread;
    int64_t comm, request;
    struct vantage vantage;
    int position;
    struct exchange exchange;
    uint64_t mark; /* free for one observer's use */

    bool sends, receives; /* a message, that is: not with MPI_PROC_NULL, nor in a collective */
    bool peeks;           /* it sees a message without taking it */
    bool is_pattern;
    bool started;    /* a matched probe's receive is not, until MPI_Mrecv */
    bool invalid;    /* its arguments are invalid or unknown, so it has no buffers */
    bool done;       /* the application saw it complete */
    bool glanced_at; /* in a test that it did not have to repeat */
    bool freed;      /* the application gave it up before that */
    bool cancelling;
    bool cancelled;
    bool failed;    /* it completed with an error */
    bool changed;   /* the application changed its send buffer meanwhile */
    bool uncertain; /* which message it got, or when it completed, is a guess */

    bool held_back; /* until the application says that it is ready, or complete */
    bool dropped;   /* a replay leaves it out */
    bool commutes;
    bool is_high; /* in a merge */

    bool resolved;    /* `got_source` and `got_tag` are known */
    bool tag_decided; /* by us, for a wildcard that the trace ends without resolving */
    bool shadows;     /* an unresolved wildcard that could have taken a later receive's message */

    /* How it shares memory with other transfers in flight. */
    bool crowded;    /* another buffer is close to its receive buffer */
    bool overlapped; /* it shares bytes with another, and one of the two writes them */
    bool needs_copy; /* it reads bytes that another needs to hold different values */
    int64_t fill;    /* transfers that read the same bytes have the same */
    span_list sorted_runs[2];
    struct transfer *next_twin, *previous_twin; /* see struct in_flight */

    enum signal signal;
    uint64_t lane; /* keeps it apart from ordinary messages with the same envelope */
    int64_t partitions, partitions_ready;
    bool *is_ready;

    struct medium *medium; /* the window or file, if any */
    int64_t target;
    struct block remote; /* in the window; its address is the displacement as given */

    int64_t dest, send_tag;
    int64_t source, receive_tag; /* as posted */
    int64_t got_source, got_tag, got_bytes;
    struct partner sender, receiver;
    struct transfer *probe; /* the matched probe that took its message */

    int64_t root; /* negative where the call does not say */
    int64_t op, newcomm;
    struct collective *collective;
    uint64_t pattern_key, pattern_mark; /* of the persistent request that it is a start of */

    int64_t sent_hash, received_hash, low, high;
    int64_t unreadable[2]; /* in the send and the receive buffer */
    bool is_short[2];

    struct transfer *next_send, *next_receive;
};

struct window_part {
    bool is_known;
    int64_t size, unit;
    transfer_list unchecked; /* accesses that were read before the part's making was */
};

/* A window or an open file, which all members of a communicator share. */
struct medium {
    int holders;
    uint64_t key;
    int64_t serial; /* orders them by age */
    int64_t comm;
    int size;
    bool is_file, is_dynamic;
    struct window_part *parts; /* by rank */
    void *notes;               /* free for one observer's use */
};

struct edge {
    int64_t source, destination;
};

struct collective {
    int holders;
    uint64_t key, previous_key;
    int64_t comm;
    struct rank_group group; /* owned only for MPI_Comm_create_group and MPI_COMM_SELF */
    bool owns_group;
    int arrived, settled;
    struct transfer **members; /* by position; NULL once all have settled */
    int64_t *numbers;          /* of each member's call, or 0 until it arrives */
    struct transfer *first;    /* to arrive; valid with `members` */
    struct call *first_call;   /* kept where `first` does not tell all that others would need to join */
    const char *mismatch;      /* what `odd_one` disagrees with `first` on */
    struct transfer *odd_one;
    int64_t root;             /* negative until a member says */
    struct medium *medium;    /* that it makes */
    ARRAY(struct edge) edges; /* of the distributed graph that it makes, as its members give them */
    uint64_t edge_balance;    /* 0 if the library gave all members those edges and no others */

    /* In the making of an intercommunicator, each side is a collective. */
    int remote_leader;   /* in MPI_COMM_WORLD; -1 until this side's leader arrives */
    uint64_t bridge_key; /* the same on both sides */
    int64_t made_across; /* the intercommunicator, if a member of either side got it */
    bool awaits_bridge;  /* the other side has not all arrived */

    bool as_split; /* it was completed for ranks whose own colours or groups are unknown */
    uint64_t mark;
    int cursor;   /* free for the buffering analysis */
    bool happens; /* free for the endgame */
};

struct transfer *transfer_retain(struct transfer *transfer);
void transfer_release(struct transfer *transfer);
void transfer_list_clear(transfer_list *list);
void collective_release(struct collective *collective);
struct medium *medium_retain(struct medium *medium);
void medium_release(struct medium *medium);

static inline enum family transfer_family(const struct transfer *transfer)
{
    return transfer->place.function->family;
}

static inline bool collective_makes_comm(const struct collective *collective)
{
    return family_makes_comm(transfer_family(collective->first));
}

static inline bool transfer_is_settled(const struct transfer *transfer)
{
    return transfer->done || transfer->freed;
}

/* From a rank as a call names it to its position, and back. A named constant stays as it is, and a rank that
 * is out of range becomes C_UNDEFINED. */
static inline int64_t transfer_peer_position(const struct transfer *transfer, int64_t peer)
{
    if (peer == C_PROC_NULL || peer == C_ANY_SOURCE)
        return peer;
    return peer >= 0 && peer < vantage_peers(&transfer->vantage)
               ? peer + vantage_first_peer(&transfer->vantage)
               : C_UNDEFINED;
}

static inline int64_t transfer_peer_rank(const struct transfer *transfer, int64_t position)
{
    return position < 0 ? position : position - vantage_first_peer(&transfer->vantage);
}

static inline bool transfer_has_form(const struct transfer *transfer, unsigned forms)
{
    return transfer->place.function->forms & forms;
}

static inline bool transfer_has_wildcard(const struct transfer *transfer)
{
    return transfer->source == C_ANY_SOURCE || transfer->receive_tag == C_ANY_TAG;
}

/* In a collective that moves data: the member that sends a block of a receive buffer, and which of its
 * blocks. Either is negative if there is none. */
struct route {
    int member, block;
};
struct route transfer_route(const struct transfer *receiver, int block);

/* Which of a member's blocks is at the far end of another member's block, or -1. */
int transfer_block_facing(const struct transfer *member, const struct vantage *other, bool other_sends,
                          int block);

/* Whom a member of a collective must wait for on any library. */
enum awaited { AWAITS_NOBODY, AWAITS_ROOT, AWAITS_ALL };
enum awaited transfer_awaits(const struct transfer *transfer);

/* Whether any two of a buffer's bytes are the same memory. */
bool buffer_overlaps_itself(const struct buffer *buffer);
