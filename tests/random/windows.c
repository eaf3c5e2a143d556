#include <stddef.h>
#include <string.h>

#include "work.h"

enum { LENGTH = 600, COUNTERS = 8 };
enum sync { FENCE, POST_START, LOCK, LOCK_ALL, SYNCS };

/* An epoch writes one half of `rows`, and reads what the one before wrote in the other. */
struct part {
    int rows[2][MOST_RANKS][2 * LENGTH];
    double sums[COUNTERS];
    long tickets, owner;
    unsigned char bits[COUNTERS * 2];
    short extremes[COUNTERS];
};

struct window {
    MPI_Comm comm;
    MPI_Win win;
    struct place at;
    struct part *own;
    MPI_Aint bases[MOST_RANKS];
    enum sync sync;
    int epoch, count;
    MPI_Datatype row; /* `count` ints, each with a gap after it */
    MPI_Op bit_op, extreme_op;
};

/* What one rank does to one target in one epoch. */
struct visit {
    struct ints data, room;
    double ones[COUNTERS], sums[COUNTERS];
    long one, ticket, nobody, previous;
    unsigned char bits[COUNTERS * 2];
    short extremes[COUNTERS];
    MPI_Request requests[4];
    int request_count;
};

#define AT(window, target, member) target, (window)->bases[target] + (MPI_Aint)offsetof(struct part, member)

/* With a request, if the epoch allows that and the dice say so. */
#define EITHER(plain, with_request, ...)                                                                     \
    (window->sync >= LOCK && roll(dice, 2)                                                                   \
         ? C(with_request)(__VA_ARGS__, window->win, &visit->requests[visit->request_count++])               \
         : C(plain)(__VA_ARGS__, window->win))

static void pay_visit(const struct window *window, struct dice *dice, int target, struct visit *visit)
{
    int rank = window->at.rank, half = window->epoch % 2, count = window->count;
    *visit = (struct visit){
        ints_new(dice, count), ints_new(dice, count), {1, 1, 1, 1, 1, 1, 1, 1}, .one = 1, .bits = {1, 2, 3}};
    ints_fill(visit->data, 0, count, rank + window->epoch);
    EITHER(Put, Rput, visit->data.memory, count, visit->data.type, AT(window, target, rows[half][rank]), 1,
           window->row);
    EITHER(Get, Rget, visit->room.memory, count, visit->room.type, AT(window, target, rows[!half][target]), 1,
           window->row);
    if (roll(dice, 2))
        EITHER(Accumulate, Raccumulate, visit->ones, COUNTERS, MPI_DOUBLE, AT(window, target, sums), COUNTERS,
               MPI_DOUBLE, MPI_SUM);
    else
        EITHER(Get_accumulate, Rget_accumulate, visit->ones, COUNTERS, MPI_DOUBLE, visit->sums, COUNTERS,
               MPI_DOUBLE, AT(window, target, sums), COUNTERS, MPI_DOUBLE, MPI_SUM);
    if (roll(dice, 2))
        MPI_Fetch_and_op(&visit->one, &visit->ticket, MPI_LONG, AT(window, target, tickets),
                         roll(dice, 3) ? MPI_SUM : MPI_NO_OP, window->win);
    if (roll(dice, 2))
        MPI_Compare_and_swap(&visit->one, &visit->nobody, &visit->previous, MPI_LONG,
                             AT(window, target, owner), window->win);
    int some = 1 + roll(dice, COUNTERS);
    if (roll(dice, 2))
        C(Accumulate)
    (visit->bits, some, MPI_UNSIGNED_CHAR, AT(window, target, bits[roll(dice, COUNTERS)]), some,
     MPI_UNSIGNED_CHAR, window->bit_op, window->win);
    if (roll(dice, 2))
        C(Accumulate)
    (visit->extremes, some, MPI_SHORT, AT(window, target, extremes), some, MPI_SHORT, window->extreme_op,
     window->win);
    complete(dice, visit->request_count, visit->requests);
}

static void flush(const struct window *window, struct dice *dice, int target)
{
    int way = roll(dice, 5);
    if (way == 0)
        MPI_Win_flush(target, window->win);
    else if (way == 1)
        MPI_Win_flush_local(target, window->win);
    else if (way == 2)
        MPI_Win_flush_all(window->win);
    else if (way == 3)
        MPI_Win_flush_local_all(window->win);
}

