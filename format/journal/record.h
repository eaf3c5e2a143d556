/* The records that journals and their side files are made of. Each is a bag of fields, like a call. */
#pragma once

#include "format/calls/codec.h"

enum record_kind {
    RECORD_NONE,
    RECORD_ENTER,
    RECORD_LEAVE,
    RECORD_IDLE,     /* a LEAVE that later polls in vain are folded into */
    RECORD_SEGMENT,  /* count: the calls so far. A snapshot follows. */
    RECORD_PROPERTY, /* name, text: a fact about the process */
    RECORD_SITE,     /* id; name, identity and offset: a place in a module */
    RECORD_COMM,     /* id, identity, comm: its parent; words: members as (first, count, stride) */
    RECORD_OBJECT,   /* of versions 1 and 2, and never read */
    /* Only in side files. */
    RECORD_FRAME,  /* like SITE, without an id: one frame of a stack, innermost first */
    RECORD_TEXT,   /* text: the next of a rank's strings */
    RECORD_TALLY,  /* name, count: the next of a rank's functions */
    RECORD_STREAM, /* words: the events of the next thread, its first time and its last; text: checks */
    RECORD_SYMBOL, /* identity: of a place; id: how far out; name, text, count: function, file, line */
    RECORD_HELD,   /* in a journal: a call of a snapshot */
    RECORD_CHECK,  /* in a side file. identity: the hash of the bytes since the last one */
    RECORD_AGAIN,  /* in a journal: stands for an earlier ENTER or LEAVE, and is read as one */
    RECORD_KINDS
};

/* The record that an AGAIN refers to is no longer than this, and has at most one event. */
enum { LONGEST_MODEL = 512, AGAIN_HEAD_SIZE = 4, AGAIN_ROOM = AGAIN_HEAD_SIZE + 4 * NUMBER_ROOM };

/* One that comes soon after the record before has its time in its head, and only this bit for its kind. */
enum { AGAIN_SOON = 0x80, SOON_TIME_BITS = 13, SOON_OFFSET_BITS = 18 };

/* Follows an IDLE record, at a fixed width so that it can be updated in place. */
struct idle_trailer {
    int64_t repeats, last_time;
};

struct record {
    enum record_kind kind;
    int64_t function; /* in the numbering of the program that wrote it */
    int64_t time;     /* since the record before in its block */
    struct idle_trailer idle;
    struct call call;
};

static inline size_t record_room_needed(const struct call *call, struct call_part part)
{
    return 1 + 2 * NUMBER_ROOM + sizeof(struct idle_trailer) + codec_room_needed(call, part);
}

/* Writes all but the time, which comes last so that equal calls have equal bytes up to it. */
static inline uint8_t *record_put_body(uint8_t *to, enum record_kind kind, const struct call *call,
                                       struct call_part part)
{
    *to++ = (uint8_t)kind;
    to = codec_put_number(to, call->function ? function_id(call->function) : 0);
    return codec_put_call(to, call, part);
}

/* A whole record that is like the one at `offset` in its block, except in its time, its new request, and its
 * event's request and hash. Each of those three is 0 in both or in neither. */
static inline uint8_t *record_put_again(uint8_t *to, uint64_t offset, int64_t new_request,
                                        const struct event *event, int64_t time)
{
    bool is_soon = (uint64_t)time >> SOON_TIME_BITS == 0;
    uint32_t both = (uint32_t)offset << SOON_TIME_BITS | (uint32_t)time;
    uint32_t head =
        htole32(is_soon ? both >> 7 << 8 | AGAIN_SOON | (both & 0x7f) : (uint32_t)offset << 8 | RECORD_AGAIN);
    memcpy(to, &head, sizeof head);
    to += sizeof head;
    if (new_request)
        to = codec_put_number(to, new_request);
    if (event && event->request)
        to = codec_put_number(to, event->request);
    if (event && event->hash) {
        uint64_t hash = htole64((uint64_t)event->hash);
        memcpy(to, &hash, sizeof hash);
        to += sizeof hash;
    }
    return is_soon ? to : codec_put_number(to, time);
}

/* False at the end, or with `from->broken` set. An AGAIN needs a block_reader. */
bool record_get(struct decoder *from, struct record *record);

/* A side file being put together. */
typedef ARRAY(uint8_t) record_list;

void record_list_add(record_list *list, enum record_kind kind, const struct call *call);
void record_list_add_property(record_list *list, const char *name, const char *text);

/* Ends a side file, or an entry that is appended to one. Allocates nothing if the list has room. */
void record_list_add_check(record_list *list);

typedef bool record_taker(void *context, const struct record *record);

/* Passes each record of a file to `take`, until that returns false. */
bool record_file_read(const char *path, record_taker *take, void *context);

/* Likewise for a side file of a run of that format version. From version 3 on, only the records before the
 * last check that holds are passed, and it is an error if there are others. */
bool side_file_read(const char *path, int version, record_taker *take, void *context);
