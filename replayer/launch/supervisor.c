#include "replayer/launch/supervisor.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "format/abi/launcher.h"
#include "format/archive/properties.h"
#include "format/archive/seal.h"
#include "format/journal/record.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "replayer/engine/pulse.h"
#include "replayer/launch/relay.h"
#include "replayer/launch/workplace.h"

#define SLOWEST_BYTES_A_SECOND 50e6
#define STARTING_SECONDS 120.0
#define OWN_SHARE 0.03
#define LEAST_OWN_SECONDS 0.1

struct supervisor {
    struct workplace workplace;
    struct setup setup;
    int rank;
    struct whereabouts where;
    pid_t child;
    struct pulse *pulse;
    struct rank_report report;
    int64_t total_progress; /* of all ranks, as last heard */
    double quiet_since, last_look, running, own_time;
};

static void apply_settings(const struct setup *setup)
{
    unsetenv("MPIRECORD_PAYLOAD");
    unsetenv("MPIRECORD_MAX_SIZE");
    if (setup->trace_folder)
        setenv("MPIRECORD_DIR", setup->trace_folder, 1);
    array_each (setting, &setup->settings)
        putenv(*setting);
}

static bool preload(const char *relative_path)
{
    SCOPED char *library = file_installed(relative_path);
    return library && process_preload(library);
}

static bool start_engine(struct supervisor *supervisor)
{
    int descriptor = memfd_create("pulse", 0);
    if (descriptor < 0 || ftruncate(descriptor, sizeof(struct pulse)) != 0 ||
        (supervisor->pulse = mmap(NULL, sizeof(struct pulse), PROT_READ, MAP_SHARED, descriptor, 0)) ==
            MAP_FAILED)
        return fail("cannot share memory with the engine: %m");
    apply_settings(&supervisor->setup);
    const char *mapping = getenv(SETTING_MAPPING);
    bool is_probe = !supervisor->setup.trace_folder;
    SCOPED char *self = file_installed("bin/mpireplay");
    if (!self || (getenv(SETTING_YIELD) && !preload("lib/mpireplay/libyield.so")) ||
        (getenv(SETTING_NO_DISCONNECT) && !preload("lib/mpireplay/libnode.so")) ||
        (!is_probe && !preload("lib/librecord.so")) || (mapping && !relay_open(mapping)))
        return false;
    struct command_line *line = &supervisor->setup.wrap;
    command_line_add(line, "%s", self);
    command_line_add(line, is_probe ? AS_PROBE : AS_ENGINE);
    command_line_add(line, "%s", supervisor->workplace.folder);
    command_line_add(line, "%s", supervisor->setup.library);
    command_line_add(line, "%d", supervisor->rank);
    command_line_add(line, "%d", descriptor);
    supervisor->child =
        process_start(line, PROCESS_OUTPUT_TO_STDERR | PROCESS_DIES_WITH_PARENT | PROCESS_OWN_GROUP, -1);
    close(descriptor);
    return supervisor->child > 0 && relay_start();
}

struct schedule {
    int state;
    double running; /* seconds on a core, in all */
};

/* Without /proc, the engine is taken to sleep, which counts all time as its own. */
static struct schedule read_schedule(const struct supervisor *supervisor)
{
    SCOPED char *path = text_format("/proc/%d/stat", supervisor->pulse->pid_in_proc),
                *status = file_read(path, NULL);
    const char *fields = status ? strrchr(status, ')') : NULL;
    struct schedule schedule = {fields ? fields[2] : 'S', 0};
    struct timespec used;
    clockid_t clock;
    if (supervisor->pulse->pid && clock_getcpuclockid(supervisor->pulse->pid, &clock) == 0 &&
        clock_gettime(clock, &used) == 0)
        schedule.running = (double)used.tv_sec + (double)used.tv_nsec / 1e9;
    return schedule;
}

/* A rank is stalled when nobody has moved for the timeout, and it has had some of that time to itself:
 * running or asleep, rather than waiting for a core or held by a debugger. */
static bool is_stalled(struct supervisor *supervisor, bool anyone_moved)
{
    struct schedule schedule = read_schedule(supervisor);
    double now = seconds_now(), timeout = supervisor->setup.timeout;
    supervisor->own_time +=
        schedule.state == 'R' ? schedule.running - supervisor->running : now - supervisor->last_look;
    supervisor->running = schedule.running;
    supervisor->last_look = now;
    if (anyone_moved || supervisor->quiet_since == 0 || schedule.state == 't' || schedule.state == 'T') {
        supervisor->quiet_since = now;
        supervisor->own_time = 0;
    }
    double allowed = supervisor->pulse->initialised
                         ? timeout + (double)supervisor->pulse->bytes_in_flight / SLOWEST_BYTES_A_SECOND
                         : MAX(timeout, STARTING_SECONDS);
    return now - supervisor->quiet_since > allowed &&
           supervisor->own_time > MAX(LEAST_OWN_SECONDS, OWN_SHARE * allowed);
}

