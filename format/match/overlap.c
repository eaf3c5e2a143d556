/* Which of a rank's buffers are in flight together, and whether they share bytes. Spans that meet prove
 * nothing: the faces of a grid interleave. */
#include <stdlib.h>

#include "format/match/matcher.h"
#include "format/support/hash.h"

enum { MOST_RUNS = SURVEY_EFFORT / 4, MOST_REMEMBERED = 1 << 16 };

static void collect_runs(void *context, struct runs runs)
{
    span_list *list = context;
    for (int64_t i = 0; i < runs.count && list->count <= MOST_RUNS; i++, runs.address += runs.stride)
        *array_push(list) = (struct span){runs.address, runs.address + runs.length};
}

static int compare_spans(const void *a, const void *b)
{
    int64_t one = ((const struct span *)a)->low, other = ((const struct span *)b)->low;
    return (one > other) - (one < other);
}

static void sort_runs(const struct buffer *buffer, span_list *list)
{
    buffer_survey(buffer, collect_runs, list);
    for (size_t i = 1; i < list->count; i++) {
        if (list->items[i].low < list->items[i - 1].low) {
            qsort(list->items, list->count, sizeof *list->items, compare_spans);
            return;
        }
    }
}

bool buffer_overlaps_itself(const struct buffer *buffer)
{
    span_list runs = {0};
    sort_runs(buffer, &runs);
    bool overlaps = false;
    for (size_t i = 1; i < runs.count && !overlaps; i++)
        overlaps = runs.items[i].low < runs.items[i - 1].high;
    free(runs.items);
    return overlaps;
}

static const struct buffer *buffer_of(const struct in_flight *entry)
{
    return entry->is_receive ? &entry->transfer->exchange.receive : &entry->transfer->exchange.send;
}

static const span_list *runs_of(const struct in_flight *entry)
{
    span_list *runs = &entry->transfer->sorted_runs[entry->is_receive];
    if (!runs->count)
        sort_runs(buffer_of(entry), runs);
    return runs;
}

enum sharing { APART, SHARED, TOO_MANY_TO_TELL };

static enum sharing compare_runs(const struct in_flight *one, const struct in_flight *other)
{
    const span_list *a = runs_of(one), *b = runs_of(other);
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        if (spans_meet(a->items[i], b->items[j]))
            return SHARED;
        if (a->items[i].high <= b->items[j].high)
            i++;
        else
            j++;
    }
    return a->count > MOST_RUNS || b->count > MOST_RUNS ? TOO_MANY_TO_TELL : APART;
}

/* 0 for a buffer that is not worth remembering. */
static int64_t shape_of(const struct in_flight *entry)
{
    const struct buffer *buffer = buffer_of(entry);
    if (buffer->blocks)
        return 0;
    return (int64_t)hash_words(buffer->count, buffer->first.count,
                               (int64_t)datatype_hash(buffer->first.type));
}

/* A halo exchange asks the same question at every step. */
static enum sharing sharing_of(struct matcher *matcher, const struct in_flight *one,
                               const struct in_flight *other)
{
    int64_t first = shape_of(one), second = shape_of(other);
    if (!first || !second)
        return compare_runs(one, other);
    uint64_t key = hash_words(first, second, one->span.low - other->span.low);
    if (matcher->sharings.count == MOST_REMEMBERED)
        map_clear(&matcher->sharings, NULL);
    if (!map_get(&matcher->sharings, key))
        map_put_index(&matcher->sharings, key, compare_runs(one, other));
    return (enum sharing)map_get_index(&matcher->sharings, key);
}

/* Some inputs hold values made for them, and the others hold bytes that follow from `fill`. */
static bool has_own_values(const struct transfer *transfer)
{
    enum family family = transfer_family(transfer);
    return family_reduces(family) || family_accesses(family) ||
           (transfer_has_form(transfer, FORM_NEIGHBOURS) && transfer->exchange.send.per_peer &&
            !transfer_has_form(transfer, FORM_V | FORM_W) && transfer->vantage.topology->ordered_by_library);
}

static void share_input(struct transfer *later, const struct transfer *earlier, bool *adopted)
{
    if (earlier->needs_copy)
        return;
    if (has_own_values(later) || has_own_values(earlier) || (*adopted && later->fill != earlier->fill))
        later->needs_copy = true;
    later->fill = earlier->fill;
    *adopted = true;
}

