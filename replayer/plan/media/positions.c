/* File pointers, views and sizes by the standard's rules. What depends on a race is left unchecked; a rank's
 * own pointer is then put where the recording had it.
 *
 * One rank sees another's write after a sync by the writer, a message or barrier, and a sync by the reader.
 * Closing and opening count as syncs, and in atomic mode none is needed. */
#include <stdlib.h>

#include "format/support/text.h"
#include "replayer/plan/media/opening.h"

enum { UNKNOWN = -1 };

struct member {
    struct view view;
    int64_t pointer;    /* in etypes, or UNKNOWN */
    int64_t least_size; /* that the file is sure to have, as this rank sees it */
    bool is_atomic;
    moment synced;
    index_list writes, shared_calls; /* among the opening's calls */
};

struct playing {
    struct planner *planner;
    const struct order *order;
    struct opening *opening;
    struct scratch_file *file;
    struct member *members;
    int64_t shared_pointer;
    int64_t race_start; /* where the shared pointer stood before the calls in `racing` */
    index_list racing;  /* accesses whose places among each other are unknown */
};

static bool writes(const struct file_call *call)
{
    return call->function->family == FAMILY_WRITE;
}

static bool syncs(const struct file_call *call)
{
    return call->function->id == FN_File_sync || call->function->id == FN_File_close;
}

static void index_calls(struct playing *playing)
{
    struct file_call *calls = playing->opening->calls.items;
    size_t count = playing->opening->calls.count;
    SCOPED int64_t *next_sync = NEW_ARRAY(int64_t, playing->opening->size);
    for (size_t i = count; i-- > 0;) {
        next_sync[calls[i].member] = syncs(&calls[i]) ? calls[i].settled : next_sync[calls[i].member];
        calls[i].published =
            next_sync[calls[i].member] >= calls[i].settled ? next_sync[calls[i].member] : NEVER;
    }
    for (size_t i = 0; i < count; i++) {
        struct member *member = &playing->members[calls[i].member];
        if (calls[i].function->id == FN_File_set_atomicity)
            member->is_atomic = calls[i].argument;
        if (member->is_atomic)
            calls[i].published = calls[i].settled;
        if (writes(&calls[i]) && calls[i].bytes)
            *array_push(&member->writes) = i;
        if (calls[i].function->forms & FORM_SHARED && calls[i].function->family != FAMILY_QUERY)
            *array_push(&member->shared_calls) = i;
    }
}

/* The last of a member's calls that is not sure to begin after `call` is over, or NULL. */
static const struct file_call *last_not_after(const struct playing *playing, const index_list *list,
                                              const struct file_call *call)
{
    const struct file_call *calls = playing->opening->calls.items;
    size_t count = 0;
    for (size_t high = list->count; count < high;) {
        size_t middle = count + (high - count) / 2;
        const struct file_call *other = &calls[list->items[middle]];
        bool are_together =
            call->function->forms & other->function->forms & FORM_TOGETHER && other->turn >= call->turn;
        if (other == call || are_together ||
            order_has_seen(playing->order, other->start, call->rank, call->settled))
            high = middle;
        else
            count = middle + 1;
    }
    return count ? &calls[list->items[count - 1]] : NULL;
}

static bool size_is_certain(const struct playing *playing, const struct file_call *call)
{
    const struct member *own = &playing->members[call->member];
    for (int i = 0; i < playing->opening->size && playing->file->is_sized; i++) {
        const struct file_call *write = last_not_after(playing, &playing->members[i].writes, call);
        if (write &&
            (i == call->member ? write->settled > call->issued
                               : !order_has_seen(playing->order, own->is_atomic ? call->start : own->synced,
                                                 write->rank, write->published)))
            return false;
    }
    return playing->file->is_sized;
}

/* Collective calls on the shared pointer keep their order among themselves. */
static bool has_shared_pointer_to_itself(const struct playing *playing, const struct file_call *call)
{
    for (int i = 0; i < playing->opening->size; i++) {
        const struct file_call *other = last_not_after(playing, &playing->members[i].shared_calls, call);
        bool are_together = other && call->function->forms & other->function->forms & FORM_TOGETHER;
        if (other && !are_together &&
            !order_has_seen(playing->order, call->start, other->rank, other->settled))
            return false;
    }
    return true;
}

