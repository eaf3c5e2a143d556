/* Keeping the earliest differences, and those between the runs' verdicts. */
#include <stdlib.h>

#include "tools/diff/comparison.h"

struct difference difference_of(enum difference_kind kind, struct action *one, struct action *other)
{
    bool in_output = difference_is_in_output(kind);
    struct difference difference = {kind, in_output ? one->taker.rank : one->place.rank};
    difference.actions[one->run] = one;
    difference.actions[!one->run] = other;
    for (int run = 0; run < 2; run++) {
        const struct action *action = difference.actions[run];
        if (action)
            difference.moments[run] = in_output ? 2 * action->taken_at + 1 : 2 * action->place.number;
    }
    return difference;
}

static void difference_free(struct difference *difference)
{
    if (!difference)
        return;
    action_free(difference->actions[0]);
    action_free(difference->actions[1]);
    free(difference);
}

/* A call that fails also lacks a twin, and the first says more. */
static bool comes_before(const struct difference *one, const struct difference *other, int run)
{
    return one->moments[run] != other->moments[run] ? one->moments[run] < other->moments[run]
                                                    : one->kind < other->kind;
}

void firsts_add(struct firsts *firsts, struct difference difference)
{
    firsts->counts[difference.kind]++;
    for (int run = 0; run < 2; run++) {
        struct difference **first = &firsts->of_rank[difference.rank][run];
        if (!difference.moments[run] || (*first && !comes_before(&difference, *first, run)))
            continue;
        difference_free(*first);
        *first = memory_copy(&difference, sizeof difference);
        (*first)->actions[0] = action_copy(difference.actions[0]);
        (*first)->actions[1] = action_copy(difference.actions[1]);
    }
}

void firsts_release(struct firsts *firsts, int ranks)
{
    for (int rank = 0; firsts->of_rank && rank < ranks; rank++) {
        difference_free(firsts->of_rank[rank][0]);
        difference_free(firsts->of_rank[rank][1]);
    }
    free(firsts->of_rank);
}

static const struct failure *find_failure(const struct run *run, bool is_wrong_answer)
{
    array_each (failure, &run->diagnosis.failures)
        if ((failure->verdict == VERDICT_WRONG_ANSWER) == is_wrong_answer)
            return failure;
    return NULL;
}

/* Timing decides which rank dies first, and where a job is when it is stopped. */
static bool are_alike(const struct failure *one, const struct failure *other)
{
    if (!one || !other)
        return one == other;
    if (one->verdict != other->verdict || one->verdict == VERDICT_STOPPED)
        return one->verdict == other->verdict;
    return one->place.function == other->place.function &&
           (one->verdict == VERDICT_CRASH || one->place.rank == other->place.rank);
}

static void add_wrong_answer(struct comparison *comparison, int run, const struct failure *failure)
{
    struct call_place place = failure->place;
    struct action *message = comparison->runs[run].ranks[place.rank].corrupted;
    if (message && message->taker.origin != place.origin)
        message = NULL;
    /* In a collective, the two runs together show better than one which rank got the wrong data. */
    if (!message && comparison->results_differ_at[place.rank][run] == place.origin)
        return;
    struct difference difference = {DIFFERENCE_TRANSIT, place.rank};
    difference.failures[run] = failure;
    difference.actions[run] = message;
    difference.moments[run] = 2 * (message ? message->taken_at : place.number) + 1;
    struct firsts *firsts = &comparison->firsts[WEIGHT_LIBRARY];
    const struct difference *known = firsts->of_rank[place.rank][run];
    if (known && known->moments[run] == difference.moments[run]) {
        firsts->counts[known->kind]--;
        difference.moments[!run] = known->moments[!run];
    }
    firsts_add(firsts, difference);
}

void differences_add_failures(struct comparison *comparison)
{
    const struct run *runs = comparison->runs;
    const struct failure *wrong[] = {find_failure(&runs[0], true), find_failure(&runs[1], true)},
                         *ends[] = {find_failure(&runs[0], false), find_failure(&runs[1], false)};
    for (int run = 0; run < 2; run++)
        if (wrong[run] && !are_alike(wrong[0], wrong[1]))
            add_wrong_answer(comparison, run, wrong[run]);
    if (are_alike(ends[0], ends[1]))
        return;
    int run = !ends[0] || (ends[1] && ends[0]->verdict == VERDICT_STOPPED);
    struct difference difference = {ends[run]->verdict == VERDICT_STOPPED ? DIFFERENCE_ENDING
                                                                          : DIFFERENCE_FAILURE,
                                    MAX(0, ends[run]->place.rank), .failures = {ends[0], ends[1]}};
    difference.moments[run] = 2 * ends[run]->place.number + 1;
    firsts_add(&comparison->firsts[difference_weight(difference.kind)], difference);
}
