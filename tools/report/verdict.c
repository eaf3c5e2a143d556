/* Failures and findings, in the words of `check`. */
#include "format/check/checker.h"
#include "tools/report/facts.h"

enum { FINDINGS_SHOWN = 100 };

static const char *blame_name(enum blame blame)
{
    return blame == BLAME_APPLICATION ? "application" : blame == BLAME_LIBRARY ? "library" : "unknown";
}

static void append_place(char **text, const struct diagnosis *diagnosis, struct call_place place)
{
    SCOPED char *line = place.function ? describe_place(diagnosis, place) : NULL;
    if (line)
        text_append(text, "  %s\n", line);
}

static void append_count(char **text, const struct finding *finding)
{
    SCOPED char *who = describe_ranks(&finding->ranks);
    if (finding->count > 1)
        text_append(text, "  %s times, on %s\n", text_number(finding->count).text, who);
}

static json_t *problem_facts(const char *kind, const char *headline, enum blame blame, const char *details,
                             struct call_place place)
{
    return json_pack("{so so ss so ss? si sI}", "kind", fact_text(kind), "headline", fact_text(headline),
                     "blame", blame_name(blame), "details", fact_lines(details), "call",
                     place.function ? place.function->name : NULL, "rank", place.rank, "number",
                     (json_int_t)place.number);
}

json_t *failures_facts(const struct diagnosis *diagnosis)
{
    json_t *list = json_array();
    array_each (failure, &diagnosis->failures) {
        SCOPED char *details = text_copy(failure->details ? failure->details : "");
        if (!failure->details && failure->finding) {
            append_place(&details, diagnosis, failure->place);
            append_count(&details, failure->finding);
        }
        json_array_append_new(list, problem_facts(verdict_name(failure->verdict), failure->headline,
                                                  failure->blame, details, failure->place));
    }
    return list;
}

static bool is_told_as_failure(const struct diagnosis *diagnosis, const struct finding *finding)
{
    array_each (failure, &diagnosis->failures)
        if (failure->finding == finding)
            return true;
    return false;
}

json_t *findings_facts(const struct diagnosis *diagnosis)
{
    json_t *list = json_array();
    json_int_t count = 0;
    array_each (slot, &diagnosis->findings) {
        const struct finding *finding = *slot;
        if (is_told_as_failure(diagnosis, finding) || ++count > FINDINGS_SHOWN)
            continue;
        SCOPED char *details = text_copy("");
        append_place(&details, diagnosis, finding->place);
        append_place(&details, diagnosis, finding->other);
        append_count(&details, finding);
        json_array_append_new(
            list, problem_facts(finding->kind, finding->text, finding->blame, details, finding->place));
    }
    return json_pack("{so sI}", "shown", list, "more", MAX(0, count - FINDINGS_SHOWN));
}
