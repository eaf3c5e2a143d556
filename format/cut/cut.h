/* Reading a trace from a consistent cut: a moment on each rank, such that no call before it depends on one
 * after another's. A prologue rebuilds what the later calls need of the earlier ones. */
#pragma once

#include "format/archive/trace.h"

/* Cuts the trace if a rank lacks its beginning or, unless `last` is 0, has more calls than that. Its counts
 * and communicators then become those of what is read. */
bool cut_make(struct trace *trace, int64_t last);
void cut_free(struct cut *cut);

/* As a rank_reader. */
struct cut_reader *cut_reader_open(struct cut *cut, int rank);
struct call *cut_reader_next(struct cut_reader *reader);
bool cut_reader_close(struct cut_reader *reader);
