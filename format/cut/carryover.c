#include <stdlib.h>

#include "format/cut/holdings.h"

enum { WORDS_A_PEER = 7 };

struct carryover *carryover_new(void)
{
    struct carryover *carryover = NEW(struct carryover);
    holdings_add(carryover, KIND_PROCESS, 0);
    for (int64_t comm = H_COMM_WORLD; comm <= H_COMM_SELF; comm++)
        holdings_open_series(carryover, holdings_add(carryover, KIND_COMM, comm), hash_words(comm), comm,
                             NULL);
    return carryover;
}

void carryover_free(struct carryover *carryover)
{
    if (!carryover)
        return;
    carryover->observer = (struct carryover_observer){0};
    ARRAY(struct held_object *) held = {0};
    map_each (entry, &carryover->objects)
        *array_push(&held) = entry->value;
    array_each (object, &held)
        holdings_give_up(carryover, *object);
    /* In a damaged trace, objects may hold each other. */
    while (carryover->first)
        holdings_drop(carryover, carryover->first->owner, carryover->first->key);
    for (struct kept_call *kept; (kept = carryover->spare_calls); free(kept)) {
        carryover->spare_calls = kept->sibling;
        free(kept->words.items);
        free(kept->uses.items);
    }
    for (struct held_object *object; (object = carryover->spare_objects); free(object))
        carryover->spare_objects = object->next_spare;
    map_clear(&carryover->objects, NULL);
    call_release(&carryover->scratch);
    free(carryover->dying.items);
    free(held.items);
    free(carryover);
}

static bool has_effect(const struct function *function, const struct call *call)
{
    enum family family = function->family;
    if (family == FAMILY_QUERY || family >= FAMILY_LOCAL || call_of_was_idle(function, call) ||
        call->values[F_SEVERED] || (function->forms & FORM_POLL && !call_returned(call)))
        return false;
    if (call->values[F_ERROR]) {
        array_each (event, &call->events)
            if (event->kind == EVENT_RECEIVE || event->kind == EVENT_COLLECTIVE_END)
                return true;
        return false;
    }
    /* MPICH returns success once a handler of the application's has had the error. */
    bool should_have_events = (family_is_point_to_point(family) || family_is_collective(family)) &&
                              !(function->forms & FORM_PERSISTENT) && call_returned(call);
    return !should_have_events || call->events.count || call->values[F_NEWREQUEST] ||
           call->values[F_REBUILT] || call->values[F_DATATYPE] == H_UNKNOWN ||
           call->values[F_SENDTYPE] == H_UNKNOWN || call->values[F_RECVTYPE] == H_UNKNOWN;
}

static void follow(struct carryover *carryover, const struct call *call)
{
    const struct function *function = call->function;
    enum family family = function->family;
    if (family_waits(family) || family == FAMILY_START ||
        (family == FAMILY_FREE && call->values[F_REQUEST])) {
        parts_follow_requests(carryover, call);
        return;
    }
    struct part own[2]; /* zeroing it all would take a tenth of a call's time */
    own[0].kind = own[1].kind = PART_NONE;
    own[0].peer = own[0].tag = own[1].peer = own[1].tag = 0;
    parts_begin(carryover, function, call, own);
    parts_read_events(own, call);
    struct held_object *window =
        family == FAMILY_EPOCH ? holdings_find(carryover, KIND_WIN, call->values[F_WIN]) : NULL;
    if (window && window->series.key)
        parts_follow_epoch(carryover, call, window);
    makings_follow(carryover, function, call, own);
    enum part_kind kind = own[0].kind;
    parts_end(carryover, call, own);
    own[0].kind = kind;
    if (family >= FAMILY_READ && call_returned(call))
        settings_follow(carryover, call, &own[0]);
    struct held_object *message = family == FAMILY_MATCHED_RECEIVE
                                      ? holdings_find(carryover, KIND_MESSAGE, call->values[F_MESSAGE])
                                      : NULL;
    if (message)
        holdings_give_up(carryover, message);
}

void carryover_follow(struct carryover *carryover, const struct call *call)
{
    if (has_effect(call->function, call))
        follow(carryover, call);
}

static const enum field_id series_fields[] = {F_COMM, F_WIN, F_FILE, F_REQUEST};

