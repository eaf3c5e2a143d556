/* When and where to seal. */
#include "format/archive/seal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/archive/checks.h"
#include "format/archive/schema.h"
#include "format/archive/survey.h"
#include "format/journal/record.h"
#include "format/payload/keep.h"
#include "format/payload/store.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/progress.h"
#include "format/support/text.h"
#include "format/version.h"

char *seal_side_file(const char *folder, int rank, const char *kind)
{
    return text_format("%s/" JOURNAL_FOLDER "/%d.%s", folder, rank, kind);
}

bool seal_deliver(const struct seal *seal, const char *staging, const char *name)
{
    SCOPED char *from = text_format("%s/%s", staging, name), *to = text_format("%s/%s", seal->target, name);
    if (seal->source == seal->target) {
        int descriptor = open(from, O_RDONLY | O_CLOEXEC);
        bool stored = descriptor >= 0 && fdatasync(descriptor) == 0;
        if (!stored)
            error_set("cannot write %s: %m", to);
        if (descriptor >= 0)
            close(descriptor);
        if (!stored)
            return false;
    }
    return file_move(from, to);
}

static bool is_sealed(const char *folder)
{
    size_t size;
    SCOPED char *path = text_format("%s/" ARCHIVE_ANCHOR, folder), *anchor = file_read(path, &size);
    return anchor && anchor_is_otf2(anchor, size);
}

static bool pass_over(void *context, const struct record *record)
{
    (void)context, (void)record;
    return true;
}

/* One that is damaged is simply made again. */
static bool has_summary(const struct seal *seal, int rank)
{
    SCOPED char *path = seal_side_file(seal->target, rank, SIDE_SUMMARY);
    return file_exists(path) && side_file_read(path, FORMAT_VERSION, pass_over, NULL);
}

static int lock_journals(const char *folder)
{
    SCOPED char *path = text_format("%s/" JOURNAL_FOLDER "/lock", folder);
    return file_lock(path);
}

static void remove_journals(const char *folder)
{
    SCOPED char *path = text_format("%s/" JOURNAL_FOLDER, folder);
    folder_remove(path);
}

/* Payloads are not copied: those of a run that is sealed elsewhere are read where they are, as they are. */
static bool seal_rank_and_payloads(const struct seal *seal, int rank)
{
    if (seal->source == seal->target)
        payloads_compress(seal->source, rank);
    return process_interruption() ? fail("interrupted") : seal_rank(seal, rank);
}

static bool finish(const struct seal *seal, bool keep_journals)
{
    for (int rank = 0; rank < seal->ranks; rank++) {
        if (process_interruption())
            return fail("interrupted");
        if (!has_summary(seal, rank) && !seal_rank_and_payloads(seal, rank))
            return false;
    }
    if (!seal_definitions(seal))
        return false;
    if (!keep_journals)
        remove_journals(seal->target);
    return true;
}

bool seal_finished_rank(const char *folder, int rank, int ranks)
{
    struct seal seal = {folder, folder, ranks, FORMAT_VERSION};
    if (!seal_rank(&seal, rank))
        return false;
    SCOPED char *tally = text_format("%s/" JOURNAL_FOLDER "/sealed", folder);
    if (file_tally(tally) != ranks)
        return true;
    /* Where the file system has no locks, being last is enough: commands then seal elsewhere. */
    int lock = lock_journals(folder);
    bool sealed = is_sealed(folder) || finish(&seal, false);
    if (lock >= 0)
        close(lock);
    return sealed;
}

bool seal_must_wait(const char *folder)
{
    struct journal_survey survey;
    return journals_survey(folder, SURVEY_HEADERS_ONLY, &survey) && survey.live;
}

struct teamwork {
    _Atomic int next_rank;
    _Atomic int64_t bytes_done;
};

static void help(struct seal seal, struct teamwork *team)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* it holds the lock too */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    seal.bytes_done = &team->bytes_done;
    for (int rank; (rank = team->next_rank++) < seal.ranks;)
        if (!has_summary(&seal, rank))
            seal_rank_and_payloads(&seal, rank);
    _exit(0);
}

/* Helpers seal ranks ahead of `finish`, which does whatever they leave and reports any error. Each holds a
 * pipe open for as long as it works. */
