/* How a window's bytes fall into classes, and what each access may find in them. */
#include "tests/unit/unit.h"

#include "format/support/files.h"
#include "replayer/plan/media/space.h"

static char *folder;
static struct plan_summary summary;
static struct planner planner = {.summary = &summary};
static struct order *order;
static struct space space;

static int begin_space(void **state)
{
    (void)state;
    folder = folder_create_temporary("unit");
    SCOPED char *path = text_format("%s/plan", folder);
    if (!plan_create(&planner.plan, path))
        return -1;
    plan_allocate(&planner.plan, sizeof(struct plan_header));
    order = order_new(&(struct trace){.ranks = 3});
    space = (struct space){.filled = 16};
    return 0;
}

static int end_space(void **state)
{
    (void)state;
    free(space.accesses.items);
    order_free(order);
    plan_close(&planner.plan);
    folder_remove(folder);
    free(folder);
    return 0;
}

/* An access to ints, which is complete before the rank's next. Different ranks race. */
static plan_ref add(int rank, int op, int64_t address, int64_t bytes)
{
    int64_t tick = order_tick(order, 10 * (int64_t)space.accesses.count);
    plan_ref note = plan_allocate(&planner.plan, sizeof(struct plan_note));
    *array_push(&space.accesses) = (struct access){.note = note,
                                                   .stretch = {address, 0, bytes, H_INT},
                                                   .op = op,
                                                   .reads = op != H_REPLACE,
                                                   .keeps_order = op == H_SUM,
                                                   .rank = rank,
                                                   .start = order_mark(order, rank, tick),
                                                   .issued = tick,
                                                   .settled = tick + 2,
                                                   .finisher = rank,
                                                   .finished = tick + 2};
    return note;
}

static const struct plan_space *solve(void)
{
    order_solve(order);
    return plan_at(&planner.plan, space_solve(&planner, order, &space));
}

static struct plan_value value_of(plan_ref note, int index)
{
    const struct plan_note *stored = plan_at(&planner.plan, note);
    assert_true(index < stored->value_count);
    return ((const struct plan_value *)plan_at(&planner.plan, stored->values))[index];
}

static void expect_found(plan_ref note, int index, int least, int most)
{
    assert_int_equal(value_of(note, index).least, least);
    assert_int_equal(value_of(note, index).most, most);
}

TEST(bytes_that_the_same_accesses_touch_are_one_class)
{
    plan_ref put = add(1, H_REPLACE, 4, 4), get = add(1, H_NO_OP, 0, 24);
    const struct plan_space *solved = solve();
    const struct plan_interval wanted[] = {{0, 4, 0, 2}, {4, 8, 1}, {8, 16, 0}, {16, 24, 3}};
    assert_int_equal(solved->count, LENGTH_OF(wanted));
    for (size_t i = 0; i < LENGTH_OF(wanted); i++) {
        assert_memory_equal(&solved->intervals[i], &wanted[i], offsetof(struct plan_interval, element));
        assert_int_equal(solved->intervals[i].starts_filled, wanted[i].low < space.filled);
    }
    int written = value_of(put, 0).given;
    assert_int_not_equal(written, START_VALUE);
    expect_found(get, 0, START_VALUE, START_VALUE);
    expect_found(get, 1, written, written);
    assert_true(value_of(get, 2).least < 0);
}

TEST(a_read_that_races_with_a_write_may_find_either_value)
{
    plan_ref put = add(1, H_REPLACE, 0, 4), get = add(2, H_NO_OP, 0, 4);
    solve();
    expect_found(get, 0, START_VALUE, value_of(put, 0).given);
}

TEST(a_message_between_them_ends_the_race)
{
    plan_ref put = add(1, H_REPLACE, 0, 4), get = add(2, H_NO_OP, 0, 4);
    order_add_message(order, &(struct transfer){.place.rank = 1, .began = 5},
                      &(struct transfer){.place.rank = 2, .ended = 6, .done = true});
    solve();
    expect_found(get, 0, value_of(put, 0).given, value_of(put, 0).given);
}

/* Each adds 1. The other rank's can come first, second or third. */
TEST(fetching_sums_keep_the_order_of_their_origin)
{
    plan_ref first = add(1, H_SUM, 0, 4), second = add(1, H_SUM, 0, 4), other = add(2, H_SUM, 0, 4);
    assert_int_equal(solve()->intervals[0].element, H_INT);
    expect_found(first, 0, START_VALUE, START_VALUE + 1);
    expect_found(second, 0, START_VALUE + 1, START_VALUE + 2);
    expect_found(other, 0, START_VALUE, START_VALUE + 2);
}

TEST(sums_whose_elements_do_not_line_up_are_not_checked)
{
    plan_ref sum = add(1, H_SUM, 0, 8);
    add(2, H_SUM, 2, 4);
    const struct plan_space *solved = solve();
    for (int i = 0; i < 3; i++)
        assert_true(solved->intervals[i].is_opaque);
    assert_true(value_of(sum, 0).least < 0 && value_of(sum, 1).least < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(bytes_that_the_same_accesses_touch_are_one_class, begin_space,
                                        end_space),
        cmocka_unit_test_setup_teardown(a_read_that_races_with_a_write_may_find_either_value, begin_space,
                                        end_space),
        cmocka_unit_test_setup_teardown(a_message_between_them_ends_the_race, begin_space, end_space),
        cmocka_unit_test_setup_teardown(fetching_sums_keep_the_order_of_their_origin, begin_space, end_space),
        cmocka_unit_test_setup_teardown(sums_whose_elements_do_not_line_up_are_not_checked, begin_space,
                                        end_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
