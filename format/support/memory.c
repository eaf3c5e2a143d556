#include "format/support/memory.h"

#include <stdio.h>
#include <stdlib.h>

#include "format/support/error.h"

enum { LARGEST_CACHED = 1024 };

static void exit_for_lack_of_memory(void)
{
    error_print("out of memory");
    exit(EXIT_NOT_TRIED);
}

void (*memory_on_exhaustion)(void) = exit_for_lack_of_memory;
void (*memory_on_shortage)(void);

#define GRANTED(request) granted((request) ?: memory_on_shortage ? (memory_on_shortage(), (request)) : NULL)

static void *granted(void *memory)
{
    if (!memory) {
        memory_on_exhaustion();
        abort();
    }
    return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
    /* glibc's calloc passes by its cache of small blocks. */
    if (count == 1 && size && size <= LARGEST_CACHED) {
        void *memory = GRANTED(malloc(size));
        explicit_bzero(memory, size); /* the compiler would turn memset back into calloc */
        return memory;
    }
    return GRANTED(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return GRANTED(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *memory_copy(const void *memory, size_t size)
{
    void *copy = GRANTED(malloc(MAX(size, 1)));
    return size ? memcpy(copy, memory, size) : copy;
}

void *array_enlarge(void *items, size_t *capacity, size_t total, size_t size)
{
    size_t enlarged = MAX(MAX(total, 4), 2 * *capacity);
    char *moved = memory_resize(items, enlarged, size);
    memset(moved + *capacity * size, 0, (enlarged - *capacity) * size);
    *capacity = enlarged;
    return moved;
}
