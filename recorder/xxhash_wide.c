#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx2")
#endif
#include "recorder/xxhash_wide.h"

uint64_t wide_hash(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

XXH_errorcode wide_update(XXH3_state_t *state, const void *bytes, size_t size)
{
    return XXH3_64bits_update(state, bytes, size);
}
