/* What is sure to happen before what. */
#include "tests/unit/unit.h"

#include "replayer/plan/media/order.h"

enum { RANKS = 3 };
static struct order *order;

static void begin(void)
{
    order = order_new(&(struct trace){.ranks = RANKS});
}

static moment at(int rank, int64_t time)
{
    return order_mark(order, rank, order_tick(order, time));
}

static bool has_seen(moment when, int rank, int64_t time)
{
    return order_has_seen(order, when, rank, order_tick(order, time));
}

static void message(int from, int64_t sent, int to, int64_t received, bool done)
{
    order_add_message(order, &(struct transfer){.place.rank = from, .began = sent},
                      &(struct transfer){.place.rank = to, .ended = received, .done = done});
}

/* Every rank is in it from time 10 to 20. The root is rank 0. */
static void collective_of(enum function_id id, int64_t count)
{
    SCOPED struct transfer *transfers = NEW_ARRAY(struct transfer, RANKS);
    struct transfer *members[RANKS];
    struct collective collective = {
        .group.size = RANKS, .arrived = RANKS, .members = members, .first = transfers};
    for (int rank = 0; rank < RANKS; rank++) {
        members[rank] = &transfers[rank];
        transfers[rank] = (struct transfer){.place = {&function_table[id], rank},
                                            .began = 10,
                                            .ended = 20,
                                            .done = true,
                                            .collective = &collective};
        if (id != FN_Bcast || rank > 0)
            transfers[rank].exchange.receive =
                (struct buffer){{0, count, datatype_predefined(H_INT)}, .count = 1};
    }
    order_add_collective(order, &collective);
}

/* The ranks' clocks disagree, as those of different nodes do. */
TEST(a_chain_of_messages_orders_its_ends)
{
    begin();
    message(2, 500, 1, 20, true);
    message(1, 30, 0, 5, true);
    moment first = at(2, 499), early = at(0, 4), last = at(0, 6), sender = at(2, 900);
    order_solve(order);
    assert_true(has_seen(last, 2, 500) && has_seen(last, 1, 30) && has_seen(last, 0, 6));
    assert_false(has_seen(last, 2, 501) || has_seen(last, 1, 31) || has_seen(last, 0, 7));
    assert_false(has_seen(early, 2, 1) || has_seen(sender, 1, 1) || has_seen(0, 0, 1));
    assert_true(order_depth(order, first) < order_depth(order, last));
    order_free(order);
}

TEST(an_unfinished_receive_orders_nothing_and_a_cycle_is_got_past)
{
    begin();
    message(0, 1, 2, 2, false);
    message(0, 20, 1, 10, true);
    message(1, 20, 0, 10, true);
    moment unfinished = at(2, 30), in_cycle = at(1, 30);
    order_solve(order);
    assert_false(has_seen(unfinished, 0, 1));
    assert_true(order_depth(order, in_cycle) > 0);
    order_free(order);
}

TEST(a_collective_orders_only_what_its_result_depends_on)
{
    static const struct {
        enum function_id id;
        int count;
        bool sees_root, sees_others;
    } cases[] = {
        {FN_Barrier, 0, true, true}, {FN_Allreduce, 1, true, true}, {FN_Allreduce, 0, false, false},
        {FN_Bcast, 1, true, false},  {FN_Bcast, 0, false, false},   {FN_Comm_dup, 0, false, false},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        begin();
        collective_of(cases[i].id, cases[i].count);
        moment during = at(1, 15), after = at(1, 21), root_after = at(0, 21);
        order_solve(order);
        assert_int_equal(has_seen(after, 0, 10), cases[i].sees_root);
        assert_int_equal(has_seen(after, 2, 10), cases[i].sees_others);
        assert_int_equal(has_seen(root_after, 2, 10), cases[i].sees_others);
        assert_false(has_seen(during, 0, 10) || has_seen(after, 0, 11));
        order_free(order);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_of_messages_orders_its_ends),
        cmocka_unit_test(an_unfinished_receive_orders_nothing_and_a_cycle_is_got_past),
        cmocka_unit_test(a_collective_orders_only_what_its_result_depends_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
