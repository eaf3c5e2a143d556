/* The path that every call takes: on record before the library sees it, and completed when it returns. */
#include "recorder/intercept.h"

#include <errno.h>

#include "format/support/error.h"
#include "recorder/clock.h"
#include "recorder/session.h"
#include "recorder/sites.h"

static _Thread_local struct origin this_origin;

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

static void prepare(struct stream *stream, struct frame *frame, void *caller, int64_t now)
{
    struct call *call = &frame->call;
    int64_t calls = atomic_load_explicit(&session.calls, memory_order_relaxed);
    frame->tick = next_tick(now);
    if (journal_wants_segment(&stream->journal) && !stream->depth)
        segments_begin(&stream->journal, calls, frame->tick);
    atomic_store_explicit(&session.calls, calls + 1, memory_order_relaxed);
    if (mpirecord_replay_link.active) {
        call_set(call, F_ORIGIN, this_origin.number);
        call_set(call, F_ORIGIN_SITE, this_origin.site);
    } else {
        call_set(call, F_SITE, site_of(caller, &stream->journal));
    }
    frame->comm = NULL;
    frame->statuses = 0;
    frame->given.count = frame->requests.count = frame->made.count = 0;
    frame->started.count = frame->completed.count = 0;
    arguments_read_inputs(frame);
    operations_describe(frame);
    lifetimes_link(frame);
}

static void set_writing(struct stream *stream, bool writing)
{
    atomic_store_explicit(&stream->writing, writing, memory_order_release);
}

static void write_enter(struct stream *stream, struct frame *frame)
{
    struct call *call = &frame->call;
    operations_begin(frame);
    if (call->values[F_FILE] || call->values[F_NAME])
        files_note_before(frame);
    if (call->values[F_WIN] && call->values[F_GROUP])
        epochs_note_peers(frame);
    frame->enter = journal_write(&stream->journal, RECORD_ENTER, call, (struct call_part){0}, frame->tick);
    frame->results = (struct call_part){call->present_count, call->events.count};
    set_writing(stream, false);
}

/* NULL if the call is not to be recorded. */
static struct frame *enter(enum function_id id, word *arguments, void *const *entry_frame, void *caller,
                           int64_t now)
{
    struct frame *frame = NULL;
    if (this_stream && this_stream->is_asking)
        return NULL;
    pthread_mutex_lock(&session.lock);
    struct stream *stream = !session.recording ? NULL : this_stream ? this_stream : session_take_stream();
    if (stream && !(stream->depth && is_librarys_own(stream, caller))) {
        if (!stream->frames[stream->depth])
            stream->frames[stream->depth] = NEW(struct frame);
        frame = stream->frames[stream->depth];
        frame->arguments = arguments;
        call_reset(&frame->call, &function_table[id]);
        stream->is_asking = true;
        prepare(stream, frame, caller, now);
        set_writing(stream, true);
    } else if (!stream && session.recording) {
        session_give_up();
    }
    pthread_mutex_unlock(&session.lock);
    if (!frame)
        return NULL;
    write_enter(stream, frame);
    stream->is_asking = false;
    if (stream->depth++ == 0)
        atomic_store_explicit(&stream->entry_frame, entry_frame, memory_order_release);
    return frame;
}

static void count(_Atomic int64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_release);
}

/* CLASS_OTHER stands in for a class that the standard does not name. */
static enum error_class note_error(struct call *call, int error)
{
    int class = 0;
    if (call->function->family == FAMILY_FINALIZE || ASK(Error_class, (word)error, (word) & class) != 0)
        class = error;
    call_set(call, F_ERROR, class);
    call_set(call, F_ERROR_CLASS, abi_error_class(&abi, class));
    return call->values[F_ERROR_CLASS] ? (enum error_class)call->values[F_ERROR_CLASS] : CLASS_OTHER;
}

static enum error_class read_outcome(struct frame *frame, int code)
{
    const struct function *function = frame->call.function;
    enum error_class error = code ? note_error(&frame->call, code) : CLASS_NONE;
    if (!error || (family_waits(function->family) && (error == CLASS_IN_STATUS || error == CLASS_TRUNCATE)))
        arguments_read_results(frame);
    operations_end(frame, error);
    if (!error && frame->made.count)
        lifetimes_learn(frame);
    if (!error && frame->call.values[F_FILE])
        files_note_after(frame);
    return error;
}

