/* The folder through which the processes of one replay work together. One coordinator plans and reports. Each
 * rank has a supervisor, which is the parent of its engine, and so outlives a crash and can end a hang. */
#pragma once

#include "format/support/process.h"

#define WORK_PLAN "plan"
#define WORK_LIBRARY "library" /* the name of the one in use */
#define WORK_REFUSAL "refusal" /* why an engine could not try */

#define SETTING_YIELD "MPIREPLAY_YIELD"     /* ranks outnumber the cores */
#define SETTING_SCRATCH "MPIREPLAY_SCRATCH" /* the folder of its files */
#define SETTING_HOLD "MPIREPLAY_HOLD"       /* a debugger may attach */

/* What the coordinator tells the supervisors before they start. */
struct setup {
    char *library, *trace_folder;
    struct command_line wrap, settings;
    double timeout;
};

enum order { ORDER_WAIT, ORDER_RUN, ORDER_STOP, ORDER_STOP_STUCK, ORDER_LEAVE };

struct notice {
    enum order order;
    int64_t total_progress;
};

enum rank_condition { RANK_ABSENT, RANK_RUNNING, RANK_STALLED, RANK_ENDED, RANK_STOPPED };

/* What a supervisor tells the coordinator. */
struct rank_report {
    int32_t condition;
    int32_t status; /* once it has ended, as a shell gives it */
    int32_t pid, initialised;
    int64_t progress, checked_bytes;
    int64_t stalled_at; /* the total progress that it had heard of */
};

struct workplace {
    char *folder;
    int board; /* a file of the notice and all reports, locked for as long as the coordinator lives */
    int ranks;
};

/* For the coordinator. With no `folder`, takes a temporary one. It is removed when the process exits. */
bool workplace_create(struct workplace *workplace, const char *folder);
bool workplace_write_setup(const struct workplace *workplace, const struct setup *setup);
void workplace_post_notice(const struct workplace *workplace, struct notice notice);
void workplace_read_reports(const struct workplace *workplace, struct rank_report *reports);
void workplace_clear_board(const struct workplace *workplace);
void workplace_remove(void);

/* For a supervisor. The first waits for the coordinator. A coordinator that is gone says to leave. */
bool workplace_join(struct workplace *workplace, const char *folder);
bool workplace_read_setup(const struct workplace *workplace, struct setup *setup);
struct notice workplace_read_notice(const struct workplace *workplace);
void workplace_report(const struct workplace *workplace, int rank, const struct rank_report *report);

/* Where the ranks of the user's own launcher meet. To be freed. */
char *workplace_for_job(void);

/* To be freed. */
char *workplace_file(const struct workplace *workplace, const char *name);

double seconds_now(void);
void pause_briefly(void);
