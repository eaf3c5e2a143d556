/* The loop over each thread's steps. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "format/support/error.h"
#include "replayer/engine/engine.h"

/* How long a thread waits for a stuck one that it can do without. Once that has happened it will again. */
enum { FIRST_PATIENCE_NANOSECONDS = 250 * 1000 * 1000, PATIENCE_NANOSECONDS = 5 * 1000 * 1000 };

struct thread {
    pthread_t id;
    plan_ref first_step;
    int64_t done;
};

static struct thread *threads;
static bool are_several, are_paced;
static int64_t all_done, waiting, patience = FIRST_PATIENCE_NANOSECONDS;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t moved;

void threads_enter_engine(void)
{
    if (are_several)
        pthread_mutex_lock(&lock);
}

void threads_leave_engine(void)
{
    if (are_several)
        pthread_mutex_unlock(&lock);
}

int threads_call(mpi_function *function, const word arguments[MAX_PARAMETERS])
{
    threads_leave_engine();
    int error = abi_call_for_error(function, arguments);
    threads_enter_engine();
    return error;
}

static struct timespec after_patience(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t nanoseconds = now.tv_nsec + patience;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static void await(const struct plan_await *await)
{
    const int64_t *done = await->thread < 0 ? &all_done : &threads[await->thread].done;
    waiting++;
    while (*done < await->steps) {
        int64_t before = *done;
        struct timespec deadline = after_patience();
        bool gave_up = false;
        while (*done == before && !gave_up)
            gave_up = before < await->essential_steps
                          ? pthread_cond_wait(&moved, &lock) != 0
                          : pthread_cond_timedwait(&moved, &lock, &deadline) == ETIMEDOUT;
        if (*done == before) {
            patience = PATIENCE_NANOSECONDS;
            break;
        }
    }
    waiting--;
}

static const struct plan_step *follow_jumps(const struct plan_step *step)
{
    while (step && step->kind == STEP_JUMP)
        step = plan_at(&engine.plan, step->number);
    return step && step->kind != STEP_END ? step : NULL;
}

static const struct plan_step *next_after(const struct plan_step *step)
{
    return follow_jumps((const struct plan_step *)((const char *)step + step->size));
}

static void run(const struct plan_step *step)
{
    if (are_paced)
        pace_pause_before(step);
    worker->step = step;
    step_run();
    engine_show_progress();
}

void threads_run_nested(void)
{
    struct worker *outer = worker;
    if (!outer || !outer->nested)
        return;
    struct worker inner = {.origin = outer->origin};
    struct origin origin = *outer->origin;
    const struct plan_step *step = outer->nested;
    outer->nested = NULL;
    for (worker = &inner; step != outer->step; step = next_after(step))
        run(step);
    worker = outer;
    *outer->origin = origin;
    scratch_clear(&inner.scratch);
    free(inner.scratch.items);
    free(inner.statuses.items);
    call_release(&inner.call);
    call_release(&inner.spare_call);
}

/* Steps from a callback are made in our stand-in for it, if there will be one. Returns the last step made. */
static const struct plan_step *run_with_outer(const struct plan_step *first)
{
    const struct plan_step *last = first, *outer;
    while ((outer = next_after(last)) && outer->flags & STEP_NESTED)
        last = outer;
    if (outer && outer->flags & STEP_HAS_NESTED)
        step_decode(outer, &worker->call);
    if (outer && outer->flags & STEP_HAS_NESTED &&
        (worker->call.function->family == FAMILY_RAISE || attributes_have_callbacks(&worker->call))) {
        worker->nested = first;
        run(outer);
        threads_run_nested();
        return outer;
    }
    for (const struct plan_step *step = first; step != outer; step = next_after(step))
        run(step);
    return last;
}

static void *run_thread(void *context)
{
    struct thread *thread = context;
    worker = NEW(struct worker);
    worker->origin = engine.link->origin();
    threads_enter_engine();
    for (const struct plan_step *step = follow_jumps(plan_at(&engine.plan, thread->first_step)); step;
         step = next_after(step)) {
        if (step->kind == STEP_AWAIT) {
            await((const struct plan_await *)(step + 1));
            continue;
        }
        if (step->flags & STEP_NESTED)
            step = run_with_outer(step);
        else
            run(step);
        thread->done++;
        all_done++;
        if (waiting)
            pthread_cond_broadcast(&moved);
    }
    threads_leave_engine();
    return NULL;
}

void threads_run(void)
{
    const plan_ref *first_steps = plan_at(&engine.plan, engine.own->first_steps);
    int64_t count = engine.own->threads;
    threads = NEW_ARRAY(struct thread, count + 1);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&moved, &attributes);
    are_several = count > 1;
    are_paced = pace_start();
    for (int64_t i = 0; i < count; i++)
        threads[i].first_step = first_steps[i];
    for (int64_t i = 1; i < count; i++) {
        errno = pthread_create(&threads[i].id, NULL, run_thread, &threads[i]);
        if (errno) {
            error_set("rank %d cannot start its threads: %m", engine.rank);
            engine_give_up();
        }
    }
    run_thread(&threads[0]);
    for (int64_t i = 1; i < count; i++)
        pthread_join(threads[i].id, NULL);
}
