/* How calls map onto OTF2, and the few habits of libotf2 that writers and readers share. */
#pragma once

#include <otf2/otf2.h>

#include "format/archive/folder.h"
#include "format/calls/call.h"

#define ARCHIVE_VERSION_PROPERTY "MPIREPLAY::FORMAT_VERSION"
#define LOCATION_CHECKS_PROPERTY "checks"

enum { EVENT_CHUNK_SIZE = OTF2_CHUNK_SIZE_MIN };

/* The attributes of message records come first, and then one for each field. */
enum { ATTRIBUTE_HASH, EVENT_ATTRIBUTES = 4 };
enum { FIRST_ATTRIBUTE_WORD = 5 }; /* they stand for an event's words from `hash` on */
_Static_assert(offsetof(struct event, hash) == offsetof(struct event, words[FIRST_ATTRIBUTE_WORD]), "");
extern const char *const event_attribute_names[EVENT_ATTRIBUTES];

static inline OTF2_AttributeRef schema_attribute(enum field_id id)
{
    return EVENT_ATTRIBUTES + id - 1;
}

static inline OTF2_ParameterRef schema_parameter(enum field_id id)
{
    return id - 1;
}

/* OTF2 has no array attributes, so lists and texts travel as parameter events. */
static inline bool schema_is_parameter(enum field_id id)
{
    return field_is_list(id) || field_table[id].kind == KIND_TEXT;
}

static inline OTF2_Type schema_attribute_type(enum field_id id)
{
    enum kind kind = field_table[id].kind;
    return kind == KIND_COMM   ? OTF2_TYPE_COMM
           : kind == KIND_SITE ? OTF2_TYPE_CALLING_CONTEXT
                               : OTF2_TYPE_INT64;
}

static inline OTF2_LocationRef schema_location(int rank, int thread)
{
    return (uint64_t)thread << 32 | (uint32_t)rank;
}

/* `extension` is "evt" or "def". To be freed. */
char *schema_location_path(const char *folder, int rank, int thread, const char *extension);

/* In an archive a communicator has one number on all ranks: these two, then those that the run made. */
enum { COMM_REF_WORLD, COMM_REF_SELF, COMM_REF_FIRST_MADE };

static inline int64_t schema_comm_handle(OTF2_CommRef ref)
{
    if (ref == OTF2_UNDEFINED_COMM)
        return H_UNKNOWN;
    return ref < COMM_REF_FIRST_MADE ? H_COMM_WORLD + (int64_t)ref
                                     : H_FIRST_MADE + (int64_t)ref - COMM_REF_FIRST_MADE;
}

/* In a snapshot, a call's events travel as its `words`. */
void schema_fold_events(struct call *call);
void schema_unfold_events(struct call *call);

OTF2_CollectiveOp schema_collective(const struct function *function);
OTF2_RegionRole schema_role(const struct function *function);

/* libotf2 prints its errors, and its writers are checked once at the end rather than at every record.
 * Between these two calls its first error is kept instead. */
void otf2_watch_errors(void);
bool otf2_check(const char *doing, const char *path);

/* Opens a new archive in `folder` for this process alone, holding one chunk in memory at a time. */
OTF2_Archive *otf2_create(const char *folder, int ranks);
