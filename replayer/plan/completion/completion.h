/* Making up calls for a rank whose trace was cut short. They go through the matcher like recorded ones. */
#pragma once

#include "format/match/endgame.h"
#include "format/support/error.h"
#include "replayer/plan/completion/complete.h"

struct completion {
    struct matcher *matcher;
    struct thread_joiner joiner;
    struct call_tally *tally;
    struct call call;
    int64_t *numbers; /* of each rank's last call */
    int64_t next_address, time;
    bool is_ending; /* calls go to the thread that started MPI, and not to one of their own */
    const struct endgame *endgame;
    bool failed;
};

#define completion_refuse(completion, ...)                                                                   \
    ((completion)->failed = (completion)->failed || !fail("cannot replay this trace: " __VA_ARGS__))

/* Fill in the call that the first returns, and then add it. */
struct call *completion_begin(struct completion *completion, int rank, enum function_id id);
void completion_add(struct completion *completion);

/* For a call with one argument. */
void completion_add_call(struct completion *completion, int rank, enum function_id id, enum field_id field,
                         int64_t value);

/* Makes a group of these ranks of MPI_COMM_WORLD, and returns its handle; H_NULL if the rank has no way to.
 */
int64_t completion_group(struct completion *completion, int rank, const struct rank_group *members);

/* An address that no recorded buffer is near. */
int64_t completion_buffer(struct completion *completion, int64_t bytes);

/* A predefined type that a run of such items can be taken as. */
enum handle completion_unit(const struct datatype *type);

/* joining.c: adds the missing members' parts of a collective that others have begun. Where those cannot be
 * worked out, it is left out on all ranks. */
void completion_join(struct completion *completion, struct collective *collective);

/* data.c: begins a member's call in a collective that moves data. False if its arguments cannot be worked
 * out. */
bool completion_can_move_data(const struct collective *collective);
void completion_begin_moving_data(struct completion *completion, const struct collective *collective,
                                  int member);
int64_t completion_like_type(struct completion *completion, int rank, const struct datatype *model);

/* messages.c */
void completion_post_missing_halves(struct completion *completion, int rank);
void completion_supply(struct completion *completion, int supplier, struct transfer *receive);

/* Lets go of what the rank holds back: partitions and generalized requests. */
void completion_make_ready(struct completion *completion, int rank);

/* media.c */
int64_t completion_handle_of(const struct completion *completion, int rank, const struct medium *medium);
void completion_unlock(struct completion *completion, int rank);
void completion_signal(struct completion *completion, const struct transfer *awaited);
void completion_end_epochs(struct completion *completion);
void completion_end_split(struct completion *completion, int rank, const struct medium *file);
void completion_close_media(struct completion *completion);
