/* Reads all ranks side by side. Keeping them near each other in time keeps the messages that are waiting for
 * their other end few; nothing else depends on it, so clocks need only be roughly aligned. */
#include <stdlib.h>

#include "format/archive/relay.h"
#include "format/support/error.h"
#include "format/support/process.h"
#include "format/support/progress.h"

/* A rank may run so far ahead, which saves switching; and all together by so many calls. */
enum { TURN_NANOSECONDS = 200000, CALLS_AHEAD = 1 << 17 };

enum { FEWEST_RELAYED = 20000 };

struct cursor {
    struct rank_reader *reader;
    struct call *call;
};

/* `heap` has the earliest call first. */
static void sift_down(struct cursor *heap, int count, int at)
{
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].call->entered < heap[child].call->entered;
        if (heap[at].call->entered <= heap[child].call->entered)
            return;
        struct cursor held = heap[at];
        heap[at] = heap[child];
        heap[child] = held;
    }
}

static bool merge_ranks(struct trace *trace, call_taker *take, void *context)
{
    struct cursor *heap = NEW_ARRAY(struct cursor, trace->ranks);
    int count = 0;
    bool fine = true;
    for (int rank = 0; rank < trace->ranks && fine; rank++) {
        struct rank_reader *reader = rank_reader_open(trace, rank);
        heap[count] = (struct cursor){reader, rank_reader_next(reader)};
        if (heap[count].call)
            count++;
        else
            fine = rank_reader_close(reader);
    }
    for (int at = count / 2; at >= 0; at--)
        sift_down(heap, count, at);
    struct progress progress = progress_begin("reading", trace->calls);
    for (int64_t done = 0; count && fine; progress_show(&progress, done)) {
        int64_t start = heap->call->entered;
        for (int turn = CALLS_AHEAD / count;
             fine && turn >= 0 && heap->call && heap->call->entered - start <= TURN_NANOSECONDS; turn--) {
            done += call_weight(heap->call);
            fine = take(context, heap->call);
            heap->call = fine ? rank_reader_next(heap->reader) : NULL;
        }
        if (!heap->call) {
            fine = rank_reader_close(heap->reader) && fine;
            *heap = heap[--count];
        }
        sift_down(heap, count, 0);
        fine = fine && (!process_interruption() || fail("interrupted"));
    }
    progress_end(&progress);
    while (count)
        rank_reader_close(heap[--count].reader);
    free(heap);
    return fine;
}

bool trace_read_calls(struct trace *trace, call_taker *take, void *context)
{
    if (trace->derive_calls)
        return trace->derive_calls(trace, take, context);
    /* Another tool's trace is not known to hold still while it is read. */
    bool is_worth_a_thread = trace->calls >= FEWEST_RELAYED && !trace->import && process_core_count() > 1;
    return is_worth_a_thread ? relay_calls(merge_ranks, trace, take, context)
                             : merge_ranks(trace, take, context);
}
