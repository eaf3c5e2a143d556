/* What a sweep prints. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "format/support/text.h"
#include "tools/sweep/sweep.h"

static const char *text_at(const struct trial *trial, const char *key)
{
    return json_string_value(json_object_get(trial->report, key));
}

static int64_t number_at(const struct trial *trial, const char *key)
{
    return json_integer_value(json_object_get(trial->report, key));
}

static bool is_shown(const struct sweep *sweep, size_t factor)
{
    return sweep->factors.items[factor].levels.count > 1;
}

void sweep_show_progress(const struct sweep *sweep, size_t done)
{
    enum { BAR_WIDTH = 20 };
    struct winsize terminal = {0};
    bool redraws = ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0;
    if (redraws)
        fputs("\r\033[K", stderr);
    if (done == sweep->trials.count)
        return;
    int filled = (int)(done * BAR_WIDTH / sweep->trials.count);
    SCOPED char *line = text_format("[%-*.*s] %zu of %zu:", BAR_WIDTH, filled, "####################",
                                    done + 1, sweep->trials.count);
    for (size_t i = 0; i < sweep->factors.count; i++)
        if (is_shown(sweep, i))
            text_append(&line, " %s=%s", sweep->factors.items[i].name,
                        trial_label(sweep, &sweep->trials.items[done], i));
    fprintf(stderr, redraws ? "%.*s" : "%.*s\n", redraws && terminal.ws_col ? terminal.ws_col - 1 : INT16_MAX,
            text_make_printable(line));
}

static void print_outcome(const struct sweep *sweep, const struct trial *trial)
{
    if (trial->reason) {
        printf("not tried: %s\n", trial->reason);
        return;
    }
    SCOPED char *text = text_copy(trial_verdict(trial));
    if (text_at(trial, "call"))
        text_append(&text, " in %s", text_at(trial, "call"));
    if (json_is_integer(json_object_get(trial->report, "rank")))
        text_append(&text, " on rank %d", (int)number_at(trial, "rank"));
    if (sweep->options.repeat > 1)
        text_append(&text, ", %s run%s of %s",
                    text_number(number_at(trial, trial_failed(trial) ? "failed_runs" : "runs")).text,
                    text_plural(number_at(trial, trial_failed(trial) ? "failed_runs" : "runs")),
                    text_number(number_at(trial, "runs")).text);
    if (trial_failed(trial) && json_is_false(json_object_get(trial->report, "reproduced")))
        text_append(&text, "; not the recorded failure");
    puts(text_make_printable(text));
}

/* The heading, if there is no trial. */
static void print_cells(const struct sweep *sweep, const struct trial *row)
{
    if (row)
        printf("%3td  ", row - sweep->trials.items + 1);
    else
        fputs("     ", stdout);
    for (size_t i = 0; i < sweep->factors.count; i++) {
        size_t width = strlen(sweep->factors.items[i].name);
        array_each (trial, &sweep->trials)
            width = MAX(width, strlen(trial_label(sweep, trial, i)));
        SCOPED char *cell = text_copy(row ? trial_label(sweep, row, i) : sweep->factors.items[i].name);
        if (is_shown(sweep, i))
            printf("%-*s  ", (int)width, text_make_printable(cell));
    }
}

void sweep_print_table(const struct sweep *sweep)
{
    print_cells(sweep, NULL);
    puts("verdict");
    array_each (trial, &sweep->trials) {
        print_cells(sweep, trial);
        print_outcome(sweep, trial);
    }
    json_t *deciding = json_array();
    SCOPED char *sentence = sweep_conclude(sweep, deciding);
    json_decref(deciding);
    printf("\n%s\n", text_make_printable(sentence));
}

static json_t *trial_json(const struct sweep *sweep, const struct trial *trial)
{
    static const char *const passed_on[] = {"call",        "rank",    "blame", "summary",
                                            "reproduced",  "library", "nodes", "runs",
                                            "failed_runs", "seed",    "trace"};
    const char *library = trial_level(sweep, trial, FACTOR_LIBRARY);
    const char *layout =
        text_at(trial, "layout") ? text_at(trial, "layout") : trial_label(sweep, trial, FACTOR_LAYOUT);
    const char *asked = trial_level(sweep, trial, FACTOR_LAYOUT);
    json_t *settings = json_object();
    for (size_t i = FACTOR_SETTING; i < sweep->factors.count; i++)
        if (trial_level(sweep, trial, i))
            json_object_set_new(settings, sweep->factors.items[i].name,
                                json_text(trial_level(sweep, trial, i)));
    json_t *object = json_pack("{so si so ss? so}", "mpi", json_text(library ? library : "mpiexec"), "ranks",
                               trial->processes, "layout", json_text(asked ? asked : layout), "verdict",
                               trial_verdict(trial), "env", settings);
    for (size_t i = 0; i < LENGTH_OF(passed_on); i++)
        json_object_set(object, passed_on[i], json_object_get(trial->report, passed_on[i]));
    if (trial->reason)
        json_object_set_new(object, "not_tried", json_text(trial->reason));
    return object;
}

void sweep_print_json(const struct sweep *sweep)
{
    json_t *runs = json_array(), *deciding = json_array();
    array_each (trial, &sweep->trials)
        json_array_append_new(runs, trial_json(sweep, trial));
    SCOPED char *sentence = sweep_conclude(sweep, deciding);
    json_print(
        json_pack("{so so so}", "runs", runs, "deciding", deciding, "conclusion", json_text(sentence)));
}
