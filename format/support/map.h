/* A table from 64-bit keys to pointers, quick enough for every MPI call. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value; /* NULL marks a free entry */
};

struct map {
    struct map_entry *entries;
    size_t capacity, count;
};

/* Its high bits depend on all bits of the key. */
static inline uint64_t map_scatter(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (size_t)(map_scatter(key) >> 32) & (map->capacity - 1);
}

static inline struct map_entry *map_locate(const struct map *map, uint64_t key)
{
    size_t at = map_home(map, key);
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static inline void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? map_locate(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value);

/* Returns what was stored, if anything. */
void *map_remove(struct map *map, uint64_t key);

/* For maps whose values are indexes rather than pointers. Absent keys give -1. */
static inline int64_t map_get_index(const struct map *map, uint64_t key)
{
    return (intptr_t)map_get(map, key) - 1;
}

static inline void map_put_index(struct map *map, uint64_t key, size_t index)
{
    map_put(map, key, (void *)(uintptr_t)(index + 1));
}

/* Empties the map, first passing each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));

/* NOLINTBEGIN(bugprone-macro-parentheses): `entry` is a declarator */
#define map_each(entry, map)                                                                                 \
    for (struct map_entry *entry = (map)->entries; entry && entry < (map)->entries + (map)->capacity;        \
         entry++)                                                                                            \
        if (entry->value)
/* NOLINTEND(bugprone-macro-parentheses) */
