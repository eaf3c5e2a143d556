/* Hashing the application's buffers, which may not all be there. */
#include "recorder/frame.h"
#include "recorder/guard.h"

/* A job for guard_run. */
struct hashing {
    const struct operation *operation;
    int64_t bytes;
    struct event *bounds;
    uint64_t hash;
};

static const struct vantage *vantage_of(const struct operation *operation)
{
    return operation->comm ? &operation->comm->comm.vantage : NULL;
}

static __attribute__((flatten)) void read_sent(void *context)
{
    struct hashing *hashing = context;
    const struct operation *operation = hashing->operation;
    hashing->hash = exchange_hash(&operation->exchange, operation->function, vantage_of(operation), true);
    if (operation->bounds_inputs && hashing->bounds)
        block_integer_range(operation->exchange.send.first, &hashing->bounds->low, &hashing->bounds->high);
}

static __attribute__((flatten)) void read_received(void *context)
{
    struct hashing *hashing = context;
    const struct operation *operation = hashing->operation;
    hashing->hash =
        family_is_collective(operation->function->family)
            ? exchange_hash(&operation->exchange, operation->function, vantage_of(operation), false)
            : block_hash(operation->exchange.receive.first, hashing->bytes);
}

int64_t payload_hash_sent(const struct operation *operation, struct event *bounds)
{
    struct hashing hashing = {operation, .bounds = bounds};
    return guard_run(read_sent, &hashing) ? (int64_t)hashing.hash : 0;
}

int64_t payload_hash_received(const struct operation *operation, int64_t bytes)
{
    struct hashing hashing = {operation, bytes};
    return guard_run(read_received, &hashing) ? (int64_t)hashing.hash : 0;
}

OUT_OF_LINE void payload_note_unreadable(struct call *call, const struct buffer *buffer)
{
    int64_t address;
    if (guard_find_unreadable(buffer, &address))
        call_append(call, F_UNREADABLE, address);
}
