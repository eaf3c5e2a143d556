/* The matcher and the checker, on runs written out by hand. */
#include "tests/unit/unit.h"

#include "format/archive/properties.h"
#include "format/check/diagnosis.h"

enum { RANKS = 3, SECOND = 1000000000 };

static struct trace trace;
static struct matcher *matcher;
static struct checker *checker;
static struct diagnosis diagnosis;
static struct call call;
static int64_t numbers[RANKS], now;
static char *pairs; /* "rank#call>rank#call " for each message */

static void note_pair(void *context, const struct transfer *send, const struct transfer *receive)
{
    (void)context;
    text_append(&pairs, "%d#%d>%d#%d ", send->place.rank, (int)send->place.number, receive->place.rank,
                (int)receive->place.number);
}

static int begin_run(void **state)
{
    static int members[RANKS] = {0, 1, 2};
    static struct rank_group world = {members, RANKS};
    static uint32_t comm_groups[1];
    static struct property killed[] = {{PROPERTY_ENDING, ENDING_KILLED},
                                       {PROPERTY_LAST_ALIVE, "100000000000"}};
    static struct process processes[RANKS];
    (void)state;
    for (int rank = 0; rank < RANKS; rank++)
        processes[rank] = (struct process){.properties = {killed, LENGTH_OF(killed)}};
    trace = (struct trace){"a run",
                           .ranks = RANKS,
                           .calls = 100,
                           .processes = processes,
                           .groups = {&world, 1},
                           .comm_groups = {comm_groups, 1}};
    matcher = matcher_new(&trace);
    checker = checker_new(matcher, &trace);
    matcher_observe(matcher, (struct observer){.message = note_pair});
    memset(numbers, 0, sizeof numbers);
    now = INT64_C(100) * SECOND - 1000; /* just before the kill */
    return 0;
}

static int end_run(void **state)
{
    (void)state;
    diagnosis_release(&diagnosis);
    checker_free(checker);
    matcher_free(matcher);
    call_release(&call);
    free(pairs);
    pairs = NULL;
    return 0;
}

static void begin(int rank, enum function_id id)
{
    call_reset(&call, &function_table[id]);
    call.rank = rank;
    call.number = ++numbers[rank];
    call.entered = ++now;
    call.left = ++now;
}

static void begin_transfer(int rank, enum function_id id, int64_t peer, int64_t tag)
{
    begin(rank, id);
    call_set(&call, F_BUF, 4096 * call.number);
    call_set(&call, F_COUNT, 1);
    call_set(&call, F_DATATYPE, H_INT);
    call_set(&call, call.function->family == FAMILY_SEND ? F_DEST : F_SOURCE, peer);
    call_set(&call, F_TAG, tag);
    call_set(&call, F_COMM, H_COMM_WORLD);
}

static void add_payload(enum event_kind kind, int64_t request, int peer, int64_t hash)
{
    *call_add_event(&call, kind, 0) =
        (struct event){.kind = kind, .request = request, .peer = peer, .bytes = 4, .hash = hash};
}

static void add(void)
{
    assert_true(matcher_add(matcher, &call));
}

static void send_to(int rank, int dest, int64_t hash)
{
    begin_transfer(rank, FN_Send, dest, 0);
    add_payload(EVENT_SEND, H_NULL, dest, hash);
    add();
}

static void receive_from(int rank, int source, int64_t hash)
{
    begin_transfer(rank, FN_Recv, source, 0);
    add_payload(EVENT_RECEIVE, H_NULL, source, hash);
    add();
}

static void post(int rank, int64_t source, int request)
{
    begin_transfer(rank, FN_Irecv, source, 0);
    call_set(&call, F_NEWREQUEST, H_FIRST_MADE + request);
    add();
}

/* A hash of 0 means that the request was cancelled. */
static void complete(int rank, int request, int source, int64_t hash)
{
    begin(rank, FN_Wait);
    call_set(&call, F_REQUEST, H_FIRST_MADE + request);
    add_payload(hash ? EVENT_RECEIVE : EVENT_CANCELLED, H_FIRST_MADE + request, source, hash);
    add();
}

static void end_inside(int rank, enum function_id id, int64_t peer)
{
    begin_transfer(rank, id, peer, 0);
    call_set(&call, F_UNFINISHED, 1);
    add();
}

