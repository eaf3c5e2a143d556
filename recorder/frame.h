/* A call in progress, and the steps that take it from the library's terms into a trace's. */
#pragma once

#include "recorder/objects.h"

/* Each thread keeps one for every level of nesting, and uses it again. */
struct frame {
    struct call call;
    word *arguments;
    struct object *comm;        /* NULL unless the call is given a communicator that we know */
    object_list given;          /* its other handles */
    object_list requests;       /* those of them that are requests, in order */
    object_list made;           /* what it will make if it succeeds */
    struct operation operation; /* of a blocking call */
    word statuses;              /* the application's, or ours if it asked for none */
    ARRAY(struct status_room) own_statuses;
    struct journal_mark enter;
    struct call_part results;
};

/* arguments.c: any call's parameters, by the call table alone. */
void arguments_read_inputs(struct frame *frame);
void arguments_read_outputs(struct frame *frame);

/* operations.c: the traffic that a call starts, and that it completes. */
void operations_begin(struct frame *frame);
void operations_end(struct frame *frame, int error_class);

/* lifetimes.c: the objects that a call makes, changes and frees. */
void lifetimes_begin(struct frame *frame);
void lifetimes_end(struct frame *frame, struct journal_writer *journal, bool succeeded);

/* comms.c: who belongs to a communicator, and which one it is on the other ranks. */
void comms_start(int rank, int size);
void comm_learn(struct object *comm, const struct frame *making);
void comm_write_definition(const struct object *comm, int64_t parent, struct journal_writer *journal);

/* segments.c: starts a new segment if the current one is long enough. */
void segments_keep_up(struct journal_writer *journal, int64_t calls_so_far, int64_t time);
