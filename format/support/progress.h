/* A line on the terminal that says how far something slow has got. It appears only after a second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *what;
    int64_t total; /* 0 if it is unknown, and then the seconds are shown */
    double began;
    double next_showing; /* 0 for never */
    bool is_shown;
};

/* On a clock that only goes forward. */
double seconds_now(void);

struct progress progress_begin(const char *what, int64_t total);
void progress_show(struct progress *progress, int64_t done);

/* Takes the line away, until it is shown again. */
void progress_end(struct progress *progress);
