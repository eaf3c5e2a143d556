/* Vector clocks, worked out once the whole trace has been read. Ranks that leave a collective together share
 * one. */
#include "replayer/plan/media/order.h"

#include <stdlib.h>

/* Past this, order is forgotten, and a replay accepts more outcomes than it need. */
#define MOST_CLOCK_BYTES (INT64_C(1) << 30)

struct clock {
    int64_t holders;
    int64_t ticks[];
};

/* Its takers learn all that its givers knew. */
struct meeting {
    int absent_givers, takers;
    struct clock *clock, *last_given;
    int64_t depth;
};

struct entry {
    int64_t tick;
    enum { TAKE, MARK, GIVE } kind;
    size_t index; /* of a meeting or a mark */
};

struct mark {
    int rank;
    int64_t tick, depth;
    struct clock *clock;
};

struct runner {
    ARRAY(struct entry) entries;
    size_t next;
    struct clock *clock; /* its own tick in there may be old */
    int64_t depth;
};

struct order {
    int ranks;
    int64_t start, clock_bytes;
    struct runner *runners;
    ARRAY(struct meeting) meetings;
    ARRAY(struct mark) marks;
};

struct order *order_new(const struct trace *trace)
{
    struct order *order = NEW(struct order);
    *order = (struct order){trace->ranks, trace->start, .runners = NEW_ARRAY(struct runner, trace->ranks)};
    (void)array_push(&order->marks);
    return order;
}

int64_t order_tick(const struct order *order, int64_t time)
{
    return 2 * MAX(1, MIN(time - order->start + 1, INT64_MAX / 4));
}

static void attend(struct order *order, const struct transfer *transfer, bool gives, bool takes)
{
    struct runner *runner = &order->runners[transfer->place.rank];
    size_t index = order->meetings.count - 1;
    if (gives)
        *array_push(&runner->entries) = (struct entry){order_tick(order, transfer->began), GIVE, index};
    if (takes)
        *array_push(&runner->entries) = (struct entry){order_tick(order, transfer->ended), TAKE, index};
    order->meetings.items[index].absent_givers += gives;
    order->meetings.items[index].takers += takes;
}

void order_add_message(struct order *order, const struct transfer *send, const struct transfer *receive)
{
    if (!receive->done)
        return;
    (void)array_push(&order->meetings);
    attend(order, send, true, false);
    attend(order, receive, false, true);
}

/* Opening a file waits for all in every library. Making other handles need not. */
void order_add_collective(struct order *order, const struct collective *collective)
{
    enum family family = transfer_family(collective->first);
    if (collective->arrived < collective->group.size || family_makes_comm(family) ||
        family == FAMILY_NEW_WINDOW)
        return;
    bool from_root = family == FAMILY_BCAST || family == FAMILY_SCATTER, is_awaited = false;
    for (int i = 0; i < collective->group.size && !is_awaited; i++)
        is_awaited = transfer_awaits(collective->members[i]) != AWAITS_NOBODY;
    if (is_awaited)
        (void)array_push(&order->meetings);
    for (int i = 0; is_awaited && i < collective->group.size; i++) {
        const struct transfer *member = collective->members[i];
        attend(order, member, !from_root || i == collective->root,
               member->done && transfer_awaits(member) != AWAITS_NOBODY);
    }
}

moment order_mark(struct order *order, int rank, int64_t tick)
{
    *array_push(&order->runners[rank].entries) = (struct entry){tick, MARK, order->marks.count};
    *array_push(&order->marks) = (struct mark){rank, tick};
    return order->marks.count - 1;
}

static int64_t clock_size(const struct order *order)
{
    return (int64_t)sizeof(int64_t) * (order->ranks + 1);
}

static struct clock *new_clock(struct order *order)
{
    if (order->clock_bytes > MOST_CLOCK_BYTES)
        return NULL;
    order->clock_bytes += clock_size(order);
    struct clock *clock = memory_zeroed(1, (size_t)clock_size(order));
    clock->holders = 1;
    return clock;
}

static void let_go(struct order *order, struct clock *clock)
{
    if (!clock || --clock->holders)
        return;
    order->clock_bytes -= clock_size(order);
    free(clock);
}

static void hold(struct order *order, struct clock **place, struct clock *clock)
{
    if (clock)
        clock->holders++;
    let_go(order, *place);
    *place = clock;
}

