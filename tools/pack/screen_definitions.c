/* Nodes, sites and properties. The checker tells whose code crashed by the modules in a stack, so what stands
 * for a module still says whether it is the program, MPI or the system. */
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/describe.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "tools/pack/public.h"
#include "tools/pack/screening.h"

struct defining {
    struct screening *screening;
    struct map programs; /* by the hash of the file's name */
    struct map screened; /* properties, which most ranks have alike */
};

static const char *module_alias(const struct defining *defining, const char *name)
{
    if (map_get(&defining->programs, hash_text(name)))
        return screening_alias(defining->screening, "program", name);
    if (!*name || is_public_module(name))
        return name;
    return screening_alias(defining->screening, text_starts_with(name, "libmpi") ? "libmpi-other" : "library",
                           name);
}

static const char *screen_module(const struct defining *defining, enum topic topic, const char *path)
{
    return inventory_keeps(defining->screening->inventory, topic, path)
               ? path
               : module_alias(defining, basename(path));
}

/* The texts of the result last as long as those of `site` and the screening. */
static struct site screen_site(const struct defining *defining, struct site site, bool *is_public)
{
    struct screening *screening = defining->screening;
    const char *offset = strrchr(site.place, '+');
    if (!offset || !text_starts_with(offset, "+0x") || offset[3 + strspn(offset + 3, "0123456789abcdef")])
        offset = strchr(site.place, '\0');
    SCOPED char *module = text_format("%.*s", (int)(offset - site.place), site.place);
    *is_public = is_public_module(module);
    if (screening->inventory->strip & STRIP_PATHS)
        site.place = screening_own(screening, text_format("%s%s", module_alias(defining, module), offset));
    if (!*is_public && !is_public_function(site.function))
        site.function = screening_pass(screening, TOPIC_FUNCTIONS, "function", site.function);
    if (!inventory_keeps(screening->inventory, TOPIC_SOURCES, site.file))
        site.file = *is_public ? basename(site.file) : screening_alias(screening, "source", site.file);
    return site;
}

/* A stack's example is the innermost frame of the application's own. */
static char *screen_stack(const struct defining *defining, const char *stack)
{
    struct inventory *inventory = defining->screening->inventory;
    SCOPED char *frames = text_copy(stack), *example = NULL;
    char *screened = text_copy("");
    struct site frame;
    for (char *rest = frames; stack_next_frame(&rest, &frame);) {
        bool is_public;
        frame = screen_site(defining, frame, &is_public);
        text_append(&screened, "%s\t%s\t%s\t%d\n", frame.function, frame.place, frame.file, frame.line);
        if (!is_public && !example) {
            SCOPED char *where = describe_site(&frame);
            example = frame.line ? text_format("%s at %s", frame.function, where) : text_copy(where);
        }
    }
    if (example && inventory_keeps_many(inventory, TOPIC_STACKS, 1))
        inventory_add_example(inventory, TOPIC_STACKS, example);
    return screened;
}

/* Even the number of an application's libraries says something, so only MPI's all keep their lines. */
static char *screen_libraries(const struct defining *defining, const char *list, bool are_mpi)
{
    SCOPED char *lines = text_copy(list);
    char *screened = text_copy("");
    for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));) {
        if (are_mpi || is_public_module(basename(line)))
            text_append(&screened, "%s\n", screen_module(defining, TOPIC_LIBRARIES, line));
        else if (inventory_keeps(defining->screening->inventory, TOPIC_LIBRARIES, line))
            text_append(&screened, "%s\n", line);
    }
    return screened;
}

static char *screen_tuning(struct inventory *inventory, const char *list)
{
    SCOPED char *lines = text_copy(list);
    bool keeps = true;
    for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));)
        keeps = inventory_keeps(inventory, TOPIC_TUNING, line);
    return text_copy(keeps ? list : "");
}

/* A property that is not named here is taken to be private, unless it is only numbers. */
static char *screen_property(const struct defining *defining, const char *name, const char *text)
{
    struct inventory *inventory = defining->screening->inventory;
    if (strcmp(name, PROPERTY_PROGRAM) == 0)
        return text_copy(screen_module(defining, TOPIC_PROGRAMS, text));
    if (strcmp(name, PROPERTY_LIBRARY_PATH) == 0 || strcmp(name, PROPERTY_MODULES) == 0)
        return screen_libraries(defining, text, strcmp(name, PROPERTY_LIBRARY_PATH) == 0);
    if (strcmp(name, PROPERTY_STACK) == 0)
        return screen_stack(defining, text);
    if (strcmp(name, PROPERTY_TUNING) == 0)
        return screen_tuning(inventory, text);
    static const char *const harmless[] = {PROPERTY_LIBRARY, PROPERTY_ABI,   PROPERTY_ENDING,
                                           PROPERTY_TOOL,    PROPERTY_LACKS, PROPERTY_REDUCED};
    bool is_harmless = !text[strspn(text, "0123456789-, \n")];
    for (size_t i = 0; i < LENGTH_OF(harmless); i++)
        is_harmless |= strcmp(name, harmless[i]) == 0;
    enum topic topic = strcmp(name, PROPERTY_ERROR) == 0 ? TOPIC_ERRORS : TOPIC_NOTES;
    return text_copy(is_harmless || inventory_keeps(inventory, topic, text) ? text : STRIPPED_TEXT);
}

static void screen_process(struct defining *defining, const struct process *from, struct process *to)
{
    to->node = from->node;
    to->threads = from->threads;
    array_each (property, &from->properties) {
        uint64_t key = hash_words((int64_t)hash_text(property->name), (int64_t)hash_text(property->text));
        if (!map_get(&defining->screened, key))
            map_put(&defining->screened, key,
                    (char *)screening_own(defining->screening,
                                          screen_property(defining, property->name, property->text)));
        *array_push(&to->properties) = (struct property){property->name, map_get(&defining->screened, key)};
    }
}

void screen_definitions(struct screening *screening)
{
    const struct trace *source = screening->source;
    struct trace *trace = &screening->trace;
    struct defining defining = {screening};
    for (int rank = 0; rank < source->ranks; rank++) {
        const char *program = basename(trace_property(source, rank, PROPERTY_PROGRAM));
        if (*program)
            map_put(&defining.programs, hash_text(program), screening);
    }
    array_each (node, &source->nodes)
        *array_push(&trace->nodes) = screening_pass(screening, TOPIC_HOSTS, "host", *node);
    bool is_public;
    array_each (site, &source->sites)
        *array_push(&trace->sites) = screen_site(&defining, *site, &is_public);
    for (int rank = 0; rank < source->ranks; rank++)
        screen_process(&defining, &source->processes[rank], &trace->processes[rank]);
    map_clear(&defining.programs, NULL);
    map_clear(&defining.screened, NULL);
}
