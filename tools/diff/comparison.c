#include "tools/diff/comparison.h"

#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/hash.h"
#include "format/support/text.h"

/* Once the runs are known to differ, no more than this many wait for a twin elsewhere. */
enum { MOST_STRAYS = 1 << 15 };

/* Takes out the other run's oldest action under the key. Where there is none, this one waits in its turn. */
static struct action *meet(struct map *rings, uint64_t key, struct action *action)
{
    struct action *last = map_get(rings, key);
    if (last && last->run != action->run) {
        struct action *oldest = last->next;
        last->next = oldest->next;
        if (oldest == last)
            map_remove(rings, key);
        return oldest;
    }
    action->next = last ? last->next : action;
    if (last)
        last->next = action;
    map_put(rings, key, action);
    return NULL;
}

static void drain(struct comparison *comparison, struct map *rings,
                  void (*take)(struct comparison *comparison, struct action *action))
{
    map_each (entry, rings) {
        struct action *last = entry->value, *action = last->next;
        last->next = NULL;
        for (struct action *next; action; action = next) {
            next = action->next;
            take(comparison, action);
        }
    }
    map_clear(rings, NULL);
}

static void add(struct comparison *comparison, struct difference difference)
{
    firsts_add(&comparison->firsts[difference_weight(difference.kind)], difference);
}

static bool differ(int64_t one, int64_t other)
{
    return one && other && one != other;
}

static bool may_stray(const struct comparison *comparison, const struct action *action)
{
    if (!action->follows_race || (action->kind != ACTION_MESSAGE && action->kind != ACTION_ACCESS))
        return false;
    bool is_different = false;
    for (int kind = 0; kind < DIFFERENCE_KINDS; kind++)
        is_different |= comparison->firsts[difference_weight(kind)].counts[kind] != 0;
    return !is_different || comparison->strays.count < MOST_STRAYS;
}

/* After a race, the same work may fall to other ranks. So what has no equal in its own place is looked for
 * anywhere, by its contents. */
static void let_stray(struct comparison *comparison, struct action *action)
{
    bool is_access = action->kind == ACTION_ACCESS;
    uint64_t contents =
        hash_words(action->kind, action->bytes_in, action->input, is_access ? action->output : 0,
                   is_access ? action->peer : 0, action->offset, action->op);
    struct action *twin = meet(&comparison->strays, contents, action);
    if (twin) {
        action_free(twin);
        action_free(action);
    }
}

static void compare_outputs(struct comparison *comparison, struct action *one, struct action *other)
{
    bool has_same_causes = one->causes && one->causes == other->causes;
    if (has_same_causes && one->results != other->results) {
        for (int i = 0; i < 2; i++) {
            const struct action *action = i ? one : other;
            int64_t *at = &comparison->results_differ_at[action->taker.rank][action->run];
            *at = *at ? MIN(*at, action->taker.origin) : action->taker.origin;
        }
    }
    if (!differ(one->output, other->output))
        return;
    if (!has_same_causes) {
        comparison->consequences++;
        return;
    }
    struct difference difference = difference_of(DIFFERENCE_RESULT, one, other);
    rounding_judge(comparison->runs, &difference);
    if (difference.rounding == ROUNDING_EXPLAINS ||
        (one->may_round && difference.rounding == ROUNDING_UNKNOWN))
        difference.kind = DIFFERENCE_ROUNDING;
    add(comparison, difference);
}

/* An application may send all the room that MPI_Pack_size asked for. */
static bool is_packed_otherwise(const struct comparison *comparison, const struct action *one,
                                const struct action *other)
{
    return (comparison->runs[0].packs_loosely || comparison->runs[1].packs_loosely) &&
           one->scalar == H_PACKED && other->scalar == H_PACKED &&
           one->place.function == other->place.function &&
           (one->bytes_in != other->bytes_in || one->bytes_out != other->bytes_out);
}

/* Ranks must tell each other where their parts of a dynamic window are. */
static bool carries_addresses(const struct comparison *comparison, const struct action *action)
{
    return action->scalar == H_AINT && !action->op && comparison->runs[action->run].has_dynamic_window;
}

/* DIFFERENCE_KINDS if the library's part is all that could differ. */
static enum difference_kind compare_inputs(const struct action *one, const struct action *other)
{
    if (action_shape(one) != action_shape(other))
        return DIFFERENCE_ARGUMENTS;
    if (differ(one->input, other->input))
        return DIFFERENCE_DATA;
    return one->kind == ACTION_ACCESS && differ(one->output, other->output) ? DIFFERENCE_READ
                                                                            : DIFFERENCE_KINDS;
}

