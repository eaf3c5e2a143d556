#include "format/archive/read_events.h"

/* libotf2's callbacks have many parameters that we have no use for. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define EVENT_PARAMETERS                                                                                     \
    OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position, void *context,                        \
        OTF2_AttributeList *attributes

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

void thread_reader_listen(OTF2_Reader *archive, struct thread_reader *thread)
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
