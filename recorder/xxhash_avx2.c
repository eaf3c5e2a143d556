#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx2")
#endif
#include "recorder/xxhash_variant.h"

const struct xxhash_variant xxhash_avx2 = XXHASH_VARIANT;
