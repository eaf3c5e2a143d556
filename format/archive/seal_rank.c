/* One rank's journals become its event files. These refer to functions, communicators, sites and texts by
 * numbers of the rank's own, which its summary explains. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/checks.h"
#include "format/archive/properties.h"
#include "format/archive/sealing.h"
#include "format/archive/survey.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/process.h"
#include "format/support/text.h"

static OTF2_CommRef comm_ref(void *context, int64_t handle)
{
    const struct sealing *sealing = context;
    if (handle == H_COMM_WORLD || handle == H_COMM_SELF)
        return (OTF2_CommRef)(handle - H_COMM_WORLD);
    size_t slot = (size_t)handle - H_FIRST_MADE;
    return slot < sealing->comm_of.count ? sealing->comm_of.items[slot] : OTF2_UNDEFINED_COMM;
}

static OTF2_StringRef text_ref(void *context, const char *text)
{
    struct sealing *sealing = context;
    uint64_t key = hash_text(text);
    if (!map_get(&sealing->texts, key)) {
        map_put_index(&sealing->texts, key, sealing->texts.count);
        call_reset(&sealing->scratch, NULL);
        call_set_text(&sealing->scratch, F_TEXT, text);
        record_list_add(&sealing->summary, RECORD_TEXT, &sealing->scratch);
    }
    return (OTF2_StringRef)map_get_index(&sealing->texts, key);
}

static void add_attributes(struct sealing *sealing, const struct call *call)
{
    for (size_t i = 0; i < call->present_count; i++)
        if (!schema_is_parameter(call->present[i]))
            events_add_attribute(&sealing->output, call, call->present[i]);
}

static uint32_t peer_of(const struct event *event)
{
    if (event->kind == EVENT_COLLECTIVE_END && (event->peer == C_ROOT || event->peer == C_PROC_NULL))
        return event->peer == C_ROOT ? OTF2_COLLECTIVE_ROOT_SELF : OTF2_COLLECTIVE_ROOT_THIS_GROUP;
    return event->peer < 0 ? OTF2_UNDEFINED_UINT32 : (uint32_t)event->peer;
}

static void write_contents(struct sealing *sealing, OTF2_EvtWriter *writer, const struct call *call)
{
    for (size_t i = 0; call->pool.count && i < call->present_count; i++)
        if (schema_is_parameter(call->present[i]))
            events_write_parameter(&sealing->output, writer, sealing->time, call, call->present[i]);
    array_each (event, &call->events)
        events_write_traffic(&sealing->output, writer, sealing->time, event, peer_of(event));
}

static OTF2_RegionRef region_for(struct sealing *sealing, size_t function, const char *name)
{
    uint32_t *known = array_slot(&sealing->region_of, function);
    if (!*known) {
        *array_push(&sealing->regions) = (struct used_region){name, 0, strcmp(name, "MPI_Finalize") == 0};
        *known = (uint32_t)sealing->regions.count;
    }
    return *known - 1;
}

static void write_opening(struct sealing *sealing, struct stream *stream, OTF2_RegionRef region,
                          const struct call *call)
{
    add_attributes(sealing, call);
    OTF2_EvtWriter_Enter(stream->writer, sealing->output.attributes, sealing->time, region);
    write_contents(sealing, stream->writer, call);
}

/* Its region comes after those of the journal's functions, and counts no calls. */
void sealing_write_note(struct sealing *sealing, struct stream *stream, enum function_id note,
                        const struct call *fields)
{
    OTF2_RegionRef region =
        region_for(sealing, sealing->function_names.count + note, function_table[note].name);
    write_opening(sealing, stream, region, fields);
    OTF2_EvtWriter_Leave(stream->writer, NULL, ++sealing->time, region);
}

static bool write_enter(struct sealing *sealing, struct stream *stream, const struct record *record)
{
    size_t function = (size_t)record->function;
    if (function >= sealing->function_names.count || stream->depth == MAX_CALL_DEPTH)
        return false;
    OTF2_RegionRef region = stream->open[stream->depth++] =
        region_for(sealing, function, sealing->function_names.items[function]);
    sealing->regions.items[region].calls++;
    write_opening(sealing, stream, region, &record->call);
    return true;
}

static void note_start(struct sealing *sealing, int64_t began, int64_t started)
{
    SCOPED char *first = text_format("%" PRId64, began), *second = text_format("%" PRId64, started);
    record_list_add_property(&sealing->summary, SUMMARY_BEGAN, first);
    record_list_add_property(&sealing->summary, SUMMARY_STARTED, second);
    sealing->has_started = true;
}

