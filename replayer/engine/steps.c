/* What each family of calls needs beyond being made. */
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>

#include "format/describe.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "replayer/engine/engine.h"

bool step_failed(int error, bool expected)
{
    static char words[8192];
    int class = 0, length = 0;
    if (!error || expected)
        return error != 0;
    if (engine.call.function->family != FAMILY_FINALIZE &&
        QUERY(Error_class, (word)error, (word) & class) == 0)
        QUERY(Error_string, (word) class, (word)words, (word)&length);
    engine_note("wrong-result", NULL, -1, "%s returned an error: %.*s", engine.call.function->name, length,
                words);
    return true;
}

/* Returns whether the call succeeded. One that never returned in the recording may have been at fault. */
static bool make_call(void)
{
    bool may_fail = engine.call.values[F_ERROR] || !call_returned(&engine.call);
    return !step_failed(invoke(&engine.call), may_fail);
}

static const struct plan_transfer *first_transfer(void)
{
    return engine.step->transfer_count ? plan_at(&engine.plan, engine.step->transfers[0]) : NULL;
}

/* A split by node, or a topology that may be renumbered, must give the recorded members on any layout.
 * Returns a communicator to free afterwards, or 0. */
static word keep_recorded_members(const struct plan_transfer *plan)
{
    struct call *call = &engine.call;
    const struct plan_collective *collective = plan_at(&engine.plan, plan->partner);
    const struct plan_details *details = plan_at(&engine.plan, plan->details);
    word renumbered = 0;
    if (!collective || collective->mismatched)
        return 0;
    call_set(call, F_NEWCOMM, details->newcomm);
    if (collective->as_split ||
        (function_id(call->function) == FN_Comm_split_type && collective->members_known)) {
        call->function = &function_table[FN_Comm_split];
        call_set(call, F_COLOR, details->new_leader < 0 ? C_UNDEFINED : details->new_leader);
        call_set(call, F_KEY, details->new_rank);
    } else if (call->values[F_REORDER] && collective->members_known) {
        call_set(call, F_REORDER, 0);
        if (collective->reordered)
            ISSUE(Comm_split, handle_value(KIND_COMM, call->values[F_COMM]), 0,
                  (word)(details->new_rank < 0 ? collective->size : details->new_rank), (word)&renumbered);
    }
    return renumbered;
}

static bool make_comm(const struct plan_transfer *plan)
{
    word renumbered = keep_recorded_members(plan);
    if (!renumbered)
        return make_call();
    /* The table has one slot beyond the trace's communicators. */
    int64_t spare = H_FIRST_MADE + plan_header(&engine.plan)->comms;
    *handle_slot(KIND_COMM, spare) = renumbered;
    call_set(&engine.call, F_COMM, spare);
    bool made = make_call();
    ISSUE(Comm_free, (word)handle_slot(KIND_COMM, spare));
    return made;
}

static void run_transfer(const struct plan_transfer *plan)
{
    struct call *call = &engine.call;
    enum family family = call->function->family;
    struct live live;
    live_locate(&live, plan);
    if (!(call->function->forms & FORM_PERSISTENT))
        live_prepare(&live);
    live_aim(&live, call);
    int64_t position = call->values[F_POSITION] + buffer_bytes(&live.send);
    bool succeeded =
        family == FAMILY_NEW_COMM || family == FAMILY_NEW_COMM_OF_GROUP ? make_comm(plan) : make_call();
    while (succeeded && call_was_idle(call))
        succeeded = make_call();
    /* The packed form is the library's choice. We can check it only if it is the plain bytes. */
    if (family == FAMILY_PACK || family == FAMILY_UNPACK)
        succeeded &= call->values[F_POSITION] == position;
    if (succeeded && call->function->forms & (FORM_NONBLOCKING | FORM_PERSISTENT))
        requests_begin(plan, &live);
    else
        live_finish(&live, call->values[F_STATUS] ? status_at(0) : 0, !succeeded);
}

