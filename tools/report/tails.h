/* At least so many of the last calls of each rank, and the messages between them, kept while a trace is read.
 */
#pragma once

#include "format/match/matcher.h"

/* A call keeps enough of its lists and texts for a description of this length. */
enum { LONGEST_CALL_TEXT = 320 };

struct generation {
    call_batch calls;
    ARRAY(size_t) positions;
};

/* Records are a rank's calls with a run of polls as one, counted from 0 as they are read. */
struct tail {
    int64_t records;                   /* so far */
    int64_t first, end;                /* those before the first are gone, and none from the end on is kept */
    int64_t first_number, last_number; /* of the calls that are kept */
    struct generation older, newer; /* when the newer has `length` calls, it takes the place of the older */
};

struct tail_message {
    int sender, receiver;
    int64_t sending, receiving; /* the numbers of their calls */
    int64_t bytes, tag;
    bool arrived;
};

struct tails {
    int ranks;
    int64_t length, most_messages;
    struct tail *of_rank;
    ARRAY(struct tail_message) messages; /* some may be of calls that are no longer kept */
    struct call scratch;
};

/* Nothing of a rank is kept until its `end` is set. */
struct tails *tails_new(int ranks, int64_t length, int64_t most_messages);
void tails_free(struct tails *tails);

/* A copy that takes as many calls again, and then no more. */
struct tails *tails_fork(struct tails *tails);

void tails_add_call(struct tails *tails, struct call *call);
void tails_add_message(struct tails *tails, const struct transfer *send, const struct transfer *receive);

static inline bool tail_holds(const struct tail *tail, int64_t first, int64_t end)
{
    return tail->first <= first && end <= MIN(tail->records, tail->end);
}

/* A kept record, without its events. Valid until the next is asked for. */
struct call *tails_call(struct tails *tails, int rank, int64_t record);
