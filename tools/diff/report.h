/* A comparison as text or as JSON. Runs with different numbers of ranks have not been compared. */
#pragma once

#include "tools/diff/comparison.h"

static inline bool ranks_differ(const struct comparison *comparison)
{
    return comparison->runs[0].trace->ranks != comparison->runs[1].trace->ranks;
}

bool runs_are_same(const struct comparison *comparison);
void comparison_print(const struct comparison *comparison);
json_t *comparison_json(const struct comparison *comparison);
