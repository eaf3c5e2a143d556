/* A transfer's life in the engine: its buffers are filled, the call is aimed at them, and they are checked.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "format/match/transfer.h"
#include "replayer/engine/engine.h"

static enum family family_of(const struct plan_transfer *transfer)
{
    return function_table[transfer->function].family;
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

/* The copy is aligned as the original is. */
static int64_t make_copy(struct live *live, struct span span)
{
    enum { ALIGNMENT = 64, LARGEST_ON_HEAP = 1 << 16 };
    int64_t start = span.low & -ALIGNMENT, bytes = span.high - start;
    live->copy = bytes <= LARGEST_ON_HEAP
                     ? (struct span){(int64_t)memory_zeroed(1, (size_t)bytes + ALIGNMENT), 0}
                     : arena_take(bytes);
    return ((live->copy.low + ALIGNMENT - 1) & -ALIGNMENT) - start;
}

/* Blocks stay in their recorded order, and lie where this library wants each neighbour's. */
static void move_to_slots(struct buffer *buffer, const int *slots)
{
    if (!slots || !buffer->per_peer || buffer->blocks)
        return;
    struct block *blocks = NEW_ARRAY(struct block, buffer->count);
    for (int i = 0; i < buffer->count; i++)
        blocks[i] = buffer_block(buffer, slots[i]);
    buffer->blocks = blocks;
}

void live_locate(struct live *live, const struct plan_transfer *plan)
{
    *live = (struct live){plan, recorded_buffer(&plan->send), recorded_buffer(&plan->receive)};
    struct span send = buffer_span(&live->send);
    live->send_shift = plan->flags & (PLAN_NEEDS_COPY | PLAN_MOVED_ASIDE | PLAN_MAY_LINGER)
                           ? make_copy(live, send)
                           : arena_shift(send);
    live->receive_shift = arena_shift(buffer_span(&live->receive));
    shift_buffer(&live->send, live->send_shift);
    shift_buffer(&live->receive, live->receive_shift);
    if (family_accesses(family_of(plan))) {
        live->note = step_note();
        live->op = (int)worker->call.values[F_OP];
    } else if (function_table[plan->function].forms & FORM_NEIGHBOURS && plan->details) {
        comms_find_slots(live,
                         ((const struct plan_details *)plan_at(&engine.plan, plan->details))->neighbours);
        move_to_slots(&live->receive, live->slots[0]);
        move_to_slots(&live->send, live->slots[1]);
    }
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
        arena_give_back(live->copy);
    else
        free((void *)live->copy.low);
    atomic_store_explicit(&engine.pulse->bytes_in_flight, engine.pulse->bytes_in_flight - live->bytes,
                          memory_order_relaxed);
    free(live->send.blocks);
    free(live->receive.blocks);
    *live = (struct live){0};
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
    arena_require_memory(MAX(buffer_bytes(&live->send), incoming));
    if (incoming && !(plan->flags & PLAN_IN_PLACE && family_of(plan) == FAMILY_SCATTER))
        payload_poison(&live->receive, incoming, has_margins(live));
    if (!live->send.count)
        return;
    if (plan->payload) {
        for (int i = 0; i < live->send.count; i++)
            payload_fill_from(buffer_block(&live->send, i), plan_sent_bytes(&engine.plan, plan, i));
    } else if (family_reduces(family_of(plan))) {
        reduction_fill(live, block_bytes(live->send.first));
    } else if (live->note) {
        access_fill(live);
    } else if (function_table[plan->function].forms & FORM_PARTITIONED && !(plan->flags & PLAN_CROWDED)) {
        payload_poison(&live->send, block_bytes(live->send.first), false); /* until each is ready */
    } else {
        for (int i = 0; i < live->send.count; i++) {
            struct block block = buffer_block(&live->send, i);
            payload_fill(block, block_bytes(block),
                         block.address - plan_block(&engine.plan, &plan->send, i).address, plan->seed);
        }
    }
}

static void move_list_to_slots(struct call *call, enum field_id id, const int *slots)
{
    struct list list = call_list(call, id);
    int64_t *recorded =
        slots && list.length ? memory_copy(list.items, (size_t)list.length * sizeof *list.items) : NULL;
    for (int64_t i = 0; recorded && i < list.length; i++)
        list.items[slots[i]] = recorded[i];
    free(recorded);
}

