/* The bytes that a recording with MPIRECORD_PAYLOAD=full keeps, found by the hash on a call's event. */
#pragma once

#include "format/archive/trace.h"

/* Beside the anchor. A trace without payloads has no such folder. */
#define PAYLOAD_FOLDER "payloads"

/* Larger ones are not kept, so no reader allocates more. */
enum { LARGEST_PAYLOAD = 1 << 30 };

struct payload_store;

/* NULL if the trace has no payloads. */
struct payload_store *payload_store_open(const struct trace *trace);
void payload_store_close(struct payload_store *store);

/* What the rank sent or received under that hash: the bytes that the type map covers, in the order sent, and
 * a collective's blocks one after another. NULL if they were not kept. To be freed. */
void *payload_store_get(struct payload_store *store, int rank, int64_t hash, size_t *size);

/* How many bytes that would be, without reading them; or -1. */
int64_t payload_store_size(struct payload_store *store, int rank, int64_t hash);

/* Some rank of the recording that has bytes under that hash, or -1. */
int payload_store_holder(struct payload_store *store, int64_t hash);

/* carry.c: gives a trace that was made from another those of its payloads that it names. */
bool payloads_carry(const struct trace *from, struct trace *to);
