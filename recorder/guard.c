#include "recorder/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>

enum { SMALLEST_PAGE = 4096 };

static _Thread_local sigjmp_buf *recovery;

bool guard_run(void (*job)(void *context), void *context)
{
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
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
    /* Saving the mask at every sigsetjmp would cost a system call. */
    pthread_sigmask(SIG_SETMASK, &interrupted->uc_sigmask, NULL);
    siglongjmp(*recovery, 1);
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
