#include "format/calls/call.h"

#include <stdlib.h>

void call_release(struct call *call)
{
    free(call->pool.items);
    free(call->events.items);
    memset(call, 0, sizeof *call);
}

void call_copy(struct call *to, const struct call *from)
{
    struct call storage = *to;
    *to = *from;
    to->pool = storage.pool;
    to->events = storage.events;
    to->pool.count = to->events.count = 0;
    array_each (word, &from->pool)
        *array_push(&to->pool) = *word;
    array_each (event, &from->events)
        *array_push(&to->events) = *event;
}

void call_unset(struct call *call, enum field_id id)
{
    uint8_t *at = memchr(call->present, (int)id, call->present_count);
    if (at)
        memmove(at, at + 1, (size_t)(call->present + --call->present_count - at));
    call->values[id] = 0;
}

/* An entry of the pool is its length followed by `words` of content. */
static int64_t *add_to_pool(struct call *call, enum field_id id, int64_t length, size_t words)
{
    size_t place = call->pool.count + 1;
    array_reserve(&call->pool, place + words);
    call->pool.count = place + words;
    call->pool.items[place - 1] = length;
    call_set(call, id, (int64_t)place);
    return call->pool.items + place;
}

int64_t *call_set_list(struct call *call, enum field_id id, int64_t length)
{
    return add_to_pool(call, id, length, (size_t)length);
}

void call_append(struct call *call, enum field_id id, int64_t item)
{
    int64_t place = call->values[id], length = call_list(call, id).length;
    if (place && (size_t)(place + length) == call->pool.count) {
        *array_push(&call->pool) = item;
        call->pool.items[place - 1]++;
        return;
    }
    int64_t *items = call_set_list(call, id, length + 1);
    memcpy(items, call->pool.items + place, (size_t)length * sizeof *items);
    items[length] = item;
}

void call_set_bytes(struct call *call, enum field_id id, const void *bytes, size_t size)
{
    char *room = (char *)add_to_pool(call, id, (int64_t)size, size / sizeof(int64_t) + 1);
    memcpy(room, bytes, size);
    room[size] = '\0';
}

void call_set_text(struct call *call, enum field_id id, const char *text)
{
    call_set_bytes(call, id, text, strlen(text));
}

const char *call_text(const struct call *call, enum field_id id)
{
    return call->values[id] ? (const char *)call_list(call, id).items : "";
}

struct list call_requests(const struct call *call)
{
    if (call->function->parameters[0] == F_REQUEST)
        return (struct list){(int64_t *)&call->values[F_REQUEST], 1};
    return call_list(call, F_REQUESTS);
}

int64_t call_completion_count(const struct call *call)
{
    if (!call_returned(call) || call_was_idle(call))
        return 0;
    switch (call->function->family) {
    case FAMILY_WAIT_ALL:
        return call_requests(call).length;
    case FAMILY_WAIT_ANY:
        return call->values[F_INDEX] >= 0 && call->values[F_INDEX] < call_requests(call).length;
    case FAMILY_WAIT_SOME:
        return call_list(call, F_INDICES).length;
    default:
        return 0;
    }
}

int64_t call_completion_position(const struct call *call, int64_t n)
{
    switch (call->function->family) {
    case FAMILY_WAIT_ANY:
        return call->values[F_INDEX];
    case FAMILY_WAIT_SOME:
        return call_list(call, F_INDICES).items[n];
    default:
        return n;
    }
}

bool call_argument_matters(const struct call *call, enum field_id id, int64_t comm_rank)
{
    enum family family = call->function->family;
    bool at_root = call->values[F_ROOT] == comm_rank;
    if (id >= F_SENDCOUNT && id <= F_SENDTYPES)
        return call->values[F_SENDBUF] != BUFFER_IN_PLACE && (family != FAMILY_SCATTER || at_root);
    if (id >= F_RECVCOUNT && id <= F_RECVTYPES)
        return call->values[F_RECVBUF] != BUFFER_IN_PLACE && (family != FAMILY_GATHER || at_root);
    return true;
}

int64_t call_list_length(const struct call *call, enum field_id id, int64_t comm_size, int64_t dimensions)
{
    switch (field_table[id].length) {
    case F_PEERS:
        return comm_size;
    case F_GRID:
        return field_is_result(id) ? MAX(0, MIN(dimensions, call->values[F_MAXDIMS])) : dimensions;
    case F_TRIPLES:
        return 3 * MAX(0, MIN(call->values[F_N], INT32_MAX));
    default:
        return MAX(0, call->values[field_table[id].length]);
    }
}
