/* Puts a thread's OTF2 events back together into calls. */
#pragma once

#include "format/archive/schema.h"
#include "format/archive/trace.h"
#include "format/version.h"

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

/* Reading its events then stops at the end of each call, which is left in `ready`. */
void thread_reader_listen(OTF2_Reader *archive, struct thread_reader *thread);
