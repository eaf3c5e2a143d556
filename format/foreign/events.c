/* Copies each rank's MPI records to the file of actions, one location at a time. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/schema.h"
#include "format/foreign/import.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/progress.h"
#include "format/support/text.h"

/* libotf2's callbacks have many parameters that we have no use for. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define EVENT_PARAMETERS                                                                                     \
    OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position, void *context,                        \
        OTF2_AttributeList *attributes

struct copying {
    struct import *import;
    int rank;
    ARRAY(struct foreign_region *) enclosing; /* the regions that are not MPI's */
    const struct function *function;          /* of the call that is open */
    int64_t entered;
    ARRAY(struct action) records; /* of that call */
    struct action held;           /* the last action, which the next may repeat */
    bool holds;
};

static void write_held(struct copying *copying)
{
    if (copying->holds) {
        fwrite(&copying->held, sizeof copying->held, 1, copying->import->file);
        copying->import->ranks[copying->rank].count++;
    }
    copying->holds = false;
}

static void write_action(struct copying *copying, const struct action *action)
{
    struct action *held = &copying->held;
    if (copying->holds && action_function(action)->forms & FORM_POLL && held->function == action->function &&
        held->kind == ACTION_NAMED && action->kind == ACTION_NAMED && held->site == action->site) {
        held->repeats++;
        held->left = action->left;
        return;
    }
    write_held(copying);
    *held = *action;
    copying->holds = true;
}

static uint32_t current_site(const struct copying *copying)
{
    struct trace *trace = copying->import->trace;
    struct foreign_region *region =
        copying->enclosing.count ? copying->enclosing.items[copying->enclosing.count - 1] : NULL;
    if (region && !region->site) {
        *array_push(&trace->sites) = region->as_site;
        region->site = (uint32_t)trace->sites.count;
    }
    return region ? region->site : 0;
}

static void note_call_without_records(struct copying *copying)
{
    struct import *import = copying->import;
    const struct function *function = copying->function;
    bool is_omitted = foreign_needs_records(import, function);
    *array_push(&copying->records) = (struct action){.kind = is_omitted ? ACTION_OMITTED : ACTION_NAMED};
    import->has_gaps |= is_omitted || function->family == FAMILY_MATCHED_RECEIVE;
    /* The records of MPI_Start do not say that a send is buffered. */
    import->has_guesses |= function->forms & FORM_PERSISTENT && function->forms & FORM_BUFFERED;
}

static void end_call(struct copying *copying, OTF2_TimeStamp time)
{
    if (!copying->function)
        return;
    if (!copying->records.count)
        note_call_without_records(copying);
    array_each (action, &copying->records) {
        action->entered = copying->entered;
        action->left = MAX(copying->entered, import_time(copying->import, time));
        action->rank = copying->rank;
        action->site = current_site(copying);
        action->function = (uint16_t)copying->function->id;
        action->continues = action != copying->records.items;
        write_action(copying, action);
    }
    copying->records.count = 0;
    copying->function = NULL;
}

/* Calls do not nest here: EZTrace forgets to leave some. */
static void begin_call(struct copying *copying, OTF2_TimeStamp time, const struct function *function)
{
    end_call(copying, time);
    copying->function = function;
    copying->entered = import_time(copying->import, time);
}

