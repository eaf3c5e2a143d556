#include "tools/report/excerpt.h"

#include "format/support/error.h"
#include "format/support/process.h"

enum { MOST_RANKS = 2048, FEWEST_CALLS_A_RANK = 4 };

static struct call_place find_focus(const struct reading *reading)
{
    const struct diagnosis *diagnosis = &reading->diagnosis;
    if (diagnosis->failures.count) {
        struct call_place place = diagnosis->failures.items[0].place;
        return place.function || place.rank < 0 ? place : reading->matcher->ranks[place.rank].last;
    }
    array_each (finding, &diagnosis->findings)
        if ((*finding)->place.function)
            return (*finding)->place;
    return (struct call_place){0};
}

static void show_rank(struct excerpt *excerpt, int64_t rank, int64_t *room)
{
    if (*room && !excerpt->stretches[rank].is_shown) {
        excerpt->stretches[rank].is_shown = true;
        --*room;
    }
}

/* Those that a failure involves come first, and then the nearest in number. */
static void choose_ranks(struct excerpt *excerpt, const struct reading *reading, int64_t room)
{
    int ranks = reading->trace->ranks, middle = excerpt->focus.function ? excerpt->focus.rank : 0;
    show_rank(excerpt, middle, &room);
    array_each (failure, &reading->diagnosis.failures)
        array_each (place, &failure->places)
            show_rank(excerpt, place->rank, &room);
    for (int distance = 1; distance < ranks; distance++) {
        if (middle - distance >= 0)
            show_rank(excerpt, middle - distance, &room);
        if (middle + distance < ranks)
            show_rank(excerpt, middle + distance, &room);
    }
}

/* Counts a rank's records up to the focus: by number on its own rank, which tells its time, and by that time
 * on the others. */
static bool count_to_focus(struct trace *trace, int rank, struct call_place focus, int64_t *time,
                           int64_t *count)
{
    struct rank_reader *reader = rank_reader_open(trace, rank);
    *count = 0;
    for (const struct call *call; (call = rank_reader_next(reader));) {
        if (rank != focus.rank && call->entered > *time)
            break;
        ++*count;
        if (rank == focus.rank && call->number == focus.number) {
            *time = call->left;
            break;
        }
    }
    return rank_reader_close(reader) && (!process_interruption() || fail("interrupted"));
}

bool excerpt_choose(struct excerpt *excerpt, const struct reading *reading, int64_t most_calls)
{
    struct trace *trace = reading->trace;
    *excerpt = (struct excerpt){find_focus(reading), NEW_ARRAY(struct stretch, trace->ranks)};
    int64_t shown = MAX(1, MIN(MIN(trace->ranks, MOST_RANKS), most_calls / FEWEST_CALLS_A_RANK));
    int64_t share = most_calls / shown, total = 0, time = INT64_MAX, before;
    choose_ranks(excerpt, reading, shown);
    for (int rank = 0; rank < trace->ranks; rank++)
        total += excerpt->stretches[rank].is_shown ? reading->records[rank] : 0;
    if (total <= most_calls)
        share = total;
    /* Ranks enter a hang one by one, and stay there to the end. */
    bool seeks =
        excerpt->focus.function && share < total && diagnosis_verdict(&reading->diagnosis) != VERDICT_HANG;
    if (seeks && !count_to_focus(trace, excerpt->focus.rank, excerpt->focus, &time, &before))
        return false;
    for (int rank = 0; rank < trace->ranks; rank++) {
        struct stretch *stretch = &excerpt->stretches[rank];
        if (!stretch->is_shown)
            continue;
        before = reading->records[rank];
        if (seeks && before > share && !count_to_focus(trace, rank, excerpt->focus, &time, &before))
            return false;
        /* What led to the failure matters more than what followed. */
        stretch->end = MIN(reading->records[rank], MAX(share, before + share / 4));
        stretch->first = MAX(0, stretch->end - share);
    }
    return true;
}
