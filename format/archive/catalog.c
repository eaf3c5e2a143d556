#include "format/archive/catalog.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/archive/roster.h"
#include "format/journal/record.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "format/version.h"

enum namespace { OF_STRINGS, OF_FUNCTIONS, OF_SITES, OF_COMMS, OF_GROUPS, OF_NODES };

/* Gives the index of a key. A new key gets `count`, and the caller then adds its item. */
static uint32_t index_of(struct catalog *catalog, enum namespace space, uint64_t key, size_t count)
{
    key = hash_words(space, (int64_t)key);
    if (!map_get(&catalog->known, key))
        map_put_index(&catalog->known, key, count);
    return (uint32_t)map_get_index(&catalog->known, key);
}

OTF2_StringRef catalog_string(struct catalog *catalog, const char *text)
{
    enum { LONGEST = 200000 }; /* a definition must fit a chunk */
    uint32_t index = index_of(catalog, OF_STRINGS, hash_text(text), catalog->strings.count);
    if (index == catalog->strings.count)
        *array_push(&catalog->strings) = text_format("%.*s", LONGEST, text);
    return index;
}

void catalog_set_property(struct catalog *catalog, struct catalog_rank *rank, const char *name,
                          const char *text)
{
    struct catalog_property new = {catalog_string(catalog, name), catalog_string(catalog, text)};
    array_each (property, &rank->properties) {
        if (property->name == new.name) {
            *property = new;
            return;
        }
    }
    *array_push(&rank->properties) = new;
}

void catalog_set_number(struct catalog *catalog, struct catalog_rank *rank, const char *name, int64_t number)
{
    SCOPED char *text = text_format("%" PRId64, number);
    catalog_set_property(catalog, rank, name, text);
}

struct gathering {
    struct catalog *catalog;
    struct catalog_rank *rank;
    int64_t calls, findings;
    char *stack;
    bool stops_early, is_missing;
};

static void set_node(struct gathering *gathering, const char *host)
{
    struct catalog *catalog = gathering->catalog;
    gathering->rank->node = index_of(catalog, OF_NODES, hash_text(host), catalog->nodes.count);
    if (gathering->rank->node == catalog->nodes.count)
        *array_push(&catalog->nodes) = catalog_string(catalog, host);
}

static uint32_t site_index(struct catalog *catalog, const struct call *site)
{
    uint32_t index = index_of(catalog, OF_SITES, symbolizer_key(site), catalog->sites.count);
    if (index < catalog->sites.count)
        return index;
    struct symbol symbols[MOST_INLINED];
    int count = symbolizer_find(&catalog->symbolizer, site, symbols);
    SCOPED char *place =
        text_format("%s+0x%" PRIx64, basename(call_text(site, F_NAME)), site->values[F_OFFSET]);
    for (int i = 0; i < count; i++)
        *array_push(&catalog->sites) = (struct catalog_site){
            catalog_string(catalog, symbols[i].function ? symbols[i].function : ""),
            catalog_string(catalog, place), catalog_string(catalog, symbols[i].file ? symbols[i].file : ""),
            (uint32_t)symbols[i].line, i + 1 < count};
    return index;
}

static void add_frame(struct gathering *gathering, const struct call *frame)
{
    struct catalog *catalog = gathering->catalog;
    uint32_t index = site_index(catalog, frame);
    char **strings = catalog->strings.items;
    for (const struct catalog_site *site = &catalog->sites.items[index];; site++) {
        text_append(&gathering->stack, "%s\t%s\t%s\t%" PRIu32 "\n", strings[site->function],
                    strings[site->place], strings[site->file], site->line);
        if (!site->is_inlined)
            return;
    }
}

static bool expand_members(member_list *members, struct list runs, int ranks)
{
    for (int64_t i = 0; i + 2 < runs.length; i += 3) {
        uint64_t member = (uint64_t)runs.items[i];
        for (int64_t j = 0; j < runs.items[i + 1]; j++, member += (uint64_t)runs.items[i + 2]) {
            if (member >= (uint64_t)ranks || members->count == (size_t)ranks)
                return false;
            *array_push(members) = member;
        }
    }
    return members->count > 0;
}

uint32_t catalog_group(struct catalog *catalog, const uint64_t *members, size_t count)
{
    size_t size = count * sizeof *members;
    uint32_t index = index_of(catalog, OF_GROUPS, hash_bytes(members, size), catalog->groups.count);
    if (index == catalog->groups.count)
        *array_push(&catalog->groups) = (member_list){memory_copy(members, size), count, count};
    return index;
}

