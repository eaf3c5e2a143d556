/* Writes the catalog as OTF2 definitions, in the order that other readers expect, and then the anchor. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/catalog.h"
#include "format/archive/checks.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "format/version.h"

enum { GROUP_LOCATIONS, GROUP_WORLD, GROUP_SELF, GROUP_FIRST_MADE };

struct writing {
    struct catalog *catalog;
    OTF2_GlobalDefWriter *writer;
    size_t strings_written;
};

/* A string is defined before its first use. */
static OTF2_StringRef string(struct writing *writing, const char *text)
{
    OTF2_StringRef ref = catalog_string(writing->catalog, text);
    for (; writing->strings_written < writing->catalog->strings.count; writing->strings_written++)
        OTF2_GlobalDefWriter_WriteString(writing->writer, (OTF2_StringRef)writing->strings_written,
                                         writing->catalog->strings.items[writing->strings_written]);
    return ref;
}

static OTF2_StringRef numbered(struct writing *writing, const char *word, size_t number)
{
    SCOPED char *text = text_format("%s%zu", word, number);
    return string(writing, text);
}

static void write_fields(struct writing *writing)
{
    OTF2_StringRef empty = string(writing, "");
    for (OTF2_AttributeRef i = 0; i < EVENT_ATTRIBUTES; i++)
        OTF2_GlobalDefWriter_WriteAttribute(writing->writer, i, string(writing, event_attribute_names[i]),
                                            empty, i == ATTRIBUTE_HASH ? OTF2_TYPE_UINT64 : OTF2_TYPE_INT64);
    for (enum field_id id = F_NONE + 1; id < FIELD_COUNT; id++) {
        OTF2_StringRef name = string(writing, field_table[id].name);
        OTF2_GlobalDefWriter_WriteAttribute(writing->writer, schema_attribute(id), name, empty,
                                            schema_attribute_type(id));
        OTF2_GlobalDefWriter_WriteParameter(writing->writer, schema_parameter(id), name,
                                            field_table[id].kind == KIND_TEXT ? OTF2_PARAMETER_TYPE_STRING
                                                                              : OTF2_PARAMETER_TYPE_INT64);
    }
}

static void write_system(struct writing *writing)
{
    const struct catalog *catalog = writing->catalog;
    OTF2_GlobalDefWriter *writer = writing->writer;
    OTF2_StringRef machine = string(writing, "machine"), node = string(writing, "node");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, 0, machine, machine, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (uint32_t i = 0; i < catalog->nodes.count; i++) {
        OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, i + 1, catalog->nodes.items[i], node, 0);
        OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(writer, i + 1, OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
    }
    for (uint32_t i = 0; i < (uint32_t)catalog->rank_count; i++) {
        const struct catalog_rank *rank = &catalog->ranks[i];
        OTF2_GlobalDefWriter_WriteLocationGroup(writer, i, numbered(writing, "MPI Rank ", i),
                                                OTF2_LOCATION_GROUP_TYPE_PROCESS, rank->node + 1,
                                                OTF2_UNDEFINED_LOCATION_GROUP);
        array_each (property, &rank->properties)
            OTF2_GlobalDefWriter_WriteLocationGroupProperty(
                writer, i, property->name, OTF2_TYPE_STRING,
                (OTF2_AttributeValue){.stringRef = property->text});
        for (size_t thread = 0; thread < rank->events.count; thread++)
            OTF2_GlobalDefWriter_WriteLocation(writer, schema_location((int)i, (int)thread),
                                               numbered(writing, "Thread ", thread),
                                               OTF2_LOCATION_TYPE_CPU_THREAD, rank->events.items[thread], i);
    }
}

