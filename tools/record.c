/* mpitrace record: runs a launcher with the recorder preloaded, then seals what the job left. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/archive/folder.h"
#include "format/archive/seal.h"
#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/memory.h"
#include "format/support/process.h"
#include "format/support/text.h"
#include "tools/doctor/binary.h"
#include "tools/verbs.h"

static const char help[] =
    "usage: mpitrace record [-o FOLDER] -- COMMAND...\n\n"
    "Runs an MPI job with the recorder in every rank, and exits as the job does.\n\n"
    "  -o FOLDER   where the trace goes; a folder that holds one already is never overwritten\n\n"
    "example: mpitrace record -o run1 -- mpiexec -n 60 ./app\n";

/* Open MPI gives ranks on other nodes only the variables that it is told to. It refuses -x beside a
 * list of variables. */
static void forward_variables(struct command_line *line, int argc, char **argv)
{
    static const char *const names[] = {"LD_PRELOAD", "MPIRECORD_DIR", "MPIRECORD_KEEP", "MPIRECORD_MAX_SIZE",
                                        "MPIRECORD_PAYLOAD"};
    SCOPED char *program = file_find_program(argv[0]);
    SCOPED char *real = program ? realpath(program, NULL) : NULL;
    const char *name = real ? basename(real) : "";
    SCOPED char *info = real ? text_format("%.*sompi_info", (int)(name - real), real) : NULL;
    bool is_open_mpi = strcmp(name, "orterun") == 0 || (strcmp(name, "mpirun") == 0 && file_exists(info));
    for (int i = 1; i < argc; i++)
        is_open_mpi &= strcmp(argv[i], "mca_base_env_list") != 0;
    command_line_add(line, "%s", argv[0]);
    for (size_t i = 0; is_open_mpi && !getenv("OMPI_MCA_mca_base_env_list") && i < LENGTH_OF(names); i++) {
        if (getenv(names[i])) {
            command_line_add(line, "-x");
            command_line_add(line, "%s", names[i]);
        }
    }
    for (int i = 1; i < argc; i++)
        command_line_add(line, "%s", argv[i]);
}

enum { LARGE_BYTES = 256 << 20 };

static pid_t launcher;

/* A signal from the terminal has reached the launcher already, and a second would make it skip its cleanup.
 */
static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code != SI_KERNEL)
        kill(launcher, number);
}

static int run_job(int argc, char **argv)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    struct command_line line = {0};
    forward_variables(&line, argc, argv);
    launcher = process_start(&line, 0, -1);
    command_line_release(&line);
    if (launcher < 0)
        return -1;
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO}, NULL);
    int status = process_wait(launcher);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        signal(numbers[i], SIG_DFL);
    return status;
}

/* Sealing now finds the binaries still in place, for the names in stacks. */
static void seal(const char *folder)
{
    signal(SIGXFSZ, SIG_IGN); /* the exit status is the job's */
    /* A launcher may return while the ranks that it has killed are still going. */
    for (int waited = 0; seal_must_wait(folder); waited++) {
        if (waited == 200) {
            error_print("ranks have outlived the launcher, so the trace is not sealed yet");
            return;
        }
        usleep(10000);
    }
    if (seal_pending_bytes(folder) > LARGE_BYTES) {
        error_print(
            "the trace is large, so it is not sealed yet; mpitrace check --last 1000 reads only its end");
        return;
    }
    SCOPED char *sealed = seal_if_needed(folder, true);
    if (!sealed)
        error_print("%s", error_message());
    else if (strcmp(sealed, folder) != 0)
        folder_remove(sealed);
}

/* The last word that names a program is the application; what comes before it launches it. */
static char *default_folder(int argc, char **argv)
{
    const char *name = argv[0];
    for (int i = 1; i < argc; i++) {
        SCOPED char *program = *argv[i] == '-' ? NULL : file_find_program(argv[i]);
        name = program ? argv[i] : name;
    }
    return trace_folder_default_name(name);
}

/* Of two jobs that start at once, one makes the journals' folder, and the other takes the next name. */
static char *claim_folder(const char *wanted, bool *existed)
{
    for (;;) {
        SCOPED char *folder = trace_folder_unused(wanted),
                    *journals = text_format("%s/" JOURNAL_FOLDER, folder);
        *existed = file_exists(folder);
        if (!folder_create(folder))
            return NULL;
        if (mkdir(journals, 0777) == 0)
            return text_copy(folder);
        if (errno != EEXIST || !file_exists(journals))
            return fail_null("cannot write in %s: %m", folder);
    }
}

static void explain_absence(int argc, char **argv)
{
    for (int i = argc - 1; i >= 0; i--) {
        SCOPED char *program = *argv[i] == '-' ? NULL : file_find_program(argv[i]);
        struct binary *binary = program ? binary_read(program) : NULL;
        const char *obstacle = binary ? binary_recording_obstacle(binary) : NULL;
        binary_free(binary);
        if (obstacle) {
            error_print("nothing was recorded: %s %s", argv[i], obstacle);
            return;
        }
    }
    error_print(
        "nothing was recorded: no process got through MPI_Init with the recorder loaded and the folder "
        "in reach; mpitrace doctor PROGRAM may say why");
}

static int record_job(const char *folder, int argc, char **argv)
{
    SCOPED char *recorder = file_installed("lib/librecord.so");
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder);
    setenv("MPIRECORD_DIR", folder, 1);
    int status = recorder && process_preload(recorder) ? run_job(argc, argv) : -1;
    /* Ranks that came this far have left something there, or removed it all, and said what there was to say.
     */
    bool is_untouched = rmdir(journals) == 0;
    if (trace_folder_holds_archive(folder))
        seal(folder);
    else if (status >= 0 && is_untouched)
        explain_absence(argc, argv);
    return status;
}

int verb_record(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *wanted = getenv("MPIRECORD_DIR");
    for (int option; (option = command_next_option(argc, argv, "+o:h", options)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option != 'o')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        wanted = optarg;
    }
    if (optind == argc) {
        error_print("no command given; try --help");
        return EXIT_BAD_INPUT;
    }
    SCOPED char *fallback = default_folder(argc - optind, argv + optind);
    bool existed;
    SCOPED char *folder = claim_folder(wanted && *wanted ? wanted : fallback, &existed);
    /* The job may have waited long for its turn. */
    if (!folder)
        error_print("not recording: %s", error_message());
    int status =
        folder ? record_job(folder, argc - optind, argv + optind) : run_job(argc - optind, argv + optind);
    if (folder && !existed)
        rmdir(folder);
    return status < 0 ? error_report(EXIT_NOT_TRIED) : status;
}
