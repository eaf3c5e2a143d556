/* From a derived trace to an archive, and back. */
#include "tests/unit/unit.h"

#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/archive/write.h"
#include "format/support/files.h"
#include "format/version.h"

enum { RANKS = 3, LATE_COMM = H_FIRST_MADE, EMPTY_COMM, INTERCOMM };

static char *folder;
static struct trace source, *stored;
static ARRAY(struct call) calls;

static void define_comm(int size, const int *members, int first_side)
{
    *array_push(&source.comm_groups) = (uint32_t)source.groups.count;
    *array_push(&source.groups) =
        (struct rank_group){memory_copy(members, (size_t)size * sizeof *members), size, first_side};
}

static bool derive_calls(struct trace *trace, call_taker *take, void *context)
{
    (void)trace;
    define_comm(2, (int[]){2, 0}, 0);
    define_comm(0, (int[]){0}, 0);
    define_comm(3, (int[]){0, 2, 1}, 1);
    array_each (call, &calls)
        if (!take(context, call))
            return false;
    return true;
}

static int begin(void **state)
{
    (void)state;
    folder = folder_create_temporary("unit");
    source = (struct trace){.version = FORMAT_VERSION,
                            .ranks = RANKS,
                            .processes = NEW_ARRAY(struct process, RANKS),
                            .derive_calls = derive_calls};
    *array_push(&source.nodes) = "first";
    *array_push(&source.nodes) = "idle";
    *array_push(&source.nodes) = "last";
    *array_push(&source.sites) = (struct site){"exchange", "app+0x10", "halo.c", 88};
    source.processes[2].node = 2;
    define_comm(RANKS, (int[]){0, 1, 2}, 0);
    define_comm(0, (int[]){0}, 0);
    return folder ? 0 : -1;
}

static int end(void **state)
{
    (void)state;
    trace_close(stored);
    stored = NULL;
    array_each (call, &calls)
        call_release(call);
    array_each (group, &source.groups)
        free(group->members);
    for (int rank = 0; rank < RANKS; rank++)
        free(source.processes[rank].properties.items);
    free(calls.items);
    memset(&calls, 0, sizeof calls);
    free(source.processes);
    free(source.nodes.items);
    free(source.sites.items);
    free(source.groups.items);
    free(source.comm_groups.items);
    folder_remove(folder);
    free(folder);
    return 0;
}

static struct call *add_call(int rank, enum function_id id, int64_t entered, int64_t left)
{
    struct call *call = array_push(&calls);
    *call = (struct call){&function_table[id], rank, .number = 7, .entered = entered, .left = left};
    call_set(call, F_TAG, (int64_t)calls.count);
    return call;
}

static void add_property(int rank, const char *name, const char *text)
{
    *array_push(&source.processes[rank].properties) = (struct property){name, text};
}

static void expect_same_call(const struct call *read, const struct call *call)
{
    assert_non_null(read);
    assert_ptr_equal(read->function, call->function);
    assert_int_equal(read->thread, call->thread);
    assert_int_equal(read->depth, call->depth);
    assert_int_equal(read->present_count, call->present_count);
    for (const uint8_t *id = call->present; id < call->present + call->present_count; id++) {
        if (field_table[*id].kind == KIND_TEXT) {
            assert_string_equal(call_text(read, *id), call_text(call, *id));
            continue;
        }
        struct list found = call_items(read, *id), wanted = call_items(call, *id);
        assert_int_equal(found.length, wanted.length);
        assert_memory_equal(found.items, wanted.items, (size_t)wanted.length * sizeof(int64_t));
    }
    assert_int_equal(read->events.count, call->events.count);
    for (size_t i = 0; i < call->events.count; i++) {
        assert_int_equal(read->events.items[i].kind, call->events.items[i].kind);
        assert_memory_equal(read->events.items[i].words, call->events.items[i].words,
                            sizeof call->events.items->words);
    }
}

static void store(void)
{
    assert_true(trace_write(&source, folder));
    stored = trace_open(folder);
    assert_non_null(stored);
}

static void expect_same_calls(bool at_same_times)
{
    for (int rank = 0; rank < RANKS; rank++) {
        struct rank_reader *reader = rank_reader_open(stored, rank);
        array_each (call, &calls) {
            if (call->rank != rank)
                continue;
            const struct call *read = rank_reader_next(reader);
            expect_same_call(read, call);
            assert_true(read->entered < read->left);
            assert_true(!at_same_times || (read->entered == call->entered && read->left == call->left));
        }
        assert_null(rank_reader_next(reader));
        assert_true(rank_reader_close(reader));
    }
}

