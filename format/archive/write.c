/* The calls are spooled first, since a derived trace is whole only once it has been read. Its definitions
 * then fill a catalog, as a run's summaries do in sealing, but with one numbering for all ranks. */
#include "format/archive/write.h"

#include <stdlib.h>

#include "format/archive/checks.h"
#include "format/archive/properties.h"
#include "format/archive/write_rank.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/progress.h"
#include "format/support/text.h"
#include "format/version.h"

struct rank_tally {
    int64_t calls, findings;
    int threads;
};

struct storing {
    struct trace *trace;
    struct spool *spool;
    struct catalog catalog;
    struct rank_tally *ranks;
    int64_t calls[FUNCTION_COUNT];
    OTF2_RegionRef regions[FUNCTION_COUNT];
};

static bool take_call(void *context, struct call *call)
{
    struct storing *storing = context;
    if (call->rank < 0 || call->rank >= storing->trace->ranks || call->thread < 0 ||
        call->thread >= MAX_THREADS || call->depth < 0 || call->depth >= MAX_CALL_DEPTH)
        return fail("cannot store a call of rank %d, thread %d, at depth %d", call->rank, call->thread,
                    call->depth);
    struct rank_tally *rank = &storing->ranks[call->rank];
    rank->threads = MAX(rank->threads, call->thread + 1);
    *(call->function->family == FAMILY_FINDING ? &rank->findings : &rank->calls) += call_weight(call);
    storing->calls[function_id(call->function)] += call_weight(call);
    return spool_add(storing->spool, call);
}

static void define_function(struct storing *storing, enum function_id id)
{
    struct catalog *catalog = &storing->catalog;
    if (!storing->calls[id])
        return;
    storing->regions[id] = (OTF2_RegionRef)catalog->functions.count;
    *array_push(&catalog->functions) =
        (struct catalog_function){catalog_string(catalog, function_table[id].name), storing->calls[id]};
    storing->calls[id] = 0;
}

/* Those that are called, in the order that the trace has them. */
static void define_functions(struct storing *storing)
{
    array_each (region, &storing->trace->regions)
        if (region->function)
            define_function(storing, function_id(region->function));
    for (enum function_id id = 0; id < FUNCTION_COUNT; id++)
        define_function(storing, id);
}

static void define_sites(struct catalog *catalog, const struct trace *trace)
{
    array_each (site, &trace->sites) {
        OTF2_StringRef function = catalog_string(catalog, site->function);
        OTF2_StringRef place = catalog_string(catalog, site->place);
        *array_push(&catalog->sites) =
            (struct catalog_site){function, place, catalog_string(catalog, site->file), (uint32_t)site->line};
    }
}

static uint32_t define_group(struct catalog *catalog, const struct rank_group *group, int first, int end)
{
    SCOPED uint64_t *members = NEW_ARRAY(uint64_t, end - first);
    for (int i = first; i < end; i++)
        members[i - first] = (uint64_t)group->members[i];
    return catalog_group(catalog, members, (size_t)(end - first));
}

static void define_comms(struct catalog *catalog, const struct trace *trace)
{
    for (size_t ref = COMM_REF_FIRST_MADE; ref < trace->comm_groups.count; ref++) {
        const struct rank_group *group = &trace->groups.items[trace->comm_groups.items[ref]];
        struct catalog_comm comm = {.is_inter = group->first_side > 0 && group->first_side < group->size,
                                    .parent = OTF2_UNDEFINED_COMM};
        comm.group = define_group(catalog, group, 0, comm.is_inter ? group->first_side : group->size);
        if (comm.is_inter)
            comm.second_group = define_group(catalog, group, group->first_side, group->size);
        *array_push(&catalog->comms) = comm;
    }
}

/* Those that have ranks. */
static void define_nodes(struct catalog *catalog, const struct trace *trace)
{
    SCOPED bool *used = NEW_ARRAY(bool, trace->nodes.count);
    SCOPED uint32_t *refs = NEW_ARRAY(uint32_t, trace->nodes.count);
    for (int rank = 0; rank < trace->ranks; rank++)
        used[trace->processes[rank].node] = true;
    for (size_t node = 0; node < trace->nodes.count; node++) {
        refs[node] = (uint32_t)catalog->nodes.count;
        if (used[node])
            *array_push(&catalog->nodes) = catalog_string(catalog, trace->nodes.items[node]);
    }
    for (int rank = 0; rank < trace->ranks; rank++)
        catalog->ranks[rank].node = refs[trace->processes[rank].node];
}

/* A derived trace is numbered afresh, unless it says that it has calls before it. */
static bool still_holds(const struct storing *storing, int rank, const char *property)
{
    if (strcmp(property, PROPERTY_CALLS_BEFORE) == 0 || strcmp(property, PROPERTY_REBUILT) == 0)
        return !storing->trace->derive_calls || storing->trace->calls_before;
    return strcmp(property, PROPERTY_SNAPSHOTS) != 0 &&
           (storing->ranks[rank].findings || strcmp(property, PROPERTY_FINDINGS) != 0);
}

