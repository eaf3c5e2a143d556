/* Which scratch file each opening uses. No recorded name is ever touched.
 *
 * An opening goes on with the file of the one before it, if that is sure to be closed and has the size that
 * the application found. Otherwise it gets a new file of that size: the application changed it outside MPI,
 * or the two openings race. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "replayer/plan/media/opening.h"

static struct opening *new_opening(struct planner *planner, const struct call *call, int size)
{
    struct opening *opening = *array_push(&planner->media->openings) = NEW(struct opening);
    *opening = (struct opening){.size = size, .mode = call->values[F_AMODE], .size_before = -1};
    return opening;
}

static struct view view_of(struct planner *planner, const struct call *call)
{
    const type_table *types = &planner->matcher->ranks[call->rank].types;
    const struct datatype *etype = type_table_get(types, call->values[F_ETYPE]),
                          *filetype = type_table_get(types, call->values[F_FILETYPE]);
    if (!etype || !filetype || !etype->size || strcmp(call_text(call, F_DATAREP), "native") != 0)
        return (struct view){0, 1, 0};
    return (struct view){call->values[F_VIEW_DISP], etype->size, planner_store_type(planner, filetype)};
}

void files_follow_call(struct planner *planner, const struct call *call, const struct match_step *step,
                       plan_ref note)
{
    struct order *order = planner->media->order;
    const struct transfer *transfer = step->started.count ? step->started.items[0] : NULL;
    struct medium *medium = step->holding ? step->holding->medium : transfer ? transfer->medium : NULL;
    enum function_id id = function_id(call->function);
    if (!medium && id != FN_File_delete) {
        planner_refuse(planner, "rank %d opens a file with a call that its fellows do not make", call->rank);
        return;
    }
    if (medium && !medium->notes)
        medium->notes = new_opening(planner, call, medium->size);
    struct opening *opening = medium ? medium->notes : new_opening(planner, call, 0);
    int member = transfer ? transfer->position : step->holding ? step->holding->vantage.rank : 0;
    if ((id == FN_File_open || id == FN_File_delete) && member == 0) {
        opening->name = hash_text(call_text(call, F_NAME));
        opening->size_before =
            call->values[F_EXISTED] ? MAX(0, MIN(call->values[F_SIZE_BEFORE], DATATYPE_MAX_BYTES)) : -1;
    }
    opening->failed |= id == FN_File_open && call->values[F_ERROR];
    int64_t issued = order_tick(order, call->entered), left = order_tick(order, call->left);
    bool is_access = transfer && family_accesses(call->function->family);
    if (is_access)
        map_put_index(&planner->media->pending, transfer->mark, opening->calls.count);
    *array_push(&opening->calls) = (struct file_call){
        call->function,
        note,
        transfer ? (plan_ref)transfer->mark : 0,
        call->rank,
        member,
        step->holding ? step->holding->collectives : 0,
        order_mark(order, call->rank, id == FN_File_open ? left : issued),
        issued,
        is_access ? NEVER : left,
        NEVER,
        .argument = call_either(call, F_FILE_OFFSET, F_FILE_SIZE) | call->values[F_ATOMIC],
        .whence = call->values[F_WHENCE],
        .bytes = is_access
                     ? buffer_bytes(&transfer->exchange.send) + buffer_bytes(&transfer->exchange.receive)
                     : 0,
        .is_rebuilt = call->values[F_REBUILT],
        .recorded_pointer = call_returned(call) || is_access ? call->values[F_POINTER] : -1,
        .view = id == FN_File_set_view ? view_of(planner, call) : (struct view){0},
        .is_plain = is_access && media_has_plain_buffers(transfer)};
}

void files_settle(const struct medium *medium, size_t entry, int64_t tick)
{
    ((struct opening *)medium->notes)->calls.items[entry].settled = tick;
}

void files_free(struct opening *opening)
{
    free(opening->calls.items);
    free(opening);
}

static bool is_independent(const struct file_call *call)
{
    return !(call->function->forms & FORM_TOGETHER) && call->function->id != FN_File_open;
}

/* A collective comes whole, by rank, and then what each member does by itself before the next. */
static int compare_calls(const void *a, const void *b)
{
    const struct file_call *one = a, *other = b;
    if (one->turn != other->turn || is_independent(one) != is_independent(other))
        return 2 * one->turn + is_independent(one) > 2 * other->turn + is_independent(other) ? 1 : -1;
    if (is_independent(one) && one->depth != other->depth)
        return one->depth > other->depth ? 1 : -1;
    return one->member - other->member;
}

