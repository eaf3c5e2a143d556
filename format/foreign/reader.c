/* Turns a rank's actions into calls, and adds those that a replay needs around them. */
#include <stdlib.h>

#include "format/foreign/arguments.h"

enum { ATTACHED_BYTES = 4096 }; /* an engine attaches as much as its sends need */

struct request {
    const struct action *action; /* NULL if the handle is free */
    struct piece memory;
};

struct foreign_reader {
    const struct import *import;
    const struct foreign_rank *own;
    int rank;
    struct action *action;       /* the next */
    const struct action *source; /* of the calls being made; NULL in a rank that has none */
    bool started, ended;
    size_t splits_made;
    ARRAY(struct call) calls; /* those of one action */
    size_t handed_out;
    int64_t number, now;
    struct space space;
    ARRAY(struct request) requests;
    ARRAY(int64_t) free_handles;
    struct map handles; /* by action */
};

static struct call *add_call(struct foreign_reader *reader, const struct function *function)
{
    const struct action *source = reader->source;
    struct call *call = array_push(&reader->calls);
    call_reset(call, function);
    call->rank = reader->rank;
    call->entered = call->left = reader->now = MAX(reader->now, source ? source->entered : 0);
    return call;
}

/* A call that stands for the action itself. */
static struct call *add_recorded(struct foreign_reader *reader, const struct function *function)
{
    struct call *call = add_call(reader, function);
    call->left = reader->now = MAX(reader->now, reader->source->left);
    call_set(call, F_SITE, reader->source->site);
    return call;
}

static void add_named(struct foreign_reader *reader, const struct action *action, int64_t times)
{
    struct call *call =
        add_recorded(reader, foreign_function_by_name(action->function, action->kind == ACTION_OMITTED));
    call_set(call, F_REPEATS, times - 1);
}

static void add_split(struct foreign_reader *reader, size_t split)
{
    int64_t comm = split < reader->own->made.count ? reader->own->made.items[split] : H_NULL;
    const struct rank_group *group = trace_comm(reader->import->trace, comm);
    int position = 0;
    while (group && group->members[position] != reader->rank)
        position++;
    struct call *call = add_call(reader, &function_table[FN_Comm_split]);
    call_set(call, F_COMM, H_COMM_WORLD);
    call_set(call, F_COLOR, group ? group->members[0] : C_UNDEFINED);
    call_set(call, F_KEY, position);
    call_set(call, F_NEWCOMM, comm);
}

static void add_start(struct foreign_reader *reader, bool is_recorded)
{
    (is_recorded ? add_recorded : add_call)(reader, &function_table[FN_Init]);
    reader->started = true;
    if (!reader->own->buffers_sends)
        return;
    struct call *call = add_call(reader, &function_table[FN_Buffer_attach]);
    call_set(call, F_BUF, space_take(&reader->space, ATTACHED_BYTES).address);
    call_set(call, F_CAPACITY, ATTACHED_BYTES);
}

static int64_t open_request(struct foreign_reader *reader, const struct action *action)
{
    int64_t handle = reader->free_handles.count ? reader->free_handles.items[--reader->free_handles.count]
                                                : H_FIRST_MADE + (int64_t)reader->requests.count;
    *array_slot(&reader->requests, handle - H_FIRST_MADE) = (struct request){action};
    map_put_index(&reader->handles, (uintptr_t)action, (size_t)handle);
    return handle;
}

static int64_t close_request(struct foreign_reader *reader, const struct action *action)
{
    int64_t handle = map_get_index(&reader->handles, (uintptr_t)action);
    struct request *request = &reader->requests.items[handle - H_FIRST_MADE];
    map_remove(&reader->handles, (uintptr_t)action);
    space_give_back(&reader->space, request->memory);
    request->action = NULL;
    return *array_push(&reader->free_handles) = handle;
}

static void complete(struct foreign_reader *reader, struct call *wait, const struct action *action)
{
    int64_t handle = close_request(reader, action);
    arguments_add_ending(wait, reader->import, action, handle);
    if (wait->function->parameters[0] == F_REQUEST) {
        call_set(wait, F_REQUEST, handle);
    } else {
        call_append(wait, F_REQUESTS, handle);
        call_set(wait, F_N, wait->values[F_N] + 1);
    }
}

static const struct function *wait_function(const struct function *named, int64_t count)
{
    bool takes_one = named->parameters[0] == F_REQUEST || named->family == FAMILY_WAIT_ANY;
    if (family_waits(named->family) && !(named->forms & FORM_PEEK) && (count == 1 || !takes_one))
        return named;
    return &function_table[count == 1 ? FN_Wait : FN_Waitall];
}

/* The records have only the requests that a wait completed, and those are all that it is given. */
static void add_wait(struct foreign_reader *reader, const struct action *action)
{
    int64_t count = 0;
    for (const struct action *request = action->completed; request; request = request->completed)
        count += action_has_traffic(request);
    if (action->repeats || !count)
        add_named(reader, action, action->repeats + !count);
    if (!count)
        return;
    struct call *wait = add_recorded(reader, wait_function(action_function(action), count));
    for (const struct action *request = action->completed; request; request = request->completed)
        if (action_has_traffic(request))
            complete(reader, wait, request);
    if (function_position(wait->function, F_FLAG) >= 0)
        call_set(wait, F_FLAG, 1);
    for (int64_t i = 0; i < count && wait->function->family == FAMILY_WAIT_SOME; i++) {
        call_append(wait, F_INDICES, i);
        call_set(wait, F_OUTCOUNT, i + 1);
    }
}

