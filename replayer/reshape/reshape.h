/* A trace for other processes than the recorded ranks. It is derived from its source as it is read, and the
 * planner takes it like any other. */
#pragma once

#include "format/check/diagnosis.h"
#include "format/support/error.h"
#include "replayer/plan/completion/complete.h"

enum reshaping_kind {
    RESHAPE_SELECT, /* some of the ranks */
    RESHAPE_FOLD,   /* several ranks on each process */
    RESHAPE_REPEAT, /* copies of all ranks, of which the last may be incomplete */
};

/* What becomes of a call in a pruned trace. Unless these are 0, its counts are multiplied by a fraction. */
struct call_fate {
    bool is_kept;
    int64_t numerator, denominator;
};

/* `index` counts a rank's calls as they are read, from 0. */
typedef struct call_fate call_judge(void *context, int rank, size_t index);

struct reshaping {
    struct trace trace; /* first, so that a pointer to it is one to all */
    struct trace *source;
    enum reshaping_kind kind;
    struct diagnosis recorded; /* of the source */
    struct call_tally *tally;
    int *first_rank_of; /* by process: of those that it stands for */
    bool is_refused;    /* reading it failed on a call that it has no way to keep */
    int64_t plain_topologies, dropped_messages, dropped_collectives; /* once it has been read */

    /* The rest is for this folder's own files. */
    int copies;
    int *process_of;           /* by rank of the source, in the last copy; -1 if it is left out */
    struct map seatings;       /* by the source's group */
    struct map images;         /* by the source's communicator */
    struct map lost_wildcards; /* receives whose senders are left out of the last copy */
    int64_t *promised_comms;   /* by rank: what the call that it ended in was about to make */
    call_judge *judge;         /* NULL unless it is pruned */
    void *judge_context;
    call_taker *take;
    void *context;
    int64_t calls;
    bool failed;
};

/* Both read the source once, and return NULL with an error if that fails. `ranks` must all be in the source.
 * The tally counts what completing the source adds and skips. */
struct reshaping *reshaping_select(struct trace *source, const range_list *ranks);
struct reshaping *reshaping_resize(struct trace *source, int processes, struct call_tally *tally);

/* All ranks, with those of their calls that the judge keeps. Calls that use requests go with those. It is for
 * the judge to keep the other halves of messages, and the objects that calls use. */
struct reshaping *reshaping_prune(struct trace *source, call_judge *judge, void *context);
void reshaping_free(struct reshaping *reshaping);

/* Adds the ranks of the source that a process stands for. */
void reshaping_ranks_of(const struct reshaping *reshaping, int process, range_list *ranks);
