/* Puts OTF2 events back together into calls. */
#include <stdlib.h>

#include "format/archive/checks.h"
#include "format/archive/properties.h"
#include "format/archive/schema.h"
#include "format/archive/trace.h"
#include "format/cut/cut.h"
#include "format/foreign/foreign.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "format/version.h"

/* libotf2's callbacks have many parameters that we have no use for. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define EVENT_PARAMETERS                                                                                     \
    OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position, void *context,                        \
        OTF2_AttributeList *attributes

struct thread_reader {
    const struct trace *trace;
    OTF2_EvtReader *events;
    uint64_t events_left;
    int64_t clock_offset;
    struct call *open[MAX_CALL_DEPTH];
    int depth;
    struct call *ready;
    const char *unknown_function;
    bool damaged;
};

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

static OTF2_CallbackCode damaged(struct thread_reader *thread)
{
    thread->damaged = true;
    return OTF2_CALLBACK_INTERRUPT;
}

static void take_fields(const struct trace *trace, struct call *call, OTF2_AttributeList *attributes)
{
    for (uint32_t left = OTF2_AttributeList_GetNumberOfElements(attributes); left > 0; left--) {
        OTF2_AttributeRef ref;
        OTF2_Type type;
        OTF2_AttributeValue value;
        OTF2_AttributeList_PopAttribute(attributes, &ref, &type, &value);
        enum field_id id = ref < trace->attribute_fields.count ? trace->attribute_fields.items[ref] : F_NONE;
        if (id == F_NONE)
            continue;
        if (type == OTF2_TYPE_COMM)
            call_set(call, id, schema_comm_handle(value.commRef));
        else if (type == OTF2_TYPE_CALLING_CONTEXT)
            call_set(call, id, (int64_t)value.callingContextRef + 1);
        else if (type == OTF2_TYPE_INT64)
            call_set(call, id, value.int64);
    }
}

static OTF2_CallbackCode read_enter(EVENT_PARAMETERS, OTF2_RegionRef region)
{
    struct thread_reader *thread = context;
    const struct trace *trace = thread->trace;
    if (region >= trace->regions.count || thread->depth == MAX_CALL_DEPTH || time > INT64_MAX)
        return damaged(thread);
    if (!trace->regions.items[region].function) {
        thread->unknown_function = trace->regions.items[region].name;
        return damaged(thread);
    }
    if (!thread->open[thread->depth])
        thread->open[thread->depth] = NEW(struct call);
    struct call *call = thread->open[thread->depth];
    call_reset(call, trace->regions.items[region].function);
    call->depth = thread->depth++;
    call->entered = trace_aligned_time((int64_t)time, thread->clock_offset);
    take_fields(trace, call, attributes);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_leave(EVENT_PARAMETERS, OTF2_RegionRef region)
{
    struct thread_reader *thread = context;
    if (!thread->depth || time > INT64_MAX)
        return damaged(thread);
    struct call *call = thread->ready = thread->open[--thread->depth];
    call->left = trace_aligned_time((int64_t)time, thread->clock_offset);
    take_fields(thread->trace, call, attributes);
    thread->damaged = call->values[F_REPEATS] < 0 ||
                      call->values[F_REPEATS] - thread->trace->calls_before > thread->trace->calls;
    return OTF2_CALLBACK_INTERRUPT;
}

static enum field_id parameter_field(const struct thread_reader *thread, OTF2_ParameterRef ref)
{
    return ref < thread->trace->parameter_fields.count ? thread->trace->parameter_fields.items[ref] : F_NONE;
}

static OTF2_CallbackCode read_item(EVENT_PARAMETERS, OTF2_ParameterRef parameter, int64_t value)
{
    struct thread_reader *thread = context;
    enum field_id id = parameter_field(thread, parameter);
    if (!thread->depth)
        return damaged(thread);
    if (field_is_list(id))
        call_append(thread->open[thread->depth - 1], id, value);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_text(EVENT_PARAMETERS, OTF2_ParameterRef parameter, OTF2_StringRef text)
{
    struct thread_reader *thread = context;
    enum field_id id = parameter_field(thread, parameter);
    if (!thread->depth || text >= thread->trace->strings.count)
        return damaged(thread);
    if (field_table[id].kind == KIND_TEXT)
        call_set_text(thread->open[thread->depth - 1], id, thread->trace->strings.items[text]);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode add_event(struct thread_reader *thread, OTF2_AttributeList *attributes,
                                   struct event event)
{
    if (!thread->depth || event.bytes < 0)
        return damaged(thread);
    for (uint32_t left = OTF2_AttributeList_GetNumberOfElements(attributes); left > 0; left--) {
        OTF2_AttributeRef ref;
        OTF2_Type type;
        OTF2_AttributeValue value;
        OTF2_AttributeList_PopAttribute(attributes, &ref, &type, &value);
        if (ref < EVENT_ATTRIBUTES)
            event.words[FIRST_ATTRIBUTE_WORD + ref] = value.int64;
    }
    *array_push(&thread->open[thread->depth - 1]->events) = event;
    return OTF2_CALLBACK_SUCCESS;
}

static struct event message(enum event_kind kind, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                            uint64_t bytes, uint64_t request)
{
    return (struct event){.kind = kind,
                          .request = (int64_t)request,
                          .comm = schema_comm_handle(comm),
                          .peer = (int32_t)peer,
                          .tag = (int32_t)tag,
                          .bytes = (int64_t)bytes};
}

#define MESSAGE_PARAMETERS EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag, uint64_t bytes

static OTF2_CallbackCode read_send(MESSAGE_PARAMETERS)
{
    return add_event(context, attributes, message(EVENT_SEND, peer, comm, tag, bytes, H_NULL));
}

static OTF2_CallbackCode read_isend(MESSAGE_PARAMETERS, uint64_t request)
{
    return add_event(context, attributes, message(EVENT_SEND, peer, comm, tag, bytes, request));
}

static OTF2_CallbackCode read_receive(MESSAGE_PARAMETERS)
{
    return add_event(context, attributes, message(EVENT_RECEIVE, peer, comm, tag, bytes, H_NULL));
}

static OTF2_CallbackCode read_ireceive(MESSAGE_PARAMETERS, uint64_t request)
{
    return add_event(context, attributes, message(EVENT_RECEIVE, peer, comm, tag, bytes, request));
}

#define DEFINE_REQUEST_READER(name, event_kind)                                                              \
    static OTF2_CallbackCode name(EVENT_PARAMETERS, uint64_t request)                                        \
    {                                                                                                        \
        return add_event(context, attributes,                                                                \
                         (struct event){.kind = (event_kind), .request = (int64_t)request});                 \
    }
DEFINE_REQUEST_READER(read_send_done, EVENT_SEND_DONE)
DEFINE_REQUEST_READER(read_receive_posted, EVENT_RECEIVE_POSTED)
DEFINE_REQUEST_READER(read_cancelled, EVENT_CANCELLED)
DEFINE_REQUEST_READER(read_icollective_begin, EVENT_COLLECTIVE_BEGIN)

static OTF2_CallbackCode read_collective_begin(EVENT_PARAMETERS)
{
    return read_icollective_begin(location, time, position, context, attributes, H_NULL);
}

#define COLLECTIVE_PARAMETERS                                                                                \
    EVENT_PARAMETERS, OTF2_CollectiveOp collective, OTF2_CommRef comm, uint32_t root, uint64_t sent,         \
        uint64_t received

static OTF2_CallbackCode read_icollective_end(COLLECTIVE_PARAMETERS, uint64_t request)
{
    struct event event = message(EVENT_COLLECTIVE_END, root, comm, 0, received, request);
    event.sent_bytes = (int64_t)sent;
    event.collective = collective;
    return add_event(context, attributes, event);
}

static OTF2_CallbackCode read_collective_end(COLLECTIVE_PARAMETERS)
{
    return read_icollective_end(location, time, position, context, attributes, collective, comm, root, sent,
                                received, H_NULL);
}

static void register_callbacks(OTF2_Reader *archive, struct thread_reader *thread)
{
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
    OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, read_enter);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, read_leave);
    OTF2_EvtReaderCallbacks_SetParameterIntCallback(callbacks, read_item);
    OTF2_EvtReaderCallbacks_SetParameterStringCallback(callbacks, read_text);
    OTF2_EvtReaderCallbacks_SetMpiSendCallback(callbacks, read_send);
    OTF2_EvtReaderCallbacks_SetMpiIsendCallback(callbacks, read_isend);
    OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(callbacks, read_send_done);
    OTF2_EvtReaderCallbacks_SetMpiRecvCallback(callbacks, read_receive);
    OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(callbacks, read_ireceive);
    OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(callbacks, read_receive_posted);
    OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(callbacks, read_cancelled);
    OTF2_EvtReaderCallbacks_SetMpiCollectiveBeginCallback(callbacks, read_collective_begin);
    OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(callbacks, read_collective_end);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(callbacks, read_icollective_begin);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(callbacks, read_icollective_end);
    OTF2_Reader_RegisterEvtCallbacks(archive, thread->events, callbacks, thread);
    OTF2_EvtReaderCallbacks_Delete(callbacks);
}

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
    register_callbacks(trace->archive, thread);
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
