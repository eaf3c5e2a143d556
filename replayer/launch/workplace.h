/* The folder through which the processes of one replay work together. One coordinator plans and reports. Each
 * rank has a supervisor, which is the parent of its engine, and so outlives a crash and can end a hang. */
#pragma once

#include <time.h>

#include "format/support/process.h"
#include "format/support/progress.h"
#include "replayer/engine/pulse.h"

#define WORK_PLAN "plan"
#define WORK_LIBRARY "library"   /* the name of the one in use */
#define WORK_LATER_TRACE "later" /* of a run after the first failure */
#define WORK_REFUSAL "refusal"   /* why an engine could not try */

#define SETTING_YIELD "MPIREPLAY_YIELD"                 /* ranks outnumber the cores */
#define SETTING_SCRATCH "MPIREPLAY_SCRATCH"             /* the folder of its files */
#define SETTING_NO_DISCONNECT "MPIREPLAY_NO_DISCONNECT" /* for libnode.so, which is then preloaded */
#define SETTING_NODE "MPIREPLAY_NODE"                   /* the host name that libnode.so gives */
#define SETTING_MAPPING "MPIREPLAY_MAPPING"             /* of ranks to nodes, where Hydra's would be wrong */
#define SETTING_TIMING "MPIREPLAY_TIMING"
#define SETTING_SEED "MPIREPLAY_SEED"
#define SETTING_HOLD "MPIREPLAY_HOLD" /* a debugger may attach */

/* What the coordinator tells the supervisors before they start. */
struct setup {
    char *library;
    char *trace_folder; /* NULL for a probe of the layout */
    struct command_line wrap, settings;
    double timeout;
};
void setup_release(struct setup *setup);

enum order { ORDER_WAIT, ORDER_RUN, ORDER_STOP, ORDER_STOP_STUCK, ORDER_LEAVE };

struct notice {
    enum order order;
    int64_t total_progress;
    uint64_t machine; /* the coordinator's */
};

enum rank_condition { RANK_ABSENT, RANK_READY, RANK_RUNNING, RANK_STALLED, RANK_ENDED, RANK_STOPPED };

struct whereabouts {
    uint64_t host, machine; /* emulated nodes have different hosts on one machine */
    int64_t cores;
};

/* What a supervisor tells the coordinator. */
struct rank_report {
    int32_t condition;
    int32_t status; /* once it has ended, as a shell gives it */
    int32_t pid, initialised;
    int64_t progress, checked_bytes;
    int64_t stalled_at; /* the total progress that it had heard of */
    struct node_view view;
    struct whereabouts where;
};

struct workplace {
    char *folder;
    int board; /* a file of the notice and all reports, locked for as long as the coordinator lives */
    int ranks;
    bool is_remote;     /* the coordinator is on another machine */
    bool has_seen_lock; /* which some cluster file systems show only within a machine */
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
struct notice workplace_read_notice(struct workplace *workplace);
void workplace_report(const struct workplace *workplace, int rank, const struct rank_report *report);

/* Where the ranks of the user's own launcher meet. To be freed. */
char *workplace_for_job(void);

/* For ranks that we start on other nodes. To be freed. */
char *workplace_for_other_nodes(void);

/* To be freed. */
char *workplace_file(const struct workplace *workplace, const char *name);

/* How long a supervisor sleeps between looks at the board, which a file server pays for. */
struct timespec workplace_pause(const struct workplace *workplace);
