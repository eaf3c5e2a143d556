/* Time as ticks, which are cheap to read, and their rate, which is measured as the run goes on. */
#pragma once

#include <time.h>

#include "format/journal/layout.h"

extern bool clock_counts_cycles;

static inline int64_t clock_nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline int64_t clock_tick(void)
{
#ifdef __x86_64__
    if (clock_counts_cycles)
        return (int64_t)__builtin_ia32_rdtsc();
#endif
    return clock_nanoseconds(CLOCK_MONOTONIC);
}

void clock_start(struct journal_clock *clock);
void clock_refine(struct journal_clock *clock);
