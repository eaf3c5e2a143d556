/* Random traffic among three ranks, whose journals lose their beginnings at unrelated moments. Messages
 * overtake each other, wait long and share tags, so any wrong pairing shows as a finding. */
#include "tests/unit/unit.h"

#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/check/diagnosis.h"
#include "format/cut/carryover.h"
#include "format/journal/writer.h"
#include "format/support/files.h"

enum { RANKS = 3, MOST_TAGS = 40, REQUESTS = 24, ROOM = 1024, SEEDS = 80, MOVES = 1500, LAST_TAG = 1000 };

struct message {
    int64_t bytes, hash;
};

struct simulated_request {
    bool is_active, sends;
    int peer, tag;
    size_t place; /* in its channel */
};

struct simulated_rank {
    struct journal_writer journal;
    struct carryover *carryover;
    struct simulated_request requests[REQUESTS];
    int64_t calls;
};

static struct simulation {
    struct simulated_rank ranks[RANKS];
    struct {
        ARRAY(struct message) sent;
        size_t posted;
    } channels[RANKS][RANKS][MOST_TAGS];
    int64_t now;
    int tags;
} run;
static struct call call;
static char *folder;

static void begin(enum function_id id)
{
    call_reset(&call, &function_table[id]);
}

static void finish(int rank, bool returns)
{
    struct simulated_rank *own = &run.ranks[rank];
    journal_write(&own->journal, RECORD_ENTER, &call, (struct call_part){0}, run.now += 10);
    own->calls++;
    if (!returns)
        return;
    journal_write(&own->journal, RECORD_LEAVE, &call,
                  (struct call_part){call.present_count, call.events.count}, run.now += 10);
    carryover_follow(own->carryover, &call);
}

static void write_held(void *journal, struct held_call held)
{
    journal_write(journal, RECORD_HELD, held.call, (struct call_part){0}, run.now);
}

static void take_snapshot(int rank, bool drops_past)
{
    struct simulated_rank *own = &run.ranks[rank];
    own->journal.is_torn = drops_past;
    journal_begin_segment(&own->journal, own->calls, own->calls, run.now += 10);
    carryover_list(own->carryover, write_held, &own->journal);
}

static void describe(enum function_id id, int64_t slot, int peer, int tag, struct message message)
{
    bool sends = id == FN_Isend || id == FN_Bsend;
    int64_t request = id == FN_Isend || id == FN_Irecv ? H_FIRST_MADE + slot : H_NULL;
    begin(id);
    call_set(&call, F_BUF, (slot + 1) * 16 * ROOM);
    call_set(&call, F_COUNT, sends ? message.bytes : ROOM);
    call_set(&call, F_DATATYPE, H_BYTE);
    call_set(&call, sends ? F_DEST : F_SOURCE, peer);
    call_set(&call, F_TAG, tag);
    call_set(&call, F_COMM, H_COMM_WORLD);
    call_set(&call, F_NEWREQUEST, request);
    if (sends || message.hash)
        *array_push(&call.events) =
            (struct event){sends ? EVENT_SEND : EVENT_RECEIVE,
                           {{request, H_COMM_WORLD, peer, tag, message.bytes, message.hash}}};
}

static void post(int rank, int slot, bool sends, int peer, int tag)
{
    struct message message = {1 + draw(ROOM), sends ? run.now : 0};
    __auto_type channel = sends ? &run.channels[rank][peer][tag] : &run.channels[peer][rank][tag];
    run.ranks[rank].requests[slot] =
        (struct simulated_request){true, sends, peer, tag, sends ? 0 : channel->posted++};
    if (sends)
        *array_push(&channel->sent) = message;
    describe(sends ? FN_Isend : FN_Irecv, slot, peer, tag, message);
    finish(rank, true);
}

static bool try_to_complete(int rank, int slot)
{
    struct simulated_request *request = &run.ranks[rank].requests[slot];
    __auto_type channel = &run.channels[request->peer][rank][request->tag];
    if (!request->is_active || (!request->sends && request->place >= channel->sent.count))
        return !request->is_active;
    begin(FN_Wait);
    call_set(&call, F_REQUEST, H_FIRST_MADE + slot);
    struct event *event =
        call_add_event(&call, request->sends ? EVENT_SEND_DONE : EVENT_RECEIVE, H_FIRST_MADE + slot);
    if (!request->sends) {
        struct message message = channel->sent.items[request->place];
        *event = (struct event){
            EVENT_RECEIVE,
            {{event->request, H_COMM_WORLD, request->peer, request->tag, message.bytes, message.hash}}};
    }
    finish(rank, true);
    request->is_active = false;
    return true;
}

static void make_move(int rank)
{
    int slot = (int)draw(draw(8) ? 4 : REQUESTS), peer = (int)draw(RANKS), tag = (int)draw(run.tags);
    bool is_owed = run.channels[peer][rank][tag].posted < run.channels[peer][rank][tag].sent.count;
    if (run.ranks[rank].requests[slot].is_active)
        try_to_complete(rank, slot);
    else if (is_owed || slot > REQUESTS / 2)
        post(rank, slot, false, peer, tag);
    else if (run.channels[rank][peer][tag].sent.count < run.channels[rank][peer][tag].posted + 3)
        post(rank, slot, true, peer, tag);
}

