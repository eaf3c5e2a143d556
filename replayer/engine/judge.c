#include "replayer/engine/judge.h"

#include <float.h>
#include <math.h>

/* Holds any real element, and any 64-bit integer, exactly. */
typedef long double real;

struct precision {
    real epsilon, smallest, largest; /* the last two among normal numbers */
};

static struct precision precision_of(int bytes)
{
    return bytes == 4   ? (struct precision){FLT_EPSILON, FLT_MIN, FLT_MAX}
           : bytes == 8 ? (struct precision){DBL_EPSILON, DBL_MIN, DBL_MAX}
                        : (struct precision){LDBL_EPSILON, LDBL_MIN, LDBL_MAX};
}

static inline real load_real(int bytes, const uint8_t *from)
{
    float single;
    double twice;
    real extended;
    if (bytes == 4)
        return *(float *)memcpy(&single, from, sizeof single);
    if (bytes == 8)
        return *(double *)memcpy(&twice, from, sizeof twice);
    return *(real *)memcpy(&extended, from, sizeof extended);
}

/* The relative error of so many operations: the library's in any rounding mode, and ours. */
static real error_after(size_t operations, struct precision precision)
{
    real linear = (real)operations * (precision.epsilon + LDBL_EPSILON);
    return linear < 0.5L ? linear / (1 - linear) : (real)INFINITY;
}

static bool is_within(real found, real expected, real tolerance)
{
    if (!isfinite(expected))
        return isnan(expected) ? isnan(found) : found == expected;
    return fabsl(found - expected) <= tolerance;
}

static bool accepts_sum(const struct reduction *reduction, int bytes, int64_t offset, real found,
                        double *expected)
{
    struct precision precision = precision_of(bytes);
    real sum = 0, magnitude = 0, error = error_after(reduction->count - 1, precision);
    bool has_nan = false, may_underflow = false;
    for (size_t i = 0; i < reduction->count; i++) {
        real term = load_real(bytes, reduction->inputs[i] + offset);
        sum += term;
        magnitude += isfinite(term) ? fabsl(term) : 0;
        has_nan |= isnan(term);
        may_underflow |= term != 0 && fabsl(term) * precision.epsilon < precision.smallest;
    }
    *expected = (double)sum;
    bool may_overflow = !(magnitude * (1 + error) <= precision.largest);
    /* A library may run with subnormal numbers flushed to zero. */
    real flushed = may_underflow ? 2 * (real)(reduction->count - 1) * precision.smallest : 0;
    return (may_overflow && !has_nan) || is_within(found, sum, error * magnitude + flushed);
}

/* What the partial products of finite factors other than zero lie between. */
struct reach {
    real least, most;
};

static void extend(struct reach *reach, real at_least, real at_most)
{
    if (at_most > 0 && isfinite(at_most)) {
        reach->least *= MIN(at_least, 1);
        reach->most *= MAX(at_most, 1);
    }
}

static bool stays_in_range(struct reach reach, real error, struct precision precision)
{
    return reach.least * (1 - error) * precision.epsilon >= precision.smallest &&
           reach.most * (1 + error) <= precision.largest;
}

static bool accepts_product(const struct reduction *reduction, int bytes, int64_t offset, real found,
                            double *expected)
{
    struct precision precision = precision_of(bytes);
    struct reach reach = {1, 1};
    real product = 1, error = error_after(reduction->count - 1, precision);
    bool has_nan = false;
    for (size_t i = 0; i < reduction->count; i++) {
        real factor = load_real(bytes, reduction->inputs[i] + offset);
        product *= factor;
        extend(&reach, fabsl(factor), fabsl(factor));
        has_nan |= isnan(factor);
    }
    *expected = (double)product;
    return (!stays_in_range(reach, error, precision) && !has_nan) ||
           is_within(found, product, error * fabsl(product));
}

/* The error of a complex product is small beside its modulus, not beside each part. Languages differ on what
 * becomes of infinite parts. */
static bool accepts_complex_product(const struct reduction *reduction, int bytes, int64_t offset,
                                    const uint8_t *found, struct number *expected)
{
    enum { ROUNDINGS = 4 }; /* more than a multiplication's error comes to, underflow in a part included */
    struct precision precision = precision_of(bytes);
    struct reach reach = {1, 1};
    real x = 1, y = 0, error = error_after(ROUNDINGS * (reduction->count - 1), precision);
    for (size_t i = 0; i < reduction->count; i++) {
        real a = load_real(bytes, reduction->inputs[i] + offset),
             b = load_real(bytes, reduction->inputs[i] + offset + bytes);
        if (!isfinite(fabsl(a) + fabsl(b)))
            return true;
        real next_x = x * a - y * b;
        y = x * b + y * a;
        x = next_x;
        extend(&reach, MAX(fabsl(a), fabsl(b)), fabsl(a) + fabsl(b));
    }
    *expected = (struct number){0, (double)x, (double)y};
    real tolerance = error * fabsl(x) + error * fabsl(y);
    return !stays_in_range(reach, error, precision) ||
           (is_within(load_real(bytes, found), x, tolerance) &&
            is_within(load_real(bytes, found + bytes), y, tolerance));
}

