/* The calls that bring each rank from nothing to its state at the cut. */
#pragma once

#include "format/cut/choice.h"

struct prologue {
    struct carryover *carryover; /* at the cut; NULL if the rank has no calls */
    record_list records;
    int64_t calls;

    struct map held_comms;              /* those that the application has not freed */
    ARRAY(struct comm_unit *) units;    /* that it is a member of, by round */
    ARRAY(struct remade_comm *) remade; /* likewise, in the order of their making */
    int64_t session, spare_request;
    bool has_world, holds_lock;
};

struct rebuilding {
    struct trace *trace;
    const struct choice *choice;
    struct prologue *ranks;
    struct call call;
    int64_t calls_of[FUNCTION_COUNT];

    struct map comms; /* handle -> struct remade_comm */
    int64_t base;     /* of all ranks, so that the prologue's traffic meets none of the application's */
    int rounds;
    bool uses_world;
};

/* prologue.c */
bool prologues_write(struct rebuilding *rebuilding);
struct call *prologue_begin(struct rebuilding *rebuilding, enum function_id id);
void prologue_add(struct rebuilding *rebuilding, int rank, struct call *call);
void prologue_add_call(struct rebuilding *rebuilding, int rank, enum function_id id, enum field_id field,
                       int64_t value);

/* remaking.c: a communicator that any rank still needs is made by all its members. */
void remaking_note(struct rebuilding *rebuilding, int rank, const struct call *making);
void remaking_plan(struct rebuilding *rebuilding);
void remaking_make(struct rebuilding *rebuilding, int rank);
void remaking_free_unheld(struct rebuilding *rebuilding, int rank);
void remaking_release(struct rebuilding *rebuilding);
