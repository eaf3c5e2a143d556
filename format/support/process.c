#include "format/support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/memory.h"
#include "format/support/text.h"

uint64_t this_machine(void)
{
    SCOPED char *boot = file_read("/proc/sys/kernel/random/boot_id", NULL);
    return boot ? hash_text(boot) : 0;
}

int process_core_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

void command_line_add(struct command_line *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(array_push(line), format, arguments) < 0)
        memory_on_exhaustion();
    va_end(arguments);
}

bool command_line_add_words(struct command_line *line, const char *text)
{
    wordexp_t words;
    if (wordexp(text, &words, WRDE_NOCMD) != 0)
        return fail("cannot split '%s' into words; check its quotes", text);
    for (size_t i = 0; i < words.we_wordc; i++)
        command_line_add(line, "%s", words.we_wordv[i]);
    bool any = words.we_wordc > 0;
    wordfree(&words);
    return any || fail("'%s' is no command", text);
}

void command_line_release(struct command_line *line)
{
    array_each (item, line)
        free(*item);
    free(line->items);
    *line = (struct command_line){0};
}

static void become(char **words, unsigned options, int output, int log, pid_t parent)
{
    if (options & PROCESS_DIES_WITH_PARENT && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        return;
    if (options & PROCESS_OWN_GROUP)
        setpgid(0, 0);
    if (options & PROCESS_NO_INPUT)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (log >= 0)
        dup2(log, STDERR_FILENO);
    if (output >= 0)
        dup2(output, STDOUT_FILENO);
    execvp(words[0], words);
}

static pid_t start(struct command_line *line, unsigned options, int output, int log)
{
    int report[2], error = 0;
    array_reserve(line, line->count + 1);
    line->items[line->count] = NULL;
    fflush(NULL);
    pid_t parent = getpid(), child = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        become(line->items, options, output, log, parent);
        error = errno;
        _exit(write(report[1], &error, sizeof error) < 0 ? EXIT_FAILED : EXIT_NOT_TRIED);
    }
    if (child > 0) {
        close(report[1]);
        bool failed = TEMP_FAILURE_RETRY(read(report[0], &error, sizeof error)) > 0;
        close(report[0]);
        if (!failed)
            return child;
        process_wait(child);
        errno = error;
    }
    error_set("cannot run %s: %m", line->items[0]);
    return -1;
}

pid_t process_start(struct command_line *line, unsigned options, int log)
{
    return start(line, options, log < 0 && options & PROCESS_OUTPUT_TO_STDERR ? STDERR_FILENO : log, log);
}

int process_wait(pid_t process)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static char *read_and_close(int descriptor)
{
    off_t size = MAX(0, lseek(descriptor, 0, SEEK_END));
    char *text = NEW_ARRAY(char, size + 1);
    if (pread(descriptor, text, (size_t)size, 0) < 0)
        *text = '\0';
    close(descriptor);
    return text;
}

int process_capture(struct command_line *line, char **output, char **errors)
{
    int kept_output = memfd_create("output", MFD_CLOEXEC), kept_errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t child = start(line, PROCESS_NO_INPUT, kept_output, kept_errors);
    siginfo_t ending;
    while (child > 0 && waitid(P_PID, (id_t)child, &ending, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        kill(child, process_interruption());
    int status = child > 0 ? process_wait(child) : -1;
    *output = read_and_close(kept_output);
    *errors = read_and_close(kept_errors);
    return status;
}

static volatile sig_atomic_t interruption;

static void note_interruption(int number)
{
    interruption = number;
}

void process_catch_interruptions(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < LENGTH_OF(numbers); i++) {
        struct sigaction before;
        /* Under nohup, hanging up stays ignored. */
        if (sigaction(numbers[i], NULL, &before) == 0 &&
            (before.sa_handler != SIG_IGN || numbers[i] != SIGHUP))
            sigaction(numbers[i], &(struct sigaction){.sa_handler = note_interruption}, NULL);
    }
}

int process_interruption(void)
{
    return interruption;
}

void process_forget_interruption(void)
{
    interruption = 0;
}

void process_obey_interruption(void)
{
    if (interruption) {
        signal(interruption, SIG_DFL);
        raise(interruption);
    }
}

static void put_first(const char *variable, const char *entry)
{
    const char *before = getenv(variable);
    SCOPED char *list = before && *before ? text_format("%s:%s", entry, before) : text_copy(entry);
    setenv(variable, list, 1);
}

bool process_preload(const char *library)
{
    if (strchr(library, ':'))
        return fail("%s cannot be preloaded, because its path has a colon", library);
    if (!strchr(library, ' ')) {
        put_first("LD_PRELOAD", library);
        return true;
    }
    /* LD_PRELOAD splits at spaces too, but the search path does not. */
    const char *name = basename(library);
    SCOPED char *folder = text_format("%.*s", (int)(name - library), library);
    put_first("LD_LIBRARY_PATH", folder);
    put_first("LD_PRELOAD", name);
    return true;
}
