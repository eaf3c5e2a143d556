/* The parts of a call as OTF2 events. */
#pragma once

#include "format/archive/schema.h"

struct event_output {
    OTF2_AttributeList *attributes;
    /* The numbers that the event file has for communicators and texts. */
    OTF2_CommRef (*comm_ref)(void *context, int64_t handle);
    OTF2_StringRef (*text_ref)(void *context, const char *text);
    void *context;
};

/* Leaves a plain field in the attributes, for the Enter or Leave that is written next. */
void events_add_attribute(const struct event_output *output, const struct call *call, enum field_id id);

/* Writes a list or a text. */
void events_write_parameter(const struct event_output *output, OTF2_EvtWriter *writer, OTF2_TimeStamp time,
                            const struct call *call, enum field_id id);

/* `peer` is as OTF2 has it. */
void events_write_traffic(const struct event_output *output, OTF2_EvtWriter *writer, OTF2_TimeStamp time,
                          const struct event *event, uint32_t peer);
