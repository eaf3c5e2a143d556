/* The path that every call takes: on record before the library sees it, and completed when it returns. */
#include "recorder/intercept.h"

#include <errno.h>

#include "format/support/error.h"
#include "recorder/clock.h"
#include "recorder/session.h"
#include "recorder/sites.h"

/* Time rises strictly within a rank, and so gives the order between its threads. */
static int64_t next_tick(int64_t now)
{
    return session.last_tick = MAX(now, session.last_tick + 1);
}

static bool is_librarys_own(const struct stream *stream, void *caller)
{
    return stream->depth == MAX_CALL_DEPTH ||
           library_is_wrapped(stream->frames[stream->depth - 1]->call.function) ||
           !site_is_in_callback(caller);
}

static void write_enter(struct stream *stream, struct frame *frame, void *caller, int64_t now)
{
    struct call *call = &frame->call;
    struct journal_writer *journal = &stream->journal;
    int64_t tick = next_tick(now), calls = atomic_load_explicit(&session.calls, memory_order_relaxed);
    if (!stream->depth)
        segments_keep_up(journal, calls, tick);
    atomic_store_explicit(&session.calls, calls + 1, memory_order_relaxed);
    if (mpirecord_replay_link.active) {
        call_set(call, F_ORIGIN, mpirecord_replay_link.origin);
        call_set(call, F_ORIGIN_SITE, mpirecord_replay_link.origin_site);
    } else {
        call_set(call, F_SITE, site_of(caller, journal));
    }
    frame->comm = NULL;
    frame->statuses = 0;
    frame->given.count = frame->requests.count = frame->made.count = 0;
    arguments_read_inputs(frame);
    operations_begin(frame);
    frame->enter = journal_write(journal, RECORD_ENTER, call, (struct call_part){0}, tick);
    frame->results = (struct call_part){call->present_count, call->events.count};
    if (frame->made.count)
        lifetimes_begin(frame);
}

/* NULL if the call is not to be recorded. */
static struct frame *enter(enum function_id id, word *arguments, void *const *entry_frame, void *caller,
                           int64_t now)
{
    struct frame *frame = NULL;
    pthread_mutex_lock(&session.lock);
    struct stream *stream = !session.recording ? NULL : this_stream ? this_stream : session_take_stream();
    if (stream && !(stream->depth && is_librarys_own(stream, caller))) {
        if (!stream->frames[stream->depth])
            stream->frames[stream->depth] = NEW(struct frame);
        frame = stream->frames[stream->depth];
        frame->arguments = arguments;
        call_reset(&frame->call, &function_table[id]);
        write_enter(stream, frame, caller, now);
        if (stream->depth++ == 0)
            atomic_store_explicit(&stream->entry_frame, entry_frame, memory_order_release);
    } else if (!stream && session.recording) {
        session_give_up();
    }
    pthread_mutex_unlock(&session.lock);
    return frame;
}

static void count(_Atomic int64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_release);
}

static void write_leave(struct stream *stream, struct frame *frame, int error)
{
    struct call *call = &frame->call;
    int64_t tick = next_tick(clock_tick());
    int class = 0;
    if (error &&
        (call->function->family == FAMILY_FINALIZE || ASK(Error_class, (word)error, (word) & class) != 0))
        class = error;
    call_set(call, F_ERROR, class);
    if (!error || (family_waits(call->function->family) &&
                   (class == abi.error_in_status || class == abi.error_truncate)))
        arguments_read_outputs(frame);
    operations_end(frame, class);
    lifetimes_end(frame, &stream->journal, !error);
    if (call_was_idle(call)) {
        journal_write_idle(&stream->journal, &frame->enter, call, frame->results, tick);
        if (call->function->family != FAMILY_LOCAL)
            count(&stream->polls);
    } else {
        journal_write(&stream->journal, RECORD_LEAVE, call, frame->results, tick);
        count(&stream->finished);
    }
}

