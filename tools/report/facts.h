/* What a report says, gathered as one JSON object that the page and the Markdown are both made from. Every
 * part is bounded in size, whatever the trace. */
#pragma once

#include "format/check/diagnosis.h"

/* A trace that has been read to its end. */
struct reading {
    struct trace *trace;
    struct matcher *matcher;
    struct diagnosis diagnosis;
    bool is_replay;
};

/* `name` is what the user calls the trace. With no room for calls, there is no timeline. */
json_t *facts_gather(struct trace *trace, const char *name, int64_t timeline_calls);

/* Text from a trace, made printable and cut to a fair length: as one line, or as a list of its lines. */
json_t *fact_text(const char *text);
json_t *fact_lines(const char *text);

/* "rank 3" or "ranks 0-3". */
json_t *fact_ranks(const range_list *ranks);

json_t *failures_facts(const struct diagnosis *diagnosis);
json_t *findings_facts(const struct diagnosis *diagnosis);
json_t *circumstances_facts(const struct trace *trace);
json_t *stacks_facts(const struct reading *reading);

/* JSON's null unless there is a hang. */
json_t *waits_facts(const struct reading *reading);

/* Follows a matcher from before its first call. */
struct traffic;
struct traffic *traffic_new(struct matcher *matcher);
json_t *traffic_facts(const struct traffic *traffic);
void traffic_free(struct traffic *traffic);

/* May read the trace again, and gives NULL if that fails. */
struct excerpt;
json_t *timeline_facts(const struct reading *reading, struct excerpt *excerpt);
