#include "tests/unit/unit.h"

#include "replayer/engine/arithmetic.h"

/* Rounds to the element's own precision, as a library's partial results are. */
static struct number as_stored(enum handle element, struct number number)
{
    uint8_t bytes[32];
    arithmetic_store(element, number, bytes);
    return arithmetic_load(element, bytes);
}

static struct number input_of(int64_t op, enum handle element, const struct contribution *from, int64_t index)
{
    uint8_t bytes[LARGEST_ELEMENT];
    arithmetic_reduce(op, element, from, 1, index, 1, bytes);
    return arithmetic_load(element, bytes);
}

TEST(results_do_not_depend_on_the_order)
{
    enum { RANKS = 300 };
    int tried = 0;
    for (enum handle element = H_BYTE; element < PREDEFINED_END; element++) {
        for (int64_t op = H_MAX; op <= H_NO_OP; op++) {
            if (!arithmetic_is_defined(op, element))
                continue;
            struct number inputs[RANKS];
            for (int rank = 0; rank < RANKS; rank++)
                inputs[rank] =
                    input_of(op, element,
                             &(struct contribution){(uint64_t)draw(INT64_MAX), 3, 120, rank, RANKS, 99}, 50);
            struct number exact = inputs[0];
            for (int rank = 1; rank < RANKS; rank++)
                exact = arithmetic_combine(op, element, exact, inputs[rank]);
            for (int left = RANKS; left > 1; left--) {
                int64_t into = draw(left - 1);
                inputs[into] =
                    as_stored(element, arithmetic_combine(op, element, as_stored(element, inputs[left - 1]),
                                                          inputs[into]));
            }
            assert_true(arithmetic_equal(op, element, exact, inputs[0]));
            tried++;
        }
    }
    assert_true(tried > 300);
}

TEST(unsigned_and_signed_compare_differently)
{
    struct number top = {.integer = -1}, small = {.integer = 7};
    assert_int_equal(arithmetic_combine(H_MIN, H_UNSIGNED_LONG, top, small).integer, 7);
    assert_int_equal(arithmetic_combine(H_MIN, H_LONG, top, small).integer, -1);
    assert_true(arithmetic_equal(H_SUM, H_UINT16_T, (struct number){.integer = 65536 + 7}, small));
    assert_false(arithmetic_equal(H_SUM, H_UINT32_T, (struct number){.integer = 65536 + 7}, small));
    assert_int_equal(
        arithmetic_combine(H_MAXLOC, H_2INT, (struct number){9, 1, 0}, (struct number){4, 1, 0}).integer, 4);
}

TEST(integers_stay_in_range_and_reach_both_ends)
{
    for (int64_t elements = 2; elements < 20; elements++) {
        int64_t least = INT64_MAX, most = INT64_MIN;
        for (int64_t i = 0; i < elements; i++) {
            int64_t value =
                input_of(H_SUM, H_INT, &(struct contribution){1, -4096, 10239, 3, 4, elements}, i).integer;
            least = MIN(least, value);
            most = MAX(most, value);
        }
        assert_int_equal(least, -4096);
        assert_int_equal(most, 10239);
    }
}

static uint8_t combined(bool commutes, uint8_t left, uint8_t right)
{
    arithmetic_stand_in(commutes, &left, &right, 1);
    return right;
}

TEST(stand_ins_are_associative_and_commute_only_if_asked)
{
    int commuting[2] = {0};
    for (int i = 0; i < 2 * 20000; i++) {
        bool commutes = i % 2;
        uint8_t a = (uint8_t)draw(256), b = (uint8_t)draw(256), c = (uint8_t)draw(256);
        assert_int_equal(combined(commutes, combined(commutes, a, b), c),
                         combined(commutes, a, combined(commutes, b, c)));
        commuting[commutes] += combined(commutes, a, b) == combined(commutes, b, a);
    }
    assert_int_equal(commuting[true], 20000);
    assert_in_range(commuting[false], 0, 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_do_not_depend_on_the_order),
        cmocka_unit_test(unsigned_and_signed_compare_differently),
        cmocka_unit_test(integers_stay_in_range_and_reach_both_ends),
        cmocka_unit_test(stand_ins_are_associative_and_commute_only_if_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