static void open_epoch(const struct window *window)
{
    MPI_Group all;
    if (window->sync == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
    } else if (window->sync == POST_START) {
        MPI_Win_get_group(window->win, &all);
        MPI_Win_post(all, 0, window->win);
        MPI_Win_start(all, 0, window->win);
        MPI_Group_free(&all);
    } else if (window->sync == LOCK_ALL) {
        MPI_Win_lock_all(0, window->win);
    }
}

static void close_epoch(const struct window *window, struct dice *dice)
{
    if (window->sync == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    } else if (window->sync == POST_START) {
        MPI_Win_complete(window->win);
        int is_over = roll(dice, 2);
        if (is_over)
            MPI_Win_wait(window->win);
        while (!is_over)
            MPI_Win_test(window->win, &is_over);
    } else if (window->sync == LOCK_ALL) {
        MPI_Win_unlock_all(window->win);
    }
    MPI_Barrier(window->comm);
}

static void check_own_part(const struct window *window)
{
    MPI_Win_lock(MPI_LOCK_SHARED, window->at.rank, 0, window->win);
    MPI_Win_sync(window->win);
    for (int origin = 0; origin < window->at.size; origin++)
        ints_expect((struct ints){window->own->rows[window->epoch % 2][origin], 2}, 0, window->count,
                    origin + window->epoch, "data put");
    expect(window->own->sums[COUNTERS - 1] == (window->epoch + 1) * window->at.size, "accumulated sum");
    MPI_Win_unlock(window->at.rank, window->win);
    MPI_Barrier(window->comm);
}

static void run_epoch(struct window *window, struct dice *dice)
{
    const MPI_Op bit_ops[] = {MPI_BOR, MPI_BAND, MPI_BXOR, MPI_LOR, MPI_LXOR},
                 extreme_ops[] = {MPI_MAX, MPI_MIN, MPI_PROD, MPI_REPLACE};
    struct visit visits[MOST_RANKS];
    window->sync = (enum sync)roll(dice, SYNCS);
    window->bit_op = bit_ops[roll(dice, 5)];
    window->extreme_op = extreme_ops[roll(dice, 4)];
    struct dice own = dice_for(*dice, window->at.rank, 0);
    open_epoch(window);
    for (int target = 0; target < window->at.size; target++) {
        if (window->sync == LOCK)
            MPI_Win_lock(roll(&own, 2) ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, window->win);
        pay_visit(window, &own, target, &visits[target]);
        if (window->sync >= LOCK)
            flush(window, &own, target);
        if (window->sync == LOCK)
            MPI_Win_unlock(target, window->win);
    }
    close_epoch(window, &own);
    for (int target = 0; target < window->at.size; target++) {
        if (window->epoch)
            ints_expect(visits[target].room, 0, window->count, target + window->epoch - 1, "data got");
        ints_free(&visits[target].data);
        ints_free(&visits[target].room);
    }
    check_own_part(window);
}

void use_window(MPI_Comm comm, struct dice dice)
{
    if (comm == MPI_COMM_NULL)
        return;
    struct window window = {comm, .at = place_in(comm), .count = 1 + roll_count(&dice) % LENGTH};
    struct part *memory = malloc(sizeof *memory);
    int kind = roll(&dice, 4);
    window.own = memory;
    if (kind == 0) {
        C(Win_create)(memory, sizeof *memory, 1, MPI_INFO_NULL, comm, &window.win);
    } else if (kind == 1) {
        C(Win_allocate)(sizeof *memory, 1, MPI_INFO_NULL, comm, &window.own, &window.win);
    } else if (kind == 2) {
        MPI_Aint size;
        displacement_type unit;
        C(Win_allocate_shared)(sizeof *memory, 1, MPI_INFO_NULL, comm, &window.own, &window.win);
        C(Win_shared_query)(window.win, window.at.rank, &size, &unit, &window.own);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window.win);
        MPI_Win_attach(window.win, memory, sizeof *memory);
        MPI_Get_address(memory, &window.bases[window.at.rank]);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, window.at.rank, 0, window.win);
    memset(window.own, 0, sizeof *memory);
    MPI_Win_unlock(window.at.rank, window.win);
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, window.bases, 1, MPI_AINT, comm);
    C(Type_vector)(window.count, 1, 2, MPI_INT, &window.row);
    MPI_Type_commit(&window.row);
    for (int epochs = 1 + roll(&dice, 4); window.epoch < epochs; window.epoch++)
        run_epoch(&window, &dice);
    if (kind == 3)
        MPI_Win_detach(window.win, memory);
    MPI_Type_free(&window.row);
    MPI_Win_free(&window.win);
    free(memory);
}
