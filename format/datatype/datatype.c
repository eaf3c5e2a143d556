/* Building type maps, and their lifetime. */
#include "format/datatype/datatype.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "format/support/hash.h"

/* What the parts of a new type add up to. Wide, so that limits need checking only at the end. */
struct extremes {
    __int128 low, high;
    bool any;
};

struct tally {
    struct extremes data, derived, set;
    __int128 size;
    struct datatype node;
    bool too_large;
};

static _Atomic int64_t storage_in_use, storage_granted;

void datatypes_grant(int64_t bytes)
{
    storage_granted += bytes;
}

bool datatypes_are_within_budget(void)
{
    return storage_in_use <= DATATYPE_BUDGET + storage_granted;
}

static struct datatype *take_storage(int64_t storage)
{
    storage_in_use += storage;
    return memory_resize(NULL, (size_t)storage, 1);
}

static OUT_OF_LINE void give_back(const struct datatype *type)
{
    if (type && atomic_fetch_sub(&storage_in_use, type->storage) == type->storage)
        storage_granted = 0;
    free((void *)type);
}

static void widen(struct extremes *extremes, __int128 low, __int128 high)
{
    extremes->low = extremes->any ? MIN(extremes->low, low) : low;
    extremes->high = extremes->any ? MAX(extremes->high, high) : high;
    extremes->any = true;
}

/* Adds `items` of a child, the lowest of which starts at `low` and the highest at `high`. */
static void tally_items(struct tally *tally, const struct datatype *child, __int128 items, __int128 low,
                        __int128 high)
{
    struct datatype *node = &tally->node;
    node->depth = MAX(node->depth, child->depth + 1);
    tally->too_large |= !datatype_within_limits(items);
    if (!items || tally->too_large)
        return;
    if (child->resized || child->size)
        widen(child->resized ? &tally->set : &tally->derived, low + child->lb,
              high + child->lb + child->extent);
    if (!child->size)
        return;
    widen(&tally->data, low + child->true_lb, high + child->true_ub);
    node->element = !tally->size || node->element == child->element ? child->element : H_NULL;
    node->alignment = MAX(node->alignment, child->alignment);
    node->padded |= child->padded;
    tally->size += items * child->size;
    tally->too_large |= !datatype_within_limits(tally->size);
}

static bool extremes_within_limits(struct extremes extremes)
{
    return datatype_within_limits(extremes.low) && datatype_within_limits(extremes.high);
}

static struct datatype *allocate(const struct tally *tally, int64_t storage)
{
    struct extremes bounds = tally->set.any ? tally->set : tally->derived;
    if (tally->too_large || !extremes_within_limits(bounds) || !extremes_within_limits(tally->data) ||
        tally->node.depth > DATATYPE_MAX_DEPTH || storage > DATATYPE_MAX_STORAGE)
        return NULL;
    struct datatype *type = take_storage(storage);
    *type = tally->node;
    type->size = (int64_t)tally->size;
    type->true_lb = (int64_t)tally->data.low;
    type->true_ub = (int64_t)tally->data.high;
    type->lb = (int64_t)bounds.low;
    type->extent = (int64_t)(bounds.high - bounds.low);
    type->resized = tally->set.any;
    type->storage = storage;
    type->holders = 1;
    return type;
}

static bool items_are_dense(const struct datatype *child, int64_t items)
{
    return block_is_dense((struct block){0, items, child});
}

struct datatype *datatype_strided(int64_t count, int64_t blocklength, int64_t stride,
                                  const struct datatype *child)
{
    if (!child || count < 0 || blocklength < 0 || !datatype_within_limits(stride))
        return NULL;
    struct tally tally = {
        .node = {.shape = SHAPE_STRIDED, .count = count, .blocklength = blocklength, .stride = stride}};
    __int128 last_block = (__int128)(count - 1) * stride,
             last_item = (__int128)(blocklength - 1) * child->extent;
    tally_items(&tally, child, (__int128)count * blocklength, MIN(last_block, 0) + MIN(last_item, 0),
                MAX(last_block, 0) + MAX(last_item, 0));
    struct datatype *type = allocate(&tally, (int64_t)sizeof *type + child->storage);
    if (!type)
        return NULL;
    type->dense = !type->size || (items_are_dense(child, blocklength) &&
                                  (count == 1 || stride == blocklength * child->size));
    memcpy(type + 1, child, (size_t)child->storage);
    return type;
}

