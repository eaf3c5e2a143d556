/* A segment begins with all that its calls refer to, so that the end of a long run can be read without its
 * beginning. */
#include <stdlib.h>

#include "recorder/session.h"
#include "recorder/sites.h"

enum {
    SEGMENT_BYTES = 4 << 20,
    SNAPSHOT_SHARE = 8, /* a segment is at least this many times as long as its snapshot */
};

static void add_counters(struct call *record, const struct object *comm)
{
    call_append(record, F_WORDS, comm->comm.collectives);
    for (int peer = 0; comm->comm.traffic && peer < vantage_peers(&comm->comm.vantage); peer++) {
        const struct traffic *traffic = &comm->comm.traffic[peer];
        const int64_t words[] = {peer, traffic->sent, traffic->received, traffic->sent_tags,
                                 traffic->received_tags};
        for (size_t i = 0; (traffic->sent || traffic->received) && i < LENGTH_OF(words); i++)
            call_append(record, F_WORDS, words[i]);
    }
}

static void write_object(const struct object *object, struct call *record, struct journal_writer *journal)
{
    const struct datatype *type =
        object->kind == KIND_TYPE ? type_table_get(&object_types, object->id) : NULL;
    call_reset(record, NULL);
    call_set(record, F_OBJECT_KIND, object->kind);
    call_set(record, F_ID, object->id);
    call_set(record, F_OBJECT_STATE, object->state);
    if (object->making.count)
        call_set_bytes(record, F_TEXT, object->making.items, object->making.count);
    if (type) {
        call_set(record, F_LB, type->lb);
        call_set(record, F_EXTENT, type->extent);
    }
    if (object->kind == KIND_COMM) {
        if (object_is_made(object))
            comm_write_definition(object, H_UNKNOWN, journal);
        add_counters(record, object);
    }
    session_define(journal, RECORD_OBJECT, record);
}

void segments_keep_up(struct journal_writer *journal, int64_t calls_so_far, int64_t time)
{
    uint64_t start = journal_position(journal);
    if (start < journal->next_segment)
        return;
    journal_begin_segment(journal, calls_so_far, time);
    sites_write_all(journal);
    struct call record = {0};
    object_list objects = objects_in_use();
    /* One that another thread is still making has no handle yet, and is defined when it gets one. */
    array_each (object, &objects)
        if ((*object)->next || (*object)->state & OBJECT_FREED)
            write_object(*object, &record, journal);
    free(objects.items);
    call_release(&record);
    journal->next_segment = start + MAX(SEGMENT_BYTES, SNAPSHOT_SHARE * (journal_position(journal) - start));
}
