/* Reading calls on a thread of its own, since libotf2 takes about as long as whatever is done with them. */
#pragma once

#include "format/archive/trace.h"

typedef bool call_source(struct trace *trace, call_taker *take, void *context);

/* Does what `source` does, with `take` on the calling thread. */
bool relay_calls(call_source *source, struct trace *trace, call_taker *take, void *context);