static void leave(struct frame *frame, int error)
{
    struct stream *stream = this_stream;
    if (--stream->depth == 0)
        atomic_store_explicit(&stream->entry_frame, NULL, memory_order_relaxed);
    if (!session.recording) /* in a child, the lock may be held for ever */
        return;
    pthread_mutex_lock(&session.lock);
    if (session.recording)
        write_leave(stream, frame, error);
    if (stream->journal.failed && session.recording)
        session_give_up();
    pthread_mutex_unlock(&session.lock);
    if (atomic_load_explicit(&stream->stack_wanted, memory_order_relaxed) &&
        frame->call.function->family != FAMILY_LOCAL) {
        stack_take(&stream->polling_stack, STACK_DEPTH);
        stream->stack_wanted = false;
    }
}

static void note_finding(struct call *finding)
{
    finding->function = &function_table[FN_FINDING]; /* the engine has a table of its own */
    pthread_mutex_lock(&session.lock);
    if (session.recording && this_stream) {
        struct call_part all = {0}, none = {finding->present_count, 0};
        journal_write(&this_stream->journal, RECORD_ENTER, finding, all, next_tick(clock_tick()));
        journal_write(&this_stream->journal, RECORD_LEAVE, finding, none, next_tick(clock_tick()));
    }
    pthread_mutex_unlock(&session.lock);
}

EXPORTED struct replay_link mpirecord_replay_link = {.note = note_finding};

/* Programs ask whether MPI is running before any library is loaded. */
static word answer_without_library(enum function_id id, const word *arguments)
{
    if ((id == FN_Initialized || id == FN_Finalized) && !library_handle()) {
        *(int *)arguments[0] = 0;
        return 0;
    }
    error_print("%s was called, but %s", function_table[id].name,
                library_handle() ? "the MPI library lacks it" : "no MPI library is loaded");
    return (word)(abi.name ? abi.error_unsupported : 1);
}

/* The folder is named after the rank, so MPI_Init alone goes on record after it returns. */
static word start_mpi(enum function_id id, mpi_function *next, word *arguments, void *const *entry_frame,
                      void *caller)
{
    static _Atomic bool started;
    if (atomic_exchange(&started, true))
        return abi_call(next, arguments);
    int64_t began = session_prepare();
    word result = abi_call(next, arguments);
    int saved_errno = errno;
    struct frame *frame =
        (int)result == 0 && session_start() ? enter(id, arguments, entry_frame, caller, began) : NULL;
    if (frame)
        leave(frame, 0);
    errno = saved_errno;
    return result;
}

struct passage {
    struct frame *frame;
    int error;
};

/* Also runs when a C++ exception or a thread's cancellation passes through, with the error still at -1. */
static void end_passage(struct passage *passage)
{
    if (!passage->frame)
        return;
    leave(passage->frame, passage->error < 0 ? abi.error_other : passage->error);
    if (passage->frame->call.function->family == FAMILY_FINALIZE && this_stream->journal.header)
        session_finish();
}

word intercept(enum function_id id, enum entrance entrance, word *arguments, void *const *entry_frame,
               void *caller)
{
    mpi_function *next = library_next(id, entrance);
    if (!next)
        return answer_without_library(id, arguments);
    if (!session.recording) {
        if (function_table[id].family == FAMILY_INIT)
            return start_mpi(id, next, arguments, entry_frame, caller);
        return abi_call(next, arguments);
    }
    __attribute__((cleanup(end_passage))) struct passage passage = {
        enter(id, arguments, entry_frame, caller, clock_tick()), -1};
    word result = abi_call(next, arguments);
    passage.error = (int)result & INT32_MAX;
    return result;
}

double intercept_wtime(enum entrance entrance, void *const *entry_frame, void *caller)
{
    double (*next)(void) = (double (*)(void))(void *)library_next(FN_Wtime, entrance);
    struct frame *frame = session.recording ? enter(FN_Wtime, NULL, entry_frame, caller, clock_tick()) : NULL;
    double now = next ? next() : 0;
    if (frame)
        leave(frame, 0);
    return now;
}