static void write_leave(struct sealing *sealing, struct stream *stream, const struct call *results)
{
    OTF2_RegionRef region = stream->open[--stream->depth];
    if (!sealing->has_started)
        note_start(sealing, (int64_t)sealing->first_time, (int64_t)sealing->time);
    sealing->regions.items[region].calls += results->values[F_REPEATS];
    sealing->finalized |= sealing->regions.items[region].finalizes && call_returned(results);
    write_contents(sealing, stream->writer, results);
    add_attributes(sealing, results);
    OTF2_EvtWriter_Leave(stream->writer, sealing->output.attributes, sealing->time, region);
}

static void take_property(struct sealing *sealing, const struct call *property)
{
    if (strcmp(call_text(property, F_NAME), JOURNAL_FUNCTIONS) != 0) {
        record_list_add(&sealing->summary, RECORD_PROPERTY, property);
        return;
    }
    SCOPED char *names = text_copy(call_text(property, F_TEXT));
    for (char *rest = names, *name; (name = strsep(&rest, " "));)
        *array_push(&sealing->function_names) = text_copy(name);
}

/* Each segment repeats the definitions that are live, so a known one is no error. */
static bool take_comm(struct sealing *sealing, struct call *comm)
{
    uint64_t identity = (uint64_t)comm->values[F_IDENTITY],
             slot = (uint64_t)comm->values[F_ID] - H_FIRST_MADE;
    if (slot > sealing->comm_of.count + sealing->comms.count + INT16_MAX)
        return false;
    if (!map_get(&sealing->comms, identity)) {
        map_put_index(&sealing->comms, identity, COMM_REF_FIRST_MADE + sealing->comms.count);
        call_set(comm, F_COMM, comm_ref(sealing, comm->values[F_COMM]));
        record_list_add(&sealing->summary, RECORD_COMM, comm);
    }
    *array_slot(&sealing->comm_of, slot) = (OTF2_CommRef)map_get_index(&sealing->comms, identity);
    return true;
}

/* In a snapshot, one without a module has that of the one before it. */
static void take_site(struct sealing *sealing, struct call *site)
{
    if (site->values[F_NAME]) {
        free(sealing->module);
        sealing->module = text_copy(call_text(site, F_NAME));
    }
    if (site->values[F_ID] != sealing->sites + 1)
        return;
    sealing->sites++;
    call_set_text(site, F_NAME, sealing->module ? sealing->module : "");
    record_list_add(&sealing->summary, RECORD_SITE, site);
}

int64_t sealing_nanoseconds(const struct sealing *sealing, int64_t tick)
{
    return MAX(0, journal_clock_nanoseconds(&sealing->streams.items[0].journal.header.clock, tick));
}

bool sealing_take_record(struct sealing *sealing, struct stream *stream, struct record *record)
{
    struct call *call = &record->call;
    if (record->kind <= RECORD_IDLE || record->kind == RECORD_HELD) {
        /* Times rise strictly within a rank, and so carry the order between its threads. */
        sealing->time = MAX(sealing->time + 1, (OTF2_TimeStamp)sealing_nanoseconds(sealing, record->time));
        sealing->first_time = sealing->first_time ? sealing->first_time : sealing->time;
        /* It may be defined in a part of another thread's journal that is lost. */
        if ((uint64_t)call->values[F_SITE] > (uint64_t)sealing->sites)
            call_unset(call, F_SITE);
    }
    if (record->kind == RECORD_IDLE && record->idle.repeats > 0) {
        call_set(call, F_REPEATS, MIN(record->idle.repeats, INT64_C(1) << 48));
        call_set(call, F_REPEATED_FOR,
                 MAX(0, sealing_nanoseconds(sealing, record->idle.last_time) - (int64_t)sealing->time));
    }
    switch (record->kind) {
    case RECORD_ENTER:
        return write_enter(sealing, stream, record);
    case RECORD_LEAVE:
    case RECORD_IDLE:
        /* A call with long callbacks may have begun in a segment that is gone. */
        if (!stream->depth)
            return sealing->log.lacks_beginning && sealing->streams.count > 1;
        sealing->steps += record->kind == RECORD_LEAVE;
        write_leave(sealing, stream, call);
        return true;
    case RECORD_SEGMENT:
        sealing_begin_segment(sealing, stream, record);
        return true;
    case RECORD_HELD:
        return sealing_write_held(sealing, stream, record);
    case RECORD_PROPERTY:
        take_property(sealing, call);
        return true;
    case RECORD_SITE:
        take_site(sealing, call);
        return true;
    case RECORD_COMM:
        return take_comm(sealing, call);
    default:
        return true;
    }
}

