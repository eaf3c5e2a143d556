#include "replayer/engine/arithmetic.h"

#include <inttypes.h>
#include <stdio.h>

enum { RANKS_THAT_SCALE = 24 }; /* so that a product stays within a float's exponent */

/* So that arithmetic_reduce gets a loop of its own for each common type. */
#define INLINE static inline __attribute__((always_inline))

static bool is_logical(int64_t op)
{
    return op == H_LAND || op == H_LOR || op == H_LXOR;
}

bool arithmetic_is_defined(int64_t op, enum handle element)
{
    switch (element_table[element].arithmetic) {
    case ARITHMETIC_SIGNED:
    case ARITHMETIC_UNSIGNED:
    case ARITHMETIC_CHARACTER:
        return op >= H_MAX && op <= H_BXOR;
    case ARITHMETIC_LOGICAL:
        return is_logical(op);
    case ARITHMETIC_REAL:
        return op >= H_MAX && op <= H_PROD;
    case ARITHMETIC_COMPLEX:
        return op == H_SUM || op == H_PROD;
    case ARITHMETIC_PAIR:
        return op == H_MINLOC || op == H_MAXLOC;
    default:
        return false;
    }
}

static uint64_t scramble(uint64_t seed, int64_t index)
{
    uint64_t bits = seed + (uint64_t)index * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return bits ^ bits >> 32;
}

static uint64_t below(uint64_t bits, uint64_t bound)
{
    return (uint64_t)((unsigned __int128)bits * bound >> 64);
}

/* Both ends occur, and at different places on neighbouring ranks: bugs that need a top bit or an overflow
 * show only there. */
INLINE int64_t integer_input(const struct contribution *from, int64_t index, uint64_t bits)
{
    uint64_t width = (uint64_t)from->high - (uint64_t)from->low;
    int64_t turn =
        from->elements >= 8 ? (index + from->rank) & 7 : (index + from->rank) % MAX(from->elements, 2);
    if (!width)
        return from->low ? from->low : (int64_t)(bits >> 63);
    if (turn < 2)
        return turn ? from->low : from->high;
    return (int64_t)((uint64_t)from->low + (width == UINT64_MAX ? bits : below(bits, width + 1)));
}

/* Whole numbers small enough that every partial sum is exact. */
INLINE double summand(uint64_t bits, int part_bytes, int ranks)
{
    uint64_t bound = MAX(1, (UINT64_C(1) << (part_bytes == 4 ? 23 : 52)) / (uint64_t)ranks);
    return (double)((int64_t)below(bits, 2 * bound + 1) - (int64_t)bound);
}

static double factor(uint64_t bits, int rank)
{
    static const double factors[] = {1, -1, 2, -2, 0.5, -0.5, 4, 0.25};
    return factors[bits >> (rank < RANKS_THAT_SCALE ? 61 : 63)];
}

INLINE struct number input(int64_t op, const struct element *type, const struct contribution *from,
                           int64_t index)
{
    uint64_t bits = scramble(from->seed, index);
    switch (type->arithmetic) {
    case ARITHMETIC_SIGNED:
    case ARITHMETIC_UNSIGNED:
        return (struct number){.integer = integer_input(from, index, bits)};
    case ARITHMETIC_REAL:
        return (struct number){.real = op == H_PROD ? factor(bits, from->rank)
                                                    : summand(bits, type->bytes, from->ranks)};
    case ARITHMETIC_COMPLEX:
        if (op == H_PROD)
            return (struct number){0, bits & 1 ? factor(bits, from->rank) : 0,
                                   bits & 1 ? 0 : factor(bits, from->rank)};
        return (struct number){0, summand(bits, type->bytes / 2, from->ranks),
                               summand(bits << 32, type->bytes / 2, from->ranks)};
    case ARITHMETIC_PAIR: /* few values, so that there are ties */
        return (struct number){(int64_t)(bits & 0xffff), (double)(bits >> 61) - 3, 0};
    default:
        return (struct number){.integer = (int64_t)(bits >> 63)};
    }
}

