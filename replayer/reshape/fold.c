#include "replayer/reshape/fold.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/text.h"

struct call *fold_begin(struct fold *fold, enum function_id id)
{
    call_reset(&fold->call, &function_table[id]);
    return &fold->call;
}

void fold_emit(struct fold *fold, struct call *call, int process, int64_t time)
{
    struct folded_process *own = &fold->processes[process];
    call->rank = process;
    call->thread = call->depth = 0;
    call->number = ++own->calls;
    call->entered = MAX(own->time + 1, fold->matcher->ended ? 0 : time);
    call->left = own->time = call->entered + 1;
    reshaping_emit(fold->reshaping, call);
}

static struct operation *operation_of(const struct transfer *transfer)
{
    return (struct operation *)transfer->mark;
}

static void forget_pattern(struct fold *fold, int rank, int64_t request)
{
    if (request < H_FIRST_MADE)
        return;
    struct operation **slot = array_slot(&fold->ranks[rank].patterns, request - H_FIRST_MADE);
    operation_release(fold, *slot);
    *slot = NULL;
}

static void begin_transfer(struct fold *fold, const struct call *call, struct transfer *transfer)
{
    enum family family = transfer_family(transfer);
    bool is_collective = transfer->collective && !family_makes_comm(family);
    int uses = transfer->is_pattern || is_collective ? 1 : transfer->sends + transfer->receives;
    if (!uses || transfer->peeks || (transfer->invalid && !is_collective))
        return;
    struct operation *operation = transfer->pattern_mark ? (struct operation *)transfer->pattern_mark
                                                         : operation_new(fold, call, transfer);
    operation->uses += transfer->pattern_mark ? uses : uses - 1;
    transfer->mark = (uint64_t)operation;
    if (transfer->is_pattern)
        *array_slot(&fold->ranks[call->rank].patterns, transfer->request - H_FIRST_MADE) = operation;
}

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct fold *fold = context;
    enum family family = call->function->family;
    if (reshaping_refuses(fold->reshaping, call) || step->rejected)
        return;
    if (family == FAMILY_OMITTED)
        fold->reshaping->tally->skipped[call->function->id]++;
    if (step->uses_unknown) {
        if (family_operates(family) && call_returned(call))
            reshaping_refuse(fold->reshaping,
                             "call %" PRId64 " of rank %d, %s, uses a handle whose making is not recorded",
                             call->number, call->rank, call->function->name);
        return;
    }
    fold_follow_comms(fold, call);
    fold_follow_objects(fold, call);
    forget_pattern(fold, call->rank, call->values[family == FAMILY_FREE ? F_REQUEST : F_NEWREQUEST]);
    array_each (transfer, &step->started)
        begin_transfer(fold, call, *transfer);
    array_each (transfer, &step->finished)
        if ((*transfer)->cancelled && !(*transfer)->collective)
            operation_release(fold, operation_of(*transfer));
}

static void on_message(void *context, const struct transfer *send, const struct transfer *receive)
{
    if (send->mark)
        fold_message(context, send, receive);
    operation_release(context, operation_of(send));
    operation_release(context, operation_of(receive));
}

static bool moves_anything(const struct collective *collective)
{
    return collective->arrived == collective->group.size && !collective_makes_comm(collective) &&
           (!collective->first->is_pattern || collective->mismatch);
}

static void take_collective(struct fold *fold, const struct collective *collective, bool may_stay_open)
{
    if (!moves_anything(collective))
        return;
    const char *name = collective->first->place.function->name;
    if (collective->mismatch)
        reshaping_refuse(fold->reshaping, "the members of an %s disagree on its %s", name,
                         collective->mismatch);
    for (int i = 0; i < collective->group.size; i++)
        if (collective->members[i]->invalid || !collective->members[i]->mark)
            reshaping_refuse(fold->reshaping, "an %s has invalid arguments", name);
    /* A member that disagrees may be the making of a request, which holds its operation itself. */
    if (fold->reshaping->failed)
        return;
    fold_collective(fold, collective, may_stay_open);
    for (int i = 0; i < collective->group.size && !may_stay_open; i++)
        operation_release(fold, operation_of(collective->members[i]));
}

/* Those that the trace ends in wait until it has been completed. */
static void on_collective(void *context, struct collective *collective)
{
    struct fold *fold = context;
    if (!fold->matcher->ended)
        take_collective(fold, collective, false);
}

static bool has_short_buffer(const struct collective *collective)
{
    for (int i = 0; i < collective->group.size; i++)
        if (collective->members[i] && transfer_ran_short(collective->members[i]))
            return true;
    return false;
}

/* A buffer is short in a replay only if its call never returned, so such a collective comes last. */
static int compare_last_collectives(const void *a, const void *b)
{
    const struct collective *one = *(struct collective *const *)a, *other = *(struct collective *const *)b;
    int by_buffers = has_short_buffer(one) - has_short_buffer(other);
    return by_buffers ? by_buffers
                      : (one->first->began > other->first->began) - (one->first->began < other->first->began);
}

static void take_last_collectives(struct fold *fold)
{
    ARRAY(struct collective *) open = {0};
    map_each (entry, &fold->matcher->collectives)
        if (moves_anything(entry->value))
            *array_push(&open) = entry->value;
    if (open.count)
        qsort(open.items, open.count, sizeof(struct collective *), compare_last_collectives);
    for (size_t i = 0; i < open.count; i++)
        take_collective(fold, open.items[i], i + 1 == open.count && has_short_buffer(open.items[i]));
    free(open.items);
}

static void emit_everywhere(struct fold *fold, enum function_id id)
{
    for (int process = 0; process < fold->reshaping->trace.ranks; process++)
        fold_emit(fold, fold_begin(fold, id), process, 0);
}

static bool is_deadlocked(const struct diagnosis *diagnosis)
{
    array_each (finding, &diagnosis->findings)
        if (strcmp((*finding)->kind, "deadlock") == 0)
            return true;
    return false;
}

static bool fold_source(struct fold *fold)
{
    struct reshaping *reshaping = fold->reshaping;
    if (is_deadlocked(&reshaping->recorded)) {
        reshaping_refuse(reshaping, "the trace ends in a deadlock, which folding would undo; try --ranks");
        return false;
    }
    for (int process = 0; process < reshaping->trace.ranks; process++)
        fold_emit(fold, fold_begin(fold, FN_Init), process, reshaping->source->start);
    if (!reshaping_read_source(reshaping, fold->matcher) ||
        !trace_complete(fold->matcher, (struct thread_joiner){0}, reshaping->tally))
        return false;
    for (int process = 0; process < reshaping->trace.ranks; process++)
        fold_wait(fold, process);
    take_last_collectives(fold);
    if (trace_ended(&reshaping->trace, 0, ENDING_FINALIZED))
        emit_everywhere(fold, FN_Finalize);
    return !reshaping->failed;
}

bool fold_calls(struct reshaping *reshaping)
{
    SCOPED struct fold *fold = NEW(struct fold);
    fold->reshaping = reshaping;
    fold->matcher = matcher_new(reshaping->source);
    fold->ranks = NEW_ARRAY(struct folded_rank, reshaping->source->ranks);
    fold->processes = NEW_ARRAY(struct folded_process, reshaping->trace.ranks);
    matcher_observe(fold->matcher, (struct observer){fold, on_call, NULL, on_message, on_collective});
    bool read = fold_source(fold);
    matcher_free(fold->matcher);
    fold_free_objects(fold);
    free(fold->ranks);
    free(fold->processes);
    call_release(&fold->call);
    call_release(&fold->spare);
    return read;
}
