/* Which transfers send their recorded bytes.
 *
 * Sends that are in flight together may share memory, which can hold only one thing. So they form a party,
 * and either all have recorded bytes that agree, or all get generated ones, which always do. */
#include <stdlib.h>

#include "format/payload/store.h"
#include "format/support/hash.h"
#include "replayer/plan/planner.h"

enum { MOST_REMEMBERED = 1 << 20 };
/* Of memory that is copied, or compared, whatever its gaps. */
#define WIDEST_SPAN (INT64_C(1) << 32)

struct payloads {
    struct payload_store *store;
    int *holders;      /* by rank: the recording's rank that last had its bytes */
    struct map stored; /* a hash and a size -> the plan_ref of the bytes */
    plan_ref last;     /* struct offer */
    uint8_t *canvas;
    int64_t canvas_size;
};

/* What a transfer's `payload` refers to. It stands unless the party is spoiled in the end. */
struct offer {
    struct plan_payload payload;
    plan_ref transfer, previous;
    plan_ref leader; /* towards the one that speaks for the party, which has none */
    bool is_spoiled;
};

struct payloads *payloads_new(const struct trace *trace)
{
    struct payload_store *store = payload_store_open(trace);
    if (!store)
        return NULL;
    struct payloads *payloads = NEW(struct payloads);
    *payloads = (struct payloads){store, NEW_ARRAY(int, trace->ranks)};
    for (int rank = 0; rank < trace->ranks; rank++)
        payloads->holders[rank] = rank;
    return payloads;
}

void payloads_free(struct payloads *payloads)
{
    if (!payloads)
        return;
    payload_store_close(payloads->store);
    map_clear(&payloads->stored, NULL);
    free(payloads->holders);
    free(payloads->canvas);
    free(payloads);
}

/* A derived trace has its ranks renumbered, but a hash names the same bytes whoever has them. */
static bool find_holder(const struct planner *planner, int *holder, int64_t hash, int64_t size)
{
    struct payload_store *store = planner->payloads->store;
    if (planner->matcher->trace->derive_calls && payload_store_size(store, *holder, hash) < 0)
        *holder = payload_store_holder(store, hash);
    return payload_store_size(store, *holder, hash) == size;
}

static plan_ref store_bytes(struct planner *planner, int rank, int64_t hash, int64_t size)
{
    struct payloads *payloads = planner->payloads;
    uint64_t key = hash_words(hash, size);
    if (map_get(&payloads->stored, key))
        return map_get_index(&payloads->stored, key);
    int *holder = &payloads->holders[rank];
    size_t got;
    void *bytes = find_holder(planner, holder, hash, size)
                      ? payload_store_get(payloads->store, *holder, hash, &got)
                      : NULL;
    if (!bytes)
        return 0;
    plan_ref ref = plan_store(&planner->plan, bytes, got);
    free(bytes);
    if (payloads->stored.count == MOST_REMEMBERED)
        map_clear(&payloads->stored, NULL);
    map_put_index(&payloads->stored, key, (size_t)ref);
    return ref;
}

static plan_ref store_starts(struct planner *planner, const struct buffer *buffer)
{
    if (!buffer->blocks)
        return 0;
    plan_ref ref = plan_allocate(&planner->plan, (size_t)buffer->count * sizeof(int64_t));
    int64_t *starts = plan_at(&planner->plan, ref);
    for (int i = 1; i < buffer->count; i++)
        starts[i] = starts[i - 1] + block_bytes(buffer->blocks[i - 1]);
    return ref;
}

/* Threads may send from the same memory in another order than they did, so their bytes go from a copy. A
 * reduction, and memory that is also written, are kept apart from other threads as it is. */
static bool isolate_from_threads(const struct planner *planner, const struct transfer *transfer)
{
    const struct exchange *exchange = &transfer->exchange;
    enum family family = transfer_family(transfer);
    if (!planner->matcher->ranks[transfer->place.rank].threaded || family_reduces(family) ||
        (exchange->in_place && family != FAMILY_SCATTER))
        return true;
    struct span span = buffer_span(&exchange->send);
    if (exchange->in_place || transfer_has_form(transfer, FORM_PERSISTENT) ||
        span.high - span.low > WIDEST_SPAN)
        return false;
    planned(planner, transfer)->flags |= PLAN_MOVED_ASIDE;
    return true;
}

static void make_offer(struct planner *planner, const struct transfer *transfer)
{
    const struct buffer *buffer = &transfer->exchange.send;
    plan_ref bytes = store_bytes(planner, transfer->place.rank, transfer->sent_hash, buffer_bytes(buffer));
    if (!bytes || !isolate_from_threads(planner, transfer))
        return;
    struct offer offer = {
        {bytes, store_starts(planner, buffer)}, (plan_ref)transfer->mark, planner->payloads->last};
    planner->payloads->last = plan_store(&planner->plan, &offer, sizeof offer);
    planned(planner, transfer)->payload = planner->payloads->last;
}

static struct offer *offer_of(const struct planner *planner, const struct transfer *transfer)
{
    return plan_at(&planner->plan, planned(planner, transfer)->payload);
}

static struct offer *leader_of(const struct planner *planner, struct offer *offer)
{
    while (offer->leader) {
        struct offer *next = plan_at(&planner->plan, offer->leader);
        offer->leader = next->leader ? next->leader : offer->leader;
        offer = next;
    }
    return offer;
}

