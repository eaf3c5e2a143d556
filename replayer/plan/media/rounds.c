/* The history of one class: its rounds of updates, and what each read may find. */
#include <stdlib.h>

#include "replayer/plan/media/effects.h"

enum { MOST_ROUNDS_SPANNED = 64 };

struct round {
    size_t first;       /* of its updates */
    access_list lasts;  /* that stand for all of them in coming before something */
    access_list firsts; /* and in coming after */
    struct effect effect;
};

struct history {
    const struct order *order;
    const struct space *space;
    const struct class *class;
    index_list updates; /* places among the class's accesses */
    ARRAY(struct round) rounds;
    struct holds start, ever;
};

bool access_precedes(const struct order *order, const struct access *one, const struct access *other)
{
    if (one->handle == other->handle) {
        if (one->is_barrier && other->turn >= one->turn)
            return true;
        if (one->rank == other->rank &&
            (one->settled <= other->issued ||
             (one->keeps_order && other->keeps_order && one->issued < other->issued)))
            return true;
    }
    return order_has_seen(order, other->start, one->finisher, one->finished) ||
           order_has_seen(order, other->exposure, one->finisher, one->finished) ||
           (one->op == H_NO_OP && order_has_seen(order, other->start, one->rank, one->settled));
}

static const struct access *access_at(const struct history *history, size_t place)
{
    return &history->space->accesses.items[history->class->accesses.items[place]];
}

static struct access *find_like(const access_list *list, const struct access *access)
{
    for (size_t i = list->count; i-- > 0;) {
        struct access *like = &list->items[i];
        if (like->rank == access->rank && like->finisher == access->finisher &&
            like->handle == access->handle && like->keeps_order == access->keeps_order &&
            like->is_barrier == access->is_barrier && !like->exposure == !access->exposure)
            return like;
    }
    return NULL;
}

static void add_last(struct round *round, const struct access *access)
{
    struct access *like = find_like(&round->lasts, access);
    if (!like) {
        *array_push(&round->lasts) = *access;
        return;
    }
    like->turn = MAX(like->turn, access->turn);
    like->issued = MAX(like->issued, access->issued);
    like->settled = MAX(like->settled, access->settled);
    like->finished = MAX(like->finished, access->finished);
}

static void add_first(struct round *round, const struct access *access)
{
    struct access *like = find_like(&round->firsts, access);
    if (!like || access->issued < like->issued)
        *(like ? like : array_push(&round->firsts)) = *access;
}

static bool round_precedes(const struct history *history, const struct round *round,
                           const struct access *access)
{
    array_each (last, &round->lasts)
        if (!access_precedes(history->order, last, access))
            return false;
    return true;
}

static bool round_follows(const struct history *history, const struct round *round,
                          const struct access *access)
{
    array_each (first, &round->firsts)
        if (!access_precedes(history->order, access, first))
            return false;
    return true;
}

static void free_round(struct round *round)
{
    free(round->lasts.items);
    free(round->firsts.items);
    *round = (struct round){0};
}

/* An update joins all the rounds that it may race with into one. */
static void add_update(struct history *history, size_t place)
{
    const struct access *update = access_at(history, place);
    size_t own = history->rounds.count;
    while (own && !round_precedes(history, &history->rounds.items[own - 1], update))
        own--;
    if (own == history->rounds.count)
        *array_push(&history->rounds) = (struct round){history->updates.count};
    struct round *round = &history->rounds.items[own];
    for (struct round *later = round + 1; later < history->rounds.items + history->rounds.count; later++) {
        array_each (last, &later->lasts)
            add_last(round, last);
        array_each (first, &later->firsts)
            add_first(round, first);
        free_round(later);
    }
    history->rounds.count = own + 1;
    add_last(round, update);
    add_first(round, update);
    *array_push(&history->updates) = place;
}

static void set_found(struct plan_value *value, struct holds holds)
{
    value->least = (int32_t)holds.least;
    value->most = (int32_t)holds.most;
}

/* A fetching sum comes after its origin's earlier ones, and before the later ones. */
static void narrow_sums(const struct history *history, const struct round *round, struct plan_value *values)
{
    const struct effect *effect = &round->effect;
    const size_t *places = history->updates.items + round->first;
    for (int direction = 0; direction < 2; direction++) {
        struct map counts = {0};
        for (int64_t i = 0; i < effect->updates; i++) {
            size_t place = places[direction ? effect->updates - 1 - i : i];
            const struct access *update = access_at(history, place);
            int64_t own = update->keeps_order ? map_get_index(&counts, (uint64_t)update->rank) + 1 : 0;
            map_put_index(&counts, (uint64_t)update->rank, (size_t)own);
            if (direction)
                values[place].most -= (int32_t)(own + 1);
            else
                values[place].least += (int32_t)own;
        }
        map_clear(&counts, NULL);
    }
}

