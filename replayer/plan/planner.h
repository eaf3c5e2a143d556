/* Turns a trace into a plan. */
#pragma once

#include "format/check/diagnosis.h"
#include "format/support/error.h"
#include "replayer/plan/plan.h"

/* What planning learns, beside the plan. */
struct plan_summary {
    struct diagnosis recorded;
    int64_t skipped[FUNCTION_COUNT]; /* calls that the replay leaves out, although they might matter */
    int64_t local_calls;             /* left out, and of no concern to the library */
    int64_t added_calls;             /* to complete a trace that was cut short */
};

/* Returns EXIT_FINE; or EXIT_BAD_INPUT or EXIT_NOT_TRIED, with an error. */
enum exit_status plan_make(struct trace *trace, const char *path, struct plan_summary *summary);

/* The rest is shared by the planner's own files. */

struct rank_plan {
    plan_ref next_step, room_end;
    size_t room_size;
    range_list pieces, regions;
    int64_t buffered_bytes;
};

enum { PORTABLE_TAGS = 32768 };

struct planner {
    struct plan plan;
    struct matcher *matcher;
    struct plan_summary *summary;
    struct rank_plan *ranks;
    struct call step; /* the call as the engine gets it */
    bool tag_is_used[PORTABLE_TAGS];
    bool is_cut;
    bool spins; /* the next poll is to go on until it succeeds */
    char *refusal;
};

/* transfers.c */
void planner_add_transfer(struct planner *planner, struct transfer *transfer);
void planner_update_transfer(struct planner *planner, const struct transfer *transfer);
void planner_store_memory(struct planner *planner, int rank);

/* results.c. Returns whether it has set all the results of the call that are to be checked. */
bool planner_expect_results(struct matcher *matcher, struct call *call);

/* completion.c: gives each rank that did not reach MPI_Finalize the calls that it needs to get there. */
bool planner_complete(struct planner *planner);
