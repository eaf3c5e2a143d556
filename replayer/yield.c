/* libyield.so, preloaded into ranks that outnumber the cores. MPICH over UCX polls without ever giving way,
 * so each message then costs a whole time slice: seconds of work become hours. */
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>
#include <time.h>

enum {
    POLLS_BEFORE_YIELD = 20,
    /* On a loaded machine, a rank that only yields still takes its turn from those with work to do. */
    POLLS_BEFORE_SLEEP = 2000,
    SLEEP_NANOSECONDS = 50000,
};

__attribute__((visibility("default"))) unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*next)(void *);
    static _Thread_local unsigned idle_polls;
    if (!next)
        next = (unsigned (*)(void *))dlsym(RTLD_NEXT, "ucp_worker_progress");
    if (!next) /* loaded out of sight of the global scope */
        next = (unsigned (*)(void *))dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD),
                                           "ucp_worker_progress");
    unsigned events = next(worker);
    idle_polls = events ? 0 : idle_polls + 1;
    if (!idle_polls || idle_polls % POLLS_BEFORE_YIELD)
        return events;
    if (idle_polls < POLLS_BEFORE_SLEEP)
        sched_yield();
    else
        nanosleep(&(struct timespec){0, SLEEP_NANOSECONDS}, NULL);
    return events;
}
