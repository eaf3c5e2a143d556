/* Reading one rank's calls, from the files of its threads. */
#include <stdlib.h>

#include "format/archive/checks.h"
#include "format/archive/properties.h"
#include "format/archive/read_events.h"
#include "format/cut/cut.h"
#include "format/foreign/foreign.h"
#include "format/support/error.h"
#include "format/support/text.h"

/* A rank for which no file can stay open reads many calls at a time. */
struct backlog {
    call_batch calls;
    size_t position;
    struct call call;
};

struct rank_reader {
    struct trace *trace;
    int rank, thread_count;
    struct thread_reader *threads;
    struct thread_reader *last; /* whose call was handed out */
    struct backlog *backlog;    /* NULL if its files stay open */
    int64_t calls;
    bool failed;
    bool in_snapshot;               /* that it began with */
    struct foreign_reader *foreign; /* in place of the threads, in another tool's trace */
    struct cut_reader *cut;         /* likewise */
};

static char *location_path(const struct rank_reader *reader, int thread, const char *extension)
{
    return schema_location_path(reader->trace->temporary ? reader->trace->temporary : reader->trace->folder,
                                reader->rank, thread, extension);
}

/* The local definitions map the rank's numbers to the run's, and libotf2 keeps them once read. */
static bool read_local_definitions(struct rank_reader *reader, int thread)
{
    OTF2_Reader *archive = reader->trace->archive;
    SCOPED char *path = location_path(reader, thread, "def");
    OTF2_DefReader *definitions = OTF2_Reader_GetDefReader(archive, schema_location(reader->rank, thread));
    uint64_t count;
    if (definitions) {
        OTF2_Reader_ReadAllLocalDefinitions(archive, definitions, &count);
        OTF2_Reader_CloseDefReader(archive, definitions);
    }
    return otf2_check("read", path) && (definitions || fail("cannot read %s", path));
}

static void read_ahead(struct rank_reader *reader, struct thread_reader *thread)
{
    uint64_t read = 0;
    thread->ready = NULL;
    OTF2_ErrorCode status = thread->events_left
                                ? OTF2_EvtReader_ReadEvents(thread->events, thread->events_left, &read)
                                : OTF2_SUCCESS;
    thread->events_left -= MIN(read, thread->events_left);
    if (!thread->damaged &&
        (thread->ready || (status == OTF2_SUCCESS && !thread->depth && !thread->events_left)))
        return;
    SCOPED char *path = location_path(reader, (int)(thread - reader->threads), "evt");
    if (thread->unknown_function)
        error_set("%s has a call to %s, which this release does not know", path, thread->unknown_function);
    else
        error_set("%s is damaged", path);
    reader->failed = true;
}

/* libotf2 reads on past the end of a short file, into whatever its buffer held before. */
static bool is_whole(const char *path)
{
    static const char ending[] = {2, 1}; /* of the file, and of the buffer */
    char last[sizeof ending];
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail("cannot read %s: %m", path);
    bool has_ending = fseek(file, -(long)sizeof last, SEEK_END) == 0 &&
                      fread(last, sizeof last, 1, file) == 1 && memcmp(last, ending, sizeof last) == 0;
    fclose(file);
    return has_ending || fail("%s is cut short", path);
}

/* A rank is often read several times. */
static bool verify(const struct rank_reader *reader, int thread, uint64_t first_event)
{
    if (!reader->trace->has_checks)
        return true;
    struct location_checks *checks = map_get(&reader->trace->checks, schema_location(reader->rank, thread));
    SCOPED char *definitions = location_path(reader, thread, "def"),
                *events = location_path(reader, thread, "evt");
    if (!checks)
        return fail("the definitions have no checks for %s", events);
    if (checks->verified_from && checks->verified_from <= first_event)
        return true;
    if (!checks_verify_location(checks->text, definitions, events, first_event))
        return false;
    checks->verified_from = first_event;
    return true;
}

/* Goes on from where the thread's reading is. */
static bool open_events(struct rank_reader *reader, int index)
{
    struct trace *trace = reader->trace;
    struct thread_reader *thread = &reader->threads[index];
    uint64_t passed = trace->processes[reader->rank].events.items[index] - thread->events_left;
    SCOPED char *path = location_path(reader, index, "evt");
    otf2_watch_errors();
    thread->events = OTF2_Reader_GetEvtReader(trace->archive, schema_location(reader->rank, index));
    if (passed && thread->events)
        OTF2_EvtReader_Seek(thread->events, passed + 1);
    if (!otf2_check("read", path))
        return false;
    OTF2_EvtReader_ApplyClockOffsets(thread->events, false);
    thread_reader_listen(trace->archive, thread);
    return true;
}

static void close_events(struct rank_reader *reader)
{
    for (int i = 0; i < reader->thread_count; i++) {
        if (reader->threads[i].events)
            OTF2_Reader_CloseEvtReader(reader->trace->archive, reader->threads[i].events);
        reader->threads[i].events = NULL;
    }
}

static bool open_thread(struct rank_reader *reader, int index, uint64_t first_event)
{
    struct trace *trace = reader->trace;
    struct process *process = &trace->processes[reader->rank];
    struct thread_reader *thread = &reader->threads[index];
    SCOPED char *path = location_path(reader, index, "evt");
    otf2_watch_errors();
    if (!is_whole(path) || !verify(reader, index, first_event) ||
        (!process->definitions_read && !read_local_definitions(reader, index)))
        return false;
    if (first_event > MAX(1, process->events.items[index]))
        return fail("%s is damaged", path);
    thread->trace = trace;
    thread->clock_offset = trace_number(trace, reader->rank, PROPERTY_CLOCK_OFFSET);
    thread->events_left = process->events.items[index] - (first_event - 1);
    if (!open_events(reader, index))
        return false;
    read_ahead(reader, thread);
    return !reader->failed;
}

