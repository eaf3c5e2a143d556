#include "tests/unit/unit.h"

#include "format/support/map.h"
#include "format/support/ranges.h"
#include "format/tuning.h"

TEST(map_agrees_with_an_array)
{
    enum { KEYS = 500 };
    int64_t model[KEYS];
    struct map map = {0};
    memset(model, -1, sizeof model);
    for (size_t step = 0; step < 100000; step++) {
        int64_t key = draw(KEYS);
        assert_int_equal(map_get_index(&map, (uint64_t)key << 40), model[key]);
        model[key] = draw(2) ? (int64_t)step : -1;
        if (model[key] < 0)
            map_remove(&map, (uint64_t)key << 40);
        else
            map_put_index(&map, (uint64_t)key << 40, step);
    }
    map_clear(&map, NULL);
}

TEST(ranges_merge)
{
    range_list ranges = {0};
    for (const int *number = (const int[]){9, 3, 1, 7, 2, 8, 3, 20, -1}; *number >= 0; number++)
        ranges_add(&ranges, *number);
    SCOPED char *apart = ranges_format(&ranges);
    assert_string_equal(apart, "1-3,7-9,20");
    ranges_add_range(&ranges, (struct range){4, 12});
    SCOPED char *joined = ranges_format(&ranges);
    assert_string_equal(joined, "1-12,20");
    assert_int_equal(ranges_count(&ranges), 13);
    free(ranges.items);
}

TEST(ranges_parse_as_typed)
{
    static const char *const bad[] = {"", "a", "1,,2", "1-2-3", "5-1", "-3", "1;2", "99999999999999999999"};
    range_list ranges = {0};
    assert_true(ranges_parse(&ranges, " 0 - 3, 8,12-"));
    for (int64_t number = 0; number < 15; number++)
        assert_int_equal(ranges_contain(&ranges, number), number <= 3 || number == 8 || number >= 12);
    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        assert_false(ranges_parse(&ranges, bad[i]));
    free(ranges.items);
}

TEST(text_from_a_trace_stays_text)
{
    char text[] = "été\x1b[2J\n\xc2\x9b\xff\xe2\x82";
    assert_string_equal(text_make_printable(text), "été?[2J ?????");
    assert_string_equal(text_bytes(16384).text, "16 KiB");
    assert_string_equal(text_bytes(8255).text, "8,255 B");
    assert_string_equal(text_bytes(1572864).text, "1.5 MiB");
    assert_string_equal(text_number(-2211507).text, "-2,211,507");
}

TEST(only_pure_tuning_is_kept)
{
    static const char *const pure[] = {
        "MPIR_CVAR_NUM_CLIQUES=2",
        "MPIR_CVAR_CH4_NETMOD=ofi",
        "MPIR_CVAR_BCAST_INTRA_ALGORITHM=binomial",
        "MV2_USE_SHMEM_COLL=0",
        "I_MPI_EAGER_THRESHOLD=128k",
        "I_MPI_ADJUST_REDUCE=3:0-100;4",
        "I_MPI_FABRICS=shm:ofi",
        "OMPI_MCA_coll_tuned_use_dynamic_rules=1",
        "OMPI_MCA_coll_tuned_reduce_scatter_algorithm=ring",
        "OMPI_MCA_btl=^openib,uct",
        "OMPI_MCA_btl_vader_eager_limit=32768",
        "UCX_TLS=tcp,self",
        "UCX_RNDV_THRESH=inf",
    };
    static const char *const impure[] = {
        "LD_PRELOAD=evil.so",
        "PATH=1",
        "OMPI_MCA_orte_precondition_transports=1",
        "OMPI_MCA_plm_rsh_agent=sh",
        "OMPI_MCA_mca_base_component_path=1",
        "OMPI_MCA_coll_tuned_dynamic_rules_filename=1",
        "OMPI_MCA_btl=evil",
        "OMPI_MCA_coll_tuned_bcast_algorithm=../x",
        "MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE=1",
        "MPIR_CVAR_BCAST_SECRET=12",
        "UCX_HANDLE_ERRORS=debug",
        "UCX_MODULE_DIR=1",
        "FI_PROVIDER_PATH=tcp",
        "I_MPI_HYDRA_UUID=1",
        "UCX_TLS",
        "UCX_TLS=",
    };
    for (size_t i = 0; i < LENGTH_OF(pure); i++)
        assert_string_equal(tuning_is_pure(pure[i]) ? pure[i] : "refused", pure[i]);
    for (size_t i = 0; i < LENGTH_OF(impure); i++)
        assert_string_equal(tuning_is_pure(impure[i]) ? impure[i] : "refused", "refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array), cmocka_unit_test(ranges_merge),
        cmocka_unit_test(ranges_parse_as_typed),    cmocka_unit_test(text_from_a_trace_stays_text),
        cmocka_unit_test(only_pure_tuning_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