static void join(const struct order *order, struct clock *into, const struct clock *from)
{
    for (int rank = 0; from && rank < order->ranks; rank++)
        into->ticks[rank] = MAX(into->ticks[rank], from->ticks[rank]);
}

static void give(struct order *order, int rank, int64_t tick, struct meeting *meeting)
{
    struct runner *runner = &order->runners[rank];
    meeting->absent_givers--;
    meeting->depth = MAX(meeting->depth, runner->depth);
    if (!meeting->clock && meeting->takers)
        meeting->clock = new_clock(order);
    if (!meeting->clock)
        return;
    if (runner->clock != meeting->last_given)
        join(order, meeting->clock, runner->clock);
    hold(order, &meeting->last_given, runner->clock);
    meeting->clock->ticks[rank] = MAX(meeting->clock->ticks[rank], tick);
}

static void take(struct order *order, struct runner *runner, struct meeting *meeting)
{
    runner->depth = MAX(runner->depth, meeting->depth);
    if (meeting->clock && !meeting->absent_givers) {
        bool knows_no_more = !runner->clock || runner->clock == meeting->last_given;
        struct clock *both = knows_no_more ? NULL : new_clock(order);
        if (both) {
            join(order, both, runner->clock);
            join(order, both, meeting->clock);
            let_go(order, runner->clock);
            runner->clock = both;
        } else {
            hold(order, &runner->clock, meeting->clock);
        }
    }
    if (--meeting->takers == 0) {
        hold(order, &meeting->clock, NULL);
        hold(order, &meeting->last_given, NULL);
    }
}

/* Returns whether the rank moved. With `by_force` it gets past one meeting that cannot take place. */
static bool run(struct order *order, int rank, bool by_force)
{
    struct runner *runner = &order->runners[rank];
    size_t first = runner->next;
    for (; runner->next < runner->entries.count; runner->next++) {
        const struct entry *entry = &runner->entries.items[runner->next];
        if (entry->kind == TAKE && order->meetings.items[entry->index].absent_givers &&
            !(by_force && runner->next == first))
            break;
        runner->depth++;
        if (entry->kind == GIVE) {
            give(order, rank, entry->tick, &order->meetings.items[entry->index]);
        } else if (entry->kind == TAKE) {
            take(order, runner, &order->meetings.items[entry->index]);
        } else {
            hold(order, &order->marks.items[entry->index].clock, runner->clock);
            order->marks.items[entry->index].depth = runner->depth;
        }
    }
    return runner->next > first;
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *one = a, *other = b;
    return one->tick != other->tick ? (one->tick > other->tick) - (one->tick < other->tick)
                                    : (int)one->kind - (int)other->kind;
}

void order_solve(struct order *order)
{
    for (struct runner *runner = order->runners; runner < order->runners + order->ranks; runner++)
        if (runner->entries.count)
            qsort(runner->entries.items, runner->entries.count, sizeof(struct entry), compare_entries);
    /* Turning round at each end keeps a chain that runs down the ranks as quick as one that runs up. */
    for (bool moved = true, upward = true; moved; upward = !upward) {
        moved = false;
        for (int i = 0; i < order->ranks; i++)
            moved |= run(order, upward ? i : order->ranks - 1 - i, false);
        for (int rank = 0; !moved && rank < order->ranks; rank++)
            moved = run(order, rank, true);
    }
}

bool order_has_seen(const struct order *order, moment when, int rank, int64_t tick)
{
    const struct mark *mark = &order->marks.items[when];
    return when &&
           (mark->rank == rank ? mark->tick >= tick : mark->clock && mark->clock->ticks[rank] >= tick);
}

int64_t order_depth(const struct order *order, moment when)
{
    return order->marks.items[when].depth;
}

void order_free(struct order *order)
{
    for (struct runner *runner = order->runners; runner < order->runners + order->ranks; runner++) {
        let_go(order, runner->clock);
        free(runner->entries.items);
    }
    array_each (meeting, &order->meetings) {
        let_go(order, meeting->clock);
        let_go(order, meeting->last_given);
    }
    array_each (mark, &order->marks)
        let_go(order, mark->clock);
    free(order->runners);
    free(order->meetings.items);
    free(order->marks.items);
    free(order);
}
