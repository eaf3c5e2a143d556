/* One replay from its trace to its verdict. */
#pragma once

#include "replayer/launch/coordinator.h"
#include "replayer/launch/placement.h"
#include "replayer/options.h"
#include "replayer/plan/planner.h"
#include "replayer/reshape/reshape.h"

/* Of the first run that failed, or else of the last. */
struct outcome {
    struct diagnosis diagnosis;
    struct trace *own_trace; /* if the run left one worth reading */
    char *library;           /* the name of the one that was used */
    int64_t checked_bytes, seed;
};

struct replay {
    const struct replay_options *options;
    struct workplace workplace;
    struct installation mpi;

    struct trace *recording;
    struct reshaping *selection, *resizing; /* each may be NULL */
    struct trace *trace;                    /* that is planned: the last of those three */
    struct plan_summary summary;
    const struct diagnosis *recorded;

    struct placement placement;
    struct layout obtained;
    char *scratch;                            /* NULL if the trace has no files */
    char *trace_folder;                       /* for its own */
    struct command_line applied, not_applied; /* of the recorded tuning variables */

    struct run run;
    int64_t runs, failed_runs;
    struct outcome outcome;
};

/* Prints the report, and returns the exit status. */
int replay_main(const struct replay_options *options, bool under_launcher);

/* shape.c: makes the trace that is planned, for so many processes unless that is 0, and chooses its layout.
 */
enum exit_status replay_shape(struct replay *replay, int64_t processes);

/* The recorded ranks that a process stands for. */
void replay_ranks_of(const struct replay *replay, int process, range_list *ranks);

/* settings.c. The first sorts the recorded variables, and the second says what the ranks of one launch get.
 */
void replay_choose_recorded_settings(struct replay *replay);
void replay_make_setup(const struct replay *replay, bool is_probe, struct setup *setup);
bool replay_crowds_this_machine(const struct replay *replay);

/* runs.c. The first has the library confirm the layout, where that is called for. */
bool replay_probe(struct replay *replay);
bool replay_run(struct replay *replay);

/* report.c */
int replay_report(const struct replay *replay);

/* changes.c: a line for each way in which the replay's calls or nodes differ from the recorded ones. */
void replay_list_changes(const struct replay *replay, struct command_line *lines);
