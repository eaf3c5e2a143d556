/* What a replay hands to MPI_Info_set, from a trace that it cannot trust. */
#include "tests/unit/unit.h"

#include "replayer/plan/planner.h"

static struct call call;

static const char *replayed_value(const char *key, const char *value)
{
    static struct planner planner;
    call_reset(&call, &function_table[FN_Info_set]);
    call_set_text(&call, F_NAME, key);
    call_set_text(&call, F_VALUE, value);
    assert_true(planner_must_adapt(&call));
    planner_adapt(&planner, &call, &(struct match_step){0});
    return call_text(&call, F_VALUE);
}

TEST(plain_hints_are_kept)
{
    assert_string_equal(replayed_value("accumulate_ordering", "rar,waw"), "rar,waw");
    assert_string_equal(replayed_value("cb_buffer_size", "16777216"), "16777216");
    assert_string_equal(replayed_value("cb_config_list", "*:2"), "*:2");
}

TEST(paths_hosts_and_drivers_are_not)
{
    assert_string_equal(replayed_value("filename", "/home/user/data"), "-");
    assert_string_equal(call_text(&call, F_NAME), "filename");
    assert_string_equal(replayed_value("wdir", ".."), "-");
    assert_string_equal(replayed_value("host", "node7.example"), "-");
    assert_string_equal(replayed_value("cb_config_list", "node7:2"), "*:1");
    assert_string_equal(replayed_value("romio_filesystem_type", "lustre:"), "ufs:");
}

TEST(keys_and_values_fit_every_library)
{
    SCOPED char *text = text_format("%0300d", 7);
    assert_int_equal(strlen(replayed_value(text, text)), 255);
    assert_int_equal(strlen(call_text(&call, F_NAME)), 35);
    assert_string_equal(replayed_value("key", ""), "-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_hints_are_kept),
        cmocka_unit_test(paths_hosts_and_drivers_are_not),
        cmocka_unit_test(keys_and_values_fit_every_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
