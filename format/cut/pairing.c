/* Pairing the sends of a route with its receives, when neither list has its beginning. For each tag, that
 * needs the lead: how many more messages were sent before the one list than were received before the other.
 *
 * The snapshots have only sums over all tags. But wherever the sends up to some point differ from the
 * receives up to another by messages of at most one tag, the sums show it, and the leads follow. */
#include <stdlib.h>

#include "format/cut/choice.h"

enum {
    EXCESSES_TRIED = 8,
    RACE_REACH = 64, /* how far threads that share a tag are taken to get out of order */
};

struct lane {
    int64_t lead, received;
    ARRAY(const struct end *) sends, receives;
};

struct pairing {
    struct choice *choice;
    const struct route_of_messages *route;
    struct map lanes;                   /* by tag */
    ARRAY(const struct end *) received; /* those that are over */
};

static struct lane *lane_for(struct pairing *pairing, int64_t tag)
{
    struct lane *lane = map_get(&pairing->lanes, (uint64_t)tag);
    if (!lane)
        map_put(&pairing->lanes, (uint64_t)tag, lane = NEW(struct lane));
    return lane;
}

static void free_lane(void *value)
{
    struct lane *lane = value;
    free(lane->sends.items);
    free(lane->receives.items);
    free(lane);
}

static int compare_order(const void *a, const void *b)
{
    const struct end *one = a, *other = b;
    return (one->order > other->order) - (one->order < other->order);
}

static void sort_ends(end_list *ends)
{
    for (size_t i = 1; i < ends->count; i++) {
        if (ends->items[i].order < ends->items[i - 1].order) {
            qsort(ends->items, ends->count, sizeof *ends->items, compare_order);
            return;
        }
    }
}

static bool is_of_one_tag(struct tag_sums excess)
{
    if (!excess.count)
        return !excess.hashes;
    uint64_t count = (uint64_t)excess.count;
    return excess.tags % count == 0 && excess.hashes == count * hash_words((int64_t)(excess.tags / count));
}

/* Tries all points at which so many more messages had been sent than received. */
static bool find_leads_at(struct pairing *pairing, int64_t excess)
{
    const struct route_of_messages *route = pairing->route;
    struct tag_sums sums = {route->sent_before.count - route->received_before.count,
                            route->sent_before.tags - route->received_before.tags,
                            route->sent_before.hashes - route->received_before.hashes};
    size_t sent = 0, received = 0;
    while (sums.count != excess || !is_of_one_tag(sums)) {
        if (sums.count <= excess && sent < route->sends.count)
            tag_sums_add(&sums, route->sends.items[sent++].tag, 1);
        else if (sums.count > excess && received < pairing->received.count)
            tag_sums_add(&sums, pairing->received.items[received++]->tag, -1);
        else
            return false;
    }
    if (excess)
        lane_for(pairing, (int64_t)(sums.tags / (uint64_t)excess))->lead = excess;
    while (sent)
        lane_for(pairing, route->sends.items[--sent].tag)->lead--;
    while (received)
        lane_for(pairing, pairing->received.items[--received]->tag)->lead++;
    return true;
}

static bool find_leads(struct pairing *pairing)
{
    const struct route_of_messages *route = pairing->route;
    int64_t first = route->sent_before.count - route->received_before.count,
            least = MAX(0, first - (int64_t)pairing->received.count);
    if (!route->sent_before.count && !route->received_before.count)
        return true;
    for (int64_t excess = least; excess < least + EXCESSES_TRIED; excess++)
        if (find_leads_at(pairing, excess))
            return true;
    return first > 0 && find_leads_at(pairing, first);
}

static bool agree(const struct end *send, const struct end *receive)
{
    return receive->over == NEVER_TIME ||
           (send->bytes == receive->bytes && (!send->hash || !receive->hash || send->hash == receive->hash));
}

static bool all_agree(const struct lane *lane)
{
    for (int64_t i = MIN((int64_t)lane->receives.count, (int64_t)lane->sends.count + lane->lead);
         i-- > MAX(0, lane->lead);)
        if (!agree(lane->sends.items[i - lane->lead], lane->receives.items[i]))
            return false;
    return true;
}

/* Failing the sums, as few messages as their contents allow are taken to be unreceived. That invents no
 * fault. */
static void guess_leads(struct pairing *pairing, bool may_overlap)
{
    map_each (entry, &pairing->lanes) {
        struct lane *lane = entry->value;
        lane->lead = lane->received - (may_overlap ? (int64_t)lane->sends.count : 0);
        while (!all_agree(lane))
            lane->lead++;
    }
}

static void add_tie(struct pairing *pairing, int64_t tag, const struct end *send, const struct end *receive,
                    int64_t order)
{
    struct tie *tie = ties_add(pairing->choice, pairing->route->series, tag);
    tie->route = pairing->route;
    tie->stand_in_order = order;
    ties_add_end(pairing->choice, send);
    if (receive)
        ties_add_end(pairing->choice, receive);
}

