/* Finds programs that finish only because the library buffers. The run is played again with every standard
 * send synchronous, as MPI allows; a cycle of ranks that then wait for each other is a
 * finding. Waits whose outcome could have been different, such as polls and wildcards, are let through. */
#include <stdlib.h>

#include "format/check/checker.h"

enum { FIRST_BATCH = 4096, PASSES = -1, UNKNOWN_YET = -2 };

struct stop {
    struct transfer *transfer;
    int64_t number; /* of the call that waits for it */
};

struct runner {
    ARRAY(struct stop) stops;
    size_t next;
    int64_t last_number;
    int wildcard_source; /* the one rank that its wildcards have matched, plus 1; -1 for several */
    bool on_path, stalled;
};

struct demand {
    int rank;
    int64_t number; /* the call that it must get to */
};

struct buffering {
    struct checker *checker;
    struct runner *runners;
    ARRAY(struct demand) path;
    size_t waiting, batch;
    bool ended;
};

struct buffering *buffering_new(struct checker *checker)
{
    struct buffering *buffering = NEW(struct buffering);
    *buffering =
        (struct buffering){checker, NEW_ARRAY(struct runner, checker->trace->ranks), .batch = FIRST_BATCH};
    return buffering;
}

/* The last call that a rank has begun. */
static int64_t reached(const struct runner *runner)
{
    return runner->next < runner->stops.count ? runner->stops.items[runner->next].number
                                              : runner->last_number;
}

static struct demand demand_on(const struct buffering *buffering, bool found, int rank, int64_t number)
{
    if (!found)
        return (struct demand){buffering->ended ? PASSES : UNKNOWN_YET, 0};
    return (struct demand){number <= reached(&buffering->runners[rank]) ? PASSES : rank, number};
}

static bool is_standard_send(const struct transfer *transfer)
{
    return transfer->sends && !(transfer->place.function->forms & (FORM_BUFFERED | FORM_SYNCHRONOUS));
}

/* What stands in the way of a transfer's completion. */
static struct demand obstacle(const struct buffering *buffering, const struct transfer *transfer)
{
    struct demand demand = {PASSES, 0};
    struct collective *collective = transfer->collective;
    enum awaited awaited = collective ? transfer_awaits(transfer) : AWAITS_NOBODY;
    if (awaited == AWAITS_ROOT)
        return demand_on(buffering, collective->numbers[transfer->root] != 0,
                         collective->group.members[transfer->root], collective->numbers[transfer->root]);
    for (; awaited == AWAITS_ALL && collective->cursor < collective->group.size; collective->cursor++) {
        int64_t number = collective->numbers[collective->cursor];
        demand = demand_on(buffering, number != 0, collective->group.members[collective->cursor], number);
        if (demand.rank != PASSES)
            return demand;
    }
    const struct partner *receiver = &transfer->receiver, *sender = &transfer->sender;
    if (transfer->sends && !(transfer->place.function->forms & FORM_BUFFERED) &&
        !(receiver->by_wildcard && buffering->runners[receiver->rank].wildcard_source < 0))
        demand = demand_on(buffering, receiver->found, receiver->rank, receiver->number);
    if (demand.rank == PASSES && transfer->receives &&
        !(transfer->source == C_ANY_SOURCE && buffering->runners[transfer->place.rank].wildcard_source < 0))
        demand = demand_on(buffering, sender->found, sender->rank, sender->number);
    return demand;
}

static void pass(struct buffering *buffering, struct runner *runner)
{
    transfer_release(runner->stops.items[runner->next++].transfer);
    buffering->waiting--;
}

static const struct transfer *waiting_in(const struct buffering *buffering, size_t step)
{
    const struct runner *runner = &buffering->runners[buffering->path.items[step].rank];
    return runner->stops.items[runner->next].transfer;
}

