/* Where the trace goes. Ranks agree through the file system, by symbolic links: making one is atomic
 * everywhere, and it carries a text from the moment that it exists. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/folder.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "recorder/session.h"

enum { NAMES_TRIED = 10000 };

static char *read_link(const char *path)
{
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);
    return length < 0 ? NULL : text_format("%.*s", (int)length, text);
}

/* Returns the proposal of whoever came first. */
static char *propose(const char *path, const char *proposal)
{
    char *agreed = symlink(proposal, path) == 0 || errno == EEXIST ? read_link(path) : NULL;
    return agreed ? agreed : fail_null("cannot create %s: %m", path);
}

static char *default_name(const char *name_link)
{
    SCOPED char *name = trace_folder_default_name(module_program_path());
    return propose(name_link, name);
}

enum claim { CLAIM_OURS, CLAIM_TAKEN, CLAIM_FAILED };

static enum claim claim_folder(const char *folder, const char *journals, const char *job)
{
    SCOPED char *link = text_format("%s/job", journals);
    SCOPED char *owner = NULL;
    if (trace_folder_holds_archive(folder))
        owner = read_link(link);
    else if (!folder_create(journals) || !(owner = propose(link, job)))
        return CLAIM_FAILED;
    return owner && strcmp(owner, job) == 0 ? CLAIM_OURS : CLAIM_TAKEN;
}

/* Every rank tries, since each node may have a disk of its own. */
static void place_anchor(const char *folder)
{
    SCOPED char *path = text_format("%s/" ARCHIVE_ANCHOR, folder);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
        file_write_at(descriptor, UNSEALED_ANCHOR, strlen(UNSEALED_ANCHOR), 0);
        close(descriptor);
    }
}

char *folder_join(uint64_t job, int rank, int ranks, const struct journal_clock *clock,
                  struct journal_writer *journal)
{
    const char *chosen = getenv("MPIRECORD_DIR");
    bool is_default = !chosen || !*chosen;
    SCOPED char *job_text = text_format("%016" PRIx64, job);
    SCOPED char *name_link = text_format(".mpirecord-%s", job_text);
    SCOPED char *base = is_default ? default_name(name_link) : text_copy(chosen);
    if (!base)
        return NULL;
    for (int attempt = 1; attempt <= NAMES_TRIED; attempt++) {
        SCOPED char *folder = trace_folder_name(base, attempt);
        SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder);
        enum claim claim = claim_folder(folder, journals, job_text);
        if (claim == CLAIM_OURS && journal_create(journal, journals, rank, ranks, 0, clock)) {
            SCOPED char *tally = text_format("%s/joined", journals);
            if (is_default && file_tally(tally) == ranks)
                unlink(name_link);
            place_anchor(folder);
            return realpath(folder, NULL);
        }
        /* A journal that exists already is from an earlier job with the same id. */
        if (claim == CLAIM_FAILED || (claim == CLAIM_OURS && errno != EEXIST))
            return NULL;
    }
    return fail_null("%s and %d names beside it all hold traces", base, NAMES_TRIED);
}

void folder_remove_trace(const char *folder)
{
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder);
    SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder);
    folder_remove(journals);
    unlink(anchor);
    rmdir(folder);
}
