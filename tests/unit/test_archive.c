/* From calls to a journal, through sealing, and back. */
#include "tests/unit/unit.h"

#include <unistd.h>

#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/archive/trace.h"
#include "format/journal/block_reader.h"
#include "format/journal/writer.h"
#include "format/support/files.h"

static char *folder, *journals;
static struct journal_writer journal;
static struct call call;
static int64_t now;

static void write_property(const char *name, const char *text)
{
    call_reset(&call, NULL);
    call_set_text(&call, F_NAME, name);
    call_set_text(&call, F_TEXT, text);
    journal_write(&journal, RECORD_PROPERTY, &call, (struct call_part){0}, now);
}

static int begin_run(void **state)
{
    (void)state;
    folder = folder_create_temporary("unit");
    journals = text_format("%s/" JOURNAL_FOLDER, folder);
    SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder), *names = NULL;
    if (!folder_create(journals) || !file_replace(anchor, UNSEALED_ANCHOR, strlen(UNSEALED_ANCHOR)) ||
        !journal_create(&journal, journals,
                        (struct journal_header){.ranks = 1, .clock = {0, 1000, UINT64_C(1) << 32}},
                        &(record_list){0}))
        return -1;
    for (int id = 0; id < FUNCTION_COUNT; id++)
        text_append(&names, "%s ", function_table[id].name);
    write_property(JOURNAL_FUNCTIONS, names);
    write_property(PROPERTY_HOST, "node7");
    return 0;
}

static int end_run(void **state)
{
    (void)state;
    journal_close(&journal);
    call_release(&call);
    folder_remove(folder);
    free(folder);
    free(journals);
    return 0;
}

static void enter(void)
{
    journal_write(&journal, RECORD_ENTER, &call, (struct call_part){0}, now += 10);
}

static struct call_part results(void)
{
    return (struct call_part){call.present_count, call.events.count};
}

/* Call number `n`: some are larger than the window. */
static void make_call(int64_t n)
{
    call_reset(&call, &function_table[n % 2 ? FN_Send : FN_Type_indexed]);
    call_set(&call, F_COUNT, n % 3 ? INT64_MIN + n : INT64_MAX);
    call_set(&call, F_COMM, H_COMM_WORLD);
    call_set_text(&call, F_NAME, n % 5 ? "été" : "");
    for (int64_t i = 0; i < (n % 1000 ? n % 4 : 90000); i++)
        call_append(&call, F_DISPLACEMENTS, (i - 2) * n);
    *call_add_event(&call, EVENT_SEND, 0) = (struct event){
        .kind = EVENT_SEND, .request = n % 4, .comm = H_COMM_WORLD, .tag = n, .bytes = n << 33, .hash = -n};
}

static void write_calls(int64_t count)
{
    for (int64_t n = 1; n <= count; n++) {
        make_call(n);
        enter();
        journal_write(&journal, RECORD_LEAVE, &call, results(), now += 10);
    }
}

static void expect_calls(struct trace *trace, int64_t count)
{
    assert_non_null(trace);
    assert_int_equal(trace->calls, count);
    struct rank_reader *reader = rank_reader_open(trace, 0);
    for (int64_t n = 1; n <= count; n++) {
        const struct call *read = rank_reader_next(reader);
        make_call(n);
        struct list wanted = call_list(&call, F_DISPLACEMENTS), found = call_list(read, F_DISPLACEMENTS);
        assert_ptr_equal(read->function, call.function);
        assert_int_equal(read->number, n);
        assert_int_equal(read->left - read->entered, 10);
        assert_int_equal(read->values[F_COUNT], call.values[F_COUNT]);
        assert_string_equal(call_text(read, F_NAME), call_text(&call, F_NAME));
        assert_int_equal(found.length, wanted.length);
        assert_memory_equal(found.items, wanted.items, (size_t)wanted.length * sizeof(int64_t));
        assert_memory_equal(read->events.items->words, call.events.items->words,
                            sizeof call.events.items->words);
    }
    assert_null(rank_reader_next(reader));
    assert_true(rank_reader_close(reader));
}

TEST(a_live_run_is_read_elsewhere_and_a_dead_one_in_place)
{
    write_calls(9000);
    struct trace *trace = trace_open(folder);
    expect_calls(trace, 9000);
    assert_true(trace_ended(trace, 0, ENDING_RUNNING) && trace->temporary && file_exists(journals));
    trace_close(trace);

    journal_close(&journal);
    trace = trace_open(folder);
    expect_calls(trace, 9000);
    assert_true(trace_ended(trace, 0, ENDING_KILLED) && !trace->temporary && !file_exists(journals));
    assert_string_equal(trace->nodes.items[0], "node7");
    trace->open_files_left = 0; /* as among very many ranks */
    expect_calls(trace, 9000);
    trace_close(trace);
}

