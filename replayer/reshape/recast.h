/* Recasting: each process makes the calls of one rank, less those that concern only ranks which are left out.
 */
#pragma once

#include "replayer/reshape/parts.h"

struct request_note {
    const struct image *comm;
    struct call_fate fate; /* of the call that made it */
    bool is_idle;          /* it is persistent, and its last start was left out */
};

struct actor {
    ARRAY(struct request_note) requests;
    ARRAY(bool) lost_messages; /* by the handle from a matched probe */
    ARRAY(int) held_groups;    /* by thread: how many of its own it has not freed */
    struct map rooms;
    size_t calls_judged;
};

struct recasting {
    struct reshaping *reshaping;
    struct matcher *matcher; /* of the source */
    struct actor *actors;    /* by process */
    struct map file_users;   /* a name's hash -> who changes it */

    /* The call that is being recast, for the process of one copy. */
    const struct call *original;
    const struct match_step *step;
    struct call_fate fate;
    int copy;
    struct actor *actor;
    const struct image *comm; /* of the call, its window or its message; may be NULL */
    struct call call, spare;
};

/* These change the call at hand, and return whether it is kept. */

/* recast_messages.c */
bool recast_envelope(struct recasting *recasting);
bool recast_request_use(struct recasting *recasting);
void recast_events(struct recasting *recasting);
void recast_counts(struct recasting *recasting);

/* Notes what becomes of the request or the message that the call makes or starts. */
void recast_note_handles(struct recasting *recasting, bool is_kept);

/* recast_comms.c. The groups that calls need are made just before them, and the recorded ones not at all. */
void recast_new_comm(struct recasting *recasting);
void recast_groups(struct recasting *recasting);
void recast_free_groups(struct recasting *recasting, int thread);
