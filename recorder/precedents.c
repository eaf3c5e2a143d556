/* Most calls are made again and again with the same arguments. Such a call gets a frame of its own, which
 * keeps what was worked out from them, and its records refer to those of an earlier time. */
#include "recorder/frame.h"
#include "recorder/guard.h"
#include "recorder/sites.h"

/* A frame takes some kilobytes, and more for each request. There may be thousands of other threads. */
enum { FIRST_THREADS_SLOTS = 1024, OTHER_THREADS_SLOTS = 64, MOST_REQUESTS = 16 };

/* A call gets its slot's frame only when it comes a second time, so that calls which never recur do not go
 * through all frames. */
struct precedent_slot {
    uint64_t key;
    struct frame *frame;
};

struct precedents precedents_new(bool is_first_thread)
{
    size_t count = is_first_thread ? FIRST_THREADS_SLOTS : OTHER_THREADS_SLOTS;
    return (struct precedents){NEW_ARRAY(struct precedent_slot, count), 64 - __builtin_ctzll(count)};
}

/* Whether the words that it is passed, and any requests that they lead to, say all about its inputs. */
static bool may_recur(const struct function *function)
{
    enum family family = function->family;
    if (function->forms & FORM_POLL)
        return family == FAMILY_PROBE || family == FAMILY_LOCAL ||
               (family_waits(family) && !(function->forms & FORM_PEEK));
    bool communicates = family <= FAMILY_SENDRECV ||
                        (family >= FAMILY_BARRIER && family <= FAMILY_ALLTOALL) ||
                        (family >= FAMILY_REDUCE && family <= FAMILY_EXSCAN);
    return communicates && !(function->forms & (FORM_V | FORM_W | FORM_PERSISTENT));
}

static bool is_input(const struct function *function, int position)
{
    return !field_is_result(function->parameters[position]);
}

struct frame *precedent_frame(const struct precedents *precedents, const struct function *function,
                              const word *arguments, void *caller)
{
    if (!may_recur(function) || (function->parameters[0] == F_N && (int)arguments[0] > MOST_REQUESTS))
        return NULL;
    uint64_t key = (uintptr_t)caller + (objects_generation << 32);
    function_each (position, function)
        if (is_input(function, position))
            key = (key << 9 | key >> 55) + arguments[position];
    struct precedent_slot *slot = &precedents->slots[map_scatter(key) >> precedents->shift];
    if (slot->key != key) {
        slot->key = key;
        return NULL;
    }
    if (!slot->frame) {
        slot->frame = NEW(struct frame);
        slot->frame->is_precedent = true;
    }
    return slot->frame;
}

/* Whether looking up the call's requests would find the same objects as last time. */
static bool has_same_requests(const struct frame *frame, const struct function *function,
                              const word *arguments)
{
    bool is_list = function->parameters[0] != F_REQUEST;
    size_t count = frame->requests.count, size = abi.handle_sizes[KIND_REQUEST];
    word place = arguments[is_list];
    if (!count || frame->call.values[F_GUESSED] ||
        (is_list && !guard_can_read((struct span){(int64_t)place, (int64_t)(place + count * size)})))
        return false;
    for (size_t i = 0; i < count; i++, place += size)
        if (!object_is_sole_request_of(frame->requests.items[i], abi_load(place, size)))
            return false;
    return true;
}

bool precedent_holds(struct frame *frame, const struct function *function, const word *arguments,
                     void *caller, int64_t site)
{
    struct precedent *precedent = &frame->precedent;
    bool holds = frame->call.function == function && frame->call.values[F_SITE] == site &&
                 precedent->generation == objects_generation;
    function_each (position, function)
        holds =
            holds && (!is_input(function, position) || precedent->arguments[position] == arguments[position]);
    if (holds && (!family_waits(function->family) || has_same_requests(frame, function, arguments)))
        return true;
    function_each (position, function)
        precedent->arguments[position] = arguments[position];
    precedent->caller = site_is_of_caller(caller) ? caller : NULL;
    precedent->generation = objects_generation;
    precedent->enter.end = precedent->leave.end = 0;
    precedent->has_operation = false;
    return false;
}
