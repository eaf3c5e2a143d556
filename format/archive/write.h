/* Storing a trace that is open, or derived from another, as an archive of its own. */
#pragma once

#include "format/archive/trace.h"

/* Reads the calls with trace_read_calls, and the rest from the struct: ranks, threads, nodes, properties,
 * sites with their names and lines, and communicators, which a derived trace may define as late as just
 * before the call that first names them. `folder` must hold no trace. Calls keep their fields, events,
 * threads, nesting and order. They are numbered afresh, times move where they contradict that order, and
 * nodes without ranks are left out. Payloads are not copied. */
bool trace_write(struct trace *trace, const char *folder);