/* Where the sides of an intercommunicator disagree on the order of one, its own members know best. */
static bool take_members(struct gathering *gathering, struct catalog_comm *made, const struct call *comm,
                         bool is_new)
{
    struct catalog *catalog = gathering->catalog;
    member_list members = {0};
    uint64_t first_side = (uint64_t)comm->values[F_FIRST_SIDE], own = 0;
    bool valid =
        expand_members(&members, call_list(comm, F_WORDS), catalog->rank_count) && first_side < members.count;
    while (own < members.count && members.items[own] != (uint64_t)(gathering->rank - catalog->ranks))
        own++;
    if (valid && (is_new || own < first_side))
        made->group = catalog_group(catalog, members.items, first_side ? first_side : members.count);
    if (valid && first_side && (is_new || own >= first_side))
        made->second_group = catalog_group(catalog, members.items + first_side, members.count - first_side);
    free(members.items);
    return valid;
}

static bool add_comm(struct gathering *gathering, const struct call *comm)
{
    struct catalog *catalog = gathering->catalog;
    ref_list *own = &gathering->rank->comms;
    struct list runs = call_list(comm, F_WORDS);
    uint64_t parent = (uint64_t)comm->values[F_COMM],
             members = hash_bytes(runs.items, (size_t)runs.length * sizeof *runs.items);
    uint32_t index = index_of(catalog, OF_COMMS, (uint64_t)comm->values[F_IDENTITY], catalog->comms.count);
    bool is_new = index == catalog->comms.count;
    *array_push(own) = COMM_REF_FIRST_MADE + index;
    if (is_new)
        *array_push(&catalog->comms) = (struct catalog_comm){
            .is_inter = comm->values[F_FIRST_SIDE] > 0,
            .members = members,
            .parent = parent + 1 < own->count ? own->items[parent] : OTF2_UNDEFINED_COMM};
    struct catalog_comm *made = &catalog->comms.items[index];
    return (!is_new && made->members == members) || take_members(gathering, made, comm, is_new);
}

static void add_tally(struct gathering *gathering, const char *name, int64_t calls)
{
    struct catalog *catalog = gathering->catalog;
    uint32_t index = index_of(catalog, OF_FUNCTIONS, hash_text(name), catalog->functions.count);
    if (index == catalog->functions.count)
        *array_push(&catalog->functions) = (struct catalog_function){catalog_string(catalog, name), 0};
    *array_push(&gathering->rank->regions) = index;
    catalog->functions.items[index].calls += calls;
    *(strcmp(name, function_table[FN_FINDING].name) == 0 ? &gathering->findings : &gathering->calls) += calls;
}

static bool add_stream(struct gathering *gathering, const struct call *stream)
{
    struct list words = call_list(stream, F_WORDS);
    if (words.length != 3)
        return false;
    *array_push(&gathering->rank->events) = (uint64_t)words.items[0];
    *array_push(&gathering->rank->event_checks) = text_copy(call_text(stream, F_TEXT));
    gathering->rank->first_time = words.items[1];
    gathering->rank->last_time = words.items[2];
    return words.items[1] >= 0 && words.items[2] >= 0;
}

static bool take_record(void *context, const struct record *record)
{
    struct gathering *gathering = context;
    const struct call *call = &record->call;
    switch (record->kind) {
    case RECORD_PROPERTY:
        if (strcmp(call_text(call, F_NAME), SUMMARY_STARTED) == 0)
            return text_to_integer(call_text(call, F_TEXT), 0, INT64_MAX, &gathering->rank->started);
        if (strcmp(call_text(call, F_NAME), SUMMARY_BEGAN) == 0)
            return text_to_integer(call_text(call, F_TEXT), 0, INT64_MAX, &gathering->rank->began);
        if (strcmp(call_text(call, F_NAME), PROPERTY_ENDING) == 0) {
            gathering->stops_early = strcmp(call_text(call, F_TEXT), ENDING_INCOMPLETE) == 0;
            gathering->is_missing = strcmp(call_text(call, F_TEXT), ENDING_MISSING) == 0;
        }
        if (strcmp(call_text(call, F_NAME), PROPERTY_HOST) == 0)
            set_node(gathering, call_text(call, F_TEXT));
        else
            catalog_set_property(gathering->catalog, gathering->rank, call_text(call, F_NAME),
                                 call_text(call, F_TEXT));
        return true;
    case RECORD_SITE:
        *array_push(&gathering->rank->sites) = site_index(gathering->catalog, call);
        return true;
    case RECORD_FRAME:
        add_frame(gathering, call);
        return true;
    case RECORD_TEXT:
        *array_push(&gathering->rank->texts) = catalog_string(gathering->catalog, call_text(call, F_TEXT));
        return true;
    case RECORD_TALLY:
        add_tally(gathering, call_text(call, F_NAME), call->values[F_COUNT]);
        return true;
    case RECORD_COMM:
        return add_comm(gathering, call);
    case RECORD_STREAM:
        return add_stream(gathering, call);
    default:
        return false;
    }
}

