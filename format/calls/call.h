/* One MPI call in memory, in terms that no library owns. Every stage from recorder to engine passes these. */
#pragma once

#include "format/calls/table.h"
#include "format/support/memory.h"

/* The traffic that a call starts or completes. These mirror OTF2's standard records. */
enum event_kind {
    EVENT_NONE,
    EVENT_SEND,
    EVENT_SEND_DONE,
    EVENT_RECEIVE_POSTED,
    EVENT_RECEIVE,
    EVENT_CANCELLED,
    EVENT_COLLECTIVE_BEGIN,
    EVENT_COLLECTIVE_END,
    EVENT_KINDS
};

struct event {
    enum event_kind kind;
    union {
        struct {
            int64_t request; /* H_NULL in a blocking call */
            int64_t comm;
            int64_t peer; /* destination, source or root, as a rank of `comm` */
            int64_t tag;
            int64_t bytes;
            int64_t hash;       /* of what was sent, or of what was received; 0 if unknown */
            int64_t low, high;  /* bounds on the inputs of an integer reduction, as it begins */
            int64_t changed;    /* 1 if the application changed the send buffer before it completed */
            int64_t sent_bytes; /* of a collective, as it ends */
            int64_t collective; /* OTF2's number for it, as it ends */
        };
        int64_t words[11];
    };
};

struct list {
    int64_t *items;
    int64_t length;
};

struct call {
    const struct function *function;
    int rank, thread;
    int depth;             /* above 0 in a callback from another call */
    int64_t number;        /* counts the rank's calls from 1 */
    int64_t entered, left; /* nanoseconds */

    /* A field that is absent reads as 0. Lists and texts hold their place in `pool`. */
    int64_t values[FIELD_COUNT];
    uint8_t present[FIELD_COUNT];
    size_t present_count;
    ARRAY(int64_t) pool;
    ARRAY(struct event) events;
};

/* Leaves only the fields that were set first, and the words that they have in the pool. */
static inline void call_keep_first(struct call *call, size_t fields, size_t pooled)
{
    for (size_t i = fields, count = call->present_count; i < count; i++)
        call->values[call->present[i]] = 0;
    call->present_count = fields;
    call->pool.count = pooled;
    call->events.count = 0;
}

/* Empties a call for reuse. A zeroed one is empty too. */
static inline void call_reset(struct call *call, const struct function *function)
{
    call_keep_first(call, 0, 0);
    call->function = function;
}

void call_release(struct call *call);
void call_copy(struct call *to, const struct call *from);

void call_unset(struct call *call, enum field_id id);

/* For a field that is sure to be absent. */
static inline void call_set_first(struct call *call, enum field_id id, int64_t value)
{
    if (value) {
        call->present[call->present_count++] = (uint8_t)id;
        call->values[id] = value;
    }
}

static inline void call_set(struct call *call, enum field_id id, int64_t value)
{
    if (!call->values[id]) {
        if (value)
            call->present[call->present_count++] = (uint8_t)id;
    } else if (!value) {
        call_unset(call, id);
    }
    call->values[id] = value;
}

/* The one that is present, of two fields that no function has both of. */
static inline int64_t call_either(const struct call *call, enum field_id one, enum field_id other)
{
    return call->values[one] | call->values[other];
}

/* Returns room for the items, valid until the next list or text is set. */
int64_t *call_set_list(struct call *call, enum field_id id, int64_t length);
void call_append(struct call *call, enum field_id id, int64_t item);

static inline struct list call_list(const struct call *call, enum field_id id)
{
    int64_t place = call->values[id];
    static int64_t nothing[1];
    return place ? (struct list){call->pool.items + place, call->pool.items[place - 1]}
                 : (struct list){nothing, 0};
}

/* A text may hold any bytes, and is always followed by a NUL. */
void call_set_bytes(struct call *call, enum field_id id, const void *bytes, size_t size);
void call_set_text(struct call *call, enum field_id id, const char *text);
const char *call_text(const struct call *call, enum field_id id);

static inline struct event *call_add_event(struct call *call, enum event_kind kind, int64_t request)
{
    struct event *event = array_push(&call->events);
    /* In halves, since GCC clears anything larger with a string instruction, which is slow to start. */
    memset(event, 0, sizeof *event / 2);
    memset((char *)event + sizeof *event / 2, 0, sizeof *event / 2);
    event->kind = kind;
    event->request = request;
    return event;
}

/* Its fields and events as plain words, which is quicker than the codec and never leaves the process. Both
 * return the end of the words. The call that is filled must be empty. */
size_t call_size_in_words(const struct call *call);
int64_t *call_to_words(const struct call *call, int64_t *to);
const int64_t *call_from_words(struct call *call, const int64_t *from);

/* Whole calls in that form, one after another. */
typedef ARRAY(int64_t) call_batch;
void call_batch_add(call_batch *batch, const struct call *call);

/* Returns the position of the next. */
size_t call_batch_get(const call_batch *batch, size_t position, struct call *call);

/* How many calls this stands for: polls in vain are folded. */
static inline int64_t call_weight(const struct call *call)
{
    return 1 + call->values[F_REPEATS];
}

/* Counts a rank's next call. A finding carries the number of the call that it is about. */
static inline void call_take_number(struct call *call, int64_t *calls)
{
    bool counts = call->function->family != FAMILY_FINDING;
    call->number = *calls + counts;
    *calls += counts ? call_weight(call) : 0;
}

static inline bool call_returned(const struct call *call)
{
    return !call->values[F_UNFINISHED];
}

/* Whether this is a poll that found nothing, or a look at the clock. The first is for those who have the
 * call's function at hand. */
static inline bool call_of_was_idle(const struct function *function, const struct call *call)
{
    return function->forms & FORM_POLL && !call->values[F_FLAG] && !call->values[F_OUTCOUNT] &&
           !call->values[F_ERROR] && call_returned(call);
}

static inline bool call_was_idle(const struct call *call)
{
    return call_of_was_idle(call->function, call);
}

/* Whether a number of that kind has 64 bits among the function's parameters, or is an int. */
static inline bool function_takes_wide(const struct function *function, enum kind kind)
{
    bool large = function->forms & FORM_LARGE;
    return kind == KIND_WIDE || kind == KIND_VIEW_DISP || (kind == KIND_COUNT && large) ||
           (kind == KIND_DISPLACEMENT &&
            (large || (function->forms & FORM_NEIGHBOURS && function->forms & FORM_W)));
}

/* The requests that the call was given, whether one or a list. */
struct list call_requests(const struct call *call);

/* How many of its requests a wait or test completed, and where the n-th of those stands among them. Its
 * status is the n-th too. */
int64_t call_completion_count(const struct call *call);
int64_t call_completion_position(const struct call *call, int64_t n);

/* A list, or any other field as a list of one. */
struct list call_items(const struct call *call, enum field_id id);

/* Whether a window's synchronisation is about this target. */
static inline bool call_covers_target(const struct call *call, int64_t target)
{
    return !(call->function->forms & FORM_SINGLE) || call->values[F_TARGET] == target;
}