static void show_progress(struct sealing *sealing, struct stream *stream)
{
    if (sealing->seal->bytes_done)
        *sealing->seal->bytes_done += stream->journal.bytes_read;
    stream->journal.bytes_read = 0;
}

static bool write_all_records(struct sealing *sealing)
{
    array_each (stream, &sealing->streams)
        if (stream->journal.file)
            journal_next(&stream->journal);
    if (sealing->log.lacks_beginning) {
        const struct journal_header *header = &sealing->streams.items[0].journal.header;
        note_start(sealing, sealing_nanoseconds(sealing, header->clock.base_tick),
                   sealing_nanoseconds(sealing, header->started));
        if (!sealing_start_from_snapshot(sealing))
            return fail("%s is damaged", sealing->log.owner->path);
    }
    for (;;) {
        struct stream *next = NULL;
        bool has_gap = false;
        array_each (stream, &sealing->streams) {
            has_gap |= !stream->journal.record && stream->journal.stops_early && !stream->journal.live;
            if (journal_is_broken(&stream->journal))
                return false;
            if (stream->journal.record &&
                (!next || stream->journal.record->time < next->journal.record->time))
                next = stream;
        }
        /* Without one thread's messages, those of the others would be paired wrongly. */
        if (!next || (has_gap && next->journal.record->kind == RECORD_ENTER))
            return true;
        if (!sealing_take_record(sealing, next, next->journal.record))
            return fail("%s is damaged", next->journal.path);
        if (next->journal.bytes_read) {
            show_progress(sealing, next);
            if (process_interruption())
                return fail("interrupted");
        }
        journal_next(&next->journal);
    }
}

/* Other tools expect every Enter to have its Leave. */
static void close_unfinished_calls(struct sealing *sealing)
{
    int64_t last_alive = sealing_nanoseconds(sealing, sealing->streams.items[0].journal.header.heartbeat);
    array_each (stream, &sealing->streams) {
        while (stream->depth) {
            sealing->time = MAX(sealing->time + 1, (OTF2_TimeStamp)last_alive);
            call_reset(&sealing->scratch, NULL);
            call_set(&sealing->scratch, F_UNFINISHED, 1);
            write_leave(sealing, stream, &sealing->scratch);
        }
    }
    SCOPED char *text = text_format("%" PRId64, MAX(last_alive, (int64_t)sealing->time));
    record_list_add_property(&sealing->summary, PROPERTY_LAST_ALIVE, text);
}

static void summarise(struct sealing *sealing)
{
    const struct journal_reader *first = &sealing->streams.items[0].journal;
    bool stops_early = sealing->log.stops_early || sealing->lacks_evidence;
    array_each (stream, &sealing->streams)
        stops_early |= stream->journal.stops_early;
    const char *ending = !first->file                  ? ENDING_MISSING
                         : stops_early && !first->live ? ENDING_INCOMPLETE
                         : sealing->finalized          ? ENDING_FINALIZED
                         : first->live                 ? ENDING_RUNNING
                                                       : ENDING_KILLED;
    record_list_add_property(&sealing->summary, PROPERTY_ENDING, ending);
    sealing_summarise_snapshots(sealing);
    array_each (region, &sealing->regions) {
        call_reset(&sealing->scratch, NULL);
        call_set_text(&sealing->scratch, F_NAME, region->name);
        call_set(&sealing->scratch, F_COUNT, region->calls);
        record_list_add(&sealing->summary, RECORD_TALLY, &sealing->scratch);
    }
    array_each (stream, &sealing->streams)
        OTF2_EvtWriter_GetNumberOfEvents(stream->writer, &stream->events);
}

/* The event files must be closed by now. */
static bool end_summary(struct sealing *sealing, int rank, const char *staging)
{
    array_each (stream, &sealing->streams) {
        SCOPED char *path =
            schema_location_path(staging, rank, (int)(stream - sealing->streams.items), "evt");
        SCOPED char *checks = checks_of_events(path);
        if (!checks)
            return false;
        call_reset(&sealing->scratch, NULL);
        call_set_text(&sealing->scratch, F_TEXT, checks);
        call_append(&sealing->scratch, F_WORDS, (int64_t)stream->events);
        call_append(&sealing->scratch, F_WORDS, (int64_t)sealing->first_time);
        call_append(&sealing->scratch, F_WORDS, (int64_t)sealing->time);
        record_list_add(&sealing->summary, RECORD_STREAM, &sealing->scratch);
    }
    record_list_add_check(&sealing->summary);
    return true;
}

