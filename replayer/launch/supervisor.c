#include "replayer/launch/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/archive/properties.h"
#include "format/archive/seal.h"
#include "format/journal/record.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "replayer/engine/pulse.h"
#include "replayer/launch/workplace.h"

#define SLOWEST_BYTES_A_SECOND 50e6
#define STARTING_SECONDS 120.0
/* A rank is stalled only if it had this share of the timeout to itself, and was not just waiting for a core.
 */
#define OWN_SHARE 0.05
enum { LOOK_NANOSECONDS = 20 * 1000 * 1000 };

struct supervisor {
    struct workplace workplace;
    struct setup setup;
    int rank;
    pid_t child;
    struct pulse *pulse;
    struct rank_report report;
    double quiet_since, queued_before; /* the latter is below 0 until it has been read */
};

static void apply_settings(const struct setup *setup)
{
    unsetenv("MPIRECORD_PAYLOAD");
    unsetenv("MPIRECORD_MAX_SIZE");
    setenv("MPIRECORD_DIR", setup->trace_folder, 1);
    array_each (setting, &setup->settings)
        putenv(*setting);
}

static bool start_engine(struct supervisor *supervisor)
{
    int descriptor = memfd_create("pulse", 0);
    if (descriptor < 0 || ftruncate(descriptor, sizeof(struct pulse)) != 0 ||
        (supervisor->pulse = mmap(NULL, sizeof(struct pulse), PROT_READ, MAP_SHARED, descriptor, 0)) ==
            MAP_FAILED)
        return fail("cannot share memory with the engine: %m");
    apply_settings(&supervisor->setup);
    SCOPED char *self = file_installed("bin/mpireplay"), *recorder = file_installed("lib/librecord.so");
    SCOPED char *yielder = getenv(SETTING_YIELD) ? file_installed("lib/mpireplay/libyield.so") : NULL;
    if (!self || !recorder || (yielder && !process_preload(yielder)) || !process_preload(recorder))
        return false;
    struct command_line *line = &supervisor->setup.wrap;
    command_line_add(line, "%s", self);
    command_line_add(line, AS_ENGINE);
    command_line_add(line, "%s", supervisor->workplace.folder);
    command_line_add(line, "%s", supervisor->setup.library);
    command_line_add(line, "%d", supervisor->rank);
    command_line_add(line, "%d", descriptor);
    supervisor->child =
        process_start(line, PROCESS_OUTPUT_TO_STDERR | PROCESS_DIES_WITH_PARENT | PROCESS_OWN_GROUP, -1);
    close(descriptor);
    return supervisor->child > 0;
}

/* The seconds that the engine has spent ready to run but without a core; -1 while a debugger holds it. */
static double seconds_queued(const struct supervisor *supervisor)
{
    SCOPED char *status_path = text_format("/proc/%d/stat", supervisor->pulse->pid_in_proc);
    SCOPED char *times_path = text_format("/proc/%d/schedstat", supervisor->pulse->pid_in_proc);
    SCOPED char *status = file_read(status_path, NULL), *times = file_read(times_path, NULL);
    const char *state = status ? strrchr(status, ')') : NULL, *second = times ? strchr(times, ' ') : NULL;
    if (state && (state[2] == 't' || state[2] == 'T'))
        return -1;
    return second ? strtod(second, NULL) / 1e9 : 0;
}

static bool is_stalled(struct supervisor *supervisor, bool moved)
{
    double now = seconds_now(), timeout = supervisor->setup.timeout;
    double queued = moved ? -1 : seconds_queued(supervisor);
    if (queued < 0 || supervisor->queued_before < 0) {
        supervisor->quiet_since = now;
        supervisor->queued_before = queued;
        return false;
    }
    double quiet = now - supervisor->quiet_since;
    double allowed = supervisor->pulse->initialised
                         ? timeout + (double)supervisor->pulse->bytes_in_flight / SLOWEST_BYTES_A_SECOND
                         : MAX(timeout, STARTING_SECONDS);
    return quiet > allowed && quiet - (queued - supervisor->queued_before) > OWN_SHARE * allowed;
}