TEST(many_calls_keep_their_fields_events_and_times)
{
    add_property(2, PROPERTY_CLOCK_OFFSET, "-5000");
    for (int64_t n = 1; n <= 3000; n++) {
        struct call *call = add_call((int)draw(RANKS), n % 2 ? FN_Sendrecv : FN_Waitsome, 10 * n, 10 * n + 3);
        call_set(call, F_SITE, n % 2);
        call_set(call, F_COUNT, INT64_MIN + n);
        call_set(call, F_COMM, n % 3 ? LATE_COMM : H_COMM_SELF);
        call_set(call, F_UNFINISHED, n == 3000);
        call_set_text(call, F_NAME, n % 5 ? "été" : "");
        for (int64_t i = 0; i < (n % 1000 ? n % 4 : 30000); i++)
            call_append(call, n % 3 ? F_REQUESTS : F_INDICES, (i - 2) * n);
        *array_push(&call->events) = (struct event){EVENT_SEND, {{n % 4, LATE_COMM, 1, n, n << 33, -n}}};
        *array_push(&call->events) = (struct event){EVENT_COLLECTIVE_END, {{n % 2, INTERCOMM, -(n % 4)}}};
        *array_push(&call->events) = (struct event){EVENT_COLLECTIVE_BEGIN, {{.low = -4, .high = n}}};
    }
    store();
    expect_same_calls(true);
    assert_int_equal(stored->calls, 3000);
    assert_int_equal(stored->start, 10);
}

TEST(threads_and_callbacks_keep_their_order_whatever_their_times)
{
    for (int n = 0; n < 500; n++) {
        int thread = (int)draw(4);
        /* Each is followed by a sibling, what that was made in, or the call that it was made in itself. */
        for (int depth = (int)draw(MAX_CALL_DEPTH); depth >= 0; depth--) {
            int64_t time = draw(2000);
            struct call *call = add_call(1, FN_Comm_rank, time, time - draw(2));
            call->thread = thread;
            call->depth = depth;
            if (depth && depth < MAX_CALL_DEPTH - 1 && draw(4) == 0)
                depth += 1 + (int)draw(2);
        }
    }
    store();
    expect_same_calls(false);
    assert_int_equal(stored->processes[1].threads, 4);
}

TEST(a_call_whose_outer_call_is_gone_is_kept)
{
    add_call(0, FN_Comm_rank, 5, 6)->depth = 2;
    store();
    calls.items->depth = 0;
    expect_same_calls(true);
}

TEST(definitions_are_those_after_the_last_call)
{
    store();
    assert_int_equal(stored->nodes.count, 2);
    assert_string_equal(stored->nodes.items[stored->processes[2].node], "last");
    const struct site *site = trace_site(stored, 1);
    assert_string_equal(site->function, "exchange");
    assert_string_equal(site->place, "app+0x10");
    assert_string_equal(site->file, "halo.c");
    assert_int_equal(site->line, 88);
    for (int64_t comm = LATE_COMM; comm <= INTERCOMM; comm++) {
        const struct rank_group *found = trace_comm(stored, comm), *wanted = trace_comm(&source, comm);
        assert_int_equal(found->size, wanted->size);
        assert_int_equal(found->first_side, wanted->first_side);
        assert_memory_equal(found->members, wanted->members, (size_t)wanted->size * sizeof(int));
    }
}

TEST(calls_are_counted_afresh)
{
    for (int rank = 0; rank < 2; rank++) {
        add_property(rank, PROPERTY_CALLS, "900");
        add_property(rank, PROPERTY_STACK_CALL, rank ? "899" : "900");
        add_property(rank, PROPERTY_FINDINGS, "4");
        add_property(rank, PROPERTY_ENDING, ENDING_STUCK);
        call_set(add_call(rank, FN_Test, 1, 2), F_REPEATS, 41);
    }
    add_call(1, FN_FINDING, 3, 4);
    store();
    expect_same_calls(true);
    assert_int_equal(stored->calls, 84);
    assert_int_equal(trace_number(stored, 1, PROPERTY_CALLS), 42);
    assert_int_equal(trace_number(stored, 0, PROPERTY_STACK_CALL), 42);
    assert_int_equal(trace_number(stored, 1, PROPERTY_STACK_CALL), 41);
    assert_string_equal(trace_property(stored, 0, PROPERTY_FINDINGS), "");
    assert_int_equal(trace_number(stored, 1, PROPERTY_FINDINGS), 1);
    assert_true(trace_ended(stored, 0, ENDING_STUCK));
}

TEST(version_1_keeps_its_calls_by_name_alone)
{
    source.version = 1;
    add_call(0, FN_Put, 1, 2)->function = function_in_version("MPI_Put", 1);
    store();
    expect_same_calls(true);
    assert_int_equal(stored->regions.items->function->family, FAMILY_OMITTED);
}

TEST(a_failure_leaves_nothing_and_a_trace_is_not_overwritten)
{
    add_call(RANKS, FN_Barrier, 1, 2);
    assert_false(trace_write(&source, folder));
    assert_int_equal(remove(folder), 0);
    calls.items->rank = 0;
    store();
    assert_false(trace_write(&source, folder));
    expect_same_calls(true);
}

#define WITH_SOURCE(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SOURCE(many_calls_keep_their_fields_events_and_times),
        WITH_SOURCE(threads_and_callbacks_keep_their_order_whatever_their_times),
        WITH_SOURCE(a_call_whose_outer_call_is_gone_is_kept),
        WITH_SOURCE(definitions_are_those_after_the_last_call),
        WITH_SOURCE(calls_are_counted_afresh),
        WITH_SOURCE(version_1_keeps_its_calls_by_name_alone),
        WITH_SOURCE(a_failure_leaves_nothing_and_a_trace_is_not_overwritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