INLINE int64_t combine_integers(int64_t op, bool is_signed, int64_t left, int64_t right)
{
    bool less = is_signed ? left < right : (uint64_t)left < (uint64_t)right;
    switch (op) {
    case H_MAX:
        return less ? right : left;
    case H_MIN:
        return less ? left : right;
    case H_SUM:
        return (int64_t)((uint64_t)left + (uint64_t)right);
    case H_PROD:
        return (int64_t)((uint64_t)left * (uint64_t)right);
    case H_LAND:
        return left && right;
    case H_LOR:
        return left || right;
    case H_LXOR:
        return !left != !right;
    case H_BAND:
        return left & right;
    case H_BOR:
        return left | right;
    default:
        return left ^ right;
    }
}

INLINE struct number combine(int64_t op, enum arithmetic arithmetic, struct number left, struct number right)
{
    if (arithmetic < ARITHMETIC_REAL)
        return (struct number){
            .integer = combine_integers(op, arithmetic == ARITHMETIC_SIGNED, left.integer, right.integer)};
    if (op == H_SUM)
        return (struct number){0, left.real + right.real, left.imaginary + right.imaginary};
    if (op == H_PROD)
        return (struct number){0, left.real * right.real - left.imaginary * right.imaginary,
                               left.real * right.imaginary + left.imaginary * right.real};
    if (left.real == right.real)
        return left.integer < right.integer ? left : right;
    return (left.real < right.real) == (op == H_MIN || op == H_MINLOC) ? left : right;
}

/* By value, since the sign of a zero and the encoding of "true" are the library's business. */
bool arithmetic_equal(int64_t op, enum handle element, struct number one, struct number other)
{
    if (is_logical(op))
        return !one.integer == !other.integer;
    int unused_bits =
        element_table[element].arithmetic < ARITHMETIC_REAL ? 64 - 8 * element_table[element].bytes : 0;
    return ((uint64_t)one.integer ^ (uint64_t)other.integer) << unused_bits == 0 && one.real == other.real &&
           one.imaginary == other.imaginary;
}

union scalar {
    int8_t int8;
    int16_t int16;
    int32_t int32;
    int64_t int64;
    float single;
    double twice;
    long double extended;
};

INLINE void store_scalar(bool is_real, int bytes, int64_t integer, double real, uint8_t *to)
{
    union scalar scalar;
    memset(&scalar, 0, sizeof scalar);
    if (is_real && bytes == 4)
        scalar.single = (float)real;
    else if (is_real && bytes == 8)
        scalar.twice = real;
    else if (is_real)
        scalar.extended = real;
    else if (bytes == 1)
        scalar.int8 = (int8_t)integer;
    else if (bytes == 2)
        scalar.int16 = (int16_t)integer;
    else if (bytes == 4)
        scalar.int32 = (int32_t)integer;
    else
        scalar.int64 = integer;
    memcpy(to, &scalar, (size_t)bytes);
}

static struct number load_scalar(enum arithmetic arithmetic, int bytes, const uint8_t *from)
{
    union scalar scalar;
    memcpy(&scalar, from, (size_t)bytes);
    if (arithmetic >= ARITHMETIC_REAL)
        return (struct number){.real = bytes == 4   ? scalar.single
                                       : bytes == 8 ? scalar.twice
                                                    : (double)scalar.extended};
    int64_t integer = bytes == 1   ? scalar.int8
                      : bytes == 2 ? scalar.int16
                      : bytes == 4 ? scalar.int32
                                   : scalar.int64;
    if (arithmetic != ARITHMETIC_SIGNED && bytes < 8)
        integer &= (INT64_C(1) << 8 * bytes) - 1;
    return (struct number){.integer = integer};
}

INLINE void store(const struct element *type, struct number number, uint8_t *to)
{
    if (type->arithmetic == ARITHMETIC_PAIR) {
        arithmetic_store(type->value, (struct number){(int64_t)number.real, number.real, 0}, to);
        arithmetic_store(type->index, (struct number){number.integer, (double)number.integer, 0},
                         to + element_table[type->value].bytes);
    } else if (type->arithmetic == ARITHMETIC_COMPLEX) {
        store_scalar(true, type->bytes / 2, 0, number.real, to);
        store_scalar(true, type->bytes / 2, 0, number.imaginary, to + type->bytes / 2);
    } else {
        store_scalar(type->arithmetic == ARITHMETIC_REAL, type->bytes, number.integer, number.real, to);
    }
}

void arithmetic_store(enum handle element, struct number number, uint8_t *to)
{
    store(&element_table[element], number, to);
}

