/* Short inputs are hashed by a copy of XXH3 that the compiler can see into. */
#define XXH_INLINE_ALL
#include <stdint.h>
#include <xxhash.h>

uint64_t hash_short_bytes(const void *bytes, size_t size);

uint64_t hash_short_bytes(const void *bytes, size_t size)
{
    if (size > XXH3_MIDSIZE_MAX)
        __builtin_unreachable();
    return XXH3_64bits(bytes, size);
}
