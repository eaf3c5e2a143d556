/* mpitrace reduce keeps a best trace, and replaces it with each smaller one that fails in the same way. */
#pragma once

#include "replayer/reshape/reshape.h"
#include "tools/reduce/units.h"
#include "tools/replaying.h"

struct reduction {
    struct replay_options options;
    struct command_line common; /* for every replay */
    char *output, *candidate;   /* folders */

    struct trace *best;
    struct units units; /* of the best */
    json_t *report;     /* of its last failing replay */
    json_t *first_report;
    struct diagnosis original;      /* of the trace that was given */
    bool is_stored;                 /* the best is in the output folder */
    struct command_line properties; /* texts that its properties point to */

    int64_t tries; /* the runs in which a candidate must fail twice */
    int64_t replays, improvements;
    bool is_broken; /* by an error that no other candidate would get around */
};

static inline bool reduction_goes_on(const struct reduction *reduction)
{
    return !reduction->is_broken && !process_interruption();
}

/* oracle.c. The first finds the failure, and how often it shows. */
enum exit_status oracle_start(struct reduction *reduction, const struct command_line *shape);

/* Replays the candidate folder. Returns its report if it fails in the same way. */
json_t *oracle_test(struct reduction *reduction);

/* candidates.c. The first stores a derived trace, and makes it the best if that is right; `what` is its
 * change. */
bool candidate_try(struct reduction *reduction, struct trace *trace, const char *what);

/* Gives the best trace the library, settings and layout of the replay that failed. */
void best_note_circumstances(struct reduction *reduction);
void best_set_property(struct reduction *reduction, const char *name, const char *text);

/* Stores a trace as the best without testing it. */
bool best_replace(struct reduction *reduction, struct trace *trace);

/* passes.c: all that is tried, until nothing more goes. */
void reduce_fully(struct reduction *reduction);