static void report(struct supervisor *supervisor, enum rank_condition condition, int status)
{
    const struct pulse *pulse = supervisor->pulse;
    struct rank_report now = {(int32_t)condition, status};
    if (pulse)
        now = (struct rank_report){(int32_t)condition, status,          pulse->pid,
                                   pulse->initialised, pulse->progress, pulse->checked_bytes};
    if (memcmp(&now, &supervisor->report, sizeof now) != 0)
        workplace_report(&supervisor->workplace, supervisor->rank, &now);
    supervisor->report = now;
}

/* Adds to the replay's trace what the engine could not say itself. */
static void write_ending(const struct supervisor *supervisor, const char *ending, const char *property,
                         int value)
{
    SCOPED char *path = seal_side_file(supervisor->setup.trace_folder, supervisor->rank, SIDE_ENDING);
    SCOPED char *text = text_format("%d", value);
    record_list records = {0};
    record_list_add_property(&records, PROPERTY_ENDING, ending);
    if (property)
        record_list_add_property(&records, property, text);
    file_replace(path, records.items, records.count);
    free(records.items);
}

static void note_end(struct supervisor *supervisor, int wait_status)
{
    SCOPED char *evidence = seal_side_file(supervisor->setup.trace_folder, supervisor->rank, SIDE_EVIDENCE);
    int status = WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    kill(-supervisor->child, SIGKILL);
    if (status > 128 && !file_exists(evidence))
        write_ending(supervisor, ENDING_SIGNAL, PROPERTY_SIGNAL, status - 128);
    else if (status != EXIT_FINE && status != EXIT_ENGINE_FOUND && !file_exists(evidence))
        write_ending(supervisor, ENDING_EXIT, PROPERTY_EXIT_STATUS, status);
    report(supervisor, RANK_ENDED, status);
}

static void stop_engine(struct supervisor *supervisor, enum order order)
{
    kill(-supervisor->child, SIGKILL);
    /* A tool may have put the engine in a group of its own, whose end we must see before the trace is read.
     */
    while (TEMP_FAILURE_RETRY(wait(NULL)) > 0)
        ;
    if (order == ORDER_STOP_STUCK)
        write_ending(supervisor, ENDING_STUCK, NULL, 0);
    report(supervisor, RANK_STOPPED, 0);
}

static void watch(struct supervisor *supervisor)
{
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    for (int wait_status;; sigtimedwait(&child_signal, NULL, &(struct timespec){0, LOOK_NANOSECONDS})) {
        if (waitpid(supervisor->child, &wait_status, WNOHANG) > 0) {
            note_end(supervisor, wait_status);
            return;
        }
        enum order order = workplace_order(&supervisor->workplace);
        if (order != ORDER_RUN) {
            stop_engine(supervisor, order);
            return;
        }
        bool moved = supervisor->pulse->progress != supervisor->report.progress;
        report(supervisor, is_stalled(supervisor, moved) ? RANK_STALLED : RANK_RUNNING, 0);
    }
}

static void run(struct supervisor *supervisor)
{
    enum order order;
    while ((order = workplace_order(&supervisor->workplace)) == ORDER_WAIT)
        pause_briefly();
    if (order != ORDER_RUN) {
        report(supervisor, RANK_STOPPED, 0);
    } else if (workplace_read_setup(&supervisor->workplace, &supervisor->setup) && start_engine(supervisor)) {
        watch(supervisor);
    } else {
        SCOPED char *path = workplace_file(&supervisor->workplace, WORK_REFUSAL),
                    *reason = text_copy(error_message());
        file_replace(path, reason, strlen(reason));
        supervisor->pulse = NULL;
        report(supervisor, RANK_ENDED, EXIT_NOT_TRIED);
    }
}

int supervisor_main(const char *folder, int rank)
{
    static struct supervisor supervisor;
    supervisor = (struct supervisor){.rank = rank, .queued_before = -1};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!workplace_join(&supervisor.workplace, folder))
        return error_report(EXIT_NOT_TRIED);
    run(&supervisor);
    while (workplace_order(&supervisor.workplace) != ORDER_LEAVE)
        pause_briefly();
    return EXIT_FINE;
}
