/* Whatever happens to a file of a trace, the reading is the same, is marked as partial, or fails and names
 * it. */
#include "tests/unit/refusals.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/archive/properties.h"
#include "format/archive/roster.h"
#include "format/archive/schema.h"
#include "format/archive/seal.h"
#include "format/archive/write.h"
#include "format/check/diagnosis.h"
#include "format/journal/reader.h"
#include "format/journal/writer.h"
#include "format/support/files.h"

enum { RANKS = 2, MESSAGES = 12, FLIPS = 60, CUTS = 8, NOBODY = 65534 };
#define FIRST_HASH INT64_C(0x1234567890abcd00)

static char *top, *folder;
static struct call call;
static int64_t now;

struct stored_file {
    char *name, *bytes;
    size_t size;
};

static ARRAY(struct stored_file) files;

static void write_call(struct journal_writer *journal, int rank, int64_t message, bool returns)
{
    call_reset(&call, &function_table[rank ? FN_Recv : FN_Send]);
    call_set(&call, F_BUF, 4096);
    call_set(&call, F_COUNT, 8);
    call_set(&call, F_DATATYPE, H_BYTE);
    call_set(&call, F_COMM, H_COMM_WORLD);
    call_set(&call, F_DEST, !rank);
    struct event event = {.kind = rank ? EVENT_RECEIVE : EVENT_SEND,
                          .comm = H_COMM_WORLD,
                          .peer = !rank,
                          .bytes = 8,
                          .hash = FIRST_HASH + message};
    if (!rank)
        *array_push(&call.events) = event;
    journal_write(journal, RECORD_ENTER, &call, (struct call_part){0}, now += 10);
    struct call_part results = {call.present_count, call.events.count};
    if (rank)
        *array_push(&call.events) = event;
    if (returns)
        journal_write(journal, RECORD_LEAVE, &call, results, now += 10);
}

static void write_crash(int rank)
{
    SCOPED char *path = seal_side_file(folder, rank, SIDE_EVIDENCE);
    record_list records = {0};
    record_list_add_property(&records, PROPERTY_ENDING, ENDING_SIGNAL);
    record_list_add_property(&records, PROPERTY_SIGNAL, "11");
    record_list_add_property(&records, PROPERTY_IN_CALL, "1");
    record_list_add_check(&records);
    assert_true(file_replace(path, records.items, records.count));
    free(records.items);
}

static void create_journal(struct journal_writer *journal, int rank, uint64_t run)
{
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder), *names = NULL,
                *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder);
    record_list preamble = {0};
    for (int id = 0; id <= MAX(FN_Send, FN_Recv); id++)
        text_append(&names, "%s ", function_table[id].name);
    record_list_add_property(&preamble, JOURNAL_FUNCTIONS, names);
    record_list_add_property(&preamble, PROPERTY_HOST, "node7");
    struct journal_header header = {
        .rank = rank, .ranks = RANKS, .clock = {0, 1000, UINT64_C(1) << 32}, .run = run};
    assert_true(folder_create(journals) && file_replace(anchor, UNSEALED_ANCHOR, strlen(UNSEALED_ANCHOR)) &&
                journal_create(journal, journals, header, &preamble));
    roster_sign(journals, rank);
    free(preamble.items);
}

/* Rank 0 sends, and rank 1 crashes in its last receive. If rank 0 is killed, nothing settles its window. */
static void record_run(int64_t messages, uint64_t run, bool is_killed)
{
    folder_remove(folder);
    for (int rank = 0; rank < RANKS; rank++) {
        struct journal_writer journal;
        now = rank;
        create_journal(&journal, rank, run);
        for (int64_t message = 0; message < messages; message++) {
            if (message == messages / 3 || message == messages - MESSAGES / 2)
                journal_begin_segment(&journal, message, message, now);
            write_call(&journal, rank, message + (int64_t)run, !rank || message + 1 < messages);
        }
        journal.header->heartbeat = now + 1000;
        journal.left_evidence = rank == 1;
        if (is_killed && !rank) {
            ring_free(journal.ring);
            journal_abandon(&journal);
        }
        journal_close(&journal);
    }
    write_crash(1);
}

