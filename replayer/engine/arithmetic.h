/* Reference reductions: inputs whose result does not depend on the order of combining, and that result. */
#pragma once

#include "format/datatype/datatype.h"

/* One element of any predefined type. A pair keeps its value in `real` and its index in `integer`. */
struct number {
    int64_t integer;
    double real, imaginary;
};

/* One rank's input. */
struct contribution {
    uint64_t seed;
    int64_t low, high; /* bounds on integers */
    int rank, ranks;
    int64_t elements;
};

bool arithmetic_is_defined(int64_t op, enum handle element);

enum { ARITHMETIC_CHUNK = 512, LARGEST_ELEMENT = 32 };

/* Stores up to a chunk of the result's elements, from `first` on. The result of one input is that input. */
void arithmetic_reduce(int64_t op, enum handle element, const struct contribution *inputs, size_t input_count,
                       int64_t first, int64_t count, uint8_t *to);

struct number arithmetic_combine(int64_t op, enum handle element, struct number left, struct number right);
bool arithmetic_equal(int64_t op, enum handle element, struct number one, struct number other);

/* To and from an element as it is sent, with no gaps. */
void arithmetic_store(enum handle element, struct number number, uint8_t *to);
struct number arithmetic_load(enum handle element, const uint8_t *from);
void arithmetic_format(enum handle element, struct number number, char *text, size_t size);

/* Stands in for a user's operation, byte by byte: `right` becomes `left` combined with `right`. It is
 * associative, and commutes only if asked to. */
void arithmetic_stand_in(bool commutes, const uint8_t *left, uint8_t *right, int64_t bytes);
