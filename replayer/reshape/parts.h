/* What the two ways of reshaping share. Recasting gives each process one rank's calls as they were made;
 * folding gives it the messages and collectives of several, in one order. */
#pragma once

#include "replayer/reshape/reshape.h"

/* Far from where programs, heaps and the buffers of a completed trace lie. */
#define FIRST_MOVED_ADDRESS INT64_C(0x100000000000)
#define LARGEST_MOVED_BUFFER (INT64_C(1) << 38)
enum { PAGE_BYTES = 4096 };

/* A rank that has no process. No named constant or invalid rank has this value. */
#define ABSENT INT64_MIN

/* A group of the source, as a group of processes. */
struct seating {
    uint32_t group; /* in the new trace */
    int size, old_size;
    int *positions; /* by old position, in the last copy; -1 if it is left out */
    int *origins;   /* by new position: the first old one that it stands for */
};

/* What becomes of a communicator. */
struct image {
    int64_t handle;
    const struct seating *seating; /* NULL if each process has one of its own, as with MPI_COMM_SELF */
    bool is_whole;                 /* it has the members that it had, and no others */
    bool is_plain;                 /* it has lost its topology */
    int64_t holders;               /* while folding */
};

/* reshape.c */
static inline int reshaping_process(const struct reshaping *reshaping, int rank, int copy)
{
    return copy + 1 < reshaping->copies ? copy * reshaping->source->ranks + rank
                                        : reshaping->process_of[rank];
}

bool reshaping_lost_wildcard(const struct reshaping *reshaping, const struct transfer *receive);

/* Whether the recording ends with the rank in a deadlock or a stall. */
bool reshaping_was_stuck(const struct reshaping *reshaping, int rank);

/* Passes a call on, which may change it. */
void reshaping_emit(struct reshaping *reshaping, struct call *call);

/* The first reason stands. */
__attribute__((format(printf, 2, 3))) void reshaping_refuse(struct reshaping *reshaping, const char *format,
                                                            ...);

/* Refuses a call that this kind of reshaping has no way to keep, and returns whether it did. */
bool reshaping_refuses(struct reshaping *reshaping, const struct call *call);

/* Reads the source through a matcher that has observers, and stops at a refusal. */
bool reshaping_read_source(struct reshaping *reshaping, struct matcher *matcher);

/* images.c. The first gives NULL for a communicator that has not been made. */
struct image *image_find(const struct reshaping *reshaping, int64_t comm);
struct image *image_add(struct reshaping *reshaping, int64_t comm, bool is_private);
void images_free(struct reshaping *reshaping);

/* A rank as a call names it, for the process of a copy. Named constants and invalid ranks stay such. */
int64_t image_rank(const struct reshaping *reshaping, const struct image *image, int copy, int64_t rank);
int64_t image_handle(const struct image *image, int copy);

/* collectives.c. Gives a member's call an entry for each new position, taken from the old one in `origins`.
 */
void collective_reseat(struct reshaping *reshaping, struct call *call, const struct transfer *member,
                       const int *origins, int size);

/* Turns a root's call into that of an ordinary member. */
void collective_demote(struct call *call, const struct transfer *root);

/* Moves those of a reseated call's buffers that have grown. `rooms` remembers where they went. */
void collective_make_room(struct reshaping *reshaping, struct call *call, const struct transfer *member,
                          struct map *rooms);

/* recast.c and fold.c: the two ways to read a reshaped trace. */
bool recast_calls(struct reshaping *reshaping);
bool fold_calls(struct reshaping *reshaping);