static const struct end *send_for(const struct lane *lane, int64_t receive)
{
    int64_t index = receive - lane->lead;
    return index >= 0 && index < (int64_t)lane->sends.count ? lane->sends.items[index] : NULL;
}

/* Threads race for their places, and what each received shows how that went. */
static void settle_race(struct lane *lane, int64_t receive)
{
    for (int64_t other = receive + 1; other < receive + RACE_REACH && send_for(lane, other); other++) {
        const struct end *send = send_for(lane, other);
        if (agree(send, lane->receives.items[receive])) {
            lane->sends.items[other - lane->lead] = lane->sends.items[receive - lane->lead];
            lane->sends.items[receive - lane->lead] = send;
            return;
        }
    }
}

/* A snapshot does not say which messages had overtaken those that were pending in it. Where that shows, the
 * ends up to there are not paired: each is taken to meet one from before the snapshots. Returns how many
 * receives that is. */
static int64_t count_doubtful(const struct pairing *pairing, struct lane *lane)
{
    const struct choice *choice = pairing->choice;
    int sender = pairing->route->sender, receiver = pairing->route->receiver;
    bool races =
        choice->trace->processes[sender].threads > 1 || choice->trace->processes[receiver].threads > 1;
    bool lacks_beginning = choice->ranks[sender].has_past || choice->ranks[receiver].has_past;
    int64_t doubtful = 0;
    for (int64_t i = MAX(0, lane->lead); i < (int64_t)lane->receives.count && send_for(lane, i); i++) {
        const struct end *receive = lane->receives.items[i];
        if (races && !agree(send_for(lane, i), receive))
            settle_race(lane, i);
        if (!agree(send_for(lane, i), receive) && pairing->route->series->kind == KIND_COMM &&
            receive->tag < TAG_PARTITIONED &&
            (!send_for(lane, i)->begun || !receive->begun ||
             (races && lacks_beginning && i < MAX(0, lane->lead) + RACE_REACH)))
            doubtful = i + 1;
    }
    return doubtful;
}

static void tie_lane(struct pairing *pairing, int64_t tag, struct lane *lane)
{
    int64_t sends = (int64_t)lane->sends.count, receives = (int64_t)lane->receives.count;
    int64_t doubtful = count_doubtful(pairing, lane), order = 0;
    bool is_whole = pairing->route->series->kind == KIND_WIN ? tag == TAG_COMPLETE : tag >= TAG_PARTITIONED;
    for (int64_t i = 0; i < MIN(sends, doubtful - lane->lead); i++) {
        add_tie(pairing, tag, lane->sends.items[i], &bygone_end, 0);
        order = doubtful ? MAX(order, lane->sends.items[i]->order) : 0;
    }
    for (int64_t i = 0; i < MIN(MAX(lane->lead, doubtful), receives + UNRECEIVED_KEPT + 1); i++)
        add_tie(pairing, tag, is_whole ? &bygone_end : &bygone_send,
                i < receives ? lane->receives.items[i] : NULL, order);
    for (int64_t i = MAX(0, doubtful - lane->lead); i < sends; i++)
        add_tie(pairing, tag, lane->sends.items[i],
                i + lane->lead < receives ? lane->receives.items[i + lane->lead] : NULL, 0);
}

static void set_leads(struct pairing *pairing)
{
    const struct route_of_messages *route = pairing->route;
    struct choice *choice = pairing->choice;
    const struct presence *sender = map_get(&route->series->presences, (uint64_t)route->sender),
                          *receiver = map_get(&route->series->presences, (uint64_t)route->receiver);
    if (sender && receiver) {
        if (find_leads(pairing))
            return;
        choice->needs_more |=
            !choice->ranks[route->sender].is_read_to_end || !choice->ranks[route->receiver].is_read_to_end;
        int64_t first = route->sent_before.count - route->received_before.count;
        guess_leads(pairing, first < (int64_t)pairing->received.count);
    } else if (survey_has_passed(choice, route->series, sender ? route->receiver : route->sender)) {
        choice->needs_more |=
            receiver && !receiver->is_over && !choice->ranks[route->receiver].is_read_to_end;
        guess_leads(pairing, true);
    }
}

void ties_add_messages(struct choice *choice, struct route_of_messages *route)
{
    struct pairing pairing = {choice, route};
    sort_ends(&route->sends);
    sort_ends(&route->receives);
    array_each (send, &route->sends) {
        struct lane *lane = lane_for(&pairing, send->tag);
        *array_push(&lane->sends) = send;
    }
    array_each (receive, &route->receives) {
        struct lane *lane = lane_for(&pairing, receive->tag);
        *array_push(&lane->receives) = receive;
        if (receive->over != NEVER_TIME) {
            *array_push(&pairing.received) = receive;
            lane->received++;
        }
    }
    set_leads(&pairing);
    map_each (entry, &pairing.lanes)
        tie_lane(&pairing, (int64_t)entry->key, entry->value);
    map_clear(&pairing.lanes, free_lane);
    free(pairing.received.items);
}
