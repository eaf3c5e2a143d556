/* Which calls a timeline has room for: those around the failure, or else the last. */
#pragma once

#include "tools/report/facts.h"
#include "tools/report/tails.h"

/* A rank's records from `first` up to `end`, as its tail counts them. */
struct stretch {
    bool is_shown;
    int64_t first, end;
};

struct excerpt {
    struct call_place focus;   /* has no function if no call stands out; a guess until it is chosen */
    struct stretch *stretches; /* by rank */
    struct tails *source;      /* which holds them */
    int64_t most_calls, most_messages;

    /* Either may hold the stretches: the last calls, or those around the first finding. */
    struct tails *last, *early;
    const struct diagnosis *so_far;
};

/* Follows a matcher from before its first call. */
struct excerpt *excerpt_new(struct matcher *matcher, const struct diagnosis *so_far, int64_t most_calls);
void excerpt_free(struct excerpt *excerpt);

/* Reads the trace again if the calls that are wanted were not kept. */
bool excerpt_choose(struct excerpt *excerpt, const struct reading *reading);