struct reading {
    bool succeeded, is_partial, is_corrupt;
    enum verdict verdict;
    enum blame blame;
    uint64_t digest; /* of all that was read */
};

static bool digest_call(void *context, struct call *read)
{
    uint64_t *digest = context;
    *digest = hash_words((int64_t)*digest, read->function->id, read->entered, read->left,
                         (int64_t)hash_bytes(read->values, sizeof read->values));
    array_each (event, &read->events)
        *digest = hash_words((int64_t)*digest, (int64_t)hash_bytes(event->words, sizeof event->words));
    return true;
}

static struct reading read_trace(const char *path)
{
    struct reading reading = {0};
    struct diagnosis diagnosis;
    error_set("no error");
    struct trace *trace = trace_open(path);
    if (trace && trace_read_calls(trace, digest_call, &reading.digest) &&
        diagnose(trace, trace, &diagnosis)) {
        reading.succeeded = true;
        reading.verdict = diagnosis_verdict(&diagnosis);
        reading.blame = diagnosis.failures.count ? diagnosis.failures.items->blame : BLAME_UNKNOWN;
        array_each (finding, &diagnosis.findings) {
            reading.is_partial |= strcmp((*finding)->kind, "lost-ranks") == 0;
            reading.is_corrupt |= strcmp((*finding)->kind, "corrupt-message") == 0;
        }
        for (int rank = 0; rank < trace->ranks; rank++)
            reading.digest = hash_words((int64_t)reading.digest, trace_last_alive(trace, rank),
                                        trace_number(trace, rank, PROPERTY_SIGNAL));
        diagnosis_release(&diagnosis);
    }
    trace_close(trace);
    return reading;
}

static int keep_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)place;
    if (kind == FTW_F) {
        struct stored_file *file = array_push(&files);
        file->name = text_copy(path + strlen(folder) + 1);
        file->bytes = file_read(path, &file->size);
    }
    return 0;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const struct stored_file *)one)->name, ((const struct stored_file *)other)->name);
}

static void forget_files(void)
{
    array_each (file, &files) {
        free(file->name);
        free(file->bytes);
    }
    files.count = 0;
}

static void keep_files(void)
{
    forget_files();
    assert_int_equal(nftw(folder, keep_file, 8, FTW_PHYS), 0);
    qsort(files.items, files.count, sizeof *files.items, compare_names);
}

static void restore_files(void)
{
    folder_remove(folder);
    array_each (file, &files) {
        SCOPED char *path = text_format("%s/%s", folder, file->name),
                    *parent = text_format("%.*s", (int)(strrchr(path, '/') - path), path);
        assert_true(folder_create(parent) && file_replace(path, file->bytes, file->size));
    }
}

static void flip(const char *path, int64_t at, int64_t bit)
{
    uint8_t byte = 0;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    assert_int_equal(pread(descriptor, &byte, 1, at), 1);
    byte ^= (uint8_t)(1 << bit);
    assert_true(file_write_at(descriptor, &byte, 1, (uint64_t)at));
    close(descriptor);
}

/* Most of a journal is an empty window. */
static int64_t draw_place(const struct stored_file *file)
{
    if (!text_ends_with(file->name, ".journal"))
        return draw((int64_t)file->size);
    const struct journal_header *header = (const struct journal_header *)file->bytes;
    int64_t part = draw(3);
    return part == 0   ? draw(sizeof *header)
           : part == 1 ? JOURNAL_HEADER_SIZE + draw((int64_t)(header->committed - header->spilled))
                       : JOURNAL_PREAMBLE_OFFSET + draw((int64_t)file->size - JOURNAL_PREAMBLE_OFFSET);
}

