#include "format/foreign/arguments.h"

#include <stdlib.h>

#include "format/support/text.h"

/* Nothing says when a freed send is over, so those read from a place that nothing else uses. */
#define FREED_SENDS (INT64_C(1) << 44)
#define FIRST_ADDRESS (UINT64_C(1) << 45)

enum { ALIGNMENT_BITS = 6 };

struct piece space_take(struct space *space, int64_t bytes)
{
    int size_class = ALIGNMENT_BITS;
    while (INT64_C(1) << size_class < bytes)
        size_class++;
    if (space->spare[size_class].count)
        return (struct piece){space->spare[size_class].items[--space->spare[size_class].count], size_class};
    struct piece piece = {(int64_t)(FIRST_ADDRESS + space->used), size_class};
    space->used += UINT64_C(1) << size_class;
    return piece;
}

void space_give_back(struct space *space, struct piece piece)
{
    if (piece.address)
        *array_push(&space->spare[piece.size_class]) = piece.address;
}

void space_release(struct space *space)
{
    for (size_t i = 0; i < LENGTH_OF(space->spare); i++)
        free(space->spare[i].items);
}

/* Where a call's receive buffer begins, after its send buffer. */
static int64_t after(int64_t bytes)
{
    return ((bytes >> ALIGNMENT_BITS) + 1) << ALIGNMENT_BITS;
}

/* Sets whichever of the two fields the function has. */
static void set(struct call *call, enum field_id one, enum field_id other, int64_t value)
{
    if (function_position(call->function, one) >= 0)
        call_set(call, one, value);
    else if (other && function_position(call->function, other) >= 0)
        call_set(call, other, value);
}

/* A function's large-count twin follows it in the table. */
static void begin(struct call *call, const struct function *function, const struct action *action,
                  int64_t largest_count, int64_t request)
{
    call->function = function + (largest_count > INT32_MAX);
    call_set(call, F_COMM, action->comm);
    call_set(call, F_NEWREQUEST, request);
}

static void add_message(struct call *call, enum event_kind kind, const struct action *action, int64_t request)
{
    struct event *event = call_add_event(call, kind, request);
    event->comm = action->comm;
    event->peer = action->peer;
    event->tag = action->tag;
    event->bytes = action->bytes;
}

struct piece arguments_of_messages(struct call *call, const struct import *import, struct space *space,
                                   const struct action *first, const struct action *second, int64_t request)
{
    const struct action *send = first->kind == ACTION_SEND ? first : NULL, *receive = send ? second : first;
    int64_t sent = send ? send->bytes : 0, received = receive ? receive->bytes : 0;
    int64_t gap = send && receive ? after(sent) : 0;
    struct piece piece = first->freed ? (struct piece){0} : space_take(space, MAX(sent, gap + received));
    begin(call, send && receive ? &function_table[FN_Sendrecv] : foreign_function_of(import, first), first,
          MAX(sent, received), request);
    if (send) {
        set(call, F_SENDBUF, F_BUF, send->freed ? FREED_SENDS : piece.address);
        set(call, F_SENDCOUNT, F_COUNT, sent);
        set(call, F_SENDTYPE, F_DATATYPE, H_BYTE);
        set(call, F_SENDTAG, F_TAG, send->tag);
        call_set(call, F_DEST, send->peer);
        add_message(call, EVENT_SEND, send, request);
    }
    if (receive) {
        set(call, F_RECVBUF, F_BUF, piece.address + gap);
        set(call, F_RECVCOUNT, F_COUNT, received);
        set(call, F_RECVTYPE, F_DATATYPE, H_BYTE);
        set(call, F_RECVTAG, F_TAG, receive->tag);
        call_set(call, F_SOURCE, receive->peer);
        if (request)
            call_add_event(call, EVENT_RECEIVE_POSTED, request);
        else
            add_message(call, EVENT_RECEIVE, receive, H_NULL);
    }
    return piece;
}

