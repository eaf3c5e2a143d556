/* Journals, from their reader through sealing to the calls. An input is a series of pieces, each a byte that
 * says what it is, a 16-bit length and its bytes. They get their checks, or no change would get past those.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/properties.h"
#include "format/archive/seal.h"
#include "format/journal/block_reader.h"
#include "format/journal/layout.h"
#include "format/support/compressor.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "format/version.h"
#include "tests/fuzz/support/fuzzer.h"

enum piece { PREAMBLE, BLOCK, PACKED_BLOCK, MARK, WINDOW, HEADER, BLOCK_HEADER, EVIDENCE, PIECES };
enum { THREADS = 2, SECOND_THREAD = 0x10, READS_END = 0x20, PIECE_HEAD = 3, SEED_CALLS = 12 };

struct thread_file {
    struct journal_header header;
    record_list window;
    bool exists;
};

struct rank_files {
    struct thread_file threads[THREADS];
    record_list preamble, log, evidence;
    struct block_header changes; /* to the next block */
    uint64_t serial, newest;
    int64_t last;
};

static void append(record_list *list, const void *bytes, size_t size)
{
    array_reserve(list, list->count + size);
    if (size)
        memcpy(list->items + list->count, bytes, size);
    list->count += size;
}

static void change(void *target, size_t room, const uint8_t *bits, size_t size)
{
    SCOPED uint8_t *bytes = memory_copy(target, room), *mask = memory_copy(bits, size);
    for (size_t i = 0; i < MIN(room, size); i++)
        bytes[i] ^= mask[i];
    memcpy(target, bytes, room);
}

static void add_block(struct rank_files *files, int thread, enum piece kind, const uint8_t *bytes,
                      size_t size)
{
    static struct compressor compressor;
    static uint8_t frame[UINT16_MAX];
    struct journal_header *header = &files->threads[thread].header;
    size = kind == MARK ? 0 : size;
    size_t packed =
        kind == PACKED_BLOCK && size ? compressor_pack(&compressor, frame, size - 1, bytes, size, 1) : 0;
    struct block_header block = {.serial = files->serial,
                                 .previous = files->newest,
                                 .position = header->spilled,
                                 .size = size,
                                 .stored_size = packed ? packed : size,
                                 .steps = (int64_t)files->serial,
                                 .thread = thread,
                                 .flags = kind == MARK ? BLOCK_MARKS_SEGMENT : 0};
    bytes = packed ? frame : bytes;
    size_t stored = block.stored_size;
    change(&block, sizeof block, (const uint8_t *)&files->changes, sizeof block);
    files->changes = (struct block_header){0};
    block.contents_check = hash_bytes(bytes, stored);
    block.check = block_header_check(&block);
    files->serial = block.serial + 1;
    files->newest = JOURNAL_PREAMBLE_OFFSET + files->preamble.count + files->log.count;
    header->spilled += size;
    append(&files->log, &block, sizeof block);
    append(&files->log, bytes, stored);
}

static void take_piece(struct rank_files *files, uint8_t what, const uint8_t *bytes, size_t size)
{
    int thread = (what & SECOND_THREAD) != 0;
    enum piece kind = what % PIECES;
    struct thread_file *file = &files->threads[thread];
    file->exists = true;
    files->last += (what & READS_END) != 0;
    if (kind == PREAMBLE && !files->log.count)
        append(&files->preamble, bytes, size);
    else if (kind == WINDOW)
        append(&file->window, bytes, MIN(size, JOURNAL_WINDOW_SIZE - file->window.count));
    else if (kind == HEADER)
        change(&file->header.version, offsetof(struct journal_header, run) - sizeof file->header.magic, bytes,
               size);
    else if (kind == BLOCK_HEADER)
        change(&files->changes.serial, sizeof files->changes - offsetof(struct block_header, serial), bytes,
               size);
    else if (kind == EVIDENCE)
        append(&files->evidence, bytes, size);
    else
        add_block(files, thread, kind, bytes, size);
}

static uint64_t tally_of(const record_list *window)
{
    struct block_reader reader = {0};
    uint64_t tally = 0;
    block_reader_begin(&reader, window->items, window->count);
    for (const struct record *record; (record = block_reader_next(&reader));)
        tally += journal_tally(&record->call, 0);
    block_reader_release(&reader);
    return tally;
}

static void write_journal(struct rank_files *files, int thread, const char *journals)
{
    struct thread_file *file = &files->threads[thread];
    struct journal_header *header = &file->header;
    size_t preamble = thread ? 0 : files->preamble.count;
    array_reserve(&file->window, 1);
    header->committed += header->spilled + file->window.count;
    header->newest_block ^= files->newest;
    header->preamble_size ^= preamble;
    header->tally = header->committed + tally_of(&file->window);
    header->preamble_check = hash_bytes(files->preamble.items, preamble);
    journal_header_settle(header, file->window.items, header->spilled + file->window.count / 2,
                          (struct company){0});
    header->check = header->version < 3 ? 0 : journal_header_check(header);
    SCOPED char *path = journal_path(journals, 0, thread);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(descriptor >= 0 && ftruncate(descriptor, JOURNAL_PREAMBLE_OFFSET) == 0);
    REQUIRE(file_write_at(descriptor, header, sizeof *header, 0));
    REQUIRE(file_write_at(descriptor, file->window.items, file->window.count, JOURNAL_HEADER_SIZE));
    REQUIRE(file_write_at(descriptor, files->preamble.items, preamble, JOURNAL_PREAMBLE_OFFSET));
    REQUIRE(file_write_at(descriptor, files->log.items, thread ? 0 : files->log.count,
                          JOURNAL_PREAMBLE_OFFSET + preamble));
    close(descriptor);
}

