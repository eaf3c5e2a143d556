/* What a trace's folder holds, and what it is called. Names that are returned are to be freed. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define ARCHIVE_NAME "trace"
#define ARCHIVE_ANCHOR ARCHIVE_NAME ".otf2"
#define JOURNAL_FOLDER "journal"

/* What stands at the anchor's path until the archive is there. */
#define UNSEALED_ANCHOR                                                                                      \
    "This trace is not sealed yet. Any mpitrace or mpireplay command that opens it turns it into OTF2.\n"

static inline bool anchor_is_otf2(const char *head, size_t size)
{
    return size > 7 && memcmp(head + 2, "OTF2", 5) == 0;
}

/* The program's name and the time. */
char *trace_folder_default_name(const char *program);

/* `wanted` itself on the first attempt, and then names beside it: run1.2, run1.3. */
char *trace_folder_name(const char *wanted, int attempt);

bool trace_folder_holds_archive(const char *folder);

/* Removes the trace, sealed or not, and leaves the folder and whatever else it holds. */
void trace_folder_empty(const char *folder);

/* The absolute path that the recorder will settle on, unless another job gets there first. */
char *trace_folder_unused(const char *wanted);
