/* Making up calls for a rank whose trace was cut short. They go through the matcher like recorded ones. */
#pragma once

#include "replayer/plan/planner.h"

struct completion {
    struct planner *planner;
    struct matcher *matcher;
    struct call call;
    int64_t *numbers; /* of each rank's last call */
    int64_t next_address;
    bool failed;
};

/* Fill in the call that the first returns, and then add it. */
struct call *completion_begin(struct completion *completion, int rank, enum function_id id);
void completion_add(struct completion *completion);

/* An address that no recorded buffer is near. */
int64_t completion_buffer(struct completion *completion, int64_t bytes);

/* A predefined type that a run of such items can be taken as. */
enum handle completion_unit(const struct datatype *type);

/* Adds a rank's part in a collective that others have begun. */
void completion_join(struct completion *completion, struct collective *collective, int member);
