/* The snapshots that go into an archive: the first, where the beginning is gone; and those 1, 2, 4, 8...
 * segments from the end, so that any number of last calls can be read without many more. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/archive/sealing.h"
#include "format/support/text.h"

void sealing_begin_segment(struct sealing *sealing, struct stream *stream, const struct record *segment)
{
    size_t left = sealing->segments_left;
    sealing->segments_left -= left > 0;
    /* One in the middle would have calls of other threads across it. */
    sealing->writes_snapshot = (sealing->log.lacks_beginning && !sealing->snapshots.count) ||
                               (sealing->streams.count == 1 && left && !(left & (left - 1)));
    if (!sealing->writes_snapshot)
        return;
    uint64_t events = 0;
    OTF2_EvtWriter_GetNumberOfEvents(stream->writer, &events);
    *array_push(&sealing->snapshots) =
        (struct written_snapshot){events + 1, segment->call.values[F_COUNT], sealing->steps};
}

/* Other tools would take its events for traffic. */
bool sealing_write_held(struct sealing *sealing, struct stream *stream, struct record *held)
{
    if ((size_t)held->function >= sealing->function_names.count)
        return false;
    if (sealing->writes_snapshot) {
        call_set_text(&held->call, F_SUBJECT, sealing->function_names.items[held->function]);
        schema_fold_events(&held->call);
        sealing_write_note(sealing, stream, FN_HELD, &held->call);
    }
    return true;
}

void sealing_summarise_snapshots(struct sealing *sealing)
{
    SCOPED char *lines = NULL;
    array_each (snapshot, &sealing->snapshots)
        text_append(&lines, "%" PRIu64 " %" PRId64 " %" PRId64 "\n", snapshot->event, snapshot->calls,
                    sealing->steps - snapshot->steps);
    if (!lines)
        return;
    record_list_add_property(&sealing->summary, PROPERTY_SNAPSHOTS, lines);
    SCOPED char *before = text_format("%" PRId64, MAX(1, sealing->snapshots.items->calls));
    if (sealing->log.lacks_beginning)
        record_list_add_property(&sealing->summary, PROPERTY_CALLS_BEFORE, before);
}

static bool is_before(const struct record *record, int64_t tick)
{
    return (record->kind == RECORD_IDLE ? record->idle.last_time : record->time) < tick;
}

/* A snapshot knows nothing of a call until that has returned. */
static void skip_to(struct sealing *sealing, struct stream *stream, int64_t tick)
{
    for (struct record *record;
         (record = stream->journal.record) && (record->kind == RECORD_PROPERTY || is_before(record, tick));
         journal_next(&stream->journal)) {
        if (record->kind == RECORD_PROPERTY) {
            sealing_take_record(sealing, stream, record);
        } else if (record->kind == RECORD_ENTER) {
            struct record *enter = array_push(&stream->straddling);
            *enter = (struct record){record->kind, record->function, record->time};
            call_copy(&enter->call, &record->call);
        } else if (record->kind <= RECORD_IDLE && stream->straddling.count) {
            call_release(&stream->straddling.items[--stream->straddling.count].call);
        }
    }
}

bool sealing_start_from_snapshot(struct sealing *sealing)
{
    const struct block_header *mark = &sealing->log.blocks.items->header;
    if ((size_t)mark->thread >= sealing->streams.count)
        return false;
    int64_t earliest = mark->tick, straddling = 0;
    array_each (stream, &sealing->streams) {
        skip_to(sealing, stream, mark->tick);
        earliest = stream->straddling.count ? MIN(earliest, stream->straddling.items->time) : earliest;
        straddling += (int64_t)stream->straddling.count;
    }
    struct stream *first = &sealing->streams.items[mark->thread];
    struct record *record = first->journal.record;
    if (!record || record->kind != RECORD_SEGMENT)
        return false;
    call_set(&record->call, F_COUNT, record->call.values[F_COUNT] - straddling);
    for (; (record = first->journal.record) && record->kind > RECORD_IDLE; journal_next(&first->journal)) {
        record->time = earliest;
        if (!sealing_take_record(sealing, first, record))
            return false;
    }
    for (;;) {
        struct stream *next = NULL;
        array_each (stream, &sealing->streams)
            if ((size_t)stream->depth < stream->straddling.count &&
                (!next ||
                 stream->straddling.items[stream->depth].time < next->straddling.items[next->depth].time))
                next = stream;
        if (!next)
            return true;
        if (!sealing_take_record(sealing, next, &next->straddling.items[next->depth]))
            return false;
    }
}