/* Returns whether the damage was noticed. */
static bool expect_honest(struct reading whole, const char *name, const char *damage, int64_t at)
{
    struct reading read = read_trace(folder);
    bool is_same = read.verdict == whole.verdict && read.blame == whole.blame;
    bool is_honest = !read.succeeded ? strstr(error_message(), name) != NULL
                     : read.is_partial
                         ? !read.is_corrupt && (is_same || read.blame == BLAME_UNKNOWN) &&
                               (read.verdict != VERDICT_CRASH || !text_starts_with(name, "journal/1."))
                         : is_same && read.digest == whole.digest;
    if (!is_honest)
        print_error("%s, %s at %d: %s; %s\n", name, damage, (int)at, verdict_name(read.verdict),
                    error_message());
    assert_true(is_honest);
    return !read.succeeded || read.is_partial;
}

static void sweep(bool is_sealed)
{
    keep_files();
    struct reading whole = read_trace(folder);
    assert_true(whole.succeeded && whole.verdict == VERDICT_CRASH && !whole.is_partial && !whole.is_corrupt);
    const char *wanted = getenv("DAMAGE_ROUNDS");
    int64_t rounds = 1;
    assert_true(!wanted || text_to_integer(wanted, 1, INT16_MAX, &rounds));
    array_each (file, &files) {
        SCOPED char *path = text_format("%s/%s", folder, file->name);
        bool is_journal = text_ends_with(path, ".journal");
        for (int i = 0; i < rounds * (is_sealed || is_journal ? FLIPS + CUTS : 2 * CUTS); i++) {
            bool cuts = i < rounds * CUTS;
            int64_t at = i ? draw_place(file) : 0;
            restore_files();
            if (cuts)
                assert_int_equal(truncate(path, at), 0);
            else
                flip(path, at, draw(8));
            assert_true(expect_honest(whole, file->name, cuts ? "cut" : "flipped", at) || !is_sealed);
        }
        restore_files();
        unlink(path);
        expect_honest(whole, file->name, "removed", 0);
    }
}

static void seal(void)
{
    assert_true(read_trace(folder).succeeded);
}

static void expect_refusal(const char *words)
{
    assert_false(read_trace(folder).succeeded);
    assert_non_null(strstr(error_message(), words));
}

TEST(journals)
{
    record_run(MESSAGES, 0, false);
    sweep(false);
}

TEST(a_sealed_archive)
{
    record_run(MESSAGES, 0, false);
    seal();
    sweep(true);
}

TEST(a_written_archive)
{
    record_run(MESSAGES, 0, false);
    SCOPED char *written = text_format("%s/written", top);
    struct trace *trace = trace_open(folder);
    assert_true(trace && trace_write(trace, written));
    trace_close(trace);
    folder_remove(folder);
    assert_true(file_move(written, folder));
    sweep(true);
}

TEST(a_hash_that_was_never_settled)
{
    record_run(MESSAGES, 0, true);
    keep_files();
    struct reading whole = read_trace(folder);
    assert_true(whole.succeeded && !whole.is_partial);
    SCOPED char *path = text_format("%s/" JOURNAL_FOLDER "/0.0.journal", folder);
    for (int64_t message = MESSAGES / 2; message < MESSAGES; message++) {
        size_t size;
        restore_files();
        SCOPED char *bytes = file_read(path, &size);
        uint64_t stored = htole64((uint64_t)(FIRST_HASH + message) << 1);
        const char *hash = memmem(bytes, JOURNAL_PREAMBLE_OFFSET, &stored, sizeof stored);
        assert_non_null(hash);
        flip(path, hash - bytes + draw(8), draw(8));
        assert_true(expect_honest(whole, "0.0.journal", "flipped", hash - bytes));
        assert_true(file_exists(path));
    }
}

