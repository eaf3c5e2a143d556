/* Payloads come back as they were kept, or not at all. */
#include <sys/resource.h>
#include <unistd.h>

#include "format/archive/folder.h"
#include "format/payload/keep.h"
#include "format/payload/layout.h"
#include "format/support/files.h"
#include "tests/unit/unit.h"

static const int64_t sizes[] = {
    0, 1, 8, FRAME_BYTES - 9, 100, FRAME_BYTES, FRAME_BYTES + 1, 3 * FRAME_BYTES + 5, 7};
static uint8_t data[4 * FRAME_BYTES];
static struct trace trace;

static int make_folder(__attribute__((unused)) void **state)
{
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(i % 251 + i / 10000);
    trace.folder = folder_create_temporary("payloads");
    return !trace.folder;
}

static int remove_folder(__attribute__((unused)) void **state)
{
    folder_remove(trace.folder);
    free(trace.folder);
    return 0;
}

static int64_t hash_of(size_t index)
{
    return (int64_t)hash_bytes(data + index, (size_t)sizes[index]);
}

static bool add(struct payload_log *log, size_t index)
{
    struct buffer buffer = {{(int64_t)(data + index), sizes[index], datatype_predefined(H_BYTE)}, .count = 1};
    return payload_log_add(log, hash_of(index), &buffer, INT64_MAX);
}

static void keep_all(int rank)
{
    struct payload_log *log = payload_log_create(trace.folder, rank, 0);
    for (size_t i = 0; i < 3 * LENGTH_OF(sizes); i++)
        assert_true(add(log, i % LENGTH_OF(sizes)));
    payload_log_close(log);
}

/* All that is found must be right. */
static size_t count_found(int rank)
{
    struct payload_store *store = payload_store_open(&trace);
    size_t found = 0, size;
    for (size_t i = LENGTH_OF(sizes); i-- > 0;) {
        SCOPED uint8_t *bytes = payload_store_get(store, rank, hash_of(i), &size);
        found += bytes != NULL;
        assert_true(!bytes || ((int64_t)size == sizes[i] && memcmp(bytes, data + i, size) == 0));
    }
    payload_store_close(store);
    return found;
}

TEST(each_is_kept_once_and_then_compressed)
{
    assert_null(payload_store_open(&trace));
    keep_all(3);
    size_t size, expected = MAGIC_BYTES;
    for (size_t i = 0; i < LENGTH_OF(sizes); i++)
        expected += sizeof(struct payload_entry) + (size_t)sizes[i];
    SCOPED char *raw = payload_path(trace.folder, 3, RAW_SUFFIX),
                *compressed = payload_path(trace.folder, 3, COMPRESSED_SUFFIX);
    free(file_read(raw, &size));
    assert_int_equal(size, expected);
    assert_int_equal(count_found(3), LENGTH_OF(sizes));
    payloads_compress(trace.folder, 3);
    assert_false(file_exists(raw));
    free(file_read(compressed, &size));
    assert_true(size < expected / 20);
    assert_int_equal(count_found(3), LENGTH_OF(sizes));
    assert_int_equal(count_found(2), 0);
    struct payload_store *store = payload_store_open(&trace);
    assert_int_equal(payload_store_holder(store, hash_of(4)), 3);
    assert_int_equal(payload_store_holder(store, 1), -1);
    assert_int_equal(payload_store_size(store, 3, hash_of(4)), sizes[4]);
    payload_store_close(store);
}