static void drain_channel(int from, int to, int tag)
{
    __auto_type channel = &run.channels[from][to][tag];
    for (struct message message; channel->sent.count < channel->posted; finish(from, true)) {
        message = *array_push(&channel->sent) = (struct message){1 + draw(ROOM), run.now};
        describe(FN_Bsend, REQUESTS, to, tag, message);
    }
    for (; channel->posted < channel->sent.count; finish(to, true))
        describe(FN_Recv, REQUESTS, from, tag, channel->sent.items[channel->posted++]);
}

static void start_run(void)
{
    folder = folder_create_temporary("unit");
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder),
                *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder), *names = NULL;
    assert_true(folder_create(journals) && file_replace(anchor, UNSEALED_ANCHOR, strlen(UNSEALED_ANCHOR)));
    record_list preamble = {0};
    for (int id = 0; id < FUNCTION_COUNT; id++)
        text_append(&names, "%s ", function_table[id].name);
    record_list_add_property(&preamble, JOURNAL_FUNCTIONS, names);
    run = (struct simulation){.now = 1000000, .tags = 1 + (int)draw(draw(2) ? 3 : MOST_TAGS - 2)};
    for (int rank = 0; rank < RANKS; rank++) {
        struct journal_header header = {.rank = rank, .ranks = RANKS, .clock = {0, 1000, UINT64_C(1) << 32}};
        assert_true(journal_create(&run.ranks[rank].journal, journals, header, &preamble));
        run.ranks[rank].carryover = carryover_new();
        begin(FN_Init);
        finish(rank, true);
    }
    free(preamble.items);
}

enum ending { ENDS_WELL, ENDS_CORRUPT, ENDS_DEADLOCKED };

static void end_rank(int rank, enum ending ending)
{
    int next = (rank + 1) % RANKS, previous = (rank + RANKS - 1) % RANKS;
    for (int slot = 0; slot < REQUESTS; slot++)
        assert_true(try_to_complete(rank, slot));
    if (ending != ENDS_DEADLOCKED) {
        describe(FN_Bsend, REQUESTS, next, LAST_TAG, (struct message){8, 1});
        finish(rank, true);
    }
    describe(FN_Recv, REQUESTS, previous, LAST_TAG,
             (struct message){8, ending == ENDS_DEADLOCKED ? 0
                                 : ending == ENDS_CORRUPT  ? 2
                                                           : 1});
    finish(rank, ending != ENDS_DEADLOCKED);
    begin(FN_Finalize);
    if (ending != ENDS_DEADLOCKED)
        finish(rank, true);
    run.ranks[rank].journal.header->heartbeat = run.now + 1000000;
    journal_close(&run.ranks[rank].journal);
    carryover_free(run.ranks[rank].carryover);
}

static void simulate(enum ending ending, int moves)
{
    start_run();
    /* With two tags in flight throughout, the sums of tags never show the pairs. */
    for (int i = 0, count = draw(3) ? 0 : 2 * RANKS; i < count; i++) {
        post(i % RANKS, 0, true, (i + 1) % RANKS, MOST_TAGS - 1 - i / RANKS);
        try_to_complete(i % RANKS, 0);
    }
    for (int move = 0; move < moves; move++) {
        int rank = (int)draw(RANKS);
        make_move(rank);
        if (move < MOVES && !draw(200))
            take_snapshot(rank, draw(2));
    }
    for (int i = 0; i < RANKS * RANKS * MOST_TAGS; i++)
        drain_channel(i % RANKS, i / RANKS % RANKS, i / RANKS / RANKS);
    for (int rank = 0; rank < RANKS; rank++)
        end_rank(rank, ending);
    for (int i = 0; i < RANKS * RANKS * MOST_TAGS; i++)
        free(run.channels[i % RANKS][i / RANKS % RANKS][i / RANKS / RANKS].sent.items);
}

/* The sends here really do complete before their receives are posted. */
static void expect_only(int64_t last, enum verdict verdict, const char *kind)
{
    struct trace *trace = trace_open_end(folder, last);
    struct diagnosis diagnosis;
    assert_non_null(trace);
    assert_true(diagnose(trace, trace, &diagnosis));
    array_each (finding, &diagnosis.findings)
        if (strcmp((*finding)->kind, "needs-buffering") != 0) {
            assert_string_equal((*finding)->kind, kind);
            assert_true((*finding)->place.function->id == FN_Recv && (*finding)->count <= RANKS);
        }
    assert_int_equal(diagnosis_verdict(&diagnosis), verdict);
    diagnosis_release(&diagnosis);
    trace_close(trace);
}

static void try_seeds(enum ending ending, enum verdict verdict, const char *kind)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        /* A long one is surveyed only near its beginning. */
        simulate(ending, seed % 40 == 3 || seed % 40 == 6 ? 60 * MOVES : MOVES);
        expect_only(seed % 3 ? 0 : 4 + draw(MOVES / RANKS), verdict, kind);
        folder_remove(folder);
        free(folder);
    }
    call_release(&call);
}

TEST(a_cut_invents_no_finding)
{
    try_seeds(ENDS_WELL, VERDICT_CLEAN, "none");
}

TEST(damage_after_the_cut_is_found)
{
    try_seeds(ENDS_CORRUPT, VERDICT_WRONG_ANSWER, "corrupt-message");
}

TEST(a_deadlock_stays_one)
{
    try_seeds(ENDS_DEADLOCKED, VERDICT_HANG, "deadlock");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_invents_no_finding),
        cmocka_unit_test(damage_after_the_cut_is_found),
        cmocka_unit_test(a_deadlock_stays_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
