#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx512f")
#endif
#include "recorder/xxhash_variant.h"

const struct xxhash_variant xxhash_avx512 = XXHASH_VARIANT;