TEST(blocks_are_kept_in_order_and_messages_as_far_as_they_go)
{
    const struct datatype *byte = datatype_predefined(H_BYTE);
    struct datatype *every_other = datatype_strided(3, 1, 2, byte);
    struct block blocks[] = {{(int64_t) "a-b-c", 1, every_other}, {0, 0, byte}, {(int64_t) "de", 2, byte}};
    struct buffer message = {blocks[0], .count = 1};
    struct payload_log *log = payload_log_create(trace.folder, 0, 0);
    assert_true(payload_log_add(log, 42, &(struct buffer){.blocks = blocks, 3, true}, INT64_MAX));
    assert_true(payload_log_add(log, (int64_t)hash_text("ab"), &message, 2));
    assert_true(payload_log_add(log, (int64_t)hash_text("was"), &message, 3));
    struct payload_store *store = payload_store_open(&trace);
    size_t size;
    SCOPED char *all = payload_store_get(store, 0, 42, &size);
    assert_true(size == 5 && memcmp(all, "abcde", size) == 0);
    SCOPED char *part = payload_store_get(store, 0, (int64_t)hash_text("ab"), &size);
    assert_true(size == 2 && memcmp(part, "ab", size) == 0);
    assert_null(payload_store_get(store, 0, (int64_t)hash_text("was"), &size));
    payload_store_close(store);
    payload_log_close(log);
    datatype_release(every_other);
}

TEST(a_log_that_is_cut_anywhere_keeps_what_was_whole)
{
    SCOPED char *raw = payload_path(trace.folder, 0, RAW_SUFFIX);
    int64_t end = MAGIC_BYTES;
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        end += (int64_t)sizeof(struct payload_entry) + sizes[i];
        keep_all(0);
        assert_int_equal(truncate(raw, end - 1), 0);
        assert_int_equal(count_found(0), i);
        payloads_compress(trace.folder, 0);
        assert_false(file_exists(raw));
        assert_int_equal(count_found(0), i);
    }
}

TEST(damage_loses_payloads_and_changes_none)
{
    enum { TRIALS = 300 };
    keep_all(0);
    keep_all(1);
    payloads_compress(trace.folder, 1);
    for (int rank = 0; rank < 2; rank++) {
        size_t size, found = 0;
        SCOPED char *path = payload_path(trace.folder, rank, rank ? COMPRESSED_SUFFIX : RAW_SUFFIX);
        SCOPED char *whole = file_read(path, &size);
        for (int trial = 0; trial < TRIALS; trial++) {
            SCOPED char *damaged = memory_copy(whole, size);
            damaged[draw(trial % 2 ? (int64_t)size : 100)] = (char)draw(256);
            assert_true(file_replace(path, damaged, trial % 7 ? size : (size_t)draw((int64_t)size)));
            found += count_found(rank);
        }
        assert_in_range(found, TRIALS, TRIALS * (LENGTH_OF(sizes) - 1));
    }
}

TEST(the_limit_on_a_file_raises_no_signal)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
    struct payload_log *log = payload_log_create(trace.folder, 0, 0);
    bool took_small = add(log, 4), took_large = add(log, 5);
    setrlimit(RLIMIT_FSIZE, &before);
    payload_log_close(log);
    assert_true(took_small && !took_large);
    assert_int_equal(count_found(0), 1);
}

TEST(emptying_a_folder_spares_what_is_not_ours)
{
    SCOPED char *folder = text_format("%s/" PAYLOAD_FOLDER, trace.folder),
                *other = text_format("%s/0.dat", folder);
    keep_all(0);
    trace_folder_empty(trace.folder);
    assert_false(file_exists(folder));
    keep_all(0);
    assert_true(file_replace(other, "", 0));
    trace_folder_empty(trace.folder);
    assert_true(file_exists(other));
    assert_null(payload_store_open(&trace));
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(each_is_kept_once_and_then_compressed),
        IN_FOLDER(blocks_are_kept_in_order_and_messages_as_far_as_they_go),
        IN_FOLDER(a_log_that_is_cut_anywhere_keeps_what_was_whole),
        IN_FOLDER(damage_loses_payloads_and_changes_none),
        IN_FOLDER(the_limit_on_a_file_raises_no_signal),
        IN_FOLDER(emptying_a_folder_spares_what_is_not_ours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
