#include "format/cut/holdings.h"

#include <stdlib.h>

static uint64_t object_key(int kind, int64_t handle)
{
    return (uint64_t)handle * (KIND_PROCESS + 1) + (uint64_t)kind;
}

struct held_object *holdings_find(struct carryover *carryover, int kind, int64_t handle)
{
    return map_get(&carryover->objects, object_key(kind, handle));
}

/* It was freed out of our sight. */
static OUT_OF_LINE void give_up_unseen(struct carryover *carryover, struct held_object *object)
{
    holdings_give_up(carryover, object);
}

struct held_object *holdings_add(struct carryover *carryover, int kind, int64_t handle)
{
    struct held_object *object = holdings_find(carryover, kind, handle);
    if (object)
        give_up_unseen(carryover, object);
    object = carryover->spare_objects ? carryover->spare_objects : NEW(struct held_object);
    carryover->spare_objects = object->next_spare;
    object->kind = kind;
    object->handle = handle;
    object->holders = 1;
    object->is_persistent = object->is_cancelling = false;
    object->parts[0].kind = object->parts[1].kind = PART_NONE;
    map_put(&carryover->objects, object_key(kind, handle), object);
    return object;
}

void holdings_open_series(struct carryover *carryover, struct held_object *object, uint64_t key, int64_t comm,
                          const struct call *making)
{
    object->series = (struct series){key | 1, comm, (enum kind)object->kind};
    if (carryover->observer.series)
        carryover->observer.series(carryover->observer.context, &object->series, making);
}

/* What it used is left for `bury`. */
static void discard(struct carryover *carryover, struct kept_call *kept)
{
    *(kept->earlier ? &kept->earlier->later : &carryover->first) = kept->later;
    *(kept->later ? &kept->later->earlier : &carryover->last) = kept->earlier;
    array_each (used, &kept->uses)
        if (--(*used)->holders == 0)
            *array_push(&carryover->dying) = *used;
    kept->uses.count = 0;
    kept->sibling = carryover->spare_calls;
    carryover->spare_calls = kept;
}

static OUT_OF_LINE void discard_keyed_calls(struct carryover *carryover, struct held_object *owner)
{
    map_each (entry, &owner->calls_by_key)
        discard(carryover, entry->value);
    map_clear(&owner->calls_by_key, NULL);
}

static void discard_calls(struct carryover *carryover, struct held_object *owner, uint64_t spared_key)
{
    for (struct kept_call **slot = &owner->calls, *kept; (kept = *slot);) {
        if (kept->key == spared_key) {
            slot = &kept->sibling;
            continue;
        }
        *slot = kept->sibling;
        discard(carryover, kept);
    }
    if (owner->calls_by_key.entries)
        discard_keyed_calls(carryover, owner);
}

static OUT_OF_LINE void end_series(struct carryover *carryover, struct series *series)
{
    if (carryover->observer.series_end)
        carryover->observer.series_end(carryover->observer.context, series);
    map_clear(&series->peers, free);
    series->key = 0;
}

static void dissolve(struct carryover *carryover, struct held_object *object)
{
    discard_calls(carryover, object, 0);
    if (object->series.key)
        end_series(carryover, &object->series);
    object->next_spare = carryover->spare_objects;
    carryover->spare_objects = object;
}

/* Not recursive, since a group may stand on a chain of any length. */
static OUT_OF_LINE void dissolve_dying(struct carryover *carryover)
{
    while (carryover->dying.count)
        dissolve(carryover, carryover->dying.items[--carryover->dying.count]);
}

static void bury(struct carryover *carryover)
{
    if (carryover->dying.count)
        dissolve_dying(carryover);
}

void holdings_give_up(struct carryover *carryover, struct held_object *object)
{
    map_remove(&carryover->objects, object_key(object->kind, object->handle));
    if (--object->holders == 0)
        dissolve(carryover, object);
    bury(carryover);
}

struct kept_call *holdings_kept(const struct held_object *owner, uint64_t key)
{
    if (key > KEY_CANCEL)
        return map_get(&owner->calls_by_key, key);
    struct kept_call *kept = owner->calls;
    while (kept && kept->key != key)
        kept = kept->sibling;
    return kept;
}

static OUT_OF_LINE void take_out(struct carryover *carryover, struct held_object *owner, uint64_t key)
{
    struct kept_call *kept = holdings_kept(owner, key), **slot = &owner->calls;
    if (!kept)
        return;
    if (key > KEY_CANCEL) {
        map_remove(&owner->calls_by_key, key);
    } else {
        while (*slot != kept)
            slot = &(*slot)->sibling;
        *slot = kept->sibling;
    }
    discard(carryover, kept);
}

void holdings_drop(struct carryover *carryover, struct held_object *owner, uint64_t key)
{
    take_out(carryover, owner, key);
    bury(carryover);
}

void holdings_drop_all_but_making(struct carryover *carryover, struct held_object *owner)
{
    discard_calls(carryover, owner, KEY_MAKING);
    bury(carryover);
}

static void hold(struct carryover *carryover, struct kept_call *kept, enum kind kind, int64_t handle)
{
    struct held_object *used = handle >= H_FIRST_MADE ? holdings_find(carryover, (int)kind, handle) : NULL;
    if (used && used != kept->owner &&
        (!kept->uses.count || kept->uses.items[kept->uses.count - 1] != used)) {
        used->holders++;
        *array_push(&kept->uses) = used;
    }
}

static void hold_arguments(struct carryover *carryover, struct kept_call *kept,
                           const struct function *function, const struct call *call)
{
    function_each (position, function) {
        enum field_id id = function->parameters[position];
        struct list handles = field_is_given_handle(id) ? call_items(call, id) : (struct list){0};
        for (int64_t i = 0; i < handles.length; i++)
            hold(carryover, kept, field_table[id].kind, handles.items[i]);
    }
}

struct kept_call *holdings_keep_of(const struct function *function, struct carryover *carryover,
                                   struct held_object *owner, uint64_t key, const struct call *call)
{
    if (holdings_kept(owner, key))
        take_out(carryover, owner, key);
    struct kept_call *kept = carryover->spare_calls ? carryover->spare_calls : NEW(struct kept_call);
    carryover->spare_calls = kept->sibling;
    kept->earlier = carryover->last;
    kept->later = kept->sibling = NULL;
    kept->owner = owner;
    kept->key = key;
    kept->function = function;
    kept->order = (int64_t)((uint64_t)call->number << ORDER_BITS);
    kept->turn = 0;
    kept->series = NULL;
    carryover->last = *(carryover->last ? &carryover->last->later : &carryover->first) = kept;
    if (key > KEY_CANCEL) {
        map_put(&owner->calls_by_key, key, kept);
    } else {
        kept->sibling = owner->calls;
        owner->calls = kept;
    }
    array_reserve(&kept->words, call_size_in_words(call));
    call_to_words(call, kept->words.items);
    hold_arguments(carryover, kept, function, call);
    bury(carryover);
    return kept;
}

OUT_OF_LINE struct kept_call *holdings_keep(struct carryover *carryover, struct held_object *owner,
                                            uint64_t key, const struct call *call)
{
    return holdings_keep_of(call->function, carryover, owner, key, call);
}

struct call *holdings_decode(struct carryover *carryover, const struct kept_call *kept, int64_t number)
{
    struct call *call = &carryover->scratch;
    call_reset(call, kept->function);
    call_from_words(call, kept->words.items);
    call->number = number;
    return call;
}
