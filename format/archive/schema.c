#include "format/archive/schema.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/text.h"

const char *const event_attribute_names[EVENT_ATTRIBUTES] = {"payload_hash", "input_low", "input_high",
                                                             "buffer_changed"};

char *schema_location_path(const char *folder, int rank, int thread, const char *extension)
{
    return text_format("%s/" ARCHIVE_NAME "/%" PRIu64 ".%s", folder, schema_location(rank, thread),
                       extension);
}

enum { WORDS_AN_EVENT = 1 + LENGTH_OF((struct event){0}.words) };

void schema_fold_events(struct call *call)
{
    array_each (event, &call->events) {
        event->comm = H_NULL;
        call_append(call, F_WORDS, event->kind);
        for (size_t i = 0; i < LENGTH_OF(event->words); i++)
            call_append(call, F_WORDS, event->words[i]);
    }
    call->events.count = 0;
}

void schema_unfold_events(struct call *call)
{
    struct list words = call_list(call, F_WORDS);
    for (int64_t at = 0; at + WORDS_AN_EVENT <= words.length; at += WORDS_AN_EVENT)
        if (words.items[at] > EVENT_NONE && words.items[at] < EVENT_KINDS)
            memcpy(call_add_event(call, (enum event_kind)words.items[at], H_NULL)->words,
                   words.items + at + 1, (WORDS_AN_EVENT - 1) * sizeof(int64_t));
    call_unset(call, F_WORDS);
}

OTF2_CollectiveOp schema_collective(const struct function *function)
{
    bool v = function->forms & FORM_V, w = function->forms & FORM_W;
    switch (function->family) {
    case FAMILY_BARRIER:
        return OTF2_COLLECTIVE_OP_BARRIER;
    case FAMILY_BCAST:
        return OTF2_COLLECTIVE_OP_BCAST;
    case FAMILY_GATHER:
        return v ? OTF2_COLLECTIVE_OP_GATHERV : OTF2_COLLECTIVE_OP_GATHER;
    case FAMILY_SCATTER:
        return v ? OTF2_COLLECTIVE_OP_SCATTERV : OTF2_COLLECTIVE_OP_SCATTER;
    case FAMILY_ALLGATHER:
        return v ? OTF2_COLLECTIVE_OP_ALLGATHERV : OTF2_COLLECTIVE_OP_ALLGATHER;
    case FAMILY_ALLTOALL:
        return w   ? OTF2_COLLECTIVE_OP_ALLTOALLW
               : v ? OTF2_COLLECTIVE_OP_ALLTOALLV
                   : OTF2_COLLECTIVE_OP_ALLTOALL;
    case FAMILY_REDUCE:
        return OTF2_COLLECTIVE_OP_REDUCE;
    case FAMILY_ALLREDUCE:
        return OTF2_COLLECTIVE_OP_ALLREDUCE;
    case FAMILY_REDUCE_SCATTER:
        return v ? OTF2_COLLECTIVE_OP_REDUCE_SCATTER : OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK;
    case FAMILY_SCAN:
        return OTF2_COLLECTIVE_OP_SCAN;
    case FAMILY_EXSCAN:
        return OTF2_COLLECTIVE_OP_EXSCAN;
    default:
        return OTF2_COLLECTIVE_OP_CREATE_HANDLE;
    }
}

OTF2_RegionRole schema_role(const struct function *function)
{
    switch (function->family) {
    case FAMILY_BARRIER:
        return OTF2_REGION_ROLE_BARRIER;
    case FAMILY_BCAST:
    case FAMILY_SCATTER:
        return OTF2_REGION_ROLE_COLL_ONE2ALL;
    case FAMILY_GATHER:
    case FAMILY_REDUCE:
        return OTF2_REGION_ROLE_COLL_ALL2ONE;
    case FAMILY_ALLGATHER:
    case FAMILY_ALLTOALL:
    case FAMILY_ALLREDUCE:
    case FAMILY_REDUCE_SCATTER:
        return OTF2_REGION_ROLE_COLL_ALL2ALL;
    case FAMILY_READ:
    case FAMILY_WRITE:
        return OTF2_REGION_ROLE_FILE_IO;
    case FAMILY_FINDING:
        return OTF2_REGION_ROLE_ARTIFICIAL;
    default:
        if (family_is_one_sided(function->family))
            return OTF2_REGION_ROLE_RMA;
        if (family_is_collective(function->family))
            return OTF2_REGION_ROLE_COLL_OTHER;
        return family_is_point_to_point(function->family) ? OTF2_REGION_ROLE_POINT2POINT
                                                          : OTF2_REGION_ROLE_FUNCTION;
    }
}

static _Thread_local OTF2_ErrorCode first_error;

static OTF2_ErrorCode keep_error(void *context, const char *file, uint64_t line, const char *function,
                                 OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)context, (void)file, (void)line, (void)format, (void)arguments;
    if (first_error == OTF2_SUCCESS && code > OTF2_SUCCESS)
        first_error = code;
    /* libotf2 3.0 frees its buffer when a write fails, and then uses it again. So only we get to know. */
    return function && strcmp(function, "otf2_file_posix_write") == 0 ? OTF2_SUCCESS : code;
}

void otf2_watch_errors(void)
{
    first_error = OTF2_SUCCESS;
    OTF2_Error_RegisterCallback(keep_error, NULL);
}

bool otf2_check(const char *doing, const char *path)
{
    return first_error == OTF2_SUCCESS ||
           fail("cannot %s %s: %s", doing, path, OTF2_Error_GetDescription(first_error));
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                                   bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

/* Refusing a second chunk makes libotf2 flush the first, where it would otherwise gather 128 MiB. */
static void *allocate_only_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                                 uint64_t size)
{
    (void)context, (void)type, (void)location;
    return *chunk ? NULL : (*chunk = malloc(size));
}

static void free_only_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                            bool final)
{
    (void)context, (void)type, (void)location, (void) final;
    free(*chunk);
    *chunk = NULL;
}

OTF2_Archive *otf2_create(const char *folder, int ranks)
{
    static const OTF2_FlushCallbacks flush = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {allocate_only_chunk, free_only_chunk};
    /* A reader holds an event chunk for every rank. A definition chunk must fit the list of all ranks. */
    uint64_t definition_chunk = MIN(OTF2_CHUNK_SIZE_MAX, MAX(4 * OTF2_CHUNK_SIZE_MIN, 16 * (uint64_t)ranks));
    otf2_watch_errors();
    OTF2_Archive *archive = OTF2_Archive_Open(folder, ARCHIVE_NAME, OTF2_FILEMODE_WRITE, EVENT_CHUNK_SIZE,
                                              definition_chunk, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (archive) {
        OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL);
        OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
        OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    }
    if (otf2_check("write", folder) && archive)
        return archive;
    OTF2_Archive_Close(archive);
    return NULL;
}