static void compare(struct comparison *comparison, struct action *one, struct action *other)
{
    enum difference_kind kind = compare_inputs(one, other);
    comparison->compared += one->kind != ACTION_QUERY;
    one->follows_race = other->follows_race = one->follows_race || other->follows_race;
    if (kind == DIFFERENCE_KINDS) {
        compare_outputs(comparison, one, other);
    } else if (is_packed_otherwise(comparison, one, other)) {
        comparison->packed++;
    } else if (kind == DIFFERENCE_DATA && carries_addresses(comparison, one)) {
        comparison->compared--;
    } else if (may_stray(comparison, one)) {
        firsts_add(&comparison->dealt, difference_of(kind, one, other));
        one->counterpart = action_copy(other);
        other->counterpart = action_copy(one);
        let_stray(comparison, one);
        let_stray(comparison, other);
        return;
    } else if (kind == DIFFERENCE_DATA && one->follows_race && one->op && one->causes &&
               one->kind == ACTION_COLLECTIVE && one->results == other->results) {
        /* Other shares of the same total. */
        firsts_add(&comparison->dealt, difference_of(kind, one, other));
    } else {
        add(comparison, difference_of(kind, one, other));
    }
    action_free(one);
    action_free(other);
}

static bool was_cut_short(const struct comparison *comparison, const struct action *action)
{
    return !trace_ended(comparison->runs[!action->run].trace, action->place.rank, ENDING_FINALIZED);
}

static void give_up(struct comparison *comparison, struct action *action)
{
    if (action->counterpart) {
        enum difference_kind kind = compare_inputs(action, action->counterpart);
        add(comparison, difference_of(kind, action, action->counterpart));
        /* One from each run make one difference. */
        int64_t *lone = comparison->lone_strays[kind];
        if (lone[action->run]++ < lone[!action->run])
            comparison->firsts[WEIGHT_APPLICATION].counts[kind]--;
    } else if (was_cut_short(comparison, action)) {
        comparison->beyond_end++;
    } else {
        add(comparison,
            difference_of(action->kind == ACTION_REFUSAL ? DIFFERENCE_ERROR : DIFFERENCE_UNMATCHED, action,
                          NULL));
    }
    action_free(action);
}

static void take_unmatched(struct comparison *comparison, struct action *action)
{
    if (action->kind == ACTION_QUERY) {
        action_free(action);
    } else if (may_stray(comparison, action) && !was_cut_short(comparison, action)) {
        firsts_add(&comparison->dealt, difference_of(DIFFERENCE_UNMATCHED, action, NULL));
        let_stray(comparison, action);
    } else {
        give_up(comparison, action);
    }
}

static void take_action(void *context, struct action *action)
{
    struct comparison *comparison = context;
    const struct action *waiting = map_get(&comparison->waiting, action->key);
    if (comparison->runs[!action->run].has_ended && (!waiting || waiting->run == action->run)) {
        take_unmatched(comparison, action);
        return;
    }
    struct action *twin = meet(&comparison->waiting, action->key, action);
    if (twin)
        compare(comparison, twin, action);
}

static void discard(struct comparison *comparison, struct action *action)
{
    (void)comparison;
    action_free(action);
}

static void weigh_races(struct comparison *comparison)
{
    const struct run *runs = comparison->runs;
    comparison->races_differ = runs[0].has_threads || runs[1].has_threads;
    for (int rank = 0; rank < comparison->ranks; rank++)
        comparison->races_differ |= runs[0].ranks[rank].outcomes != runs[1].ranks[rank].outcomes;
    if (comparison->races_differ)
        return;
    /* Timing explains nothing, so the same data in another place is a difference like any other. */
    struct firsts *firsts = &comparison->firsts[WEIGHT_APPLICATION];
    int64_t counts[DIFFERENCE_KINDS];
    memcpy(counts, firsts->counts, sizeof counts);
    for (int rank = 0; rank < comparison->ranks; rank++)
        for (int run = 0; run < 2; run++)
            if (comparison->dealt.of_rank[rank][run])
                firsts_add(firsts, *comparison->dealt.of_rank[rank][run]);
    for (int kind = 0; kind < DIFFERENCE_KINDS; kind++)
        firsts->counts[kind] = counts[kind] + comparison->dealt.counts[kind];
}

bool comparison_make(struct comparison *comparison)
{
    struct run *runs = comparison->runs;
    size_t ranks = (size_t)(comparison->ranks = runs[0].trace->ranks);

    for (int weight = 0; weight < WEIGHTS; weight++)
        comparison->firsts[weight].of_rank = memory_zeroed(ranks, sizeof *comparison->dealt.of_rank);
    comparison->dealt.of_rank = memory_zeroed(ranks, sizeof *comparison->dealt.of_rank);
    comparison->results_differ_at = memory_zeroed(ranks, sizeof *comparison->results_differ_at);
    for (int run = 0; run < 2; run++) {
        runs[run].take = take_action;
        runs[run].context = comparison;
    }
    if (!runs_read(runs))
        return false;
    drain(comparison, &comparison->waiting, take_unmatched);
    weigh_races(comparison);
    drain(comparison, &comparison->strays, comparison->races_differ ? give_up : discard);
    differences_add_failures(comparison);
    return causes_choose(comparison);
}

void comparison_release(struct comparison *comparison)
{
    drain(comparison, &comparison->waiting, discard);
    drain(comparison, &comparison->strays, discard);
    for (int weight = 0; weight < WEIGHTS; weight++)
        firsts_release(&comparison->firsts[weight], comparison->ranks);
    firsts_release(&comparison->dealt, comparison->ranks);
    free(comparison->results_differ_at);
    run_close(&comparison->runs[0]);
    run_close(&comparison->runs[1]);
}
