#include "replayer/replay.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/abi/launcher.h"
#include "format/archive/folder.h"
#include "format/payload/keep.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "replayer/scratch.h"

static bool suits_outer_launcher(const struct replay_options *options, int started)
{
    if (options->repeat > 1)
        return fail("a launcher starts MPI only once; for --repeat, give it as --launcher instead");
    if (options->hosts.count || options->launcher.count)
        return fail("a launcher has started the ranks already; for %s, run mpireplay without it",
                    options->hosts.count ? "--hosts" : "--launcher");
    return !options->processes || options->processes == started ||
           fail("-n says %" PRId64 " processes, but the launcher started %d", options->processes, started);
}

static bool suits_this_machine(const struct replay *replay)
{
    enum { MOST_RANKS_HERE = 4096 };
    return replay->placement.kind != PLACED_HERE || replay->trace->ranks <= MOST_RANKS_HERE ||
           fail("%d ranks are too many for one machine; give -n, --ranks, --hosts or --launcher",
                replay->trace->ranks);
}

static bool find_programs(struct replay *replay)
{
    const struct replay_options *options = replay->options;
    SCOPED char *tool = options->wrap.count ? file_find_program(options->wrap.items[0]) : NULL;
    if (options->wrap.count && !tool)
        return false;
    if (replay->placement.kind == PLACED_OUTSIDE)
        return installation_find_from_within(&replay->mpi, options->mpi);
    if (replay->placement.kind == PLACED_BY_COMMAND)
        return installation_find_for_command(&replay->mpi, options->mpi, options->launcher.items[0]);
    return installation_find(&replay->mpi, options->mpi);
}

static enum exit_status make_plan(struct replay *replay)
{
    const struct replay_options *options = replay->options;
    SCOPED char *plan = workplace_file(&replay->workplace, WORK_PLAN);
    replay->summary.wants_payloads = true;
    enum exit_status status = plan_make(replay->trace, plan, &replay->summary);
    if (status != EXIT_FINE)
        return status;
    if (!scratch_prepare(plan, options->scratch ? options->scratch : replay->workplace.folder,
                         &replay->scratch))
        return EXIT_NOT_TRIED;
    replay->trace_folder =
        options->output ? trace_folder_unused(options->output) : workplace_file(&replay->workplace, "replay");
    return folder_create(replay->trace_folder) ? EXIT_FINE : EXIT_BAD_INPUT;
}

static enum exit_status prepare(struct replay *replay)
{
    const struct replay_options *options = replay->options;
    bool under_launcher = replay->placement.kind == PLACED_OUTSIDE;
    if (under_launcher && !suits_outer_launcher(options, replay->workplace.ranks))
        return EXIT_BAD_INPUT;
    replay->recording = trace_open_end(options->trace, options->last);
    if (!replay->recording)
        return EXIT_BAD_INPUT;
    enum exit_status status =
        replay_shape(replay, under_launcher ? replay->workplace.ranks : options->processes);
    if (status != EXIT_FINE)
        return status;
    replay->workplace.ranks = replay->trace->ranks;
    if (!suits_this_machine(replay) || !find_programs(replay))
        return EXIT_NOT_TRIED;
    status = make_plan(replay);
    if (status != EXIT_FINE)
        return status;
    if (!placement_prepare(&replay->placement, &replay->mpi, &replay->workplace))
        return EXIT_NOT_TRIED;
    replay_choose_recorded_settings(replay);
    return EXIT_FINE;
}

/* The engines leave this undone. */
static void compress_own_payloads(const struct replay *replay)
{
    for (int rank = 0; replay->summary.has_payloads && rank < replay->trace->ranks && !process_interruption();
         rank++)
        payloads_compress(replay->trace_folder, rank);
}

static int run_and_report(struct replay *replay)
{
    const struct replay_options *options = replay->options;
    bool tried = replay_probe(replay);
    char doing[64] = "replaying";
    replay->run.progress = progress_begin(doing, 0);
    while (tried && replay->runs < options->repeat && (!replay->failed_runs || options->keep_going)) {
        if (options->repeat > 1)
            snprintf(doing, sizeof doing, "replaying, run %" PRId64 " of %" PRId64, replay->runs + 1,
                     options->repeat);
        tried = replay_run(replay);
    }
    replay->run.progress = (struct progress){0};
    if (process_interruption())
        return EXIT_NOT_TRIED;
    /* A failure that has been seen stands, whatever kept a later run from starting. */
    if (!tried)
        error_report(EXIT_NOT_TRIED);
    compress_own_payloads(replay);
    return command_finish(tried || replay->failed_runs ? replay_report(replay) : EXIT_NOT_TRIED);
}

/* Other nodes are likeliest to share the working folder. */
static bool create_workplace(struct replay *replay)
{
    enum placement_kind kind = replay->placement.kind;
    if (kind == PLACED_HERE)
        return workplace_create(&replay->workplace, NULL);
    SCOPED char *folder = kind == PLACED_OUTSIDE ? workplace_for_job() : workplace_for_other_nodes();
    return folder && workplace_create(&replay->workplace, folder);
}

int replay_main(const struct replay_options *options, bool under_launcher)
{
    static struct replay replay;
    replay = (struct replay){.options = options, .placement = {.hosts = &options->hosts, &options->launcher}};
    replay.placement.kind = under_launcher            ? PLACED_OUTSIDE
                            : options->launcher.count ? PLACED_BY_COMMAND
                            : options->hosts.count    ? PLACED_ON_HOSTS
                                                      : PLACED_HERE;
    if (!create_workplace(&replay))
        return error_report(EXIT_NOT_TRIED);
    process_catch_interruptions();
    replay.workplace.ranks = under_launcher ? launcher_facts().size : 0;
    int status = (int)prepare(&replay);
    replay.run = (struct run){&replay.workplace,
                              options->hold,
                              0,
                              -1,
                              NEW_ARRAY(struct rank_report, replay.workplace.ranks),
                              replay.placement.kind == PLACED_BY_COMMAND};
    if (status == EXIT_FINE && !process_interruption()) {
        status = run_and_report(&replay);
    } else {
        if (!process_interruption())
            error_report((enum exit_status)status);
        if (under_launcher)
            run_call_off(&replay.run);
    }
    trace_close(replay.outcome.own_trace);
    reshaping_free(replay.resizing);
    reshaping_free(replay.selection);
    trace_close(replay.recording);
    scratch_remove();
    workplace_remove();
    process_obey_interruption();
    return status;
}
