/* Seeing a replay's ranks through to the end. */
#pragma once

#include "replayer/launch/workplace.h"

struct run {
    const struct workplace *workplace;
    bool hold;
    pid_t child; /* the launcher, or the supervisor of our own rank; 0 once it has ended */
    int output;  /* the launcher's, or -1 */
    struct rank_report *reports;
    bool may_queue; /* the launcher may wait for a batch system */
    bool hung;
    struct progress progress;
};

/* Starts the launcher, or with no `launch` the supervisor of rank 0. */
bool run_start(struct run *run, struct command_line *launch);

/* Waits until all supervisors have said where they are. */
bool run_assemble(struct run *run);

/* Lets them start their engines. Returns when none is left: all have ended, or were stopped after a crash, a
 * hang or an interruption.
 */
void run_watch(struct run *run);

/* Lets the supervisors go, and sees the launcher out. */
void run_dismiss(struct run *run);

/* Waits a moment for all supervisors to have stopped, after an order that they never ran under. */
void run_call_off(struct run *run);
