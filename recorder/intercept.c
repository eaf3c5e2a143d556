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

static OUT_OF_LINE bool is_librarys_own(const struct stream *stream, void *caller)
{
    return stream->depth == MAX_CALL_DEPTH ||
           library_is_wrapped(stream->frames[stream->depth - 1]->call.function) ||
           !site_is_in_callback(caller);
}

static struct frame *usual_frame(struct stream *stream)
{
    struct frame **frame = &stream->usual_frames[stream->depth];
    return *frame ? *frame : (*frame = NEW(struct frame));
}

static void read_inputs(struct frame *frame, const struct function *function, int64_t site)
{
    struct call *call = &frame->call;
    call_reset(call, function);
    call_set_first(call, F_SITE, site);
    if (!site) {
        call_set_first(call, F_ORIGIN, this_origin.number);
        call_set_first(call, F_ORIGIN_SITE, this_origin.site);
    }
    frame->comm = NULL;
    frame->statuses = 0;
    frame->given.count = frame->requests.count = 0;
    arguments_read_inputs(frame, function);
    frame->inputs = call->present_count;
    frame->pooled_inputs = call->pool.count;
}

static struct frame *prepare(struct stream *stream, const struct function *function, word *arguments,
                             void *const *entry_frame, void *caller, int64_t now)
{
    int64_t calls = atomic_load_explicit(&session.calls, memory_order_relaxed), tick = next_tick(now);
    if (journal_wants_segment(&stream->journal) && !stream->depth)
        segments_begin(&stream->journal, calls, tick);
    atomic_store_explicit(&session.calls, calls + 1, memory_order_relaxed);
    bool is_replay = mpirecord_replay_link.active;
    struct frame *frame =
        is_replay || stream->depth ? NULL : precedent_frame(&stream->precedents, function, arguments, caller);
    int64_t site = frame && frame->precedent.caller == caller ? frame->call.values[F_SITE]
                   : is_replay                                ? 0
                               : site_of(caller, entry_frame, &stream->journal);
    bool recurs = frame && precedent_holds(frame, function, arguments, caller, site);
    stream->frames[stream->depth] = frame = frame ? frame : usual_frame(stream);
    frame->tick = tick;
    frame->arguments = arguments;
    frame->made.count = frame->started.count = frame->completed.count = 0;
    frame->recurs = recurs;
    if (recurs) {
        call_keep_first(&frame->call, frame->inputs, frame->pooled_inputs);
        arguments_renew_inputs(frame, function);
    } else {
        read_inputs(frame, function, site);
    }
    operations_describe(frame, function);
    lifetimes_link(frame, function);
    return frame;
}

static void set_writing(struct stream *stream, bool writing)
{
    atomic_store_explicit(&stream->writing, writing, memory_order_release);
}

static void write_enter(struct stream *stream, struct frame *frame, const struct function *function)
{
    struct call *call = &frame->call;
    operations_begin(frame, function);
    if (call->values[F_FILE] || call->values[F_NAME])
        files_note_before(frame);
    if (function->family == FAMILY_EPOCH && call->values[F_GROUP])
        epochs_note_peers(frame);
    frame_restate_function(frame, function);
    if (function->forms & FORM_POLL)
        journal_write_poll(&stream->journal, &frame->poll, call, frame->recurs, frame->tick);
    else if (frame->is_precedent && call->present_count == frame->inputs)
        journal_write_like(&stream->journal, &frame->precedent.enter, RECORD_ENTER, call,
                           (struct call_part){0}, frame->tick);
    else
        journal_write(&stream->journal, RECORD_ENTER, call, (struct call_part){0}, frame->tick);
    frame->results = (struct call_part){call->present_count, call->events.count};
    set_writing(stream, false);
}

