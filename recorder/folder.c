/* Where the trace goes. Ranks agree through the file system, by hard links: making one is atomic everywhere,
 * and the file has its text from the moment that it has its name. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/folder.h"
#include "format/archive/roster.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "recorder/session.h"

enum { NAMES_TRIED = 10000 };

/* Returns the proposal of whoever came first. */
static char *propose(const char *path, const char *proposal)
{
    SCOPED char *draft = text_format("%s.%d.%d", path, session.rank, getpid());
    if (!file_exists(path)) {
        if (!file_replace(draft, proposal, strlen(proposal)))
            return NULL;
        bool linked = link(draft, path) == 0 || errno == EEXIST || fail("cannot create %s: %m", path);
        unlink(draft);
        if (!linked)
            return NULL;
    }
    return file_read(path, NULL);
}

static char *default_name(const char *name_file)
{
    SCOPED char *name = trace_folder_default_name(module_program_path());
    return propose(name_file, name);
}

enum claim { CLAIM_OURS, CLAIM_TAKEN, CLAIM_FAILED };

static enum claim claim_folder(const char *folder, const char *journals, const char *job)
{
    SCOPED char *mark = text_format("%s/job", journals);
    SCOPED char *owner = NULL;
    if (trace_folder_holds_archive(folder))
        owner = file_read(mark, NULL);
    else if (!folder_create(folder) || !folder_create(journals) || !(owner = propose(mark, job)))
        return CLAIM_FAILED;
    return owner && strcmp(owner, job) == 0 ? CLAIM_OURS : CLAIM_TAKEN;
}

/* Every rank tries, since each node may have a disk of its own. */
static void place_anchor(const char *folder)
{
    SCOPED char *path = text_format("%s/" ARCHIVE_ANCHOR, folder);
    free(propose(path, UNSEALED_ANCHOR));
}

/* An empty file fits on a full disk. Nothing is allocated, since the news may be that memory has run out. */
bool folder_is_first_with(const char *folder, const char *news)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/" JOURNAL_FOLDER "/%s", folder, news) >= (int)sizeof path)
        return true;
    int mark = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (mark < 0)
        return errno != EEXIST;
    close(mark);
    return true;
}

char *folder_join(uint64_t job, const struct journal_header *header, const record_list *preamble,
                  struct journal_writer *journal, bool *speaks)
{
    const char *chosen = getenv("MPIRECORD_DIR");
    bool is_default = !chosen || !*chosen;
    SCOPED char *job_text = text_format("%016" PRIx64, job);
    SCOPED char *name_file = text_format(".mpirecord-%s", job_text);
    SCOPED char *base = is_default ? default_name(name_file) : text_copy(chosen);
    if (!base)
        return NULL;
    for (int attempt = 1; attempt <= NAMES_TRIED; attempt++) {
        SCOPED char *folder = trace_folder_name(base, attempt);
        SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder);
        enum claim claim = claim_folder(folder, journals, job_text);
        if (claim == CLAIM_OURS)
            place_anchor(folder); /* first, since journals may fill the disk */
        if (claim == CLAIM_OURS && journal_create(journal, journals, *header, preamble)) {
            SCOPED char *tally = text_format("%s/joined", journals);
            if (is_default && file_tally(tally) == header->ranks)
                unlink(name_file);
            roster_sign(journals, header->rank);
            return realpath(folder, NULL);
        }
        /* A journal that exists already is from an earlier job with the same id. */
        if (claim == CLAIM_OURS && errno != EEXIST) {
            *speaks = folder_is_first_with(folder, "unrecorded");
            return fail_null("%s; ranks that have no journal count as lost", error_message());
        }
        if (claim == CLAIM_FAILED)
            return NULL;
    }
    return fail_null("%s and %d names beside it all hold traces", base, NAMES_TRIED);
}

void folder_remove_trace(const char *folder)
{
    trace_folder_empty(folder);
    rmdir(folder);
}