/* Every comparison with a NaN is false, after which any input may be left standing. */
static bool accepts_extreme(const struct reduction *reduction, int bytes, int64_t offset, real found,
                            double *expected)
{
    real extreme = load_real(bytes, reduction->inputs[0] + offset);
    bool has_nan = false, is_an_input = isnan(found);
    for (size_t i = 0; i < reduction->count; i++) {
        real value = load_real(bytes, reduction->inputs[i] + offset);
        extreme = (reduction->op == H_MAX ? value > extreme : value < extreme) ? value : extreme;
        has_nan |= isnan(value);
        is_an_input |= value == found;
    }
    *expected = (double)extreme;
    real smallest = precision_of(bytes).smallest;
    bool may_be_flushed = fabsl(found) < smallest && fabsl(extreme) < smallest && (is_an_input || found == 0);
    return has_nan ? is_an_input : found == extreme || may_be_flushed;
}

static real load_member(enum handle member, const uint8_t *from)
{
    const struct element *type = &element_table[member];
    return type->arithmetic == ARITHMETIC_REAL ? load_real(type->bytes, from)
                                               : (real)arithmetic_load(member, from).integer;
}

static bool accepts_location(const struct reduction *reduction, int64_t offset, const uint8_t *found,
                             struct number *expected)
{
    const struct element *type = &element_table[reduction->element];
    int value_bytes = element_table[type->value].bytes;
    real best = 0, best_index = 0;
    for (size_t i = 0; i < reduction->count; i++) {
        const uint8_t *pair = reduction->inputs[i] + offset;
        real value = load_member(type->value, pair), index = load_member(type->index, pair + value_bytes);
        if (isnan(value) || isnan(index))
            return true;
        if (!i || (value == best ? index < best_index : (value < best) == (reduction->op == H_MINLOC))) {
            best = value;
            best_index = index;
            *expected = arithmetic_load(reduction->element, pair);
        }
    }
    return load_member(type->value, found) == best &&
           load_member(type->index, found + value_bytes) == best_index;
}

/* Libraries differ on the sign of a character, and compilers on what a logical other than 0 or 1 means. */
static bool is_ambiguous(const struct reduction *reduction, int64_t value)
{
    enum arithmetic arithmetic = element_table[reduction->element].arithmetic;
    if (arithmetic == ARITHMETIC_CHARACTER)
        return value > INT8_MAX && (reduction->op == H_MAX || reduction->op == H_MIN);
    return arithmetic == ARITHMETIC_LOGICAL && value > 1;
}

static bool accepts_integer(const struct reduction *reduction, int64_t offset, const uint8_t *found,
                            struct number *expected)
{
    for (size_t i = 0; i < reduction->count; i++) {
        struct number input = arithmetic_load(reduction->element, reduction->inputs[i] + offset);
        if (is_ambiguous(reduction, input.integer))
            return true;
        *expected = i ? arithmetic_combine(reduction->op, reduction->element, *expected, input) : input;
    }
    return arithmetic_equal(reduction->op, reduction->element, *expected,
                            arithmetic_load(reduction->element, found));
}

bool judge_accepts(const struct reduction *reduction, int64_t offset, const uint8_t *found,
                   struct number *expected)
{
    const struct element *type = &element_table[reduction->element];
    *expected = (struct number){0};
    if (type->arithmetic == ARITHMETIC_PAIR)
        return accepts_location(reduction, offset, found, expected);
    if (type->arithmetic == ARITHMETIC_REAL)
        return (reduction->op == H_SUM    ? accepts_sum
                : reduction->op == H_PROD ? accepts_product
                                          : accepts_extreme)(reduction, type->bytes, offset,
                                                             load_real(type->bytes, found), &expected->real);
    if (type->arithmetic != ARITHMETIC_COMPLEX)
        return accepts_integer(reduction, offset, found, expected);
    int part = type->bytes / 2;
    if (reduction->op == H_PROD)
        return accepts_complex_product(reduction, part, offset, found, expected);
    bool has_real_part = accepts_sum(reduction, part, offset, load_real(part, found), &expected->real);
    return accepts_sum(reduction, part, offset + part, load_real(part, found + part), &expected->imaginary) &&
           has_real_part;
}