/* NULL if the call is not to be recorded. */
static struct frame *enter(const struct function *function, word *arguments, void *const *entry_frame,
                           void *caller, int64_t now)
{
    struct frame *frame = NULL;
    if (this_stream && this_stream->is_asking)
        return NULL;
    lock_take();
    struct stream *stream = !session.recording ? NULL : this_stream ? this_stream : session_take_stream();
    if (stream && !(stream->depth && is_librarys_own(stream, caller))) {
        stream->is_asking = true;
        frame = prepare(stream, function, arguments, entry_frame, caller, now);
        set_writing(stream, true);
    } else if (!stream && session.recording) {
        session_give_up();
    }
    lock_release();
    if (!frame)
        return NULL;
    write_enter(stream, frame, function);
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
static OUT_OF_LINE enum error_class note_error(struct call *call, int error)
{
    int class = 0;
    if (call->function->family == FAMILY_FINALIZE || ASK(Error_class, (word)error, (word) & class) != 0)
        class = error;
    call_set(call, F_ERROR, class);
    call_set(call, F_ERROR_CLASS, abi_error_class(&abi, class));
    return call->values[F_ERROR_CLASS] ? (enum error_class)call->values[F_ERROR_CLASS] : CLASS_OTHER;
}

static enum error_class read_outcome(struct frame *frame, const struct function *function, int code)
{
    enum error_class error = code ? note_error(&frame->call, code) : CLASS_NONE;
    if (!error || (family_waits(function->family) && (error == CLASS_IN_STATUS || error == CLASS_TRUNCATE)))
        arguments_read_results(frame, function);
    return error;
}

/* The clock is much of a poll's cost. One that only adds to a count returns when it was entered. */
static int64_t tick_of_return(struct stream *stream, const struct frame *frame,
                              const struct function *function)
{
    int64_t before = stream->idle_site;
    stream->idle_site = call_of_was_idle(function, &frame->call) ? frame->call.values[F_SITE] : 0;
    return stream->idle_site && stream->idle_site == before ? frame->tick : clock_tick();
}

static void read_effects(struct frame *frame, const struct function *function, enum error_class error)
{
    operations_end(frame, function, error);
    if (!error && (family_makes_comm(function->family) || function->family == FAMILY_NEW_TYPE) &&
        frame->made.count)
        lifetimes_learn(frame);
    if (!error && frame->call.values[F_FILE])
        files_note_after(frame);
}

/* False if the recording has ended meanwhile. */
static bool update_tables(struct stream *stream, struct frame *frame, const struct function *function,
                          enum error_class error, int64_t now)
{
    lock_take();
    if (stream->journal.failed && session.recording)
        session_give_up();
    bool recording = session.recording;
    if (recording) {
        frame->tick = next_tick(now);
        if (!error && frame->made.count)
            arguments_read_new_handles(frame, function);
        operations_retire(frame, function, error);
        lifetimes_end(frame, function, &stream->journal, !error);
        frame_restate_function(frame, function);
        carryover_follow(session.carryover, &frame->call);
        set_writing(stream, true);
    }
    lock_release();
    return recording;
}

static void write_leave(struct stream *stream, struct frame *frame, const struct function *function)
{
    struct call *call = &frame->call;
    frame_restate_function(frame, function);
    if (call_of_was_idle(function, call)) {
        journal_write_idle(&stream->journal, &frame->poll, call, frame->results, frame->tick);
        if (function->family != FAMILY_LOCAL)
            count(&stream->polls);
    } else {
        if (frame->is_precedent &&
            call->present_count == frame->results.first_field + (call->values[F_NEWREQUEST] != 0))
            journal_write_like(&stream->journal, &frame->precedent.leave, RECORD_LEAVE, call, frame->results,
                               frame->tick);
        else
            journal_write(&stream->journal, RECORD_LEAVE, call, frame->results, frame->tick);
        count(&stream->finished);
    }
    set_writing(stream, false);
}

static void leave(struct frame *frame, const struct function *function, int code)
{
    struct stream *stream = this_stream;
    if (--stream->depth == 0)
        atomic_store_explicit(&stream->entry_frame, NULL, memory_order_relaxed);
    if (!session.recording) /* in a child, the lock may be held for ever */
        return;
    stream->is_asking = true;
    enum error_class error = read_outcome(frame, function, code);
    int64_t now = tick_of_return(stream, frame, function);
    read_effects(frame, function, error);
    if (update_tables(stream, frame, function, error, now))
        write_leave(stream, frame, function);
    stream->is_asking = false;
    if (atomic_load_explicit(&stream->stack_wanted, memory_order_relaxed) &&
        function->family != FAMILY_LOCAL) {
        stack_take(&stream->polling_stack, STACK_DEPTH);
        stream->stack_wanted = false;
    }
}

static void note_finding(struct call *finding)
{
    finding->function = &function_table[FN_FINDING]; /* the engine has a table of its own */
    lock_take();
    if (session.recording && this_stream) {
        struct call_part all = {0}, none = {finding->present_count, 0};
        journal_write(&this_stream->journal, RECORD_ENTER, finding, all, next_tick(clock_tick()));
        journal_write(&this_stream->journal, RECORD_LEAVE, finding, none, next_tick(clock_tick()));
    }
    lock_release();
}

static struct origin *origin_of_thread(void)
{
    return &this_origin;
}

EXPORTED struct replay_link mpirecord_replay_link = {.origin = origin_of_thread, .note = note_finding};

/* Programs ask whether MPI is running before any library is loaded. */
static OUT_OF_LINE word answer_without_library(enum function_id id, const word *arguments)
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
static OUT_OF_LINE word start_mpi(enum function_id id, mpi_function *next, word *arguments,
                                  void *const *entry_frame, void *caller)
{
    static _Atomic bool started;
    if (atomic_exchange(&started, true))
        return abi_call(next, arguments);
    int64_t began = session_prepare();
    word result = abi_call(next, arguments);
    int saved_errno = errno;
    bool recording =
        (int)result == 0 && session_start(id == FN_Session_init ? (const void *)arguments[2] : NULL);
    struct frame *frame =
        recording ? enter(&function_table[id], arguments, entry_frame, caller, began) : NULL;
    if (frame) {
        leave(frame, frame->call.function, 0);
        session_follow(frame->call.function);
    }
    errno = saved_errno;
    return result;
}

static void finish(struct frame *frame, const struct function *function, int error)
{
    leave(frame, function, error);
    if ((function->family == FAMILY_INIT || function->family == FAMILY_FINALIZE) &&
        this_stream->journal.header && (!error || function->id == FN_Finalize))
        session_follow(function);
}

static OUT_OF_LINE void finish_unwound(struct frame *frame)
{
    finish(frame, frame->call.function, abi.error_classes[CLASS_OTHER]);
}

/* Runs when a C++ exception or a thread's cancellation passes through. */
static void notice_unwinding(struct frame *const *unfinished)
{
    if (*unfinished)
        finish_unwound(*unfinished);
}

/* `described` are the arguments in the order of the function's parameters. */
static word pass(const struct function *function, word *described, const word *arguments, int words,
                 mpi_function *next, void *const *entry_frame, void *caller)
{
    struct frame *frame = enter(function, described, entry_frame, caller, clock_tick());
    /* NOLINTBEGIN(clang-analyzer-deadcode.DeadStores): the cleanup reads it */
    __attribute__((cleanup(notice_unwinding))) struct frame *unfinished = frame;
    word result = abi_call_with(words, next, arguments);
    unfinished = NULL;
    /* NOLINTEND(clang-analyzer-deadcode.DeadStores) */
    if (frame)
        finish(frame, function, (int)result & INT32_MAX);
    return result;
}

/* The functions that programs call most each get a copy of the whole path, without what does not apply. */
#define FREQUENT_FUNCTIONS(each)                                                                             \
    each(Send) each(Recv) each(Sendrecv) each(Isend) each(Irecv) each(Wait) each(Waitall) each(Waitany)      \
        each(Test) each(Testall) each(Testany) each(Iprobe) each(Allreduce) each(Bcast) each(Comm_rank)      \
            each(Comm_size) each(Barrier) each(Start) each(Startall) each(Put) each(Get) each(Win_flush)     \
                each(Type_vector) each(Type_commit) each(Type_free)

#define DEFINE_PATH(name)                                                                                    \
    static __attribute__((flatten, noinline, hot))                                                           \
    word pass_##name(word *arguments, mpi_function *next, void *const *entry_frame, void *caller)            \
    {                                                                                                        \
        const struct function *function = &function_table[FN_##name];                                        \
        return pass(function, arguments, arguments, abi_words_of(function), next, entry_frame, caller);      \
    }
FREQUENT_FUNCTIONS(DEFINE_PATH)

#define LIST_PATH(name) [FN_##name] = pass_##name,
static __typeof__(pass_Send) *const own_paths[FUNCTION_COUNT] = {FREQUENT_FUNCTIONS(LIST_PATH)};

/* One of these is the first call of a module that does not know its library. */
static bool is_introduction(enum function_id id)
{
    return id == FN_Initialized || id == FN_Get_version || id == FN_Get_library_version ||
           function_table[id].family == FAMILY_INIT;
}

static OUT_OF_LINE word pass_any(enum function_id id, enum entrance entrance, word *arguments,
                                 void *const *entry_frame, void *caller)
{
    mpi_function *next = library_next(id, entrance);
    if (!next)
        return answer_without_library(id, arguments);
    if (is_introduction(id))
        weak_references_mend();
    if (session.recording)
        return pass(&function_table[id], arguments, arguments, MAX_PARAMETERS, next, entry_frame, caller);
    if (function_table[id].family == FAMILY_INIT)
        return start_mpi(id, next, arguments, entry_frame, caller);
    return abi_call(next, arguments);
}

inline __attribute__((always_inline)) word intercept(enum function_id id, enum entrance entrance,
                                                     const word *given, void *const *entry_frame,
                                                     void *caller)
{
    mpi_function *next = next_functions[entrance][id];
    word arguments[MAX_PARAMETERS];
    int words = own_paths[id] ? abi_words_of(&function_table[id]) : MAX_PARAMETERS;
#pragma GCC unroll 13
    for (int i = 0; i < words; i++)
        arguments[i] = given[i];
    if (next && own_paths[id] && session.recording)
        return own_paths[id](arguments, next, entry_frame, caller);
    memset(arguments + words, 0, (size_t)(MAX_PARAMETERS - words) * sizeof *arguments);
    return pass_any(id, entrance, arguments, entry_frame, caller);
}

word intercept_op_create_x(enum entrance entrance, const word *arguments, void *const *entry_frame,
                           void *caller)
{
    mpi_function *next = library_extension(entrance == BY_MPI ? "MPIX_Op_create_x" : "PMPIX_Op_create_x");
    word as_standard[MAX_PARAMETERS] = {arguments[0], arguments[2], arguments[4]};
    if (!next)
        return answer_without_library(FN_Op_create, arguments);
    return session.recording ? pass(&function_table[FN_Op_create], as_standard, arguments, MAX_PARAMETERS,
                                    next, entry_frame, caller)
                             : abi_call(next, arguments);
}

__attribute__((flatten, hot)) double intercept_wtime(enum entrance entrance, void *const *entry_frame,
                                                     void *caller)
{
    const struct function *function = &function_table[FN_Wtime];
    double (*next)(void) = (double (*)(void))(void *)library_next(FN_Wtime, entrance);
    struct frame *frame = session.recording ? enter(function, NULL, entry_frame, caller, clock_tick()) : NULL;
    double now = next ? next() : 0;
    if (frame)
        leave(frame, function, 0);
    return now;
}
