/* A transfer's life in the engine: its buffers are filled, the call is aimed at them, and they are checked.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "format/match/transfer.h"
#include "replayer/engine/engine.h"

static enum family family_of(const struct plan_transfer *transfer)
{
    return function_table[transfer->function].family;
}

static const struct plan_transfer *sender_of(const struct plan_transfer *transfer)
{
    return transfer->flags & PLAN_RECEIVES ? plan_at(&engine.plan, transfer->partner) : NULL;
}

static struct buffer recorded_buffer(const struct plan_buffer *stored)
{
    struct buffer buffer = {.count = stored->count, .per_peer = stored->per_peer};
    if (stored->irregular)
        buffer.blocks = NEW_ARRAY(struct block, stored->count);
    else if (stored->count)
        buffer.first = plan_block(&engine.plan, stored, 0);
    for (int i = 0; buffer.blocks && i < stored->count; i++)
        buffer.blocks[i] = plan_block(&engine.plan, stored, i);
    return buffer;
}

static void shift_buffer(struct buffer *buffer, int64_t shift)
{
    buffer->first.address += shift;
    for (int i = 0; buffer->blocks && i < buffer->count; i++)
        buffer->blocks[i].address += shift;
}

static int64_t make_copy(struct live *live, struct span span)
{
    int64_t start = span.low & -(1 << GRANULE_BITS);
    void *memory = mmap(NULL, (size_t)(span.high - start), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        memory_on_exhaustion();
    live->copy = (struct span){(int64_t)memory, (int64_t)memory + span.high - start};
    return live->copy.low - start;
}

void live_locate(struct live *live, const struct plan_transfer *plan)
{
    *live = (struct live){plan, recorded_buffer(&plan->send), recorded_buffer(&plan->receive)};
    struct span send = buffer_span(&live->send);
    live->send_shift = plan->flags & PLAN_NEEDS_COPY ? make_copy(live, send) : arena_shift(send);
    live->receive_shift = arena_shift(buffer_span(&live->receive));
    shift_buffer(&live->send, live->send_shift);
    shift_buffer(&live->receive, live->receive_shift);
}

static void set_holes(const struct live *live, bool accessible)
{
    const struct plan_details *details = plan_at(&engine.plan, live->plan->details);
    for (int side = 0; details && side < 2; side++)
        if (details->has_hole[side])
            arena_set_accessible(details->hole[side], accessible);
}

void live_release(struct live *live)
{
    set_holes(live, true);
    if (live->copy.high)
        munmap((void *)live->copy.low, (size_t)(live->copy.high - live->copy.low));
    atomic_store_explicit(&engine.pulse->bytes_in_flight, engine.pulse->bytes_in_flight - live->bytes,
                          memory_order_relaxed);
    free(live->send.blocks);
    free(live->receive.blocks);
    *live = (struct live){0};
}

static int64_t sent_bytes(const struct plan_transfer *sender)
{
    return sender && sender->send.count ? block_bytes(plan_block(&engine.plan, &sender->send, 0)) : 0;
}

static int64_t incoming_bytes(const struct live *live)
{
    int64_t room = buffer_bytes(&live->receive);
    if (live->plan->flags & PLAN_RESULT_UNDEFINED)
        return 0;
    return family_is_point_to_point(family_of(live->plan)) ? MIN(room, sent_bytes(sender_of(live->plan)))
                                                           : room;
}

/* Libraries copy pairs as whole structs, and long doubles as they please. */
static bool has_margins(const struct live *live)
{
    const struct datatype *type = buffer_block(&live->receive, 0).type;
    return !(live->plan->flags & PLAN_CROWDED) && element_table[type->element].arithmetic != ARITHMETIC_PAIR;
}

void live_prepare(struct live *live)
{
    const struct plan_transfer *plan = live->plan;
    int64_t incoming = incoming_bytes(live);
    live->bytes = buffer_bytes(&live->send) + incoming;
    atomic_store_explicit(&engine.pulse->bytes_in_flight, engine.pulse->bytes_in_flight + live->bytes,
                          memory_order_relaxed);
    if (plan->flags & PLAN_UNCHECKED) {
        set_holes(live, false);
        return;
    }
    if (incoming && !(plan->flags & PLAN_IN_PLACE && family_of(plan) == FAMILY_SCATTER))
        payload_poison(&live->receive, incoming, has_margins(live));
    if (family_reduces(family_of(plan)) && live->send.count)
        reduction_fill(live, block_bytes(live->send.first));
    for (int i = 0; !family_reduces(family_of(plan)) && i < live->send.count; i++) {
        struct block block = buffer_block(&live->send, i);
        payload_fill(block, block_bytes(block), live->send_shift, plan->seed);
    }
}

