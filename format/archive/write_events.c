#include "format/archive/write_events.h"

void events_add_attribute(const struct event_output *output, const struct call *call, enum field_id id)
{
    OTF2_Type type = schema_attribute_type(id);
    OTF2_AttributeValue value = {.int64 = call->values[id]};
    if (type == OTF2_TYPE_COMM)
        value.commRef = output->comm_ref(output->context, call->values[id]);
    else if (type == OTF2_TYPE_CALLING_CONTEXT)
        value.callingContextRef = (OTF2_CallingContextRef)call->values[id] - 1;
    OTF2_AttributeList_AddAttribute(output->attributes, schema_attribute(id), type, value);
}

void events_write_parameter(const struct event_output *output, OTF2_EvtWriter *writer, OTF2_TimeStamp time,
                            const struct call *call, enum field_id id)
{
    if (field_table[id].kind == KIND_TEXT) {
        OTF2_EvtWriter_ParameterString(writer, NULL, time, schema_parameter(id),
                                       output->text_ref(output->context, call_text(call, id)));
        return;
    }
    struct list list = call_list(call, id);
    for (int64_t i = 0; i < list.length; i++)
        OTF2_EvtWriter_ParameterInt(writer, NULL, time, schema_parameter(id), list.items[i]);
}

void events_write_traffic(const struct event_output *output, OTF2_EvtWriter *writer, OTF2_TimeStamp time,
                          const struct event *event, uint32_t peer)
{
    OTF2_AttributeList *attributes = output->attributes;
    OTF2_CommRef comm = output->comm_ref(output->context, event->comm);
    uint32_t tag = (uint32_t)event->tag;
    uint64_t bytes = (uint64_t)event->bytes, sent = (uint64_t)event->sent_bytes,
             request = (uint64_t)event->request;
    OTF2_CollectiveOp collective = (OTF2_CollectiveOp)event->collective;
    for (OTF2_AttributeRef i = 0; i < EVENT_ATTRIBUTES; i++)
        if (event->words[FIRST_ATTRIBUTE_WORD + i])
            OTF2_AttributeList_AddAttribute(
                attributes, i, i == ATTRIBUTE_HASH ? OTF2_TYPE_UINT64 : OTF2_TYPE_INT64,
                (OTF2_AttributeValue){.int64 = event->words[FIRST_ATTRIBUTE_WORD + i]});

    if (event->kind == EVENT_SEND && request)
        OTF2_EvtWriter_MpiIsend(writer, attributes, time, peer, comm, tag, bytes, request);
    else if (event->kind == EVENT_SEND)
        OTF2_EvtWriter_MpiSend(writer, attributes, time, peer, comm, tag, bytes);
    else if (event->kind == EVENT_RECEIVE && request)
        OTF2_EvtWriter_MpiIrecv(writer, attributes, time, peer, comm, tag, bytes, request);
    else if (event->kind == EVENT_RECEIVE)
        OTF2_EvtWriter_MpiRecv(writer, attributes, time, peer, comm, tag, bytes);
    else if (event->kind == EVENT_SEND_DONE)
        OTF2_EvtWriter_MpiIsendComplete(writer, attributes, time, request);
    else if (event->kind == EVENT_RECEIVE_POSTED)
        OTF2_EvtWriter_MpiIrecvRequest(writer, attributes, time, request);
    else if (event->kind == EVENT_CANCELLED)
        OTF2_EvtWriter_MpiRequestCancelled(writer, attributes, time, request);
    else if (event->kind == EVENT_COLLECTIVE_BEGIN && request)
        OTF2_EvtWriter_NonBlockingCollectiveRequest(writer, attributes, time, request);
    else if (event->kind == EVENT_COLLECTIVE_BEGIN)
        OTF2_EvtWriter_MpiCollectiveBegin(writer, attributes, time);
    else if (request)
        OTF2_EvtWriter_NonBlockingCollectiveComplete(writer, attributes, time, collective, comm, peer, sent,
                                                     bytes, request);
    else
        OTF2_EvtWriter_MpiCollectiveEnd(writer, attributes, time, collective, comm, peer, sent, bytes);
}
