/* The variables that the ranks get. Later ones override: the replay's own, the recorded, the user's. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/properties.h"
#include "format/support/text.h"
#include "format/tuning.h"
#include "replayer/replay.h"

static bool is_overridden(const struct replay_options *options, const char *setting)
{
    SCOPED char *name = text_format("%.*s", (int)strcspn(setting, "="), setting);
    array_each (given, &options->settings)
        if (strncmp(*given, setting, strlen(name) + 1) == 0)
            return true;
    const char *own = getenv(name);
    return own && strcmp(own, setting + strlen(name) + 1) != 0;
}

/* Emulated nodes have one network, and a layout that was asked for is not to be split up further. */
static bool fits_placement(const struct replay *replay, const char *setting)
{
    return !(placement_is_emulated(&replay->placement) && tuning_chooses_network(setting)) &&
           (layout_text_is_recorded(replay->options->layout) || !tuning_splits_nodes(setting));
}

/* The trace may come from a stranger, so its variables are vetted again. What the user has set stands. */
void replay_choose_recorded_settings(struct replay *replay)
{
    const char *recorded = tuning_implementation(trace_any_property(replay->recording, PROPERTY_LIBRARY));
    bool applies = !replay->options->no_recorded_env && strcmp(recorded, replay->mpi.implementation) == 0;
    SCOPED char *lines = text_copy(trace_any_property(replay->recording, PROPERTY_TUNING));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;) {
        bool applied = applies && tuning_is_pure(line) && !is_overridden(replay->options, line) &&
                       fits_placement(replay, line);
        command_line_add(applied ? &replay->applied : &replay->not_applied, "%s", text_make_printable(line));
    }
}

bool replay_crowds_this_machine(const struct replay *replay)
{
    double load = 0;
    getloadavg(&load, 1);
    return replay->placement.kind == PLACED_HERE &&
           replay->trace->ranks + MAX(0, load - 1) > process_core_count();
}

static bool crowds_any_machine(const struct replay *replay)
{
    struct map counts = {0};
    bool is_crowded = replay_crowds_this_machine(replay);
    for (int rank = 0; rank < replay->trace->ranks && !is_crowded; rank++) {
        const struct whereabouts *where = &replay->run.reports[rank].where;
        int64_t before = MAX(0, map_get_index(&counts, where->machine));
        map_put_index(&counts, where->machine, (size_t)before + 1);
        is_crowded = before >= where->cores;
    }
    map_clear(&counts, NULL);
    return is_crowded;
}

static bool recording_failed_in_finalize(const struct replay *replay)
{
    array_each (failure, &replay->recorded->failures)
        if (failure->place.function && failure->place.function->family == FAMILY_FINALIZE)
            return true;
    return false;
}

static void add_run_settings(const struct replay *replay, struct setup *setup)
{
    const struct replay_options *options = replay->options;
    /* The trace of the first failure is the one to keep. */
    setup->trace_folder = replay->failed_runs ? workplace_file(&replay->workplace, WORK_LATER_TRACE)
                                              : text_copy(replay->trace_folder);
    array_each (word, &options->wrap)
        command_line_add(&setup->wrap, "%s", *word);
    bool is_kept = options->output && !replay->failed_runs;
    command_line_add(&setup->settings, "MPIRECORD_KEEP=%s", is_kept ? "all" : "failed");
    if (is_kept && replay->summary.has_payloads)
        command_line_add(&setup->settings, "MPIRECORD_PAYLOAD=full");
    command_line_add(&setup->settings, SETTING_TIMING "=%d", options->timing);
    command_line_add(&setup->settings, SETTING_SEED "=%" PRId64, options->seed + replay->runs);
    if (replay->scratch)
        command_line_add(&setup->settings, SETTING_SCRATCH "=%s", replay->scratch);
    if (options->hold)
        command_line_add(&setup->settings, SETTING_HOLD "=1");
    array_each (setting, &replay->applied)
        command_line_add(&setup->settings, "%s", *setting);
}

void replay_make_setup(const struct replay *replay, bool is_probe, struct setup *setup)
{
    enum { LEAST_PROBE_SECONDS = 20 };
    const struct replay_options *options = replay->options;
    *setup =
        (struct setup){text_copy(replay->mpi.library),
                       .timeout = is_probe ? MAX(options->timeout, LEAST_PROBE_SECONDS) : options->timeout};
    if (crowds_any_machine(replay))
        installation_add_yielding(&replay->mpi, &setup->settings);
    placement_add_settings(&replay->placement, &replay->mpi, &setup->settings);
    if (placement_is_emulated(&replay->placement) && (is_probe || !recording_failed_in_finalize(replay)))
        command_line_add(&setup->settings, SETTING_NO_DISCONNECT "=1");
    if (!is_probe)
        add_run_settings(replay, setup);
    /* The probe is to see the replay's network, and none of the faults that are being looked for. */
    array_each (setting, &options->settings)
        if (!is_probe || tuning_chooses_network(*setting) || text_starts_with(*setting, "LD_LIBRARY_PATH="))
            command_line_add(&setup->settings, "%s", *setting);
}
