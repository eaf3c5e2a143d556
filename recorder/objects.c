#include "recorder/objects.h"

#include "recorder/library.h"
#include "recorder/session.h"

enum { PLACES_SEARCHED = 64 };

struct map objects_by_handle[HANDLE_KINDS];
type_table object_types;
uint64_t objects_generation;

static struct object predefined[PREDEFINED_END];
/* Objects are used again with their arrays, so the usual path allocates nothing. */
static object_list all_made[HANDLE_KINDS], spare[HANDLE_KINDS];

void objects_start(void)
{
    for (int id = 0; id < PREDEFINED_END; id++) {
        struct object *object = &predefined[id];
        *object =
            (struct object){.id = id, .kind = predefined_table[id].kind, .next = object, .previous = object};
        if (abi.predefined[id] && !map_get(&objects_by_handle[object->kind], abi.predefined[id]))
            map_put(&objects_by_handle[object->kind], abi.predefined[id], object);
    }
    for (int kind = 0; kind < HANDLE_KINDS; kind++)
        map_put(&objects_by_handle[kind], abi.null_handles[kind], &predefined[H_NULL]);
}

void object_alias_predefined(word handle, enum handle id)
{
    objects_generation++;
    if (!map_get(&objects_by_handle[KIND_TYPE], handle))
        map_put(&objects_by_handle[KIND_TYPE], handle, &predefined[id]);
}

struct object *object_find(enum kind kind, word handle)
{
    struct object *first = map_get(&objects_by_handle[kind], handle), *object = first;
    if (!first)
        return &predefined[H_UNKNOWN];
    /* Another thread may have freed an object, and the library reused its handle, before we have heard. */
    while (object->claimed && object->next != first)
        object = object->next;
    return object;
}

/* Small sends all get one handle that means "complete". The variable that holds it tells them apart, and
 * failing that, age does. */
static struct object *choose_among_twins(struct object *first, word place)
{
    struct object *oldest = NULL, *object = first;
    int searched = 0;
    do {
        if (!object->claimed && object->place == place)
            return object;
        oldest = oldest || object->claimed ? oldest : object;
        object = object->next;
    } while (object != first && (++searched < PLACES_SEARCHED || !oldest));
    return oldest ? oldest : first;
}

struct object *object_claim(enum kind kind, word handle, word place)
{
    struct object *object = map_get(&objects_by_handle[kind], handle);
    objects_generation += kind != KIND_REQUEST;
    if (object && object->next != object) {
        object = choose_among_twins(object, place);
        map_put(&objects_by_handle[kind], handle, object->next);
    }
    if (!object || object->claimed)
        return &predefined[H_UNKNOWN];
    object->claimed = object_is_made(object);
    return object;
}

bool object_is_sole_request_of(const struct object *request, word handle)
{
    if (!object_is_made(request))
        return request->id == H_NULL && handle == abi.null_handles[KIND_REQUEST];
    return request->handle == handle && request->next == request && !request->claimed;
}

struct object *object_new(enum kind kind)
{
    struct spares *own = &this_stream->spares;
    struct object *object;
    if (own->counts[kind]) {
        object = own->items[kind][--own->counts[kind]];
    } else if (spare[kind].count) {
        object = spare[kind].items[--spare[kind].count];
    } else {
        object = *array_push(&all_made[kind]) = NEW(struct object);
        object->kind = kind;
        object->id = H_FIRST_MADE + (int64_t)all_made[kind].count - 1;
    }
    object->holders = 1;
    return object;
}

void object_bind(struct object *object, word handle, word place)
{
    struct object *first = map_get(&objects_by_handle[object->kind], handle);
    objects_generation += object->kind != KIND_REQUEST;
    object->handle = handle;
    object->place = place;
    object->next = first ? first : object;
    object->previous = first ? first->previous : object;
    object->next->previous = object->previous->next = object;
    if (first) {
        first->state |= OBJECT_TWINNED;
        object->state |= OBJECT_TWINNED;
    } else {
        map_put(&objects_by_handle[object->kind], handle, object);
    }
}

void object_use(struct object *user, struct object *used)
{
    if (object_is_made(used) && (!user->uses.count || user->uses.items[user->uses.count - 1] != used)) {
        used->holders++;
        *array_push(&user->uses) = used;
    }
}

OUT_OF_LINE void operations_clear(operation_list *operations)
{
    array_each (operation, operations)
        exchange_release(&operation->exchange);
    operations->count = 0;
}

static void clear(struct object *object)
{
    if (object->kind == KIND_TYPE)
        type_table_put(&object_types, object->id, NULL);
    if (object->kind == KIND_COMM) {
        topology_release(object->comm.vantage.topology);
        object->comm.vantage = (struct vantage){0};
    }
    if (object->reads.count)
        operations_clear(&object->reads);
    exchange_release(&object->operation.exchange);
    object->operation.function = NULL;
    object->state = 0;
}

/* Not recursive, since a group may stand on a chain of any length. */
static void let_go(struct object *object)
{
    static object_list dying;
    struct spares *own = &this_stream->spares;
    for (;; object = dying.items[--dying.count]) {
        if (--object->holders == 0) {
            array_each (used, &object->uses)
                *array_push(&dying) = *used;
            object->uses.count = 0;
            clear(object);
            if (own->counts[object->kind] < OWN_SPARES)
                own->items[object->kind][own->counts[object->kind]++] = object;
            else
                *array_push(&spare[object->kind]) = object;
        }
        if (!dying.count)
            return;
    }
}

void object_forget(struct object *object)
{
    if (!object_is_made(object))
        return;
    struct map *by_handle = &objects_by_handle[object->kind];
    if (object->next == object) {
        map_remove(by_handle, object->handle);
    } else if (object->next) {
        object->next->previous = object->previous;
        object->previous->next = object->next;
        if (map_get(by_handle, object->handle) == object)
            map_put(by_handle, object->handle, object->next);
    }
    objects_generation += object->kind != KIND_REQUEST;
    object->next = object->previous = NULL;
    object->claimed = false;
    object->state |= OBJECT_FREED;
    let_go(object);
}

const struct object *object_any(enum kind kind)
{
    array_each (object, &all_made[kind])
        if ((*object)->next && !(*object)->claimed)
            return *object;
    return NULL;
}

const object_list *objects_made(enum kind kind)
{
    return &all_made[kind];
}