struct number arithmetic_combine(int64_t op, enum handle element, struct number left, struct number right)
{
    return combine(op, element_table[element].arithmetic, left, right);
}

INLINE void reduce(int64_t op, struct element type, const struct contribution *inputs, size_t input_count,
                   int64_t first, int64_t count, uint8_t *to)
{
    struct number partial[ARITHMETIC_CHUNK];
    struct contribution from = inputs[0];
    for (int64_t i = 0; i < count; i++)
        partial[i] = input(op, &type, &from, first + i);
    for (size_t next = 1; next < input_count; next++) {
        from = inputs[next];
        for (int64_t i = 0; i < count; i++)
            partial[i] = combine(op, type.arithmetic, partial[i], input(op, &type, &from, first + i));
    }
    for (int64_t i = 0; i < count; i++)
        store(&type, partial[i], to + i * type.bytes);
}

void arithmetic_reduce(int64_t op, enum handle element, const struct contribution *inputs, size_t input_count,
                       int64_t first, int64_t count, uint8_t *to)
{
    struct element type = element_table[element];
    if (type.arithmetic == ARITHMETIC_REAL && type.bytes == 8)
        reduce(op, (struct element){ARITHMETIC_REAL, 8}, inputs, input_count, first, count, to);
    else if (type.arithmetic == ARITHMETIC_REAL && type.bytes == 4)
        reduce(op, (struct element){ARITHMETIC_REAL, 4}, inputs, input_count, first, count, to);
    else if (type.arithmetic == ARITHMETIC_SIGNED && type.bytes == 4)
        reduce(op, (struct element){ARITHMETIC_SIGNED, 4}, inputs, input_count, first, count, to);
    else
        reduce(op, type, inputs, input_count, first, count, to);
}

struct number arithmetic_load(enum handle element, const uint8_t *from)
{
    const struct element *type = &element_table[element];
    if (type->arithmetic == ARITHMETIC_PAIR) {
        struct number value = arithmetic_load(type->value, from);
        struct number index = arithmetic_load(type->index, from + element_table[type->value].bytes);
        int64_t real_index = index.real >= 0 && index.real < 1e9 ? (int64_t)index.real : -1;
        return (struct number){index.integer + real_index, value.real + (double)value.integer, 0};
    }
    if (type->arithmetic == ARITHMETIC_COMPLEX)
        return (struct number){0, load_scalar(ARITHMETIC_REAL, type->bytes / 2, from).real,
                               load_scalar(ARITHMETIC_REAL, type->bytes / 2, from + type->bytes / 2).real};
    return load_scalar(type->arithmetic, type->bytes, from);
}

void arithmetic_format(enum handle element, struct number number, char *text, size_t size)
{
    uint8_t stored[32];
    arithmetic_store(element, number, stored);
    number = arithmetic_load(element, stored);
    enum arithmetic arithmetic = element_table[element].arithmetic;
    if (arithmetic == ARITHMETIC_PAIR)
        snprintf(text, size, "%.17g at %" PRId64, number.real, number.integer);
    else if (arithmetic == ARITHMETIC_COMPLEX)
        snprintf(text, size, "%.17g%+.17gi", number.real, number.imaginary);
    else if (arithmetic == ARITHMETIC_REAL)
        snprintf(text, size, "%.17g", number.real);
    else
        snprintf(text, size, arithmetic == ARITHMETIC_SIGNED ? "%" PRId64 : "%" PRIu64, number.integer);
}

/* Where order matters, a byte is a map x -> m x + a modulo 16, and combining is composing. The low three bits
 * give the odd m, the high four give a, and the one between is a parity. */
void arithmetic_stand_in(bool commutes, const uint8_t *left, uint8_t *right, int64_t bytes)
{
    for (int64_t i = 0; commutes && i < bytes; i++)
        right[i] = (uint8_t)(right[i] + left[i]);
    for (int64_t i = 0; !commutes && i < bytes; i++) {
        unsigned first = left[i], then = right[i], multiplier = (then & 7) * 2 + 1;
        right[i] = (uint8_t)((((first & 7) * 2 + 1) * multiplier >> 1 & 7) | ((first ^ then) & 8) |
                             ((first >> 4) * multiplier + (then >> 4)) << 4);
    }
}