struct rank_reader *rank_reader_open_at(struct trace *trace, int rank, struct snapshot snapshot)
{
    struct rank_reader *reader = NEW(struct rank_reader);
    if (trace->import) {
        reader->foreign = foreign_reader_open(trace->import, rank);
        return reader;
    }
    int threads = trace->processes[rank].threads;
    *reader = (struct rank_reader){trace,
                                   rank,
                                   threads,
                                   .threads = NEW_ARRAY(struct thread_reader, threads),
                                   .calls = snapshot.calls_before,
                                   .in_snapshot = snapshot.event > 0};
    for (int i = 0; i < threads && !reader->failed; i++)
        reader->failed = !open_thread(reader, i, threads == 1 ? MAX(1, snapshot.event) : 1);
    if (trace->open_files_left >= threads)
        trace->open_files_left -= threads;
    else
        reader->backlog = NEW(struct backlog);
    trace->processes[rank].definitions_read = true;
    return reader;
}

struct rank_reader *rank_reader_open(struct trace *trace, int rank)
{
    if (!trace->cut)
        return rank_reader_open_at(trace, rank, (struct snapshot){0, trace_calls_before(trace, rank)});
    struct rank_reader *reader = NEW(struct rank_reader);
    reader->cut = cut_reader_open(trace->cut, rank);
    return reader;
}

static struct call *next_of_any_thread(struct rank_reader *reader)
{
    if (reader->last && !reader->failed)
        read_ahead(reader, reader->last);
    struct thread_reader *next = NULL;
    for (struct thread_reader *thread = reader->threads; thread < reader->threads + reader->thread_count;
         thread++)
        if (thread->ready && (!next || thread->ready->entered < next->ready->entered))
            next = thread;
    reader->last = next;
    if (!next || reader->failed)
        return NULL;
    next->ready->rank = reader->rank;
    next->ready->thread = (int)(next - reader->threads);
    return next->ready;
}

static void fill_backlog(struct rank_reader *reader)
{
    enum { WORDS_FOR_ALL = 1 << 26, FEWEST_WORDS = 1 << 9, MOST_WORDS = 1 << 17, USUAL_CALL = 128 };
    size_t words = (size_t)MIN(MAX(WORDS_FOR_ALL / reader->trace->ranks, FEWEST_WORDS), MOST_WORDS);
    call_batch *calls = &reader->backlog->calls;
    calls->count = reader->backlog->position = 0;
    array_reserve(calls, words);
    for (int i = 0; i < reader->thread_count && !reader->failed; i++)
        if (!reader->threads[i].events && reader->threads[i].events_left)
            reader->failed = !open_events(reader, i);
    for (const struct call *call; calls->count + USUAL_CALL < words && (call = next_of_any_thread(reader));)
        call_batch_add(calls, call);
    close_events(reader);
}

static struct call *next_stored(struct rank_reader *reader)
{
    struct backlog *backlog = reader->backlog;
    if (!backlog)
        return next_of_any_thread(reader);
    if (backlog->position == backlog->calls.count)
        fill_backlog(reader);
    if (!backlog->calls.count || reader->failed)
        return NULL;
    backlog->position = call_batch_get(&backlog->calls, backlog->position, &backlog->call);
    return &backlog->call;
}

static struct call *unwrap_held(struct rank_reader *reader, struct call *held)
{
    const struct function *function = function_named(call_text(held, F_SUBJECT));
    if (!function) {
        reader->failed = true;
        return fail_null("a snapshot of rank %d has a call that this release does not know", reader->rank);
    }
    held->function = function;
    held->number = 0;
    call_unset(held, F_SUBJECT);
    if (function->id != FN_HELD)
        schema_unfold_events(held);
    return held;
}

struct call *rank_reader_next(struct rank_reader *reader)
{
    if (reader->cut)
        return cut_reader_next(reader->cut);
    if (reader->foreign)
        return foreign_reader_next(reader->foreign);
    struct call *call = next_stored(reader);
    for (; call && call->function->id == FN_HELD; call = next_stored(reader))
        if (reader->in_snapshot)
            return unwrap_held(reader, call);
    reader->in_snapshot = false;
    if (call)
        call_take_number(call, &reader->calls);
    return call;
}

bool rank_reader_close(struct rank_reader *reader)
{
    bool whole = !reader->failed;
    if (reader->cut)
        whole = cut_reader_close(reader->cut);
    if (reader->foreign)
        foreign_reader_close(reader->foreign);
    close_events(reader);
    if (reader->backlog) {
        free(reader->backlog->calls.items);
        call_release(&reader->backlog->call);
        free(reader->backlog);
    } else if (reader->thread_count) {
        reader->trace->open_files_left += reader->thread_count;
    }
    for (int i = 0; i < reader->thread_count; i++) {
        struct thread_reader *thread = &reader->threads[i];
        for (int depth = 0; depth < MAX_CALL_DEPTH && thread->open[depth]; depth++) {
            call_release(thread->open[depth]);
            free(thread->open[depth]);
        }
    }
    free(reader->threads);
    free(reader);
    return whole;
}
