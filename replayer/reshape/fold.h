/* Folding. Every message and collective is given to its processes when the matcher has all its parts, so all
 * processes make theirs in one order. The earliest that is unfinished then has all its partners, and no order
 * can deadlock. */
#pragma once

#include "replayer/reshape/parts.h"

/* A datatype or an operation, which lives on until the last transfer that uses it has been made. */
struct object {
    int process;
    enum kind kind;
    int64_t handle, holders;
};
typedef ARRAY(struct object *) object_list;

/* What a transfer needs from the time of its call. A transfer's `mark` points to this. */
struct operation {
    object_list objects;
    struct image *comm;
    int64_t types[2];  /* to send and to receive, as its process knows them */
    struct call *call; /* of a collective */
    int uses;
};

struct folded_rank {
    object_list objects[2];             /* datatypes and operations, by the rank's handles */
    ARRAY(struct operation *) patterns; /* by request */
};

struct folded_process {
    ARRAY(int64_t) free_handles[2];
    int64_t handles_made[2];
    int64_t calls, time;
    int64_t pending, pending_bytes; /* of the requests that it has not waited for */
    int64_t abandoned;              /* requests that it never waits for */
};

struct fold {
    struct reshaping *reshaping;
    struct matcher *matcher; /* of the source */
    struct folded_rank *ranks;
    struct folded_process *processes;
    struct map operations, objects; /* all that are alive, by address */
    struct call call, spare;
};

/* fold.c. Fill in the call that the first returns, and then pass it to the second. */
struct call *fold_begin(struct fold *fold, enum function_id id);
void fold_emit(struct fold *fold, struct call *call, int process, int64_t time);

/* fold_objects.c: datatypes, operations and communicators. */
void fold_follow_objects(struct fold *fold, const struct call *original);
void fold_follow_comms(struct fold *fold, const struct call *call);

/* Each returns one use. The first takes the handles of a call that began a transfer. */
struct operation *operation_new(struct fold *fold, const struct call *original,
                                const struct transfer *transfer);
void operation_release(struct fold *fold, struct operation *operation);
void fold_free_objects(struct fold *fold);

/* One that lies within a process is its MPI_COMM_SELF, since the order of calls keeps messages apart. */
static inline bool image_is_within_process(const struct image *image)
{
    return !image->seating || (image->seating->size == 1 && image->handle != H_COMM_WORLD);
}

static inline int64_t folded_comm(const struct image *image)
{
    return image_is_within_process(image) ? H_COMM_SELF : image->handle;
}

static inline int folded_position(const struct image *image, int64_t position)
{
    return image->seating ? image->seating->positions[position] : 0;
}

/* fold_traffic.c */
void fold_message(struct fold *fold, const struct transfer *send, const struct transfer *receive);
void fold_collective(struct fold *fold, const struct collective *collective, bool may_stay_open);
void fold_wait(struct fold *fold, int process);

/* Whether a buffer of the transfer was too short, and it never completed. */
static inline bool transfer_ran_short(const struct transfer *transfer)
{
    return (transfer->is_short[0] || transfer->is_short[1]) && !transfer->done;
}
