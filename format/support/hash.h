/* XXH3, for payloads and for keys. */
#pragma once

#include <stdint.h>
#include <string.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

/* XXH3 uses no vectors for these, and so needs no dispatch. */
enum { SHORT_BYTES = 240 };
uint64_t hash_short_bytes(const void *bytes, size_t size);

#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* makes the same names pick the widest vectors at run time */
#endif

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    return size <= SHORT_BYTES ? hash_short_bytes(bytes, size) : XXH3_64bits(bytes, size);
}

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

/* The hash of its arguments, each taken as a 64-bit word. */
#define hash_words(...) hash_bytes((const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}))
