#include "replayer/launch/workplace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "format/abi/launcher.h"
#include "format/journal/record.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"

enum {
    JOINING_SECONDS = 120,
    PAUSE_NANOSECONDS = 20 * 1000 * 1000,
    REMOTE_PAUSE_NANOSECONDS = 200 * 1000 * 1000,
};

static char *created;
static pid_t creator;

static uint64_t own_machine(void)
{
    static uint64_t machine;
    return machine ? machine : (machine = this_machine());
}

struct timespec workplace_pause(const struct workplace *workplace)
{
    return (struct timespec){0, workplace->is_remote ? REMOTE_PAUSE_NANOSECONDS : PAUSE_NANOSECONDS};
}

char *workplace_file(const struct workplace *workplace, const char *name)
{
    return text_format("%s/%s", workplace->folder, name);
}

static char *name_within(const char *parent, uint64_t job)
{
    SCOPED char *real = realpath(parent, NULL);
    return real ? text_format("%s/.mpireplay-%u-%016" PRIx64, real, getuid(), job)
                : fail_null("cannot use the folder %s: %m", parent);
}

/* Across nodes, the working folder is the one that is likely to be shared. */
char *workplace_for_other_nodes(void)
{
    return name_within(".", hash_words(getpid(), (int64_t)own_machine(), (int64_t)(seconds_now() * 1e9)));
}

char *workplace_for_job(void)
{
    struct launched facts = launcher_facts();
    uint64_t job = launcher_job();
    const char *temporary = getenv("TMPDIR");
    if (!job && facts.size > 1)
        return fail_null(
            "this launcher gives its ranks no way to find each other; give it as --launcher instead");
    return name_within(facts.local_size != facts.size ? "."
                       : temporary && *temporary      ? temporary
                                                      : "/tmp",
                       job ? job : (uint64_t)getpid());
}

void workplace_remove(void)
{
    if (created && creator == getpid())
        folder_remove(created);
    created = NULL;
}

/* NFS would show each node its own cached copy. */
static bool open_board(struct workplace *workplace, int flags)
{
    SCOPED char *path = workplace_file(workplace, "board");
    struct statfs system;
    bool is_cached = statfs(workplace->folder, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
    workplace->board = open(path, O_RDWR | O_CLOEXEC | flags | (is_cached ? O_DIRECT : 0), 0600);
    return workplace->board >= 0 || fail("cannot create %s: %m", path);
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
    if (!open_board(workplace, O_CREAT))
        return false;
    /* Not a lock that children inherit. */
    fcntl(workplace->board, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    workplace_post_notice(workplace, (struct notice){ORDER_WAIT});
    return true;
}

/* Reads the notice, and returns whether the coordinator is still there. */
static bool read_notice(struct workplace *workplace, struct notice *notice)
{
    struct flock holder = {.l_type = F_WRLCK};
    struct stat status;
    *notice = (struct notice){ORDER_WAIT};
    if (pread(workplace->board, notice, sizeof *notice, 0) < 0 || fstat(workplace->board, &status) != 0 ||
        !status.st_nlink)
        return false;
    workplace->is_remote = notice->machine && notice->machine != own_machine();
    bool is_unlocked = fcntl(workplace->board, F_GETLK, &holder) == 0 && holder.l_type == F_UNLCK;
    workplace->has_seen_lock |= !is_unlocked;
    return !is_unlocked || (workplace->is_remote && !workplace->has_seen_lock);
}

bool workplace_join(struct workplace *workplace, const char *folder)
{
    *workplace = (struct workplace){.folder = text_copy(folder)};
    for (double start = seconds_now(); seconds_now() - start < JOINING_SECONDS;
         nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL)) {
        struct stat status;
        struct notice notice;
        /* The name can be guessed, and whoever owns the folder chooses what runs. */
        if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
            !open_board(workplace, 0))
            continue;
        if (read_notice(workplace, &notice))
            return true;
        close(workplace->board);
    }
    return fail("cannot find the replay in %s; all nodes must share that folder", folder);
}

static off_t report_offset(int rank)
{
    return (off_t)(sizeof(struct notice) + (size_t)rank * sizeof(struct rank_report));
}

void workplace_post_notice(const struct workplace *workplace, struct notice notice)
{
    notice.machine = own_machine();
    file_write_at(workplace->board, &notice, sizeof notice, 0);
}

void workplace_clear_board(const struct workplace *workplace)
{
    for (int rank = 0; rank < workplace->ranks; rank++)
        workplace_report(workplace, rank, &(struct rank_report){RANK_ABSENT});
}

struct notice workplace_read_notice(struct workplace *workplace)
{
    struct notice notice;
    return read_notice(workplace, &notice) ? notice : (struct notice){ORDER_LEAVE};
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
    if (setup->trace_folder)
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

void setup_release(struct setup *setup)
{
    free(setup->library);
    free(setup->trace_folder);
    command_line_release(&setup->wrap);
    command_line_release(&setup->settings);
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
