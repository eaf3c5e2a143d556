/* XXH3 once more, for processors with AVX2. */
#pragma once

#include <stdbool.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline bool wide_is_usable(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2");
#else
    return false;
#endif
}

uint64_t wide_hash(const void *bytes, size_t size);
XXH_errorcode wide_update(XXH3_state_t *state, const void *bytes, size_t size);
