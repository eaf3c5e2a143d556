/* Reads an archive's global definitions. Each kind comes numbered from 0, and refers only to earlier ones. */
#include <stdlib.h>

#include "format/archive/schema.h"
#include "format/archive/trace.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "format/version.h"

/* libotf2's callbacks have many parameters that we have no use for. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct reading {
    struct trace *trace;
    ARRAY(struct process) processes;
    ARRAY(struct site) lines;
};

static OTF2_CallbackCode require(bool condition)
{
    return condition ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

static const char *string(const struct reading *reading, OTF2_StringRef ref)
{
    return ref < reading->trace->strings.count ? reading->trace->strings.items[ref] : "";
}

static OTF2_CallbackCode read_clock(void *context, uint64_t resolution, uint64_t offset, uint64_t length,
                                    uint64_t real_time)
{
    struct trace *trace = ((struct reading *)context)->trace;
    trace->start = (int64_t)offset;
    trace->duration = (int64_t)length;
    return require(trace->start >= 0);
}

static OTF2_CallbackCode read_string(void *context, OTF2_StringRef self, const char *text)
{
    struct trace *trace = ((struct reading *)context)->trace;
    *array_push(&trace->strings) = text_copy(text);
    return require(self == trace->strings.count - 1);
}

static OTF2_CallbackCode read_attribute(void *context, OTF2_AttributeRef self, OTF2_StringRef name,
                                        OTF2_StringRef description, OTF2_Type type)
{
    struct reading *reading = context;
    enum field_id id = field_named(string(reading, name));
    *array_push(&reading->trace->attribute_fields) = schema_is_parameter(id) ? F_NONE : (uint8_t)id;
    return require(self == reading->trace->attribute_fields.count - 1);
}

static OTF2_CallbackCode read_parameter(void *context, OTF2_ParameterRef self, OTF2_StringRef name,
                                        OTF2_ParameterType type)
{
    struct reading *reading = context;
    *array_push(&reading->trace->parameter_fields) = (uint8_t)field_named(string(reading, name));
    return require(self == reading->trace->parameter_fields.count - 1);
}

static OTF2_CallbackCode read_node(void *context, OTF2_SystemTreeNodeRef self, OTF2_StringRef name,
                                   OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    struct reading *reading = context;
    if (self) /* the root is the machine */
        *array_push(&reading->trace->nodes) = string(reading, name);
    return require(self == reading->trace->nodes.count);
}

static OTF2_CallbackCode read_process(void *context, OTF2_LocationGroupRef self, OTF2_StringRef name,
                                      OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                      OTF2_LocationGroupRef creator)
{
    struct reading *reading = context;
    array_push(&reading->processes)->node = (int)(node - 1);
    return require(self == reading->processes.count - 1 && self < MAX_RANKS &&
                   node - 1 < reading->trace->nodes.count);
}

static OTF2_CallbackCode read_property(void *context, OTF2_LocationGroupRef rank, OTF2_StringRef name,
                                       OTF2_Type type, OTF2_AttributeValue value)
{
    struct reading *reading = context;
    if (rank < reading->processes.count && type == OTF2_TYPE_STRING)
        *array_push(&reading->processes.items[rank].properties) =
            (struct property){string(reading, name), string(reading, value.stringRef)};
    return require(rank < reading->processes.count);
}

static OTF2_CallbackCode read_thread(void *context, OTF2_LocationRef self, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events, OTF2_LocationGroupRef rank)
{
    struct reading *reading = context;
    if (rank >= reading->processes.count)
        return require(false);
    struct process *process = &reading->processes.items[rank];
    *array_push(&process->events) = events;
    int thread = process->threads++;
    return require(self == schema_location((int)rank, thread) && thread < MAX_THREADS);
}

