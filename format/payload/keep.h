/* Writing a rank's payloads. `folder` is always the trace's. */
#pragma once

#include "format/calls/exchange.h"

struct payload_log;

/* NULL with an error. Unless `cap` is 0, the oldest payloads are dropped to stay within it. */
struct payload_log *payload_log_create(const char *folder, int rank, uint64_t cap);
void payload_log_close(struct payload_log *log);

/* Keeps the first `bytes` of a buffer that has that hash, unless they are kept already. They outlive the
 * process once this returns. It may be abandoned at a fault in the buffer, which leaves the log as it was.
 * After an error the log is only to be closed. */
bool payload_log_add(struct payload_log *log, int64_t hash, const struct buffer *buffer, int64_t bytes);

/* Compresses the log of a rank that has ended, if it left one. If that fails it prints why, and the log
 * serves as well. */
void payloads_compress(const char *folder, int rank);

/* Removes the payloads of all ranks, and nothing else. */
void payloads_remove(const char *folder);
