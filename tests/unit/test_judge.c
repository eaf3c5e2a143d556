/* The judge accepts what any order of combining gives, and little else. */
#include <complex.h>
#include <float.h>
#include <math.h>

#include "replayer/engine/judge.h"
#include "tests/unit/unit.h"

enum { MOST_INPUTS = 9, TRIALS = 20000 };

static bool accepts(int64_t op, enum handle element, const void *inputs, size_t count, const void *found)
{
    const uint8_t *each[MOST_INPUTS];
    for (size_t i = 0; i < count; i++)
        each[i] = (const uint8_t *)inputs + i * (size_t)element_table[element].bytes;
    struct number expected;
    return judge_accepts(&(struct reduction){op, element, each, count}, 0, found, &expected);
}

#define ACCEPTS(op, element, type, found, ...)                                                               \
    accepts(op, element, (const type[]){__VA_ARGS__}, LENGTH_OF(((const type[]){__VA_ARGS__})),              \
            &(type){found})

static long double ordinary(void)
{
    return (long double)(1 + draw(INT64_C(1) << 62)) / 0x3p59L * (draw(2) ? 1 : -1);
}

static long double awkward(long double smallest, long double largest)
{
    const long double scales[] = {0,    smallest / 1024, smallest,    smallest * 1e9L, 1e-9L,
                                  1e9L, largest / 1e9L,  largest / 3, INFINITY,        NAN};
    return ordinary() * (draw(3) ? 1 : scales[draw(LENGTH_OF(scales))]);
}

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))

/* Combines in the type's own precision, along a random tree. */
#define TRY_ORDERS(op, combine, element, type, input)                                                        \
    for (int trial = 0; trial < TRIALS; trial++) {                                                           \
        type inputs[MOST_INPUTS], partial[MOST_INPUTS];                                                      \
        int64_t count = 1 + draw(MOST_INPUTS);                                                               \
        for (int64_t i = 0; i < count; i++)                                                                  \
            partial[i] = inputs[i] = (type)(input);                                                          \
        for (int64_t left = count; left > 1; left--) {                                                       \
            int64_t one = draw(left), other = draw(left - 1);                                                \
            type taken = partial[one];                                                                       \
            partial[one] = partial[left - 1];                                                                \
            partial[other] = combine(partial[other], taken);                                                 \
        }                                                                                                    \
        assert_true(accepts(op, element, inputs, (size_t)count, partial));                                   \
    }

#define TRY_REAL(element, type, smallest, largest)                                                           \
    TRY_ORDERS(H_SUM, SUM, element, type, awkward(smallest, largest))                                        \
    TRY_ORDERS(H_PROD, PRODUCT, element, type, awkward(smallest, largest))                                   \
    TRY_ORDERS(H_MAX, MAX, element, type, awkward(smallest, largest))                                        \
    TRY_ORDERS(H_MIN, MIN, element, type, awkward(smallest, largest))

#define TRY_COMPLEX(element, type, smallest, largest)                                                        \
    TRY_ORDERS(H_SUM, SUM, element, type, awkward(smallest, largest) + I * awkward(smallest, largest))       \
    TRY_ORDERS(H_PROD, PRODUCT, element, type, awkward(smallest, largest) + I * awkward(smallest, largest))

TEST(any_order_is_accepted)
{
    TRY_REAL(H_FLOAT, float, FLT_MIN, FLT_MAX);
    TRY_REAL(H_DOUBLE, double, DBL_MIN, DBL_MAX);
    TRY_REAL(H_LONG_DOUBLE, long double, LDBL_MIN, LDBL_MAX);
    TRY_COMPLEX(H_C_FLOAT_COMPLEX, float complex, FLT_MIN, FLT_MAX);
    TRY_COMPLEX(H_C_DOUBLE_COMPLEX, double complex, DBL_MIN, DBL_MAX);
    TRY_COMPLEX(H_C_LONG_DOUBLE_COMPLEX, long double complex, LDBL_MIN, LDBL_MAX);
}