static OTF2_CallbackCode read_checks(void *context, OTF2_LocationRef location, OTF2_StringRef name,
                                     OTF2_Type type, OTF2_AttributeValue value)
{
    struct reading *reading = context;
    if (type != OTF2_TYPE_STRING || strcmp(string(reading, name), LOCATION_CHECKS_PROPERTY) != 0)
        return require(true);
    if (map_get(&reading->trace->checks, location))
        return require(false);
    struct location_checks *checks = NEW(struct location_checks);
    checks->text = string(reading, value.stringRef);
    map_put(&reading->trace->checks, location, checks);
    return require(true);
}

static OTF2_CallbackCode read_region(void *context, OTF2_RegionRef self, OTF2_StringRef name,
                                     OTF2_StringRef canonical_name, OTF2_StringRef description,
                                     OTF2_RegionRole role, OTF2_Paradigm paradigm, OTF2_RegionFlag flags,
                                     OTF2_StringRef file, uint32_t first_line, uint32_t last_line)
{
    struct reading *reading = context;
    struct region *region = array_push(&reading->trace->regions);
    *region = (struct region){.name = string(reading, name),
                              .canonical_name = string(reading, canonical_name),
                              .description = string(reading, description)};
    if (paradigm != OTF2_PARADIGM_SAMPLING)
        region->function = function_in_version(region->name, reading->trace->version);
    if (paradigm == OTF2_PARADIGM_MPI)
        region->calls = strtoll(region->description, NULL, 10);
    return require(self == reading->trace->regions.count - 1 && region->calls >= 0 &&
                   !__builtin_add_overflow(reading->trace->calls, region->calls, &reading->trace->calls));
}

static OTF2_CallbackCode read_line(void *context, OTF2_SourceCodeLocationRef self, OTF2_StringRef file,
                                   uint32_t line)
{
    struct reading *reading = context;
    *array_push(&reading->lines) = (struct site){.file = string(reading, file), .line = (int)line};
    return require(self == reading->lines.count - 1);
}

static OTF2_CallbackCode read_site(void *context, OTF2_CallingContextRef self, OTF2_RegionRef region,
                                   OTF2_SourceCodeLocationRef line, OTF2_CallingContextRef parent)
{
    struct reading *reading = context;
    struct trace *trace = reading->trace;
    if (self != trace->sites.count || region >= trace->regions.count || line >= reading->lines.count)
        return require(false);
    struct site *site = array_push(&trace->sites);
    *site = reading->lines.items[line];
    site->function = trace->regions.items[region].canonical_name;
    site->place = trace->regions.items[region].description;
    return require(true);
}

static OTF2_CallbackCode read_group(void *context, OTF2_GroupRef self, OTF2_StringRef name,
                                    OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                    uint32_t size, const uint64_t *members)
{
    struct reading *reading = context;
    if (self != reading->trace->groups.count || size > reading->processes.count)
        return require(false);
    struct rank_group *group = array_push(&reading->trace->groups);
    *group = (struct rank_group){NEW_ARRAY(int, size), (int)size};
    SCOPED bool *seen = NEW_ARRAY(bool, reading->processes.count);
    for (uint32_t i = 0; i < size; i++) {
        if (members[i] >= reading->processes.count || seen[members[i]])
            return require(false);
        seen[members[i]] = true;
        group->members[i] = (int)members[i];
    }
    return require(true);
}

static OTF2_CallbackCode read_comm(void *context, OTF2_CommRef self, OTF2_StringRef name, OTF2_GroupRef group,
                                   OTF2_CommRef parent, OTF2_CommFlag flags)
{
    struct trace *trace = ((struct reading *)context)->trace;
    *array_push(&trace->comm_groups) = group;
    return require(self == trace->comm_groups.count - 1 && group < trace->groups.count);
}

