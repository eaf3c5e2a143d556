#include "tests/unit/unit.h"

#include "format/datatype/datatype.h"

TEST(any_piece_of_a_nested_type_gathers_right)
{
    static const uint8_t expected[] = {28, 29, 32, 33, 20, 21, 24, 25, 12, 13, 16, 17, 3, 4, 5};
    uint8_t memory[64], got[sizeof expected];
    for (size_t i = 0; i < sizeof memory; i++)
        memory[i] = (uint8_t)i;
    struct datatype *pair = datatype_strided(2, 1, 4, datatype_predefined(H_SHORT));
    struct datatype *backwards = datatype_strided(3, 1, -8, pair);
    struct datatype_part parts[] = {{28, 1, backwards}, {0, 0, pair}, {3, 3, datatype_predefined(H_CHAR)}};
    struct datatype *whole = datatype_listed(parts, LENGTH_OF(parts));
    datatype_release(pair);
    datatype_release(backwards);
    struct block block = {(int64_t)memory, 1, whole};
    assert_int_equal(block_span(block).low - block.address, 3);
    assert_int_equal(block_span(block).high - block.address, 34);
    for (size_t first = 0; first < sizeof expected; first++) {
        for (size_t length = 1; first + length <= sizeof expected; length++) {
            block_gather(block, (int64_t)first, (int64_t)length, got);
            assert_memory_equal(got, expected + first, length);
        }
    }
    int64_t within;
    assert_int_equal(datatype_scalar_at(whole, 11, &within), H_SHORT);
    assert_int_equal(within, 1);
    assert_int_equal(datatype_scalar_at(whole, 12, &within), H_CHAR);
    datatype_release(whole);
}

TEST(a_hash_ignores_gaps_and_padding)
{
    enum { N = 5000 };
    static int spaced[2 * N], plain[N];
    for (size_t i = 0; i < N; i++) {
        spaced[2 * i] = plain[i] = (int)draw(INT32_MAX);
        spaced[2 * i + 1] = (int)i;
    }
    struct datatype *type = datatype_strided(N, 1, 8, datatype_predefined(H_INT));
    for (int64_t bytes = 0; bytes <= (int64_t)sizeof plain; bytes += 1111)
        assert_int_equal(block_hash((struct block){(int64_t)spaced, 1, type}, bytes),
                         hash_bytes(plain, (size_t)bytes));
    datatype_release(type);

    uint8_t extended[32] = {0};
    struct block block = {(int64_t)extended, 2, datatype_predefined(H_LONG_DOUBLE)};
    uint64_t before = block_hash(block, INT64_MAX);
    extended[16 + 12] = 1;
    assert_int_equal(block_hash(block, INT64_MAX) == before, block.type->padded);
    extended[16 + 9] = 1;
    assert_int_not_equal(block_hash(block, INT64_MAX), before);
}

static void expect_range(const void *items, enum handle type, int64_t low, int64_t high)
{
    int64_t found_low, found_high;
    assert_true(block_integer_range((struct block){(int64_t)items, 2, datatype_predefined(type)}, &found_low,
                                    &found_high));
    assert_int_equal(found_low, low);
    assert_int_equal(found_high, high);
}

TEST(integer_ranges_are_rounded_outward)
{
    expect_range((int[]){0, 0}, H_INT, 0, 1);
    expect_range((int[]){5, 5}, H_INT, 4, 7);
    expect_range((int[]){-3, 9000}, H_INT, -4, 10239);
    expect_range((int8_t[]){127, -128}, H_INT8_T, -128, 127);
    expect_range((uint16_t[]){65535, 40000}, H_UINT16_T, 32768, 65535);
    expect_range((uint64_t[]){7001, UINT64_MAX}, H_UNSIGNED_LONG, 6144, -1);
    assert_false(block_integer_range((struct block){0, 1, datatype_predefined(H_DOUBLE)}, NULL, NULL));
}

TEST(types_past_the_limits_are_refused)
{
    const struct datatype *integer = datatype_predefined(H_INT);
    assert_null(datatype_strided(INT64_MAX, INT64_MAX, 4, integer));
    assert_null(datatype_strided(INT32_MAX, 1, DATATYPE_MAX_BYTES, integer));
    assert_null(datatype_strided(-1, 1, 4, integer));
    assert_null(datatype_listed(&(struct datatype_part){INT64_MIN, 1, integer}, 1));
    int depth = 0;
    for (const struct datatype *type = integer, *inner; type; datatype_release(inner), depth++)
        type = datatype_strided(1, 1, 0, inner = type);
    assert_int_equal(depth, DATATYPE_MAX_DEPTH + 1);
}

TEST(empty_types_have_no_bytes)
{
    struct datatype *empty = datatype_strided(1, 0, 0, datatype_predefined(H_INT));
    struct block block = {0, 1000, empty};
    assert_true(span_is_empty(block_span(block)));
    assert_int_equal(block_hash(block, INT64_MAX), hash_bytes("", 0));
    datatype_release(empty);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_piece_of_a_nested_type_gathers_right),
        cmocka_unit_test(a_hash_ignores_gaps_and_padding),
        cmocka_unit_test(integer_ranges_are_rounded_outward),
        cmocka_unit_test(types_past_the_limits_are_refused),
        cmocka_unit_test(empty_types_have_no_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