/* A rank without a journal gets one empty stream. */
static bool open_journals(struct sealing *sealing, const struct seal *seal, int rank)
{
    SCOPED char *folder = text_format("%s/" JOURNAL_FOLDER, seal->source);
    for (int thread = 0; thread < MAX_THREADS; thread++) {
        SCOPED char *path = journal_path(folder, rank, thread);
        if (!file_exists(path) &&
            (!thread || thread >= sealing->streams.items->journal.settlement.company.threads))
            break;
        struct journal_reader *journal = &array_push(&sealing->streams)->journal;
        if (!journal_open(journal, path))
            return false;
        if (journal->header.rank != rank || journal->header.ranks != seal->ranks ||
            journal->header.thread != thread ||
            journal->header.run != sealing->streams.items->journal.header.run)
            return fail("%s belongs to another rank or run", path);
    }
    if (!sealing->streams.count) {
        (void)array_push(&sealing->streams);
        return true;
    }
    sealing->lacks_evidence = journal_lacks_evidence(seal->source, &sealing->streams.items[0].journal);
    if (!journal_log_open(&sealing->log, &sealing->streams.items[0].journal, seal->last))
        return false;
    array_each (stream, &sealing->streams)
        stream->journal.log = &sealing->log;
    array_each (block, &sealing->log.blocks)
        sealing->segments_left += (block->header.flags & BLOCK_MARKS_SEGMENT) != 0;
    return true;
}

/* libotf2 shares an archive only between processes that can talk, so each rank writes one of its own. */
static bool write_events(struct sealing *sealing, const struct seal *seal, int rank, const char *staging)
{
    OTF2_Archive *archive = otf2_create(staging, seal->ranks);
    if (!archive)
        return false;
    OTF2_Archive_OpenEvtFiles(archive);
    for (size_t i = 0; i < sealing->streams.count; i++)
        sealing->streams.items[i].writer = OTF2_Archive_GetEvtWriter(archive, schema_location(rank, (int)i));
    sealing->output = (struct event_output){OTF2_AttributeList_New(), comm_ref, text_ref, sealing};
    bool written = otf2_check("write", staging) && write_all_records(sealing);
    if (written) {
        close_unfinished_calls(sealing);
        summarise(sealing);
    }
    OTF2_AttributeList_Delete(sealing->output.attributes);
    OTF2_Archive_Close(archive);
    return written && otf2_check("write", staging);
}

static void release(struct sealing *sealing)
{
    array_each (stream, &sealing->streams) {
        journal_reader_close(&stream->journal);
        array_each (enter, &stream->straddling)
            call_release(&enter->call);
        free(stream->straddling.items);
    }
    journal_log_release(&sealing->log);
    free(sealing->snapshots.items);
    free(sealing->module);
    array_each (name, &sealing->function_names)
        free(*name);
    free(sealing->streams.items);
    free(sealing->summary.items);
    free(sealing->function_names.items);
    free(sealing->region_of.items);
    free(sealing->regions.items);
    free(sealing->comm_of.items);
    map_clear(&sealing->comms, NULL);
    map_clear(&sealing->texts, NULL);
    call_release(&sealing->scratch);
}

bool seal_rank(const struct seal *seal, int rank)
{
    SCOPED char *staging = seal_side_file(seal->target, rank, "staging");
    SCOPED char *summary = seal_side_file(seal->target, rank, SIDE_SUMMARY);
    SCOPED char *events = text_format("%s/" ARCHIVE_NAME, seal->target);
    struct sealing sealing = {seal};
    folder_remove(staging);
    bool sealed = open_journals(&sealing, seal, rank) && folder_create(events) && folder_create(staging) &&
                  write_events(&sealing, seal, rank, staging) && end_summary(&sealing, rank, staging);
    for (size_t i = 0; sealed && i < sealing.streams.count; i++) {
        SCOPED char *name = text_format(ARCHIVE_NAME "/%" PRIu64 ".evt", schema_location(rank, (int)i));
        sealed = seal_deliver(seal, staging, name);
    }
    sealed = sealed && file_replace(summary, sealing.summary.items, sealing.summary.count);
    folder_remove(staging);
    release(&sealing);
    return sealed;
}