/* A later property replaces an earlier one: the rank's own evidence, and then its parent's, know best. */
static bool gather_rank(struct catalog *catalog, const struct seal *seal, int rank, const char *host)
{
    struct gathering gathering = {.catalog = catalog, .rank = &catalog->ranks[rank]};
    gathering.rank->node = UINT32_MAX;
    *array_push(&gathering.rank->comms) = COMM_REF_WORLD;
    *array_push(&gathering.rank->comms) = COMM_REF_SELF;
    SCOPED char *summary = seal_side_file(seal->target, rank, SIDE_SUMMARY);
    SCOPED char *evidence = seal_side_file(seal->source, rank, SIDE_EVIDENCE);
    SCOPED char *ending = seal_side_file(seal->source, rank, SIDE_ENDING);
    bool read = side_file_read(summary, FORMAT_VERSION, take_record, &gathering);
    /* A crash must not be laid to whichever call the record happens to end in. A rank that has no journal may
     * have died before it began one, which only its parent can say. */
    if (read && !gathering.stops_early && !gathering.is_missing && file_exists(evidence))
        read = side_file_read(evidence, seal->version, take_record, &gathering);
    if (read && !gathering.stops_early && file_exists(ending))
        read = side_file_read(ending, seal->version, take_record, &gathering);
    if (gathering.rank->node == UINT32_MAX)
        set_node(&gathering, host ? host : "");
    catalog_set_number(catalog, gathering.rank, PROPERTY_CALLS, gathering.calls);
    if (gathering.findings)
        catalog_set_number(catalog, gathering.rank, PROPERTY_FINDINGS, gathering.findings);
    if (gathering.stack)
        catalog_set_property(catalog, gathering.rank, PROPERTY_STACK, gathering.stack);
    free(gathering.stack);
    return read;
}

/* MPI_Init waits for all ranks. So if a node was in it at quite another time than the first node, its clock
 * is off, by about the difference between the times at which they came out. */
static void align_clocks(struct catalog *catalog)
{
    SCOPED const struct catalog_rank **firsts = NEW_ARRAY(const struct catalog_rank *, catalog->nodes.count);
    const struct catalog_rank *reference = NULL;
    for (struct catalog_rank *rank = catalog->ranks; rank < catalog->ranks + catalog->rank_count; rank++) {
        if (!rank->started)
            continue;
        reference = reference ? reference : rank;
        const struct catalog_rank *first = firsts[rank->node] =
            firsts[rank->node] ? firsts[rank->node] : rank;
        if (first->began > reference->started || first->started < reference->began) {
            rank->clock_offset = reference->started - first->started;
            catalog_set_number(catalog, rank, PROPERTY_CLOCK_OFFSET, rank->clock_offset);
        }
    }
}

void catalog_find_time_span(struct catalog *catalog)
{
    for (const struct catalog_rank *rank = catalog->ranks; rank < catalog->ranks + catalog->rank_count;
         rank++) {
        if (!rank->first_time)
            continue;
        catalog->first_time =
            MIN(catalog->first_time, (uint64_t)rank->first_time + (uint64_t)rank->clock_offset);
        catalog->last_time =
            MAX(catalog->last_time, (uint64_t)rank->last_time + (uint64_t)rank->clock_offset);
    }
    catalog->first_time = MIN(catalog->first_time, catalog->last_time);
}

void catalog_begin(struct catalog *catalog, int ranks)
{
    *catalog = (struct catalog){ranks, NEW_ARRAY(struct catalog_rank, ranks), .first_time = UINT64_MAX};
    catalog_string(catalog, "");
}

bool catalog_gather(struct catalog *catalog, const struct seal *seal)
{
    catalog_begin(catalog, seal->ranks);
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, seal->source);
    symbolizer_load(&catalog->symbolizer, journals, seal->version);
    struct map roster = roster_read(journals, seal->version);
    bool read = true;
    for (int rank = 0; rank < seal->ranks && read; rank++)
        read = gather_rank(catalog, seal, rank, map_get(&roster, (uint64_t)rank));
    map_clear(&roster, free);
    if (!read)
        return false;
    align_clocks(catalog);
    catalog_find_time_span(catalog);
    return true;
}

void catalog_release(struct catalog *catalog)
{
    for (struct catalog_rank *rank = catalog->ranks; rank < catalog->ranks + catalog->rank_count; rank++) {
        free(rank->properties.items);
        free(rank->events.items);
        array_each (checks, &rank->event_checks)
            free(*checks);
        free(rank->event_checks.items);
        free(rank->regions.items);
        free(rank->comms.items);
        free(rank->sites.items);
        free(rank->texts.items);
    }
    array_each (string, &catalog->strings)
        free(*string);
    array_each (group, &catalog->groups)
        free(group->items);
    free(catalog->ranks);
    free(catalog->strings.items);
    free(catalog->functions.items);
    free(catalog->sites.items);
    free(catalog->comms.items);
    free(catalog->groups.items);
    free(catalog->nodes.items);
    map_clear(&catalog->known, NULL);
    symbolizer_release(&catalog->symbolizer);
}
