/* A library may abort when a peer that it is copying from is killed. That is no crash of its own, and only
 * the dying rank can still tell who went first. */
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/properties.h"
#include "format/archive/seal.h"
#include "format/journal/reader.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/text.h"
#include "recorder/evidence.h"
#include "recorder/session.h"

enum {
    NEIGHBOURS = 128,           /* on each side, which covers a node in the usual layouts */
    DYING_MICROSECONDS = 30000, /* a process loses its memory before it loses its locks */
};

static bool is_gone(const char *journals, int rank)
{
    struct journal_reader journal;
    SCOPED char *path = journal_path(journals, rank, 0),
                *summary = seal_side_file(session.folder, rank, SIDE_SUMMARY);
    bool gone = journal_open(&journal, path) && !journal.live && journal.header.machine == this_machine();
    journal_reader_close(&journal);
    return gone && !file_exists(summary);
}

void neighbours_note_loss(void)
{
    usleep(DYING_MICROSECONDS);
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, session.folder);
    int rank = MAX(0, session.rank - NEIGHBOURS), end = MIN(session.size, session.rank + NEIGHBOURS);
    while (rank < end && (rank == session.rank || !is_gone(journals, rank)))
        rank++;
    /* If we ourselves seem to be gone, the file system has no locks. */
    if (rank == end || is_gone(journals, session.rank))
        return;
    SCOPED char *path = seal_side_file(session.folder, session.rank, SIDE_ENDING),
                *text = text_format("%d", rank);
    record_list records = {0};
    record_list_add_property(&records, PROPERTY_OUTLIVED, text);
    record_list_add_check(&records);
    file_replace(path, records.items, records.count);
    free(records.items);
}
