/* A call in progress, and the steps that take it from the library's terms into a trace's. */
#pragma once

#include "recorder/library.h"
#include "recorder/objects.h"

/* What a frame remembers of the last call that it was used for. */
struct precedent {
    word arguments[MAX_PARAMETERS];
    void *caller;        /* NULL if that is a binding, and so does not tell the site */
    uint64_t generation; /* of the objects */
    bool has_operation;  /* the frame's `operation` is that of the call, and holds no datatype */
    struct journal_model enter, leave;
};

/* A thread's table of frames for calls that recur. */
struct precedents {
    struct precedent_slot *slots;
    int shift; /* from a key's hash to its slot */
};
struct precedents precedents_new(bool is_first_thread);

/* Each thread keeps one for every level of nesting, and uses it again. */
struct frame {
    struct call call;
    word *arguments;
    struct object *comm;        /* NULL unless the call is given a communicator that we know */
    object_list given;          /* its other handles */
    object_list requests;       /* those of them that are requests, in order */
    object_list made;           /* what it will make if it succeeds */
    object_list started;        /* the requests that it starts */
    object_list completed;      /* and those that it completed */
    struct operation operation; /* of a call without a request */
    operation_list reads;       /* of a window or a file, which it completes */
    word statuses;              /* the application's, or ours if it asked for none */
    ARRAY(struct status_room) own_statuses;
    struct journal_poll poll;
    size_t inputs, pooled_inputs; /* the fields that come from arguments, and their words in the pool */
    struct call_part results;
    int64_t tick;
    bool is_precedent, recurs;
    struct precedent precedent;
};

static inline const struct vantage *frame_vantage(const struct frame *frame)
{
    static const struct vantage alone;
    return frame->comm ? &frame->comm->comm.vantage : &alone;
}

/* This changes nothing. It tells the compiler what shared code is about to read. */
static inline void frame_restate_function(struct frame *frame, const struct function *function)
{
    frame->call.function = function;
}

static inline word frame_argument(const struct frame *frame, enum field_id id)
{
    return frame->arguments[function_position(frame->call.function, id)];
}

/* The handle that a call has stored through one of its parameters. */
static inline word frame_new_handle(const struct frame *frame, enum field_id id)
{
    return abi_load_handle(&abi, field_table[id].kind, (const void *)frame_argument(frame, id));
}

/* A call takes the steps below in the order in which each file lists them. Those marked "locked" use the
 * tables that all threads share, and are short. The rest, which read payloads and ask the library, run side
 * by side. Each is given the call's function, which for a frequent one is a constant that the compiler folds.
 */

/* precedents.c, for outermost calls. The first gives the frame to use, or NULL for the
 * usual one. The second says whether that is already of the same call, and else prepares it. Both locked. */
struct frame *precedent_frame(const struct precedents *precedents, const struct function *function,
                              const word *arguments, void *caller);
bool precedent_holds(struct frame *frame, const struct function *function, const word *arguments,
                     void *caller, int64_t site);

/* arguments.c: any call's parameters, by the call table alone. */
void arguments_read_inputs(struct frame *frame, const struct function *function);  /* locked */
void arguments_renew_inputs(struct frame *frame, const struct function *function); /* or this, if it recurs */
void arguments_read_results(struct frame *frame, const struct function *function);
void arguments_read_new_handles(struct frame *frame, const struct function *function); /* locked */

/* operations.c: the traffic that a call starts, and that it completes. */
void operations_describe(struct frame *frame, const struct function *function); /* locked */
void operations_begin(struct frame *frame, const struct function *function);
void operations_end(struct frame *frame, const struct function *function, enum error_class error);
void operations_retire(struct frame *frame, const struct function *function,
                       enum error_class error); /* locked */

/* payloads.c: hashes, or 0 for what cannot be read. A message received is `bytes` long. */
int64_t payload_hash_sent(const struct operation *operation, struct event *bounds);
int64_t payload_hash_received(const struct operation *operation, int64_t bytes);
void payload_note_unreadable(struct call *call, const struct buffer *buffer);

/* files.c: what a replay needs to know about a file, beyond the arguments. */
void files_note_before(struct frame *frame);
void files_note_after(struct frame *frame);

/* epochs.c: for MPI_Win_post and MPI_Win_start. */
void epochs_note_peers(struct frame *frame);

/* lifetimes.c: the objects that a call makes, changes and frees. */
void lifetimes_link(struct frame *frame, const struct function *function); /* locked */
void lifetimes_learn(struct frame *frame);
void lifetimes_end(struct frame *frame, const struct function *function, struct journal_writer *journal,
                   bool succeeded); /* locked */

/* comms.c: who belongs to a communicator, and which one it is on the other ranks. One that reaches outside
 * the job is left without members. */
void comms_start(int rank, int size);
void comm_learn(struct object *comm, struct frame *making);
void comm_identify(struct object *comm, const struct frame *making); /* locked */
void comm_write_definition(const struct object *comm, int64_t parent, struct journal_writer *journal);

/* segments.c. Locked. */
void segments_begin(struct journal_writer *journal, int64_t calls_so_far, int64_t time);
