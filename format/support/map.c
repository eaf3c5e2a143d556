#include "format/support/map.h"

#include <stdlib.h>

#include "format/support/memory.h"

static OUT_OF_LINE void enlarge(struct map *map)
{
    struct map larger = {.capacity = MAX(16, 2 * map->capacity), .count = map->count};
    larger.entries = NEW_ARRAY(struct map_entry, larger.capacity);
    map_each (entry, map)
        *map_locate(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
}

void map_put(struct map *map, uint64_t key, void *value)
{
    if (2 * (map->count + 1) > map->capacity)
        enlarge(map);
    struct map_entry *entry = map_locate(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

void *map_remove(struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct map_entry *entry = map_locate(map, key);
    void *value = entry->value;
    if (!value)
        return NULL;
    /* Move up the followers that probed past the hole, so that no tombstones build up. */
    size_t mask = map->capacity - 1, hole = (size_t)(entry - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - map_home(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = NULL;
    map->count--;
    return value;
}

OUT_OF_LINE void map_clear(struct map *map, void (*release)(void *value))
{
    if (release) {
        map_each (entry, map)
            release(entry->value);
    }
    free(map->entries);
    *map = (struct map){0};
}