/* Some come soon after the record before, some late, and some have no request after all. */
static void make_recurring_call(int64_t n)
{
    call_reset(&call, &function_table[FN_Isend]);
    call_set(&call, F_COUNT, 8);
    struct event *event = call_add_event(&call, EVENT_SEND, H_FIRST_MADE + n % 300);
    event->comm = H_COMM_WORLD;
    event->hash = n % 17 ? -n : 0;
}

TEST(records_like_earlier_ones_are_read_in_full)
{
    enum { CALLS = 40000 };
    struct journal_model entering = {0}, leaving = {0};
    for (int64_t n = 1; n <= CALLS; n++) {
        make_recurring_call(n);
        journal_write_like(&journal, &entering, RECORD_ENTER, &call, (struct call_part){0}, now += 10);
        struct call_part rest = results();
        call_set(&call, F_NEWREQUEST, n % 19 ? call.events.items->request : 0);
        journal_write_like(&journal, &leaving, RECORD_LEAVE, &call, rest, now += 1 + n % 9000);
    }
    assert_true(journal.spilled > 0 && journal_position(&journal) < UINT64_C(32) * CALLS);
    journal_close(&journal);
    struct trace *trace = trace_open(folder);
    struct rank_reader *reader = rank_reader_open(trace, 0);
    for (int64_t n = 1; n <= CALLS; n++) {
        const struct call *read = rank_reader_next(reader);
        make_recurring_call(n);
        assert_int_equal(read->left - read->entered, 1 + n % 9000);
        assert_int_equal(read->values[F_COUNT], 8);
        assert_int_equal(read->values[F_NEWREQUEST], n % 19 ? call.events.items->request : 0);
        assert_memory_equal(read->events.items->words, call.events.items->words,
                            sizeof call.events.items->words);
    }
    assert_true(rank_reader_close(reader));
    trace_close(trace);
}

TEST(polls_fold_until_something_happens_and_the_last_call_stays_open)
{
    struct journal_poll polls[2] = {0};
    for (int i = 0; i < 2000; i++) {
        call_reset(&call, &function_table[i == 1000 ? FN_Barrier : FN_Iprobe]);
        call_set(&call, F_TAG, i % 2);
        if (i == 1000) {
            enter();
            journal_write(&journal, RECORD_LEAVE, &call, results(), now += 10);
            continue;
        }
        journal_write_poll(&journal, &polls[i % 2], &call, i % 100 > 1, now += 10);
        if (i < 1999)
            journal_write_idle(&journal, &polls[i % 2], &call, results(), now += 10);
    }
    free(polls[0].body.items);
    free(polls[1].body.items);
    journal_close(&journal);
    struct trace *trace = trace_open(folder);
    struct rank_reader *reader = rank_reader_open(trace, 0);
    const int64_t weights[] = {500, 500, 1, 499, 499, 1};
    for (size_t i = 0; i < LENGTH_OF(weights); i++) {
        const struct call *read = rank_reader_next(reader);
        assert_int_equal(call_weight(read), weights[i]);
        assert_int_equal(call_returned(read), i + 1 < LENGTH_OF(weights));
    }
    assert_true(rank_reader_close(reader));
    assert_int_equal(trace->calls, 2000);
    trace_close(trace);
}

TEST(a_damaged_journal_is_named_and_kept)
{
    write_calls(2000);
    journal_close(&journal);
    SCOPED char *path = journal_path(journals, 0, 0);
    assert_int_equal(truncate(path, JOURNAL_HEADER_SIZE), 0);
    assert_null(trace_open(folder));
    assert_non_null(strstr(error_message(), "0.0.journal is cut short"));
    assert_true(file_exists(path));
}

TEST(a_newer_format_is_refused_by_number)
{
    journal.header->version = 99;
    journal_close(&journal);
    assert_null(trace_open(folder));
    assert_non_null(strstr(error_message(), "format version 99"));
}