/* Its two sides become one group. All others are defined by then. */
static OTF2_CallbackCode read_intercomm(void *context, OTF2_CommRef self, OTF2_StringRef name,
                                        OTF2_GroupRef one, OTF2_GroupRef other, OTF2_CommRef common,
                                        OTF2_CommFlag flags)
{
    struct trace *trace = ((struct reading *)context)->trace;
    if (MAX(one, other) >= trace->groups.count)
        return require(false);
    struct rank_group first = trace->groups.items[one], second = trace->groups.items[other];
    SCOPED uint64_t *members = NEW_ARRAY(uint64_t, first.size + second.size);
    for (int i = 0; i < first.size + second.size; i++)
        members[i] = (uint64_t)(i < first.size ? first.members[i] : second.members[i - first.size]);
    OTF2_GroupRef both = (OTF2_GroupRef)trace->groups.count;
    if (!first.size || !second.size ||
        read_group(context, both, name, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                   (uint32_t)(first.size + second.size), members) != OTF2_CALLBACK_SUCCESS)
        return require(false);
    trace->groups.items[both].first_side = first.size;
    return read_comm(context, self, name, both, common, flags);
}

static OTF2_GlobalDefReaderCallbacks *make_callbacks(void)
{
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks, read_clock);
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, read_string);
    OTF2_GlobalDefReaderCallbacks_SetAttributeCallback(callbacks, read_attribute);
    OTF2_GlobalDefReaderCallbacks_SetParameterCallback(callbacks, read_parameter);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(callbacks, read_node);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(callbacks, read_process);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupPropertyCallback(callbacks, read_property);
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, read_thread);
    OTF2_GlobalDefReaderCallbacks_SetLocationPropertyCallback(callbacks, read_checks);
    OTF2_GlobalDefReaderCallbacks_SetRegionCallback(callbacks, read_region);
    OTF2_GlobalDefReaderCallbacks_SetSourceCodeLocationCallback(callbacks, read_line);
    OTF2_GlobalDefReaderCallbacks_SetCallingContextCallback(callbacks, read_site);
    OTF2_GlobalDefReaderCallbacks_SetGroupCallback(callbacks, read_group);
    OTF2_GlobalDefReaderCallbacks_SetCommCallback(callbacks, read_comm);
    OTF2_GlobalDefReaderCallbacks_SetInterCommCallback(callbacks, read_intercomm);
    return callbacks;
}

static bool world_is_whole(const struct trace *trace)
{
    const struct rank_group *world = trace_comm(trace, H_COMM_WORLD);
    bool whole = world && world->size == trace->ranks && trace->ranks > 0;
    for (int rank = 0; whole && rank < trace->ranks; rank++)
        whole = world->members[rank] == rank && trace->processes[rank].threads > 0;
    return whole;
}

bool trace_read_definitions(struct trace *trace)
{
    SCOPED char *path = text_format("%s/" ARCHIVE_NAME ".def", trace->folder);
    struct reading reading = {.trace = trace};
    otf2_watch_errors();
    OTF2_GlobalDefReader *reader = OTF2_Reader_GetGlobalDefReader(trace->archive);
    if (!otf2_check("read", path))
        return false;
    OTF2_GlobalDefReaderCallbacks *callbacks = make_callbacks();
    OTF2_Reader_RegisterGlobalDefCallbacks(trace->archive, reader, callbacks, &reading);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    uint64_t count;
    OTF2_ErrorCode status = OTF2_Reader_ReadAllGlobalDefinitions(trace->archive, reader, &count);
    free(reading.lines.items);
    trace->processes = reading.processes.items;
    trace->ranks = (int)reading.processes.count;
    if (status != OTF2_SUCCESS || !world_is_whole(trace))
        return fail("%s is damaged", path);
    for (int rank = 0; rank < trace->ranks; rank++)
        for (int thread = 0; thread < trace->processes[rank].threads; thread++)
            OTF2_Reader_SelectLocation(trace->archive, schema_location(rank, thread));
    OTF2_Reader_OpenDefFiles(trace->archive);
    OTF2_Reader_OpenEvtFiles(trace->archive);
    return otf2_check("read", path);
}
