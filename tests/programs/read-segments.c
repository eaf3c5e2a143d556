/* Reads a journal from its start, following its handles and counting its messages, and compares that with the
 * snapshot at the head of each segment. Then reads each segment by itself. Argument: the journal. */
#include <stdio.h>
#include <stdlib.h>

#include "format/journal/journal.h"
#include "format/support/error.h"
#include "format/support/hash.h"

enum { FREED = 1, MOST_IDS = 1024 };

struct state {
    uint64_t made_by[HANDLE_KINDS][MOST_IDS]; /* a hash of the call, for each handle that is held */
    int64_t calls, sent, received;
};

static struct state followed, told;
static struct call entered;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "wrong %s after %lld calls; %s\n", what, (long long)followed.calls, error_message());
        exit(1);
    }
}

static uint64_t hash_call(const struct call *call, int64_t function)
{
    return hash_words(function, (int64_t)hash_bytes(call->values, sizeof call->values));
}

static void follow(const struct record *record)
{
    if (record->kind == RECORD_ENTER) {
        call_copy(&entered, &record->call);
        entered.function = &function_table[record->function];
        followed.calls++;
    }
    array_each (event, &record->call.events) {
        followed.sent += event->kind == EVENT_SEND;
        followed.received += event->kind == EVENT_RECEIVE;
    }
    if (record->kind != RECORD_LEAVE)
        return;
    bool frees = entered.function->family == FAMILY_FREE || function_id(entered.function) == FN_Wait;
    for (const uint8_t *id = entered.function->parameters; *id; id++) {
        int64_t handle = (field_is_result(*id) ? &record->call : &entered)->values[*id];
        if (kind_is_handle(field_table[*id].kind) && handle >= H_FIRST_MADE &&
            (frees || field_is_result(*id)))
            followed.made_by[field_table[*id].kind][handle] =
                frees ? 0 : hash_call(&entered, function_id(entered.function));
    }
}

/* An object comes after all that it was made from, which may have been freed since. */
static void take_object(const struct call *object, bool defined[HANDLE_KINDS][MOST_IDS])
{
    int64_t kind = object->values[F_OBJECT_KIND], id = object->values[F_ID];
    struct list counters = call_list(object, F_WORDS), text = call_list(object, F_TEXT);
    for (int64_t i = 1; i < counters.length; i += 5) {
        told.sent += counters.items[i + 1];
        told.received += counters.items[i + 2];
    }
    if (id < H_FIRST_MADE)
        return;
    struct record making = {0};
    require(
        record_get(&(struct decoder){(uint8_t *)text.items, (uint8_t *)text.items + text.length}, &making),
        "making");
    for (size_t i = 0; i < making.call.present_count && kind != KIND_COMM; i++) {
        enum field_id field = making.call.present[i];
        if (kind_is_handle(field_table[field].kind) && making.call.values[field] >= H_FIRST_MADE)
            require(defined[field_table[field].kind][making.call.values[field]], "order of objects");
    }
    defined[kind][id] = true;
    if (!(object->values[F_OBJECT_STATE] & FREED))
        told.made_by[kind][id] = hash_call(&making.call, making.function);
    call_release(&making.call);
}

/* Leaves the journal at the segment's first call. */
static void read_snapshot(struct journal_reader *journal)
{
    static bool defined[HANDLE_KINDS][MOST_IDS];
    memset(defined, 0, sizeof defined);
    told = (struct state){.calls = call_list(&journal->record.call, F_WORDS).items[1]};
    while (journal_next(journal) && journal->record.kind != RECORD_ENTER)
        if (journal->record.kind == RECORD_OBJECT)
            take_object(&journal->record.call, defined);
}

int main(int argc, char **argv)
{
    struct journal_reader journal;
    ARRAY(int64_t) times = {0};
    require(argc == 2 && journal_open(&journal, argv[1]), "journal");
    while (journal_next(&journal)) {
        if (journal.record.kind == RECORD_SEGMENT) {
            read_snapshot(&journal);
            require(memcmp(&told, &followed, sizeof told) == 0, "snapshot");
            *array_push(&times) = journal.record.time;
        }
        follow(&journal.record);
    }
    require(!journal_is_broken(&journal), "record");
    int64_t start = (int64_t)journal.header.last_segment;
    for (size_t i = times.count; i-- > 0;) {
        require(journal_seek(&journal, (uint64_t)start) && journal_next(&journal) &&
                    journal.record.kind == RECORD_SEGMENT,
                "chain");
        start = call_list(&journal.record.call, F_WORDS).items[0];
        read_snapshot(&journal);
        require(journal.record.time == times.items[i], "time");
    }
    printf("%zu segments agree with the calls before them\n", times.count);
    free(times.items);
    journal_reader_close(&journal);
    return 0;
}
