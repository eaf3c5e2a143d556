/* A diagnosis as text and as JSON. */
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/check/checker.h"
#include "format/check/colour.h"
#include "format/describe.h"
#include "format/support/command.h"

enum { FINDINGS_SHOWN = 30 };

static const char *const blame_names[] = {"unknown", "application", "library"};

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"clean", "crash", "hang", "wrong-answer", "stopped"};
    return names[verdict];
}

static void print_headline(enum colour colour, const char *word, const char *text, enum blame blame)
{
    colour_print(colour, word);
    printf(": %s (%s)\n", text, blame == BLAME_UNKNOWN ? "fault unknown" : blame_names[blame]);
}

static void print_place(const struct diagnosis *diagnosis, struct call_place place)
{
    SCOPED char *line = place.function ? describe_place(diagnosis, place) : NULL;
    if (line)
        printf("  %s\n", line);
}

static void print_count(const struct finding *finding)
{
    SCOPED char *who = describe_ranks(&finding->ranks);
    if (finding->count > 1)
        printf("  %s times, on %s\n", text_number(finding->count).text, who);
}

void diagnosis_print_failures(const struct diagnosis *diagnosis)
{
    array_each (failure, &diagnosis->failures) {
        if (failure != diagnosis->failures.items)
            fputs("also ", stdout);
        print_headline(COLOUR_BAD, verdict_name(failure->verdict), failure->headline, failure->blame);
        if (failure->details) {
            fputs(failure->details, stdout);
        } else if (failure->finding) {
            print_place(diagnosis, failure->place);
            print_count(failure->finding);
        }
    }
}

static bool is_told_as_failure(const struct diagnosis *diagnosis, const struct finding *finding)
{
    array_each (failure, &diagnosis->failures)
        if (failure->finding == finding)
            return true;
    return false;
}

void diagnosis_print_findings(const struct diagnosis *diagnosis)
{
    size_t count = 0;
    array_each (slot, &diagnosis->findings) {
        const struct finding *finding = *slot;
        if (is_told_as_failure(diagnosis, finding) || ++count > FINDINGS_SHOWN)
            continue;
        print_headline(COLOUR_DOUBTFUL, finding->kind, finding->text, finding->blame);
        print_place(diagnosis, finding->place);
        print_place(diagnosis, finding->other);
        print_count(finding);
    }
    if (count > FINDINGS_SHOWN)
        printf("and %zu more findings, which --json lists\n", count - FINDINGS_SHOWN);
}

static void set_place(json_t *object, const struct diagnosis *diagnosis, struct call_place place)
{
    SCOPED char *site = describe_site(trace_site(diagnosis->sites, place.site));
    json_object_set_new(object, "call", place.function ? json_string(place.function->name) : json_null());
    json_object_set_new(object, "rank", place.rank >= 0 ? json_integer(place.rank) : json_null());
    json_object_set_new(object, "call_number", place.function ? json_integer(place.origin) : json_null());
    json_object_set_new(object, "site", *site ? json_text(site) : json_null());
}

static json_t *finding_json(const struct diagnosis *diagnosis, const struct finding *finding)
{
    json_t *ranks = json_array();
    array_each (range, &finding->ranks)
        for (int64_t rank = range->first; rank <= range->last; rank++)
            json_array_append_new(ranks, json_integer(rank));
    json_t *object =
        json_pack("{ss ss so sI so}", "kind", finding->kind, "blame", blame_names[finding->blame], "text",
                  json_text(finding->text), "count", (json_int_t)finding->count, "ranks", ranks);
    set_place(object, diagnosis, finding->place);
    if (finding->other.function) {
        json_object_set_new(object, "other", json_object());
        set_place(json_object_get(object, "other"), diagnosis, finding->other);
    }
    json_object_update(object, finding->facts);
    return object;
}

static json_t *stack_json(const struct trace *trace, int rank)
{
    json_t *stack = json_array();
    SCOPED char *frames = text_copy(trace_property(trace, rank, PROPERTY_STACK));
    struct site frame;
    for (char *rest = frames; stack_next_frame(&rest, &frame);)
        json_array_append_new(stack, json_pack("{so so si so}", "function", json_text(frame.function), "file",
                                               json_text(frame.file), "line", frame.line, "place",
                                               json_text(frame.place)));
    return stack;
}

/* The calls that a failure is in, the one that it is named after first. */
static json_t *places_json(const struct diagnosis *diagnosis, const struct failure *failure)
{
    enum { MOST_PLACES = 256 };
    json_t *places = json_array();
    array_each (place, &failure->places) {
        if (!place->function || json_array_size(places) == MOST_PLACES)
            continue;
        json_array_append_new(places, json_object());
        set_place(json_array_get(places, json_array_size(places) - 1), diagnosis, *place);
    }
    return places;
}

static json_t *failure_json(const struct diagnosis *diagnosis, const struct failure *failure)
{
    json_t *object = json_pack("{ss}", "verdict", verdict_name(failure ? failure->verdict : VERDICT_CLEAN));
    set_place(object, diagnosis, failure ? failure->place : (struct call_place){.rank = -1});
    json_object_set_new(object, "blame", failure ? json_string(blame_names[failure->blame]) : json_null());
    if (failure)
        json_object_update_new(object, json_pack("{so ss? so}", "summary", json_text(failure->headline),
                                                 "kind", failure->finding ? failure->finding->kind : NULL,
                                                 "places", places_json(diagnosis, failure)));
    if (!failure || failure->place.rank < 0 || failure->verdict == VERDICT_WRONG_ANSWER)
        return object;
    static const char *const numbers[][2] = {{"signal", PROPERTY_SIGNAL},
                                             {"fault_address", PROPERTY_FAULT_ADDRESS}};
    int rank = failure->place.rank;
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        if (*trace_property(diagnosis->trace, rank, numbers[i][1]))
            json_object_set_new(object, numbers[i][0],
                                json_integer(trace_number(diagnosis->trace, rank, numbers[i][1])));
    json_object_set_new(object, "stack", stack_json(diagnosis->trace, rank));
    return object;
}

json_t *diagnosis_json(const struct diagnosis *diagnosis, const struct trace *run)
{
    json_t *findings = json_array(), *later = json_array();
    array_each (finding, &diagnosis->findings)
        json_array_append_new(findings, finding_json(diagnosis, *finding));
    for (size_t i = 1; i < diagnosis->failures.count; i++)
        json_array_append_new(later, failure_json(diagnosis, &diagnosis->failures.items[i]));
    json_t *object = failure_json(diagnosis, diagnosis->failures.count ? diagnosis->failures.items : NULL);
    json_object_update_new(object, json_pack("{si sI sI so so}", "ranks", run->ranks, "nodes",
                                             (json_int_t)run->nodes.count, "calls", (json_int_t)run->calls,
                                             "findings", findings, "other_failures", later));
    json_object_set_new(object, "calls_before", json_integer(run->calls_before));
    return object;
}
