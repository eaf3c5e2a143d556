/* One replay from its trace to its verdict. */
#pragma once

#include "replayer/launch/coordinator.h"
#include "replayer/launch/installation.h"
#include "replayer/options.h"
#include "replayer/plan/planner.h"

struct replay {
    const struct replay_options *options;
    bool under_launcher;
    struct workplace workplace;
    struct trace *trace;
    struct installation mpi;
    struct plan_summary summary;
    struct setup setup;
    char *scratch; /* NULL if the trace has no files */
    struct run run;
    int64_t runs;                    /* so far */
    struct command_line applied;     /* recorded tuning variables */
    struct command_line not_applied; /* and the rest of them */
    char *library;                   /* the name of the one that was used */
    struct trace *own_trace;         /* if the replay left one worth reading */
    struct diagnosis diagnosis;
};

/* Prints the report, and returns the exit status. */
int replay_main(const struct replay_options *options, bool under_launcher);

/* report.c */
int replay_report(const struct replay *replay);
