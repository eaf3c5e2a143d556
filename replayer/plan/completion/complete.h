/* Completing a trace that was cut short. */
#pragma once

#include "format/match/matcher.h"

/* Where a replay has other calls than its trace. */
struct call_tally {
    int64_t added;                   /* to complete a trace that was cut short */
    int64_t skipped[FUNCTION_COUNT]; /* left out, although they might matter */
};

/* Told where the calls that follow must wait for a rank's recorded threads. Either function may be NULL. */
struct thread_joiner {
    void *context;
    void (*await_any)(void *context, int rank);
    void (*await_all)(void *context, int rank);
};

/* Gives each rank that did not end MPI the calls that it needs to do so, through a matcher that has ended. */
bool trace_complete(struct matcher *matcher, struct thread_joiner joiner, struct call_tally *tally);
