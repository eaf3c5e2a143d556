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

/* The transfer at the other end of a message. */
struct partner {
    bool found;
    bool by_wildcard;
    int rank, comm_rank;
    int64_t number, tag, bytes;
    uint64_t mark;
};

/* One send, receive, send-receive or probe; one rank's part in a collective; or a local Pack or reduction.
 * A persistent request has a pattern, and a copy of it for each start. */
struct transfer {
    int holders;
    struct call_place place; /* where it began */
    int64_t began, ended, end_number;
    int64_t comm, request;
    int comm_rank, comm_size;
    struct exchange exchange;
    uint64_t mark; /* free for one observer's use */

    bool sends, receives; /* a message, that is: not with MPI_PROC_NULL, nor in a collective */
    bool peeks;           /* it sees a message without taking it */
    bool is_pattern;
    bool started; /* a matched probe's receive is not, until MPI_Mrecv */
    bool invalid; /* its arguments are invalid or unknown, so it has no buffers */
    bool done;    /* the application saw it complete */
    bool freed;   /* the application gave it up before that */
    bool cancelling;
    bool cancelled;
    bool failed;    /* it completed with an error */
    bool changed;   /* the application changed its send buffer meanwhile */
    bool uncertain; /* which message it got, or when it completed, is a guess */

    int64_t dest, send_tag;
    int64_t source, receive_tag; /* as posted */
    bool resolved;               /* the next two are known */
    int64_t got_source, got_tag, got_bytes;
    bool tag_decided; /* by us, for a wildcard that the trace ends without resolving */
    bool shadows;     /* an unresolved wildcard that could have taken a later receive's message */
    struct partner sender, receiver;

    int64_t root, op, newcomm;
    bool commutes;
    struct collective *collective;
    uint64_t pattern_key, pattern_mark; /* of the persistent request that it is a start of */

    int64_t sent_hash, received_hash, low, high;
    int64_t unreadable[2]; /* in the send and the receive buffer */
    bool is_short[2];

    /* How it shares memory with other transfers in flight. */
    bool crowded;    /* another buffer is close to its receive buffer */
    bool overlapped; /* it shares bytes with another, and one of the two writes them */
    bool needs_copy; /* it reads bytes that another needs to hold different values */
    int64_t fill;    /* transfers that read the same bytes have the same */
    span_list sorted_runs[2];

    struct transfer *next_send, *next_receive;
};

struct collective {
    int holders;
    uint64_t key, previous_key;
    int64_t comm;
    struct rank_group group; /* owned only for MPI_Comm_create_group and MPI_COMM_SELF */
    bool owns_group;
    int arrived, settled;
    struct transfer **members; /* by rank in the group; NULL once all have settled */
    int64_t *numbers;          /* of each member's call, or 0 until it arrives */
    struct transfer *first;    /* to arrive; valid with `members` */
    struct call *first_call;   /* kept where `first` does not tell all that others would need to join */
    const char *mismatch;      /* what `odd_one` disagrees with `first` on */
    struct transfer *odd_one;
    uint64_t mark;
    int cursor;   /* free for the buffering analysis */
    bool happens; /* free for the endgame */
};

typedef ARRAY(struct transfer *) transfer_list;

struct transfer *transfer_retain(struct transfer *transfer);
void transfer_release(struct transfer *transfer);
void transfer_list_clear(transfer_list *list);
void collective_release(struct collective *collective);

static inline enum family transfer_family(const struct transfer *transfer)
{
    return transfer->place.function->family;
}

static inline bool collective_makes_comm(const struct collective *collective)
{
    enum family family = transfer_family(collective->first);
    return family == FAMILY_NEW_COMM || family == FAMILY_NEW_COMM_OF_GROUP;
}

static inline bool transfer_is_settled(const struct transfer *transfer)
{
    return transfer->done || transfer->freed;
}

static inline bool transfer_has_member(const struct transfer *transfer, int64_t comm_rank)
{
    return comm_rank >= 0 && comm_rank < transfer->comm_size;
}

static inline bool transfer_has_wildcard(const struct transfer *transfer)
{
    return transfer->source == C_ANY_SOURCE || transfer->receive_tag == C_ANY_TAG;
}

/* Whom a member of a collective must wait for on any library. */
enum awaited { AWAITS_NOBODY, AWAITS_ROOT, AWAITS_ALL };
enum awaited transfer_awaits(const struct transfer *transfer);

/* Whether any two of a buffer's bytes are the same memory. */
bool buffer_overlaps_itself(const struct buffer *buffer);
