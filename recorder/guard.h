/* Reading the application's memory without crashing on it. A buffer may be short, or on a GPU; the library
 * must still get it, and any crash must stay the library's. */
#pragma once

#include <signal.h>

#include "format/calls/exchange.h"

/* False if `job` faulted, and was abandoned there. */
bool guard_run(void (*job)(void *context), void *context);

/* For the signal handler: does not return if this thread is in guard_run. */
void guard_recover(const ucontext_t *interrupted);

/* Try every page, or only the first and the last. */
bool guard_can_read(struct span span);
bool guard_can_read_ends(struct span span);

/* Finds the first byte of a buffer, in the order of sending, that is not there. */
bool guard_find_unreadable(const struct buffer *buffer, int64_t *address);