static void aim_buffer(const struct live *live, struct call *call, enum field_id id)
{
    int64_t address = call->values[id];
    bool shared = id == F_BUF || live->plan->flags & PLAN_IN_PLACE;
    if (address == BUFFER_IN_PLACE)
        return;
    if ((shared || id == F_SENDBUF) && buffer_bytes(&live->send))
        address += live->send_shift;
    else if ((shared || id == F_RECVBUF) && buffer_bytes(&live->receive))
        address += live->receive_shift;
    else
        address = arena_untouched(address);
    call_set(call, id, address);
}

/* Nondeterminism follows the recording: a wildcard gets the source that it got. */
void live_aim(const struct live *live, struct call *call)
{
    const struct plan_transfer *plan = live->plan, *sender = sender_of(plan);
    enum field_id tag = family_of(plan) == FAMILY_SENDRECV ? F_RECVTAG : F_TAG;
    for (const uint8_t *id = call->function->parameters; *id; id++)
        if (field_table[*id].kind == KIND_BUFFER)
            aim_buffer(live, call, *id);
    if (sender && call->values[F_SOURCE] == C_ANY_SOURCE)
        call_set(call, F_SOURCE, sender->comm_rank);
    if (sender && plan->flags & PLAN_PINS_TAG)
        call_set(call, tag, sender->send_tag);
    if (plan->flags & PLAN_INERT && plan->flags & PLAN_RECEIVES)
        call_set(call, tag, plan_header(&engine.plan)->unused_tag);
    if (plan->flags & PLAN_INERT && plan->flags & PLAN_SENDS)
        call_set(call, F_DEST, C_PROC_NULL);
    if (call->values[F_OP] >= H_FIRST_MADE && live->send.count)
        reduction_register_type(handle_value(KIND_TYPE, call->values[F_DATATYPE]), live->send.first.type);
}

struct source {
    struct block recorded;
    uint64_t seed;
};

static void expect_from(void *context, int64_t offset, int64_t bytes, uint8_t *to)
{
    const struct source *source = context;
    payload_generate(source->recorded, source->seed, offset, bytes, to);
}

/* `before` is how many bytes of the buffer precede the block. Returns whether it is right. */
static bool check_block(const struct live *live, struct block block, int64_t before,
                        const struct plan_transfer *sender, int index)
{
    if (!sender || sender->flags & (PLAN_UNCHECKED | PLAN_INVALID) || !sender->send.count)
        return true;
    struct source source = {plan_block(&engine.plan, &sender->send, index), sender->seed};
    int64_t bytes = MIN(block_bytes(block), block_bytes(source.recorded));
    struct difference wrong = payload_compare(block, bytes, expect_from, &source);
    atomic_store_explicit(&engine.pulse->checked_bytes, engine.pulse->checked_bytes + bytes,
                          memory_order_relaxed);
    if (!wrong.count || buffer_overlaps_itself(&live->receive))
        return !wrong.count;
    engine_note("corrupt-message", live->plan, before + wrong.offset,
                "%s got wrong data from rank %d: the byte at offset %" PRId64
                " is 0x%02x, not 0x%02x (%" PRId64 " of %" PRId64 " bytes wrong)",
                function_table[live->plan->function].name, sender->rank, before + wrong.offset, wrong.found,
                wrong.expected, wrong.count, bytes);
    return false;
}

static void check_received(const struct live *live)
{
    const struct plan_transfer *plan = live->plan;
    enum family family = family_of(plan);
    if (family_reduces(family)) {
        reduction_check(live);
    } else if (family_is_collective(family)) {
        const struct plan_collective *collective = plan_at(&engine.plan, plan->partner);
        int root = ((const struct plan_details *)plan_at(&engine.plan, plan->details))->root;
        int64_t before = 0;
        for (int i = 0; i < live->receive.count; before += block_bytes(buffer_block(&live->receive, i++))) {
            const struct plan_transfer *sender =
                plan_at(&engine.plan, collective->members[exchange_source(&live->receive, i, root)]);
            if (sender && !check_block(live, buffer_block(&live->receive, i), before, sender,
                                       exchange_source_block(sender->send.per_peer, plan->comm_rank)))
                return;
        }
    } else {
        check_block(live, live->receive.first, 0, family_is_point_to_point(family) ? sender_of(plan) : plan,
                    0);
    }
}

