/* Finding and opening a trace, and questions about its definitions. */
#include "format/archive/trace.h"

#include <dirent.h>
#include <endian.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>

#include "format/archive/checks.h"
#include "format/archive/pack.h"
#include "format/archive/properties.h"
#include "format/archive/schema.h"
#include "format/archive/seal.h"
#include "format/cut/cut.h"
#include "format/foreign/foreign.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "format/version.h"

static bool begins_like_anchor(const char *path)
{
    char head[64] = {0};
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail("cannot open %s: %m", path);
    size_t got = fread(head, 1, sizeof head, file);
    fclose(file);
    bool unsealed = got == sizeof head && memcmp(head, UNSEALED_ANCHOR, sizeof head) == 0;
    return unsealed || anchor_is_otf2(head, got) ||
           fail("%s is not a trace; give the " ARCHIVE_ANCHOR " of a recording, or its folder", path);
}

/* Ours, or else the only one: other tools have other names for it. */
static char *anchor_in(const char *folder)
{
    SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, folder);
    if (file_exists(anchor))
        return text_copy(anchor);
    int found = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (*entry->d_name != '.' && text_ends_with(entry->d_name, ".otf2") && !found++) {
            free(anchor);
            anchor = text_format("%s/%s", folder, entry->d_name);
        }
    }
    if (listing)
        closedir(listing);
    if (found > 1)
        return fail_null("%s holds several traces; give the .otf2 file of one", folder);
    return found ? text_copy(anchor)
                 : fail_null("%s is not a trace: it has no " ARCHIVE_ANCHOR ", nor any other .otf2 file",
                             folder);
}

/* The anchor's real path, so that links to it work. */
static char *find_anchor(const char *path)
{
    SCOPED char *anchor = file_is_folder(path) ? anchor_in(path) : text_copy(path);
    if (!anchor || !begins_like_anchor(anchor))
        return NULL;
    char *real = realpath(anchor, NULL);
    return real ? real : fail_null("cannot open %s: %m", anchor);
}

/* libotf2 believes an anchor's number of properties, which comes after its fixed part and three texts. */
static bool has_room_for_properties(const char *anchor)
{
    enum { VERSION_AT = 7, FIXED_PART = 46, IS_LITTLE_ENDIAN = 0x42 };
    size_t size, at = FIXED_PART;
    SCOPED char *bytes = file_read(anchor, &size);
    if (!bytes)
        return false;
    for (int text = 0; text < 3 && at < size; text++)
        at += strlen(bytes + at) + 1;
    uint32_t count = 0;
    if (at + sizeof count <= size && bytes[VERSION_AT] != 1)
        memcpy(&count, bytes + at, sizeof count);
    return (size > FIXED_PART && (bytes[1] == IS_LITTLE_ENDIAN ? le32toh(count) : be32toh(count)) < size) ||
           fail("%s is damaged", anchor);
}

static bool read_archive(struct trace *trace, const char *anchor)
{
    SCOPED char *text = NULL;
    int64_t version;
    if (OTF2_Reader_GetProperty(trace->archive, ARCHIVE_VERSION_PROPERTY, &text) != OTF2_SUCCESS) {
        SCOPED char *creator = NULL;
        OTF2_Reader_GetCreator(trace->archive, &creator);
        if (creator && text_starts_with(creator, "mpireplay "))
            return fail("%s is damaged", anchor);
        trace->version = FORMAT_VERSION;
        return foreign_import(trace, anchor, creator ? creator : "");
    }
    if (!text_to_integer(text, OLDEST_FORMAT_VERSION, FORMAT_VERSION, &version))
        return fail("%s has format version %s; this release reads up to version %d", anchor, text,
                    FORMAT_VERSION);
    trace->version = (int)version;
    if (!trace_read_definitions(trace))
        return false;
    /* It was packed or reduced from another tool's. */
    if (*trace_property(trace, 0, PROPERTY_LACKS)) {
        trace->tool = text_make_printable((char *)trace_property(trace, 0, PROPERTY_TOOL));
        trace->lacks = text_make_printable((char *)trace_property(trace, 0, PROPERTY_LACKS));
    }
    return true;
}

static bool open_archive(struct trace *trace, const char *path, int64_t last)
{
    if (pack_is_packed(path) && !(trace->unpacked = pack_unpack(path)))
        return false;
    SCOPED char *anchor = find_anchor(trace->unpacked ? trace->unpacked : path);
    if (!anchor)
        return false;
    SCOPED char *parent = text_copy(anchor);
    trace->folder = text_copy(dirname(parent));
    if (text_ends_with(anchor, "/" ARCHIVE_ANCHOR)) {
        SCOPED char *sealed =
            last ? seal_end_if_needed(trace->folder, last) : seal_if_needed(trace->folder, false);
        if (!sealed)
            return false;
        if (strcmp(sealed, trace->folder) != 0)
            trace->temporary = text_copy(sealed);
        free(anchor);
        anchor = text_format("%s/" ARCHIVE_ANCHOR, sealed);
    }
    struct archive_checks checks;
    if (!checks_verify_anchor(anchor, &checks) || !has_room_for_properties(anchor) ||
        (checks.are_present &&
         !checks_verify_definitions(trace->temporary ? trace->temporary : trace->folder, checks.definitions)))
        return false;
    /* libotf2 finds the other files by the anchor's name. */
    if (checks.are_present && !text_ends_with(anchor, "/" ARCHIVE_ANCHOR))
        return fail("%s must be called " ARCHIVE_ANCHOR "; rename the trace's folder instead", anchor);
    trace->has_checks = checks.are_present;
    otf2_watch_errors();
    trace->archive = OTF2_Reader_Open(anchor);
    if (trace->archive)
        OTF2_Reader_SetSerialCollectiveCallbacks(trace->archive);
    return otf2_check("read", anchor) && read_archive(trace, anchor);
}

