#include "replayer/launch/coordinator.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/memory.h"
#include "replayer/engine/pulse.h"
#include "replayer/launch/supervisor.h"

/* After a crash the others run on until they are quiet, so that what else was about to fail does. */
#define QUIET_SECONDS 0.3
#define AFTERMATH_SECONDS 5.0
#define LEAVING_SECONDS 10.0
#define LAUNCHING_SECONDS 300.0
enum { LOOK_MILLISECONDS = 5 };

bool run_start(struct run *run, struct command_line *launch)
{
    int pipe_ends[2];
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    workplace_post_notice(run->workplace, (struct notice){ORDER_WAIT, 0});
    run->hung = false;
    if (!launch) {
        fflush(NULL);
        run->child = fork();
        if (run->child == 0)
            _exit(supervisor_main(run->workplace->folder, 0));
        return run->child > 0 || fail("cannot start a process: %m");
    }
    if (pipe2(pipe_ends, O_CLOEXEC) != 0)
        return fail("cannot make a pipe: %m");
    if (run->output >= 0)
        close(run->output);
    run->output = pipe_ends[0];
    run->child = process_start(launch, PROCESS_NO_INPUT | PROCESS_OWN_GROUP, pipe_ends[1]);
    close(pipe_ends[1]);
    return run->child > 0;
}

/* Waits a moment, passing on what the ranks print. Once we have stopped them, the launcher's complaints about
 * that would only mislead. */
static void look(struct run *run, bool pass_output)
{
    char text[65536];
    struct pollfd output = {run->output, POLLIN, 0};
    ssize_t got = poll(&output, 1, LOOK_MILLISECONDS) > 0 ? read(run->output, text, sizeof text) : -1;
    if (got > 0 && pass_output) {
        progress_end(&run->progress);
        fwrite(text, 1, (size_t)got, stderr);
    }
    if (got == 0) {
        close(run->output);
        run->output = -1;
    }
    if (run->child > 0 && got <= 0 && waitpid(run->child, NULL, WNOHANG) > 0)
        run->child = 0;
    workplace_read_reports(run->workplace, run->reports);
}

struct census {
    int counts[RANK_STOPPED + 1];
    int failed;
    int64_t progress;
};

static struct census take_census(const struct run *run)
{
    struct census census = {0};
    for (const struct rank_report *report = run->reports; report < run->reports + run->workplace->ranks;
         report++) {
        census.counts[MIN((unsigned)report->condition, RANK_STOPPED)]++;
        census.failed += report->condition == RANK_ENDED && report->status != EXIT_FINE &&
                         report->status != EXIT_ENGINE_FOUND;
        census.progress += report->progress;
    }
    /* One that has not yet heard of another's progress may be about to move too. */
    for (const struct rank_report *report = run->reports; report < run->reports + run->workplace->ranks;
         report++)
        census.counts[RANK_RUNNING] +=
            report->condition == RANK_STALLED && report->stalled_at != census.progress;
    return census;
}

static bool all_are_gone(const struct run *run)
{
    struct census census = take_census(run);
    return census.counts[RANK_ENDED] + census.counts[RANK_STOPPED] == run->workplace->ranks;
}

static void hold(struct run *run)
{
    fprintf(stderr, "mpireplay: the replay hangs; attach a debugger, and press Ctrl-C here when done\n");
    for (int rank = 0; rank < run->workplace->ranks; rank++)
        if (run->reports[rank].condition == RANK_STALLED)
            fprintf(stderr, "  rank %d  pid %d\n", rank, run->reports[rank].pid);
    while (!process_interruption() && run->child && !all_are_gone(run))
        look(run, true);
    process_forget_interruption();
}

static void stop(struct run *run)
{
    workplace_post_notice(run->workplace, (struct notice){run->hung ? ORDER_STOP_STUCK : ORDER_STOP, 0});
    for (double start = seconds_now();
         run->child && !all_are_gone(run) && seconds_now() - start < LEAVING_SECONDS;)
        look(run, false);
}

bool run_assemble(struct run *run)
{
    /* A launcher may wait in a queue for as long as it likes, but starts its ranks together. */
    for (double waiting_since = seconds_now(); !process_interruption();) {
        look(run, true);
        int absent = take_census(run).counts[RANK_ABSENT], rank = 0;
        if (!absent)
            return true;
        waiting_since = absent == run->workplace->ranks && run->may_queue ? seconds_now() : waiting_since;
        if (run->child && seconds_now() - waiting_since < LAUNCHING_SECONDS)
            continue;
        while (run->reports[rank].condition != RANK_ABSENT)
            rank++;
        return fail("the launcher did not start rank %d", rank);
    }
    return fail("interrupted");
}

void run_watch(struct run *run)
{
    double last_progress = seconds_now(), first_failure = 0;
    workplace_post_notice(run->workplace, (struct notice){ORDER_RUN, 0});
    for (int64_t progress = 0; run->child && !process_interruption() && !all_are_gone(run);) {
        look(run, true);
        struct census census = take_census(run);
        double now = seconds_now();
        progress_show(&run->progress, 0);
        if (census.progress != progress || (census.failed && first_failure == 0))
            last_progress = now;
        if (census.progress != progress)
            workplace_post_notice(run->workplace, (struct notice){ORDER_RUN, census.progress});
        progress = census.progress;
        first_failure = census.failed && first_failure == 0 ? now : first_failure;
        if (census.failed && (now - last_progress > QUIET_SECONDS || now - first_failure > AFTERMATH_SECONDS))
            break;
        run->hung = !census.failed && census.counts[RANK_STALLED] && !census.counts[RANK_RUNNING] &&
                    !census.counts[RANK_READY];
        if (run->hung)
            break;
    }
    progress_end(&run->progress);
    if (run->hung && run->hold)
        hold(run);
    stop(run);
}

void run_call_off(struct run *run)
{
    workplace_post_notice(run->workplace, (struct notice){ORDER_STOP, 0});
    for (double start = seconds_now(); seconds_now() - start < LEAVING_SECONDS; look(run, false))
        if (take_census(run).counts[RANK_ABSENT] <= 1)
            return;
}

void run_dismiss(struct run *run)
{
    struct census census = take_census(run);
    bool went_well = !census.failed && census.counts[RANK_ENDED] == run->workplace->ranks;
    pid_t group = run->child;
    /* It is still starting, or waiting in a queue. */
    if (run->child > 0 && census.counts[RANK_ABSENT])
        kill(run->child, SIGTERM);
    workplace_post_notice(run->workplace, (struct notice){ORDER_LEAVE, 0});
    for (double start = seconds_now(); run->child > 0 && seconds_now() - start < LEAVING_SECONDS;)
        look(run, went_well);
    if (run->child > 0) {
        kill(-group, SIGKILL);
        kill(run->child, SIGKILL);
    }
    /* Orphans come to us, and all of them are on their way out. */
    for (double start = seconds_now();
         waitpid(-1, NULL, WNOHANG) >= 0 && seconds_now() - start < LEAVING_SECONDS;)
        look(run, false);
}
