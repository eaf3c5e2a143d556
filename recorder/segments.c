/* A segment begins with all that its calls refer to, so that the end of a long run can be read without its
 * beginning. */
#include "recorder/session.h"
#include "recorder/sites.h"

static void write_held(void *journal, struct held_call held)
{
    session_define(journal, RECORD_HELD, held.call);
}

/* One that another thread is still making has no handle yet, and is defined when it gets one. */
static void write_comms(struct journal_writer *journal)
{
    array_each (slot, objects_made(KIND_COMM)) {
        const struct object *comm = *slot;
        if (comm->holders && (comm->next || comm->state & OBJECT_FREED))
            comm_write_definition(comm, H_UNKNOWN, journal);
    }
}

void segments_begin(struct journal_writer *journal, int64_t calls_so_far, int64_t time)
{
    int64_t steps = 0;
    for (int i = 0; i < session.stream_count; i++)
        steps += session.streams[i]->finished;
    journal_begin_segment(journal, calls_so_far, steps, time);
    uint64_t start = journal_position(journal);
    sites_write_all(journal);
    write_comms(journal);
    carryover_list(session.carryover, write_held, journal);
    journal_end_snapshot(journal, journal_position(journal) - start);
}