static const struct datatype *filetype_of(const struct playing *playing, const struct view *view)
{
    const struct datatype *type = view->filetype ? plan_type(&playing->planner->plan, view->filetype) : NULL;
    return type && type->size && type->extent > 0 && type->true_lb >= 0 && view->displacement >= 0 ? type
                                                                                                   : NULL;
}

/* False if it cannot be told. */
static bool stretch_at(const struct playing *playing, const struct view *view, int64_t offset, int64_t bytes,
                       struct plan_stretch *stretch)
{
    const struct datatype *type = filetype_of(playing, view);
    __int128 skipped = (__int128)offset * view->etype_bytes;
    if (!type || offset < 0 || !datatype_within_limits(skipped + bytes) ||
        !datatype_within_limits(view->displacement + ((skipped + bytes) / type->size + 1) * type->extent))
        return false;
    *stretch = (struct plan_stretch){view->displacement + (int64_t)skipped / type->size * type->extent,
                                     (int64_t)skipped % type->size, bytes, view->filetype};
    if (type->dense && type->size == type->extent)
        *stretch =
            (struct plan_stretch){stretch->address + type->true_lb + stretch->skipped, 0, bytes, H_BYTE};
    return true;
}

static void take_address(void *address, struct runs runs)
{
    *(int64_t *)address = runs.address;
}

static int64_t address_in(const struct playing *playing, const struct plan_stretch *stretch, int64_t offset)
{
    int64_t address = UNKNOWN;
    plan_walk(&playing->planner->plan, stretch, offset, 1, take_address, &address);
    return address;
}

static int64_t byte_offset(const struct playing *playing, const struct view *view, int64_t offset)
{
    struct plan_stretch stretch;
    return stretch_at(playing, view, offset, 1, &stretch) ? address_in(playing, &stretch, 0) : UNKNOWN;
}

/* The first etype that starts after the file's last byte. */
static int64_t end_of_file(const struct playing *playing, const struct file_call *call)
{
    const struct view *view = &playing->members[call->member].view;
    if (!filetype_of(playing, view) || !size_is_certain(playing, call))
        return UNKNOWN;
    int64_t end = 0;
    for (int64_t high = playing->file->size; end < high;) {
        int64_t middle = end + (high - end) / 2, address = byte_offset(playing, view, middle);
        if (address == UNKNOWN || address >= playing->file->size)
            high = middle;
        else
            end = middle + 1;
    }
    return end;
}

static struct access access_of(const struct playing *playing, const struct file_call *call, int op)
{
    const struct member *own = &playing->members[call->member];
    return (struct access){.op = op,
                           .rank = call->rank,
                           .handle = playing->file->openings,
                           .turn = call->turn,
                           .start = own->is_atomic ? call->start : own->synced,
                           .issued = call->issued,
                           .settled = call->settled,
                           .finisher = call->rank,
                           .finished = op == H_NO_OP ? call->settled : call->published,
                           .depth = playing->file->accesses};
}

static struct access *add_access(struct playing *playing, const struct file_call *call, int op,
                                 struct plan_stretch stretch)
{
    playing->file->accesses++;
    struct access *access = array_push(&playing->file->space.accesses);
    *access = access_of(playing, call, op);
    access->stretch = stretch;
    return access;
}

static struct plan_stretch all_from(int64_t address)
{
    return (struct plan_stretch){address, 0, DATATYPE_MAX_BYTES - address, H_BYTE};
}

/* A read that may reach the end of the file may also leave its pointer short. Returns whether it cannot. */
static bool is_within_file(struct playing *playing, const struct file_call *call, int64_t end)
{
    struct member *own = &playing->members[call->member];
    if (end > own->least_size && size_is_certain(playing, call))
        own->least_size = playing->file->size;
    return end <= own->least_size;
}

