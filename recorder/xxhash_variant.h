/* XXH3, compiled for whatever processor the file that includes this names. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

struct xxhash_variant {
    XXH64_hash_t (*hash)(const void *bytes, size_t size);
    XXH_errorcode (*update)(XXH3_state_t *state, const void *bytes, size_t size);
};

#define XXHASH_VARIANT                                                                                       \
    {                                                                                                        \
        XXH3_64bits, XXH3_64bits_update                                                                      \
    }

extern const struct xxhash_variant xxhash_avx2, xxhash_avx512;
