#include "tools/report/excerpt.h"

#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/process.h"

enum { MOST_RANKS = 2048, FEWEST_CALLS_A_RANK = 4, MESSAGES_A_CALL = 2 };

static int64_t ranks_shown(int ranks, int64_t most_calls)
{
    return MAX(1, MIN(MIN(ranks, MOST_RANKS), most_calls / FEWEST_CALLS_A_RANK));
}

/* A finding's example may move to a lower rank. */
static void keep_first_finding(struct excerpt *excerpt)
{
    struct call_place place = excerpt->so_far->findings.items[0]->place;
    if (!place.function || (excerpt->early && place.rank == excerpt->focus.rank))
        return;
    excerpt->focus = place;
    const struct tail *tail = excerpt->early ? &excerpt->early->of_rank[place.rank] : NULL;
    if (tail && (!tail->end || tail->records + excerpt->last->length / 2 < tail->end))
        return;
    tails_free(excerpt->early);
    excerpt->early = tails_fork(excerpt->last);
}

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    (void)step;
    struct excerpt *excerpt = context;
    if (excerpt->so_far && excerpt->so_far->findings.count)
        keep_first_finding(excerpt);
    tails_add_call(excerpt->last, call);
    if (excerpt->early)
        tails_add_call(excerpt->early, call);
}

static void on_message(void *context, const struct transfer *send, const struct transfer *receive)
{
    struct excerpt *excerpt = context;
    tails_add_message(excerpt->last, send, receive);
    if (excerpt->early)
        tails_add_message(excerpt->early, send, receive);
}

static void follow(struct excerpt *excerpt, struct matcher *matcher, int64_t share)
{
    excerpt->last = tails_new(matcher->trace->ranks, share, excerpt->most_messages);
    matcher_observe(matcher, (struct observer){excerpt, .call = on_call, .message = on_message});
}

struct excerpt *excerpt_new(struct matcher *matcher, const struct diagnosis *so_far, int64_t most_calls)
{
    int ranks = matcher->trace->ranks;
    int64_t shown = ranks_shown(ranks, most_calls);
    struct excerpt *excerpt = NEW(struct excerpt);
    *excerpt = (struct excerpt){.stretches = NEW_ARRAY(struct stretch, ranks),
                                .most_calls = most_calls,
                                .most_messages = MESSAGES_A_CALL * most_calls,
                                .so_far = so_far};
    follow(excerpt, matcher, most_calls / shown);
    for (int rank = 0; rank < ranks && shown == ranks; rank++)
        excerpt->last->of_rank[rank].end = INT64_MAX;
    return excerpt;
}

void excerpt_free(struct excerpt *excerpt)
{
    if (!excerpt)
        return;
    tails_free(excerpt->last);
    tails_free(excerpt->early);
    free(excerpt->stretches);
    free(excerpt);
}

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

/* A count of a rank's records up to the focus: by number on its own rank, which tells its time, and by that
 * time on the others. */
struct approach {
    struct call_place focus;
    int64_t time, records;
};

/* False once the count is complete. */
static bool approach_by(struct approach *approach, const struct call *call)
{
    bool is_own = call->rank == approach->focus.rank;
    if (!is_own && call->entered > approach->time)
        return false;
    approach->records++;
    if (!is_own || call->number != approach->focus.number)
        return true;
    approach->time = call->left;
    return false;
}

/* False if the focus is outside what was kept. */
static bool approach_in(struct approach *approach, struct tails *tails, int rank)
{
    if (!tails || !tails->of_rank[rank].newer.positions.count)
        return false;
    const struct tail *tail = &tails->of_rank[rank];
    const struct call *oldest = tails_call(tails, rank, tail->first);
    if (tail->first && (rank == approach->focus.rank ? oldest->number >= approach->focus.number
                                                     : oldest->entered > approach->time))
        return false;
    for (approach->records = tail->first; approach->records < MIN(tail->records, tail->end);)
        if (!approach_by(approach, tails_call(tails, rank, approach->records)))
            return true;
    return approach->records == tail->records;
}

static bool approach_focus(struct approach *approach, const struct excerpt *excerpt, struct trace *trace,
                           int rank)
{
    if (approach_in(approach, excerpt->last, rank) || approach_in(approach, excerpt->early, rank))
        return true;
    struct rank_reader *reader = rank_reader_open(trace, rank);
    approach->records = 0;
    for (const struct call *call; (call = rank_reader_next(reader)) && approach_by(approach, call);)
        continue;
    return rank_reader_close(reader) && (!process_interruption() || fail("interrupted"));
}

static bool holds_stretches(const struct tails *tails, const struct stretch *stretches)
{
    for (int rank = 0; tails && rank < tails->ranks; rank++)
        if (stretches[rank].is_shown &&
            !tail_holds(&tails->of_rank[rank], stretches[rank].first, stretches[rank].end))
            return false;
    return tails;
}

static bool read_again(struct excerpt *excerpt, struct trace *trace, int64_t share)
{
    struct matcher *matcher = matcher_new(trace);
    tails_free(excerpt->last);
    tails_free(excerpt->early);
    excerpt->early = NULL;
    excerpt->so_far = NULL;
    follow(excerpt, matcher, share);
    excerpt->source = excerpt->last;
    for (int rank = 0; rank < trace->ranks; rank++)
        excerpt->last->of_rank[rank].end = excerpt->stretches[rank].end;
    bool read = matcher_read(matcher, trace);
    matcher_free(matcher);
    return read;
}

bool excerpt_choose(struct excerpt *excerpt, const struct reading *reading)
{
    struct trace *trace = reading->trace;
    const struct tails *tails = excerpt->last;
    int64_t share = tails->length, total = 0;
    excerpt->focus = find_focus(reading);
    choose_ranks(excerpt, reading, ranks_shown(trace->ranks, excerpt->most_calls));
    for (int rank = 0; rank < trace->ranks; rank++)
        total += excerpt->stretches[rank].is_shown ? tails->of_rank[rank].records : 0;
    if (total <= excerpt->most_calls)
        share = total;
    /* Ranks enter a hang one by one, and stay there to the end. */
    bool seeks =
        excerpt->focus.function && share < total && diagnosis_verdict(&reading->diagnosis) != VERDICT_HANG;
    struct approach approach = {excerpt->focus, INT64_MAX};
    if (seeks && !approach_focus(&approach, excerpt, trace, excerpt->focus.rank))
        return false;
    for (int rank = 0; rank < trace->ranks; rank++) {
        struct stretch *stretch = &excerpt->stretches[rank];
        const struct tail *tail = &tails->of_rank[rank];
        if (!stretch->is_shown)
            continue;
        approach.records = tail->records;
        if (seeks && tail->records > share && !approach_focus(&approach, excerpt, trace, rank))
            return false;
        /* What led to the failure matters more than what followed. */
        stretch->end = MIN(tail->records, MAX(share, approach.records + share / 4));
        stretch->first = MAX(0, stretch->end - share);
    }
    excerpt->source = holds_stretches(excerpt->last, excerpt->stretches) ? excerpt->last : excerpt->early;
    return holds_stretches(excerpt->source, excerpt->stretches) || read_again(excerpt, trace, share);
}
