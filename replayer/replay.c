#include "replayer/replay.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/abi/launcher.h"
#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/support/command.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "format/tuning.h"
#include "replayer/engine/pulse.h"
#include "replayer/launch/supervisor.h"
#include "replayer/scratch.h"

static bool is_overridden(const struct replay_options *options, const char *setting)
{
    SCOPED char *name = text_format("%.*s", (int)strcspn(setting, "="), setting);
    array_each (given, &options->settings)
        if (strncmp(*given, setting, strlen(name) + 1) == 0)
            return true;
    const char *own = getenv(name);
    return own && strcmp(own, setting + strlen(name) + 1) != 0;
}

/* The trace may come from a stranger, so its variables are vetted again. What the user has set stands. */
static void choose_recorded_settings(struct replay *replay)
{
    const char *recorded = tuning_implementation(trace_any_property(replay->trace, PROPERTY_LIBRARY));
    bool applies = !replay->options->no_recorded_env && strcmp(recorded, replay->mpi.implementation) == 0;
    SCOPED char *lines = text_copy(trace_any_property(replay->trace, PROPERTY_TUNING));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;) {
        bool applied = applies && tuning_is_pure(line) && !is_overridden(replay->options, line);
        command_line_add(applied ? &replay->applied : &replay->not_applied, "%s", text_make_printable(line));
        if (applied)
            command_line_add(&replay->setup.settings, "%s", line);
    }
}

