/* Whom a rank exchanges data with, and in which order. The values follow from the standard's rules. */
#include "tests/unit/unit.h"

#include "format/calls/vantage.h"

#define LIST(...)                                                                                            \
    ((struct list){(int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})

static struct call call;

static void set_list(enum field_id id, struct list list)
{
    memcpy(call_set_list(&call, id, list.length), list.items, (size_t)list.length * sizeof *list.items);
}

static struct topology *grid_of(struct list lengths, struct list periods, int rank, int size)
{
    call_reset(&call, &function_table[FN_Cart_create]);
    set_list(F_DIMS, lengths);
    set_list(F_PERIODS, periods);
    return topology_of_call(&call, NULL, rank, size);
}

static void expect_neighbours(struct topology *topology, bool sending, struct list wanted)
{
    const struct function *function = &function_table[FN_Neighbor_alltoall];
    struct vantage vantage = {.topology = topology};
    assert_int_equal(vantage_blocks(&vantage, function, sending), wanted.length);
    for (int i = 0; i < wanted.length; i++)
        assert_int_equal(vantage_peer_of_block(&vantage, function, sending, i), wanted.items[i]);
}

/* 0 1 2
 * 3 4 5, with each row a ring. */
TEST(a_grid_lists_each_axis_downward_and_then_upward)
{
    struct topology *grid = grid_of(LIST(2, 3), LIST(0, 1), 3, 6);
    expect_neighbours(grid, true, LIST(0, C_PROC_NULL, 5, 4));
    expect_neighbours(grid, false, LIST(0, C_PROC_NULL, 5, 4));
    assert_int_equal(topology_coordinate(grid, 5, 0), 1);
    assert_int_equal(topology_coordinate(grid, 5, 1), 2);
    assert_int_equal(topology_rank_at(grid, (int64_t[]){1, -4}), 5);
    assert_int_equal(topology_rank_at(grid, (int64_t[]){2, 0}), -1);
    assert_int_equal(topology_neighbour(grid, 3, 1, -7), 5);

    call_reset(&call, &function_table[FN_Cart_sub]);
    set_list(F_REMAIN_DIMS, LIST(0, 1));
    struct topology *row = topology_of_call(&call, grid, 0, 3);
    expect_neighbours(row, true, LIST(2, 1));
    topology_release(row);

    call_reset(&call, &function_table[FN_Comm_split]);
    assert_null(topology_of_call(&call, grid, 3, 6));
    call_reset(&call, &function_table[FN_Comm_dup]);
    assert_ptr_equal(topology_of_call(&call, grid, 3, 6), grid);
    assert_int_equal(grid->holders, 2);
    grid->holders--;
    topology_release(grid);
}

TEST(on_a_short_ring_what_is_sent_upward_arrives_from_below)
{
    struct topology *grid = grid_of(LIST(2, 1), LIST(1, 1), 0, 2);
    expect_neighbours(grid, true, LIST(1, 1, 0, 0));
    const int arrives_in[] = {1, 0, 3, 2};
    for (int sent = 0; sent < 4; sent++)
        for (int block = 0; block < 4; block++)
            assert_int_equal(topology_edge_number(grid, true, sent) ==
                                 topology_edge_number(grid, false, block),
                             block == arrives_in[sent]);
    topology_release(grid);
}

TEST(a_grid_must_fit_its_communicator)
{
    assert_null(grid_of(LIST(2, 3), LIST(0, 0), 0, 5));
    assert_null(grid_of(LIST(-2, -3), LIST(1, 1), 0, 6));
    assert_null(grid_of(LIST(6, 0), LIST(1, 1), 0, 6));
}

/* The neighbours are 0: 1, 3; 1: 0; 2: 3; 3: 0, 2. */
TEST(a_graph_keeps_the_order_of_its_edges)
{
    call_reset(&call, &function_table[FN_Graph_create]);
    set_list(F_EDGE_INDEX, LIST(2, 3, 4, 6));
    set_list(F_EDGES, LIST(1, 3, 0, 3, 0, 2));
    struct topology *graph = topology_of_call(&call, NULL, 3, 4);
    expect_neighbours(graph, true, LIST(0, 2));
    expect_neighbours(graph, false, LIST(0, 2));
    assert_int_equal(topology_edges_from(graph, 0).length, 2);
    assert_int_equal(topology_edges_from(graph, 4).length, 0);
    assert_int_equal(call_list_length(&call, F_EDGES, &(struct vantage){3, 4}), 6);
    topology_release(graph);

    set_list(F_EDGES, LIST(1, 3, 0, 4, 0, 2));
    assert_null(topology_of_call(&call, NULL, 3, 4));
}

TEST(repeated_edges_of_a_distributed_graph_match_in_order)
{
    call_reset(&call, &function_table[FN_Dist_graph_create_adjacent]);
    set_list(F_SOURCES, LIST(2, 1, 2));
    set_list(F_DESTINATIONS, LIST(1, 1));
    struct topology *graph = topology_of_call(&call, NULL, 0, 3);
    expect_neighbours(graph, false, LIST(2, 1, 2));
    expect_neighbours(graph, true, LIST(1, 1));
    assert_int_equal(topology_edge_number(graph, false, 1), 0);
    assert_int_equal(topology_edge_number(graph, false, 2), 1);
    assert_int_equal(topology_edge_number(graph, true, 1), 1);
    assert_false(graph->ordered_by_library);

    struct vantage vantage = {0, 3, .topology = graph};
    call_reset(&call, &function_table[FN_Neighbor_alltoallv]);
    assert_int_equal(call_list_length(&call, F_SENDCOUNTS, &vantage), 2);
    assert_int_equal(call_list_length(&call, F_RECVCOUNTS, &vantage), 3);
    topology_release(graph);
}

TEST(an_intercommunicator_has_a_block_for_each_remote_rank)
{
    const struct function *alltoall = &function_table[FN_Alltoall];
    struct vantage left = {1, 2, 3, 0}, right = {1, 3, 2, 2};
    assert_int_equal(vantage_position(&right), 3);
    assert_int_equal(vantage_blocks(&left, alltoall, true), 3);
    assert_int_equal(vantage_peer_of_block(&left, alltoall, true, 2), 4);
    assert_int_equal(vantage_peer_of_block(&right, alltoall, true, 1), 1);
    assert_int_equal(vantage_blocks(&left, &function_table[FN_Reduce_scatter], false), 2);
}

TEST(a_gather_has_arguments_that_only_some_ranks_need)
{
    static const struct {
        int64_t root, sendbuf;
        int remote_size;
        bool sends, receives;
    } cases[] = {
        {0, 8, 0, true, false},      {1, 8, 0, true, true},  {1, BUFFER_IN_PLACE, 0, false, true},
        {C_ROOT, 8, 3, false, true}, {1, 8, 3, true, false}, {C_PROC_NULL, 8, 3, false, false},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct vantage vantage = {1, 2, cases[i].remote_size};
        call_reset(&call, &function_table[FN_Gatherv]);
        call_set(&call, F_ROOT, cases[i].root);
        call_set(&call, F_SENDBUF, cases[i].sendbuf);
        assert_int_equal(call_argument_matters(&call, F_SENDTYPE, &vantage), cases[i].sends);
        assert_int_equal(call_argument_matters(&call, F_RECVCOUNTS, &vantage), cases[i].receives);
    }
}

TEST(invalid_arguments_are_counted_and_given_their_class)
{
    struct vantage vantage = {0, 4};
    enum error_class class = CLASS_NONE;
    call_reset(&call, &function_table[FN_Send]);
    call_set(&call, F_DATATYPE, H_INT);
    call_set(&call, F_DEST, C_PROC_NULL);
    assert_int_equal(call_count_faults(&call, &vantage, &class), 0);
    call_set(&call, F_DEST, 4);
    assert_int_equal(call_count_faults(&call, &vantage, &class), 1);
    assert_int_equal(class, CLASS_RANK);
    call_set(&call, F_DEST, C_ANY_SOURCE);
    call_set(&call, F_COUNT, -1);
    assert_int_equal(call_count_faults(&call, &vantage, &class), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grid_lists_each_axis_downward_and_then_upward),
        cmocka_unit_test(on_a_short_ring_what_is_sent_upward_arrives_from_below),
        cmocka_unit_test(a_grid_must_fit_its_communicator),
        cmocka_unit_test(a_graph_keeps_the_order_of_its_edges),
        cmocka_unit_test(repeated_edges_of_a_distributed_graph_match_in_order),
        cmocka_unit_test(an_intercommunicator_has_a_block_for_each_remote_rank),
        cmocka_unit_test(a_gather_has_arguments_that_only_some_ranks_need),
        cmocka_unit_test(invalid_arguments_are_counted_and_given_their_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