static const struct failure *conclude(enum verdict verdict, size_t findings)
{
    matcher_end(matcher);
    checker_conclude(checker, &diagnosis);
    assert_int_equal(diagnosis_verdict(&diagnosis), verdict);
    assert_int_equal(diagnosis.findings.count, findings);
    return diagnosis.failures.items;
}

TEST(receives_match_in_the_order_posted_not_completed)
{
    post(0, C_ANY_SOURCE, 0);
    post(0, C_ANY_SOURCE, 1);
    post(0, 1, 2);
    complete(0, 2, 1, 12);
    complete(0, 1, 1, 11);
    complete(0, 0, 1, 0);
    send_to(1, 0, 11);
    send_to(1, 0, 12);
    conclude(VERDICT_STOPPED, 0);
    assert_string_equal(pairs, "1#1>0#2 1#2>0#3 ");
}

TEST(an_unfinished_wildcard_took_what_a_later_receive_did_not)
{
    send_to(2, 0, 21);
    send_to(1, 0, 11);
    send_to(1, 0, 12);
    post(0, C_ANY_SOURCE, 0);
    receive_from(0, 1, 12);
    conclude(VERDICT_STOPPED, 0);
    assert_string_equal(pairs, "1#1>0#1 1#2>0#2 ");
}

TEST(an_unfinished_wildcard_leaves_what_a_later_receive_got)
{
    send_to(1, 0, 11);
    send_to(1, 0, 12);
    send_to(2, 0, 21);
    post(0, C_ANY_SOURCE, 0);
    receive_from(0, 1, 11);
    conclude(VERDICT_STOPPED, 0);
    assert_string_equal(pairs, "2#1>0#1 1#1>0#2 ");
}

TEST(a_cycle_of_receives_is_a_deadlock_at_once)
{
    end_inside(0, FN_Recv, 1);
    end_inside(1, FN_Recv, 2);
    end_inside(2, FN_Recv, 1);
    assert_int_equal(conclude(VERDICT_HANG, 1)->place.rank, 1);
}

TEST(a_cycle_of_sends_may_only_be_passing)
{
    end_inside(0, FN_Send, 1);
    end_inside(1, FN_Send, 0);
    conclude(VERDICT_STOPPED, 0);
}

TEST(a_wildcard_can_be_served_by_a_rank_that_computes)
{
    now = 0;
    end_inside(0, FN_Recv, C_ANY_SOURCE);
    end_inside(1, FN_Recv, 0);
    conclude(VERDICT_STOPPED, 0);
}

TEST(a_matched_pair_that_waits_long_is_a_stall)
{
    now = 0;
    end_inside(0, FN_Send, 1);
    end_inside(1, FN_Recv, 0);
    assert_int_equal(conclude(VERDICT_HANG, 1)->blame, BLAME_LIBRARY);
}

TEST(of_independent_wrong_answers_the_lowest_rank_decides)
{
    send_to(0, 2, 1);
    receive_from(2, 0, 2);
    send_to(0, 1, 3);
    receive_from(1, 0, 4);
    assert_int_equal(conclude(VERDICT_WRONG_ANSWER, 1)->place.rank, 1);
}

TEST(a_wrong_answer_that_could_follow_from_another_does_not)
{
    receive_from(1, 2, 5);
    send_to(0, 1, 3);
    receive_from(1, 0, 4);
    send_to(0, 2, 1);
    receive_from(2, 0, 2);
    send_to(2, 1, 5);
    matcher_end(matcher);
    checker_conclude(checker, &diagnosis);
    assert_int_equal(diagnosis.failures.items[0].verdict, VERDICT_WRONG_ANSWER);
    assert_int_equal(diagnosis.failures.items[0].place.rank, 2);
}

TEST(nonsense_is_refused)
{
    begin(0, FN_Waitall);
    call_set(&call, F_N, 3);
    call_append(&call, F_REQUESTS, H_FIRST_MADE);
    assert_false(matcher_add(matcher, &call));
    begin_transfer(0, FN_Irecv, 1, 0);
    call_set(&call, F_NEWREQUEST, INT64_MAX);
    assert_false(matcher_add(matcher, &call));
    begin_transfer(0, FN_Send, 1, 0);
    call_set(&call, F_DATATYPE, H_SUM);
    assert_false(matcher_add(matcher, &call));
}

