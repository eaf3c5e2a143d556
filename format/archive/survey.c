#include "format/archive/survey.h"

#include <dirent.h>
#include <sys/stat.h>
#include <time.h>

#include "format/archive/seal.h"
#include "format/journal/reader.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/text.h"

/* Some cluster file systems keep locks within each node, and show another node's mapped writes only late.
 * That node's clock may be behind, and the file's time is by another. */
static bool beat_lately_elsewhere(const struct journal_header *header, const struct stat *file)
{
    enum { LATELY_SECONDS = 300 };
    int64_t last_beat = journal_clock_nanoseconds(&header->clock, header->heartbeat) / 1000000000;
    return header->machine != this_machine() && time(NULL) - MAX(last_beat, file->st_mtime) < LATELY_SECONDS;
}

/* Only marks count calls, so those after the last are taken to be as short as any. */
static uint64_t most_steps(const struct journal_log *log)
{
    uint64_t counted = 0, uncounted_bytes = 0;
    array_each (block, &log->blocks) {
        uncounted_bytes += block->header.size;
        if (block->header.flags & BLOCK_MARKS_SEGMENT) {
            counted = (uint64_t)block->header.steps - (uint64_t)log->blocks.items->header.steps;
            uncounted_bytes = 0;
        }
    }
    return counted + uncounted_bytes / AGAIN_HEAD_SIZE / 2;
}

static bool take_journal(struct journal_survey *survey, const struct journal_reader *journal, int64_t last)
{
    struct stat file = {0};
    fstat(journal->descriptor, &file);
    survey->found++;
    survey->run = journal->header.run;
    survey->ranks = journal->header.ranks;
    survey->version = journal->header.version;
    survey->live |= journal->live;
    survey->may_be_live |= beat_lately_elsewhere(&journal->header, &file);
    survey->stored_bytes += file.st_size - JOURNAL_PREAMBLE_OFFSET;
    if (last == SURVEY_HEADERS_ONLY)
        return true;
    struct journal_log log;
    bool opened = journal_log_open(&log, journal, last);
    survey->bytes_to_seal += (int64_t)(log.bytes + journal->header.preamble_size);
    survey->room_needed += seal_room_needed(log.bytes, most_steps(&log));
    survey->any_stops_early |= log.stops_early;
    journal_log_release(&log);
    return opened;
}

bool journal_lacks_evidence(const char *folder, const struct journal_reader *first)
{
    SCOPED char *path = seal_side_file(folder, first->header.rank, SIDE_EVIDENCE);
    return first->settlement.company.left_evidence && !file_exists(path);
}

/* Nothing tells which of the two is the stranger. */
static bool is_of_same_run(const struct journal_survey *survey, const struct journal_reader *journal,
                           const char *other)
{
    const struct journal_header *header = &journal->header;
    return !other ||
           (survey->ranks == header->ranks && survey->run == header->run &&
            survey->version == header->version) ||
           fail("%s and %s are from different runs", journal->path, other);
}

bool journals_survey(const char *folder, int64_t last, struct journal_survey *survey)
{
    *survey = (struct journal_survey){0};
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder);
    DIR *listing = opendir(journals);
    if (!listing)
        return fail("%s is not sealed, and its journals cannot be read: %m", folder);
    bool readable = true;
    SCOPED char *first = NULL;
    for (struct dirent *entry; readable && (entry = readdir(listing));) {
        if (!text_ends_with(entry->d_name, ".0.journal"))
            continue;
        SCOPED char *path = text_format("%s/%s", journals, entry->d_name);
        struct journal_reader journal;
        readable = journal_open(&journal, path) && is_of_same_run(survey, &journal, first) &&
                   take_journal(survey, &journal, last);
        survey->cut_short += readable && (journal.stops_early || journal_lacks_evidence(folder, &journal));
        first = first ? first : text_copy(path);
        journal_reader_close(&journal);
    }
    closedir(listing);
    return readable && (survey->found || fail("%s is empty: the job ended inside MPI_Init", folder));
}
