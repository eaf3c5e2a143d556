/* Call sites: where in the application each call was made. */
#pragma once

#include "format/journal/writer.h"

/* The number of the site that a call returning to `caller` was made from, defined in the journal on first
 * use. A call that comes through a language binding is traced back to the application. */
int64_t site_of(void *caller, void *const *entry_frame, struct journal_writer *journal);

/* Whether all calls that return there have the same site. */
bool site_is_of_caller(void *caller);

/* For a call made inside another: whether it is the application's, from a callback, or the library's own. */
bool site_is_in_callback(void *caller);

void sites_write_all(struct journal_writer *journal);
void sites_list_all(record_list *records);
