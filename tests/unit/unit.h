/* cmocka, with the headers that it wants first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#undef fail /* the product has its own */

#include "format/support/error.h"
#include "format/support/hash.h"
#include "format/support/text.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* The next of a fixed sequence of numbers below `bound`. */
static inline int64_t draw(int64_t bound)
{
    static int64_t draws;
    draws++;
    return (int64_t)(hash_words(draws) % (uint64_t)bound);
}