/* Returns whether the earlier entry is to be dropped. A freed request never says when it is over; but the
 * application knows, once it uses the memory for something else. */
static bool meet(struct matcher *matcher, const struct in_flight *later, const struct in_flight *earlier,
                 bool *adopted)
{
    struct transfer *new = later->transfer, *old = earlier->transfer;
    new->crowded |= later->is_receive;
    old->crowded |= earlier->is_receive;
    if (!spans_meet(later->span, earlier->span) || (new == old &&new->exchange.in_place))
        return false;
    if (!later->writes && !earlier->writes) {
        share_input(new, old, adopted);
        return false;
    }
    enum sharing sharing = sharing_of(matcher, later, earlier);
    if (sharing == APART || old->freed)
        return sharing != APART;
    in_flight_each (twin, earlier) {
        new->overlapped = twin->overlapped = true;
        /* Partitions that are not ready yet are still the application's. */
        if (sharing == SHARED && !new->is_ready && !twin->is_ready)
            MATCHER_TELL(matcher, overlap, new, twin);
    }
    return false;
}

/* The first entry that starts above `address`. */
static size_t position_after(const struct rank_state *state, int64_t address)
{
    size_t low = 0, high = state->in_flight.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (state->in_flight.items[middle].span.low <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void drop(struct rank_state *state, size_t position)
{
    transfer_release(state->in_flight.items[position].transfer);
    array_remove(&state->in_flight, position);
    if (!state->in_flight.count)
        state->longest_in_flight = 0;
}

static bool may_have_twins(const struct in_flight *entry)
{
    const struct transfer *transfer = entry->transfer;
    return !entry->writes && transfer->sends && !transfer->receives && !transfer->needs_copy &&
           !transfer->freed;
}

static bool are_twins(const struct in_flight *one, const struct in_flight *other)
{
    return may_have_twins(other) && one->transfer->fill == other->transfer->fill &&
           buffers_are_same(buffer_of(one), buffer_of(other));
}

static void join_twins(struct transfer *oldest, struct transfer *new)
{
    new->next_twin = oldest;
    new->previous_twin = oldest->previous_twin ? oldest->previous_twin : oldest;
    oldest->previous_twin = new->previous_twin->next_twin = transfer_retain(new);
}

/* Its hold passes to the caller. */
static void leave_twins(struct rank_state *state, struct transfer *transfer, struct span span)
{
    struct transfer *next = transfer->next_twin, *previous = transfer->previous_twin;
    for (size_t i = position_after(state, span.low);
         i > 0 && state->in_flight.items[i - 1].span.low == span.low; i--)
        if (state->in_flight.items[i - 1].transfer == transfer)
            state->in_flight.items[i - 1].transfer = next;
    next->previous_twin = next == previous ? NULL : previous;
    previous->next_twin = next == previous ? NULL : next;
    transfer->next_twin = transfer->previous_twin = NULL;
}

static void insert(struct rank_state *state, size_t at, struct in_flight entry)
{
    (void)array_push(&state->in_flight);
    memmove(&state->in_flight.items[at + 1], &state->in_flight.items[at],
            (state->in_flight.count - 1 - at) * sizeof entry);
    state->in_flight.items[at] = entry;
    state->longest_in_flight = MAX(state->longest_in_flight, entry.span.high - entry.span.low);
}

static void add(struct matcher *matcher, struct in_flight entry)
{
    struct rank_state *state = &matcher->ranks[entry.transfer->place.rank];
    if (span_is_empty(entry.span))
        return;
    struct span near = {entry.span.low - NEIGHBOURHOOD, entry.span.high + NEIGHBOURHOOD};
    bool adopted = false;
    for (size_t i = position_after(state, near.low - state->longest_in_flight);
         i < state->in_flight.count && state->in_flight.items[i].span.low < near.high;) {
        const struct in_flight *other = &state->in_flight.items[i];
        if (spans_meet(near, other->span) && meet(matcher, &entry, other, &adopted))
            drop(state, i);
        else
            i++;
    }
    /* An epoch may have any number of transfers from one variable, and the first stands for the rest. */
    if (!entry.is_receive && entry.transfer->needs_copy && entry.transfer->remote.type)
        return;
    size_t at = position_after(state, entry.span.low);
    /* The planner may move one thread's buffer aside, and not its twin's. */
    bool seeks_twins = may_have_twins(&entry) && !state->threaded;
    for (size_t i = at; seeks_twins && i > 0 && state->in_flight.items[i - 1].span.low == entry.span.low;
         i--) {
        if (are_twins(&entry, &state->in_flight.items[i - 1])) {
            join_twins(state->in_flight.items[i - 1].transfer, entry.transfer);
            return;
        }
    }
    insert(state, at, entry);
    transfer_retain(entry.transfer);
}

void overlap_begin(struct matcher *matcher, struct transfer *transfer)
{
    const struct exchange *exchange = &transfer->exchange;
    bool scatters_in_place = exchange->in_place && transfer_family(transfer) == FAMILY_SCATTER;
    /* The blocking calls of threads are in flight together, unseen here. So such a rank has one fill. */
    bool threaded = matcher->ranks[transfer->place.rank].threaded;
    transfer->fill = matcher->ranks[transfer->place.rank].fill;
    transfer->crowded = exchange->in_place || threaded;
    transfer->needs_copy = threaded && exchange->send.count && has_own_values(transfer) &&
                           !exchange->in_place && !transfer->pattern_key;
    add(matcher, (struct in_flight){buffer_span(&exchange->send), transfer, false,
                                    (exchange->in_place && !scatters_in_place) || transfer->is_ready});
    if (!scatters_in_place && !exchange->result_undefined)
        add(matcher, (struct in_flight){buffer_span(&exchange->receive), transfer, true, true});
}

/* The recorder tries only the ends of a receive buffer. A crash inside one shows the rest. */
void overlap_note_fault(struct matcher *matcher, int rank, int64_t address)
{
    array_each (entry, &matcher->ranks[rank].in_flight) {
        struct transfer *transfer = entry->transfer;
        const struct buffer *receive = &transfer->exchange.receive;
        if (entry->is_receive && !transfer->is_short[1] && !transfer->freed && address >= entry->span.low &&
            address < entry->span.high && buffer_bytes_before(receive, address) < buffer_bytes(receive)) {
            transfer->is_short[1] = true;
            transfer->unreadable[1] = MAX(entry->span.low, address & -4096);
        }
    }
}

/* A freed send stays, and stands in for earlier ones from the same place. */
static void remove_entries(struct rank_state *state, const struct transfer *transfer, struct span span)
{
    for (size_t i = position_after(state, span.low);
         i > 0 && state->in_flight.items[i - 1].span.low == span.low; i--) {
        const struct in_flight *entry = &state->in_flight.items[i - 1];
        bool superseded = entry->transfer != transfer && entry->transfer->freed &&
                          entry->span.high <= span.high && entry->transfer->fill == transfer->fill &&
                          !transfer->needs_copy;
        if (transfer->freed ? superseded : entry->transfer == transfer)
            drop(state, i - 1);
    }
}

void overlap_end(struct matcher *matcher, struct transfer *transfer)
{
    struct rank_state *state = &matcher->ranks[transfer->place.rank];
    struct span sent = buffer_span(&transfer->exchange.send);
    if (transfer->next_twin) {
        leave_twins(state, transfer, sent);
        insert(state, position_after(state, sent.low), (struct in_flight){sent, transfer});
    }
    remove_entries(state, transfer, sent);
    remove_entries(state, transfer, buffer_span(&transfer->exchange.receive));
    /* Sends that begin between two completions share a fill, so that faces which cross rarely disagree. */
    state->fill += transfer->exchange.send.count > 0 && !state->threaded;
    for (int side = 0; side < 2; side++) {
        free(transfer->sorted_runs[side].items);
        transfer->sorted_runs[side] = (span_list){0};
    }
}

void overlap_release(struct rank_state *state)
{
    array_each (entry, &state->in_flight) {
        for (struct transfer *twin = in_flight_next(entry, entry->transfer), *next; twin; twin = next) {
            next = in_flight_next(entry, twin);
            transfer_release(twin);
        }
        transfer_release(entry->transfer);
    }
    free(state->in_flight.items);
}
