#include "format/calls/call.h"

#include <stdlib.h>

void call_release(struct call *call)
{
    free(call->pool.items);
    free(call->events.items);
    memset(call, 0, sizeof *call);
}

OUT_OF_LINE void call_copy(struct call *to, const struct call *from)
{
    call_reset(to, NULL);
    memcpy(to, from, offsetof(struct call, values));
    for (size_t i = 0; i < from->present_count; i++)
        call_set_first(to, from->present[i], from->values[from->present[i]]);
    array_each (item, &from->pool)
        *array_push(&to->pool) = *item;
    array_each (event, &from->events)
        *array_push(&to->events) = *event;
}

OUT_OF_LINE void call_unset(struct call *call, enum field_id id)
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

OUT_OF_LINE void call_append(struct call *call, enum field_id id, int64_t item)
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

OUT_OF_LINE void call_set_bytes(struct call *call, enum field_id id, const void *bytes, size_t size)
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

/* Three counts, the fields as pairs of id and value, the pool, and the events. */
enum { WORDS_OF_COUNTS = 3, WORDS_OF_EVENT = sizeof(struct event) / sizeof(int64_t) };

size_t call_size_in_words(const struct call *call)
{
    return WORDS_OF_COUNTS + 2 * call->present_count + call->pool.count + call->events.count * WORDS_OF_EVENT;
}

int64_t *call_to_words(const struct call *call, int64_t *to)
{
    size_t fields = call->present_count, pooled = call->pool.count, events = call->events.count;
    *to++ = (int64_t)fields;
    *to++ = (int64_t)pooled;
    *to++ = (int64_t)events;
    for (size_t i = 0; i < fields; i++) {
        enum field_id id = call->present[i];
        *to++ = id;
        *to++ = call->values[id];
    }
    if (pooled)
        to = mempcpy(to, call->pool.items, pooled * sizeof *to);
    for (size_t i = 0; i < events; i++, to += WORDS_OF_EVENT)
        memcpy(to, &call->events.items[i], sizeof(struct event));
    return to;
}

const int64_t *call_from_words(struct call *call, const int64_t *from)
{
    size_t fields = (size_t)*from++, pooled = (size_t)*from++, events = (size_t)*from++;
    for (size_t i = 0; i < fields; i++, from += 2) {
        call->present[i] = (uint8_t)from[0];
        call->values[from[0]] = from[1];
    }
    call->present_count = fields;
    for (size_t i = 0; i < pooled; i++)
        *array_push(&call->pool) = *from++;
    for (size_t i = 0; i < events; i++, from += WORDS_OF_EVENT)
        memcpy(array_push(&call->events), from, sizeof(struct event));
    return from;
}

enum { WORDS_OF_HEAD = 7 };

void call_batch_add(call_batch *batch, const struct call *call)
{
    const int64_t head[WORDS_OF_HEAD] = {call->function->id, call->rank,    call->thread, call->depth,
                                         call->number,       call->entered, call->left};
    array_reserve(batch, batch->count + WORDS_OF_HEAD + call_size_in_words(call));
    batch->count =
        (size_t)(call_to_words(call, mempcpy(batch->items + batch->count, head, sizeof head)) - batch->items);
}

size_t call_batch_get(const call_batch *batch, size_t position, struct call *call)
{
    const int64_t *head = batch->items + position;
    call_reset(call, &function_table[head[0]]);
    call->rank = (int)head[1];
    call->thread = (int)head[2];
    call->depth = (int)head[3];
    call->number = head[4];
    call->entered = head[5];
    call->left = head[6];
    return (size_t)(call_from_words(call, head + WORDS_OF_HEAD) - batch->items);
}

struct list call_requests(const struct call *call)
{
    return call_items(call, call->function->parameters[0] == F_REQUEST ? F_REQUEST : F_REQUESTS);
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

struct list call_items(const struct call *call, enum field_id id)
{
    return field_is_list(id) ? call_list(call, id) : (struct list){(int64_t *)&call->values[id], 1};
}
