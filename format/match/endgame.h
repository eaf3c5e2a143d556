/* The wait-for graph at the end of a trace, solved by playing on. A rank that is outside MPI could do
 * anything next, so it is taken to give others whatever they wait for; that frees them in turn. Whoever is
 * left is deadlocked. `check` reads the result, and a replay makes the moves to complete the trace. */
#pragma once

#include "format/match/matcher.h"

enum standing {
    STANDING_FINISHED,        /* in or past MPI_Finalize, and so of no help to anyone */
    STANDING_FREE,            /* not waiting */
    STANDING_READY,           /* waiting, although its partners have all done their part */
    STANDING_DEPENDENT,       /* waiting for ranks that may yet get there */
    STANDING_NEEDS_BUFFERING, /* deadlocked, unless the library buffers */
    STANDING_DEADLOCKED,
};

struct move {
    enum { MOVE_RELEASE, MOVE_SUPPLY, MOVE_JOIN } kind;
    int rank;                      /* who is released, or who sends */
    struct transfer *receive;      /* what is supplied */
    struct collective *collective; /* what its missing members join */
};

struct endgame {
    struct matcher *matcher;
    enum standing *standings;
    bool *released;
    ARRAY(struct collective *) collectives; /* that are still open */
    ARRAY(struct move) moves;
};

void endgame_play(struct endgame *endgame, struct matcher *matcher);
void endgame_release(struct endgame *endgame);

/* A released rank that could send to this receive, or -1. */
int endgame_supplier_of(const struct endgame *endgame, const struct transfer *receive);

/* Whether a transfer's partners have all begun their part. */
bool transfer_is_matched(const struct transfer *transfer);

/* Calls `visit` for each rank that a transfer involves: all of them, or those that have not done their part.
 */
void transfer_each_peer(const struct matcher *matcher, const struct transfer *transfer, bool only_missing,
                        void (*visit)(void *context, int rank), void *context);
