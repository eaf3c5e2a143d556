/* Windows and files: who holds them, and which call completes each access to them. */
#include <stdlib.h>

#include "format/match/matcher.h"

struct holding *rank_holding(const struct rank_state *state, const struct call *call)
{
    bool is_file = call->values[F_FILE] != 0;
    size_t slot = (size_t)call_either(call, F_WIN, F_FILE) - H_FIRST_MADE;
    struct holding *holding =
        slot < state->holdings[is_file].count ? &state->holdings[is_file].items[slot] : NULL;
    return holding && holding->medium ? holding : NULL;
}

static void free_list(transfer_list *list)
{
    transfer_list_clear(list);
    free(list->items);
    *list = (transfer_list){0};
}

void holding_clear(struct holding *holding)
{
    struct medium *medium = holding->medium;
    for (int i = 0; medium && medium->parts && i < medium->size; i++)
        if (medium->parts[i].unchecked.items)
            free_list(&medium->parts[i].unchecked);
    free_list(&holding->pending);
    free_list(&holding->posts);
    free_list(&holding->completes);
    map_clear(&holding->locks, NULL);
    medium_release(medium);
    *holding = (struct holding){0};
}

bool access_locate(const struct transfer *access, struct block *block)
{
    *block = access->remote;
    return !__builtin_mul_overflow(block->address, access->medium->parts[access->target].unit,
                                   &block->address) &&
           block_is_within_limits(*block);
}

static void check_bounds(struct matcher *matcher, struct transfer *access)
{
    struct window_part *part = &access->medium->parts[access->target];
    struct block block;
    if (!part->is_known) {
        *array_push(&part->unchecked) = transfer_retain(access);
    } else if (!access_locate(access, &block) || block_span(block).low < 0 ||
               block_span(block).high > part->size) {
        MATCHER_TELL(matcher, stray_access, access, OUTSIDE_WINDOW);
    }
}

static struct medium *new_medium(struct matcher *matcher, const struct call *call,
                                 const struct collective *making)
{
    struct medium *medium = NEW(struct medium);
    *medium = (struct medium){1,
                              making->key,
                              ++matcher->media_made,
                              making->comm,
                              making->group.size,
                              call->function->family == FAMILY_NEW_FILE,
                              function_id(call->function) == FN_Win_create_dynamic};
    if (!medium->is_file)
        medium->parts = NEW_ARRAY(struct window_part, medium->size);
    return medium;
}

static void learn_part(struct matcher *matcher, const struct call *call, const struct medium *window,
                       int rank)
{
    struct window_part *part = &window->parts[rank];
    part->is_known = true;
    part->size = call->values[F_WIN_SIZE];
    part->unit = window->is_dynamic ? 1 : call->values[F_DISP_UNIT];
    array_each (access, &part->unchecked)
        check_bounds(matcher, *access);
    free_list(&part->unchecked);
}

void media_make(struct matcher *matcher, struct call *call, struct transfer *making)
{
    struct collective *collective = making->collective;
    bool is_file = call->function->family == FAMILY_NEW_FILE;
    enum field_id made = is_file ? F_NEWFILE : F_NEWWIN;
    if (!collective || collective->mismatch || making->vantage.remote_size)
        return;
    if (!collective->medium)
        collective->medium = new_medium(matcher, call, collective);
    making->medium = medium_retain(collective->medium);
    if (!is_file)
        learn_part(matcher, call, making->medium, making->position);
    struct rank_state *state = &matcher->ranks[call->rank];
    if (call->values[made] < H_FIRST_MADE && !call_returned(call))
        call_set(call, made, H_FIRST_MADE + (int64_t)state->holdings[is_file].count);
    if (call->values[made] < H_FIRST_MADE)
        return;
    struct holding *holding = array_slot(&state->holdings[is_file], call->values[made] - H_FIRST_MADE);
    holding_clear(holding);
    *holding = (struct holding){medium_retain(making->medium), {making->position, making->vantage.size}};
    matcher->step.holding = holding;
}

static void read_target(struct matcher *matcher, const struct call *call, struct transfer *access)
{
    const int64_t *values = call->values;
    bool is_single = call->function->forms & FORM_SINGLE;
    struct block remote = {
        values[F_TARGET_DISP], is_single ? 1 : values[F_TARGET_COUNT],
        type_table_get(&matcher->ranks[call->rank].types, values[is_single ? F_DATATYPE : F_TARGET_TYPE])};
    access->target = transfer_peer_position(access, values[F_TARGET]);
    if (access->target == C_PROC_NULL)
        return;
    access->invalid |= access->target < 0 || !remote.type || !block_is_within_limits(remote);
    if (access->invalid)
        return;
    datatype_retain(remote.type);
    access->remote = remote;
    if (!epochs_allow(matcher->step.holding, access->target))
        MATCHER_TELL(matcher, stray_access, access, OUTSIDE_EPOCH);
    if (!access->medium->is_dynamic)
        check_bounds(matcher, access);
}

void media_add_transfer(struct matcher *matcher, const struct call *call, struct transfer *transfer)
{
    struct holding *holding = matcher->step.holding;
    bool is_one_sided = family_is_one_sided(call->function->family);
    transfer->medium = medium_retain(holding->medium);
    transfer->comm = holding->medium->comm;
    if (is_one_sided)
        read_target(matcher, call, transfer);
    if (is_one_sided || call->function->forms & FORM_SPLIT)
        *array_push(&holding->pending) = transfer_retain(transfer);
}

/* A transfer that another thread had not finished issuing may have been missed. */
static void complete_pending(struct matcher *matcher, const struct call *call, struct holding *holding)
{
    bool threaded = matcher->ranks[call->rank].threaded;
    size_t kept = 0;
    array_each (slot, &holding->pending) {
        struct transfer *access = *slot;
        if (!access->done &&
            (!call_covers_target(call, access->target) || (threaded && access->issued > call->entered))) {
            holding->pending.items[kept++] = access;
            continue;
        }
        step_finish(matcher, access, call);
        transfer_release(access);
    }
    holding->pending.count = kept;
}

void media_follow(struct matcher *matcher, const struct call *call)
{
    const struct function *function = call->function;
    struct holding *holding = matcher->step.holding;
    if (!holding->medium->is_file)
        epochs_follow(matcher, call, holding);
    if (call_returned(call) && (function->forms & FORM_COMPLETES || function->family == FAMILY_SPLIT_END ||
                                function_frees(function)))
        complete_pending(matcher, call, holding);
}
