/* A line on the terminal that says how far something slow has got. It appears only after a second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *what;
    int64_t total;
    double next_showing;
    bool is_shown;
};

struct progress progress_begin(const char *what, int64_t total);
void progress_show(struct progress *progress, int64_t done);
void progress_end(struct progress *progress);
