/* Finds each action's twin in the other run, and keeps each rank's first difference of each weight. */
#pragma once

#include "tools/diff/run.h"

enum difference_kind {
    DIFFERENCE_TRANSIT,  /* one run by itself shows a wrong answer */
    DIFFERENCE_RESULT,   /* the same inputs gave another output */
    DIFFERENCE_FAILURE,  /* a crash or a hang */
    DIFFERENCE_ROUNDING, /* like a result, where the standard allows that */
    DIFFERENCE_ERROR,
    DIFFERENCE_READ,
    DIFFERENCE_DATA,
    DIFFERENCE_ARGUMENTS,
    DIFFERENCE_UNMATCHED,
    DIFFERENCE_ENDING,
    DIFFERENCE_KINDS
};

/* Heaviest first. Within one weight, what came first counts. */
enum weight { WEIGHT_LIBRARY, WEIGHT_FAILURE, WEIGHT_ROUNDING, WEIGHT_APPLICATION, WEIGHT_ENDING, WEIGHTS };

static inline enum weight difference_weight(enum difference_kind kind)
{
    return kind <= DIFFERENCE_RESULT     ? WEIGHT_LIBRARY
           : kind == DIFFERENCE_FAILURE  ? WEIGHT_FAILURE
           : kind == DIFFERENCE_ROUNDING ? WEIGHT_ROUNDING
           : kind == DIFFERENCE_ENDING   ? WEIGHT_ENDING
                                         : WEIGHT_APPLICATION;
}

enum rounding { ROUNDING_UNKNOWN, ROUNDING_EXPLAINS, ROUNDING_RULED_OUT };

struct difference {
    enum difference_kind kind;
    int rank;
    /* In each run: twice the call's number, plus 1 for what shows as the call returns. 0 if it is not there.
     */
    int64_t moments[2];
    struct action *actions[2];         /* either may be NULL */
    const struct failure *failures[2]; /* likewise */
    enum rounding rounding;
    bool is_wrong[2]; /* where rounding is ruled out */
    bool is_preceded;
};

/* Each rank's earliest, by the order in A and by that in B. */
struct firsts {
    struct difference *(*of_rank)[2];
    int64_t counts[DIFFERENCE_KINDS];
};

struct comparison {
    struct run runs[2];
    int ranks;

    struct map waiting; /* key -> the last of a ring of actions, all of one run, that have no twin yet */
    struct map strays;  /* likewise by contents, for those that a race may have sent elsewhere */
    int64_t lone_strays[DIFFERENCE_KINDS][2];
    struct firsts firsts[WEIGHTS];
    struct firsts dealt;             /* these count only if all races came out alike */
    int64_t (*results_differ_at)[2]; /* by rank and run: its first call in which anybody's result differed */

    int64_t compared, consequences, beyond_end, packed;
    bool races_differ;
    struct difference *first[WEIGHTS]; /* the answer; NULL where there is none */
};

/* The runs must be open, and have equally many ranks. */
bool comparison_make(struct comparison *comparison);
void comparison_release(struct comparison *comparison);

/* differences.c. The first copies the actions if it keeps the difference. */
void firsts_add(struct firsts *firsts, struct difference difference);
void firsts_release(struct firsts *firsts, int ranks);
struct difference difference_of(enum difference_kind kind, struct action *one, struct action *other);

static inline bool difference_is_in_output(enum difference_kind kind)
{
    return kind <= DIFFERENCE_RESULT || kind == DIFFERENCE_ROUNDING || kind == DIFFERENCE_READ;
}

/* Adds how the runs' verdicts differ. */
void differences_add_failures(struct comparison *comparison);

/* causes.c: sets `first`. */
bool causes_choose(struct comparison *comparison);

/* rounding.c: for a reduction that gave the same inputs two results. Without payloads it sets nothing. */
void rounding_judge(const struct run runs[2], struct difference *difference);
