#include "format/support/progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "format/support/memory.h"

#define FIRST_SECONDS 1.0
#define LATER_SECONDS 0.2

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct progress progress_begin(const char *what, int64_t total)
{
    return (struct progress){what, total, seconds_now(),
                             isatty(STDERR_FILENO) ? seconds_now() + FIRST_SECONDS : 0};
}

void progress_show(struct progress *progress, int64_t done)
{
    if (progress->next_showing == 0 || seconds_now() < progress->next_showing)
        return;
    progress->next_showing = seconds_now() + LATER_SECONDS;
    progress->is_shown = true;
    if (progress->total <= 0)
        fprintf(stderr, "\r%s: %.0f s\033[K", progress->what, seconds_now() - progress->began);
    else
        fprintf(stderr, "\r%s: %.0f%%\033[K", progress->what,
                100.0 * (double)MIN(done, progress->total) / (double)progress->total);
}

void progress_end(struct progress *progress)
{
    if (progress->is_shown)
        fputs("\r\033[K", stderr);
    progress->is_shown = false;
}
