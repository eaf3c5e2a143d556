/* Completes actions with their outputs, and with what the other ranks put in. */
#include <stdlib.h>

#include "format/check/checker.h"
#include "format/support/hash.h"
#include "tools/arrivals.h"
#include "tools/diff/run.h"

static void set_taker(const struct run *run, struct action *action, const struct transfer *taker)
{
    action->taker = taker->place;
    action->taken_at = MAX(taker->end_number, taker->place.number);
    /* Holding on to a transfer changes nothing that it says. */
    action->taking = run->payloads ? transfer_retain((struct transfer *)taker) : NULL;
}

void actions_end_message(void *context, const struct transfer *send, const struct transfer *receive)
{
    struct run *run = context;
    struct action *action = map_remove(&run->open, (uintptr_t)send);
    if (!action)
        return;
    struct run_rank *receiver = &run->ranks[receive->place.rank];
    set_taker(run, action, receive);
    action->follows_race |= receiver->has_raced;
    action->input = send->overlapped ? 0 : send->sent_hash;
    if (arrival_is_comparable(send, receive)) {
        action->causes = (uint64_t)send->sent_hash;
        action->output = receive->received_hash;
        action->results = (uint64_t)receive->received_hash;
    }
    if (arrival_has_changed(send, receive) &&
        (!receiver->corrupted || action->taken_at < receiver->corrupted->taken_at)) {
        action_free(receiver->corrupted);
        receiver->corrupted = action_copy(action);
    }
    run->take(run->context, action);
}

/* Minima and maxima are exact, but for the sign of a zero and for NaN. */
static bool may_round(const struct action *action)
{
    enum arithmetic arithmetic = element_table[action->scalar].arithmetic;
    bool is_inexact = arithmetic == ARITHMETIC_REAL || arithmetic == ARITHMETIC_COMPLEX ||
                      action->scalar == H_REAL16 || action->scalar == H_COMPLEX32;
    return action->op >= H_FIRST_MADE || (is_inexact && (action->op == H_SUM || action->op == H_PROD));
}

static struct operands *list_operands(const struct collective *collective)
{
    int count = collective->group.size;
    struct operands *operands = memory_zeroed(1, sizeof *operands + (size_t)count * sizeof(struct operand));
    operands->holders = 1;
    operands->count = count;
    for (int i = 0; i < count; i++)
        operands->items[i] =
            (struct operand){collective->group.members[i], collective->members[i]->sent_hash};
    return operands;
}

static struct action *open_member(const struct run *run, const struct transfer *member)
{
    struct action *action = member ? map_get(&run->open, (uintptr_t)member) : NULL;
    return action && action->kind == ACTION_COLLECTIVE ? action : NULL;
}

void actions_end_collective(void *context, struct collective *collective)
{
    struct run *run = context;
    uint64_t causes = 0, results = 0;
    bool is_known = !collective->mismatch, follows_race = false;
    for (int i = 0; i < collective->group.size; i++) {
        const struct transfer *member = collective->members[i];
        struct action *action = open_member(run, member);
        is_known &= action && !member->invalid && (!action->bytes_in || sent_hash_holds(member));
        if (!action)
            continue;
        set_taker(run, action, member);
        action->input = member->overlapped ? 0 : member->sent_hash;
        if (action->bytes_out && !member->overlapped)
            action->output = member->received_hash;
        causes = hash_words((int64_t)causes, (int64_t)action->causes, (int64_t)action_shape(action),
                            action->input);
        results = hash_words((int64_t)results, action->output);
        follows_race |= action->follows_race;
    }
    bool reduces = family_reduces(transfer_family(collective->first));
    struct operands *operands = is_known && reduces && run->payloads ? list_operands(collective) : NULL;
    for (int i = 0; i < collective->group.size; i++) {
        struct action *action = open_member(run, collective->members[i]);
        if (!action)
            continue;
        map_remove(&run->open, (uintptr_t)collective->members[i]);
        action->causes = is_known ? causes : 0;
        action->results = results;
        action->follows_race = follows_race;
        action->may_round = may_round(action);
        if ((action->operands = operands))
            operands->holders++;
        run->take(run->context, action);
    }
    operands_release(operands);
}

void actions_end_read(void *context, const struct transfer *read, int64_t hash)
{
    struct run *run = context;
    struct run_rank *rank = &run->ranks[read->place.rank];
    bool fetches = transfer_family(read) == FAMILY_FETCH;
    if (fetches || transfer_has_form(read, FORM_SHARED))
        rank->outcomes = hash_words((int64_t)rank->outcomes, hash);
    struct action *action = map_remove(&run->open, (uintptr_t)read);
    if (!action)
        return;
    set_taker(run, action, read);
    action->output = fetches || read->overlapped ? 0 : hash;
    run->take(run->context, action);
}

static int compare_by_place(const void *a, const void *b)
{
    const struct action *one = *(struct action *const *)a, *other = *(struct action *const *)b;
    if (one->place.rank != other->place.rank)
        return one->place.rank - other->place.rank;
    return (one->place.number > other->place.number) - (one->place.number < other->place.number);
}

/* What is left was begun and never finished. */
void actions_end_all(struct run *run)
{
    ARRAY(struct action *) left = {0};
    map_each (entry, &run->open)
        *array_push(&left) = entry->value;
    map_clear(&run->open, NULL);
    if (left.count)
        qsort(left.items, left.count, sizeof(struct action *), compare_by_place);
    array_each (action, &left)
        run->take(run->context, *action);
    free(left.items);
}
