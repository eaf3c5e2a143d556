/* What each family of calls needs beyond being made. */
#include <inttypes.h>
#include <limits.h>

#include "format/describe.h"
#include "format/support/error.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "replayer/engine/engine.h"

static enum error_class class_of(int error)
{
    int class = 0;
    if (worker->call.function->family != FAMILY_FINALIZE)
        QUERY(Error_class, (word)error, (word) & class);
    return abi_error_class(&engine.abi, class);
}

bool step_failed(int error, bool expected)
{
    if (!error || expected)
        return error != 0;
    enum error_class class = class_of(error);
    if (class == CLASS_NO_SPACE || class == CLASS_QUOTA) {
        error_set("the scratch folder is full; choose another with --scratch");
        engine_give_up();
    }
    engine_note("wrong-result", NULL, -1, "%s returned an error of %s", worker->call.function->name,
                error_class_names[class]);
    return true;
}

/* One that never returned in the recording may have been at fault. */
bool step_make_call(void)
{
    struct call *call = &worker->call;
    bool may_fail = call->values[F_ERROR] || !call_returned(call);
    int error = invoke(call);
    call_set(call, F_ERROR_CLASS, error && may_fail ? class_of(error) : CLASS_NONE);
    if (!error && call->values[F_NEWINFO])
        hints_follow(call);
    if (!error)
        attributes_follow(call);
    return !step_failed(error, may_fail);
}

/* The standard asks no library to notice an invalid argument, but one that does must not name another. */
static void make_refused_call(void)
{
    struct call *call = &worker->call;
    enum error_class expected = (enum error_class)call->values[F_ERROR_CLASS];
    for (const uint8_t *id = call->function->parameters; *id; id++)
        if (field_table[*id].kind == KIND_BUFFER)
            call_set(call, *id, arena_untouched(call->values[*id]));
    step_make_call();
    enum error_class found = (enum error_class)call->values[F_ERROR_CLASS];
    bool are_ranks =
        (found == CLASS_RANK || found == CLASS_ROOT) && (expected == CLASS_RANK || expected == CLASS_ROOT);
    if (expected && found >= CLASS_COUNT && found <= CLASS_OP && found != expected && !are_ranks &&
        expected != CLASS_TYPE)
        engine_note("wrong-result", NULL, -1, "%s returned %s, not %s", call->function->name,
                    error_class_names[found], error_class_names[expected]);
}

static bool make_noted_call(void)
{
    const struct call *call = &worker->call;
    return call_either(call, F_WIN, F_NEWWIN) ? windows_make_call() : files_make_call();
}

static void check_truncation(void)
{
    enum error_class found = (enum error_class)worker->call.values[F_ERROR_CLASS];
    if (found && found != CLASS_TRUNCATE)
        engine_note("wrong-result", NULL, -1,
                    "%s returned %s for a message that is too long, not MPI_ERR_TRUNCATE",
                    worker->call.function->name, error_class_names[found]);
}

static void run_transfer(const struct plan_transfer *plan)
{
    struct call *call = &worker->call;
    enum family family = call->function->family;
    unsigned forms = call->function->forms;
    if (plan->flags & PLAN_DROPPED)
        return;
    bool is_deferred = family_is_one_sided(family) || forms & FORM_SPLIT;
    struct live own, *live = is_deferred ? access_defer(plan) : &own;
    live_locate(live, plan);
    if (!(forms & FORM_PERSISTENT))
        live_prepare(live);
    live_aim(live, call);
    live->aimed_at = call->values[F_BUF];
    bool is_truncated = live_is_truncated(live) && !(forms & (FORM_NONBLOCKING | FORM_PERSISTENT));
    call_set(call, F_ERROR, call->values[F_ERROR] || is_truncated);
    int64_t position = call->values[F_POSITION] + buffer_bytes(&live->send);
    bool succeeded = family_makes_comm(family) ? comms_make(plan)
                     : worker->step->note      ? make_noted_call()
                                               : step_make_call();
    while (succeeded && call_was_idle(call))
        succeeded = step_make_call();
    /* The packed form is the library's choice. We can check it only if it is the plain bytes. */
    if (family == FAMILY_PACK || family == FAMILY_UNPACK)
        succeeded &= call->values[F_POSITION] == position;
    if (is_truncated)
        check_truncation();
    succeeded &= !is_truncated;
    if (succeeded && forms & (FORM_NONBLOCKING | FORM_PERSISTENT))
        requests_begin(plan, is_deferred ? &(struct live){plan} : live);
    else if (!succeeded || !is_deferred)
        live_finish(live, call->values[F_STATUS] ? status_at(0) : 0, !succeeded);
    access_finish_noted(0, !succeeded);
}