/* Polls are taken back and counted in place, and windows are spilled, after they have been settled. */
TEST(a_kill_between_any_two_records_is_no_damage)
{
    SCOPED char *path = text_format("%s/" JOURNAL_FOLDER "/0.0.journal", folder),
                *copy = text_format("%s/copy", top);
    struct journal_writer journal;
    struct journal_poll poll = {0};
    create_journal(&journal, 0, 0);
    for (int step = 0; step < 400; step++) {
        if (poll.mark.end) {
            journal_write_idle(&journal, &poll, &call, (struct call_part){call.present_count}, now += 10);
            poll.mark.end = 0;
        } else if (draw(3)) {
            call_reset(&call, &function_table[FN_Iprobe]);
            call_set(&call, F_TAG, draw(2));
            journal_write_poll(&journal, &poll, &call, false, now += 10);
        } else {
            for (int64_t left = draw(10) ? 1 : 2000; left; left--)
                write_call(&journal, 0, step, true);
        }
        if (!draw(3))
            journal_settle(&journal);
        size_t size;
        SCOPED char *bytes = file_read(path, &size);
        struct journal_reader reader;
        assert_true(file_replace(copy, bytes, size));
        assert_true(journal_open(&reader, copy) && !reader.live && !reader.stops_early);
        assert_int_equal(reader.window_size, journal.used);
        journal_reader_close(&reader);
    }
    assert_true(journal.spilled > 0);
    free(poll.body.items);
    journal_close(&journal);
}

TEST(files_of_another_run)
{
    for (int is_sealed = 0; is_sealed < 2; is_sealed++) {
        record_run(MESSAGES, 1, false);
        if (is_sealed)
            seal();
        keep_files();
        array_each (file, &files) {
            /* Nothing in these depends on the run. */
            if (is_sealed ? text_starts_with(file->name, "trace/") && text_ends_with(file->name, ".def")
                          : !text_ends_with(file->name, ".journal"))
                continue;
            record_run(MESSAGES, 2, false);
            if (is_sealed)
                seal();
            SCOPED char *path = text_format("%s/%s", folder, file->name);
            assert_true(file_replace(path, file->bytes, file->size));
            expect_refusal(file->name);
        }
    }
}

TEST(a_stray_anchor_does_not_cost_the_journals)
{
    SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder),
                *journal = text_format("%s/" JOURNAL_FOLDER "/0.0.journal", folder);
    size_t size;
    record_run(MESSAGES, 0, false);
    seal();
    SCOPED char *stray = file_read(anchor, &size);
    record_run(MESSAGES, 1, false);
    assert_true(file_replace(anchor, stray, size));
    expect_refusal("trace.def");
    assert_true(file_exists(journal));
}

TEST(a_missing_thread)
{
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder), *path = journal_path(journals, 0, 1);
    struct journal_writer first, second;
    create_journal(&first, 0, 0);
    assert_true(journal_create_for_thread(&second, journals, 1, &first));
    journal_close(&second);
    journal_close(&first);
    unlink(path);
    expect_refusal("0.1.journal");
}

TEST(a_changed_version)
{
    SCOPED char *path = text_format("%s/" ARCHIVE_ANCHOR, folder);
    size_t size;
    record_run(MESSAGES, 0, false);
    seal();
    SCOPED char *anchor = file_read(path, &size);
    char *name = memmem(anchor, size, ARCHIVE_VERSION_PROPERTY, sizeof ARCHIVE_VERSION_PROPERTY);
    for (const char *version = "129"; *version; version++) {
        name[sizeof ARCHIVE_VERSION_PROPERTY] = *version;
        assert_true(file_replace(path, anchor, size));
        expect_refusal(*version == '9' ? "trace.otf2 has format version 9" : "trace.otf2 is damaged");
    }
}

static bool end_is_readable(void)
{
    struct trace *trace = trace_open_as_stored(folder);
    assert_non_null(trace);
    struct snapshot snapshot = trace_find_snapshot(trace, 0, 1);
    assert_true(snapshot.event > 1);
    struct rank_reader *reader = rank_reader_open_at(trace, 0, snapshot);
    while (rank_reader_next(reader))
        ;
    bool is_readable = rank_reader_close(reader);
    trace_close(trace);
    return is_readable;
}