static void add_end(struct foreign_reader *reader, bool is_recorded)
{
    struct call *wait = reader->handles.count ? add_call(reader, &function_table[FN_Waitall]) : NULL;
    array_each (request, &reader->requests)
        if (wait && request->action)
            complete(reader, wait, request->action);
    (is_recorded ? add_recorded : add_call)(reader, &function_table[FN_Finalize]);
    reader->ended = true;
}

static void add_traffic(struct foreign_reader *reader, const struct action *action, bool is_nonblocking)
{
    int64_t request = is_nonblocking ? open_request(reader, action) : H_NULL;
    struct action form = *action;
    form.nonblocking = is_nonblocking;
    struct call *call = add_recorded(reader, NULL);
    struct piece memory =
        action->kind == ACTION_COLLECTIVE
            ? arguments_of_collective(call, reader->import, &reader->space, action, request)
            : arguments_of_messages(call, reader->import, &reader->space, &form, NULL, request);
    if (request)
        reader->requests.items[request - H_FIRST_MADE].memory = memory;
    else
        space_give_back(&reader->space, memory);
    if (action->freed)
        call_set(add_call(reader, &function_table[FN_Request_free]), F_REQUEST,
                 close_request(reader, action));
}

static bool is_blocking_message(const struct action *action)
{
    return (action->kind == ACTION_SEND || action->kind == ACTION_RECEIVE) && !action->nonblocking;
}

/* Returns whether the call was one MPI_Sendrecv. */
static bool add_exchange(struct foreign_reader *reader, const struct action *first, const struct action *end)
{
    if (end - first != 2)
        return false;
    const struct action *send = first + (first->kind != ACTION_SEND), *receive = first + (send == first);
    if (send->kind != ACTION_SEND || receive->kind != ACTION_RECEIVE || send->nonblocking ||
        receive->nonblocking || send->buffered || send->comm != receive->comm)
        return false;
    space_give_back(&reader->space, arguments_of_messages(add_recorded(reader, NULL), reader->import,
                                                          &reader->space, send, receive, H_NULL));
    return true;
}

/* The messages of one call go on side by side. */
static void add_parts(struct foreign_reader *reader, const struct action *first, const struct action *end)
{
    int messages = 0;

    for (const struct action *action = first; action < end; action++)
        messages += is_blocking_message(action);
    for (const struct action *action = first; action < end; action++) {
        if (action_has_traffic(action))
            add_traffic(reader, action, action->nonblocking || (messages > 1 && is_blocking_message(action)));
        else if (action->completed && (action->kind == ACTION_COMPLETION || !action->nonblocking))
            add_wait(reader, action);
        else if (action->kind != ACTION_COMPLETION ||
                 (action == first && action->function != FN_Request_free))
            add_named(reader, action, 1 + action->repeats);
    }
    struct call *wait = messages > 1 ? add_call(reader, &function_table[FN_Waitall]) : NULL;
    for (const struct action *action = first; wait && action < end; action++)
        if (is_blocking_message(action))
            complete(reader, wait, action);
}

/* Returns false when there are no more. */
static bool add_calls(struct foreign_reader *reader)
{
    const struct foreign_rank *own = reader->own;
    struct action *action = reader->action;
    if (reader->started && reader->splits_made < reader->import->splits) {
        add_split(reader, reader->splits_made++);
        return true;
    }
    if (action == own->end) {
        if (!reader->started)
            add_start(reader, false);
        else if (!reader->ended)
            add_end(reader, false);
        return reader->calls.count > 0;
    }
    reader->source = action;
    if (!reader->started && !own->init) {
        add_start(reader, false);
        return true;
    }
    reader->action = action_after_call(own, action);
    if (action == own->init)
        add_start(reader, true);
    else if (action == own->finalize)
        add_end(reader, true);
    else if (!add_exchange(reader, action, reader->action))
        add_parts(reader, action, reader->action);
    return true;
}

struct foreign_reader *foreign_reader_open(const struct import *import, int rank)
{
    struct foreign_reader *reader = NEW(struct foreign_reader);
    *reader = (struct foreign_reader){import, &import->ranks[rank], rank, import->ranks[rank].first,
                                      .now = import->trace->start};
    return reader;
}

struct call *foreign_reader_next(struct foreign_reader *reader)
{
    while (reader->handed_out == reader->calls.count) {
        reader->handed_out = reader->calls.count = 0;
        if (!add_calls(reader))
            return NULL;
    }
    struct call *call = &reader->calls.items[reader->handed_out++];
    call->number = reader->number + 1;
    reader->number += call_weight(call);
    return call;
}

void foreign_reader_close(struct foreign_reader *reader)
{
    for (size_t i = 0; i < reader->calls.capacity; i++)
        call_release(&reader->calls.items[i]);
    free(reader->calls.items);
    space_release(&reader->space);
    free(reader->requests.items);
    free(reader->free_handles.items);
    map_clear(&reader->handles, NULL);
    free(reader);
}
