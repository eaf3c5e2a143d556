/* mpitrace reduce: the command. */
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "format/tuning.h"
#include "tools/reduce/reduction.h"
#include "tools/verbs.h"

#define DEFAULT_TIMEOUT "3"

static const char help[] =
    "usage: mpitrace reduce [OPTION...] TRACE\n\n"
    "Shrinks a trace's ranks, calls and sizes for as long as its replay fails in the same way. The smallest\n"
    "so far is always in the output folder, so Ctrl-C loses nothing.\n\n"
    "  -o FOLDER          where the reduced trace goes; default: the trace's name with -reduced\n"
    "  --last N           start from about the last N calls of each rank\n"
    "  --repeat N         give each candidate at least N runs to fail; by default, as many as the rate of\n"
    "                     the failure calls for\n"
    "  --timeout SECONDS  how long without progress counts as a hang; default: " DEFAULT_TIMEOUT "\n"
    "  --json             print one JSON object\n\n"
    "mpireplay's other options say how to replay it. Exits with 125 if the trace does not fail.\n\n"
    "example: mpitrace reduce run1 --mpi /opt/mpich/bin/mpiexec -o small && mpitrace export small -o "
    "repro.c\n";

/* The options that only the given trace needs, since the reduced ones have them built in, go in `shape`. */
static int read_options(struct reduction *reduction, struct command_line *shape, int argc, char **argv)
{
    options_init(&reduction->options);
    command_line_add(&reduction->common, "--timeout=" DEFAULT_TIMEOUT);
    for (int option; (option = options_next(argc, argv)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option == 'h' || option == '?')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        if (!verb_take_replay_option(&reduction->options, option, optarg))
            return error_report(EXIT_BAD_INPUT);
        bool is_built_in = strchr("lRnNE", option) || (option == 'e' && tuning_is_pure(optarg));
        if (!strchr("ojrkS", option))
            replay_option_add(is_built_in ? shape : &reduction->common, option, optarg);
    }
    if (!options_conclude(&reduction->options))
        return error_report(EXIT_BAD_INPUT);
    reduction->options.trace = command_operand(argc, argv, "trace");
    return reduction->options.trace ? -1 : EXIT_BAD_INPUT;
}

/* Stores the trace that --ranks and -n make, in the place of the given one. */
static bool reshape_as_asked(struct reduction *reduction)
{
    const struct replay_options *options = &reduction->options;
    static struct call_tally tally;
    range_list ranks = {0};
    for (int rank = 0; rank < reduction->best->ranks; rank++)
        if (!options->ranks.count || ranges_contain(&options->ranks, rank))
            ranges_add(&ranks, rank);
    bool fine = true;
    for (int step = 0; step < 2 && fine; step++) {
        int wanted = (int)(step ? options->processes : ranges_count(&ranks));
        if (!wanted || wanted == reduction->best->ranks)
            continue;
        struct reshaping *reshaping = step ? reshaping_resize(reduction->best, wanted, &tally)
                                           : reshaping_select(reduction->best, &ranks);
        fine = reshaping && best_replace(reduction, &reshaping->trace);
        reshaping_free(reshaping);
    }
    free(ranks.items);
    return fine;
}

static bool choose_output(struct reduction *reduction)
{
    SCOPED char *given = text_copy(
        basename(reduction->best->unpacked ? (char *)reduction->options.trace : reduction->best->folder));
    SCOPED char *usual = text_format("%.*s-reduced", (int)strcspn(given, "."), given);
    reduction->output = trace_folder_unused(reduction->options.output ? reduction->options.output : usual);
    reduction->candidate = text_format("%s/.candidate", reduction->output);
    return folder_create(reduction->output);
}

/* The last change says what the trace is for. */
static bool conclude(struct reduction *reduction)
{
    SCOPED char *failure =
        text_format("%s: %s", json_string_value(json_object_get(reduction->report, "verdict")),
                    json_string_value(json_object_get(reduction->report, "summary")));
    best_set_property(reduction, PROPERTY_REDUCED, failure);
    return best_replace(reduction, reduction->best);
}

static void print_result(const struct reduction *reduction, int ranks, int64_t calls)
{
    const struct trace *best = reduction->best;
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    if (reduction->options.as_json) {
        json_t *object = json_pack(
            "{so si sI si sI sI sb}", "trace", json_text(reduction->output), "ranks", best->ranks, "calls",
            (json_int_t)best->calls, "original_ranks", ranks, "original_calls", (json_int_t)calls, "replays",
            (json_int_t)reduction->replays, "interrupted", process_interruption() != 0);
        for (const char *const *key = (const char *const[]){"verdict", "call", "summary", "layout", NULL};
             *key; key++)
            json_object_set(object, *key, json_object_get(reduction->report, *key));
        json_print(object);
        return;
    }
    printf("%s %d rank%s and %s calls to %d and %s, in %s replays\n  %s: %s\nnext: mpitrace export %s -o "
           "repro.c\n",
           process_interruption() ? "interrupted, having reduced" : "reduced", ranks, text_plural(ranks),
           text_number(calls).text, best->ranks, text_number(best->calls).text,
           text_number(reduction->replays).text,
           json_string_value(json_object_get(reduction->report, "verdict")),
           json_string_value(json_object_get(reduction->report, "summary")), reduction->output);
}

static enum exit_status reduce(struct reduction *reduction, const struct command_line *shape)
{
    int ranks = reduction->best->ranks;
    int64_t calls = reduction->best->calls;
    if (!diagnose(reduction->best, reduction->best, &reduction->original))
        return EXIT_BAD_INPUT;
    enum exit_status status = oracle_start(reduction, shape);
    if (status != EXIT_FINE)
        return status;
    if (!reshape_as_asked(reduction) ||
        (!reduction->is_stored && !units_find(&reduction->units, reduction->best)))
        return EXIT_NOT_TRIED;
    best_note_circumstances(reduction);
    reduce_fully(reduction);
    if (reduction->is_broken || (!process_interruption() && !conclude(reduction)))
        return EXIT_NOT_TRIED;
    if (!reduction->is_stored) {
        error_set("interrupted before any smaller trace was found");
        return EXIT_NOT_TRIED;
    }
    print_result(reduction, ranks, calls);
    return EXIT_FINE;
}

int verb_reduce(int argc, char **argv)
{
    static struct reduction reduction;
    struct command_line shape = {0};
    int status = read_options(&reduction, &shape, argc, argv);
    if (status >= 0)
        return status;
    reduction.best = trace_open_end(reduction.options.trace, reduction.options.last);
    status = reduction.best && choose_output(&reduction) ? (int)reduce(&reduction, &shape) : EXIT_BAD_INPUT;
    if (status != EXIT_FINE)
        error_report((enum exit_status)status);
    if (reduction.output) {
        folder_remove(reduction.candidate);
        rmdir(reduction.output); /* if nothing came of it */
    }
    trace_close(reduction.best);
    return command_finish(status);
}
