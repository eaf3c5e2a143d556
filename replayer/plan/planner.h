/* Turns a trace into a plan. */
#pragma once

#include "format/check/diagnosis.h"
#include "format/support/error.h"
#include "replayer/plan/completion/complete.h"
#include "replayer/plan/plan.h"

/* What planning learns, beside the plan. */
struct plan_summary {
    struct diagnosis recorded;
    struct call_tally calls;
    int64_t local_calls;      /* left out, and of no concern to the library */
    int64_t unchecked_spaces; /* windows and files whose accesses are too intricate to follow */
    range_list sharing_comms; /* those with shared windows, whose members must be on one node */

    bool wants_payloads;        /* set by the caller, to have recorded bytes sent where there are any */
    bool has_payloads;          /* they are wanted, and the trace has some; else the counts are 0 */
    int64_t sending_transfers;  /* messages, and parts in collectives, that send any bytes */
    int64_t recorded_transfers; /* those of them that send recorded ones */
};

/* Returns EXIT_FINE; or EXIT_BAD_INPUT or EXIT_NOT_TRIED, with an error. The summary's `recorded` is filled
 * in only for a stored trace, since a derived one has no verdict of its own. */
enum exit_status plan_make(struct trace *trace, const char *path, struct plan_summary *summary);

/* The rest is shared by the planner's own files. */

struct memory_use {
    struct span span;
    int64_t step;
    bool writes;
    plan_ref copyable; /* the transfer, if this is an input that could be anywhere */
};

struct thread_plan {
    plan_ref first_step, next_step, room_end;
    size_t room_size;
    int64_t steps;
    int64_t last_left; /* when its last step returned */
    bool in_callback;  /* that step was */

    /* Only in a rank whose threads may be in MPI at once. */
    int64_t promised_message;         /* by its last step, which never returned */
    ARRAY(struct plan_await) awaited; /* by thread: the most that it has waited for */
    range_list touched;               /* the memory of all its transfers so far */
    ARRAY(struct memory_use) uses;    /* a ring of the latest */
    size_t use_count;
};

struct rank_plan {
    int64_t opening_steps; /* of a cut's prologue */
    ARRAY(struct thread_plan) threads;
    struct map
        changers; /* handle -> the thread and step that last changed it; with a thread, that one's last use */
    range_list pieces, regions;
    int64_t buffered_bytes;
};

enum { PORTABLE_TAGS = 32768 };

struct planner {
    struct plan plan;
    struct matcher *matcher;
    struct plan_summary *summary;
    struct rank_plan *ranks;
    struct call step;          /* the call as the engine gets it */
    struct media *media;       /* NULL if the trace has neither windows nor files */
    struct payloads *payloads; /* NULL if all data is generated */
    bool tag_is_used[PORTABLE_TAGS];
    struct map lanes; /* a channel and a pair of threads -> 0, or the new tag of their messages */
    int32_t new_tags;
    bool is_cut;
    char *refusal;
};

static inline struct plan_transfer *planned(const struct planner *planner, const struct transfer *transfer)
{
    return plan_at(&planner->plan, (plan_ref)transfer->mark);
}

/* The first reason stands. */
__attribute__((format(printf, 2, 3))) void planner_refuse(struct planner *planner, const char *format, ...);

/* steps.c */
void planner_write_step(struct planner *planner, const struct call *call, const struct match_step *step,
                        unsigned flags, plan_ref note);
void planner_write_await(struct planner *planner, int rank, int thread, struct plan_await await);
void planner_store_threads(struct planner *planner, int rank);

/* adapt.c: changes a call where it cannot be made as recorded. */
bool planner_must_adapt(const struct call *call);
void planner_adapt(struct planner *planner, struct call *call, const struct match_step *step);

/* For a call with invalid arguments. If it has just one, that decides its error class. */
void planner_adapt_refused(struct call *call, const struct vantage *vantage);

/* threads.c. The first comes before each step of a rank whose threads may be in MPI at once. */
void planner_order_threads(struct planner *planner, const struct call *call, const struct match_step *step);
void planner_separate_threads(struct planner *planner, const struct transfer *send,
                              const struct transfer *receive);
struct thread_joiner planner_thread_joiner(struct planner *planner);

/* transfers.c */
plan_ref planner_store_type(struct planner *planner, const struct datatype *type);
void planner_add_transfer(struct planner *planner, struct transfer *transfer);
void planner_update_transfer(struct planner *planner, const struct transfer *transfer);
void planner_store_memory(struct planner *planner, int rank);

/* payloads.c. The first gives NULL if the trace has none. */
struct payloads *payloads_new(const struct trace *trace);
void payloads_follow(struct planner *planner, const struct transfer *transfer);
void payloads_conclude(struct planner *planner);
void payloads_free(struct payloads *payloads);

/* results.c. Returns whether it has set all the results of the call that are to be checked. */
bool planner_expect_results(struct matcher *matcher, struct call *call);
