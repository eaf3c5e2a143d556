/* Which combinations a sweep tries. */
#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/text.h"
#include "replayer/layout.h"
#include "tools/sweep/sweep.h"

enum { MOST_TRIALS = 10000, MOST_NODES_UNASKED = 8 };

void sweep_init(struct sweep *sweep)
{
    static const char *const names[] = {"mpi", "ranks", "layout"};
    options_init(&sweep->options);
    for (enum factor_kind kind = 0; kind < FACTOR_SETTING; kind++)
        *array_push(&sweep->factors) = (struct factor){kind, text_copy(names[kind])};
}

static struct factor *factor_of_variable(struct sweep *sweep, const char *setting)
{
    SCOPED char *name = text_format("%.*s", (int)strcspn(setting, "="), setting);
    array_each (factor, &sweep->factors)
        if (factor->kind == FACTOR_SETTING && strcmp(factor->name, name) == 0)
            return factor;
    struct factor *factor = array_push(&sweep->factors);
    *factor = (struct factor){FACTOR_SETTING, text_copy(name)};
    return factor;
}

void sweep_add_level(struct sweep *sweep, enum factor_kind kind, const char *text)
{
    struct factor *factor =
        kind == FACTOR_SETTING ? factor_of_variable(sweep, text) : array_slot(&sweep->factors, kind);
    const char *level = kind == FACTOR_SETTING ? strchr(text, '=') + 1 : text;
    array_each (known, &factor->levels)
        if (strcmp(*known, level) == 0)
            return;
    *array_push(&factor->levels) = text_copy(level);
}

/* The ways in which libraries' algorithms tell layouts apart: one node or several, in blocks or not, and with
 * a rank or two alone at either end. */
static void add_usual_layouts(struct sweep *sweep, int processes)
{
    struct command_line texts = {0};
    command_line_add(&texts, "1x%d", processes);
    command_line_add_words(&texts, "block:2 cyclic:2 block:3");
    for (int alone = 1; alone <= 2; alone++) {
        command_line_add(&texts, "%d+%d", alone, processes - alone);
        command_line_add(&texts, "%d+%d", processes - alone, alone);
    }
    command_line_add(&texts, "block:%d", MIN(processes, MOST_NODES_UNASKED));
    array_each (text, &texts) {
        struct layout layout;
        if (!layout_parse(&layout, *text, processes))
            continue;
        SCOPED char *name = layout_name(&layout);
        if (!sweep->options.hosts.count || layout.nodes <= (int)sweep->options.hosts.count)
            sweep_add_level(sweep, FACTOR_LAYOUT, name);
        layout_release(&layout);
    }
    command_line_release(&texts);
}

static int count_kept(const struct sweep *sweep, const struct trace *trace)
{
    int kept = 0;
    for (int rank = 0; rank < trace->ranks; rank++)
        kept += !sweep->options.ranks.count || ranges_contain(&sweep->options.ranks, rank);
    return kept;
}

static void complete_factors(struct sweep *sweep, const struct trace *trace, int processes)
{
    bool any_varies = sweep->factors.count > FACTOR_SETTING;
    array_each (factor, &sweep->factors)
        any_varies |= factor->levels.count > 1;
    if (!any_varies && !sweep->options.layout && !sweep->options.launcher.count) {
        struct layout recorded;
        layout_of_trace(&recorded, trace);
        SCOPED char *name = layout_name(&recorded);
        if (recorded.nodes > 1 && !sweep->options.hosts.count)
            sweep_add_level(sweep, FACTOR_LAYOUT, processes == trace->ranks ? name : "recorded");
        layout_release(&recorded);
        add_usual_layouts(sweep, processes);
    }
    array_each (factor, &sweep->factors) {
        if (factor->kind == FACTOR_SETTING && factor->levels.count == 1) {
            char *only = factor->levels.items[0];
            factor->levels.items[0] = NULL;
            *array_push(&factor->levels) = only;
        } else if (!factor->levels.count) {
            *array_push(&factor->levels) = NULL;
        }
    }
}

static bool fits(const struct sweep *sweep, const struct trace *trace, const char *text, int processes)
{
    struct layout layout = {0};
    bool has_room =
        layout_text_is_recorded(text) ||
        (layout_parse(&layout, text, processes) &&
         (layout.processes == processes || (sweep->options.ranks.count && layout.processes == trace->ranks)));
    layout_release(&layout);
    return has_room;
}

/* Counts like an odometer, the last factor fastest. False when it has gone round. */
static bool advance(const struct sweep *sweep, size_t *levels)
{
    for (size_t i = sweep->factors.count; i-- > 0; levels[i] = 0)
        if (++levels[i] < sweep->factors.items[i].levels.count)
            return true;
    return false;
}

static bool has_trial_with(const struct sweep *sweep, size_t factor, size_t level)
{
    array_each (trial, &sweep->trials)
        if (trial->levels[factor] == level)
            return true;
    return false;
}

static bool uses_all_levels(const struct sweep *sweep)
{
    const struct factor *layouts = &sweep->factors.items[FACTOR_LAYOUT],
                        *counts = &sweep->factors.items[FACTOR_RANKS];
    for (size_t i = 0; i < layouts->levels.count; i++)
        if (!has_trial_with(sweep, FACTOR_LAYOUT, i))
            return fail("the layout %s fits no number of ranks in this sweep; add one with -n",
                        layouts->levels.items[i]);
    for (size_t i = 0; i < counts->levels.count; i++)
        if (!has_trial_with(sweep, FACTOR_RANKS, i))
            return fail("no layout fits -n %s; block:NODES and cyclic:NODES fit any number",
                        counts->levels.items[i]);
    return true;
}

static bool list_for(struct sweep *sweep, const struct trace *trace)
{
    int usual = sweep->options.processes ? (int)sweep->options.processes : count_kept(sweep, trace);
    if (!usual)
        return fail("--ranks goes past the trace's last rank, which is %d", trace->ranks - 1);
    complete_factors(sweep, trace, usual);
    SCOPED size_t *levels = NEW_ARRAY(size_t, sweep->factors.count);
    do {
        struct trial trial = {levels};
        const char *count = trial_level(sweep, &trial, FACTOR_RANKS);
        trial.processes = count ? (int)strtol(count, NULL, 10) : usual;
        if (!fits(sweep, trace, trial_level(sweep, &trial, FACTOR_LAYOUT), trial.processes))
            continue;
        trial.levels = memory_copy(levels, sweep->factors.count * sizeof *levels);
        *array_push(&sweep->trials) = trial;
        if (sweep->trials.count > MOST_TRIALS)
            return fail("that makes more than %d combinations", MOST_TRIALS);
    } while (advance(sweep, levels));
    return uses_all_levels(sweep);
}

bool sweep_list_trials(struct sweep *sweep)
{
    struct trace *trace = trace_open_end(sweep->options.trace, sweep->options.last);
    bool listed = trace && list_for(sweep, trace);
    trace_close(trace);
    return listed;
}

const char *trial_label(const struct sweep *sweep, const struct trial *trial, size_t factor)
{
    static const char *const defaults[] = {"default", "recorded", "recorded", "not given"};
    const char *level = trial_level(sweep, trial, factor);
    return level ? level : defaults[sweep->factors.items[factor].kind];
}
