/* OTF2 traces of other tools, such as Score-P and EZTrace, read as ordinary calls that move bytes. */
#pragma once

#include "format/archive/trace.h"

/* Reads the whole archive of a trace, and describes the trace as if it were one of ours. */
bool foreign_import(struct trace *trace, const char *anchor, const char *creator);
void foreign_free(struct import *import);

/* What stands behind a rank_reader. It cannot fail. */
struct foreign_reader;
struct foreign_reader *foreign_reader_open(const struct import *import, int rank);
struct call *foreign_reader_next(struct foreign_reader *reader);
void foreign_reader_close(struct foreign_reader *reader);
