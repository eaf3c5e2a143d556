#include "replayer/plan/media/media.h"

#include <stdlib.h>

struct media *media_new(const struct trace *trace)
{
    array_each (region, &trace->regions) {
        const struct function *function = region->function;
        if (function && (function->family == FAMILY_NEW_WINDOW || function->family == FAMILY_NEW_FILE ||
                         (function->id == FN_File_delete && function->family == FAMILY_SETUP))) {
            struct media *media = NEW(struct media);
            media->order = order_new(trace);
            media->orders_accumulates = true;
            return media;
        }
    }
    return NULL;
}

void media_free(struct media *media)
{
    if (!media)
        return;
    array_each (window, &media->windows)
        windows_free(*window);
    array_each (opening, &media->openings)
        files_free(*opening);
    order_free(media->order);
    map_clear(&media->pending, NULL);
    free(media->windows.items);
    free(media->openings.items);
    free(media);
}

static bool is_finished_by_note(const struct transfer *transfer)
{
    return family_is_one_sided(transfer_family(transfer)) || transfer_has_form(transfer, FORM_SPLIT);
}

static plan_ref new_note(struct planner *planner, const struct match_step *step, size_t finish_count)
{
    struct plan_note note = {.expected = -1, .pointer = -1};
    note.finishes = plan_allocate(&planner->plan, finish_count * sizeof(plan_ref));
    array_each (transfer, &step->finished)
        if (is_finished_by_note(*transfer))
            ((plan_ref *)plan_at(&planner->plan, note.finishes))[note.finish_count++] =
                (plan_ref)(*transfer)->mark;
    return plan_store(&planner->plan, &note, sizeof note);
}

plan_ref media_follow_call(struct planner *planner, struct call *call, const struct match_step *step)
{
    enum function_id id = function_id(call->function);
    size_t finish_count = 0;
    array_each (transfer, &step->finished)
        finish_count += is_finished_by_note(*transfer);
    if (id == FN_Info_set && strcmp(call_text(call, F_NAME), "accumulate_ordering") == 0)
        planner->media->orders_accumulates = false;
    bool names_file = id == FN_File_open || id == FN_File_delete;
    if (!step->holding && !finish_count && !names_file)
        return 0;
    plan_ref note = new_note(planner, step, finish_count);
    if (names_file || (step->holding && step->holding->medium->is_file))
        files_follow_call(planner, call, step, note);
    else if (step->holding)
        windows_follow_call(planner, call, step, note);
    return note;
}

void media_follow_change(struct planner *planner, const struct transfer *transfer)
{
    struct media *media = planner->media;
    int64_t entry = transfer->done ? map_get_index(&media->pending, transfer->mark) : -1;
    if (entry < 0)
        return;
    map_remove(&media->pending, transfer->mark);
    (transfer->medium->is_file ? files_settle : windows_settle)(transfer->medium, (size_t)entry,
                                                                order_tick(media->order, transfer->ended));
}

void media_follow_message(struct planner *planner, const struct transfer *send,
                          const struct transfer *receive)
{
    order_add_message(planner->media->order, send, receive);
}

void media_follow_collective(struct planner *planner, const struct collective *collective)
{
    order_add_collective(planner->media->order, collective);
}

void media_conclude(struct planner *planner)
{
    order_solve(planner->media->order);
    array_each (window, &planner->media->windows)
        windows_conclude(planner, *window);
    files_conclude(planner);
}

/* Libraries need not deliver the padding of a long double, and a byte that is sent twice cannot have two
 * values. */
static bool is_plain(const struct buffer *buffer)
{
    return !buffer->count || (!buffer->first.type->padded &&
                              (block_is_dense(buffer->first) || !buffer_overlaps_itself(buffer)));
}

bool media_has_plain_buffers(const struct transfer *transfer)
{
    return is_plain(&transfer->exchange.send) && is_plain(&transfer->exchange.receive);
}

bool media_is_checked(const struct planner *planner, plan_ref transfer)
{
    const struct plan_transfer *stored = plan_at(&planner->plan, transfer);
    return !(stored->flags & (PLAN_UNCHECKED | PLAN_INVALID | PLAN_DROPPED));
}