/* A launcher may bind each rank to one core, so it is the machine's that count under one. */
static bool is_oversubscribed(const struct replay *replay)
{
    cpu_set_t allowed;
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    if (!replay->under_launcher && sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = CPU_COUNT(&allowed);
    double load = 0;
    getloadavg(&load, 1);
    int here = replay->under_launcher ? launcher_facts().local_size : replay->trace->ranks;
    return here + (replay->under_launcher ? 0 : MAX(0, load - 1)) > (double)cores;
}

static bool write_setup(struct replay *replay)
{
    const struct replay_options *options = replay->options;
    struct setup *setup = &replay->setup;
    setup->library = replay->mpi.library;
    setup->timeout = options->timeout;
    setup->wrap = options->wrap;
    setup->trace_folder =
        options->output ? trace_folder_unused(options->output) : workplace_file(&replay->workplace, "replay");
    if (!folder_create(setup->trace_folder))
        return false;
    command_line_add(&setup->settings, "MPIRECORD_KEEP=%s", options->output ? "all" : "failed");
    if (options->hold)
        command_line_add(&setup->settings, SETTING_HOLD "=1");
    if (is_oversubscribed(replay))
        installation_add_yielding(&replay->mpi, &setup->settings);
    choose_recorded_settings(replay);
    array_each (setting, &options->settings)
        command_line_add(&setup->settings, "%s", *setting);
    return workplace_write_setup(&replay->workplace, setup);
}

static enum exit_status prepare(struct replay *replay)
{
    const struct replay_options *options = replay->options;
    if (replay->under_launcher && options->repeat > 1) {
        error_set("a launcher starts MPI only once; for --repeat, run mpireplay without it");
        return EXIT_BAD_INPUT;
    }
    replay->trace = trace_open(options->trace);
    if (!replay->trace)
        return EXIT_BAD_INPUT;
    if (replay->under_launcher && replay->workplace.ranks != replay->trace->ranks) {
        error_set("the trace has %d rank%s, but the launcher started %d", replay->trace->ranks,
                  text_plural(replay->trace->ranks), replay->workplace.ranks);
        return EXIT_NOT_TRIED;
    }
    replay->workplace.ranks = replay->trace->ranks;
    SCOPED char *tool = options->wrap.count ? file_find_program(options->wrap.items[0]) : NULL;
    if ((options->wrap.count && !tool) ||
        !installation_find(&replay->mpi, options->mpi, replay->under_launcher))
        return EXIT_NOT_TRIED;
    SCOPED char *plan = workplace_file(&replay->workplace, WORK_PLAN);
    enum exit_status status = plan_make(replay->trace, plan, &replay->summary);
    if (status != EXIT_FINE)
        return status;
    if (!scratch_prepare(plan, options->scratch ? options->scratch : replay->workplace.folder,
                         &replay->scratch))
        return EXIT_NOT_TRIED;
    if (replay->scratch)
        command_line_add(&replay->setup.settings, SETTING_SCRATCH "=%s", replay->scratch);
    return write_setup(replay) ? EXIT_FINE : EXIT_BAD_INPUT;
}

static bool launch(struct replay *replay)
{
    if (replay->under_launcher)
        return run_start(&replay->run, NULL);
    SCOPED char *self = file_installed("bin/mpireplay");
    if (!self)
        return false;
    struct command_line line = {0};
    installation_prepare_launch(&replay->mpi, replay->trace->ranks, is_oversubscribed(replay), &line);
    command_line_add(&line, "%s", self);
    command_line_add(&line, AS_SUPERVISOR);
    command_line_add(&line, "%s", replay->workplace.folder);
    bool started = run_start(&replay->run, &line);
    command_line_release(&line);
    return started;
}

static char *read_word(const struct replay *replay, const char *name)
{
    SCOPED char *path = workplace_file(&replay->workplace, name);
    return file_read(path, NULL);
}

/* Whether the ranks got far enough for their fate to say something about the library. */
static bool was_tried(const struct replay *replay)
{
    SCOPED char *refusal = read_word(replay, WORK_REFUSAL);
    if (refusal)
        return fail("%s", refusal);
    bool any_started = false;
    for (int rank = 0; rank < replay->trace->ranks; rank++) {
        const struct rank_report *report = &replay->run.reports[rank];
        any_started |= report->initialised;
        if (report->condition == RANK_ABSENT)
            return fail("the launcher did not start rank %d", rank);
        if (!report->initialised && (report->condition == RANK_ENDED || replay->run.hung))
            return fail("MPI_Init %s on rank %d", replay->run.hung ? "hung" : "failed", rank);
        if (report->condition == RANK_ENDED && report->status == 128 + SIGKILL)
            return fail("rank %d was killed from outside; is the machine short of memory?", rank);
    }
    return any_started || fail("the launcher ended before MPI_Init was through");
}

static bool all_ended_well(const struct replay *replay)
{
    for (int rank = 0; rank < replay->trace->ranks; rank++)
        if (replay->run.reports[rank].condition != RANK_ENDED ||
            replay->run.reports[rank].status != EXIT_FINE)
            return false;
    return true;
}

static bool read_outcome(struct replay *replay)
{
    replay->diagnosis = (struct diagnosis){replay->trace, replay->trace};
    replay->library = read_word(replay, WORK_LIBRARY);
    if (!was_tried(replay))
        return false;
    if (all_ended_well(replay))
        return true;
    replay->own_trace = trace_open(replay->setup.trace_folder);
    if (!replay->own_trace || !diagnose(replay->own_trace, replay->trace, &replay->diagnosis))
        return fail("the replay failed, but its own trace cannot be read: %s", error_message());
    enum verdict verdict = diagnosis_verdict(&replay->diagnosis);
    return (verdict != VERDICT_STOPPED && verdict != VERDICT_CLEAN) ||
           fail("the ranks ended early for a reason that the replay's trace does not show");
}

/* Only the last run's trace is kept. */
static bool prepare_next_run(struct replay *replay)
{
    SCOPED char *plan = workplace_file(&replay->workplace, WORK_PLAN);
    workplace_clear_board(&replay->workplace);
    memset(replay->run.reports, 0, (size_t)replay->workplace.ranks * sizeof *replay->run.reports);
    trace_folder_empty(replay->setup.trace_folder);
    return !replay->scratch || scratch_refill(plan, replay->scratch);
}

static int run_and_report(struct replay *replay)
{
    do {
        if ((replay->runs++ && !prepare_next_run(replay)) || !launch(replay))
            return error_report(EXIT_NOT_TRIED);
        run_watch(&replay->run);
        /* The user's launcher would end us too once a supervisor leaves, so there the report comes first. */
        if (!replay->under_launcher)
            run_dismiss(&replay->run);
        if (process_interruption())
            return EXIT_NOT_TRIED;
    } while (replay->runs < replay->options->repeat && all_ended_well(replay));
    return command_finish(read_outcome(replay) ? replay_report(replay) : error_report(EXIT_NOT_TRIED));
}

int replay_main(const struct replay_options *options, bool under_launcher)
{
    static struct replay replay;
    replay = (struct replay){.options = options, .under_launcher = under_launcher};
    SCOPED char *meeting_place = under_launcher ? workplace_for_job() : NULL;
    if ((under_launcher && !meeting_place) || !workplace_create(&replay.workplace, meeting_place))
        return error_report(EXIT_NOT_TRIED);
    process_catch_interruptions();
    replay.workplace.ranks = under_launcher ? launcher_facts().size : 0;
    int status = (int)prepare(&replay);
    replay.run = (struct run){&replay.workplace, options->hold, 0, -1,
                              NEW_ARRAY(struct rank_report, replay.workplace.ranks)};
    if (status == EXIT_FINE && !process_interruption()) {
        status = run_and_report(&replay);
    } else {
        if (!process_interruption())
            error_report((enum exit_status)status);
        if (under_launcher)
            run_call_off(&replay.run);
    }
    trace_close(replay.own_trace);
    trace_close(replay.trace);
    scratch_remove();
    workplace_remove();
    process_obey_interruption();
    return status;
}
