/* Reads another tool's global definitions. They may come in any order, with any numbers. */
#include <stdlib.h>

#include "format/archive/schema.h"
#include "format/foreign/import.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "format/version.h"

/* libotf2's callbacks have many parameters that we have no use for. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define LATEST_TIME (INT64_MAX / 8)

struct location {
    struct foreign_location events;
    OTF2_LocationGroupRef process;
    bool is_thread;
};

struct group {
    uint64_t *members;
    uint32_t size;
    bool is_self, has_world_ranks;
    int *ranks; /* the members, once they have been checked */
    bool is_everyone;
};

struct comm {
    OTF2_StringRef name;
    OTF2_GroupRef group;
};

struct region_names {
    OTF2_RegionRef self;
    OTF2_StringRef name, file;
    uint32_t line;
    bool may_be_site;
};

struct reading {
    struct import *import;
    uint64_t length;
    struct map node_names, process_nodes, location_indexes, groups;
    struct group world; /* of locations */
    ARRAY(struct location) locations;
    ARRAY(struct comm) comms;
    ARRAY(struct region_names) regions;
};

const char *import_string(const struct import *import, OTF2_StringRef ref)
{
    const char *text = map_get(&import->strings, ref);
    return text ? text : "";
}

static int64_t nanoseconds(const struct import *import, uint64_t ticks)
{
    unsigned __int128 time = (unsigned __int128)ticks * 1000000000 / import->ticks_a_second;
    return (int64_t)MIN(time, LATEST_TIME);
}

int64_t import_time(const struct import *import, OTF2_TimeStamp ticks)
{
    return import->trace->start + nanoseconds(import, ticks - MIN(ticks, import->first_tick));
}

