/* Hashing the application's buffers, which may not all be there. */
#include "recorder/frame.h"
#include "recorder/guard.h"

/* A job for guard_run. */
struct reading {
    const struct operation *operation;
    int64_t bytes;
    struct event *bounds;
    uint64_t hash;
};

static const struct vantage *vantage_of(const struct operation *operation)
{
    return operation->comm ? &operation->comm->comm.vantage : NULL;
}

static void read_sent(void *context)
{
    struct reading *reading = context;
    const struct operation *operation = reading->operation;
    reading->hash = exchange_hash(&operation->exchange, operation->function, vantage_of(operation), true);
    if (operation->bounds_inputs && reading->bounds)
        block_integer_range(operation->exchange.send.first, &reading->bounds->low, &reading->bounds->high);
}

static void read_received(void *context)
{
    struct reading *reading = context;
    const struct operation *operation = reading->operation;
    reading->hash =
        family_is_collective(operation->function->family)
            ? exchange_hash(&operation->exchange, operation->function, vantage_of(operation), false)
            : block_hash(operation->exchange.receive.first, reading->bytes);
}

int64_t payload_hash_sent(const struct operation *operation, struct event *bounds)
{
    struct reading reading = {operation, .bounds = bounds};
    return guard_run(read_sent, &reading) ? (int64_t)reading.hash : 0;
}

int64_t payload_hash_received(const struct operation *operation, int64_t bytes)
{
    struct reading reading = {operation, bytes};
    return guard_run(read_received, &reading) ? (int64_t)reading.hash : 0;
}

__attribute__((cold)) void payload_note_unreadable(struct call *call, const struct buffer *buffer)
{
    int64_t address;
    if (guard_find_unreadable(buffer, &address))
        call_append(call, F_UNREADABLE, address);
}
