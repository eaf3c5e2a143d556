/* What a window or a file may hold at each access to it.
 *
 * Its bytes are divided into classes, each of which is one variable. A class's updates fall into rounds, each
 * wholly before the next. The updates of one round may come in any order, so they are given values that make
 * the order matter little: writes all write the same number, and sums all add 1. A read may then find a range
 * of numbers, which is a single one unless it races with a round. */
#pragma once

#include "replayer/plan/media/order.h"
#include "replayer/plan/planner.h"

/* Beside the predefined operations, of which H_REPLACE is any write and H_NO_OP none. */
enum { OP_SWAP_IF_EQUAL = PREDEFINED_END, OP_FORGET };

struct access {
    plan_ref note;
    struct plan_stretch stretch;
    int op;
    bool reads;
    bool keeps_order; /* with its origin's other such accesses, as accumulates do */
    bool is_barrier;  /* all accesses of its handle from its turn on come after it */
    int rank;
    int64_t handle,
        turn; /* the opening of the file that it goes through, and that one's collectives so far */

    /* It begins after both of these. */
    moment start, exposure;
    /* Ticks of its rank: it is made, and it is complete for that rank's own later accesses. */
    int64_t issued, settled;
    /* Where and when it is complete for all. */
    int finisher;
    int64_t finished;

    int64_t depth; /* orders accesses as they would happen, as far as is known */
    size_t shape;  /* set by classes_find */
};

typedef ARRAY(struct access) access_list;

struct space {
    uint64_t seed;
    access_list accesses;
    int owner; /* the rank whose part of a window it is, or -1 for a file */
    /* Where a rank may look for itself, in its order: the owner, or in a file whoever wrote. */
    const access_list *own_inspections;
    struct map inspections_by_rank;
    int64_t filled;    /* this many bytes have contents at the start */
    int64_t fill_tick; /* of the owner; 0 if they are there before any access can be */
    bool is_opaque;
};

/* Writes the space and its accesses' values to the plan. */
plan_ref space_solve(struct planner *planner, const struct order *order, struct space *space);

bool access_precedes(const struct order *order, const struct access *one, const struct access *other);

/* The rest is shared by classes.c, rounds.c and space.c. */

typedef ARRAY(size_t) index_list;

struct class
{
    size_t first_interval, last_interval;
    index_list accesses;
    enum handle element;
    int64_t phase; /* of its elements' addresses */
    bool is_opaque, is_logical, starts_filled;
};

struct partition {
    ARRAY(struct plan_interval) intervals;
    ARRAY(struct class) classes;
    ARRAY(index_list) shapes; /* the classes of each */
};

/* False if that would take too long. */
bool classes_find(struct partition *partition, const struct plan *plan, struct space *space);
void partition_release(struct partition *partition);

struct sighting {
    plan_ref note;
    struct plan_value value;
};
typedef ARRAY(struct sighting) sighting_list;

/* Gives a value for each of a class's accesses, and adds what can be inspected. Returns whether the class is
 * to be filled at the start. */
bool rounds_solve(const struct order *order, const struct space *space, const struct class *class,
                  struct plan_value *values, sighting_list *sightings);
