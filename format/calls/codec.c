#include "format/calls/codec.h"

enum { EVENT_WORDS = LENGTH_OF((struct event){0}.words) };

size_t codec_room_needed(const struct call *call, struct call_part part)
{
    return (call->present_count - part.first_field + 2) * (1 + NUMBER_ROOM) + call->pool.count * NUMBER_ROOM +
           (call->events.count - part.first_event) * (3 + EVENT_WORDS * NUMBER_ROOM);
}

static OUT_OF_LINE uint8_t *put_pooled(uint8_t *to, struct list list, bool is_text)
{
    to = codec_put_number(to, list.length);
    if (is_text)
        return mempcpy(to, list.items, (size_t)list.length);
    for (int64_t i = 0; i < list.length; i++)
        to = codec_put_number(to, list.items[i]);
    return to;
}

static uint8_t *put_event(uint8_t *to, const struct event *event)
{
    uint8_t *head = to;
    unsigned present = 0;
    to += 3;
#pragma GCC unroll 16
    for (unsigned i = 0; i < EVENT_WORDS; i++) {
        if (event->words[i]) {
            present |= 1U << i;
            to = codec_put_number(to, event->words[i]);
        }
    }
    head[0] = (uint8_t)event->kind;
    head[1] = (uint8_t)present;
    head[2] = (uint8_t)(present >> 8);
    return to;
}

uint8_t *codec_put_call(uint8_t *to, const struct call *call, struct call_part part)
{
    bool has_pooled = call->pool.count > 0;
    for (size_t i = part.first_field, count = call->present_count; i < count; i++) {
        enum field_id id = call->present[i];
        *to++ = (uint8_t)id;
        if (has_pooled && (field_table[id].kind == KIND_TEXT || field_is_list(id)))
            to = put_pooled(to, call_list(call, id), field_table[id].kind == KIND_TEXT);
        else
            to = codec_put_number(to, call->values[id]);
    }
    *to++ = F_NONE;
    for (size_t i = part.first_event, count = call->events.count; i < count; i++)
        to = put_event(to, &call->events.items[i]);
    *to++ = EVENT_NONE;
    return to;
}

static bool has_left(struct decoder *from, int64_t bytes)
{
    if (bytes < 0 || bytes > from->end - from->at)
        from->broken = true;
    return !from->broken;
}

static unsigned get_byte(struct decoder *from)
{
    return has_left(from, 1) ? *from->at++ : 0;
}

static int64_t from_zigzag(uint64_t zigzag)
{
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static OUT_OF_LINE int64_t get_number_near_end(struct decoder *from)
{
    unsigned length = get_byte(from);
    from->broken |= length > 8;
    if (!length || !has_left(from, length))
        return 0;
    uint64_t zigzag = 0;
    memcpy(&zigzag, from->at, length);
    from->at += length;
    return from_zigzag(le64toh(zigzag));
}

static inline int64_t get_number(struct decoder *from)
{
    static const uint64_t masks[] = {
        0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff, UINT64_MAX};
    if (from->end - from->at < NUMBER_ROOM || *from->at >= NUMBER_ROOM) {
        struct decoder copy = *from; /* which lets the caller's stay in registers */
        int64_t value = get_number_near_end(&copy);
        *from = copy;
        return value;
    }
    unsigned length = *from->at;
    uint64_t zigzag;
    memcpy(&zigzag, from->at + 1, sizeof zigzag);
    from->at += 1 + length;
    return from_zigzag(le64toh(zigzag) & masks[length]);
}

int64_t codec_get_number(struct decoder *from)
{
    return get_number(from);
}

static OUT_OF_LINE void get_pooled(struct decoder *from, struct call *call, enum field_id id, int64_t length)
{
    if (!has_left(from, length))
        return;
    if (field_table[id].kind == KIND_TEXT) {
        call_set_bytes(call, id, from->at, (size_t)length);
        from->at += length;
        return;
    }
    int64_t *items = call_set_list(call, id, length);
    for (int64_t i = 0; i < length; i++)
        items[i] = get_number(from);
}

static void get_field(struct decoder *from, struct call *call, enum field_id id)
{
    int64_t value = get_number(from);
    if (field_table[id].kind == KIND_TEXT || field_is_list(id)) {
        struct decoder copy = *from;
        get_pooled(&copy, call, id, value);
        *from = copy;
    } else {
        call_set(call, id, value);
    }
}

__attribute__((flatten)) void codec_get_call(struct decoder *decoder, struct call *call)
{
    struct decoder own = *decoder, *from = &own;
    for (unsigned id; (id = get_byte(from)) != F_NONE;) {
        from->broken |= id >= FIELD_COUNT;
        if (!from->broken)
            get_field(from, call, (enum field_id)id);
    }
    for (unsigned kind; (kind = get_byte(from)) != EVENT_NONE;) {
        struct event *event = call_add_event(call, (enum event_kind)kind, H_NULL);
        unsigned present = get_byte(from);
        present |= get_byte(from) << 8;
        from->broken |= kind >= EVENT_KINDS || present >> EVENT_WORDS;
        for (present &= (1U << EVENT_WORDS) - 1; present; present &= present - 1)
            event->words[__builtin_ctz(present)] = get_number(from);
    }
    *decoder = own;
}