TEST(any_bytes_decode_safely)
{
    struct record record = {0};
    for (int attempt = 0; attempt < 50000; attempt++) {
        record_list bytes = {0};
        make_call(1 + draw(999));
        record_list_add(&bytes, RECORD_ENTER, &call);
        size_t size = (size_t)draw((int64_t)bytes.count) + 1;
        SCOPED uint8_t *exact = memory_copy(bytes.items, size);
        bool intact = attempt % 2;
        exact[draw((int64_t)size)] ^= (uint8_t)(intact ? 0 : draw(256));
        struct decoder from = {exact, exact + size, false};
        bool read = record_get(&from, &record);
        assert_true(read != from.broken && (!intact || read == (size == bytes.count)));
        free(bytes.items);
    }
    call_release(&record.call);
}

static bool reads_whole(struct block_reader *reader, const uint8_t *bytes, size_t size)
{
    SCOPED uint8_t *exact = memory_copy(bytes, size);
    block_reader_begin(reader, exact, size);
    while (block_reader_next(reader))
        continue;
    return !reader->from.broken;
}

TEST(an_again_must_refer_to_an_earlier_call_of_its_own_block)
{
    struct block_reader reader = {0};
    record_list bytes = {0};
    make_recurring_call(1);
    record_list_add(&bytes, RECORD_ENTER, &call);
    size_t property = bytes.count;
    record_list_add_property(&bytes, "name", "text");
    array_reserve(&bytes, bytes.count + AGAIN_ROOM);
    const size_t offsets[] = {0, property, bytes.count, bytes.count + 1000};
    for (int64_t time = 1; time < 100000; time *= 300) {
        for (size_t i = 0; i < LENGTH_OF(offsets); i++) {
            uint8_t *again = bytes.items + bytes.count,
                    *end = record_put_again(again, offsets[i], 0, call.events.items, time);
            assert_int_equal(reads_whole(&reader, bytes.items, (size_t)(end - bytes.items)), i == 0);
            assert_false(reads_whole(&reader, again, (size_t)(end - again)));
            assert_false(reads_whole(&reader, bytes.items, (size_t)(end - bytes.items) - 1));
        }
    }
    block_reader_release(&reader);
    free(bytes.items);
    call_release(&call);
}

/* These numbers are stored in traces, so they must never change. */
TEST(stored_numbers_stay_put)
{
    SCOPED char *names = NULL;
    for (int id = 1; id <= F_OBJECT_STATE; id++)
        text_append(&names, "%s %d ", field_table[id].name, field_is_list(id));
    for (int id = 0; id <= H_2DOUBLE_PRECISION; id++)
        text_append(&names, "%s ", predefined_table[id].name);
    for (int i = 0; i <= POSITION_OF_TYPECLASS_COMPLEX; i++)
        text_append(&names, "%s ", constant_table[i].name);
    assert_int_equal(hash_text(names), 0x249e2333123bef04);
}

TEST(those_of_version_2_stay_put_too)
{
    SCOPED char *names = NULL;
    for (int id = F_OBJECT_STATE + 1; id <= F_POINTER; id++)
        text_append(&names, "%s %d ", field_table[id].name, field_is_list(id));
    for (int id = H_2DOUBLE_PRECISION + 1; id <= H_INFO_ENV; id++)
        text_append(&names, "%s ", predefined_table[id].name);
    for (int i = POSITION_OF_TYPECLASS_COMPLEX + 1; i <= POSITION_OF_DISPLACEMENT_CURRENT; i++)
        text_append(&names, "%s ", constant_table[i].name);
    for (int i = 0; i <= POSITION_OF_MODE_SEQUENTIAL; i++)
        text_append(&names, "%s ", mode_table[i].name);
    for (int i = CLASS_NONE + 1; i <= CLASS_RMA_SHARED; i++)
        text_append(&names, "%s ", error_class_names[i]);
    assert_int_equal(hash_text(names), 0xbdab054e9da7104d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_live_run_is_read_elsewhere_and_a_dead_one_in_place, begin_run,
                                        end_run),
        cmocka_unit_test_setup_teardown(records_like_earlier_ones_are_read_in_full, begin_run, end_run),
        cmocka_unit_test_setup_teardown(polls_fold_until_something_happens_and_the_last_call_stays_open,
                                        begin_run, end_run),
        cmocka_unit_test_setup_teardown(a_damaged_journal_is_named_and_kept, begin_run, end_run),
        cmocka_unit_test_setup_teardown(a_newer_format_is_refused_by_number, begin_run, end_run),
        cmocka_unit_test_setup_teardown(any_bytes_decode_safely, begin_run, end_run),
        cmocka_unit_test(an_again_must_refer_to_an_earlier_call_of_its_own_block),
        cmocka_unit_test(stored_numbers_stay_put),
        cmocka_unit_test(those_of_version_2_stay_put_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
