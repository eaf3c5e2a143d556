/* A trace as units that can each be left out whole, with the rest still a valid MPI program: a message, a
 * collective on all its members, or an object from its making to its freeing. A unit may need others. */
#pragma once

#include "format/match/matcher.h"

/* Of a call that starts or ends MPI, or that stays for as long as any of its requests does. */
enum { NO_UNIT = -1 };

struct unit {
    uint64_t kind;   /* the function and site of its first call */
    int64_t divisor; /* of all its counts; 0 if they cannot change */
    int64_t bytes;   /* the most that one of its calls sends */
    size_t first_need, need_count;
};

struct call_unit {
    int64_t number;
    int32_t unit;
};
typedef ARRAY(struct call_unit) call_unit_list;

struct units {
    ARRAY(struct unit) all; /* about in the order of time */
    int32_t *needs;
    int ranks;
    call_unit_list *calls; /* by rank, as they are read */
};

bool units_find(struct units *units, struct trace *trace);
void units_release(struct units *units);

int32_t units_at(const struct units *units, int rank, int64_t number);

/* Adds all that the kept ones need, and returns how many that makes. */
size_t units_close(const struct units *units, bool *kept);