/* Rank 0 begins two sends, from sites 1 and 2, and crashes in a wait for one of them at site 3. */
static bool crash_in_wait_reproduces(int request, int64_t recorded_site)
{
    static struct property crashed[] = {{PROPERTY_ENDING, ENDING_SIGNAL}, {PROPERTY_IN_CALL, "1"}};
    trace.processes[0].properties.items = crashed;
    for (int i = 0; i < 2; i++) {
        begin_transfer(0, FN_Isend, 1, 0);
        call_set(&call, F_SITE, i + 1);
        call_set(&call, F_NEWREQUEST, H_FIRST_MADE + i);
        add();
    }
    begin(0, FN_Wait);
    call_set(&call, F_SITE, 3);
    call_set(&call, F_REQUEST, H_FIRST_MADE + request);
    call_set(&call, F_UNFINISHED, 1);
    add();
    conclude(VERDICT_CRASH, 0);
    struct call_place before = {.function = &function_table[FN_Isend], .site = recorded_site};
    struct failure recorded = {.verdict = VERDICT_CRASH, .places = {.items = &before, .count = 1}};
    return diagnosis_reproduces(&diagnosis,
                                &(struct diagnosis){.failures = {.items = &recorded, .count = 1}});
}

TEST(a_crash_in_a_wait_is_one_in_the_call_that_began_its_request)
{
    assert_true(crash_in_wait_reproduces(0, 1));
}

TEST(a_crash_in_a_wait_is_not_one_in_the_call_before_it)
{
    assert_false(crash_in_wait_reproduces(0, 2));
}

static void note_overlap(void *context, const struct transfer *later, const struct transfer *earlier)
{
    text_append(context, "%d/%d ", (int)later->place.number, (int)earlier->place.number);
}

static void use_one_buffer(enum function_id id, int64_t request)
{
    begin_transfer(0, id, 1, 0);
    call_set(&call, F_BUF, 4096);
    call_set(&call, F_NEWREQUEST, request);
    add_payload(id == FN_Isend ? EVENT_SEND : EVENT_RECEIVE, request, 1, 7);
    add();
}

/* The oldest ends, then one in the middle, and another is freed. Two are left at the end. */
TEST(of_many_sends_from_one_buffer_a_receive_overlaps_those_still_pending)
{
    static const int endings[][2] = {{FN_Wait, 0}, {FN_Wait, 2}, {FN_Request_free, 1}};
    SCOPED char *overlaps = NULL;
    matcher_observe(matcher, (struct observer){&overlaps, .overlap = note_overlap});
    for (int request = 0; request < 5; request++)
        use_one_buffer(FN_Isend, H_FIRST_MADE + request);
    for (size_t i = 0; i < LENGTH_OF(endings); i++) {
        begin(0, (enum function_id)endings[i][0]);
        call_set(&call, F_REQUEST, H_FIRST_MADE + endings[i][1]);
        add();
        use_one_buffer(FN_Recv, H_NULL);
    }
    assert_string_equal(overlaps, "7/2 7/3 7/4 7/5 9/2 9/4 9/5 11/4 11/5 ");
    assert_int_equal(matcher->ranks[0].in_flight.count, 1);
}

#define RUN(test) cmocka_unit_test_setup_teardown(test, begin_run, end_run)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN(receives_match_in_the_order_posted_not_completed),
        RUN(an_unfinished_wildcard_took_what_a_later_receive_did_not),
        RUN(an_unfinished_wildcard_leaves_what_a_later_receive_got),
        RUN(a_cycle_of_receives_is_a_deadlock_at_once),
        RUN(a_cycle_of_sends_may_only_be_passing),
        RUN(a_wildcard_can_be_served_by_a_rank_that_computes),
        RUN(a_matched_pair_that_waits_long_is_a_stall),
        RUN(of_independent_wrong_answers_the_lowest_rank_decides),
        RUN(a_wrong_answer_that_could_follow_from_another_does_not),
        RUN(of_many_sends_from_one_buffer_a_receive_overlaps_those_still_pending),
        RUN(nonsense_is_refused),
        RUN(a_crash_in_a_wait_is_one_in_the_call_that_began_its_request),
        RUN(a_crash_in_a_wait_is_not_one_in_the_call_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
