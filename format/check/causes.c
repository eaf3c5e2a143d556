/* Which failures could follow from which. Clocks cannot say, so we keep the exchanges from shortly before the
 * first wrong answer on, and follow them. */
#include "format/check/checker.h"

enum { LINKS_KEPT_BEFORE = 1 << 15, LINKS_KEPT = 1 << 20, MOST_PASSES = 16 };

bool causes_are_followed(const struct checker *checker)
{
    return checker->links.count < LINKS_KEPT;
}

static void end_group(struct checker *checker)
{
    struct link *links = checker->links.items;
    links[checker->links.count - 1].ends_group = true;
    if (checker->has_wrong_answer || checker->links.count < 2 * (size_t)LINKS_KEPT_BEFORE)
        return;
    size_t dropped = LINKS_KEPT_BEFORE;
    while (!links[dropped - 1].ends_group)
        dropped++;
    checker->links.count -= dropped;
    memmove(links, links + dropped, checker->links.count * sizeof *links);
}

static void add_link(struct checker *checker, const struct transfer *transfer, bool gives, bool takes)
{
    *array_push(&checker->links) =
        (struct link){transfer->place.rank, gives, takes && transfer->done, false, transfer->place.number,
                      transfer->end_number};
}

void causes_follow_message(struct checker *checker, const struct transfer *send,
                           const struct transfer *receive)
{
    if (!causes_are_followed(checker))
        return;
    add_link(checker, send, true, false);
    add_link(checker, receive, false, true);
    end_group(checker);
}

void causes_follow_collective(struct checker *checker, const struct collective *collective)
{
    if (!causes_are_followed(checker))
        return;
    for (int i = 0; i < collective->group.size; i++) {
        const struct transfer *member = collective->members[i];
        bool has_root = member && family_has_root(transfer_family(member));
        if (member)
            add_link(checker, member, !has_root || member->exchange.send.count,
                     !has_root || member->exchange.receive.count);
    }
    end_group(checker);
}

static bool spread_once(const struct checker *checker, int64_t *spread)
{
    bool grew = false, carries = false;
    const struct link *first = checker->links.items;
    array_each (link, &checker->links) {
        const struct rank_notes *notes = &checker->ranks[link->rank];
        carries |=
            link->gives && link->began > MIN(spread[link->rank], notes->wrong ? notes->wrong_at : INT64_MAX);
        for (; link->ends_group && first <= link; first++) {
            if (carries && first->takes && first->ended < spread[first->rank]) {
                spread[first->rank] = first->ended;
                grew = true;
            }
        }
        carries &= !link->ends_group;
    }
    return grew;
}

int64_t *causes_spread(const struct checker *checker)
{
    int64_t *spread = NEW_ARRAY(int64_t, checker->trace->ranks);
    for (int rank = 0; rank < checker->trace->ranks; rank++)
        spread[rank] = INT64_MAX;
    for (int passes = 0; passes < MOST_PASSES && spread_once(checker, spread); passes++)
        ;
    return spread;
}