static struct trace *open_stored(const char *path, int64_t last)
{
    struct trace *trace = NEW(struct trace);
    if (!open_archive(trace, path, last)) {
        trace_close(trace);
        return NULL;
    }
    /* Two traces may be open, each with its payloads. */
    enum { MOST_OPEN = 2048, SHARERS = 4 };
    uint64_t allowed = files_allow_open(SHARERS * (uint64_t)trace->ranks + 64);
    trace->open_files_left = (int)MIN(allowed / SHARERS, MOST_OPEN);
    for (int rank = 0; rank < trace->ranks; rank++)
        trace->calls_before += trace_calls_before(trace, rank);
    return trace;
}

struct trace *trace_open_as_stored(const char *path)
{
    return open_stored(path, 0);
}

struct trace *trace_open_end(const char *path, int64_t last)
{
    struct trace *trace = open_stored(path, last);
    if (trace && !cut_make(trace, last)) {
        trace_close(trace);
        return NULL;
    }
    return trace;
}

struct trace *trace_open(const char *path)
{
    return trace_open_end(path, 0);
}

int64_t trace_unsealed_bytes(const char *path)
{
    SCOPED char *anchor = pack_is_packed(path) ? NULL : find_anchor(path);
    return anchor ? seal_pending_bytes(dirname(anchor)) : 0;
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    cut_free(trace->cut);
    foreign_free(trace->import);
    if (trace->archive)
        OTF2_Reader_Close(trace->archive);
    if (trace->temporary)
        folder_remove(trace->temporary);
    if (trace->unpacked)
        folder_remove(trace->unpacked);
    for (int rank = 0; rank < trace->ranks; rank++) {
        free(trace->processes[rank].properties.items);
        free(trace->processes[rank].events.items);
    }
    array_each (group, &trace->groups)
        free(group->members);
    array_each (string, &trace->strings)
        free(*string);
    map_clear(&trace->checks, free);
    free(trace->folder);
    free(trace->temporary);
    free(trace->unpacked);
    free(trace->processes);
    free(trace->nodes.items);
    free(trace->regions.items);
    free(trace->sites.items);
    free(trace->groups.items);
    free(trace->comm_groups.items);
    free(trace->strings.items);
    free(trace->attribute_fields.items);
    free(trace->parameter_fields.items);
    free(trace);
}

const char *trace_property(const struct trace *trace, int rank, const char *name)
{
    array_each (property, &trace->processes[rank].properties)
        if (strcmp(property->name, name) == 0)
            return property->text;
    return "";
}

int64_t trace_number(const struct trace *trace, int rank, const char *name)
{
    int64_t number;
    return text_to_integer(trace_property(trace, rank, name), INT64_MIN, INT64_MAX, &number) ? number : 0;
}

void trace_set_number(struct trace *trace, int rank, const char *name, int64_t number)
{
    const char *text = *array_push(&trace->strings) = text_format("%" PRId64, number);
    array_each (property, &trace->processes[rank].properties) {
        if (strcmp(property->name, name) == 0) {
            property->text = text;
            return;
        }
    }
    *array_push(&trace->processes[rank].properties) = (struct property){name, text};
}

/* All ranks together stay within 64 bits. */
static int64_t plausible_count(int64_t calls)
{
    return MAX(0, MIN(calls, INT64_MAX / 4 / MAX_RANKS));
}

int64_t trace_calls_before(const struct trace *trace, int rank)
{
    return plausible_count(trace_number(trace, rank, PROPERTY_CALLS_BEFORE));
}

struct snapshot trace_find_snapshot(const struct trace *trace, int rank, int64_t calls)
{
    struct snapshot found = {0, trace_calls_before(trace, rank), -1};
    char *rest = (char *)trace_property(trace, rank, PROPERTY_SNAPSHOTS);
    for (bool is_first = true; *rest; is_first = false) {
        uint64_t event = strtoull(rest, &rest, 10);
        int64_t before = plausible_count(strtoll(rest, &rest, 10)), after = strtoll(rest, &rest, 10);
        if (!event)
            break;
        if (after >= calls || (is_first && found.calls_before))
            found = (struct snapshot){event, before, plausible_count(after)};
    }
    return found;
}

int64_t trace_last_alive(const struct trace *trace, int rank)
{
    return trace_aligned_time(trace_number(trace, rank, PROPERTY_LAST_ALIVE),
                              trace_number(trace, rank, PROPERTY_CLOCK_OFFSET));
}

bool trace_ended(const struct trace *trace, int rank, const char *ending)
{
    return strcmp(trace_property(trace, rank, PROPERTY_ENDING), ending) == 0;
}

const char *trace_any_property(const struct trace *trace, const char *name)
{
    const char *text = "";
    for (int rank = 0; rank < trace->ranks && !*text; rank++)
        text = trace_property(trace, rank, name);
    return text;
}

const struct rank_group *trace_comm(const struct trace *trace, int64_t handle)
{
    if (handle != H_COMM_WORLD && handle < H_FIRST_MADE)
        return NULL;
    size_t ref =
        handle == H_COMM_WORLD ? COMM_REF_WORLD : (size_t)(handle - H_FIRST_MADE) + COMM_REF_FIRST_MADE;
    return ref < trace->comm_groups.count ? &trace->groups.items[trace->comm_groups.items[ref]] : NULL;
}

const struct site *trace_site(const struct trace *trace, int64_t site)
{
    return site > 0 && (size_t)site <= trace->sites.count ? &trace->sites.items[site - 1] : NULL;
}
