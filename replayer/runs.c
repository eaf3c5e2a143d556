/* One launch after another: the probe of the layout, and then the runs. */
#include <signal.h>
#include <stdlib.h>

#include "format/archive/folder.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "replayer/replay.h"
#include "replayer/scratch.h"

static bool start_supervisors(struct replay *replay)
{
    if (replay->placement.kind == PLACED_OUTSIDE)
        return run_start(&replay->run, NULL);
    struct command_line line = {0};
    workplace_clear_board(&replay->workplace);
    bool started = placement_command(&replay->placement, &replay->mpi, &replay->workplace,
                                     replay_crowds_this_machine(replay), &line) &&
                   run_start(&replay->run, &line);
    command_line_release(&line);
    return started;
}

/* A shared window cannot span nodes, and the error that a library would give is not its fault. */
static bool keeps_sharers_together(const struct replay *replay, const struct layout *layout)
{
    array_each (range, &replay->summary.sharing_comms) {
        for (int64_t comm = range->first; comm <= range->last; comm++) {
            const struct rank_group *group = trace_comm(replay->trace, comm);
            for (int i = 1; group && i < group->size; i++)
                if (layout->node_of[group->members[i]] != layout->node_of[group->members[0]])
                    return fail(
                        "ranks %d and %d share memory through MPI_Win_allocate_shared, so they must be "
                        "on one node",
                        group->members[0], group->members[i]);
        }
    }
    return true;
}

static bool is_placed_well(struct replay *replay)
{
    SCOPED uint64_t *hosts = NEW_ARRAY(uint64_t, replay->trace->ranks);
    for (int rank = 0; rank < replay->trace->ranks; rank++)
        hosts[rank] = replay->run.reports[rank].where.host;
    layout_release(&replay->obtained);
    layout_from_labels(&replay->obtained, hosts, replay->trace->ranks);
    return placement_is_met(&replay->placement, &replay->obtained, "the launcher placed the ranks") &&
           keeps_sharers_together(replay, &replay->obtained);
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
        if (!report->initialised && (report->condition == RANK_ENDED || replay->run.hung))
            return fail("MPI_Init %s on rank %d", replay->run.hung ? "hung" : "failed", rank);
        if (report->condition == RANK_ENDED && report->status == 128 + SIGKILL)
            return fail("rank %d was killed from outside; is the machine short of memory?", rank);
    }
    return any_started || fail("the launcher ended before MPI_Init was through");
}

/* Returns whether the engines were tried. */
static bool launch(struct replay *replay, bool is_probe)
{
    if (!start_supervisors(replay))
        return false;
    struct setup setup = {0};
    bool goes = run_assemble(&replay->run) && is_placed_well(replay);
    if (goes)
        replay_make_setup(replay, is_probe, &setup);
    goes = goes && workplace_write_setup(&replay->workplace, &setup);
    setup_release(&setup);
    SCOPED char *reason = text_copy(error_message());
    if (goes)
        run_watch(&replay->run);
    else if (replay->placement.kind == PLACED_OUTSIDE)
        run_call_off(&replay->run);
    /* The user's launcher would end us too once a supervisor leaves, so there the report comes first. */
    if (replay->placement.kind != PLACED_OUTSIDE)
        run_dismiss(&replay->run);
    return goes ? !process_interruption() && was_tried(replay) : fail("%s", reason);
}

static bool all_ended_well(const struct replay *replay)
{
    for (int rank = 0; rank < replay->trace->ranks; rank++)
        if (replay->run.reports[rank].condition != RANK_ENDED ||
            replay->run.reports[rank].status != EXIT_FINE)
            return false;
    return true;
}

static bool library_sees_layout(const struct replay *replay)
{
    SCOPED uint64_t *leaders = NEW_ARRAY(uint64_t, replay->trace->ranks);
    int bypassing = -1;
    for (int rank = 0; rank < replay->trace->ranks; rank++) {
        const struct node_view *view = &replay->run.reports[rank].view;
        if (!view->is_known)
            return fail("the library %s as it sends between the nodes", replay->run.hung ? "hangs" : "fails");
        leaders[rank] = (uint64_t)view->leader;
        bypassing = view->bypassed_network ? rank : bypassing;
    }
    struct layout seen;
    layout_from_labels(&seen, leaders, replay->trace->ranks);
    bool is_met = placement_is_met(&replay->placement, &seen, "the library sees the ranks");
    layout_release(&seen);
    return is_met &&
           (bypassing < 0 || !placement_is_emulated(&replay->placement) || replay->placement.shares_memory ||
            fail("a message from another emulated node reached rank %d without crossing the network",
                 bypassing));
}

/* This is a launch of its own, since a library's hidden counters are part of some bugs. */
bool replay_probe(struct replay *replay)
{
    const struct layout *layout = &replay->placement.layout;
    if (layout->nodes && !keeps_sharers_together(replay, layout))
        return false;
    if (layout->nodes < 2 || replay->placement.kind >= PLACED_BY_COMMAND ||
        (launch(replay, true) && library_sees_layout(replay)))
        return true;
    SCOPED char *name = layout_brief_name(layout);
    return fail("cannot get the layout %s: %s", name, error_message());
}

static bool read_outcome(struct replay *replay)
{
    struct outcome *outcome = &replay->outcome;
    free(outcome->library);
    *outcome = (struct outcome){{replay->trace, replay->trace},
                                .library = read_word(replay, WORK_LIBRARY),
                                .seed = replay->options->seed + replay->runs};
    for (int rank = 0; rank < replay->trace->ranks; rank++)
        outcome->checked_bytes += replay->run.reports[rank].checked_bytes;
    if (all_ended_well(replay))
        return true;
    outcome->own_trace = trace_open(replay->trace_folder);
    if (!outcome->own_trace || !diagnose(outcome->own_trace, replay->trace, &outcome->diagnosis))
        return fail("the replay failed, but its own trace cannot be read: %s", error_message());
    enum verdict verdict = diagnosis_verdict(&outcome->diagnosis);
    return (verdict != VERDICT_STOPPED && verdict != VERDICT_CLEAN) ||
           fail("the ranks ended early for a reason that the replay's trace does not show");
}

static bool clear_last_run(const struct replay *replay)
{
    SCOPED char *plan = workplace_file(&replay->workplace, WORK_PLAN),
                *later = workplace_file(&replay->workplace, WORK_LATER_TRACE);
    trace_folder_empty(replay->failed_runs ? later : replay->trace_folder);
    return !replay->scratch || scratch_refill(plan, replay->scratch);
}

bool replay_run(struct replay *replay)
{
    if ((replay->runs && !clear_last_run(replay)) || !launch(replay, false) ||
        (!replay->failed_runs && !read_outcome(replay)))
        return false;
    replay->runs++;
    replay->failed_runs += !all_ended_well(replay);
    return true;
}
