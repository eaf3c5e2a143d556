/* What mpireplay says at the end. */
#include <stdlib.h>

#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/support/command.h"
#include "format/support/text.h"
#include "replayer/replay.h"

static int64_t checked_bytes(const struct replay *replay)
{
    int64_t bytes = 0;
    for (int rank = 0; rank < replay->trace->ranks; rank++)
        bytes += replay->run.reports[rank].checked_bytes;
    return bytes;
}

static bool shows_failure(const struct diagnosis *diagnosis)
{
    return diagnosis_verdict(diagnosis) != VERDICT_CLEAN && diagnosis_verdict(diagnosis) != VERDICT_STOPPED;
}

/* NULL if nothing was. */
static char *list_skipped(const struct replay *replay)
{
    char *list = NULL;
    for (int id = 0; id < FUNCTION_COUNT; id++)
        if (replay->summary.skipped[id])
            text_append(&list, "%s%s %s", list ? ", " : "", text_number(replay->summary.skipped[id]).text,
                        function_table[id].name);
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
    SCOPED char *recorded = text_copy(trace_any_property(replay->trace, PROPERTY_LIBRARY));
    const char *used = replay->library ? text_make_printable(replay->library) : "an unknown library";
    if (strcmp(recorded, used) == 0)
        printf("replayed on %s, as recorded\n", used);
    else
        printf("replayed on %s; recorded on %s\n", used, text_make_printable(recorded));
    if (replay->trace->nodes.count > 1 && !replay->under_launcher)
        printf("replayed on one node, through shared memory; recorded on %zu nodes\n",
               replay->trace->nodes.count);
    print_settings("recorded settings applied", &replay->applied);
    print_settings("recorded settings not applied", &replay->not_applied);
    if (replay->summary.added_calls)
        printf("the trace was cut short, and was completed with %s call%s\n",
               text_number(replay->summary.added_calls).text, text_plural(replay->summary.added_calls));
    if (replay->summary.unchecked_spaces)
        printf("the contents of %s window part%s or file%s were not checked\n",
               text_number(replay->summary.unchecked_spaces).text,
               text_plural(replay->summary.unchecked_spaces), text_plural(replay->summary.unchecked_spaces));
    if (replay->options->output)
        printf("the replay's trace is %s/" ARCHIVE_ANCHOR "\n", replay->setup.trace_folder);
}

static void print_comparison(const struct replay *replay)
{
    const struct diagnosis *recorded = &replay->summary.recorded;
    const struct failure *original = recorded->failures.items;
    if (!shows_failure(recorded)) {
        if (shows_failure(&replay->diagnosis))
            puts(diagnosis_verdict(&replay->diagnosis) == VERDICT_WRONG_ANSWER
                     ? "The recording shows no failure, but its hashes cannot show every wrong answer."
                     : "The recording shows no failure.");
    } else if (diagnosis_reproduces(&replay->diagnosis, recorded)) {
        puts("This is the recorded failure.");
    } else {
        printf("%s\n  %s: %s\n",
               !original->place.function
                   ? "The recorded failure is outside MPI, and a replay does not act it out:"
               : shows_failure(&replay->diagnosis) ? "This is not the recorded failure, which is:"
                                                   : "The recorded failure did not happen here:",
               verdict_name(original->verdict), original->headline);
    }
}

static void print_text(const struct replay *replay, const char *skipped)
{
    const struct trace *trace = replay->trace;
    if (!shows_failure(&replay->diagnosis))
        printf("%s: %d rank%s, %s calls, %s checked\n",
               skipped ? "incomplete, but clean as far as it went" : "clean", trace->ranks,
               text_plural(trace->ranks), text_number(trace->calls).text,
               text_bytes(checked_bytes(replay)).text);
    diagnosis_print_failures(&replay->diagnosis);
    diagnosis_print_findings(&replay->diagnosis);
    if (replay->options->repeat > 1)
        printf("failed in %d run%s of %s\n", shows_failure(&replay->diagnosis),
               text_plural(shows_failure(&replay->diagnosis)), text_number(replay->runs).text);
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

static void print_json(const struct replay *replay)
{
    const struct diagnosis *recorded = &replay->summary.recorded;
    json_t *object = diagnosis_json(&replay->diagnosis, replay->trace), *skipped = json_array();
    for (int id = 0; id < FUNCTION_COUNT; id++)
        if (replay->summary.skipped[id])
            json_array_append_new(skipped, json_pack("{ss sI}", "call", function_table[id].name, "count",
                                                     (json_int_t)replay->summary.skipped[id]));
    json_t *reproduced = shows_failure(recorded)
                             ? json_boolean(diagnosis_reproduces(&replay->diagnosis, recorded))
                             : json_null();
    json_object_update_new(
        object,
        json_pack("{ss so sI so sI sI so so so so}", "recorded", verdict_name(diagnosis_verdict(recorded)),
                  "reproduced", reproduced, "checked_bytes", (json_int_t)checked_bytes(replay), "skipped",
                  skipped, "local_calls", (json_int_t)replay->summary.local_calls, "added_calls",
                  (json_int_t)replay->summary.added_calls, "library",
                  json_text(replay->library ? replay->library : ""), "recorded_library",
                  json_text(trace_any_property(replay->trace, PROPERTY_LIBRARY)), "env",
                  json_words(&replay->applied), "env_not_applied", json_words(&replay->not_applied)));
    json_object_set_new(object, "runs", json_integer(replay->runs));
    json_object_set_new(object, "unchecked_spaces", json_integer(replay->summary.unchecked_spaces));
    if (!replay->under_launcher)
        json_object_set_new(object, "nodes", json_integer(1));
    if (replay->options->output)
        json_object_set_new(object, "trace", json_text(replay->setup.trace_folder));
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
    return shows_failure(&replay->diagnosis) ? EXIT_FAILED : skipped ? EXIT_NOT_TRIED : EXIT_FINE;
}
