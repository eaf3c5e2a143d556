/* The payloads of a trace as text, to be printed under their calls. Their datatypes and the other ends of
 * their messages come from reading all ranks side by side, so the text waits in a temporary file. */
#pragma once

#include "format/archive/trace.h"

typedef bool call_filter(const void *context, const struct call *call);

/* Lists up to `most` elements of each payload of the calls that are wanted. NULL on an error. */
struct listing *listing_make(struct trace *trace, int64_t most, call_filter *is_wanted, const void *context);

/* The calls must come rank by rank, and in order. */
void listing_print(struct listing *listing, const struct call *call);
void listing_free(struct listing *listing);
