/* Pauses between steps: none, the application's own, or random ones that follow from a seed. */
#include <stdlib.h>
#include <time.h>

#include "format/support/hash.h"
#include "replayer/engine/engine.h"
#include "replayer/launch/workplace.h"
#include "replayer/options.h"

/* A sleep overshoots by about this much, so a shorter pause spins. */
#define SHORTEST_SLEEP 100e-6
/* A pause shows progress this often, so that it is not taken for a hang. */
#define LONGEST_SLEEP 0.02

/* Jitter is as likely to be of any power of two from a microsecond to 4 ms. A long trace has it before few of
 * its steps, which keeps the sum under a second for each rank. */
enum { JITTER_POWERS = 13, JITTERS_A_RANK = 1000 };

static enum timing timing;
static int64_t seed;

static int64_t number_in(const char *name)
{
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : 0;
}

bool pace_start(void)
{
    timing = (enum timing)number_in(SETTING_TIMING);
    seed = number_in(SETTING_SEED);
    return timing != TIMING_FAST;
}

static double jitter_before(const struct plan_step *step)
{
    uint64_t dice = hash_words(seed, engine.rank, step->number, step->function);
    if ((dice >> 16) % (uint64_t)MAX(2, engine.own->steps / JITTERS_A_RANK))
        return 0;
    return 1e-6 * (double)(1 << (dice & UINT16_MAX) % JITTER_POWERS);
}

void pace_pause_before(const struct plan_step *step)
{
    double left = timing == TIMING_RECORDED ? step->pause : jitter_before(step);
    double end = left > 0 ? seconds_now() + left : 0;
    while (left > 0) {
        threads_leave_engine();
        if (left > SHORTEST_SLEEP)
            nanosleep(&(struct timespec){0, (long)(MIN(left - SHORTEST_SLEEP / 2, LONGEST_SLEEP) * 1e9)},
                      NULL);
        threads_enter_engine();
        engine_show_progress();
        left = end - seconds_now();
    }
}
