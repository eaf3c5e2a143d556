#include "tools/sweep/sweep.h"

#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "tools/replaying.h"
#include "tools/verbs.h"

static const char help[] =
    "usage: mpitrace sweep [OPTION...] TRACE\n\n"
    "Replays a trace under every combination of libraries, rank counts, layouts and settings, and says\n"
    "which of them decides whether it fails. Given none of those to vary, it tries some layouts.\n\n"
    "These may be repeated:\n"
    "  --mpi MPIEXEC      a library\n"
    "  -n N               a number of processes\n"
    "  --layout LAYOUT    a layout; it is tried with those numbers of processes that it fits\n"
    "  --env NAME=VALUE   a value of a variable; a variable that has only one is also tried without it\n\n"
    "  --repeat N         make N runs of each, and count those that fail\n"
    "  -o FOLDER          keep each replay's own trace there, numbered as in the table\n"
    "  --json             print one JSON object\n\n"
    "mpireplay's other options apply to every replay. Exits with 1 if any fails, or else with 125 if any\n"
    "could not be tried.\n\n"
    "example: mpitrace sweep run1 --layout 1x60 --layout 3x20 --env I_MPI_EAGER_THRESHOLD=1048576\n";

static bool take_counts(struct sweep *sweep, const char *text)
{
    SCOPED char *list = text_copy(text);
    for (char *rest = list, *count; (count = strsep(&rest, ","));) {
        if (!options_take(&sweep->options, 'n', count))
            return false;
        SCOPED char *plain = text_format("%d", (int)sweep->options.processes);
        sweep_add_level(sweep, FACTOR_RANKS, plain);
    }
    return true;
}

static bool take_option(struct sweep *sweep, int option, const char *value)
{
    if (option == 'n')
        return take_counts(sweep, value);
    if (!verb_take_replay_option(&sweep->options, option, value))
        return false;
    if (option == 'm' || option == 'l' || option == 'e')
        sweep_add_level(sweep,
                        option == 'm'   ? FACTOR_LIBRARY
                        : option == 'l' ? FACTOR_LAYOUT
                                        : FACTOR_SETTING,
                        value);
    else if (option != 'o' && option != 'j')
        replay_option_add(&sweep->common, option, value);
    return true;
}

/* Returns -1 to go on, or the exit status. */
static int read_options(struct sweep *sweep, int argc, char **argv)
{
    for (int option; (option = options_next(argc, argv)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option == 'h' || option == '?')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        if (!take_option(sweep, option, optarg))
            return error_report(EXIT_BAD_INPUT);
    }
    if (!options_conclude(&sweep->options))
        return error_report(EXIT_BAD_INPUT);
    sweep->options.trace = command_operand(argc, argv, "trace");
    return sweep->options.trace ? -1 : EXIT_BAD_INPUT;
}

static void add_levels(const struct sweep *sweep, const struct trial *trial, struct command_line *line)
{
    static const char *const prefixes[] = {"--mpi=", "-n", "--layout="};
    for (size_t i = 0; i < sweep->factors.count; i++) {
        const struct factor *factor = &sweep->factors.items[i];
        const char *level = trial_level(sweep, trial, i);
        if (level && factor->kind == FACTOR_SETTING)
            command_line_add(line, "--env=%s=%s", factor->name, level);
        else if (level)
            command_line_add(line, "%s%s", prefixes[factor->kind], level);
    }
}

static void run_trial(const struct sweep *sweep, struct trial *trial)
{
    struct command_line arguments = {0};
    command_line_add(&arguments, "--keep-going");
    array_each (word, &sweep->common)
        command_line_add(&arguments, "%s", *word);
    add_levels(sweep, trial, &arguments);
    if (sweep->options.output)
        command_line_add(&arguments, "--output=%s/%td", sweep->options.output,
                         trial - sweep->trials.items + 1);
    struct replay_result result = replay_in_child(&arguments, sweep->options.trace);
    command_line_release(&arguments);
    trial->report = result.report;
    trial->reason = result.complaint;
}

int verb_sweep(int argc, char **argv)
{
    static struct sweep sweep;
    sweep_init(&sweep);
    int status = read_options(&sweep, argc, argv);
    if (status >= 0)
        return status;
    if (!sweep_list_trials(&sweep) || (sweep.options.output && !folder_create(sweep.options.output)))
        return error_report(EXIT_BAD_INPUT);
    /* An interrupted sweep still shows the replays that it finished. */
    size_t done = 0;
    for (; done < sweep.trials.count && !process_interruption(); done += !process_interruption()) {
        sweep_show_progress(&sweep, done);
        run_trial(&sweep, &sweep.trials.items[done]);
    }
    sweep.trials.count = done;
    sweep_show_progress(&sweep, done);
    (sweep.options.as_json ? sweep_print_json : sweep_print_table)(&sweep);
    status = EXIT_FINE;
    array_each (trial, &sweep.trials)
        status = trial_failed(trial) || status == EXIT_FAILED ? EXIT_FAILED
                 : trial->reason                              ? EXIT_NOT_TRIED
                                                              : status;
    return command_finish(status);
}