static void aim_buffer(const struct live *live, struct call *call, enum field_id id)
{
    int64_t address = call->values[id];
    bool shared = id == F_BUF || live->plan->flags & PLAN_IN_PLACE;
    if (address == BUFFER_IN_PLACE)
        return;
    if (id == F_COMPARE_BUF)
        address = (int64_t)live->compared;
    else if ((shared || id == F_SENDBUF) && buffer_bytes(&live->send))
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
        if (field_table[*id].kind == KIND_BUFFER && (*id != F_BASE || !worker->step->note))
            aim_buffer(live, call, *id);
        else if (field_table[*id].length == F_PEERS)
            move_list_to_slots(call, *id, live->slots[*id < F_RECVBUF]);
    if (plan->flags & PLAN_RETAGGED)
        call_set(call, family_of(plan) == FAMILY_SENDRECV ? F_SENDTAG : F_TAG, tag_of(plan));
    if (sender && call->values[F_SOURCE] == C_ANY_SOURCE)
        call_set(call, F_SOURCE, sender->comm_rank);
    /* Where threads race, any tag might take another thread's message. */
    if (sender && (plan->flags & PLAN_PINS_TAG || sender->flags & PLAN_RETAGGED ||
                   plan_header(&engine.plan)->has_threads))
        call_set(call, tag, tag_of(sender));
    if (plan->flags & PLAN_INERT && plan->flags & PLAN_RECEIVES)
        call_set(call, tag, plan_header(&engine.plan)->unused_tag);
    if (plan->flags & PLAN_INERT && plan->flags & PLAN_SENDS)
        call_set(call, F_DEST, C_PROC_NULL);
    const struct buffer *typed = live->send.count ? &live->send : &live->receive;
    if (call->values[F_OP] >= H_FIRST_MADE && (typed->count || plan->flags & PLAN_INVALID))
        reduction_register_type(handle_value(KIND_TYPE, call->values[F_DATATYPE]), typed->first.type);
}

struct source {
    struct block recorded;
    uint64_t seed;
    const uint8_t *kept; /* NULL if the bytes are generated */
    int64_t skipped;     /* bytes */
};

static struct source source_of(const struct plan_transfer *sender, int index)
{
    return (struct source){plan_block(&engine.plan, &sender->send, index), sender->seed,
                           plan_sent_bytes(&engine.plan, sender, index)};
}

static void expect_from(void *context, int64_t offset, int64_t bytes, uint8_t *to)
{
    const struct source *source = context;
    if (source->kept)
        memcpy(to, source->kept + source->skipped + offset, (size_t)bytes);
    else
        payload_generate(source->recorded, source->seed, source->skipped + offset, bytes, to);
}

void live_check_part(const struct live *live, int64_t first_item, int64_t items)
{
    const struct plan_transfer *sender = sender_of(live->plan);
    struct block part = {live->receive.first.address + first_item * live->receive.first.type->extent, items,
                         live->receive.first.type};
    if (!sender || !sender->send.count ||
        (sender->flags | live->plan->flags) & (PLAN_UNCHECKED | PLAN_INVALID))
        return;
    struct source source = source_of(sender, 0);
    source.skipped = first_item * part.type->size;
    struct difference wrong = payload_compare(
        part, MIN(block_bytes(part), sent_bytes(sender) - source.skipped), expect_from, &source);
    if (wrong.count)
        engine_note("corrupt-message", NULL, source.skipped + wrong.offset,
                    "MPI_Parrived says that a partition is there, but the byte at offset %" PRId64
                    " is 0x%02x, not 0x%02x",
                    source.skipped + wrong.offset, wrong.found, wrong.expected);
}

/* `before` is how many bytes of the buffer precede the block. Returns whether it is right. */
static bool check_block(const struct live *live, struct block block, int64_t before,
                        const struct plan_transfer *sender, int index)
{
    if (!sender || sender->flags & (PLAN_UNCHECKED | PLAN_INVALID) || !sender->send.count)
        return true;
    struct source source = source_of(sender, index);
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

static void check_blocks(const struct live *live)
{
    const struct plan_transfer *plan = live->plan;
    const struct plan_collective *collective = plan_at(&engine.plan, plan->partner);
    const struct plan_details *details = plan_at(&engine.plan, plan->details);
    const struct route *routes = plan_at(&engine.plan, details->routes);
    if (!routes && function_table[plan->function].forms & FORM_NEIGHBOURS)
        return;
    int64_t before = 0;
    for (int i = 0; i < live->receive.count; before += block_bytes(buffer_block(&live->receive, i++))) {
        struct route route =
            routes ? routes[i]
                   : (struct route){live->receive.per_peer ? details->first_peer + i : details->root,
                                    plan->comm_rank};
        const struct plan_transfer *sender =
            route.block >= 0 ? plan_at(&engine.plan, collective->members[route.member]) : NULL;
        if (sender && !check_block(live, buffer_block(&live->receive, i), before, sender,
                                   sender->send.per_peer ? route.block : 0))
            return;
    }
}

static void check_received(const struct live *live)
{
    const struct plan_transfer *plan = live->plan;
    enum family family = family_of(plan);
    if (family_reduces(family)) {
        reduction_check(live);
    } else if (family_is_collective(family)) {
        check_blocks(live);
    } else if (live->note) {
        access_check_read(live);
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
    if ((family_reduces(family_of(plan)) && !plan->payload) || live->note) {
        (live->note ? access_check_source : reduction_check_input)(live);
        return;
    }
    for (int i = 0; i < live->send.count; i++) {
        struct block block = buffer_block(&live->send, i);
        struct source source = source_of(plan, i);
        struct difference wrong = payload_compare(block, block_bytes(block), expect_from, &source);
        if (wrong.count) {
            engine_note("stray-write", plan, wrong.offset,
                        "the send buffer of %s was changed at offset %" PRId64,
                        function_table[plan->function].name, wrong.offset);
            return;
        }
    }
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
        status_check(live, status);
    live_release(live);
}