static int compare_openings(const void *a, const void *b)
{
    int64_t one = (*(struct opening *const *)a)->calls.items[0].depth,
            other = (*(struct opening *const *)b)->calls.items[0].depth;
    return (one > other) - (one < other);
}

static void sort_openings(const struct media *media)
{
    array_each (opening, &media->openings) {
        array_each (call, &(*opening)->calls)
            call->depth = order_depth(media->order, call->start);
        qsort((*opening)->calls.items, (*opening)->calls.count, sizeof(struct file_call), compare_calls);
    }
    if (media->openings.count)
        qsort(media->openings.items, media->openings.count, sizeof(struct opening *), compare_openings);
}

static bool can_go_on_with(const struct order *order, const struct scratch_file *file,
                           const struct opening *opening)
{
    if (!file || file->is_open || !file->is_sized || file->size < 0 || file->size != opening->size_before)
        return false;
    array_each (closing, &file->closings)
        if (!order_has_seen(order, opening->calls.items[0].start, closing->rank, closing->finished))
            return false;
    return true;
}

/* What the application found is not always what made its call succeed: another rank may have been quicker. */
static int64_t first_size_for(const struct opening *opening)
{
    if (opening->failed || !opening->size)
        return opening->size_before;
    return opening->mode & MODE_EXCL     ? -1
           : opening->mode & MODE_CREATE ? opening->size_before
                                         : MAX(0, opening->size_before);
}

/* Only these failures can be brought about again, and any other would leave a file open on some ranks. */
static void keep_failure(struct planner *planner, const struct opening *opening)
{
    bool recurs =
        opening->size_before < 0 ? !(opening->mode & MODE_CREATE) : (opening->mode & MODE_EXCL) != 0;
    array_each (call, &opening->calls) {
        if (call->function->id != FN_File_open) {
            planner_refuse(planner, "a file that could not be opened on some ranks is used on rank %d",
                           call->rank);
        } else if (!recurs) {
            ((struct plan_transfer *)plan_at(&planner->plan, call->transfer))->flags |= PLAN_DROPPED;
            planner->summary->calls.skipped[FN_File_open]++;
        }
    }
}

static void free_inspections(void *list)
{
    free(((access_list *)list)->items);
    free(list);
}

static struct plan_file store_file(struct planner *planner, struct scratch_file *file)
{
    struct plan_file stored = {space_solve(planner, planner->media->order, &file->space), file->first_size};
    map_clear(&file->space.inspections_by_rank, free_inspections);
    free(file->space.accesses.items);
    free(file->closings.items);
    return stored;
}

void files_conclude(struct planner *planner)
{
    struct media *media = planner->media;
    ARRAY(struct scratch_file) files = {0};
    struct map latest = {0}; /* by name */
    sort_openings(media);
    array_each (slot, &media->openings) {
        struct opening *opening = *slot;
        int64_t number = map_get_index(&latest, opening->name), size = first_size_for(opening);
        if (opening->failed || size < 0 || number < 0 ||
            !can_go_on_with(media->order, &files.items[number], opening)) {
            number = (int64_t)files.count;
            *array_push(&files) = (struct scratch_file){
                {hash_words(number), .owner = -1, .filled = MAX(0, size)}, size, size, true};
            if (!opening->failed)
                map_put_index(&latest, opening->name, (size_t)number);
        }
        array_each (call, &opening->calls)
            note_at(planner, call->note)->number = number;
        if (opening->failed)
            keep_failure(planner, opening);
        else if (opening->size)
            opening_play(planner, opening, &files.items[number]);
        if (!opening->size || opening->mode & MODE_DELETE_ON_CLOSE)
            files.items[number].size = -1;
    }
    plan_ref stored = plan_allocate(&planner->plan, files.count * sizeof(struct plan_file));
    for (size_t i = 0; i < files.count; i++) {
        struct plan_file file = store_file(planner, &files.items[i]);
        ((struct plan_file *)plan_at(&planner->plan, stored))[i] = file;
    }
    plan_header(&planner->plan)->files = stored;
    plan_header(&planner->plan)->file_count = (int64_t)files.count;
    map_clear(&latest, NULL);
    free(files.items);
}