/* Those that count calls or tell times must agree with what has been written. */
static void define_properties(struct storing *storing, int number)
{
    const struct trace *trace = storing->trace;
    const struct rank_tally *tally = &storing->ranks[number];
    struct catalog *catalog = &storing->catalog;
    struct catalog_rank *rank = &catalog->ranks[number];
    array_each (property, &trace->processes[number].properties)
        if (still_holds(storing, number, property->name))
            catalog_set_property(catalog, rank, property->name, property->text);
    catalog_set_number(catalog, rank, PROPERTY_CALLS, tally->calls);
    if (tally->findings)
        catalog_set_number(catalog, rank, PROPERTY_FINDINGS, tally->findings);
    if (trace_number(trace, number, PROPERTY_LAST_ALIVE) < rank->last_time)
        catalog_set_number(catalog, rank, PROPERTY_LAST_ALIVE, rank->last_time);
    /* A stack stays as far from the last call as it was. */
    int64_t stack_call = trace_number(trace, number, PROPERTY_STACK_CALL),
            calls = trace_number(trace, number, PROPERTY_CALLS), before = trace_calls_before(trace, number),
            last = tally->calls + (still_holds(storing, number, PROPERTY_CALLS_BEFORE) ? before : 0);
    if (stack_call > 0 && calls > 0)
        catalog_set_number(catalog, rank, PROPERTY_STACK_CALL,
                           MAX(0, last - MAX(0, calls - stack_call + before)));
}

static bool add_event_checks(struct catalog *catalog, int number, const char *folder)
{
    struct catalog_rank *rank = &catalog->ranks[number];
    for (int thread = 0; thread < (int)rank->events.count; thread++) {
        SCOPED char *path = schema_location_path(folder, number, thread, "evt");
        char *checks = checks_of_events(path);
        if (!checks)
            return false;
        *array_push(&rank->event_checks) = checks;
    }
    return true;
}

static bool write_archive(struct storing *storing, const char *folder)
{
    const struct trace *trace = storing->trace;
    struct catalog *catalog = &storing->catalog;
    define_functions(storing);
    define_sites(catalog, trace);
    define_comms(catalog, trace);
    define_nodes(catalog, trace);
    OTF2_Archive *archive = otf2_create(folder, trace->ranks);
    if (!archive)
        return false;
    OTF2_Archive_OpenEvtFiles(archive);
    bool written = true;
    struct progress progress = progress_begin("writing", trace->ranks);
    for (int rank = 0; written && rank < trace->ranks; progress_show(&progress, ++rank)) {
        int threads = MAX(1, MAX(trace->processes[rank].threads, storing->ranks[rank].threads));
        (void)array_slot(&catalog->ranks[rank].events, threads - 1);
        catalog->ranks[rank].clock_offset = trace_number(trace, rank, PROPERTY_CLOCK_OFFSET);
        written = write_rank(archive, catalog, storing->regions, storing->spool, rank) &&
                  otf2_check("write", folder) && add_event_checks(catalog, rank, folder);
        define_properties(storing, rank);
    }
    progress_end(&progress);
    OTF2_Archive_CloseEvtFiles(archive);
    catalog_find_time_span(catalog);
    if (written)
        return catalog_write(catalog, archive, folder, trace->version);
    OTF2_Archive_Close(archive);
    return false;
}

static bool deliver(const char *staging, const char *folder)
{
    static const char *const anchor_last[] = {ARCHIVE_NAME, ARCHIVE_NAME ".def", ARCHIVE_ANCHOR};
    for (size_t i = 0; i < LENGTH_OF(anchor_last); i++) {
        SCOPED char *from = text_format("%s/%s", staging, anchor_last[i]);
        SCOPED char *to = text_format("%s/%s", folder, anchor_last[i]);
        if (!file_move(from, to))
            return false;
    }
    return true;
}

bool trace_write(struct trace *trace, const char *folder)
{
    if (trace_folder_holds_archive(folder))
        return fail("%s already holds a trace", folder);
    if (!folder_create(folder))
        return false;
    SCOPED char *staging = text_format("%s/staging-XXXXXX", folder);
    if (!mkdtemp(staging))
        return fail("cannot write in %s: %m", folder);
    struct storing storing = {trace, spool_new(staging, trace->ranks),
                              .ranks = NEW_ARRAY(struct rank_tally, trace->ranks)};
    catalog_begin(&storing.catalog, trace->ranks);
    bool written = trace_read_calls(trace, take_call, &storing) && write_archive(&storing, staging) &&
                   deliver(staging, folder);
    catalog_release(&storing.catalog);
    spool_free(storing.spool);
    free(storing.ranks);
    folder_remove(staging);
    return written;
}
