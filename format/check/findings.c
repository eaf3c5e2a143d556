/* Collecting findings and failures, and the phrases that they share. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/check/checker.h"
#include "format/describe.h"
#include "format/support/hash.h"

enum { FRAMES_SHOWN = 16 };

struct finding *finding_add(struct checker *checker, const char *kind, enum blame blame,
                            struct call_place place, const struct call_place *other, const char *format, ...)
{
    uint64_t key = hash_words((int64_t)hash_text(kind), blame, (int64_t)place.function, place.site,
                              other ? other->site : 0);
    struct finding *finding = map_get(&checker->findings, key);
    if (!finding) {
        finding = *array_push(&checker->diagnosis.findings) = NEW(struct finding);
        map_put(&checker->findings, key, finding);
    }
    /* The example is the lowest rank's first, whatever the order that the ranks were read in. */
    if (!finding->count++ || place.rank < finding->place.rank) {
        va_list arguments;
        va_start(arguments, format);
        free(finding->text);
        if (vasprintf(&finding->text, format, arguments) < 0)
            memory_on_exhaustion();
        va_end(arguments);
        json_decref(finding->facts);
        *finding = (struct finding){kind,
                                    blame,
                                    place,
                                    other ? *other : (struct call_place){0},
                                    text_make_printable(finding->text),
                                    finding->count,
                                    finding->ranks,
                                    json_object()};
    }
    ranges_add(&finding->ranks, place.rank);
    return finding;
}

void finding_set_fact(struct finding *finding, const char *key, int64_t value)
{
    if (!json_object_get(finding->facts, key))
        json_object_set_new(finding->facts, key, json_integer(value));
}

struct finding *finding_add_wrong_answer(struct checker *checker, const char *kind, struct call_place place,
                                         int64_t completed_at, char *text)
{
    struct finding *finding = finding_add(checker, kind, BLAME_LIBRARY, place, NULL, "%s", text);
    struct rank_notes *notes = &checker->ranks[place.rank];
    if (notes->wrong && notes->wrong_at <= completed_at) {
        free(text);
        return finding;
    }
    free(notes->wrong_text);
    notes->wrong = finding;
    notes->wrong_place = place;
    notes->wrong_at = completed_at;
    notes->wrong_text = text_make_printable(text);
    notes->wrong_came_late = !causes_are_followed(checker);
    checker->has_wrong_answer = true;
    return finding;
}

struct failure *failure_add(struct checker *checker, enum verdict verdict, enum blame blame,
                            struct call_place place, char *headline)
{
    struct failure *failure = array_push(&checker->diagnosis.failures);
    *failure = (struct failure){verdict, blame, place, text_make_printable(headline)};
    if (place.rank >= 0)
        *array_push(&failure->places) = place;
    return failure;
}

void diagnosis_release(struct diagnosis *diagnosis)
{
    array_each (failure, &diagnosis->failures) {
        free(failure->headline);
        free(failure->details);
        free(failure->places.items);
    }
    array_each (finding, &diagnosis->findings) {
        free((*finding)->text);
        free((*finding)->ranks.items);
        json_decref((*finding)->facts);
        free(*finding);
    }
    free(diagnosis->failures.items);
    free(diagnosis->findings.items);
    *diagnosis = (struct diagnosis){0};
}

char *describe_place(const struct diagnosis *diagnosis, struct call_place place)
{
    SCOPED char *site = describe_site(trace_site(diagnosis->sites, place.site));
    return text_format("rank %d  %s  call %" PRId64 "%s%s", place.rank, place.function->name, place.origin,
                       *site ? "  " : "", site);
}

char *describe_ranks(const range_list *ranks)
{
    SCOPED char *list = ranges_format(ranks);
    return text_format("rank%s %s", text_plural(ranges_count(ranks)), list);
}

static bool in_same_module(const struct site *one, const struct site *other)
{
    return strncmp(one->place, other->place, strcspn(one->place, "+") + 1) == 0;
}

/* A run of frames without names, or of one recursive call, says no more than its first. */
static bool adds_nothing(const struct site *frame, const struct site *before)
{
    return before->place && in_same_module(frame, before) && strcmp(frame->function, before->function) == 0 &&
           (!*frame->function || frame->line == before->line);
}

char *describe_stack(const struct trace *trace, int rank, bool is_replay)
{
    SCOPED char *frames = text_copy(trace_property(trace, rank, PROPERTY_STACK));
    SCOPED char *program = text_format("%s+", basename(trace_property(trace, rank, PROPERTY_PROGRAM)));
    char *text = NULL, *rest = frames;
    struct site frame, before = {0};
    for (int shown = 0, repeats = 0; shown < FRAMES_SHOWN && stack_next_frame(&rest, &frame);
         before = frame) {
        if (is_replay && shown && text_starts_with(frame.place, program))
            break; /* the engine's frames say nothing */
        repeats = adds_nothing(&frame, &before) ? repeats + 1 : 0;
        SCOPED char *where = frame.line ? describe_site(&frame) : text_copy(frame.place);
        SCOPED char *line = text_format("%s%s%s", frame.function, *frame.function ? "  " : "", where);
        if (repeats < 2)
            text_append(&text, "      %s\n", repeats ? "..." : text_make_printable(line));
        shown += repeats < 2;
        if (strcmp(frame.function, "main") == 0 || strcmp(frame.function, "MAIN__") == 0)
            break;
    }
    return text;
}