/* Libraries pad datatypes differently. A type gets the bounds that it had, so that buffers keep their shape.
 */
static void make_type(void)
{
    const int64_t *values = worker->call.values;
    bool succeeded = step_make_call();
    if (values[F_NEWTYPE] < H_FIRST_MADE)
        return;
    word *slot = handle_slot(KIND_TYPE, values[F_NEWTYPE]), made = *slot;
    /* An earlier type must not pass for this one: the plan has another map for the number. */
    if (!succeeded) {
        abi_store((word)slot, engine.abi.handle_sizes[KIND_TYPE], engine.abi.null_handles[KIND_TYPE]);
        return;
    }
    int64_t lb = 0, extent = 0;
    QUERY(Type_get_extent, handle_value(KIND_TYPE, values[F_NEWTYPE]), (word)&lb, (word)&extent);
    if (worker->step->flags & STEP_CHECKED && (lb != values[F_NEW_LB] || extent != values[F_NEW_EXTENT]))
        engine_note("wrong-result", NULL, -1,
                    "%s gave a type with lower bound %" PRId64 " and extent %" PRId64 ", not %" PRId64
                    " and %" PRId64,
                    worker->call.function->name, lb, extent, values[F_NEW_LB], values[F_NEW_EXTENT]);
    if (lb == values[F_LB] && extent == values[F_EXTENT])
        return;
    ISSUE(Type_create_resized, handle_value(KIND_TYPE, values[F_NEWTYPE]), (word)values[F_LB],
          (word)values[F_EXTENT], (word)slot);
    /* A duplicate inherits being committed. */
    if (function_id(worker->call.function) == FN_Type_dup)
        ISSUE(Type_commit, (word)slot);
    ISSUE(Type_free, (word)&made);
}

/* A replay has no computation to give buffered sends time to drain, so there is room for all of them. */
static void attach_buffer(void)
{
    static struct map attached; /* by whose it is */
    struct call *call = &worker->call;
    int64_t size = MAX(call->values[F_CAPACITY], MIN(engine.own->buffered_bytes, INT_MAX - 4095));
    uint64_t owner = hash_words(call->values[F_COMM], call->values[F_SESSION]);
    if (!map_get(&attached, owner))
        map_put(&attached, owner, NEW(struct span));
    struct span *room = map_get(&attached, owner);
    if (size > room->high - room->low)
        *room = arena_take(size);
    /* Only a library that can attach a buffer to a communicator can find the room by itself. */
    if (call->values[F_BUF] != BUFFER_AUTOMATIC || !engine_direct(FN_Comm_attach_buffer)) {
        call_set(call, F_BUF, room->low);
        call_set(call, F_CAPACITY, size);
    }
    step_make_call();
}

/* Info objects that were made before MPI was started are not on record, and this is what they are for. */
static void ask_session_for_threads(struct call *call)
{
    word *hints = handle_slot(KIND_INFO, H_FIRST_MADE);
    QUERY(Info_create, (word)hints);
    QUERY(Info_set, handle_value(KIND_INFO, H_FIRST_MADE), (word) "thread_level",
          (word) "MPI_THREAD_MULTIPLE");
    call_set(call, F_INFO, H_FIRST_MADE);
}

