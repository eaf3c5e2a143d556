#include "tools/report/facts.h"

#include <stdlib.h>

#include "format/check/checker.h"
#include "format/version.h"
#include "tools/report/excerpt.h"

enum { LONGEST_TEXT = 500, MOST_LINES = 300 };

json_t *fact_text(const char *text)
{
    SCOPED char *kept = text_format("%.*s%s", LONGEST_TEXT, text, strlen(text) > LONGEST_TEXT ? "..." : "");
    return json_string(text_make_printable(kept));
}

json_t *fact_lines(const char *text)
{
    json_t *lines = json_array();
    SCOPED char *copy = text_copy(text);
    for (char *rest = copy, *line; (line = strtok_r(rest, "\n", &rest));) {
        bool is_full = json_array_size(lines) == MOST_LINES;
        json_array_append_new(lines, fact_text(is_full ? "..." : line));
        if (is_full)
            break;
    }
    return lines;
}

json_t *fact_ranks(const range_list *ranks)
{
    SCOPED char *text = describe_ranks(ranks);
    return json_string(text);
}

static void note_origin(void *context, struct call *call, const struct match_step *step)
{
    (void)step;
    struct reading *reading = context;
    reading->is_replay |= call->values[F_ORIGIN] != 0;
}

static json_t *conclusions(const struct reading *reading, const struct traffic *traffic, const char *name)
{
    const struct diagnosis *diagnosis = &reading->diagnosis;
    return json_pack("{ss so ss sb sb so so so so so so}", "version", MPIREPLAY_VERSION, "name",
                     fact_text(name), "verdict", verdict_name(diagnosis_verdict(diagnosis)), "running",
                     diagnosis->running, "replay", reading->is_replay, "failures", failures_facts(diagnosis),
                     "findings", findings_facts(diagnosis), "waits", waits_facts(reading), "stacks",
                     stacks_facts(reading), "traffic", traffic_facts(traffic), "run",
                     circumstances_facts(reading->trace));
}

json_t *facts_gather(struct trace *trace, const char *name, int64_t timeline_calls)
{
    struct reading reading = {trace, matcher_new(trace)};
    struct checker *checker = checker_new(reading.matcher, trace);
    struct traffic *traffic = traffic_new(reading.matcher);
    matcher_observe(reading.matcher, (struct observer){&reading, .call = note_origin});
    struct excerpt *excerpt =
        timeline_calls ? excerpt_new(reading.matcher, &checker->diagnosis, timeline_calls) : NULL;
    json_t *facts = NULL;
    if (matcher_read(reading.matcher, trace)) {
        checker_conclude(checker, &reading.diagnosis);
        facts = conclusions(&reading, traffic, name);
    }
    if (facts && excerpt && json_object_set_new(facts, "timeline", timeline_facts(&reading, excerpt)) != 0) {
        json_decref(facts);
        facts = NULL;
    }
    diagnosis_release(&reading.diagnosis);
    traffic_free(traffic);
    checker_free(checker);
    matcher_free(reading.matcher);
    excerpt_free(excerpt);
    return facts;
}
