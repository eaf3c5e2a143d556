/* Planning for windows and files. What a rank finds there depends on what others did and when, so their calls
 * are noted as the trace is read, and worked out at its end. */
#pragma once

#include "replayer/plan/media/space.h"

struct media {
    struct order *order;
    ARRAY(struct window_log *) windows;
    ARRAY(struct opening *) openings; /* of files, and deletions too */
    struct map pending;      /* a transfer's plan_ref -> the place of its entry in its medium's notes */
    bool orders_accumulates; /* no hint says otherwise */
};

/* NULL if the trace has neither. */
struct media *media_new(const struct trace *trace);
void media_free(struct media *media);

/* Returns the step's note, or 0. The call is the one that the engine gets, and may be changed. */
plan_ref media_follow_call(struct planner *planner, struct call *call, const struct match_step *step);
void media_follow_change(struct planner *planner, const struct transfer *transfer);
void media_follow_message(struct planner *planner, const struct transfer *send,
                          const struct transfer *receive);
void media_follow_collective(struct planner *planner, const struct collective *collective);
void media_conclude(struct planner *planner);

/* The rest is shared with windows.c and files.c. */

static inline struct plan_note *note_at(const struct planner *planner, plan_ref note)
{
    return plan_at(&planner->plan, note);
}

/* Whether the engine can make and check a transfer's bytes at the origin. */
bool media_has_plain_buffers(const struct transfer *transfer);

/* The same once the trace is over, by its plan. */
bool media_is_checked(const struct planner *planner, plan_ref transfer);

void windows_follow_call(struct planner *planner, const struct call *call, const struct match_step *step,
                         plan_ref note);
void windows_settle(const struct medium *medium, size_t entry, int64_t tick);
void windows_conclude(struct planner *planner, struct window_log *window);
void windows_free(struct window_log *window);

void files_follow_call(struct planner *planner, const struct call *call, const struct match_step *step,
                       plan_ref note);
void files_settle(const struct medium *medium, size_t entry, int64_t tick);
void files_conclude(struct planner *planner);
void files_free(struct opening *opening);
