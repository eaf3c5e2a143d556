/* Takes another tool's archive through the stages of an import, and says what came of it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/archive/properties.h"
#include "format/foreign/import.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"

/* Past the end of a file that is cut short, libotf2 reads whatever its buffer held before. */
uint64_t import_most_records(const char *path)
{
    char end[3];
    struct stat status;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return fail("cannot open %s: %m", path);
    /* A file that has been taken for text may have a newline after its end mark. */
    bool is_whole = fstat(file, &status) == 0 &&
                    pread(file, end, sizeof end, status.st_size - (off_t)sizeof end) == sizeof end &&
                    memcmp(end + (end[2] != '\n'), "\2\1", 2) == 0;
    close(file);
    if (!is_whole)
        return fail("%s is damaged", path);
    return (uint64_t)status.st_size;
}

/* The file has no name, so nothing is left behind however the command ends. */
static bool create_file(struct import *import)
{
    SCOPED char *folder = folder_create_temporary("import");
    if (!folder)
        return false;
    SCOPED char *path = text_format("%s/actions", folder);
    import->file = fopen(path, "w+be");
    bool created = import->file || fail("cannot create %s: %m", path);
    folder_remove(folder);
    return created;
}

static size_t mapped_size(const struct import *import)
{
    return MAX(1, import->action_count) * sizeof(struct action);
}

static bool map_file(struct import *import)
{
    void *mapping =
        fflush(import->file) == 0 && !ferror(import->file)
            ? mmap(NULL, mapped_size(import), PROT_READ | PROT_WRITE, MAP_SHARED, fileno(import->file), 0)
            : MAP_FAILED;
    if (mapping == MAP_FAILED)
        return fail("cannot keep the records of %s.otf2 in a temporary file: %m", import->stem);
    struct action *next = import->actions = mapping;
    for (struct foreign_rank *rank = import->ranks; rank < import->ranks + import->trace->ranks; rank++) {
        rank->first = next;
        rank->end = next += rank->count;
    }
    return true;
}

static void find_landmarks(struct foreign_rank *rank)
{
    bool has_traffic = false;
    for (struct action *action = rank->first; action < rank->end; action++) {
        bool is_plain = action->kind == ACTION_NAMED && !action->completed && !action->continues &&
                        action_after_call(rank, action) == action + 1;
        enum family family = action_function(action)->family;
        rank->buffers_sends |= action->kind == ACTION_SEND && action->buffered;
        if (is_plain && family == FAMILY_INIT && !has_traffic && !rank->init)
            rank->init = action;
        if (!is_plain || family == FAMILY_INIT || family == FAMILY_FINALIZE)
            rank->finalize = is_plain && family == FAMILY_FINALIZE ? action : NULL;
        has_traffic |= !is_plain;
    }
}

/* A function has one region for the calls that a replay leaves out, and one for the rest. */
static void count_calls(const struct import *import)
{
    struct trace *trace = import->trace;
    SCOPED struct region *regions = NEW_ARRAY(struct region, 2 * FUNCTION_COUNT);
    for (int rank = 0; rank < trace->ranks; rank++) {
        struct foreign_reader *reader = foreign_reader_open(import, rank);
        for (const struct call *call; (call = foreign_reader_next(reader));) {
            const struct function *function = call->function;
            struct region *region = &regions[2 * function->id + (function->family == FAMILY_OMITTED)];
            *region = (struct region){function->name, function->name, "", function,
                                      region->calls + call_weight(call)};
            trace->calls += call_weight(call);
            trace->duration = MAX(trace->duration, call->left - trace->start);
        }
        foreign_reader_close(reader);
    }
    for (int i = 0; i < 2 * FUNCTION_COUNT; i++)
        if (regions[i].calls)
            *array_push(&trace->regions) = regions[i];
}

static char *describe_lacks(const struct import *import)
{
    enum { NAMES_SHOWN = 6 };
    char *text = text_copy("payload hashes, datatypes, reduction operations, buffer addresses, wildcards, "
                           "the arguments of local calls");
    if (import->splits)
        text_append(&text, ", how communicators were made");
    if (import->guessed_sources)
        text_append(&text, ", which message each MPI_Irecv took");
    if (import->guessed_waits)
        text_append(&text, ", which requests each wait completed");
    if (import->guessed_shares)
        text_append(&text, ", how collectives shared out their bytes");
    if (import->has_threads)
        text_append(&text, ", the order between threads");
    int names = 0;
    array_each (region, &import->trace->regions)
        if (region->function->family == FAMILY_OMITTED && names++ < NAMES_SHOWN)
            text_append(&text, "%s%s", names > 1 ? ", " : ", and the records to replay calls of ",
                        region->name);
    if (names > NAMES_SHOWN)
        text_append(&text, " and %d more function%s", names - NAMES_SHOWN, text_plural(names - NAMES_SHOWN));
    return text;
}

static void describe(const struct import *import)
{
    struct trace *trace = import->trace;

    if (!*trace->tool)
        trace->tool = import->is_eztrace ? "EZTrace" : "another tool";
    trace->lacks = *array_push(&trace->strings) = describe_lacks(import);
    /* These tools write their archive only when a run ends well. */
    for (struct process *process = trace->processes; process < trace->processes + trace->ranks; process++) {
        *array_push(&process->properties) = (struct property){PROPERTY_ENDING, ENDING_FINALIZED};
        *array_push(&process->properties) = (struct property){PROPERTY_TOOL, trace->tool};
        *array_push(&process->properties) = (struct property){PROPERTY_LACKS, trace->lacks};
        if (import->program)
            *array_push(&process->properties) = (struct property){PROPERTY_PROGRAM, import->program};
    }
}

bool foreign_import(struct trace *trace, const char *anchor, const char *creator)
{
    struct import *import = trace->import = NEW(struct import);
    import->trace = trace;
    trace->tool = *array_push(&trace->strings) = text_make_printable(text_copy(creator));
    import->stem = text_copy(anchor);
    if (text_ends_with(anchor, ".otf2"))
        *strrchr(import->stem, '.') = '\0';
    if (!import_definitions(import) || !create_file(import) || !import_events(import) || !map_file(import))
        return false;
    import_link_requests(import);
    if (!import_comms(import))
        return false;
    import_rehearse(import);
    for (int rank = 0; rank < trace->ranks; rank++)
        find_landmarks(&import->ranks[rank]);
    count_calls(import);
    describe(import);
    return true;
}

void foreign_free(struct import *import)
{
    if (!import)
        return;
    if (import->actions)
        munmap(import->actions, mapped_size(import));
    if (import->file)
        fclose(import->file);
    for (int rank = 0; rank < import->trace->ranks; rank++) {
        free(import->ranks[rank].locations.items);
        free(import->ranks[rank].made.items);
    }
    array_each (comm, &import->comms)
        free(comm->usage);
    array_each (members, &import->member_lists)
        free(*members);
    free(import->member_lists.items);
    map_clear(&import->strings, NULL);
    map_clear(&import->regions, free);
    map_clear(&import->comm_indexes, NULL);
    free(import->comms.items);
    free(import->ranks);
    free(import->stem);
    free(import);
}