/* Libraries pad datatypes differently. A type gets the bounds that it had, so that buffers keep their shape.
 */
static void make_type(void)
{
    const int64_t *values = engine.call.values;
    if (!make_call() || values[F_NEWTYPE] < H_FIRST_MADE)
        return;
    word *slot = handle_slot(KIND_TYPE, values[F_NEWTYPE]), made = *slot;
    int64_t lb = 0, extent = 0;
    QUERY(Type_get_extent, handle_value(KIND_TYPE, values[F_NEWTYPE]), (word)&lb, (word)&extent);
    if (engine.step->checked && (lb != values[F_NEW_LB] || extent != values[F_NEW_EXTENT]))
        engine_note("wrong-result", NULL, -1,
                    "%s gave a type with lower bound %" PRId64 " and extent %" PRId64 ", not %" PRId64
                    " and %" PRId64,
                    engine.call.function->name, lb, extent, values[F_NEW_LB], values[F_NEW_EXTENT]);
    if (lb == values[F_LB] && extent == values[F_EXTENT])
        return;
    ISSUE(Type_create_resized, handle_value(KIND_TYPE, values[F_NEWTYPE]), (word)values[F_LB],
          (word)values[F_EXTENT], (word)slot);
    /* A duplicate inherits being committed. */
    if (function_id(engine.call.function) == FN_Type_dup)
        ISSUE(Type_commit, (word)slot);
    ISSUE(Type_free, (word)&made);
}

/* A replay has no computation to give buffered sends time to drain, so there is room for all of them. */
static void attach_buffer(void)
{
    static struct span attached;
    struct call *call = &engine.call;
    int64_t size = MAX(call->values[F_CAPACITY], MIN(engine.own->buffered_bytes, INT_MAX - 4095));
    if (size > attached.high - attached.low) {
        void *memory = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            memory_on_exhaustion();
        attached = (struct span){(int64_t)memory, (int64_t)memory + size};
    }
    call_set(call, F_BUF, attached.low);
    call_set(call, F_CAPACITY, size);
    make_call();
}

static void start_mpi(void)
{
    int rank = -1, size = 0;
    word world = engine.abi.predefined[H_COMM_WORLD];
    if (invoke(&engine.call) != 0) {
        error_set("MPI_Init failed on rank %d", engine.rank);
        engine_give_up();
    }
    QUERY(Comm_rank, world, (word)&rank);
    QUERY(Comm_size, world, (word)&size);
    if (rank != engine.rank || size != plan_header(&engine.plan)->ranks) {
        error_set("the launcher and the MPI library do not belong together: rank %d became rank %d of %d",
                  engine.rank, rank, size);
        engine_give_up();
    }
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
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return;
    describe_field(stream, &engine.call, id, "");
    describe_field(stream, expected, id, ", not ");
    fclose(stream);
    engine_note("wrong-result", NULL, -1, "%s gave %s", expected->function->name, text);
}

static void make_checked_call(void)
{
    static struct call expected;
    if (!make_call() || !engine.step->checked)
        return;
    step_decode(engine.step, &expected);
    for (const uint8_t *id = expected.function->parameters; *id; id++)
        if (field_is_result(*id) && !same_result(&engine.call, &expected, *id))
            note_wrong_result(&expected, *id);
}

void step_run(void)
{
    struct call *call = &engine.call;
    step_decode(engine.step, call);
    engine.link->origin = engine.step->number;
    engine.link->origin_site = call->values[F_SITE];
    enum family family = call->function->family;
    if (family == FAMILY_START)
        requests_start();
    else if (first_transfer())
        run_transfer(first_transfer());
    else if (family_waits(family))
        requests_complete();
    else if (family == FAMILY_CANCEL)
        requests_cancel();
    else if (function_id(call->function) == FN_Request_free)
        requests_free();
    else if (family == FAMILY_NEW_TYPE)
        make_type();
    else if (family == FAMILY_ATTACH)
        attach_buffer();
    else if (family == FAMILY_INIT)
        start_mpi();
    else
        make_checked_call();
}