static void start_mpi(void)
{
    struct call *call = &worker->call;
    bool is_session = call->function->id == FN_Session_init, has_threads = engine.own->threads > 1;
    if (has_threads && is_session && !engine.pulse->initialised)
        ask_session_for_threads(call);
    if (has_threads)
        call_set(call, F_REQUIRED, C_THREAD_MULTIPLE);
    if (invoke(call) != 0) {
        error_set("%s failed on rank %d", call->function->name, engine.rank);
        engine_give_up();
    }
    if (has_threads && call->function->id == FN_Init_thread &&
        call->values[F_PROVIDED] != C_THREAD_MULTIPLE) {
        error_set("the library does not provide MPI_THREAD_MULTIPLE, which the trace needs");
        engine_give_up();
    }
    if (!is_session)
        engine_confirm_world();
    engine.pulse->initialised = true;
}

static bool same_result(const struct call *one, const struct call *other, enum field_id id)
{
    if (!field_is_list(id))
        return one->values[id] == other->values[id];
    struct list a = call_list(one, id), b = call_list(other, id);
    return a.length == b.length && memcmp(a.items, b.items, (size_t)a.length * sizeof *a.items) == 0;
}

static void note_wrong_result(const struct call *expected, enum field_id id)
{
    SCOPED char *text = NULL;
    size_t size;
    FILE *stream = text_open_stream(&text, &size);
    describe_field(stream, &worker->call, id, "");
    describe_field(stream, expected, id, ", not ");
    fclose(stream);
    engine_note("wrong-result", NULL, -1, "%s gave %s", expected->function->name, text);
}

static void make_checked_call(void)
{
    struct call *expected = &worker->spare_call;
    if (!step_make_call() || !(worker->step->flags & STEP_CHECKED))
        return;
    step_decode(worker->step, expected);
    for (const uint8_t *id = expected->function->parameters; *id; id++)
        if (field_is_result(*id) && !same_result(&worker->call, expected, *id))
            note_wrong_result(expected, *id);
}

static void run_by_family(const struct call *call)
{
    switch (call->function->family) {
    case FAMILY_WAIT_ALL:
    case FAMILY_WAIT_ANY:
    case FAMILY_WAIT_SOME:
        requests_complete();
        break;
    case FAMILY_CANCEL:
        requests_cancel();
        break;
    case FAMILY_READY:
        partitions_ready();
        break;
    case FAMILY_ARRIVED:
        partitions_await();
        break;
    case FAMILY_NEW_TYPE:
        make_type();
        break;
    case FAMILY_INFO:
        hints_run();
        break;
    case FAMILY_ATTRIBUTE:
        attributes_run();
        break;
    case FAMILY_RAISE:
        callbacks_raise();
        break;
    case FAMILY_ATTACH:
        attach_buffer();
        break;
    case FAMILY_INIT:
        start_mpi();
        break;
    case FAMILY_FINALIZE:
        requests_reap(true);
        step_make_call();
        break;
    default:
        if (call->function->id == FN_Request_free) {
            requests_free();
        } else if (worker->step->note) {
            bool failed = !make_noted_call();
            access_finish_noted(call->values[F_STATUS] ? status_at(0) : 0, failed);
        } else {
            make_checked_call();
        }
    }
}

void step_run(void)
{
    const struct plan_step *step = worker->step;
    struct call *call = &worker->call;
    step_decode(step, call);
    *worker->origin = (struct origin){step->number, call->values[F_SITE]};
    if (step->flags & STEP_REFUSED)
        make_refused_call();
    else if (call->function->family == FAMILY_START)
        requests_start();
    else if (step->transfer_count)
        run_transfer(plan_at(&engine.plan, step->transfers[0]));
    else
        run_by_family(call);
}
