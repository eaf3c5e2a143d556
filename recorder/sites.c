#include "recorder/sites.h"

#include <dlfcn.h>

#include "format/support/text.h"
#include "recorder/library.h"
#include "recorder/session.h"
#include "recorder/stack.h"

enum { FRAMES_SEARCHED = 12 };

enum owner { APPLICATION, BINDING, LIBRARY, RECORDER };

struct place {
    enum owner owner;
    int frames_needed;     /* last time, to get from here to the application */
    ptrdiff_t frame_words; /* of a binding, as stack_frame_words has it; 0 until that is asked */
    int64_t site;          /* 0 until a call is recorded from here */
    struct call definition;
};

static struct map places;
static ARRAY(struct place *) sites;

static enum owner owner_of(const struct module *module)
{
    const char *name = basename(module->path);
    Dl_info library;
    if (module->is_recorder)
        return RECORDER;
    if (text_starts_with(name, "mca_") || text_starts_with(name, "libhcoll") ||
        (dladdr((void *)library_own(FN_Init), &library) && (uintptr_t)library.dli_fbase == module->base))
        return LIBRARY;
    bool binds =
        strstr(name, "fort") || strstr(name, "mpifh") || strstr(name, "usempi") || strstr(name, "cxx");
    return text_starts_with(name, "libmpi") && binds ? BINDING : APPLICATION;
}

static OUT_OF_LINE struct place *place_of(void *caller)
{
    struct place *place = map_get(&places, (uintptr_t)caller);
    if (place)
        return place;
    struct module module;
    uintptr_t instruction = (uintptr_t)caller - 1; /* within the call, not on the line after it */
    module_find(instruction, &module);
    place = NEW(struct place);
    place->frames_needed = FRAMES_SEARCHED;
    place->owner = owner_of(&module);
    module_describe_place(&place->definition, &module, instruction);
    map_put(&places, (uintptr_t)caller, place);
    return place;
}

/* The first frame above our entry point that is not in a binding, nor in the library if that is skipped. */
static struct place *outer_place(struct place *innermost, bool skip_library)
{
    struct stack stack;
    for (int depth = innermost->frames_needed;; depth = FRAMES_SEARCHED) {
        stack_take(&stack, depth);
        int at = 0;
        while (at < stack.depth && place_of(stack.frames[at])->owner == RECORDER)
            at++;
        for (; at < stack.depth; at++) {
            struct place *place = place_of(stack.frames[at]);
            innermost->frames_needed = at + 1;
            if (place->owner != BINDING && (place->owner != LIBRARY || !skip_library))
                return place;
        }
        if (depth == FRAMES_SEARCHED)
            return innermost;
    }
}

/* Unwinding would double the cost of a call from Fortran, so frames that always have one size are stepped
 * over. */
static struct place *place_behind_binding(struct place *innermost, void *const *entry_frame)
{
    void *const *return_address = entry_frame + 1;
    struct place *place = innermost;
    for (int level = 0; place->owner == BINDING; level++) {
        if (!place->frame_words)
            place->frame_words = stack_frame_words(entry_frame, level);
        if (place->frame_words < 0)
            break;
        return_address += place->frame_words;
        place = place_of(*return_address);
    }
    return place->owner == APPLICATION ? place : outer_place(innermost, true);
}

static OUT_OF_LINE int64_t find_site(struct place *place, void *const *entry_frame,
                                     struct journal_writer *journal)
{
    place = place_behind_binding(place, entry_frame);
    if (!place->site) {
        *array_push(&sites) = place;
        place->site = (int64_t)sites.count;
        call_set(&place->definition, F_ID, place->site);
        session_define(journal, RECORD_SITE, &place->definition);
    }
    return place->site;
}

int64_t site_of(void *caller, void *const *entry_frame, struct journal_writer *journal)
{
    struct place *known = map_get(&places, (uintptr_t)caller);
    return known && known->owner == APPLICATION && known->site
               ? known->site
               : find_site(known ? known : place_of(caller), entry_frame, journal);
}

bool site_is_of_caller(void *caller)
{
    return place_of(caller)->owner == APPLICATION;
}

bool site_is_in_callback(void *caller)
{
    struct place *place = place_of(caller);
    return (place->owner == BINDING ? outer_place(place, false) : place)->owner == APPLICATION;
}

/* Paths are long, so one in the same module as the site before it goes without. */
void sites_write_all(struct journal_writer *journal)
{
    struct call site = {0};
    const char *module = "";
    array_each (place, &sites) {
        call_copy(&site, &(*place)->definition);
        if (strcmp(call_text(&site, F_NAME), module) == 0)
            call_unset(&site, F_NAME);
        module = call_text(&(*place)->definition, F_NAME);
        session_define(journal, RECORD_SITE, &site);
    }
    call_release(&site);
}

void sites_list_all(record_list *records)
{
    array_each (site, &sites)
        record_list_add(records, RECORD_SITE, &(*site)->definition);
}