/* Returns whether the pointer that it used moves on by all that it asked for. */
static bool play_access(struct playing *playing, const struct file_call *call, int64_t offset, bool races)
{
    struct scratch_file *file = playing->file;
    struct plan_stretch stretch;
    bool is_checked = call->is_plain && media_is_checked(playing->planner, call->transfer);
    bool is_dropped =
        ((struct plan_transfer *)plan_at(&playing->planner->plan, call->transfer))->flags & PLAN_DROPPED;
    if (!call->bytes)
        return true;
    if (is_dropped ||
        !stretch_at(playing, &playing->members[call->member].view, offset, call->bytes, &stretch)) {
        if (writes(call))
            add_access(playing, call, OP_FORGET, all_from(0));
        file->is_sized &= !writes(call);
        return false;
    }
    int64_t end = address_in(playing, &stretch, call->bytes - 1) + 1;
    bool is_whole = writes(call) || (!races && is_within_file(playing, call, end));
    if (writes(call))
        file->size = MAX(file->size, end);
    if (is_whole)
        note_at(playing->planner, call->note)->expected = call->bytes;
    if (races && writes(call))
        *array_push(&playing->racing) = file->space.accesses.count;
    struct access *access = add_access(playing, call,
                                       !writes(call)          ? H_NO_OP
                                       : is_checked && !races ? H_REPLACE
                                                              : OP_FORGET,
                                       stretch);
    access->note = races ? 0 : call->note;
    access->reads = !writes(call) && is_checked && !races;
    return is_whole || races;
}

/* Any of the racing writes may have landed anywhere among them. */
static void end_race(struct playing *playing, const struct view *view)
{
    struct plan_stretch stretch = all_from(0);
    if (playing->racing.count && playing->shared_pointer != UNKNOWN)
        stretch_at(playing, view, playing->race_start,
                   (playing->shared_pointer - playing->race_start) * view->etype_bytes, &stretch);
    array_each (index, &playing->racing)
        playing->file->space.accesses.items[*index].stretch = stretch;
    playing->racing.count = 0;
    playing->race_start = playing->shared_pointer;
}

static int64_t advance(int64_t pointer, const struct file_call *call, const struct view *view, bool is_whole)
{
    return pointer != UNKNOWN && is_whole && call->bytes % view->etype_bytes == 0
               ? pointer + call->bytes / view->etype_bytes
               : UNKNOWN;
}

static int64_t seek(const struct playing *playing, const struct file_call *call, int64_t pointer)
{
    int64_t from = call->whence == C_SEEK_SET   ? 0
                   : call->whence == C_SEEK_CUR ? pointer
                                                : end_of_file(playing, call);
    return from != UNKNOWN && datatype_within_limits(call->argument) && datatype_within_limits(from) &&
                   from + call->argument >= 0
               ? from + call->argument
               : UNKNOWN;
}

static void play_shared(struct playing *playing, const struct file_call *call)
{
    const struct view *view = &playing->members[call->member].view;
    bool races = !has_shared_pointer_to_itself(playing, call);
    if (call->function->family == FAMILY_QUERY) {
        note_at(playing->planner, call->note)->expected = races ? UNKNOWN : playing->shared_pointer;
        return;
    }
    if (!races || call->function->family == FAMILY_AGREE)
        end_race(playing, view);
    if (family_accesses(call->function->family)) {
        bool is_whole = play_access(playing, call, playing->shared_pointer, races);
        /* One of racing reads may be the one that meets the end. */
        struct plan_stretch stretch;
        if (races && !writes(call) && call->bytes)
            is_whole = stretch_at(playing, view, playing->shared_pointer, call->bytes, &stretch) &&
                       is_within_file(playing, call, address_in(playing, &stretch, call->bytes - 1) + 1);
        playing->shared_pointer = advance(playing->shared_pointer, call, view, is_whole);
    } else if (call->member == 0) {
        playing->shared_pointer = races ? UNKNOWN : seek(playing, call, playing->shared_pointer);
    } else if (races) {
        playing->shared_pointer = UNKNOWN;
    }
    if (!races)
        playing->race_start = playing->shared_pointer;
}

static void play_with_own_pointer(struct playing *playing, const struct file_call *call)
{
    struct member *own = &playing->members[call->member];
    bool seeks = call->function->id == FN_File_seek;
    if (seeks)
        own->pointer = seek(playing, call, own->pointer);
    if (own->pointer == UNKNOWN)
        own->pointer = note_at(playing->planner, call->note)->pointer =
            MAX(UNKNOWN, MIN(call->recorded_pointer, DATATYPE_MAX_BYTES));
    if (!seeks)
        own->pointer =
            advance(own->pointer, call, &own->view, play_access(playing, call, own->pointer, false));
}

static void play_set_view(struct playing *playing, const struct file_call *call)
{
    struct member *own = &playing->members[call->member];
    if (call->member == 0)
        end_race(playing, &own->view);
    int64_t current = byte_offset(playing, &own->view, playing->race_start);
    own->view = call->view;
    if (own->view.displacement == C_DISPLACEMENT_CURRENT)
        own->view.displacement = current;
    own->pointer = 0;
    if (call->member == playing->opening->size - 1)
        playing->shared_pointer = playing->race_start = 0;
}