/* Lays a buffer's bytes out as they would be in memory, as far as they fall within a window. */
struct painting {
    uint8_t *canvas;
    struct span window;
    const uint8_t *bytes;
    bool changed;
};

static void paint_runs(void *context, struct runs runs)
{
    struct painting *painting = context;
    for (int64_t i = 0; i < runs.count; i++, runs.address += runs.stride, painting->bytes += runs.length) {
        int64_t low = MAX(runs.address, painting->window.low),
                high = MIN(runs.address + runs.length, painting->window.high);
        if (low >= high)
            continue;
        uint8_t *to = painting->canvas + (low - painting->window.low);
        const uint8_t *from = painting->bytes + (low - runs.address);
        painting->changed = painting->changed || memcmp(to, from, (size_t)(high - low)) != 0;
        memcpy(to, from, (size_t)(high - low));
    }
}

/* Returns whether the canvas changed. */
static bool paint(const struct planner *planner, const struct transfer *transfer, struct span window)
{
    struct painting painting = {planner->payloads->canvas, window,
                                plan_at(&planner->plan, offer_of(planner, transfer)->payload.bytes)};
    buffer_walk(&transfer->exchange.send, paint_runs, &painting);
    return painting.changed;
}

static bool has_canvas(struct payloads *payloads, int64_t size)
{
    if (size > payloads->canvas_size && size <= WIDEST_SPAN) {
        free(payloads->canvas);
        payloads->canvas = calloc(1, (size_t)size);
        payloads->canvas_size = payloads->canvas ? size : 0;
    }
    return size <= payloads->canvas_size;
}

static bool agree(const struct planner *planner, const struct transfer *later, const struct transfer *earlier,
                  struct span shared)
{
    if (buffers_are_same(&later->exchange.send, &earlier->exchange.send))
        return offer_of(planner, later)->payload.bytes == offer_of(planner, earlier)->payload.bytes;
    /* A freed send stands in for others before it, whose bytes may be anywhere in its span. */
    if (earlier->freed || !has_canvas(planner->payloads, shared.high - shared.low))
        return false;
    paint(planner, earlier, shared);
    paint(planner, later, shared);
    return !paint(planner, earlier, shared);
}

static void meet(const struct planner *planner, const struct transfer *later, const struct transfer *earlier,
                 struct span shared)
{
    struct offer *one = offer_of(planner, later), *other = offer_of(planner, earlier);
    one = one ? leader_of(planner, one) : NULL;
    other = other ? leader_of(planner, other) : NULL;
    if (!one || !other) {
        if (one || other)
            (one ? one : other)->is_spoiled = true;
        return;
    }
    other->is_spoiled = other->is_spoiled || one->is_spoiled || !agree(planner, later, earlier, shared);
    if (one != other)
        one->leader = (char *)other - planner->plan.base;
}

static bool is_in_place_of_recording(const struct planner *planner, const struct transfer *transfer)
{
    return transfer->mark && !transfer->needs_copy && !(planned(planner, transfer)->flags & PLAN_MOVED_ASIDE);
}

/* The first buffer in flight that may reach `address`. */
static size_t first_near(const struct rank_state *state, int64_t address)
{
    size_t low = 0, high = state->in_flight.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (state->in_flight.items[middle].span.low <= address - state->longest_in_flight)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Where one of two buffers is written to, the matcher has found them apart, or neither is filled. */
static void meet_sends_in_flight(const struct planner *planner, const struct transfer *transfer)
{
    const struct rank_state *state = &planner->matcher->ranks[transfer->place.rank];
    struct span span = buffer_span(&transfer->exchange.send);
    for (size_t i = first_near(state, span.low);
         i < state->in_flight.count && state->in_flight.items[i].span.low < span.high; i++) {
        const struct in_flight *other = &state->in_flight.items[i];
        if (!other->writes && other->transfer != transfer && spans_meet(span, other->span) &&
            is_in_place_of_recording(planner, other->transfer))
            meet(planner, transfer, other->transfer,
                 (struct span){MAX(span.low, other->span.low), MIN(span.high, other->span.high)});
    }
}

void payloads_follow(struct planner *planner, const struct transfer *transfer)
{
    if (transfer->is_pattern || !buffer_bytes(&transfer->exchange.send))
        return;
    planner->summary->sending_transfers += transfer->sends || family_is_collective(transfer_family(transfer));
    if (transfer->sent_hash && !planner->matcher->ended)
        make_offer(planner, transfer);
    if (is_in_place_of_recording(planner, transfer))
        meet_sends_in_flight(planner, transfer);
}

void payloads_conclude(struct planner *planner)
{
    for (struct offer *offer = plan_at(&planner->plan, planner->payloads->last); offer;
         offer = plan_at(&planner->plan, offer->previous)) {
        struct plan_transfer *transfer = plan_at(&planner->plan, offer->transfer);
        if (leader_of(planner, offer)->is_spoiled)
            transfer->payload = 0;
        planner->summary->recorded_transfers +=
            transfer->payload && !(transfer->flags & (PLAN_UNCHECKED | PLAN_INVALID | PLAN_DROPPED));
    }
}
