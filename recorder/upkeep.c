/* What the journals need where the disk is short, or the file system will not have them mapped. */
#include <stdlib.h>
#include <unistd.h>

#include "format/support/error.h"
#include "recorder/evidence.h"
#include "recorder/session.h"

enum { PATIENCE_MILLISECONDS = 1000, PATIENCE_NAPS = 1000, NAP_MICROSECONDS = 10 };

bool upkeep_rescue(const void *address)
{
    for (int i = 0; i < session.stream_count; i++)
        if (journal_rescue(&session.streams[i]->journal, address))
            return true;
    return false;
}

bool upkeep_is_by_plain_writes(void)
{
    for (int i = 0; i < session.stream_count; i++)
        if (session.streams[i]->journal.backing == BACKING_PLAIN)
            return true;
    return false;
}

/* A thread that has crashed may be writing for ever. */
static bool copy_window(struct stream *stream, record_list *copy)
{
    if (!lock_borrow(PATIENCE_MILLISECONDS))
        return false;
    for (int waited = 0; stream->writing && waited < PATIENCE_NAPS; waited++)
        usleep(NAP_MICROSECONDS);
    bool holds_still = !stream->writing || evidence_is_of_death();
    if (holds_still)
        journal_copy_window(&stream->journal, copy);
    lock_release();
    return holds_still;
}

void upkeep_flush(void)
{
    static record_list copy;
    for (int i = 0; i < session.stream_count; i++)
        if (session.streams[i]->journal.backing == BACKING_PLAIN && copy_window(session.streams[i], &copy))
            journal_flush(&session.streams[i]->journal, &copy);
}

static bool is_news(bool *was_seen, const char *name)
{
    if (*was_seen)
        return false;
    *was_seen = true;
    return folder_is_first_with(session.folder, name);
}

void upkeep_report(void)
{
    static bool was_plain, was_short;
    const char *shortage = session.streams[0]->journal.ring->shortage;
    if (upkeep_is_by_plain_writes() && is_news(&was_plain, "unmapped"))
        error_print(
            "the file system will not keep the journals mapped, so they are written five times a second; "
            "a rank that is killed loses its last 0.2 s");
    if (shortage && is_news(&was_short, "short"))
        error_print("rank %d drops its oldest calls to keep the newest, as others may: %s", session.rank,
                    shortage);
}
