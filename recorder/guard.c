#include "recorder/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>

enum { SMALLEST_PAGE = 4096 };

/* The compiler's own take a third of the time, but clang does not have them for all processors. */
#ifdef __clang__
typedef sigjmp_buf landing;
#define mark_landing(landing) sigsetjmp(landing, 0)
#define jump_to(landing) siglongjmp(landing, 1)
#else
typedef void *landing[5];
#define mark_landing(landing) __builtin_setjmp(landing)
#define jump_to(landing) __builtin_longjmp(landing, 1)
#endif

static _Thread_local landing *recovery;

bool guard_run(void (*job)(void *context), void *context)
{
    landing here;
    if (mark_landing(here)) {
        recovery = NULL;
        return false;
    }
    recovery = &here;
    atomic_signal_fence(memory_order_seq_cst);
    job(context);
    atomic_signal_fence(memory_order_seq_cst);
    recovery = NULL;
    return true;
}

void guard_recover(const ucontext_t *interrupted)
{
    if (!recovery)
        return;
    /* Saving the mask at every landing would cost a system call. */
    pthread_sigmask(SIG_SETMASK, &interrupted->uc_sigmask, NULL);
    jump_to(*recovery);
}

/* `span->low` is left at the byte that faulted. */
static void touch_pages(void *context)
{
    volatile struct span *span = context;
    for (; span->low < span->high; span->low = (span->low | (SMALLEST_PAGE - 1)) + 1)
        (void)*(volatile const char *)span->low;
}

static void touch_ends(void *context)
{
    const struct span *span = context;
    (void)*(volatile const char *)span->low;
    (void)*(volatile const char *)(span->high - 1);
}

bool guard_can_read(struct span span)
{
    return guard_run(touch_pages, &span);
}

bool guard_can_read_ends(struct span span)
{
    return span_is_empty(span) || guard_run(touch_ends, &span);
}

struct search {
    const struct buffer *buffer;
    struct span current;
};

static void touch_runs(void *context, struct runs runs)
{
    struct search *search = context;
    for (int64_t i = 0; i < runs.count; i++, runs.address += runs.stride) {
        search->current = (struct span){runs.address, runs.address + runs.length};
        touch_pages(&search->current);
    }
}

static void touch_buffer(void *context)
{
    buffer_walk(((struct search *)context)->buffer, touch_runs, context);
}

bool guard_find_unreadable(const struct buffer *buffer, int64_t *address)
{
    struct search search = {.buffer = buffer};
    bool found = !guard_run(touch_buffer, &search);
    *address = search.current.low;
    return found;
}