static void seal_ranks_in_parallel(const struct seal *seal, int64_t bytes)
{
    enum { GLANCE_MILLISECONDS = 100 };
    int helpers = MIN(process_core_count(), seal->ranks), ends[2];
    int unsealed = 0;
    for (int rank = 0; rank < seal->ranks; rank++)
        unsealed += !has_summary(seal, rank);
    struct teamwork *team =
        mmap(NULL, sizeof *team, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (team == MAP_FAILED)
        return;
    SCOPED pid_t *started = NEW_ARRAY(pid_t, helpers);
    if (pipe2(ends, O_CLOEXEC) == 0) {
        team->bytes_done = bytes / seal->ranks * (seal->ranks - unsealed);
        for (int helper = 0; helper < helpers; helper++)
            if ((started[helper] = fork()) == 0)
                help(*seal, team);
        close(ends[1]);
        struct progress progress = progress_begin("sealing", bytes);
        while (poll(&(struct pollfd){ends[0], POLLIN}, 1, GLANCE_MILLISECONDS) <= 0 &&
               !process_interruption())
            progress_show(&progress, team->bytes_done);
        progress_end(&progress);
        close(ends[0]);
    }
    for (int helper = 0; helper < helpers; helper++) {
        if (started[helper] > 0) {
            kill(started[helper], SIGKILL);
            waitpid(started[helper], NULL, 0);
        }
    }
    munmap(team, sizeof *team);
}

/* An archive made while journals were missing or cut short stands only until better ones are copied in. The
 * others are kept for that, and this file says how many and how large they were. */
static char *partial_mark(const char *folder)
{
    return text_format("%s/" JOURNAL_FOLDER "/partial", folder);
}

static char *partial_text(const struct journal_survey *survey)
{
    return text_format("%d %" PRId64 " %d", survey->found, survey->stored_bytes, survey->cut_short);
}

static bool is_up_to_date(const char *folder)
{
    if (!is_sealed(folder))
        return false;
    SCOPED char *path = partial_mark(folder), *before = file_read(path, NULL);
    struct journal_survey survey;
    if (!before || !journals_survey(folder, SURVEY_HEADERS_ONLY, &survey))
        return true;
    SCOPED char *now = partial_text(&survey);
    return strcmp(before, now) == 0;
}

static bool seal_in_place(const char *folder, const struct journal_survey *survey)
{
    struct seal seal = {folder, folder, survey->ranks, survey->version};
    SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder), *mark = partial_mark(folder);
    SCOPED char *before = file_read(mark, NULL), *now = partial_text(survey);
    bool is_partial = survey->found < survey->ranks || survey->cut_short || survey->any_stops_early;
    if (before && strcmp(before, now) != 0) {
        if (!file_replace(anchor, UNSEALED_ANCHOR, strlen(UNSEALED_ANCHOR)))
            return false;
        for (int rank = 0; rank < survey->ranks; rank++) {
            SCOPED char *summary = seal_side_file(folder, rank, SIDE_SUMMARY);
            unlink(summary);
        }
        unlink(mark);
    }
    if (is_partial && !file_replace(mark, now, strlen(now)))
        return false;
    seal_ranks_in_parallel(&seal, survey->bytes_to_seal);
    return finish(&seal, is_partial);
}

static char *seal_elsewhere(const char *folder, const struct journal_survey *survey, int64_t last)
{
    char *target = folder_create_temporary("mpitrace");
    if (!target)
        return NULL;
    struct seal seal = {folder, target, survey->ranks, survey->version, last};
    seal_ranks_in_parallel(&seal, survey->bytes_to_seal);
    if (finish(&seal, false))
        return target;
    folder_remove(target);
    free(target);
    return NULL;
}

static bool has_room(const char *folder, uint64_t bytes)
{
    struct statvfs disk;
    return statvfs(folder, &disk) != 0 || !disk.f_blocks || disk.f_bavail * disk.f_frsize > bytes;
}

static char *seal_journals(const char *folder, bool may_write, bool job_is_over)
{
    struct journal_survey survey;
    if (!journals_survey(folder, 0, &survey))
        return NULL;
    /* A quota shows only when a write fails. */
    if (may_write && !survey.live && (job_is_over || !survey.may_be_live) &&
        has_room(folder, survey.room_needed) && seal_in_place(folder, &survey))
        return text_copy(folder);
    return seal_elsewhere(folder, &survey, 0);
}

/* A folder from a stranger may have links, through which sealing would write elsewhere. */
static bool has_linked_part(const char *folder)
{
    static const char *const parts[] = {JOURNAL_FOLDER, ARCHIVE_NAME, PAYLOAD_FOLDER};
    for (size_t i = 0; i < LENGTH_OF(parts); i++) {
        SCOPED char *path = text_format("%s/%s", folder, parts[i]);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
            return true;
    }
    return false;
}

char *seal_if_needed(const char *folder, bool job_is_over)
{
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder), *mark = partial_mark(folder);
    if (is_sealed(folder) && !file_exists(journals))
        return text_copy(folder);
    int lock = has_linked_part(folder) ? -1 : lock_journals(folder);
    char *sealed = is_up_to_date(folder) ? NULL : seal_journals(folder, lock >= 0, job_is_over);
    /* Someone else may have finished meanwhile, or been killed before tidying up. */
    if (!sealed && is_up_to_date(folder)) {
        sealed = text_copy(folder);
        struct archive_checks checks;
        SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder);
        /* The anchor may be a stranger, and the journals all that there is. */
        if (lock >= 0 && !file_exists(mark) && checks_verify_anchor(anchor, &checks) && checks.are_present &&
            checks_verify_definitions(folder, checks.definitions))
            remove_journals(folder);
    }
    if (lock >= 0)
        close(lock);
    return sealed;
}

char *seal_end_if_needed(const char *folder, int64_t last)
{
    struct journal_survey survey;
    char *sealed = !is_up_to_date(folder) && journals_survey(folder, last, &survey)
                       ? seal_elsewhere(folder, &survey, last)
                       : NULL;
    return !sealed && is_up_to_date(folder) ? text_copy(folder) : sealed;
}

int64_t seal_pending_bytes(const char *folder)
{
    struct journal_survey survey;
    return !is_sealed(folder) && journals_survey(folder, SURVEY_HEADERS_ONLY, &survey) ? survey.stored_bytes
                                                                                       : 0;
}