TEST(the_end_is_verified_without_the_rest)
{
    SCOPED char *path = schema_location_path(folder, 0, 0, "evt");
    struct stat file;
    record_run(20000, 0, false);
    seal();
    assert_true(stat(path, &file) == 0 && file.st_size > 4L * EVENT_CHUNK_SIZE);
    for (int64_t chunk = 0; chunk < file.st_size / EVENT_CHUNK_SIZE - 2; chunk++) {
        flip(path, chunk * EVENT_CHUNK_SIZE + 1000, 0);
        assert_true(end_is_readable());
        expect_refusal("0.evt is damaged");
        flip(path, chunk * EVENT_CHUNK_SIZE + 1000, 0);
    }
    const int64_t needed[] = {file.st_size - 20, EVENT_CHUNK_SIZE + 3};
    for (size_t i = 0; i < LENGTH_OF(needed); i++) {
        flip(path, needed[i], 0);
        assert_false(end_is_readable());
        assert_non_null(strstr(error_message(), "0.evt is damaged"));
        flip(path, needed[i], 0);
    }
}

static int forbid_writing(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)place;
    return chmod(path, kind == FTW_D ? 0555 : 0444);
}

static int allow_writing(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return chmod(path, 0755);
}

/* Root may write anywhere, but not after giving up its privileges. */
static void expect_side_by_side(const char *path, struct reading whole, bool is_read_only)
{
    pid_t readers[3];
    for (size_t i = 0; i < LENGTH_OF(readers); i++) {
        if ((readers[i] = fork()) != 0)
            continue;
        if (is_read_only && geteuid() == 0 && setuid(NOBODY) == 0)
            unsetenv("TMPDIR");
        struct reading read = read_trace(path);
        _exit(read.succeeded && read.digest == whole.digest ? EXIT_FINE : error_report(EXIT_FAILED));
    }
    for (size_t i = 0; i < LENGTH_OF(readers); i++) {
        int status;
        assert_int_equal(waitpid(readers[i], &status, 0), readers[i]);
        assert_int_equal(status, 0);
    }
}

TEST(moved_linked_read_only_and_side_by_side)
{
    SCOPED char *moved = text_format("%s/moved", top), *link = text_format("%s/link", top),
                *anchor = text_format("%s/" ARCHIVE_ANCHOR, moved);
    assert_int_equal(chmod(top, 0755), 0);
    for (int variant = 0; variant < 8; variant++) {
        bool is_sealed = variant & 1, is_read_only = variant & 2, links_anchor = variant & 4;
        record_run(MESSAGES, 0, false);
        if (is_sealed)
            seal();
        keep_files();
        struct reading whole = read_trace(folder);
        restore_files();
        assert_true(file_move(folder, moved) && symlink(links_anchor ? anchor : moved, link) == 0);
        assert_int_equal(nftw(moved, is_read_only ? forbid_writing : allow_writing, 8, FTW_PHYS), 0);
        expect_side_by_side(link, whole, is_read_only);
        nftw(moved, allow_writing, 8, FTW_PHYS);
        folder_remove(moved);
        unlink(link);
    }
}

static int begin(void **state)
{
    (void)state;
    top = folder_create_temporary("unit");
    folder = text_format("%s/run", top);
    return !top;
}

static int end(void **state)
{
    (void)state;
    forget_files();
    call_release(&call);
    call = (struct call){0};
    folder_remove(top);
    free(top);
    free(folder);
    return 0;
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(journals),
        CASE(a_sealed_archive),
        CASE(a_written_archive),
        CASE(a_hash_that_was_never_settled),
        CASE(a_kill_between_any_two_records_is_no_damage),
        CASE(files_of_another_run),
        CASE(a_stray_anchor_does_not_cost_the_journals),
        CASE(a_missing_thread),
        CASE(a_changed_version),
        CASE(the_end_is_verified_without_the_rest),
        CASE(moved_linked_read_only_and_side_by_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
