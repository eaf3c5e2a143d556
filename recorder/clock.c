#include "recorder/clock.h"

#include "format/support/files.h"
#include "format/support/text.h"

bool clock_counts_cycles;
static int64_t base_monotonic;

/* Reads both clocks at one moment, trying again if the process was descheduled in between. */
static int64_t tick_at(int64_t *nanoseconds)
{
    int64_t best_gap = INT64_MAX, best_tick = 0;
    *nanoseconds = 0;
    for (int attempt = 0; attempt < 4; attempt++) {
        int64_t before = clock_tick(), now = clock_nanoseconds(CLOCK_MONOTONIC), after = clock_tick();
        if (after - before < best_gap) {
            best_gap = after - before;
            best_tick = before + best_gap / 2;
            *nanoseconds = now;
        }
    }
    return best_tick;
}

void clock_start(struct journal_clock *clock)
{
    /* The kernel picks the cycle counter only if it is steady and the same on all cores. */
    SCOPED char *source = file_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", NULL);
    clock_counts_cycles = source && strcmp(source, "tsc\n") == 0;
    clock->base_tick = tick_at(&base_monotonic);
    clock->base_nanoseconds = clock_nanoseconds(CLOCK_REALTIME);
    clock->rate = UINT64_C(1) << 32;
}

void clock_refine(struct journal_clock *clock)
{
    int64_t now, tick = tick_at(&now);
    if (clock_counts_cycles && tick > clock->base_tick)
        clock->rate = (uint64_t)(((__int128)(now - base_monotonic) << 32) / (tick - clock->base_tick));
}
