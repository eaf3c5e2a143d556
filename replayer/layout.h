/* Which node each process is on. */
#pragma once

#include "format/archive/trace.h"

struct layout {
    int processes, nodes;
    int *node_of; /* by process; nodes are numbered in the order of their first processes */
    int *labels;  /* by node: what it was called, which in a map chooses its host */
};

static inline bool layout_text_is_recorded(const char *text)
{
    return !text || strcasecmp(text, "recorded") == 0;
}

/* Any form but "recorded". Only cyclic: and block: take their size from `processes`, which may be 0 to check
 * the text alone. */
bool layout_parse(struct layout *layout, const char *text, int processes);

/* Processes with equal labels share a node. */
void layout_from_labels(struct layout *layout, const uint64_t *labels, int processes);
void layout_of_trace(struct layout *layout, const struct trace *trace);
void layout_release(struct layout *layout);

bool layout_equals(const struct layout *one, const struct layout *other);

/* The shortest text that parses to it. To be freed. */
char *layout_name(const struct layout *layout);

/* Likewise, but cut to what fits in a line. */
char *layout_brief_name(const struct layout *layout);

/* How many processes from `first` on are on its node. */
int layout_run_length(const struct layout *layout, int first);