static void report(struct supervisor *supervisor, enum rank_condition condition, int status)
{
    const struct pulse *pulse = supervisor->pulse;
    struct rank_report now = {(int32_t)condition, status};
    if (pulse)
        now = (struct rank_report){(int32_t)condition,         status,          pulse->pid,
                                   pulse->initialised,         pulse->progress, pulse->checked_bytes,
                                   supervisor->total_progress, pulse->view};
    now.where = supervisor->where;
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
    record_list_add_check(&records);
    file_replace(path, records.items, records.count);
    free(records.items);
}

static bool lacks_evidence(const struct supervisor *supervisor)
{
    const char *folder = supervisor->setup.trace_folder;
    SCOPED char *evidence = folder ? seal_side_file(folder, supervisor->rank, SIDE_EVIDENCE) : NULL;
    return evidence && !file_exists(evidence);
}

static void note_end(struct supervisor *supervisor, int wait_status)
{
    int status = WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    kill(-supervisor->child, SIGKILL);
    if (status > 128 && lacks_evidence(supervisor))
        write_ending(supervisor, ENDING_SIGNAL, PROPERTY_SIGNAL, status - 128);
    else if (status != EXIT_FINE && status != EXIT_ENGINE_FOUND && lacks_evidence(supervisor))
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
    if (order == ORDER_STOP_STUCK && supervisor->setup.trace_folder)
        write_ending(supervisor, ENDING_STUCK, NULL, 0);
    report(supervisor, RANK_STOPPED, 0);
}

static void watch(struct supervisor *supervisor)
{
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    struct timespec pause = workplace_pause(&supervisor->workplace);
    for (int wait_status;; sigtimedwait(&child_signal, NULL, &pause)) {
        if (waitpid(supervisor->child, &wait_status, WNOHANG) > 0) {
            note_end(supervisor, wait_status);
            return;
        }
        struct notice notice = workplace_read_notice(&supervisor->workplace);
        if (notice.order != ORDER_RUN) {
            stop_engine(supervisor, notice.order);
            return;
        }
        bool moved = supervisor->pulse->progress != supervisor->report.progress ||
                     notice.total_progress != supervisor->total_progress;
        supervisor->total_progress = notice.total_progress;
        report(supervisor, is_stalled(supervisor, moved) ? RANK_STALLED : RANK_RUNNING, 0);
    }
}

static void rest(const struct supervisor *supervisor)
{
    struct timespec pause = workplace_pause(&supervisor->workplace);
    nanosleep(&pause, NULL);
}

static void run(struct supervisor *supervisor)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    supervisor->where = (struct whereabouts){hash_text(host), this_machine(), sysconf(_SC_NPROCESSORS_ONLN)};
    report(supervisor, RANK_READY, 0);
    enum order order;
    while ((order = workplace_read_notice(&supervisor->workplace).order) == ORDER_WAIT)
        rest(supervisor);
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

/* Hydra kills the job, and reports that in place of our exit status, if a connection closes without this. */
static void sign_off_for_engine(const struct supervisor *supervisor)
{
    static const char words[] = "cmd=finalize\n";
    const struct rank_report *last = &supervisor->report;
    bool finalized =
        last->condition == RANK_ENDED && (last->status == EXIT_FINE || last->status == EXIT_ENGINE_FOUND);
    struct pollfd answer = {launcher_socket(), POLLIN, 0};
    if (last->initialised && !finalized && getenv("MPI_LOCALNRANKS") &&
        send(answer.fd, words, strlen(words), MSG_NOSIGNAL) > 0)
        poll(&answer, 1, 1000);
}

int supervisor_main(const char *folder, int rank)
{
    static struct supervisor supervisor;
    supervisor = (struct supervisor){.rank = rank};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!workplace_join(&supervisor.workplace, folder))
        return error_report(EXIT_NOT_TRIED);
    run(&supervisor);
    relay_stop();
    sign_off_for_engine(&supervisor);
    while (workplace_read_notice(&supervisor.workplace).order != ORDER_LEAVE)
        rest(&supervisor);
    return EXIT_FINE;
}
