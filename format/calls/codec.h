/* A call as bytes, for journals and plans. docs/trace-format.md has the layout. */
#pragma once

#include <endian.h>

#include "format/calls/call.h"

enum { NUMBER_ROOM = 9 };

/* A length byte, then that many bytes of the zigzag value. Needs NUMBER_ROOM bytes whatever the value. */
static inline uint8_t *codec_put_number(uint8_t *to, int64_t value)
{
    uint64_t zigzag = (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
    uint64_t stored = htole64(zigzag);
    int length = zigzag ? (71 - __builtin_clzll(zigzag)) / 8 : 0;
    *to = (uint8_t)length;
    memcpy(to + 1, &stored, sizeof stored);
    return to + 1 + length;
}

/* The part of a call from these positions on, which is how a call's results are told from its arguments. */
struct call_part {
    size_t first_field, first_event;
};

size_t codec_room_needed(const struct call *call, struct call_part part);
uint8_t *codec_put_call(uint8_t *to, const struct call *call, struct call_part part);

/* Reads never pass `end`: they yield zeros and set `broken` instead. */
struct decoder {
    const uint8_t *at, *end;
    bool broken;
};

int64_t codec_get_number(struct decoder *from);

/* Adds the encoded fields and events to `call`. */
void codec_get_call(struct decoder *decoder, struct call *call);
