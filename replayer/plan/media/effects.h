/* What a round of updates does to the number in a class, and what its updates must give for that. */
#pragma once

#include "replayer/plan/media/space.h"

/* The numbers that a class may hold: any, if `least` is negative. */
struct holds {
    int64_t least, most;
};
#define ANYTHING ((struct holds){-1, -1})

static inline struct holds holds_either(struct holds one, struct holds other)
{
    return one.least < 0 || other.least < 0
               ? ANYTHING
               : (struct holds){MIN(one.least, other.least), MAX(one.most, other.most)};
}

enum { MIXED_OPS = -1 };

struct effect {
    int op; /* of all its updates, or MIXED_OPS */
    int64_t updates;
    struct holds before, after;
    struct holds during; /* which includes both */
    int64_t given, compared;
};

/* Sets all that follows from the first three members. */
void effect_choose(struct effect *effect, const struct class *class, int64_t round);

/* What one of its updates gives. */
int64_t effect_given(const struct effect *effect, const struct class *class, int op);