/* One that the application has freed comes before the call that frees it. */
static void restore_counts(struct carryover *carryover, const struct call *counts)
{
    struct held_object *object = NULL;
    for (size_t i = 0; i < LENGTH_OF(series_fields) && !object; i++)
        object = holdings_find(carryover, (int)field_table[series_fields[i]].kind,
                               counts->values[series_fields[i]]);
    if (!object || !object->series.key)
        return;
    struct list words = call_list(counts, F_WORDS);
    object->series.turns = counts->values[F_TURN] & (INT64_MAX >> 1);
    for (const int64_t *peer = words.items; words.items + words.length - peer >= WORDS_A_PEER;
         peer += WORDS_A_PEER) {
        struct balance balance = {{peer[1] & (INT64_MAX >> 2), (uint64_t)peer[2], (uint64_t)peer[3]},
                                  {peer[4] & (INT64_MAX >> 2), (uint64_t)peer[5], (uint64_t)peer[6]}};
        free(map_remove(&object->series.peers, (uint64_t)peer[0]));
        map_put(&object->series.peers, (uint64_t)peer[0], memory_copy(&balance, sizeof balance));
    }
}

void carryover_restore(struct carryover *carryover, const struct call *call)
{
    carryover->is_restoring = true;
    if (call->function->id == FN_HELD)
        restore_counts(carryover, call);
    else
        follow(carryover, call);
    carryover->is_restoring = false;
}

static void introduce(const struct carryover *carryover, struct held_object *object)
{
    if (object->series.key)
        carryover->observer.series(carryover->observer.context, &object->series, NULL);
    for (struct part *part = object->parts; part < object->parts + 2; part++) {
        part->begun = 0;
        part->probed = part->kind && part->probed != NEVER_TIME ? 0 : NEVER_TIME;
    }
}

void carryover_observe(struct carryover *carryover, struct carryover_observer observer)
{
    carryover->observer = observer;
    map_each (entry, &carryover->objects)
        introduce(carryover, entry->value);
    for (const struct kept_call *kept = carryover->first; kept; kept = kept->later)
        if (kept->key == KEY_FREEING)
            introduce(carryover, kept->owner);
}

void carryover_tell_pending(struct carryover *carryover)
{
    map_each (entry, &carryover->objects) {
        const struct held_object *object = entry->value;
        for (const struct part *part = object->parts; part < object->parts + 2; part++)
            if (part->kind)
                carryover->observer.part(carryover->observer.context, part);
    }
}

static void list_counts(struct carryover *carryover, const struct held_object *object,
                        void (*take)(void *, struct held_call), void *context)
{
    struct call *counts = &carryover->scratch;
    if (!object->series.key)
        return;
    call_reset(counts, &function_table[FN_HELD]);
    for (size_t i = 0; i < LENGTH_OF(series_fields); i++)
        if ((int)field_table[series_fields[i]].kind == object->kind)
            call_set(counts, series_fields[i], object->handle);
    call_set(counts, F_TURN, object->series.turns);
    map_each (entry, &object->series.peers) {
        const struct balance *balance = entry->value;
        const int64_t words[WORDS_A_PEER] = {(int64_t)entry->key,
                                             balance->sent.count,
                                             (int64_t)balance->sent.tags,
                                             (int64_t)balance->sent.hashes,
                                             balance->received.count,
                                             (int64_t)balance->received.tags,
                                             (int64_t)balance->received.hashes};
        for (size_t i = 0; i < LENGTH_OF(words); i++)
            call_append(counts, F_WORDS, words[i]);
    }
    take(context, (struct held_call){counts});
}

void carryover_list(struct carryover *carryover, void (*take)(void *context, struct held_call held),
                    void *context)
{
    for (const struct kept_call *kept = carryover->first; kept; kept = kept->later) {
        if (kept->key == KEY_FREEING)
            list_counts(carryover, kept->owner, take, context);
        struct call *call = holdings_decode(carryover, kept, 0);
        call_set(call, F_TURN, kept->turn);
        /* A snapshot's events have no communicator, since an archive would not renumber it. */
        array_each (event, &call->events)
            if (event->kind == EVENT_SEND || event->kind == EVENT_COLLECTIVE_END)
                event->comm = call->values[F_COMM]         ? call->values[F_COMM]
                              : kept->owner->parts[0].kind ? kept->owner->parts[0].series->comm
                                                           : H_NULL;
        take(context, (struct held_call){call, kept->order, kept->series ? kept->series->key : 0});
    }
    map_each (entry, &carryover->objects)
        list_counts(carryover, entry->value, take, context);
}
