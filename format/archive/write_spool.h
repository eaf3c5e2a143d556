/* Sorts calls by rank, through a file if they are many. libotf2 takes megabytes of memory and a descriptor
 * for each location that is being written, so ranks are written one after another. */
#pragma once

#include "format/archive/trace.h"

struct spool;

/* What does not fit in memory goes to a file in `folder` that has no name. */
struct spool *spool_new(const char *folder, int ranks);
void spool_free(struct spool *spool);

bool spool_add(struct spool *spool, const struct call *call);

/* Passes on the calls of a rank as they were added, but for their numbers. */
bool spool_read(struct spool *spool, int rank, call_taker *take, void *context);
