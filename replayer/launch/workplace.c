#include "replayer/launch/workplace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "format/abi/launcher.h"
#include "format/journal/record.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"

enum { JOINING_SECONDS = 120, PAUSE_NANOSECONDS = 5 * 1000 * 1000 };

static char *created;
static pid_t creator;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void pause_briefly(void)
{
    nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
}

char *workplace_file(const struct workplace *workplace, const char *name)
{
    return text_format("%s/%s", workplace->folder, name);
}

char *workplace_for_job(void)
{
    struct launched facts = launcher_facts();
    uint64_t job = launcher_job();
    const char *temporary = getenv("TMPDIR");
    if (!job && facts.size > 1)
        return fail_null("this launcher gives its ranks no way to find each other; run mpireplay without it");
    /* Across nodes, the working folder is the one that is likely to be shared. */
    SCOPED char *parent = realpath(facts.local_size != facts.size ? "."
                                   : temporary && *temporary      ? temporary
                                                                  : "/tmp",
                                   NULL);
    if (!parent)
        return fail_null("cannot use the temporary folder: %m");
    return text_format("%s/.mpireplay-%u-%016" PRIx64, parent, getuid(), job ? job : (uint64_t)getpid());
}

void workplace_remove(void)
{
    if (created && creator == getpid())
        folder_remove(created);
    created = NULL;
}

bool workplace_create(struct workplace *workplace, const char *folder)
{
    if (folder) {
        folder_remove(folder); /* left by a job that had the same id and was killed */
        if (mkdir(folder, 0700) != 0)
            return fail("cannot create %s: %m", folder);
    }
    *workplace =
        (struct workplace){.folder = folder ? text_copy(folder) : folder_create_temporary("mpireplay")};
    if (!workplace->folder)
        return false;
    created = workplace->folder;
    creator = getpid();
    atexit(workplace_remove);
    SCOPED char *path = workplace_file(workplace, "board");
    workplace->board = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (workplace->board < 0)
        return fail("cannot create %s: %m", path);
    /* Not a lock that children inherit. */
    fcntl(workplace->board, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    return true;
}

static bool is_coordinated(const struct workplace *workplace)
{
    struct flock holder = {.l_type = F_WRLCK};
    struct stat status;
    bool unlocked = fcntl(workplace->board, F_GETLK, &holder) == 0 && holder.l_type == F_UNLCK;
    return !unlocked && fstat(workplace->board, &status) == 0 && status.st_nlink > 0;
}

bool workplace_join(struct workplace *workplace, const char *folder)
{
    *workplace = (struct workplace){.folder = text_copy(folder)};
    SCOPED char *path = workplace_file(workplace, "board");
    for (double start = seconds_now(); seconds_now() - start < JOINING_SECONDS; pause_briefly()) {
        struct stat status;
        /* The name can be guessed, and whoever owns the folder chooses what runs. */
        if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
            continue;
        workplace->board = open(path, O_RDWR | O_CLOEXEC);
        if (workplace->board >= 0 && is_coordinated(workplace))
            return true;
        if (workplace->board >= 0)
            close(workplace->board);
    }
    return fail("rank 0 never appeared in %s; all nodes must share that folder", folder);
}

static off_t report_offset(int rank)
{
    return (off_t)(sizeof(struct notice) + (size_t)rank * sizeof(struct rank_report));
}

void workplace_post_notice(const struct workplace *workplace, struct notice notice)
{
    file_write_at(workplace->board, &notice, sizeof notice, 0);
}

void workplace_clear_board(const struct workplace *workplace)
{
    for (int rank = 0; rank < workplace->ranks; rank++)
        workplace_report(workplace, rank, &(struct rank_report){RANK_ABSENT});
}

struct notice workplace_read_notice(const struct workplace *workplace)
{
    struct notice notice = {ORDER_WAIT, 0};
    if (!is_coordinated(workplace) || pread(workplace->board, &notice, sizeof notice, 0) < 0)
        notice.order = ORDER_LEAVE;
    return notice;
}

void workplace_report(const struct workplace *workplace, int rank, const struct rank_report *report)
{
    file_write_at(workplace->board, report, sizeof *report, (uint64_t)report_offset(rank));
}

void workplace_read_reports(const struct workplace *workplace, struct rank_report *reports)
{
    size_t size = (size_t)workplace->ranks * sizeof *reports;
    ssize_t got = pread(workplace->board, reports, size, report_offset(0));
    memset((char *)reports + MAX(got, 0), 0, size - (size_t)MAX(got, 0));
}

bool workplace_write_setup(const struct workplace *workplace, const struct setup *setup)
{
    SCOPED char *path = workplace_file(workplace, "setup"), *timeout = text_format("%a", setup->timeout);
    record_list records = {0};
    record_list_add_property(&records, "library", setup->library);
    record_list_add_property(&records, "trace", setup->trace_folder);
    record_list_add_property(&records, "timeout", timeout);
    array_each (item, &setup->wrap)
        record_list_add_property(&records, "wrap", *item);
    array_each (item, &setup->settings)
        record_list_add_property(&records, "setting", *item);
    bool written = file_replace(path, records.items, records.count);
    free(records.items);
    return written;
}

static bool take_setup(void *context, const struct record *record)
{
    struct setup *setup = context;
    const char *name = call_text(&record->call, F_NAME), *text = call_text(&record->call, F_TEXT);
    if (strcmp(name, "library") == 0)
        setup->library = text_copy(text);
    else if (strcmp(name, "trace") == 0)
        setup->trace_folder = text_copy(text);
    else if (strcmp(name, "timeout") == 0)
        setup->timeout = strtod(text, NULL);
    else
        command_line_add(strcmp(name, "wrap") == 0 ? &setup->wrap : &setup->settings, "%s", text);
    return true;
}

bool workplace_read_setup(const struct workplace *workplace, struct setup *setup)
{
    SCOPED char *path = workplace_file(workplace, "setup");
    *setup = (struct setup){0};
    return record_file_read(path, take_setup, setup);
}