TEST(more_than_rounding_is_refused)
{
    assert_false(ACCEPTS(H_SUM, H_DOUBLE, double, 0.6 + 1e-15, 0.1, 0.2, 0.3));
    assert_false(ACCEPTS(H_SUM, H_DOUBLE, double, 1 + DBL_EPSILON, 1));
    assert_false(ACCEPTS(H_SUM, H_DOUBLE, double, DBL_TRUE_MIN, 0, 0));
    assert_false(ACCEPTS(H_MAX, H_DOUBLE, double, DBL_TRUE_MIN, 0, 0));
    assert_false(ACCEPTS(H_SUM, H_FLOAT, float, 0.600001F, 0.1F, 0.2F, 0.3F));
    assert_false(ACCEPTS(H_SUM, H_LONG_DOUBLE, long double, 0.3, 0.1L, 0.2L));
    assert_false(ACCEPTS(H_PROD, H_DOUBLE, double, 0.006 + 1e-17, 0.1, 0.2, 0.3));
    assert_false(ACCEPTS(H_MAX, H_DOUBLE, double, 0.2, 0.1, 0.2, 0.3));
    assert_false(ACCEPTS(H_SUM, H_C_DOUBLE_COMPLEX, double complex, 4 + 5 * I, 1 + 2 * I, 3 + 4 * I));
    assert_false(ACCEPTS(H_PROD, H_C_DOUBLE_COMPLEX, double complex, 3 + 8 * I, 1 + 2 * I, 3 + 4 * I));
}

TEST(special_values_are_neither_lost_nor_made_up)
{
    assert_false(ACCEPTS(H_SUM, H_DOUBLE, double, 1, NAN, 1));
    assert_false(ACCEPTS(H_SUM, H_DOUBLE, double, INFINITY, DBL_MAX, DBL_MAX, NAN));
    assert_false(ACCEPTS(H_SUM, H_DOUBLE, double, NAN, INFINITY, 1));
    assert_false(ACCEPTS(H_SUM, H_DOUBLE, double, 0, INFINITY, -INFINITY));
    assert_false(ACCEPTS(H_SUM, H_DOUBLE, double, NAN, 1, 2));
    assert_false(ACCEPTS(H_PROD, H_DOUBLE, double, 0, 0, INFINITY));
    assert_false(ACCEPTS(H_MAX, H_DOUBLE, double, 0, 1, NAN, 2));
    assert_false(ACCEPTS(H_MAX, H_DOUBLE, double, NAN, 1, 2));
}

TEST(integers_are_exact_where_the_standard_is)
{
    assert_true(ACCEPTS(H_SUM, H_LONG, long, (1L << 60) + 1, 1L << 60, 1));
    assert_false(ACCEPTS(H_SUM, H_LONG, long, 1L << 60, 1L << 60, 1));
    assert_true(ACCEPTS(H_SUM, H_UNSIGNED_CHAR, uint8_t, 44, 200, 100));
    assert_false(ACCEPTS(H_MIN, H_UNSIGNED_LONG, uint64_t, UINT64_MAX, 7, UINT64_MAX));
    assert_true(ACCEPTS(H_LAND, H_INT, int, 1, 2, 4));
    assert_true(ACCEPTS(H_MAX, H_CHAR, uint8_t, 1, 1, 200) && ACCEPTS(H_MAX, H_CHAR, uint8_t, 200, 1, 200));
    assert_false(ACCEPTS(H_MAX, H_CHAR, uint8_t, 1, 1, 100));
    assert_true(ACCEPTS(H_LOR, H_LOGICAL, int, 0, 2, 0));
    assert_false(ACCEPTS(H_LOR, H_LOGICAL, int, 0, 1, 0));
}

TEST(a_location_is_the_first_of_the_exact_extreme)
{
    const struct __attribute__((packed)) {
        long value;
        int index;
    } pairs[] = {{1L << 60, 0}, {(1L << 60) + 1, 7}, {(1L << 60) + 1, 3}};
    for (size_t i = 0; i < LENGTH_OF(pairs); i++) {
        assert_int_equal(accepts(H_MAXLOC, H_LONG_INT, pairs, LENGTH_OF(pairs), &pairs[i]), i == 2);
        assert_int_equal(accepts(H_MINLOC, H_LONG_INT, pairs, LENGTH_OF(pairs), &pairs[i]), i == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_order_is_accepted),
        cmocka_unit_test(more_than_rounding_is_refused),
        cmocka_unit_test(special_values_are_neither_lost_nor_made_up),
        cmocka_unit_test(integers_are_exact_where_the_standard_is),
        cmocka_unit_test(a_location_is_the_first_of_the_exact_extreme),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
