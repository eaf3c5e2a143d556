/* Attributes get values of our own, and are all copied along with their objects. What the library gives back
 * is checked against that. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "replayer/engine/engine.h"

struct attribute {
    int64_t key; /* not the handle, whose number may be used again while the attribute lasts */
    int64_t value;
};
typedef ARRAY(struct attribute) attribute_list;

static struct map objects; /* kind and handle -> attribute_list */
static ARRAY(int64_t) keys;
static int64_t serial;

static uint64_t object_of(const struct call *call, enum field_id id)
{
    return hash_words(field_table[id].kind, call->values[id]);
}

static enum field_id subject_of(const struct call *call)
{
    return call->function->parameters[0];
}

static bool duplicates(const struct call *call)
{
    return call->function->forms & FORM_DUPLICATE || call->function->id == FN_Type_dup;
}

bool attributes_have_callbacks(const struct call *call)
{
    bool is_finalize = call->function->id == FN_Finalize;
    const attribute_list *list = map_get(&objects, is_finalize ? hash_words(KIND_COMM, H_COMM_SELF)
                                                               : object_of(call, subject_of(call)));
    return list && list->count &&
           (is_finalize || duplicates(call) || function_frees(call->function) ||
            call->function->family == FAMILY_ATTRIBUTE);
}

static void forget(uint64_t object)
{
    attribute_list *list = map_remove(&objects, object);
    if (list)
        free(list->items);
    free(list);
}

void attributes_follow(const struct call *call)
{
    if (call->values[F_NEWKEYVAL] >= H_FIRST_MADE)
        *array_slot(&keys, call->values[F_NEWKEYVAL] - H_FIRST_MADE) = ++serial;
    const attribute_list *list =
        objects.count && subject_of(call) ? map_get(&objects, object_of(call, subject_of(call))) : NULL;
    if (list && duplicates(call)) {
        attribute_list *copy = NEW(attribute_list);
        array_each (attribute, list)
            *array_push(copy) = *attribute;
        uint64_t object = object_of(call, call->values[F_NEWCOMM] ? F_NEWCOMM : F_NEWTYPE);
        forget(object);
        map_put(&objects, object, copy);
    } else if (list && function_frees(call->function)) {
        forget(object_of(call, subject_of(call)));
    }
}

static size_t place_in(const attribute_list *list, int64_t key)
{
    size_t place = 0;
    while (place < list->count && list->items[place].key != key)
        place++;
    return place;
}

static void check_value(const struct call *call, int64_t expected)
{
    if ((call->values[F_FLAG] ? call->values[F_ADDRESS] : 0) != expected)
        engine_note("wrong-result", NULL, -1, "%s %s", call->function->name,
                    !expected              ? "found an attribute that is not set"
                    : call->values[F_FLAG] ? "gave another value than was set"
                                           : "did not find an attribute that is set");
}

void attributes_run(void)
{
    struct call *call = &worker->call;
    uint64_t object = object_of(call, subject_of(call));
    if (call->values[F_KEYVAL] < H_FIRST_MADE)
        return;
    if (!map_get(&objects, object))
        map_put(&objects, object, NEW(attribute_list));
    attribute_list *list = map_get(&objects, object);
    struct attribute new = {*array_slot(&keys, call->values[F_KEYVAL] - H_FIRST_MADE), ++serial};
    size_t place = place_in(list, new.key);
    int64_t old = place < list->count ? list->items[place].value : 0;
    bool sets = function_position(call->function, F_EXTRA) >= 0,
         gets = function_position(call->function, F_FLAG) >= 0;
    if (!sets && !gets && !old) /* it was set from Fortran, out of our sight */
        return;
    call_set(call, F_EXTRA, new.value);
    worker->callbacks = 0;
    bool has_nested = worker->nested;
    if (!step_make_call())
        return;
    if (gets) {
        check_value(call, old);
        return;
    }
    if (worker->callbacks != (old != 0) && !has_nested)
        engine_note("wrong-result", NULL, -1, "%s called the attribute's delete function %d times",
                    call->function->name, worker->callbacks);
    list = map_get(&objects, object); /* a callback may have changed it */
    if (list && (place = place_in(list, new.key)) < list->count)
        array_remove(list, place);
    if (list && sets)
        *array_push(list) = new;
}