/* Whether a member's buffer has no block, one, or one for each member. */
static int blocks_of(const struct action *action, enum family family, int size, bool sending)
{
    bool at_root = action->position == action->peer;
    switch (family) {
    case FAMILY_BARRIER:
        return 0;
    case FAMILY_BCAST:
        return at_root == sending;
    case FAMILY_REDUCE:
        return sending || at_root;
    case FAMILY_GATHER:
    case FAMILY_SCATTER:
        return sending == (family == FAMILY_GATHER) ? 1 : at_root * size;
    case FAMILY_ALLGATHER:
    case FAMILY_REDUCE_SCATTER:
        return sending == (family == FAMILY_ALLGATHER) ? 1 : size;
    default:
        return family == FAMILY_ALLTOALL ? size : 1;
    }
}

static int64_t buffer_size(const struct import *import, const struct action *action, bool sending)
{
    const struct function *function = foreign_function_of(import, action);
    int blocks = blocks_of(action, function->family, action_comm_size(import, action), sending);
    if (blocks <= 1 || !(function->forms & (FORM_V | FORM_W)))
        return blocks * action->bytes;
    SCOPED int64_t *shares = shares_list(action, blocks, sending);
    int64_t total = 0;
    for (int i = 0; i < blocks; i++)
        total += shares[i];
    return total;
}

static void set_lists(struct call *call, const struct action *action, int size, bool sending)
{
    enum field_id counts = sending ? F_SENDCOUNTS : F_RECVCOUNTS, places = sending ? F_SDISPLS : F_RDISPLS;
    enum family family = call->function->family;
    if (function_position(call->function, counts) < 0 ||
        (family_has_root(family) && action->position != action->peer))
        return;
    SCOPED int64_t *shares = shares_list(action, size, sending);
    memcpy(call_set_list(call, counts, size), shares, (size_t)size * sizeof *shares);
    for (int64_t i = 0, place = 0; i < size && family != FAMILY_REDUCE_SCATTER; place += shares[i++])
        call_append(call, places, place);
    for (int i = 0; i < size && call->function->forms & FORM_W; i++)
        call_append(call, sending ? F_SENDTYPES : F_RECVTYPES, H_BYTE);
}

struct piece arguments_of_collective(struct call *call, const struct import *import, struct space *space,
                                     const struct action *action, int64_t request)
{
    const struct function *function = foreign_function_of(import, action);
    int64_t sent = buffer_size(import, action, true), received = buffer_size(import, action, false);
    struct piece piece = space_take(space, after(sent) + received);
    begin(call, function, action, function->forms & (FORM_V | FORM_W) ? MAX(sent, received) : action->bytes,
          request);
    set(call, F_SENDBUF, F_BUF, piece.address);
    set(call, F_RECVBUF, F_NONE, piece.address + after(sent));
    set(call, F_SENDCOUNT, F_COUNT, action->bytes);
    set(call, F_RECVCOUNT, F_NONE, action->bytes);
    set(call, F_SENDTYPE, F_DATATYPE, H_BYTE);
    set(call, F_RECVTYPE, F_NONE, H_BYTE);
    set(call, F_ROOT, F_NONE, action->peer);
    /* Of the operations on bytes, this is the one that every input shows in. */
    set(call, F_OP, F_NONE, H_BXOR);
    set_lists(call, action, action_comm_size(import, action), true);
    set_lists(call, action, action_comm_size(import, action), false);
    call_add_event(call, EVENT_COLLECTIVE_BEGIN, request)->high =
        family_reduces(function->family) ? UINT8_MAX : 0;
    if (!request)
        arguments_add_ending(call, import, action, H_NULL);
    return piece;
}

void arguments_add_ending(struct call *call, const struct import *import, const struct action *action,
                          int64_t request)
{
    if (action->kind == ACTION_SEND) {
        call_add_event(call, EVENT_SEND_DONE, request);
    } else if (action->kind == ACTION_RECEIVE) {
        add_message(call, EVENT_RECEIVE, action, request);
    } else {
        struct event *event = call_add_event(call, EVENT_COLLECTIVE_END, request);
        event->comm = action->comm;
        event->peer = family_has_root(foreign_function_of(import, action)->family) ? action->peer : -1;
        event->sent_bytes = buffer_size(import, action, true);
        event->bytes = buffer_size(import, action, false);
        event->collective = action->operation;
    }
}