static void write_files(struct rank_files *files, const char *folder)
{
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder),
                *evidence = seal_side_file(folder, 0, SIDE_EVIDENCE);
    REQUIRE(folder_create(journals));
    for (int thread = 0; thread < THREADS; thread++) {
        if (files->threads[thread].exists)
            write_journal(files, thread, journals);
        free(files->threads[thread].window.items);
    }
    if (files->evidence.count) {
        record_list_add_check(&files->evidence);
        REQUIRE(file_replace(evidence, files->evidence.items, files->evidence.count));
    }
    free(files->preamble.items);
    free(files->log.items);
    free(files->evidence.items);
}

static bool pass_over(void *context, struct call *call)
{
    (void)context, (void)call;
    return true;
}

/* The second rank has no journal. Commands would fork to seal, which hides what is found. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rank_files files = {0};
    for (int thread = 0; thread < THREADS; thread++)
        files.threads[thread].header = (struct journal_header){
            JOURNAL_MAGIC, FORMAT_VERSION, 0, 2, thread, .clock = {0, 1000, UINT64_C(1) << 32}};
    for (size_t at = 0, length; at + PIECE_HEAD <= size; at += PIECE_HEAD + length) {
        length = MIN(data[at + 1] | (size_t)data[at + 2] << 8, size - at - PIECE_HEAD);
        take_piece(&files, data[at], data + at + PIECE_HEAD, length);
    }
    SCOPED char *source = folder_create_temporary("journals"), *target = folder_create_temporary("archive");
    REQUIRE(source && target);
    write_files(&files, source);
    struct seal seal = {source, target, 2, files.threads->header.version, files.last};
    if (seal_rank(&seal, 0) && seal_rank(&seal, 1) && seal_definitions(&seal)) {
        struct trace *trace = trace_open(target);
        if (trace)
            trace_read_calls(trace, pass_over, NULL);
        trace_close(trace);
    }
    folder_remove(source);
    folder_remove(target);
    return 0;
}

static void add_piece(record_list *seed, int what, record_list *records)
{
    size_t size = MIN(records->count, UINT16_MAX);
    append(seed, (uint8_t[]){(uint8_t)what, (uint8_t)size, (uint8_t)(size >> 8)}, PIECE_HEAD);
    append(seed, records->items, size);
    records->count = 0;
}

/* With the function's number in the seed's own short list. */
static void add_record(record_list *records, enum record_kind kind, const struct call *call, int function)
{
    struct call copy = {0};
    call_copy(&copy, call);
    copy.function = &function_table[function];
    record_list_add(records, kind, &copy);
    if (kind == RECORD_IDLE)
        append(records, &(struct idle_trailer){3, 100}, sizeof(struct idle_trailer));
    call_release(&copy);
}

static void add_definitions(record_list *records)
{
    struct call fields = {0};
    call_set(&fields, F_COUNT, SEED_CALLS);
    record_list_add(records, RECORD_SEGMENT, &fields);
    call_set(&fields, F_ID, 1);
    call_set_text(&fields, F_NAME, "module");
    record_list_add(records, RECORD_SITE, &fields);
    call_set(&fields, F_ID, H_FIRST_MADE);
    memcpy(call_set_list(&fields, F_WORDS, 3), (int64_t[]){0, 2, 1}, sizeof(int64_t[3]));
    record_list_add(records, RECORD_COMM, &fields);
    call_release(&fields);
}

/* Rank 0's first calls, in two segments and a window. */
void fuzzer_make_seeds(struct trace *trace)
{
    record_list seed = {0}, rest = {0}, records = {0}, nothing = {0};
    SCOPED char *names = text_copy("");
    struct rank_reader *reader = rank_reader_open(trace, 0);
    const struct call *call;
    for (int i = 0; i < SEED_CALLS && (call = rank_reader_next(reader)); i++) {
        text_append(&names, "%s ", call->function->name);
        if (i == SEED_CALLS / 3 || i == 2 * SEED_CALLS / 3) {
            add_piece(&rest, i == SEED_CALLS / 3 ? BLOCK : PACKED_BLOCK, &records);
            add_piece(&rest, MARK | (trace->calls % 2 ? READS_END : 0), &nothing);
            add_definitions(&records);
            add_record(&records, RECORD_HELD, call, i);
        }
        add_record(&records, RECORD_ENTER, call, i);
        add_record(&records, i % 5 == 4 ? RECORD_IDLE : RECORD_LEAVE, &(struct call){0}, i);
    }
    rank_reader_close(reader);
    add_piece(&rest, WINDOW | (trace->calls % 3 ? 0 : SECOND_THREAD), &records);
    record_list_add_property(&records, PROPERTY_ENDING, trace_property(trace, 0, PROPERTY_ENDING));
    add_piece(&rest, EVIDENCE, &records);
    for (int what = HEADER; what <= BLOCK_HEADER; what++) {
        append(&records, &(struct block_header){0}, sizeof(struct block_header));
        add_piece(&seed, what, &records);
    }
    record_list_add_property(&records, JOURNAL_FUNCTIONS, names);
    add_piece(&seed, PREAMBLE, &records);
    append(&seed, rest.items, rest.count);
    fuzzer_add_seed(seed.items, seed.count);
    free(seed.items);
    free(rest.items);
    free(records.items);
}