/* False if the recording has ended meanwhile. */
static bool update_tables(struct stream *stream, struct frame *frame, enum error_class error, int64_t now)
{
    pthread_mutex_lock(&session.lock);
    if (stream->journal.failed && session.recording)
        session_give_up();
    bool recording = session.recording;
    if (recording) {
        frame->tick = next_tick(now);
        if (!error && frame->made.count)
            arguments_read_new_handles(frame);
        operations_retire(frame, error);
        lifetimes_end(frame, &stream->journal, !error);
        carryover_follow(session.carryover, &frame->call);
        set_writing(stream, true);
    }
    pthread_mutex_unlock(&session.lock);
    return recording;
}

static void write_leave(struct stream *stream, struct frame *frame)
{
    struct call *call = &frame->call;
    if (call_was_idle(call)) {
        journal_write_idle(&stream->journal, &frame->enter, call, frame->results, frame->tick);
        if (call->function->family != FAMILY_LOCAL)
            count(&stream->polls);
    } else {
        journal_write(&stream->journal, RECORD_LEAVE, call, frame->results, frame->tick);
        count(&stream->finished);
    }
    set_writing(stream, false);
}

static void leave(struct frame *frame, int code)
{
    struct stream *stream = this_stream;
    if (--stream->depth == 0)
        atomic_store_explicit(&stream->entry_frame, NULL, memory_order_relaxed);
    if (!session.recording) /* in a child, the lock may be held for ever */
        return;
    int64_t now = clock_tick();
    stream->is_asking = true;
    if (update_tables(stream, frame, read_outcome(frame, code), now))
        write_leave(stream, frame);
    stream->is_asking = false;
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

static struct origin *origin_of_thread(void)
{
    return &this_origin;
}

EXPORTED struct replay_link mpirecord_replay_link = {.origin = origin_of_thread, .note = note_finding};

/* Programs ask whether MPI is running before any library is loaded. */
static word answer_without_library(enum function_id id, const word *arguments)
{
    if ((id == FN_Initialized || id == FN_Finalized) && !library_handle()) {
        *(int *)arguments[0] = 0;
        return 0;
    }
    error_print("%s was called, but %s", function_table[id].name,
                library_handle() ? "the MPI library lacks it" : "no MPI library is loaded");
    return (word)(abi.name ? abi.error_classes[CLASS_UNSUPPORTED_OPERATION] : 1);
}

/* The folder is named after the rank, so the first MPI_Init or MPI_Session_init goes on record after it
 * returns. */
static word start_mpi(enum function_id id, mpi_function *next, word *arguments, void *const *entry_frame,
                      void *caller)
{
    static _Atomic bool started;
    if (atomic_exchange(&started, true))
        return abi_call(next, arguments);
    int64_t began = session_prepare();
    word result = abi_call(next, arguments);
    int saved_errno = errno;
    bool recording =
        (int)result == 0 && session_start(id == FN_Session_init ? (const void *)arguments[2] : NULL);
    struct frame *frame = recording ? enter(id, arguments, entry_frame, caller, began) : NULL;
    if (frame) {
        leave(frame, 0);
        session_follow(frame->call.function);
    }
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
    leave(passage->frame, passage->error < 0 ? abi.error_classes[CLASS_OTHER] : passage->error);
    const struct function *function = passage->frame->call.function;
    if ((function->family == FAMILY_INIT || function->family == FAMILY_FINALIZE) &&
        this_stream->journal.header && (!passage->error || function->id == FN_Finalize))
        session_follow(function);
}

/* One of these is the first call of a module that does not know its library. */
static bool is_introduction(enum function_id id)
{
    return id == FN_Initialized || id == FN_Get_version || id == FN_Get_library_version ||
           function_table[id].family == FAMILY_INIT;
}

word intercept(enum function_id id, enum entrance entrance, word *arguments, void *const *entry_frame,
               void *caller)
{
    mpi_function *next = library_next(id, entrance);
    if (!next)
        return answer_without_library(id, arguments);
    if (is_introduction(id))
        weak_references_mend();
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

word intercept_op_create_x(enum entrance entrance, const word *arguments, void *const *entry_frame,
                           void *caller)
{
    mpi_function *next = library_extension(entrance == BY_MPI ? "MPIX_Op_create_x" : "PMPIX_Op_create_x");
    word as_standard[MAX_PARAMETERS] = {arguments[0], arguments[2], arguments[4]};
    if (!next)
        return answer_without_library(FN_Op_create, arguments);
    __attribute__((cleanup(end_passage))) struct passage passage = {
        session.recording ? enter(FN_Op_create, as_standard, entry_frame, caller, clock_tick()) : NULL, -1};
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
