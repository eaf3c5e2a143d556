/* Storing candidates, and making one the best. */
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/archive/write.h"
#include "format/payload/store.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "format/tuning.h"
#include "replayer/layout.h"
#include "tools/reduce/reduction.h"

void best_set_property(struct reduction *reduction, const char *name, const char *text)
{
    command_line_add(&reduction->properties, "%s", text);
    struct property new = {name, reduction->properties.items[reduction->properties.count - 1]};
    for (int rank = 0; rank < reduction->best->ranks; rank++) {
        struct process *process = &reduction->best->processes[rank];
        size_t at = 0;
        while (at < process->properties.count && strcmp(process->properties.items[at].name, name) != 0)
            at++;
        *array_slot(&process->properties, at) = new;
    }
}

static void note_layout(struct reduction *reduction)
{
    struct trace *best = reduction->best;
    struct layout layout = {0}, before;
    const char *name = json_string_value(json_object_get(reduction->first_report, "layout"));
    layout_of_trace(&before, best);
    if (name && layout_parse(&layout, name, best->ranks) && layout.processes == best->ranks &&
        !layout_equals(&layout, &before)) {
        best->nodes.count = 0;
        for (int node = 0; node < layout.nodes; node++) {
            command_line_add(&reduction->properties, "node%d", node);
            *array_push(&best->nodes) = reduction->properties.items[reduction->properties.count - 1];
        }
        for (int rank = 0; rank < best->ranks; rank++)
            best->processes[rank].node = layout.node_of[rank];
    }
    layout_release(&layout);
    layout_release(&before);
}

void best_note_circumstances(struct reduction *reduction)
{
    const json_t *report = reduction->first_report, *applied = json_object_get(report, "env");
    SCOPED char *tuning = text_copy(""), *given = text_copy("");
    for (size_t i = 0; i < json_array_size(applied); i++)
        text_append(&tuning, "%s\n", json_string_value(json_array_get(applied, i)));
    /* The value of any other variable may be a secret or a path. */
    array_each (setting, &reduction->options.settings) {
        if (tuning_is_pure(*setting))
            text_append(&tuning, "%s\n", *setting);
        else
            text_append(&given, "%.*s=...\n", (int)strcspn(*setting, "="), *setting);
    }
    best_set_property(reduction, PROPERTY_TUNING, tuning);
    best_set_property(reduction, PROPERTY_GIVEN_SETTINGS, given);
    best_set_property(reduction, PROPERTY_LIBRARY, json_string_value(json_object_get(report, "library")));
    note_layout(reduction);
}

static bool has_finding(const struct diagnosis *diagnosis, const char *kind)
{
    array_each (finding, &diagnosis->findings)
        if (strcmp((*finding)->kind, kind) == 0)
            return true;
    return false;
}

/* Leaving out a wait or a barrier can make a program wrong in a way of its own. */
static bool adds_no_fault(const struct reduction *reduction, struct trace *candidate)
{
    struct diagnosis diagnosis;
    if (!diagnose(candidate, candidate, &diagnosis))
        return false;
    bool adds_none = true;
    array_each (finding, &diagnosis.findings)
        adds_none &=
            (*finding)->blame != BLAME_APPLICATION || has_finding(&reduction->original, (*finding)->kind);
    diagnosis_release(&diagnosis);
    return adds_none;
}

/* Returns it opened. NULL if the trace cannot be derived, which rules out that candidate alone. */
static struct trace *store_candidate(struct reduction *reduction, struct trace *trace)
{
    folder_remove(reduction->candidate);
    reduction->is_broken = !folder_create(reduction->candidate);
    if (reduction->is_broken || !trace_write(trace, reduction->candidate)) {
        const struct reshaping *reshaping = trace->derive_calls ? (const struct reshaping *)trace : NULL;
        reduction->is_broken |= !process_interruption() && !(reshaping && reshaping->is_refused);
        return NULL;
    }
    struct trace *stored = trace_open(reduction->candidate);
    if (stored && payloads_carry(reduction->best, stored))
        return stored;
    reduction->is_broken = !process_interruption();
    trace_close(stored);
    return NULL;
}

/* The anchor goes first and comes last, so that the folder never passes for a trace that it is not. */
static bool promote_candidate(struct reduction *reduction)
{
    static const char *const parts[] = {PAYLOAD_FOLDER, ARCHIVE_NAME, ARCHIVE_NAME ".def", ARCHIVE_ANCHOR};
    trace_close(reduction->best);
    units_release(&reduction->units);
    trace_folder_empty(reduction->output);
    bool moved = true;
    for (size_t i = 0; moved && i < LENGTH_OF(parts); i++) {
        SCOPED char *from = text_format("%s/%s", reduction->candidate, parts[i]),
                    *to = text_format("%s/%s", reduction->output, parts[i]);
        moved = !file_exists(from) || file_move(from, to);
    }
    reduction->best = moved ? trace_open(reduction->output) : NULL;
    reduction->is_stored = reduction->best != NULL;
    reduction->is_broken =
        !reduction->best || (!units_find(&reduction->units, reduction->best) && !process_interruption());
    return !reduction->is_broken;
}

bool best_replace(struct reduction *reduction, struct trace *trace)
{
    struct trace *stored = store_candidate(reduction, trace);
    bool is_stored = stored != NULL;
    trace_close(stored);
    return is_stored && promote_candidate(reduction);
}

static void show_progress(const struct reduction *reduction, const char *what, bool is_done)
{
    bool redraws = isatty(STDERR_FILENO);
    if (redraws || is_done)
        fprintf(stderr, "%sreplay %3lld: %d rank%s, %s calls; %s %s%s", redraws ? "\r\033[K" : "",
                (long long)reduction->replays, reduction->best->ranks, text_plural(reduction->best->ranks),
                text_number(reduction->best->calls).text, is_done ? "still fails with" : "trying", what,
                is_done ? "\n" : "");
}

bool candidate_try(struct reduction *reduction, struct trace *trace, const char *what)
{
    if (!reduction_goes_on(reduction))
        return false;
    show_progress(reduction, what, false);
    struct trace *candidate = store_candidate(reduction, trace);
    bool is_valid = candidate && adds_no_fault(reduction, candidate);
    trace_close(candidate);
    json_t *report = is_valid ? oracle_test(reduction) : NULL;
    if (!report)
        return false;
    json_decref(reduction->report);
    reduction->report = report;
    reduction->improvements++;
    if (promote_candidate(reduction))
        show_progress(reduction, what, true);
    return true;
}