/* Every library makes the others wait until the first member has changed the size. */
static void play_resize(struct playing *playing, const struct file_call *call)
{
    struct scratch_file *file = playing->file;
    int64_t size = MAX(0, MIN(call->argument, DATATYPE_MAX_BYTES));
    bool cuts = call->function->id == FN_File_set_size;
    struct member *own = &playing->members[call->member];
    own->least_size = cuts ? size : MAX(own->least_size, size);
    if (call->member)
        return;
    bool may_cut = cuts && (size < file->size || !file->is_sized);
    if (may_cut) {
        file->is_sized = size_is_certain(playing, call);
        add_access(playing, call, OP_FORGET, all_from(size))->is_barrier = true;
    }
    file->size = cuts ? size : MAX(file->size, size);
}

static void play_close(struct playing *playing, const struct file_call *call)
{
    struct space *space = &playing->file->space;
    struct access inspection = access_of(playing, call, H_NO_OP);
    inspection.note = call->note;
    inspection.issued = inspection.settled = inspection.finished = call->settled + 1;
    if (!map_get(&space->inspections_by_rank, (uint64_t)call->rank))
        map_put(&space->inspections_by_rank, (uint64_t)call->rank, NEW(access_list));
    access_list *inspections = map_get(&space->inspections_by_rank, (uint64_t)call->rank);
    *array_push(inspections) = *array_push(&playing->file->closings) = inspection;
}

static int64_t answer_to(struct playing *playing, const struct file_call *call)
{
    const struct member *own = &playing->members[call->member];
    switch (call->function->id) {
    case FN_File_get_position:
        return own->pointer;
    case FN_File_get_byte_offset:
        return byte_offset(playing, &own->view, call->argument);
    case FN_File_get_size:
        return size_is_certain(playing, call) ? playing->file->size : UNKNOWN;
    case FN_File_get_amode:
        return playing->opening->mode;
    case FN_File_get_atomicity:
        return own->is_atomic;
    default:
        return UNKNOWN;
    }
}

static void play(struct playing *playing, const struct file_call *call)
{
    const struct function *function = call->function;
    struct member *own = &playing->members[call->member];
    if (function->id == FN_File_open || function->id == FN_File_sync)
        own->synced = call->start;
    else if (function->forms & FORM_SHARED)
        play_shared(playing, call);
    else if (function->forms & FORM_AT)
        play_access(playing, call, call->argument, false);
    else if (family_accesses(function->family) || function->id == FN_File_seek)
        play_with_own_pointer(playing, call);
    else if (function->id == FN_File_set_view)
        play_set_view(playing, call);
    else if (function->id == FN_File_set_size || function->id == FN_File_preallocate)
        play_resize(playing, call);
    else if (function->id == FN_File_set_atomicity)
        own->is_atomic = call->argument;
    else if (function->id == FN_File_close)
        play_close(playing, call);
    else
        note_at(playing->planner, call->note)->expected = answer_to(playing, call);
}

void opening_play(struct planner *planner, struct opening *opening, struct scratch_file *file)
{
    file->size = MAX(0, file->size);
    file->openings++;
    file->closings.count = 0;
    int64_t start = opening->mode & MODE_APPEND ? file->size : 0;
    struct playing playing = {
        planner, planner->media->order, opening, file, NEW_ARRAY(struct member, opening->size), start, start};
    index_calls(&playing);
    for (struct member *member = playing.members; member < playing.members + opening->size; member++)
        *member = (struct member){
            {0, 1, H_BYTE}, start, file->size, .writes = member->writes, member->shared_calls};
    /* With MPI_MODE_APPEND, a member that is slow to open may find what a quick one has already written. */
    for (int i = 0; opening->mode & MODE_APPEND && opening->size > 1 && i < opening->size; i++)
        playing.members[i].pointer = UNKNOWN;
    array_each (call, &opening->calls) {
        play(&playing, call);
        if (call->is_rebuilt)
            playing.members[call->member].pointer = UNKNOWN;
    }
    end_race(&playing, &playing.members[0].view);
    file->is_open = file->closings.count < (size_t)opening->size;
    for (struct member *member = playing.members; member < playing.members + opening->size; member++) {
        free(member->writes.items);
        free(member->shared_calls.items);
    }
    free(playing.members);
    free(playing.racing.items);
}
