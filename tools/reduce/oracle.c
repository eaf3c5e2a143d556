/* Whether a replay shows the failure that is being kept. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/support/text.h"
#include "tools/reduce/reduction.h"

/* A failure is looked for in so many runs at first, and found so many times to tell how often it shows. */
enum { SEARCHING_RUNS = 30, SAMPLES = 3, MOST_TRIES = 200 };

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool agree_on(const json_t *one, const json_t *other, const char *key)
{
    const json_t *first = json_object_get(one, key), *second = json_object_get(other, key);
    return first == second || json_equal(first, second);
}

static bool share_a_place(const json_t *one, const json_t *other)
{
    const json_t *ours = json_object_get(one, "places"), *theirs = json_object_get(other, "places");
    for (size_t i = 0; i < json_array_size(ours); i++)
        for (size_t j = 0; j < json_array_size(theirs); j++)
            if (agree_on(json_array_get(ours, i), json_array_get(theirs, j), "call") &&
                agree_on(json_array_get(ours, i), json_array_get(theirs, j), "site"))
                return true;
    return !json_array_size(ours) && !json_array_size(theirs);
}

/* A replay that left calls out is not of the program that the trace stands for. */
static bool is_same_failure(const json_t *report, const json_t *first)
{
    return agree_on(report, first, "verdict") && agree_on(report, first, "kind") &&
           agree_on(report, first, "blame") && share_a_place(report, first) &&
           json_array_size(json_object_get(report, "skipped")) <=
               json_array_size(json_object_get(first, "skipped"));
}

/* Up to so many runs, until one fails. Each has a seed of its own. */
static struct replay_result replay(struct reduction *reduction, const char *trace,
                                   const struct command_line *shape, int64_t runs)
{
    struct command_line arguments = {0};
    array_each (word, &reduction->common)
        command_line_add(&arguments, "%s", *word);
    for (size_t i = 0; shape && i < shape->count; i++)
        command_line_add(&arguments, "%s", shape->items[i]);
    command_line_add(&arguments, "--repeat=%" PRId64, runs);
    if (reduction->options.timing == TIMING_JITTER)
        command_line_add(&arguments, "--seed=%" PRId64, reduction->options.seed + reduction->replays);
    struct replay_result result = replay_in_child(&arguments, trace);
    command_line_release(&arguments);
    reduction->replays += MAX(1, json_integer_value(json_object_get(result.report, "runs")));
    return result;
}

/* Enough that a failure at this rate shows twice, nine times in ten. */
static int64_t tries_for(int64_t failures, int64_t runs)
{
    return failures == runs ? 2 : MIN(MOST_TRIES, (4 * runs + failures - 1) / failures);
}

enum exit_status oracle_start(struct reduction *reduction, const struct command_line *shape)
{
    int64_t failures = 0, runs = MAX(SEARCHING_RUNS, reduction->options.repeat);
    for (int sample = 0; sample < SAMPLES && !process_interruption(); sample++) {
        struct replay_result result = replay(reduction, reduction->options.trace, shape, runs);
        SCOPED char *complaint = result.complaint;
        if (!sample && result.status != EXIT_FAILED) {
            json_decref(result.report);
            if (complaint)
                error_set("%s", complaint);
            else
                error_set("the trace replays clean, in %" PRId64
                          " runs; give the --mpi, --layout and --env under which it fails",
                          runs);
            return result.status == EXIT_BAD_INPUT ? EXIT_BAD_INPUT : EXIT_NOT_TRIED;
        }
        if (!sample)
            reduction->first_report = json_incref(reduction->report = json_incref(result.report));
        failures += result.status == EXIT_FAILED && is_same_failure(result.report, reduction->first_report);
        json_decref(result.report);
    }
    if (!failures)
        return EXIT_NOT_TRIED;
    reduction->tries = MAX(tries_for(failures, reduction->replays), reduction->options.repeat);
    fprintf(stderr, "keeping this failure, seen in %" PRId64 " of %" PRId64 " runs:\n  %s: %s\n", failures,
            reduction->replays, text_at(reduction->first_report, "verdict"),
            text_at(reduction->first_report, "summary"));
    return EXIT_FINE;
}

/* It must fail twice, or a chain of lucky runs would end in a trace that hardly ever fails. */
json_t *oracle_test(struct reduction *reduction)
{
    json_t *report = NULL;
    int64_t last = reduction->replays + reduction->tries;
    for (int needed = 2; needed; needed--) {
        json_decref(report);
        struct replay_result result =
            replay(reduction, reduction->candidate, NULL, last - reduction->replays - (needed - 1));
        report = result.report;
        free(result.complaint);
        if (result.status != EXIT_FAILED || !is_same_failure(report, reduction->first_report)) {
            json_decref(report);
            return NULL;
        }
    }
    return report;
}
