/* Questions about where a buffer's bytes are, which must not take as long as the buffer is large. */
#include "tests/unit/unit.h"

#include "format/calls/exchange.h"

TEST(the_bytes_before_an_address_agree_with_a_count)
{
    enum { START = 1000, RUNS = 4 };
    for (int64_t length = 1; length <= 4; length++) {
        for (int64_t stride = -7; stride <= 7; stride++) {
            struct datatype *type = datatype_strided(RUNS, length, stride, datatype_predefined(H_BYTE));
            struct buffer buffer = {{START, 1, type}, .count = 1};
            for (int64_t address = START - 30; address < START + 30; address++) {
                int64_t sent = 0;
                while (sent < RUNS * length && START + sent / length * stride + sent % length != address)
                    sent++;
                assert_int_equal(buffer_bytes_before(&buffer, address), sent);
            }
            datatype_release(type);
        }
    }
}

static void count_visit(void *visits, struct runs runs)
{
    (void)runs;
    ++*(int64_t *)visits;
}

TEST(a_survey_gives_up_when_its_effort_is_spent)
{
    struct datatype *pair = datatype_strided(2, 1, 2, datatype_predefined(H_BYTE));
    int64_t visits = 0;
    assert_true(
        block_survey((struct block){0, 10, pair}, 0, INT64_MAX, &(int64_t){100}, count_visit, &visits));
    assert_int_equal(visits, 10);
    assert_false(block_survey((struct block){0, INT64_C(1) << 50, pair}, 0, INT64_MAX, &(int64_t){100},
                              count_visit, &visits));
    assert_in_range(visits, 11, 110);
    datatype_release(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_before_an_address_agree_with_a_count),
        cmocka_unit_test(a_survey_gives_up_when_its_effort_is_spent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