/* The cycle runs from `rank` to the end of the path. One of its sends was buffered. */
static void break_cycle(struct buffering *buffering, int rank)
{
    size_t first = buffering->path.count - 1;
    while (buffering->path.items[first].rank != rank)
        first--;
    size_t chosen = first;
    range_list ranks = {0};
    for (size_t step = first; step < buffering->path.count; step++) {
        const struct transfer *best = waiting_in(buffering, chosen), *transfer = waiting_in(buffering, step);
        if (is_standard_send(transfer) &&
            (!is_standard_send(best) || transfer->place.rank < best->place.rank))
            chosen = step;
        ranges_add(&ranks, transfer->place.rank);
    }
    const struct transfer *transfer = waiting_in(buffering, chosen);
    const struct transfer *next =
        waiting_in(buffering, chosen + 1 < buffering->path.count ? chosen + 1 : first);
    SCOPED char *who = describe_ranks(&ranks);
    if (is_standard_send(transfer))
        finding_add(buffering->checker, "needs-buffering", BLAME_APPLICATION, transfer->place,
                    next == transfer ? NULL : &next->place,
                    "%s would deadlock if %s waited for its receive, as MPI allows", who,
                    transfer->place.function->name);
    free(ranks.items);
    pass(buffering, &buffering->runners[transfer->place.rank]);
    while (buffering->path.count > chosen + 1)
        buffering->runners[buffering->path.items[--buffering->path.count].rank].on_path = false;
}

/* Runs a rank as far as it goes, running first whoever it waits for. */
static void run(struct buffering *buffering, int rank)
{
    *array_push(&buffering->path) = (struct demand){rank, INT64_MAX};
    while (buffering->path.count) {
        struct demand goal = buffering->path.items[buffering->path.count - 1];
        struct runner *runner = &buffering->runners[goal.rank];
        bool arrived = runner->next == runner->stops.count || reached(runner) >= goal.number;
        struct demand demand =
            arrived ? goal : obstacle(buffering, runner->stops.items[runner->next].transfer);
        runner->on_path = true;
        if (arrived || demand.rank == UNKNOWN_YET ||
            (demand.rank >= 0 && buffering->runners[demand.rank].stalled)) {
            runner->stalled = reached(runner) < goal.number;
            runner->on_path = false;
            buffering->path.count--;
        } else if (demand.rank == PASSES) {
            pass(buffering, runner);
        } else if (buffering->runners[demand.rank].on_path) {
            break_cycle(buffering, demand.rank);
        } else {
            *array_push(&buffering->path) = demand;
        }
    }
}

static void run_all(struct buffering *buffering)
{
    int ranks = buffering->checker->trace->ranks;
    for (int rank = 0; rank < ranks; rank++)
        run(buffering, rank);
    for (struct runner *runner = buffering->runners; runner < buffering->runners + ranks; runner++) {
        runner->stops.count -= runner->next;
        if (runner->next)
            memmove(runner->stops.items, runner->stops.items + runner->next,
                    runner->stops.count * sizeof(struct stop));
        runner->next = 0;
        runner->stalled = false;
    }
    buffering->batch = 2 * buffering->waiting + FIRST_BATCH + (size_t)ranks;
}

void buffering_follow_call(struct buffering *buffering, const struct call *call,
                           const struct match_step *step)
{
    struct runner *runner = &buffering->runners[call->rank];
    const struct rank_state *state = &buffering->checker->matcher->ranks[call->rank];
    enum family family = call->function->family;
    runner->last_number = call->number;
    if (buffering->waiting >= buffering->batch)
        run_all(buffering);
    if (call->function->forms & FORM_POLL || family == FAMILY_WAIT_ANY || family == FAMILY_WAIT_SOME ||
        family == FAMILY_FREE || state->threaded || state->concurrent)
        return;
    array_each (finished, &step->finished) {
        struct transfer *transfer = *finished;
        bool is_guess = transfer->uncertain || transfer->cancelling || transfer->lane;
        if (!is_guess &&
            (transfer->collective || (!transfer->is_pattern && (transfer->sends || transfer->receives)))) {
            *array_push(&runner->stops) = (struct stop){transfer_retain(transfer), call->number};
            buffering->waiting++;
        }
    }
}

void buffering_follow_message(struct buffering *buffering, const struct transfer *send,
                              const struct transfer *receive)
{
    int *known = &buffering->runners[receive->place.rank].wildcard_source;
    if (receive->source == C_ANY_SOURCE)
        *known = !*known || *known == send->place.rank + 1 ? send->place.rank + 1 : -1;
}

void buffering_end(struct buffering *buffering)
{
    buffering->ended = true;
    run_all(buffering);
}

void buffering_free(struct buffering *buffering)
{
    for (int rank = 0; rank < buffering->checker->trace->ranks; rank++) {
        array_each (stop, &buffering->runners[rank].stops)
            transfer_release(stop->transfer);
        free(buffering->runners[rank].stops.items);
    }
    free(buffering->runners);
    free(buffering->path.items);
    free(buffering);
}