static OTF2_CallbackCode read_clock(void *context, uint64_t resolution, uint64_t offset, uint64_t length,
                                    uint64_t real_time)
{
    struct reading *reading = context;
    reading->import->ticks_a_second = resolution;
    reading->import->first_tick = offset;
    reading->import->trace->start = real_time <= INT64_MAX / 2 ? (int64_t)real_time : 0;
    reading->length = length;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_string(void *context, OTF2_StringRef self, const char *text)
{
    struct import *import = ((struct reading *)context)->import;
    map_put(&import->strings, self, *array_push(&import->trace->strings) = text_copy(text));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_node(void *context, OTF2_SystemTreeNodeRef self, OTF2_StringRef name,
                                   OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    map_put_index(&((struct reading *)context)->node_names, self, name);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_process(void *context, OTF2_LocationGroupRef self, OTF2_StringRef name,
                                      OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                      OTF2_LocationGroupRef creator)
{
    map_put_index(&((struct reading *)context)->process_nodes, self, node);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_location(void *context, OTF2_LocationRef self, OTF2_StringRef name,
                                       OTF2_LocationType type, uint64_t events, OTF2_LocationGroupRef process)
{
    struct reading *reading = context;
    if (map_get(&reading->location_indexes, self))
        return OTF2_CALLBACK_INTERRUPT;
    map_put_index(&reading->location_indexes, self, reading->locations.count);
    *array_push(&reading->locations) =
        (struct location){{self, events}, process, type == OTF2_LOCATION_TYPE_CPU_THREAD};
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_region(void *context, OTF2_RegionRef self, OTF2_StringRef name,
                                     OTF2_StringRef canonical_name, OTF2_StringRef description,
                                     OTF2_RegionRole role, OTF2_Paradigm paradigm, OTF2_RegionFlag flags,
                                     OTF2_StringRef file, uint32_t first_line, uint32_t last_line)
{
    *array_push(&((struct reading *)context)->regions) = (struct region_names){
        self, name, file, first_line, paradigm != OTF2_PARADIGM_MPI && role != OTF2_REGION_ROLE_ARTIFICIAL};
    return OTF2_CALLBACK_SUCCESS;
}

static void free_group(void *group)
{
    if (group)
        free(((struct group *)group)->members);
    free(group);
}

static OTF2_CallbackCode read_group(void *context, OTF2_GroupRef self, OTF2_StringRef name,
                                    OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                    uint32_t size, const uint64_t *members)
{
    struct reading *reading = context;
    struct group *group = &reading->world;
    if (paradigm != OTF2_PARADIGM_MPI)
        return OTF2_CALLBACK_SUCCESS;
    if (type == OTF2_GROUP_TYPE_COMM_GROUP || type == OTF2_GROUP_TYPE_COMM_SELF) {
        free_group(map_remove(&reading->groups, self));
        map_put(&reading->groups, self, group = NEW(struct group));
    } else if (type != OTF2_GROUP_TYPE_COMM_LOCATIONS || group->members) {
        return OTF2_CALLBACK_SUCCESS;
    }
    *group = (struct group){size ? memory_copy(members, size * sizeof *members) : NULL, size,
                            type == OTF2_GROUP_TYPE_COMM_SELF, flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS};
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_comm(void *context, OTF2_CommRef self, OTF2_StringRef name, OTF2_GroupRef group,
                                   OTF2_CommRef parent, OTF2_CommFlag flags)
{
    struct reading *reading = context;
    map_put_index(&reading->import->comm_indexes, self, reading->comms.count);
    *array_push(&reading->comms) = (struct comm){name, group};
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode read_intercomm(void *context, OTF2_CommRef self, OTF2_StringRef name,
                                        OTF2_GroupRef one, OTF2_GroupRef other, OTF2_CommRef common,
                                        OTF2_CommFlag flags)
{
    return read_comm(context, self, name, OTF2_UNDEFINED_GROUP, common, flags);
}

static bool read_all(struct reading *reading, const char *path)
{
    OTF2_Reader *archive = reading->import->trace->archive;
    uint64_t count, promised = 0, most = import_most_records(path);
    if (!most)
        return false;
    otf2_watch_errors();
    OTF2_GlobalDefReader *reader = OTF2_Reader_GetGlobalDefReader(archive);
    if (!otf2_check("read", path))
        return false;
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks, read_clock);
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, read_string);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(callbacks, read_node);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(callbacks, read_process);
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, read_location);
    OTF2_GlobalDefReaderCallbacks_SetRegionCallback(callbacks, read_region);
    OTF2_GlobalDefReaderCallbacks_SetGroupCallback(callbacks, read_group);
    OTF2_GlobalDefReaderCallbacks_SetCommCallback(callbacks, read_comm);
    OTF2_GlobalDefReaderCallbacks_SetInterCommCallback(callbacks, read_intercomm);
    OTF2_Reader_RegisterGlobalDefCallbacks(archive, reader, callbacks, reading);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    OTF2_Reader_GetNumberOfGlobalDefinitions(archive, &promised);
    OTF2_ErrorCode status = OTF2_Reader_ReadGlobalDefinitions(archive, reader, most, &count);
    OTF2_Reader_CloseGlobalDefReader(archive, reader);
    return (status == OTF2_SUCCESS && count >= promised && count < most && reading->import->ticks_a_second) ||
           fail("%s is damaged", path);
}

static void resolve_regions(const struct reading *reading)
{
    struct import *import = reading->import;
    array_each (names, &reading->regions)
        import->is_eztrace |= strcmp(import_string(import, names->name), "EZTrace finalize") == 0;
    array_each (names, &reading->regions) {
        const char *name = import_string(import, names->name), *file = import_string(import, names->file);
        struct foreign_region *region = NEW(struct foreign_region);
        free(map_remove(&import->regions, names->self));
        map_put(&import->regions, names->self, region);
        region->function = foreign_function_named(name);
        /* EZTrace has a region of its own around the whole run. */
        if (region->function || !names->may_be_site || (import->is_eztrace && strcmp(name, "Working") == 0))
            continue;
        const char *place = *file ? basename(file) : "region";
        if (*file && names->line)
            place = *array_push(&import->trace->strings) = text_format("%s:%u", place, names->line);
        region->as_site = (struct site){name, place, ""};
    }
}

/* EZTrace has one node, which it names after the program. */
static int resolve_node(const struct reading *reading, struct map *indexes, OTF2_LocationGroupRef process)
{
    struct import *import = reading->import;
    uint64_t node = (uint64_t)map_get_index(&reading->process_nodes, process);
    const char *name = import_string(import, (OTF2_StringRef)map_get_index(&reading->node_names, node));
    if (import->is_eztrace)
        import->program = name;
    if (!map_get(indexes, node)) {
        map_put_index(indexes, node, import->trace->nodes.count);
        *array_push(&import->trace->nodes) = import->is_eztrace ? "" : name;
    }
    return (int)map_get_index(indexes, node);
}

/* A rank is a location of MPI's, along with the other threads of its process. */
static bool resolve_ranks(struct reading *reading)
{
    struct import *import = reading->import;
    struct trace *trace = import->trace;
    struct map nodes = {0}, process_ranks = {0};
    SCOPED bool *taken = NEW_ARRAY(bool, reading->locations.count);
    trace->ranks = (int)reading->world.size;
    trace->processes = NEW_ARRAY(struct process, trace->ranks);
    import->ranks = NEW_ARRAY(struct foreign_rank, trace->ranks);
    int rank = 0;
    for (; rank < trace->ranks; rank++) {
        int64_t index = map_get_index(&reading->location_indexes, reading->world.members[rank]);
        if (index < 0 || taken[index])
            break;
        taken[index] = true;
        const struct location *location = &reading->locations.items[index];
        *array_push(&import->ranks[rank].locations) = location->events;
        map_put_index(&process_ranks, location->process, (size_t)rank);
        trace->processes[rank] = (struct process){resolve_node(reading, &nodes, location->process), 1};
    }
    array_each (location, &reading->locations) {
        int64_t owner = map_get_index(&process_ranks, location->process);
        if (owner >= 0 && location->is_thread && !taken[location - reading->locations.items])
            *array_push(&import->ranks[owner].locations) = location->events;
    }
    map_clear(&nodes, NULL);
    map_clear(&process_ranks, NULL);
    return rank == trace->ranks;
}

static bool resolve_group(struct import *import, struct group *group, const struct group **last_in)
{
    group->ranks = *array_push(&import->member_lists) = NEW_ARRAY(int, group->size);
    group->is_everyone = group->size == (uint32_t)import->trace->ranks;
    for (uint32_t i = 0; i < group->size; i++) {
        uint64_t member = group->members[i];
        if (member >= (uint64_t)import->trace->ranks || last_in[member] == group)
            return false;
        last_in[member] = group;
        group->ranks[i] = (int)member;
        group->is_everyone &= member == i;
    }
    return true;
}

static bool resolve_comms(const struct reading *reading)
{
    struct import *import = reading->import;
    SCOPED const struct group **last_in = NEW_ARRAY(const struct group *, import->trace->ranks);
    array_each (defined, &reading->comms) {
        struct foreign_comm *comm = array_push(&import->comms);
        struct group *group = map_get(&reading->groups, defined->group);
        if (!group)
            continue;
        if (!group->ranks && !resolve_group(import, group, last_in))
            return false;
        bool is_world =
            group->is_everyone && strcmp(import_string(import, defined->name), "MPI_COMM_WORLD") == 0;
        *comm = (struct foreign_comm){
            {group->ranks, (int)group->size}, group->is_self, is_world, group->has_world_ranks};
    }
    return true;
}

static bool resolve(struct reading *reading, const char *path)
{
    struct import *import = reading->import;
    if (!reading->world.size)
        return fail("%s.otf2 is an OTF2 trace with no MPI ranks", import->stem);
    import->trace->duration = nanoseconds(import, reading->length);
    resolve_regions(reading);
    return (reading->world.size <= MAX_RANKS && resolve_ranks(reading) && resolve_comms(reading)) ||
           fail("%s is damaged", path);
}

bool import_definitions(struct import *import)
{
    SCOPED char *path = text_format("%s.def", import->stem);
    struct reading reading = {import};
    bool fine = read_all(&reading, path) && resolve(&reading, path);
    map_clear(&reading.node_names, NULL);
    map_clear(&reading.process_nodes, NULL);
    map_clear(&reading.location_indexes, NULL);
    map_clear(&reading.groups, free_group);
    free(reading.world.members);
    free(reading.locations.items);
    free(reading.comms.items);
    free(reading.regions.items);
    return fine;
}
