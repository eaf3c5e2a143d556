/* What mpireplay says at the end. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/check/colour.h"
#include "format/support/command.h"
#include "format/support/text.h"
#include "replayer/replay.h"

static bool shows_failure(const struct diagnosis *diagnosis)
{
    return diagnosis_verdict(diagnosis) != VERDICT_CLEAN && diagnosis_verdict(diagnosis) != VERDICT_STOPPED;
}

/* NULL if nothing was. */
static char *list_skipped(const struct replay *replay)
{
    char *list = NULL;
    for (int id = 0; id < FUNCTION_COUNT; id++)
        if (replay->summary.calls.skipped[id])
            text_append(&list, "%s%s %s", list ? ", " : "",
                        text_number(replay->summary.calls.skipped[id]).text, function_table[id].name);
    return list;
}

static void print_settings(const char *label, const struct command_line *settings)
{
    if (!settings->count)
        return;
    printf("%s:", label);
    array_each (setting, settings)
        printf(" %s", *setting);
    putchar('\n');
}

/* A clean replay proves nothing about the circumstances that it did not have. */
static void print_circumstances(const struct replay *replay)
{
    SCOPED char *recorded = text_copy(trace_any_property(replay->recording, PROPERTY_LIBRARY));
    const char *used =
        replay->outcome.library ? text_make_printable(replay->outcome.library) : "an unknown library";
    if (replay->recording->lacks)
        printf("replayed on %s, as bytes; this trace from %s lacks %s\n", used, replay->recording->tool,
               replay->recording->lacks);
    else if (strcmp(recorded, used) == 0)
        printf("replayed on %s, as recorded\n", used);
    else
        printf("replayed on %s; recorded on %s\n", used, text_make_printable(recorded));
    struct command_line changes = {0};
    replay_list_changes(replay, &changes);
    array_each (change, &changes)
        puts(*change);
    command_line_release(&changes);
    if (replay->options->timing == TIMING_JITTER)
        printf("paced with --timing jitter --seed %" PRId64 "\n", replay->outcome.seed);
    else if (replay->options->timing == TIMING_RECORDED)
        puts("paced as recorded");
    print_settings("recorded settings applied", &replay->applied);
    print_settings("recorded settings not applied", &replay->not_applied);
    if (replay->summary.calls.added)
        printf("the trace was cut short, and was completed with %s call%s\n",
               text_number(replay->summary.calls.added).text, text_plural(replay->summary.calls.added));
    if (replay->summary.has_payloads)
        printf("sent the recorded bytes in %s of %s transfers\n",
               text_number(replay->summary.recorded_transfers).text,
               text_number(replay->summary.sending_transfers).text);
    if (replay->summary.unchecked_spaces)
        printf("the contents of %s window part%s or file%s were not checked\n",
               text_number(replay->summary.unchecked_spaces).text,
               text_plural(replay->summary.unchecked_spaces), text_plural(replay->summary.unchecked_spaces));
    if (replay->options->output)
        printf("the replay's trace is %s/" ARCHIVE_ANCHOR "\n", replay->trace_folder);
}

static void print_comparison(const struct replay *replay)
{
    const struct diagnosis *recorded = replay->recorded;
    const struct failure *original = recorded->failures.items;
    if (!shows_failure(recorded)) {
        if (shows_failure(&replay->outcome.diagnosis))
            puts(diagnosis_verdict(&replay->outcome.diagnosis) == VERDICT_WRONG_ANSWER &&
                         !replay->recording->lacks
                     ? "The recording shows no failure, but its hashes cannot show every wrong answer."
                     : "The recording shows no failure.");
    } else if (diagnosis_reproduces(&replay->outcome.diagnosis, recorded)) {
        puts("This is the recorded failure.");
    } else {
        printf("%s\n  %s: %s\n",
               !original->place.function
                   ? "The recorded failure is outside MPI, and a replay does not act it out:"
               : shows_failure(&replay->outcome.diagnosis) ? "This is not the recorded failure, which is:"
                                                           : "The recorded failure did not happen here:",
               verdict_name(original->verdict), original->headline);
    }
}

