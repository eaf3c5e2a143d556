#include "tests/unit/unit.h"

#include "replayer/layout.h"

static void expect_layout(const char *text, int processes, const char *name)
{
    struct layout layout;
    assert_true(layout_parse(&layout, text, processes));
    SCOPED char *found = layout_name(&layout);
    assert_string_equal(found, name);
    layout_release(&layout);
}

TEST(each_form_has_a_shortest_name)
{
    expect_layout("3x20", 0, "3x20");
    expect_layout(" 3 X 20 ", 0, "3x20");
    expect_layout("2×4", 0, "2x4");
    expect_layout("4+2", 0, "4+2");
    expect_layout("2+2", 0, "2x2");
    expect_layout("5", 0, "1x5");
    expect_layout("3x8+1", 0, "3x8+1");
    expect_layout("block:3", 8, "3+3+2");
    expect_layout("Cyclic:3", 7, "cyclic:3");
    expect_layout("cyclic:2", 2, "2x1");
    expect_layout("map:0,1,1,0", 0, "map:0,1,1,0");
    expect_layout("map:7, 7, 3", 0, "2+1");
}

TEST(nonsense_is_refused)
{
    static const char *const texts[] = {
        "",      "x",     "3x",     "0x4",      "3x0",       "4+",
        "4++2",  "map:",  "map:0,", "map:-1",   "cyclic:0",  "cyclic:9",
        "3x2x1", "2.5x2", "4,2",    "cyclic 2", "9999x9999", "99999999999999999999"};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        assert_false(layout_parse(&(struct layout){0}, texts[i], 8));
}

TEST(a_name_parses_to_the_same_layout)
{
    for (int attempt = 0; attempt < 2000; attempt++) {
        uint64_t labels[12];
        int processes = 1 + (int)draw(LENGTH_OF(labels));
        for (int i = 0; i < processes; i++)
            labels[i] = (uint64_t)(attempt % 2 ? draw(3) : (i ? (int64_t)labels[i - 1] : 0) + draw(2));
        struct layout layout, parsed;
        layout_from_labels(&layout, labels, processes);
        SCOPED char *name = layout_name(&layout);
        assert_true(layout_parse(&parsed, name, processes));
        assert_true(layout_equals(&layout, &parsed));
        layout_release(&layout);
        layout_release(&parsed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_has_a_shortest_name),
        cmocka_unit_test(nonsense_is_refused),
        cmocka_unit_test(a_name_parses_to_the_same_layout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
