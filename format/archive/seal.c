/* When and where to seal. */
#include "format/archive/seal.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "format/archive/schema.h"
#include "format/journal/journal.h"
#include "format/payload/keep.h"
#include "format/payload/store.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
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

static bool has_summary(const struct seal *seal, int rank)
{
    SCOPED char *path = seal_side_file(seal->target, rank, SIDE_SUMMARY);
    return file_exists(path);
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

struct survey {
    int ranks, version, found;
    bool live, may_be_live;
};

/* Some cluster file systems keep locks within each node, and show another node's mapped writes only late.
 * That node's clock may be behind, and the file's time is by another. */
static bool beat_lately_elsewhere(const struct journal_header *header, const char *path)
{
    enum { LATELY_SECONDS = 300 };
    struct stat file;
    int64_t last_beat = journal_clock_nanoseconds(&header->clock, header->heartbeat) / 1000000000;
    if (stat(path, &file) == 0)
        last_beat = MAX(last_beat, file.st_mtime);
    return header->machine != this_machine() && time(NULL) - last_beat < LATELY_SECONDS;
}

static bool survey_journals(const char *folder, struct survey *survey)
{
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder);
    DIR *listing = opendir(journals);
    if (!listing)
        return fail("%s is not sealed, and its journals cannot be read: %m", folder);
    bool readable = true;
    for (struct dirent *entry; readable && (entry = readdir(listing));) {
        if (!text_ends_with(entry->d_name, ".0.journal"))
            continue;
        SCOPED char *path = text_format("%s/%s", journals, entry->d_name);
        struct journal_reader journal;
        readable = journal_open(&journal, path) && (!survey->ranks || survey->ranks == journal.header.ranks ||
                                                    fail("%s is from another run", path));
        survey->ranks = journal.header.ranks;
        survey->version = journal.header.version;
        survey->live |= journal.live;
        survey->may_be_live |= beat_lately_elsewhere(&journal.header, path);
        survey->found++;
        journal_reader_close(&journal);
    }
    closedir(listing);
    return readable && (survey->found || fail("%s is empty: the job ended inside MPI_Init", folder));
}

bool seal_must_wait(const char *folder)
{
    struct survey survey = {0};
    return survey_journals(folder, &survey) && survey.live;
}

/* Helpers seal ranks ahead of `finish`, which does whatever they leave and reports any error. */
static void seal_ranks_in_parallel(const struct seal *seal)
{
    int helpers = (int)MIN(sysconf(_SC_NPROCESSORS_ONLN), MIN(seal->ranks, 64));
    pid_t started[64];
    for (int helper = 0; helper < helpers; helper++) {
        started[helper] = fork();
        if (started[helper] != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* it holds the lock too */
        signal(SIGINT, SIG_DFL);
        for (int rank = helper; rank < seal->ranks; rank += helpers)
            if (!has_summary(seal, rank))
                seal_rank_and_payloads(seal, rank);
        _exit(0);
    }
    for (int helper = 0; helper < helpers; helper++)
        if (started[helper] > 0)
            waitpid(started[helper], NULL, 0);
}

/* An archive made while journals were missing stands only until more are copied in from other nodes. The
 * others are kept for that, and this file says how many they were. */
static char *partial_mark(const char *folder)
{
    return text_format("%s/" JOURNAL_FOLDER "/partial", folder);
}

static bool is_up_to_date(const char *folder)
{
    if (!is_sealed(folder))
        return false;
    SCOPED char *path = partial_mark(folder), *count = file_read(path, NULL);
    struct survey survey = {0};
    return !count || !survey_journals(folder, &survey) || survey.found == strtol(count, NULL, 10);
}

static bool seal_in_place(const char *folder, const struct survey *survey)
{
    struct seal seal = {folder, folder, survey->ranks, survey->version};
    SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder), *mark = partial_mark(folder);
    SCOPED char *count = text_format("%d", survey->found);
    bool is_partial = survey->found < survey->ranks;
    if (file_exists(mark)) {
        if (!file_replace(anchor, UNSEALED_ANCHOR, strlen(UNSEALED_ANCHOR)))
            return false;
        for (int rank = 0; rank < survey->ranks; rank++) {
            SCOPED char *summary = seal_side_file(folder, rank, SIDE_SUMMARY);
            unlink(summary);
        }
        unlink(mark);
    }
    if (is_partial && !file_replace(mark, count, strlen(count)))
        return false;
    seal_ranks_in_parallel(&seal);
    return finish(&seal, is_partial);
}

static char *seal_journals(const char *folder, bool may_write, bool job_is_over)
{
    struct survey survey = {0};
    if (!survey_journals(folder, &survey))
        return NULL;
    if (may_write && !survey.live && (job_is_over || !survey.may_be_live))
        return seal_in_place(folder, &survey) ? text_copy(folder) : NULL;
    char *target = folder_create_temporary("mpitrace");
    if (!target)
        return NULL;
    struct seal seal = {folder, target, survey.ranks, survey.version};
    seal_ranks_in_parallel(&seal);
    if (finish(&seal, false))
        return target;
    folder_remove(target);
    free(target);
    return NULL;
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
        if (lock >= 0 && !file_exists(mark))
            remove_journals(folder);
    }
    if (lock >= 0)
        close(lock);
    return sealed;
}
