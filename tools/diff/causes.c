/* Which of the ranks' first differences came first. Clocks cannot say, so a run is read again, as far as
 * those calls, to see which of them lie downstream of another. Of the rest, the lowest rank's counts. */
#include <stdlib.h>

#include "tools/diff/comparison.h"

enum { LINKS_KEPT = 1 << 14, MOST_PASSES = 16 };

/* One rank's end of a message or a collective, in moments. A group of these is one exchange. */
struct link {
    int rank;
    bool ends_group;
    int64_t gives_at, takes_at; /* 0 and INT64_MAX if it does not */
};

struct search {
    const struct comparison *comparison;
    int run;
    struct matcher *matcher;
    int64_t *reached[WEIGHTS]; /* by rank: the first moment that is downstream of a difference */
    ARRAY(struct link) links;  /* the matcher tells of them out of order, so recent ones are tried again */
    bool is_over;
};

static struct difference *candidate(const struct search *search, int weight, int rank)
{
    return search->comparison->firsts[weight].of_rank[rank][search->run];
}

static bool spread_once(const struct search *search, int weight)
{
    int64_t *reached = search->reached[weight];
    bool grew = false, carries = false;
    const struct link *first = search->links.items;
    array_each (link, &search->links) {
        const struct difference *own = candidate(search, weight, link->rank);
        carries |= link->gives_at >= MIN(reached[link->rank], own ? own->moments[search->run] : INT64_MAX);
        for (; link->ends_group && first <= link; first++) {
            if (carries && first->takes_at < reached[first->rank]) {
                reached[first->rank] = first->takes_at;
                grew = true;
            }
        }
        carries &= !link->ends_group;
    }
    return grew;
}

/* Whether reading on could change the choice. */
static bool is_open(const struct search *search, int weight)
{
    int left = 0;
    bool lies_ahead = false;
    for (int rank = 0; rank < search->comparison->ranks; rank++) {
        const struct difference *difference = candidate(search, weight, rank);
        if (!difference || difference->is_preceded)
            continue;
        left++;
        lies_ahead |= 2 * search->matcher->ranks[rank].last.number <= difference->moments[search->run];
    }
    return left > 1 && lies_ahead;
}

static void spread(struct search *search)
{
    for (int weight = 0; weight < WEIGHTS; weight++) {
        for (int passes = 0; passes < MOST_PASSES && spread_once(search, weight); passes++)
            ;
        for (int rank = 0; rank < search->comparison->ranks; rank++) {
            struct difference *difference = candidate(search, weight, rank);
            if (difference && search->reached[weight][rank] < difference->moments[search->run])
                difference->is_preceded = true;
        }
    }
}

static bool any_is_open(const struct search *search)
{
    for (int weight = 0; weight < WEIGHTS; weight++)
        if (is_open(search, weight))
            return true;
    return false;
}

static void add_link(struct search *search, const struct transfer *transfer, bool gives, bool takes)
{
    *array_push(&search->links) =
        (struct link){transfer->place.rank, false, gives ? 2 * transfer->place.number : 0,
                      takes && transfer->done ? 2 * transfer->end_number + 1 : INT64_MAX};
}

static void end_group(struct search *search)
{
    struct link *links = search->links.items;
    links[search->links.count - 1].ends_group = true;
    if (search->links.count < 2 * (size_t)LINKS_KEPT)
        return;
    spread(search);
    search->is_over = !any_is_open(search);
    size_t dropped = LINKS_KEPT;
    while (!links[dropped - 1].ends_group)
        dropped++;
    search->links.count -= dropped;
    memmove(links, links + dropped, search->links.count * sizeof *links);
}

static void on_message(void *search, const struct transfer *send, const struct transfer *receive)
{
    add_link(search, send, true, false);
    add_link(search, receive, false, true);
    end_group(search);
}

static void on_collective(void *search, struct collective *collective)
{
    for (int i = 0; i < collective->group.size; i++) {
        const struct transfer *member = collective->members[i];
        bool has_root = member && family_has_root(transfer_family(member));
        if (member)
            add_link(search, member, !has_root || member->exchange.send.count,
                     !has_root || member->exchange.receive.count);
    }
    end_group(search);
}

static bool take_call(void *context, struct call *call)
{
    struct search *search = context;
    return matcher_add(search->matcher, call) && !search->is_over;
}

/* A difference that both runs have is kept twice. */
static void share_findings(const struct comparison *comparison, int run)
{
    for (int weight = 0; weight < WEIGHTS; weight++) {
        for (int rank = 0; rank < comparison->ranks; rank++) {
            struct difference *own = comparison->firsts[weight].of_rank[rank][run],
                              *other = comparison->firsts[weight].of_rank[rank][!run];
            if (own && other && other->moments[run])
                other->is_preceded |= own->is_preceded || own->moments[run] < other->moments[run];
        }
    }
}

static bool search_run(const struct comparison *comparison, int run)
{
    struct trace *trace = comparison->runs[run].trace;
    struct search search = {comparison, run, matcher_new(trace)};
    matcher_observe(search.matcher,
                    (struct observer){&search, .message = on_message, .collective = on_collective});
    for (int weight = 0; weight < WEIGHTS; weight++) {
        search.reached[weight] = NEW_ARRAY(int64_t, trace->ranks);
        for (int rank = 0; rank < trace->ranks; rank++)
            search.reached[weight][rank] = INT64_MAX;
    }
    search.is_over = !any_is_open(&search);
    bool fine = search.is_over || trace_read_calls(trace, take_call, &search) || search.is_over;
    if (fine && !search.is_over) {
        matcher_end(search.matcher);
        spread(&search);
    }
    share_findings(comparison, run);
    matcher_free(search.matcher);
    for (int weight = 0; weight < WEIGHTS; weight++)
        free(search.reached[weight]);
    free(search.links.items);
    return fine;
}

/* An error explains why its twin in the other run has no match. */
static bool is_better(const struct difference *one, const struct difference *best)
{
    if (!best || one->is_preceded != best->is_preceded)
        return !best || !one->is_preceded;
    return one->rank == best->rank && one->kind < best->kind;
}

bool causes_choose(struct comparison *comparison)
{
    if (!search_run(comparison, 0) || !search_run(comparison, 1))
        return false;
    for (int weight = 0; weight < WEIGHTS; weight++) {
        for (int rank = 0; rank < comparison->ranks; rank++) {
            for (int run = 0; run < 2; run++) {
                struct difference *difference = comparison->firsts[weight].of_rank[rank][run];
                if (difference && is_better(difference, comparison->first[weight]))
                    comparison->first[weight] = difference;
            }
        }
    }
    return true;
}