/* Which of the last few parts has the same type, if any. Sharing its copy keeps indexed types small. */
static int64_t recent_twin(const struct datatype_part *parts, int64_t index)
{
    for (int64_t i = index - 1; i >= MAX(0, index - 8); i--)
        if (parts[i].type == parts[index].type)
            return i;
    return -1;
}

static void write_entries(struct datatype *type, const struct datatype_part *parts)
{
    struct datatype_entry *entries = (struct datatype_entry *)(type + 1);
    int64_t next_child = (char *)(entries + type->count) - (char *)type;
    int64_t bytes = 0;
    type->dense = true;
    for (int64_t i = 0; i < type->count; i++) {
        const struct datatype *child = parts[i].type;
        int64_t twin = recent_twin(parts, i);
        entries[i] = (struct datatype_entry){parts[i].displacement, parts[i].blocklength,
                                             twin < 0 ? next_child : entries[twin].child, bytes};
        if (twin < 0) {
            memcpy((char *)type + next_child, child, (size_t)child->storage);
            next_child += child->storage;
        }
        if (parts[i].blocklength && child->size)
            type->dense &= items_are_dense(child, parts[i].blocklength) &&
                           parts[i].displacement + child->true_lb == type->true_lb + bytes;
        bytes += parts[i].blocklength * child->size;
    }
}

struct datatype *datatype_listed(const struct datatype_part *parts, int64_t count)
{
    struct tally tally = {.node = {.shape = SHAPE_LISTED, .count = count}};
    int64_t storage = (int64_t)sizeof(struct datatype);
    for (int64_t i = 0; i < count && storage <= DATATYPE_MAX_STORAGE; i++) {
        const struct datatype_part *part = &parts[i];
        if (!part->type || part->blocklength < 0 || !datatype_within_limits(part->displacement))
            return NULL;
        __int128 last_item = (__int128)(part->blocklength - 1) * part->type->extent;
        tally_items(&tally, part->type, part->blocklength, part->displacement + MIN(last_item, 0),
                    part->displacement + MAX(last_item, 0));
        storage +=
            (int64_t)sizeof(struct datatype_entry) + (recent_twin(parts, i) < 0 ? part->type->storage : 0);
    }
    struct datatype *type = allocate(&tally, storage);
    if (type)
        write_entries(type, parts);
    return type;
}

struct datatype *datatype_duplicate(const struct datatype *old)
{
    struct datatype *type = memcpy(take_storage(old->storage), old, (size_t)old->storage);
    type->holders = 1;
    type->mark = 0;
    return type;
}

struct datatype *datatype_adopt_bounds(struct datatype *type, int64_t lb, int64_t extent)
{
    if (!type || !datatype_within_limits(lb) || !datatype_within_limits(extent)) {
        give_back(type);
        return NULL;
    }
    type->lb = lb;
    type->extent = extent;
    return type;
}

struct datatype *datatype_resize(struct datatype *type, int64_t lb, int64_t extent)
{
    if (type)
        type->resized = true;
    return datatype_adopt_bounds(type, lb, extent);
}

uint64_t datatype_hash(const struct datatype *type)
{
    return hash_words((int64_t)hash_bytes(type, offsetof(struct datatype, holders)),
                      (int64_t)hash_bytes(type + 1, (size_t)type->storage - sizeof *type));
}

void datatype_retain(const struct datatype *type)
{
    if (type->holders)
        ((struct datatype *)type)->holders++;
}

void datatype_release(const struct datatype *type)
{
    if (type && type->holders && --((struct datatype *)type)->holders == 0)
        give_back(type);
}

const struct datatype *type_table_get(const type_table *types, int64_t handle)
{
    if (handle < H_FIRST_MADE)
        return datatype_predefined(handle);
    return (size_t)(handle - H_FIRST_MADE) < types->count ? types->items[handle - H_FIRST_MADE] : NULL;
}

OUT_OF_LINE void type_table_put(type_table *types, int64_t handle, const struct datatype *type)
{
    const struct datatype **slot = array_slot(types, handle - H_FIRST_MADE);
    datatype_release(*slot);
    *slot = type;
}

void type_table_release(type_table *types)
{
    array_each (type, types)
        datatype_release(*type);
    free(types->items);
    *types = (type_table){0};
}