static OTF2_CallbackCode read_enter(EVENT_PARAMETERS, OTF2_RegionRef ref)
{
    struct copying *copying = context;
    struct foreign_region *region = map_get(&copying->import->regions, ref);
    if (!region)
        return OTF2_CALLBACK_INTERRUPT;
    if (region->function)
        begin_call(copying, time, region->function);
    else if (region->as_site.function)
        *array_push(&copying->enclosing) = region;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_leave(EVENT_PARAMETERS, OTF2_RegionRef ref)
{
    struct copying *copying = context;
    const struct foreign_region *region = map_get(&copying->import->regions, ref);
    if (!region)
        return OTF2_CALLBACK_INTERRUPT;
    if (region->function)
        end_call(copying, time);
    else if (region->as_site.function && copying->enclosing.count)
        copying->enclosing.count--;
    return OTF2_CALLBACK_SUCCESS;
}

/* A record that is in no MPI region makes a call of its own. */
static OTF2_CallbackCode add_record(struct copying *copying, OTF2_TimeStamp time, struct action action)
{
    struct import *import = copying->import;
    bool stands_alone = !copying->function;
    /* EZTrace has these for few requests, and fills them from statuses that may be unset. */
    if (action.kind == ACTION_COMPLETION && import->is_eztrace)
        return OTF2_CALLBACK_SUCCESS;
    if (action.bytes < 0 || action.bytes > MOST_BYTES)
        return OTF2_CALLBACK_INTERRUPT;
    if (stands_alone)
        begin_call(copying, time,
                   action_has_traffic(&action) ? foreign_function_of(import, &action)
                                               : &function_table[FN_Wait]);
    const struct function *function = copying->function;
    /* A send may be recorded as if it blocked, and a receive only where it completes. */
    action.nonblocking |= action_has_traffic(&action) && function->forms & FORM_NONBLOCKING;
    action.buffered = action.kind == ACTION_SEND && function->forms & FORM_BUFFERED;
    import->has_guesses |= action_has_traffic(&action) && family_waits(function->family);
    if (function->forms & FORM_NEIGHBOURS)
        action.kind = ACTION_OMITTED;
    *array_push(&copying->records) = action;
    if (stands_alone)
        end_call(copying, time);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode add_record_on(struct copying *copying, OTF2_TimeStamp time, OTF2_CommRef comm,
                                       struct action action)
{
    action.comm = (int32_t)map_get_index(&copying->import->comm_indexes, comm);
    return action.comm < 0 ? OTF2_CALLBACK_INTERRUPT : add_record(copying, time, action);
}

/* EZTrace records MPI_PROC_NULL as the negative number that it is. */
static struct action message(enum action_kind kind, uint32_t peer, uint32_t tag, uint64_t bytes)
{
    if ((int32_t)peer < 0)
        return (struct action){.kind = ACTION_NAMED};
    return (struct action){
        .kind = (uint8_t)kind, .peer = (int32_t)peer, .tag = (int32_t)tag, .bytes = (int64_t)bytes};
}

static struct action with_request(struct action action, uint64_t request)
{
    action.nonblocking = true;
    action.request = request;
    return action;
}

#define MESSAGE_PARAMETERS EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag, uint64_t bytes

static OTF2_CallbackCode read_send(MESSAGE_PARAMETERS)
{
    return add_record_on(context, time, comm, message(ACTION_SEND, peer, tag, bytes));
}

static OTF2_CallbackCode read_isend(MESSAGE_PARAMETERS, uint64_t request)
{
    return add_record_on(context, time, comm, with_request(message(ACTION_SEND, peer, tag, bytes), request));
}

static OTF2_CallbackCode read_receive(MESSAGE_PARAMETERS)
{
    return add_record_on(context, time, comm, message(ACTION_RECEIVE, peer, tag, bytes));
}

static OTF2_CallbackCode read_ireceive(MESSAGE_PARAMETERS, uint64_t request)
{
    struct action action = with_request(message(ACTION_COMPLETION, peer, tag, bytes), request);
    action.cancelled = action.kind == ACTION_NAMED;
    action.kind = ACTION_COMPLETION;
    return add_record_on(context, time, comm, action);
}

#define DEFINE_REQUEST_READER(name, ...)                                                                     \
    static OTF2_CallbackCode name(EVENT_PARAMETERS, uint64_t request)                                        \
    {                                                                                                        \
        return add_record(context, time,                                                                     \
                          with_request((struct action){.comm = NO_COMM, __VA_ARGS__}, request));             \
    }
DEFINE_REQUEST_READER(read_send_done, .kind = ACTION_COMPLETION)
DEFINE_REQUEST_READER(read_cancelled, .kind = ACTION_COMPLETION, .cancelled = true)
DEFINE_REQUEST_READER(read_receive_posted, .kind = ACTION_RECEIVE)
DEFINE_REQUEST_READER(read_icollective_begin, .kind = ACTION_COLLECTIVE)

/* A count that the call had no use for may hold anything. */
static struct action collective(enum action_kind kind, OTF2_CollectiveOp operation, uint32_t root,
                                uint64_t sent, uint64_t received)
{
    return (struct action){.kind = (uint8_t)kind,
                           .operation = operation,
                           .peer = (int32_t)root,
                           .bytes = sent <= MOST_BYTES ? (int64_t)sent : 0,
                           .received = received <= MOST_BYTES ? (int64_t)received : 0};
}

#define COLLECTIVE_PARAMETERS                                                                                \
    EVENT_PARAMETERS, OTF2_CollectiveOp operation, OTF2_CommRef comm, uint32_t root, uint64_t sent,          \
        uint64_t received

/* The other operations make or free a handle. */
static bool moves_data(OTF2_CollectiveOp operation)
{
    return operation < OTF2_COLLECTIVE_OP_CREATE_HANDLE;
}

static OTF2_CallbackCode read_collective_end(COLLECTIVE_PARAMETERS)
{
    if (!moves_data(operation))
        return OTF2_CALLBACK_SUCCESS;
    return add_record_on(context, time, comm, collective(ACTION_COLLECTIVE, operation, root, sent, received));
}

static OTF2_CallbackCode read_icollective_end(COLLECTIVE_PARAMETERS, uint64_t request)
{
    if (!moves_data(operation))
        return read_cancelled(location, time, position, context, attributes, request);
    return add_record_on(
        context, time, comm,
        with_request(collective(ACTION_COMPLETION, operation, root, sent, received), request));
}

static OTF2_CallbackCode read_switch(EVENT_PARAMETERS, OTF2_MeasurementMode mode)
{
    ((struct copying *)context)->import->has_gaps = true;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_program(EVENT_PARAMETERS, OTF2_StringRef name, uint32_t count,
                                      const OTF2_StringRef *arguments)
{
    struct import *import = ((struct copying *)context)->import;
    import->program = import->program ? import->program : import_string(import, name);
    return OTF2_CALLBACK_SUCCESS;
}

static void register_callbacks(OTF2_Reader *archive, OTF2_EvtReader *events, struct copying *copying)
{
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
    OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, read_enter);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, read_leave);
    OTF2_EvtReaderCallbacks_SetMpiSendCallback(callbacks, read_send);
    OTF2_EvtReaderCallbacks_SetMpiIsendCallback(callbacks, read_isend);
    OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(callbacks, read_send_done);
    OTF2_EvtReaderCallbacks_SetMpiRecvCallback(callbacks, read_receive);
    OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(callbacks, read_ireceive);
    OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(callbacks, read_receive_posted);
    OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(callbacks, read_cancelled);
    OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(callbacks, read_collective_end);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(callbacks, read_icollective_begin);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(callbacks, read_icollective_end);
    OTF2_EvtReaderCallbacks_SetMeasurementOnOffCallback(callbacks, read_switch);
    OTF2_EvtReaderCallbacks_SetProgramBeginCallback(callbacks, read_program);
    OTF2_Reader_RegisterEvtCallbacks(archive, events, callbacks, copying);
    OTF2_EvtReaderCallbacks_Delete(callbacks);
}

/* These are optional, but Score-P's events mean nothing without them. libotf2 keeps their mappings and clock
 * offsets, and applies them to the events. */
static bool read_local_definitions(const struct import *import, OTF2_LocationRef location)
{
    OTF2_Reader *archive = import->trace->archive;
    SCOPED char *path = text_format("%s/%" PRIu64 ".def", import->stem, location);
    uint64_t count, most = import_most_records(path);
    if (!most)
        return !file_exists(path) && !text_starts_with(import->trace->tool, "Score-P");
    OTF2_DefReader *reader = OTF2_Reader_GetDefReader(archive, location);
    if (!reader)
        return fail("%s is damaged", path);
    OTF2_ErrorCode status = OTF2_Reader_ReadLocalDefinitions(archive, reader, most, &count);
    OTF2_Reader_CloseDefReader(archive, reader);
    return (status == OTF2_SUCCESS && count < most) || fail("%s is damaged", path);
}

static bool copy_location(struct import *import, int rank, const struct foreign_location *location)
{
    OTF2_Reader *archive = import->trace->archive;
    SCOPED char *path = text_format("%s/%" PRIu64 ".evt", import->stem, location->ref);
    uint64_t count = 0, most = import_most_records(path);
    if (!most)
        return !location->events && !file_exists(path);
    if (!read_local_definitions(import, location->ref))
        return false;
    OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(archive, location->ref);
    if (!events)
        return fail("%s is damaged", path);
    struct copying copying = {import, rank};
    register_callbacks(archive, events, &copying);
    OTF2_ErrorCode status = OTF2_EvtReader_ReadEvents(events, most, &count);
    OTF2_Reader_CloseEvtReader(archive, events);
    end_call(&copying, 0);
    write_held(&copying);
    free(copying.enclosing.items);
    free(copying.records.items);
    /* EZTrace promises fewer events than it has. */
    return (status == OTF2_SUCCESS && count >= location->events && count < most) ||
           fail("%s is damaged", path);
}

static bool copy_rank(struct import *import, int rank)
{
    struct foreign_rank *own = &import->ranks[rank];
    array_each (location, &own->locations) {
        size_t before = own->count;
        if (!copy_location(import, rank, location))
            return false;
        own->has_threads |= before && own->count > before;
    }
    import->action_count += own->count;
    return !process_interruption() || fail("interrupted");
}

bool import_events(struct import *import)
{
    OTF2_Reader *archive = import->trace->archive;
    for (int rank = 0; rank < import->trace->ranks; rank++)
        array_each (location, &import->ranks[rank].locations)
            OTF2_Reader_SelectLocation(archive, location->ref);
    OTF2_Reader_OpenDefFiles(archive);
    OTF2_Reader_OpenEvtFiles(archive);
    /* EZTrace does not intercept every function that communicates. */
    import->has_gaps = import->is_eztrace;
    struct progress progress = progress_begin("importing", import->trace->ranks);
    bool copied = true;
    for (int rank = 0; copied && rank < import->trace->ranks; progress_show(&progress, ++rank))
        copied = copy_rank(import, rank);
    progress_end(&progress);
    return copied;
}