static void print_text(const struct replay *replay, const char *skipped)
{
    const struct trace *trace = replay->trace;
    if (!shows_failure(&replay->outcome.diagnosis)) {
        colour_print(skipped ? COLOUR_DOUBTFUL : COLOUR_GOOD,
                     skipped ? "incomplete, but clean as far as it went" : "clean");
        printf(": %d rank%s, %s calls, %s checked\n", trace->ranks, text_plural(trace->ranks),
               text_number(trace->calls).text, text_bytes(replay->outcome.checked_bytes).text);
    }
    diagnosis_print_failures(&replay->outcome.diagnosis);
    diagnosis_print_findings(&replay->outcome.diagnosis);
    if (replay->options->repeat > 1)
        printf("failed in %s run%s of %s\n", text_number(replay->failed_runs).text,
               text_plural(replay->failed_runs), text_number(replay->runs).text);
    print_comparison(replay);
    if (skipped)
        printf("skipped, as not replayable: %s\n", skipped);
    print_circumstances(replay);
}

static json_t *json_words(const struct command_line *words)
{
    json_t *list = json_array();
    array_each (item, words)
        json_array_append_new(list, json_text(*item));
    return list;
}

/* Null unless the failing process stands for just one. */
static json_t *recorded_rank_json(const struct replay *replay)
{
    const struct diagnosis *diagnosis = &replay->outcome.diagnosis;
    range_list ranks = {0};
    if (diagnosis->failures.count && diagnosis->failures.items[0].place.rank >= 0)
        replay_ranks_of(replay, diagnosis->failures.items[0].place.rank, &ranks);
    json_t *rank =
        ranks.items && ranges_count(&ranks) == 1 ? json_integer(ranks.items[0].first) : json_null();
    free(ranks.items);
    return rank;
}

static json_t *shape_json(const struct replay *replay)
{
    struct layout recorded;
    struct command_line changes = {0};
    layout_of_trace(&recorded, replay->recording);
    replay_list_changes(replay, &changes);
    SCOPED char *name = layout_name(&replay->obtained), *recorded_name = layout_name(&recorded);
    json_t *object = json_pack("{si ss sb ss si so so}", "nodes", replay->obtained.nodes, "layout", name,
                               "emulated", placement_is_emulated(&replay->placement), "recorded_layout",
                               recorded_name, "recorded_ranks", replay->recording->ranks, "recorded_rank",
                               recorded_rank_json(replay), "changes", json_words(&changes));
    layout_release(&recorded);
    command_line_release(&changes);
    return object;
}

static void print_json(const struct replay *replay)
{
    const struct diagnosis *recorded = replay->recorded;
    json_t *object = diagnosis_json(&replay->outcome.diagnosis, replay->trace), *skipped = json_array();
    for (int id = 0; id < FUNCTION_COUNT; id++)
        if (replay->summary.calls.skipped[id])
            json_array_append_new(skipped, json_pack("{ss sI}", "call", function_table[id].name, "count",
                                                     (json_int_t)replay->summary.calls.skipped[id]));
    json_t *reproduced = shows_failure(recorded)
                             ? json_boolean(diagnosis_reproduces(&replay->outcome.diagnosis, recorded))
                             : json_null();
    json_object_update_new(
        object,
        json_pack("{ss so sI so sI sI so so so so}", "recorded", verdict_name(diagnosis_verdict(recorded)),
                  "reproduced", reproduced, "checked_bytes", (json_int_t)replay->outcome.checked_bytes,
                  "skipped", skipped, "local_calls", (json_int_t)replay->summary.local_calls, "added_calls",
                  (json_int_t)replay->summary.calls.added, "library",
                  json_text(replay->outcome.library ? replay->outcome.library : ""), "recorded_library",
                  json_text(trace_any_property(replay->recording, PROPERTY_LIBRARY)), "env",
                  json_words(&replay->applied), "env_not_applied", json_words(&replay->not_applied)));
    const char *lacks = replay->recording->lacks;
    json_object_set_new(object, "lacks", lacks ? json_text(lacks) : json_null());
    json_object_set_new(object, "runs", json_integer(replay->runs));
    json_object_set_new(object, "unchecked_spaces", json_integer(replay->summary.unchecked_spaces));
    json_object_set_new(object, "failed_runs", json_integer(replay->failed_runs));
    json_object_set_new(object, "timing", json_string(timing_names[replay->options->timing]));
    json_object_set_new(object, "seed", json_integer(replay->outcome.seed));
    json_object_update_new(object, shape_json(replay));
    if (replay->options->output)
        json_object_set_new(object, "trace", json_text(replay->trace_folder));
    json_print(object);
}

int replay_report(const struct replay *replay)
{
    SCOPED char *skipped = list_skipped(replay);
    if (!replay->options->as_json)
        print_text(replay, skipped);
    else
        print_json(replay);
    if (skipped && replay->options->as_json)
        error_print("skipped, as not replayable: %s", skipped);
    return shows_failure(&replay->outcome.diagnosis) ? EXIT_FAILED : skipped ? EXIT_NOT_TRIED : EXIT_FINE;
}