static void play_round(struct history *history, size_t index, struct plan_value *values)
{
    struct round *round = &history->rounds.items[index];
    size_t end = index + 1 < history->rounds.count ? round[1].first : history->updates.count;
    struct effect *effect = &round->effect;
    *effect = (struct effect){round->firsts.items[0].op, (int64_t)(end - round->first),
                              index ? round[-1].effect.after : history->start};
    for (size_t i = round->first; i < end && effect->op != OP_FORGET; i++) {
        int op = access_at(history, history->updates.items[i])->op;
        effect->op = op == effect->op || op == OP_FORGET ? op : MIXED_OPS;
    }
    effect_choose(effect, history->class, (int64_t)index);
    history->ever = holds_either(history->ever, effect->during);
    for (size_t i = round->first; i < end; i++) {
        struct plan_value *value = &values[history->updates.items[i]];
        value->given =
            (int32_t)effect_given(effect, history->class, access_at(history, history->updates.items[i])->op);
        value->compared = (int32_t)effect->compared;
        set_found(value, effect->updates == 1 ? effect->before : effect->during);
    }
    if (effect->op == H_SUM && effect->given && effect->updates > 1)
        narrow_sums(history, round, values);
}

static struct holds found_by_read(const struct history *history, const struct access *read)
{
    const struct round *rounds = history->rounds.items;
    size_t first = 0, end = history->rounds.count; /* of the rounds that it may race with */
    for (size_t high = end; first < high;) {
        size_t middle = high - 1 - (high - first - 1) / 2;
        if (round_precedes(history, &rounds[middle], read))
            first = middle + 1;
        else
            high = middle;
    }
    for (size_t low = first; low < end;) {
        size_t middle = low + (end - low - 1) / 2;
        if (round_follows(history, &rounds[middle], read))
            end = middle;
        else
            low = middle + 1;
    }
    if (end - first > MOST_ROUNDS_SPANNED)
        return history->ever;
    struct holds found = first ? rounds[first - 1].effect.after : history->start;
    for (size_t i = first; i < end; i++)
        found = holds_either(found, rounds[i].effect.during);
    return found;
}

/* A round is looked at by the first inspection after it, unless the next round may have begun by then. */
static void inspect(const struct history *history, size_t index, sighting_list *sightings)
{
    const struct round *round = &history->rounds.items[index];
    const struct space *space = history->space;
    const access_list *inspections =
        space->owner >= 0 ? space->own_inspections
                          : map_get(&space->inspections_by_rank, (uint64_t)round->lasts.items[0].rank);
    if (!inspections)
        return;
    size_t first = 0;
    for (size_t high = inspections->count; first < high;) {
        size_t middle = first + (high - first) / 2;
        const struct access *inspection = &inspections->items[middle];
        if (round_precedes(history, round, inspection))
            high = middle;
        else
            first = middle + 1;
    }
    if (first == inspections->count || round->effect.after.least < 0 ||
        (index + 1 < history->rounds.count && !round_follows(history, round + 1, &inspections->items[first])))
        return;
    struct sighting *sighting = array_push(sightings);
    *sighting = (struct sighting){inspections->items[first].note, {(int32_t)history->class->first_interval}};
    set_found(&sighting->value, round->effect.after);
}

/* Memory that the library allocates is filled after the call, when others may already be using it. */
static bool is_to_be_filled(const struct history *history)
{
    const struct space *space = history->space;
    struct access fill = {.op = H_REPLACE,
                          .rank = space->owner,
                          .finisher = space->owner,
                          .settled = space->fill_tick,
                          .finished = space->fill_tick};
    bool is_needed = false;
    for (size_t i = 0; i < history->class->accesses.count; i++) {
        const struct access *access = access_at(history, i);
        if (space->fill_tick && !access_precedes(history->order, &fill, access))
            return false;
        is_needed |= access->reads || space->owner >= 0;
    }
    return is_needed && history->class->starts_filled;
}

bool rounds_solve(const struct order *order, const struct space *space, const struct class *class,
                  struct plan_value *values, sighting_list *sightings)
{
    struct history history = {order, space, class};
    bool is_filled = is_to_be_filled(&history);
    history.start = history.ever = is_filled ? (struct holds){START_VALUE, START_VALUE} : ANYTHING;
    for (size_t i = 0; i < class->accesses.count; i++) {
        values[i] = (struct plan_value){(int32_t) class->first_interval, .least = -1};
        if (access_at(&history, i)->op != H_NO_OP && !class->is_opaque)
            add_update(&history, i);
    }
    for (size_t i = 0; i < history.rounds.count; i++) {
        play_round(&history, i, values);
        inspect(&history, i, sightings);
    }
    for (size_t i = 0; i < class->accesses.count && !class->is_opaque; i++) {
        const struct access *access = access_at(&history, i);
        if (access->op == H_NO_OP)
            set_found(&values[i], found_by_read(&history, access));
        if (!access->reads)
            values[i].least = -1;
    }
    array_each (round, &history.rounds)
        free_round(round);
    free(history.rounds.items);
    free(history.updates.items);
    return is_filled;
}