/* A function's description is its number of calls, which lets `info` answer without reading events. */
static void write_regions(struct writing *writing)
{
    const struct catalog *catalog = writing->catalog;
    OTF2_StringRef mpi = string(writing, "MPI");
    OTF2_RegionRef region = 0;
    array_each (used, &catalog->functions) {
        const struct function *function = function_named(catalog->strings.items[used->name]);
        bool is_note = function && function->family == FAMILY_FINDING;
        SCOPED char *calls = text_format("%" PRId64 " calls", used->calls);
        OTF2_GlobalDefWriter_WriteRegion(
            writing->writer, region++, used->name, used->name, string(writing, calls),
            function ? schema_role(function) : OTF2_REGION_ROLE_FUNCTION,
            is_note ? OTF2_PARADIGM_MEASUREMENT_SYSTEM : OTF2_PARADIGM_MPI, OTF2_REGION_FLAG_NONE, mpi, 0, 0);
    }
    for (uint32_t i = 0; i < catalog->sites.count; i++, region++) {
        const struct catalog_site *site = &catalog->sites.items[i];
        OTF2_StringRef name = site->function ? site->function : site->place;
        OTF2_GlobalDefWriter_WriteRegion(writing->writer, region, name, site->function, site->place,
                                         OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_SAMPLING,
                                         OTF2_REGION_FLAG_NONE, site->file, 0, 0);
        OTF2_GlobalDefWriter_WriteSourceCodeLocation(writing->writer, i, site->file, site->line);
        OTF2_GlobalDefWriter_WriteCallingContext(writing->writer, i, region, i,
                                                 OTF2_UNDEFINED_CALLING_CONTEXT);
    }
}

static void write_group(struct writing *writing, OTF2_GroupRef ref, OTF2_GroupType type,
                        const member_list *members)
{
    OTF2_GlobalDefWriter_WriteGroup(writing->writer, ref, string(writing, ""), type, OTF2_PARADIGM_MPI,
                                    OTF2_GROUP_FLAG_NONE, (uint32_t)members->count, members->items);
}

