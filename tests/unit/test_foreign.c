/* Archives in the shape that Score-P and EZTrace give them, written with libotf2 and read back as calls. */
#include "format/archive/schema.h"
#include "format/check/diagnosis.h"
#include "format/support/files.h"
#include "tests/unit/refusals.h"
#include "tests/unit/unit.h"

enum { RANKS = 4, THREAD = RANKS, GPU, LOCATIONS }; /* the last two belong to rank 0 */
enum { TICKS = 2000000000, FIRST_TICK = 1000000, SKEW = 500000 };
enum { OTHER_PARADIGM, WORLD, SELF, ODD, EVEN, ODD_AGAIN, BRIDGE };
enum { SOLVE = FUNCTION_COUNT, EZTRACE };

static char *folder;
static OTF2_Archive *archive;
static OTF2_EvtWriter *writers[LOCATIONS];
static OTF2_TimeStamp now;
static struct trace *trace;

/* Rank 1's clock is ahead. */
#define AT(who) writers[who], NULL, (now += 2) + ((who) == 1 ? SKEW : 0)
#define RECORD(who, name, ...) OTF2_EvtWriter_##name(AT(who), __VA_ARGS__)
#define CALL(who, name, ...) (RECORD(who, Enter, FN_##name), __VA_ARGS__, RECORD(who, Leave, FN_##name))
#define BARE(who, name) CALL(who, name, (void)0)
#define SEND(who, peer, comm, bytes) CALL(who, Send, RECORD(who, MpiSend, peer, comm, 0, bytes))
#define RECV(who, peer, comm, bytes) CALL(who, Recv, RECORD(who, MpiRecv, peer, comm, 0, bytes))
#define COLLECTIVE(who, name, operation, ...)                                                                \
    CALL(who, name, RECORD(who, MpiCollectiveEnd, OTF2_COLLECTIVE_OP_##operation, __VA_ARGS__))
#define NO_ROOT OTF2_COLLECTIVE_ROOT_NONE

static OTF2_FlushType flush(void *context, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                            bool last)
{
    (void)context, (void)type, (void)location, (void)caller, (void)last;
    return OTF2_FLUSH;
}

static int clean_up(__attribute__((unused)) void **state)
{
    trace_close(trace);
    if (folder)
        folder_remove(folder);
    free(folder);
    trace = NULL;
    folder = NULL;
    return 0;
}

static void begin(void)
{
    static const OTF2_FlushCallbacks flushing = {flush, NULL};
    clean_up(NULL);
    folder = folder_create_temporary("foreign");
    archive = OTF2_Archive_Open(folder, "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    for (int who = 0; who < LOCATIONS; who++)
        writers[who] = OTF2_Archive_GetEvtWriter(archive, (uint64_t)who);
    now = FIRST_TICK;
}

static OTF2_StringRef string(OTF2_GlobalDefWriter *writer, const char *text)
{
    static OTF2_StringRef count;
    OTF2_GlobalDefWriter_WriteString(writer, count, text);
    return count++;
}

static void define_region(OTF2_GlobalDefWriter *writer, uint32_t ref, const char *name,
                          OTF2_Paradigm paradigm)
{
    OTF2_StringRef text = string(writer, name);
    OTF2_GlobalDefWriter_WriteRegion(writer, ref, text, text, text, OTF2_REGION_ROLE_FUNCTION, paradigm,
                                     OTF2_REGION_FLAG_NONE, string(writer, "/src/solver.c"), 12, 40);
}

static void define_comm(OTF2_GlobalDefWriter *writer, uint32_t ref, const char *name, OTF2_GroupType type,
                        uint32_t size, const uint64_t *members)
{
    OTF2_StringRef text = string(writer, name);
    OTF2_GlobalDefWriter_WriteGroup(writer, ref + 1, text, type,
                                    ref == OTHER_PARADIGM ? OTF2_PARADIGM_OPENMP : OTF2_PARADIGM_MPI, 0, size,
                                    members);
    OTF2_GlobalDefWriter_WriteComm(writer, ref, text, ref + 1, OTF2_UNDEFINED_COMM, 0);
}

static void define_comms(OTF2_GlobalDefWriter *writer)
{
    static const uint64_t all[] = {0, 1, 2, 3}, odd[] = {3, 1}, even[] = {0, 2};
    OTF2_GlobalDefWriter_WriteGroup(writer, 0, 0, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, 0, RANKS,
                                    all);
    define_comm(writer, OTHER_PARADIGM, "team", OTF2_GROUP_TYPE_COMM_GROUP, RANKS, all);
    define_comm(writer, WORLD, "MPI_COMM_WORLD", OTF2_GROUP_TYPE_COMM_GROUP, RANKS, all);
    define_comm(writer, SELF, "MPI_COMM_SELF", OTF2_GROUP_TYPE_COMM_SELF, 0, NULL);
    define_comm(writer, ODD, "", OTF2_GROUP_TYPE_COMM_GROUP, 2, odd);
    define_comm(writer, EVEN, "", OTF2_GROUP_TYPE_COMM_GROUP, 2, even);
    define_comm(writer, ODD_AGAIN, "", OTF2_GROUP_TYPE_COMM_GROUP, 2, odd);
    OTF2_GlobalDefWriter_WriteInterComm(writer, BRIDGE, 0, ODD + 1, EVEN + 1, WORLD, 0);
}

static void define_locations(OTF2_GlobalDefWriter *writer)
{
    OTF2_Archive_OpenDefFiles(archive);
    for (uint32_t who = 0; who < LOCATIONS; who++) {
        uint64_t events;
        OTF2_EvtWriter_GetNumberOfEvents(writers[who], &events);
        OTF2_Archive_CloseEvtWriter(archive, writers[who]);
        OTF2_DefWriter *local = OTF2_Archive_GetDefWriter(archive, who);
        OTF2_DefWriter_WriteClockOffset(local, 0, who == 1 ? -SKEW : 0, 0);
        OTF2_DefWriter_WriteClockOffset(local, TICKS, who == 1 ? -SKEW : 0, 0);
        OTF2_Archive_CloseDefWriter(archive, local);
        if (who < RANKS)
            OTF2_GlobalDefWriter_WriteLocationGroup(writer, who, 0, OTF2_LOCATION_GROUP_TYPE_PROCESS,
                                                    1 + who / 2, OTF2_UNDEFINED_LOCATION_GROUP);
        OTF2_GlobalDefWriter_WriteLocation(writer, who, 0,
                                           who == GPU ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM
                                                      : OTF2_LOCATION_TYPE_CPU_THREAD,
                                           events, who < RANKS ? who : 0);
    }
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_CloseDefFiles(archive);
}

static void finish(bool as_eztrace)
{
    static const char *const nodes[] = {"machine", "a", "b"};
    OTF2_GlobalDefWriter *writer = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_Archive_SetCreator(archive, as_eztrace ? "" : "Score-P 8.4");
    OTF2_GlobalDefWriter_WriteClockProperties(writer, TICKS, FIRST_TICK, now - FIRST_TICK,
                                              OTF2_UNDEFINED_TIMESTAMP);
    for (uint32_t i = 0; i < LENGTH_OF(nodes); i++)
        OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, i, string(writer, nodes[i]), 0,
                                                 i ? 0 : OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    define_locations(writer);
    for (uint32_t id = 0; id < FUNCTION_COUNT; id++)
        if (id <= FN_Cart_create || function_table[id].family == FAMILY_PUT)
            define_region(writer, id, function_table[id].name, OTF2_PARADIGM_MPI);
    define_region(writer, SOLVE, "solve", OTF2_PARADIGM_COMPILER);
    if (as_eztrace)
        define_region(writer, EZTRACE, "EZTrace finalize", OTF2_PARADIGM_USER);
    define_comms(writer);
    assert_int_equal(OTF2_Archive_Close(archive), OTF2_SUCCESS);
}

/* Opens what has been written, and expects that one finding in it, or none. */
static void expect_finding(bool as_eztrace, const char *kind)
{
    struct diagnosis diagnosis = {0};
    finish(as_eztrace);
    trace = trace_open(folder);
    assert_string_equal(trace && diagnose(trace, trace, &diagnosis) ? "" : error_message(), "");
    assert_int_equal(diagnosis_verdict(&diagnosis), VERDICT_CLEAN);
    assert_string_equal(diagnosis.findings.count ? diagnosis.findings.items[0]->kind : "none", kind);
    assert_in_range(diagnosis.findings.count, 0, 1);
    diagnosis_release(&diagnosis);
}

static void expect_clean(void)
{
    expect_finding(false, "none");
}

/* A rank's calls, with a question mark for each that a replay leaves out and a dash for each that it can do
 * without. */
static void expect_calls(int rank, const char *wanted)
{
    SCOPED char *names = NULL;
    struct rank_reader *reader = rank_reader_open(trace, rank);
    for (const struct call *call; (call = rank_reader_next(reader));) {
        enum family family = call->function->family;
        text_append(&names, "%s%s%s", names ? " " : "", call->function->name + strlen("MPI_"),
                    family == FAMILY_OMITTED ? "?"
                    : family == FAMILY_LOCAL ? "-"
                                             : "");
    }
    assert_true(rank_reader_close(reader));
    assert_string_equal(names, wanted);
}

/* A rank's n-th call of a function, from 0. Valid until the next is asked for. */
static const struct call *find(int rank, enum function_id id, int n)
{
    static struct call found;
    struct rank_reader *reader = rank_reader_open(trace, rank);
    const struct call *call;
    while ((call = rank_reader_next(reader)) && (call->function->id != id || n--))
        ;
    assert_non_null(call);
    if (call)
        call_copy(&found, call);
    rank_reader_close(reader);
    return &found;
}

static int64_t field(int rank, enum function_id id, int n, enum field_id which)
{
    return find(rank, id, n)->values[which];
}

static void expect_list(int rank, enum function_id id, int n, enum field_id which, const int64_t *wanted)
{
    struct list list = call_list(find(rank, id, n), which);
    assert_int_equal(list.length, RANKS);
    assert_memory_equal(list.items, wanted, RANKS * sizeof *wanted);
}

TEST(definitions_times_and_sites)
{
    begin();
    BARE(0, Init);
    RECORD(1, Enter, SOLVE);
    SEND(1, 0, WORLD, 24);
    RECORD(1, Leave, SOLVE);
    RECV(0, 1, WORLD, 24);
    BARE(0, Send); /* to MPI_PROC_NULL */
    BARE(0, Finalize);
    SEND(GPU, 2, WORLD, 8);
    expect_clean();
    assert_string_equal(trace->tool, "Score-P 8.4");
    assert_non_null(strstr(trace->lacks, "payload hashes"));
    assert_null(trace->derive_calls);
    assert_int_equal(trace->calls, 11);
    assert_string_equal(trace->nodes.items[trace->processes[2].node], "b");
    expect_calls(0, "Init Recv Send- Finalize");
    expect_calls(1, "Init Send Finalize");
    expect_calls(2, "Init Finalize");
    const struct call *send = find(1, FN_Send, 0);
    assert_int_equal(send->entered, 4);
    assert_int_equal(send->left, 6);
    assert_int_equal(send->values[F_COUNT], 24);
    assert_int_equal(send->values[F_DATATYPE], H_BYTE);
    assert_string_equal(trace_site(trace, send->values[F_SITE])->function, "solve");
    assert_string_equal(trace_site(trace, send->values[F_SITE])->place, "solver.c:12");
}

TEST(requests_have_small_handles_and_memory_of_their_own)
{
    begin();
    for (uint64_t id = 1000; id < 1100; id += 2) {
        for (int rank = 0; rank < 2; rank++) {
            uint32_t peer = !rank;
            CALL(rank, Irecv, RECORD(rank, MpiIrecvRequest, id));
            CALL(rank, Isend, RECORD(rank, MpiIsend, peer, WORLD, 7, id, id + 1));
            CALL(rank, Waitall, RECORD(rank, MpiIsendComplete, id + 1),
                 RECORD(rank, MpiIrecv, peer, WORLD, 7, id, id));
        }
    }
    expect_clean();
    const struct call *receive = find(0, FN_Irecv, 49);
    assert_in_range(receive->values[F_NEWREQUEST], H_FIRST_MADE, H_FIRST_MADE + 1);
    assert_int_equal(receive->values[F_COUNT], 1098);
    assert_int_equal(receive->values[F_SOURCE], 1);
    assert_int_equal(receive->values[F_TAG], 7);
    int64_t address = receive->values[F_BUF];
    assert_true(llabs(address - field(0, FN_Isend, 49, F_BUF)) >= 1098);
    assert_int_equal(field(0, FN_Waitall, 49, F_N), 2);
}

TEST(other_ways_to_send_and_to_complete)
{
    begin();
    BARE(0, Send_init);
    CALL(0, Start, RECORD(0, MpiIsend, 1, WORLD, 0, 8, 1));
    for (int i = 0; i < 5; i++)
        CALL(0, Test, RECORD(0, MpiRequestTest, 1));
    CALL(0, Test, RECORD(0, MpiIsendComplete, 1));
    CALL(0, Irecv, RECORD(0, MpiIrecvRequest, 2));
    CALL(0, Wait, RECORD(0, MpiRequestCancelled, 2));
    CALL(0, Isend, RECORD(0, MpiIsend, 1, WORLD, 0, 8, 3));
    CALL(0, Request_free, RECORD(0, MpiIsendComplete, 3));
    CALL(0, Bsend, RECORD(0, MpiSend, 1, WORLD, 0, 8));
    SEND(0, 1, WORLD, UINT64_C(3) << 30);
    for (int i = 0; i < 4; i++)
        RECV(1, 0, WORLD, i < 3 ? 8 : UINT64_C(3) << 30);
    CALL(2, Sendrecv, RECORD(2, MpiSend, 0, SELF, 0, 8), RECORD(2, MpiRecv, 0, SELF, 0, 8));
    expect_clean();
    expect_calls(0, "Init Buffer_attach Send_init- Isend Test- Test Irecv- Wait- Isend Request_free Bsend "
                    "Send_c Finalize");
    assert_int_equal(call_weight(find(0, FN_Test, 0)), 5);
    expect_calls(2, "Init Sendrecv Finalize");
}

TEST(regular_collectives_have_their_blocks)
{
    begin();
    for (int rank = 0; rank < RANKS; rank++) {
        uint64_t own = (uint64_t)rank, is_root = rank == 2;
        COLLECTIVE(rank, Bcast, BCAST, WORLD, 2, is_root * 40, 10);
        COLLECTIVE(rank, Gather, GATHER, WORLD, 2, !is_root * 12, is_root * 36); /* in place */
        COLLECTIVE(rank, Scatter, SCATTER, WORLD, 2, is_root * 20, 5);
        COLLECTIVE(rank, Allreduce, ALLREDUCE, WORLD, NO_ROOT, 32, 32);
        COLLECTIVE(rank, Allreduce, ALLREDUCE, WORLD, NO_ROOT, 24, 24); /* in place */
        COLLECTIVE(rank, Scan, SCAN, WORLD, NO_ROOT, (4 - own) * 6, (own + 1) * 6);
        COLLECTIVE(rank, Exscan, EXSCAN, WORLD, NO_ROOT, (3 - own) * 7, own * 7);
        CALL(rank, Ialltoall, RECORD(rank, NonBlockingCollectiveRequest, 1));
        CALL(rank, Wait,
             RECORD(rank, NonBlockingCollectiveComplete, OTF2_COLLECTIVE_OP_ALLTOALL, WORLD, NO_ROOT, 64, 64,
                    1));
    }
    expect_clean();
    for (int rank = 0; rank < RANKS; rank++) {
        assert_int_equal(field(rank, FN_Bcast, 0, F_COUNT), 10);
        assert_int_equal(field(rank, FN_Gather, 0, F_SENDCOUNT), 12);
        assert_int_equal(field(rank, FN_Scatter, 0, F_RECVCOUNT), 5);
        assert_int_equal(field(rank, FN_Allreduce, 0, F_COUNT), 8);
        assert_int_equal(field(rank, FN_Allreduce, 1, F_COUNT), 8);
        assert_int_equal(field(rank, FN_Scan, 0, F_COUNT), 6);
        assert_int_equal(field(rank, FN_Exscan, 0, F_COUNT), 7);
        assert_int_equal(field(rank, FN_Ialltoall, 0, F_SENDCOUNT), 16);
    }
}

TEST(varying_collectives_have_their_blocks)
{
    static const int64_t blocks[] = {10, 20, 30, 40};
    begin();
    for (int rank = 0; rank < RANKS; rank++) {
        uint64_t own = (uint64_t)blocks[rank];
        COLLECTIVE(rank, Gatherv, GATHERV, WORLD, 1, own, rank == 1 ? 100 : 0);
        COLLECTIVE(rank, Scatterv, SCATTERV, WORLD, 1, rank == 1 ? 100 : 0, own);
        COLLECTIVE(rank, Allgatherv, ALLGATHERV, WORLD, NO_ROOT, 4 * own, 100);
        COLLECTIVE(rank, Allgatherv, ALLGATHERV, WORLD, NO_ROOT, 3 * own, 100 - own);
        COLLECTIVE(rank, Reduce_scatter, REDUCE_SCATTER, WORLD, NO_ROOT, 100, 4 * own);
        COLLECTIVE(rank, Reduce_scatter, REDUCE_SCATTER, WORLD, NO_ROOT, 100 - own, 3 * own);
        COLLECTIVE(rank, Alltoallv, ALLTOALLV, WORLD, NO_ROOT, 4 * own, 100);
        COLLECTIVE(rank, Alltoallw, ALLTOALLW, WORLD, NO_ROOT, own / 10, 5 - own / 10);
    }
    expect_clean();
    expect_list(1, FN_Gatherv, 0, F_RECVCOUNTS, blocks);
    expect_list(1, FN_Scatterv, 0, F_SENDCOUNTS, blocks);
    for (int n = 0; n < 2; n++) {
        expect_list(3, FN_Allgatherv, n, F_RECVCOUNTS, blocks);
        expect_list(3, FN_Reduce_scatter, n, F_RECVCOUNTS, blocks);
    }
    expect_list(2, FN_Alltoallv, 0, F_RECVCOUNTS, blocks);
    expect_list(2, FN_Alltoallv, 0, F_SENDCOUNTS, (int64_t[]){30, 30, 30, 30});
}

TEST(communicators_come_out_of_few_splits)
{
    begin();
    for (int rank = 0; rank < RANKS; rank++) {
        COLLECTIVE(rank, Comm_split, CREATE_HANDLE, WORLD, NO_ROOT, 0, 0);
        COLLECTIVE(rank, Barrier, BARRIER, rank % 2 ? ODD : EVEN, NO_ROOT, 0, 0);
    }
    SEND(3, 1, ODD_AGAIN, 8);
    RECV(1, 0, ODD_AGAIN, 8);
    expect_clean();
    expect_calls(3, "Init Comm_split Comm_split- Barrier Send Finalize");
    int64_t comm = field(3, FN_Comm_split, 0, F_NEWCOMM);
    assert_int_equal(field(1, FN_Recv, 0, F_COMM), comm);
    assert_int_equal(trace_comm(trace, comm)->members[0], 3);
    assert_int_equal(field(1, FN_Comm_split, 0, F_KEY), 1);
}

TEST(communicators_in_use_together_stay_apart)
{
    begin();
    CALL(3, Isend, RECORD(3, MpiIsend, 1, ODD, 0, 8, 1));
    SEND(3, 1, ODD_AGAIN, 16);
    RECV(1, 0, ODD_AGAIN, 16);
    RECV(1, 0, ODD, 8);
    expect_clean();
    expect_calls(3, "Init Comm_split Comm_split Isend Send Waitall Finalize");
    assert_int_equal(field(1, FN_Recv, 0, F_COUNT), 16);
}

TEST(what_cannot_be_replayed_is_named)
{
    begin();
    BARE(0, Put);
    BARE(0, Iallreduce);
    SEND(0, 0, BRIDGE, 8);
    RECV(0, 1, WORLD, 8);
    COLLECTIVE(0, Barrier, BARRIER, WORLD, NO_ROOT, 0, 0);
    RECORD(1, MeasurementOnOff, OTF2_MEASUREMENT_OFF);
    expect_clean();
    expect_calls(0, "Init Put? Iallreduce? Send? Recv? Barrier? Finalize");
    assert_non_null(strstr(trace->lacks, "MPI_Iallreduce"));
}

TEST(threads_are_put_in_one_order)
{
    begin();
    RECORD(0, Enter, FN_Recv);
    SEND(THREAD, 1, WORLD, 8);
    RECV(1, 0, WORLD, 8);
    SEND(1, 0, WORLD, 8);
    RECORD(0, MpiRecv, 1, WORLD, 0, 8);
    RECORD(0, Leave, FN_Recv);
    expect_clean();
    expect_calls(0, "Init Send Recv Finalize");
}

TEST(whole_records_still_show_faults)
{
    begin();
    for (int rank = 0; rank < 2; rank++) {
        SEND(rank, !rank, WORLD, 8);
        RECV(rank, !rank, WORLD, 8);
    }
    expect_finding(false, "needs-buffering");
    begin();
    SEND(0, 1, WORLD, 8);
    expect_finding(false, "unmatched-message");
}

/* With wildcards on rank 0, this needs no buffering. */
TEST(a_race_is_no_finding)
{
    begin();
    SEND(2, 0, WORLD, 8);
    SEND(2, 1, WORLD, 8);
    RECV(1, 2, WORLD, 8);
    SEND(1, 0, WORLD, 8);
    RECV(0, 1, WORLD, 8);
    RECV(0, 2, WORLD, 8);
    expect_clean();
}

static void write_any_call(int rank)
{
    uint32_t peer = (uint32_t)draw(RANKS), tag = (uint32_t)draw(2);
    uint64_t bytes = (uint64_t)draw(50), request = (uint64_t)draw(4);
    OTF2_CollectiveOp operation = (OTF2_CollectiveOp)draw(OTF2_COLLECTIVE_OP_CREATE_HANDLE);
    switch (draw(9)) {
    case 0:
        CALL(rank, Send, RECORD(rank, MpiSend, peer, WORLD, tag, bytes));
        break;
    case 1:
        CALL(rank, Isend, RECORD(rank, MpiIsend, peer, WORLD, tag, bytes, request));
        break;
    case 2:
        CALL(rank, Recv, RECORD(rank, MpiRecv, peer, WORLD, tag, bytes));
        break;
    case 3:
        CALL(rank, Irecv, RECORD(rank, MpiIrecvRequest, request));
        break;
    case 4:
        CALL(rank, Waitsome, RECORD(rank, MpiIrecv, peer, WORLD, tag, bytes, request));
        break;
    case 5:
        CALL(rank, Sendrecv, RECORD(rank, MpiSend, peer, WORLD, tag, bytes),
             RECORD(rank, MpiRecv, 0, SELF, tag, bytes));
        break;
    case 6:
        BARE(rank, Waitall);
        break;
    case 7:
        BARE(rank, Testany);
        break;
    default:
        for (int member = 0; member < RANKS; member++)
            RECORD(member, MpiCollectiveEnd, operation, WORLD, peer, (uint64_t)draw(99), (uint64_t)draw(99));
    }
}

/* Calls that fit together in no way stand for a trace with any number of gaps. */
TEST(no_gap_makes_a_finding)
{
    for (int round = 0; round < 60; round++) {
        begin();
        RECORD(0, MeasurementOnOff, OTF2_MEASUREMENT_ON);
        for (int i = 0; i < 200; i++)
            write_any_call((int)draw(RANKS));
        expect_finding(round % 2, "none");
    }
}

static void expect_refusal(const char *reason)
{
    assert_null(trace_open(folder));
    assert_non_null(strstr(error_message(), reason));
}

TEST(records_that_make_no_sense_are_damage)
{
    begin();
    SEND(0, RANKS, WORLD, 8);
    finish(false);
    expect_refusal("MPI_Send of rank 0");
    begin();
    SEND(0, 0, ODD, 8);
    finish(false);
    expect_refusal("MPI_Send of rank 0");
    begin();
    SEND(2, 0, BRIDGE + 1, 8);
    finish(false);
    expect_refusal("2.evt is damaged");
    begin();
    SEND(3, 0, WORLD, UINT64_MAX);
    finish(false);
    expect_refusal("3.evt is damaged");
}

TEST(damaged_files_are_refused_or_read)
{
    static const char *const names[] = {"traces.otf2", "traces.def", "traces/1.def", "traces/1.evt"};
    int refused = 0;
    begin();
    for (int i = 0; i < 100; i++)
        write_any_call((int)draw(RANKS));
    finish(false);
    for (int round = 0; round < 400; round++) {
        size_t size;
        struct diagnosis diagnosis;
        SCOPED char *path = text_format("%s/%s", folder, names[round % 4]), *whole = file_read(path, &size);
        SCOPED char *damaged = memory_copy(whole, size);
        size_t at = (size_t)draw((int64_t)size);
        damaged[at] = (char)draw(256);
        bool is_cut = round % 4 && !draw(4);
        assert_true(file_replace(path, damaged, is_cut ? at : size));
        trace = trace_open(folder);
        assert_false(is_cut && trace);
        refused += !trace;
        if (trace) {
            assert_true(diagnose(trace, trace, &diagnosis));
            diagnosis_release(&diagnosis);
        }
        trace_close(trace);
        trace = NULL;
        assert_true(file_replace(path, whole, size));
    }
    assert_in_range(refused, 100, 399);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(definitions_times_and_sites),
        cmocka_unit_test(requests_have_small_handles_and_memory_of_their_own),
        cmocka_unit_test(other_ways_to_send_and_to_complete),
        cmocka_unit_test(regular_collectives_have_their_blocks),
        cmocka_unit_test(varying_collectives_have_their_blocks),
        cmocka_unit_test(communicators_come_out_of_few_splits),
        cmocka_unit_test(communicators_in_use_together_stay_apart),
        cmocka_unit_test(what_cannot_be_replayed_is_named),
        cmocka_unit_test(threads_are_put_in_one_order),
        cmocka_unit_test(whole_records_still_show_faults),
        cmocka_unit_test(a_race_is_no_finding),
        cmocka_unit_test(no_gap_makes_a_finding),
        cmocka_unit_test(records_that_make_no_sense_are_damage),
        cmocka_unit_test(damaged_files_are_refused_or_read),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