static void check_margins(const struct live *live, int64_t incoming)
{
    int64_t address;
    if (has_margins(live) && payload_find_stray_write(&live->receive, incoming, &address))
        engine_note("stray-write", live->plan, -1,
                    "%s wrote outside the data that it received, %" PRId64 " bytes from the buffer's start",
                    function_table[live->plan->function].name,
                    address - buffer_block(&live->receive, 0).address);
}

static void check_send_buffer(const struct live *live)
{
    const struct plan_transfer *plan = live->plan;
    if (family_reduces(family_of(plan))) {
        reduction_check_input(live);
        return;
    }
    for (int i = 0; i < live->send.count; i++) {
        struct block block = buffer_block(&live->send, i);
        struct source source = {plan_block(&engine.plan, &plan->send, i), plan->seed};
        struct difference wrong = payload_compare(block, block_bytes(block), expect_from, &source);
        if (wrong.count) {
            engine_note("stray-write", plan, wrong.offset,
                        "the send buffer of %s was changed at offset %" PRId64,
                        function_table[plan->function].name, wrong.offset);
            return;
        }
    }
}

static void check_status_holds(const struct plan_transfer *plan, word status, int64_t source, int64_t tag,
                               int64_t bytes)
{
    const struct abi *abi = &engine.abi;
    int wanted_source = abi_constant_from_trace(abi, source),
        found_source = *(const int *)(status + abi->status_source);
    int wanted_tag = abi_constant_from_trace(abi, tag), found_tag = *(const int *)(status + abi->status_tag);
    int64_t found_bytes = 0;
    QUERY(Get_elements_x, status, abi->predefined[H_BYTE], (word)&found_bytes);
    if (found_source != wanted_source || found_tag != wanted_tag || found_bytes != bytes)
        engine_note("wrong-status", plan, -1,
                    "the status of %s%s says source %d, tag %d, %" PRId64
                    " bytes, not source %d, tag %d, %" PRId64 " bytes",
                    plan ? function_table[plan->function].name : "an inactive request",
                    source == C_PROC_NULL ? " from MPI_PROC_NULL" : "", found_source, found_tag, found_bytes,
                    wanted_source, wanted_tag, bytes);
}

void status_check_empty(word status)
{
    check_status_holds(NULL, status, C_ANY_SOURCE, C_ANY_TAG, 0);
}

static void check_status(const struct plan_transfer *plan, word status)
{
    const struct plan_transfer *sender = sender_of(plan);
    enum family family = family_of(plan);
    bool has_source = (family_is_point_to_point(family) && family != FAMILY_SEND) || !family_operates(family);
    int cancelled = 0;
    if (!has_source || plan->flags & PLAN_INVALID)
        return;
    if (!(plan->flags & PLAN_RECEIVES))
        check_status_holds(plan, status, C_PROC_NULL, C_ANY_TAG, 0);
    else if (sender)
        check_status_holds(plan, status, sender->comm_rank, sender->send_tag, sent_bytes(sender));
    else if (plan->flags & PLAN_INERT && QUERY(Test_cancelled, status, (word)&cancelled) == 0 && !cancelled)
        engine_note("wrong-status", plan, -1,
                    "%s was cancelled with no message for it, but its status says otherwise",
                    function_table[plan->function].name);
}

static bool is_checkable(const struct plan_transfer *plan)
{
    const struct plan_collective *collective =
        family_is_collective(family_of(plan)) ? plan_at(&engine.plan, plan->partner) : NULL;
    return !(plan->flags & (PLAN_UNCHECKED | PLAN_INVALID)) && !(collective && collective->mismatched);
}

void live_finish(struct live *live, word status, bool failed)
{
    int64_t incoming = incoming_bytes(live), findings = engine.findings;
    if (!failed && is_checkable(live->plan)) {
        if (incoming)
            check_received(live);
        /* One finding is enough for one fault. */
        if (live->send.count && !(live->plan->flags & PLAN_IN_PLACE) && findings == engine.findings)
            check_send_buffer(live);
        if (incoming && findings == engine.findings)
            check_margins(live, incoming);
    }
    if (!failed && status)
        check_status(live->plan, status);
    live_release(live);
}
