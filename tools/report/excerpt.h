/* Which calls a timeline has room for: those around the failure, or else the last. */
#pragma once

#include "tools/report/facts.h"

/* A rank's records from `first` up to `end`, counted from 0 as they are read. */
struct stretch {
    bool is_shown;
    int64_t first, end;
};

struct excerpt {
    struct call_place focus;   /* has no function if no call stands out */
    struct stretch *stretches; /* by rank; to be freed */
};

bool excerpt_choose(struct excerpt *excerpt, const struct reading *reading, int64_t most_calls);
