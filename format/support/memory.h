/* Allocation that never returns NULL, and growable arrays. */
#pragma once

#include <stddef.h>
#include <string.h>

#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* For a function beside a hot path, which is not to be copied into it. */
#define OUT_OF_LINE __attribute__((noinline))

/* Runs when memory is exhausted, and does not return. The default prints a line and exits. */
extern void (*memory_on_exhaustion)(void);

/* If set, runs before that and may free some memory, for one more try. */
extern void (*memory_on_shortage)(void);

__attribute__((returns_nonnull, malloc)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull, malloc)) void *memory_copy(const void *memory, size_t size);

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed((size_t)(count), sizeof(type)))

/* A zeroed ARRAY is empty; free its items when done. */
#define ARRAY(type)                                                                                          \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/* Makes room for `total` items. Room that was never used before is zeroed. */
__attribute__((returns_nonnull)) void *array_enlarge(void *items, size_t *capacity, size_t total,
                                                     size_t size);

#define array_item_size(array) sizeof(__typeof__(*(array)->items))

#define array_reserve(array, total)                                                                          \
    ((array)->items && (size_t)(total) <= (array)->capacity                                                  \
         ? (void)0                                                                                           \
         : (void)((array)->items = array_enlarge((array)->items, &(array)->capacity, (size_t)(total),        \
                                                 array_item_size(array))))

/* Appends a slot and yields its address. */
#define array_push(array) (array_reserve(array, (array)->count + 1), &(array)->items[(array)->count++])

/* The address of a slot in an array used as a table, which grows to hold it. */
#define array_slot(array, index)                                                                             \
    (array_reserve(array, (size_t)(index) + 1), (array)->count = MAX((array)->count, (size_t)(index) + 1),   \
     &(array)->items[index])

#define array_remove(array, index)                                                                           \
    ((array)->count--, (void)memmove(&(array)->items[index], &(array)->items[(index) + 1],                   \
                                     ((array)->count - (index)) * array_item_size(array)))

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator */
#define array_each(item, array)                                                                              \
    for (__typeof__(&*(array)->items) item = (array)->items; item && item < (array)->items + (array)->count; \
         item++)
/* NOLINTEND(bugprone-macro-parentheses) */