static void write_comms(struct writing *writing)
{
    const struct catalog *catalog = writing->catalog;
    member_list all = {0};
    for (int rank = 0; rank < catalog->rank_count; rank++)
        *array_push(&all) = schema_location(rank, 0);
    write_group(writing, GROUP_LOCATIONS, OTF2_GROUP_TYPE_COMM_LOCATIONS, &all);
    write_group(writing, GROUP_WORLD, OTF2_GROUP_TYPE_COMM_GROUP, &all);
    write_group(writing, GROUP_SELF, OTF2_GROUP_TYPE_COMM_SELF, &(member_list){0});
    free(all.items);
    for (uint32_t i = 0; i < catalog->groups.count; i++)
        write_group(writing, GROUP_FIRST_MADE + i, OTF2_GROUP_TYPE_COMM_GROUP, &catalog->groups.items[i]);

    OTF2_GlobalDefWriter_WriteComm(writing->writer, COMM_REF_WORLD, string(writing, "MPI_COMM_WORLD"),
                                   GROUP_WORLD, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
    OTF2_GlobalDefWriter_WriteComm(writing->writer, COMM_REF_SELF, string(writing, "MPI_COMM_SELF"),
                                   GROUP_SELF, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
    for (uint32_t i = 0; i < catalog->comms.count; i++) {
        const struct catalog_comm *comm = &catalog->comms.items[i];
        OTF2_StringRef name = numbered(writing, "comm", i + 1);
        if (comm->is_inter)
            OTF2_GlobalDefWriter_WriteInterComm(
                writing->writer, COMM_REF_FIRST_MADE + i, name, GROUP_FIRST_MADE + comm->group,
                GROUP_FIRST_MADE + comm->second_group, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
        else
            OTF2_GlobalDefWriter_WriteComm(writing->writer, COMM_REF_FIRST_MADE + i, name,
                                           GROUP_FIRST_MADE + comm->group, comm->parent, OTF2_COMM_FLAG_NONE);
    }
}

/* The local definitions must be closed by now. */
static bool write_checks(struct writing *writing, const char *folder)
{
    OTF2_StringRef name = string(writing, LOCATION_CHECKS_PROPERTY);
    for (int i = 0; i < writing->catalog->rank_count; i++) {
        const struct catalog_rank *rank = &writing->catalog->ranks[i];
        for (int thread = 0; thread < (int)rank->events.count; thread++) {
            SCOPED char *path = schema_location_path(folder, i, thread, "def");
            SCOPED char *text = checks_of_location(path, rank->event_checks.items[thread]);
            if (!text)
                return false;
            OTF2_GlobalDefWriter_WriteLocationProperty(
                writing->writer, schema_location(i, thread), name, OTF2_TYPE_STRING,
                (OTF2_AttributeValue){.stringRef = string(writing, text)});
        }
    }
    return true;
}

static bool write_global_definitions(struct catalog *catalog, OTF2_Archive *archive, const char *folder)
{
    struct writing writing = {catalog, OTF2_Archive_GetGlobalDefWriter(archive), 0};
    OTF2_GlobalDefWriter_WriteClockProperties(writing.writer, 1000000000, catalog->first_time,
                                              catalog->last_time - catalog->first_time + 1,
                                              catalog->first_time);
    OTF2_GlobalDefWriter_WriteParadigm(writing.writer, OTF2_PARADIGM_MPI, string(&writing, "MPI"),
                                       OTF2_PARADIGM_CLASS_PROCESS);
    write_fields(&writing);
    write_system(&writing);
    write_regions(&writing);
    write_comms(&writing);
    return write_checks(&writing, folder);
}

static void write_mapping(OTF2_DefWriter *writer, OTF2_MappingType type, const ref_list *refs)
{
    /* This is NULL where the rank's numbers are the run's already. */
    OTF2_IdMap *map = refs->count ? OTF2_IdMap_CreateFromUint32Array(refs->count, refs->items, true) : NULL;
    if (map) {
        OTF2_DefWriter_WriteMappingTable(writer, type, map);
        OTF2_IdMap_Free(map);
    }
}

static void write_local_definitions(const struct catalog *catalog, OTF2_Archive *archive)
{
    OTF2_Archive_OpenDefFiles(archive);
    for (int i = 0; i < catalog->rank_count; i++) {
        const struct catalog_rank *rank = &catalog->ranks[i];
        for (size_t thread = 0; thread < rank->events.count; thread++) {
            OTF2_DefWriter *writer = OTF2_Archive_GetDefWriter(archive, schema_location(i, (int)thread));
            write_mapping(writer, OTF2_MAPPING_STRING, &rank->texts);
            write_mapping(writer, OTF2_MAPPING_REGION, &rank->regions);
            write_mapping(writer, OTF2_MAPPING_COMM, &rank->comms);
            write_mapping(writer, OTF2_MAPPING_CALLING_CONTEXT, &rank->sites);
            OTF2_DefWriter_WriteClockOffset(writer, catalog->first_time - (uint64_t)rank->clock_offset,
                                            rank->clock_offset, 0);
            OTF2_DefWriter_WriteClockOffset(writer, catalog->last_time + 1 - (uint64_t)rank->clock_offset,
                                            rank->clock_offset, 0);
            OTF2_Archive_CloseDefWriter(archive, writer);
        }
    }
    OTF2_Archive_CloseDefFiles(archive);
}

bool catalog_write(struct catalog *catalog, OTF2_Archive *archive, const char *folder, int version)
{
    SCOPED char *text = text_format("%d", version);
    OTF2_Archive_SetCreator(archive, "mpireplay " MPIREPLAY_VERSION);
    OTF2_Archive_SetProperty(archive, ARCHIVE_VERSION_PROPERTY, text, false);
    OTF2_Archive_SetProperty(archive, ARCHIVE_CHECKS_PROPERTY, ARCHIVE_CHECKS_BLANK, false);
    write_local_definitions(catalog, archive);
    bool written = write_global_definitions(catalog, archive, folder);
    OTF2_Archive_Close(archive);
    return otf2_check("write", folder) && written && checks_fill_anchor(folder);
}

static bool write_archive(struct catalog *catalog, const struct seal *seal, const char *staging)
{
    OTF2_Archive *archive = otf2_create(staging, catalog->rank_count);
    return archive && catalog_write(catalog, archive, staging, seal->version);
}

static bool deliver(const struct catalog *catalog, const struct seal *seal, const char *staging)
{
    for (int rank = 0; rank < catalog->rank_count; rank++) {
        for (size_t thread = 0; thread < catalog->ranks[rank].events.count; thread++) {
            SCOPED char *name =
                text_format(ARCHIVE_NAME "/%" PRIu64 ".def", schema_location(rank, (int)thread));
            if (!seal_deliver(seal, staging, name))
                return false;
        }
    }
    return seal_deliver(seal, staging, ARCHIVE_NAME ".def") && seal_deliver(seal, staging, ARCHIVE_ANCHOR);
}

bool seal_definitions(const struct seal *seal)
{
    SCOPED char *staging = text_format("%s/" JOURNAL_FOLDER "/staging", seal->target);
    struct catalog catalog;
    folder_remove(staging);
    bool sealed = catalog_gather(&catalog, seal) && write_archive(&catalog, seal, staging) &&
                  deliver(&catalog, seal, staging);
    catalog_release(&catalog);
    return sealed;
}
