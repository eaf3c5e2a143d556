/* Transfers as the engine needs them, and the memory that they take. */
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/hash.h"
#include "replayer/plan/planner.h"

enum { BUFFERED_SEND_OVERHEAD = 1024 };
enum { MOST_PIECES = 1 << 16 }; /* Linux gives a process no more mappings */
/* A buffer that spans more than this is mapped only where it has bytes. */
#define WIDEST_WHOLE_SPAN (INT64_C(1) << 34)

plan_ref planner_store_type(struct planner *planner, const struct datatype *type)
{
    if (!type->holders)
        return type->element;
    if (!type->mark)
        ((struct datatype *)type)->mark = plan_store(&planner->plan, type, (size_t)type->storage);
    return type->mark;
}

static struct plan_block store_block(struct planner *planner, struct block block)
{
    return (struct plan_block){block.address, block.count, planner_store_type(planner, block.type)};
}

static struct plan_buffer store_buffer(struct planner *planner, const struct buffer *buffer)
{
    struct plan_buffer stored = {.count = buffer->count, buffer->per_peer, buffer->blocks != NULL};
    if (buffer->count && !buffer->blocks)
        stored.first = store_block(planner, buffer->first);
    if (buffer->blocks)
        stored.first.type = plan_allocate(&planner->plan, (size_t)buffer->count * sizeof(struct plan_block));
    for (int i = 0; buffer->blocks && i < buffer->count; i++) {
        struct plan_block block = store_block(planner, buffer->blocks[i]);
        ((struct plan_block *)plan_at(&planner->plan, stored.first.type))[i] = block;
    }
    return stored;
}

static struct range granules_of(struct span span)
{
    return (struct range){(span.low - NEIGHBOURHOOD) >> GRANULE_BITS,
                          (span.high + NEIGHBOURHOOD) >> GRANULE_BITS};
}

struct piecing {
    range_list *pieces;
    bool is_too_scattered;
};

static void add_pieces(void *context, struct runs runs)
{
    struct piecing *piecing = context;
    if (llabs(runs.stride) <= 1 << GRANULE_BITS)
        runs = runs_as_one(runs);
    piecing->is_too_scattered |= runs.count > MOST_PIECES || piecing->pieces->count > MOST_PIECES;
    for (int64_t i = 0; i < runs.count && !piecing->is_too_scattered; i++, runs.address += runs.stride)
        ranges_add_range(piecing->pieces,
                         granules_of((struct span){runs.address, runs.address + runs.length}));
}

static void reserve_memory(struct planner *planner, const struct transfer *transfer,
                           const struct buffer *buffer)
{
    struct rank_plan *rank = &planner->ranks[transfer->place.rank];
    struct piecing piecing = {&rank->pieces};
    struct span span = buffer_span(buffer);
    if (span_is_empty(span))
        return;
    ranges_add_range(&rank->regions, granules_of(span));
    if (span.high - span.low <= WIDEST_WHOLE_SPAN)
        ranges_add_range(&rank->pieces, granules_of(span));
    else if (!planner->refusal && (!buffer_survey(buffer, add_pieces, &piecing) || piecing.is_too_scattered))
        planner_refuse(planner, "a buffer of %s on rank %d is in too many pieces, too far apart",
                       transfer->place.function->name, transfer->place.rank);
}

void planner_store_memory(struct planner *planner, int rank)
{
    const struct rank_plan *own = &planner->ranks[rank];
    plan_ref pieces = plan_store(&planner->plan, own->pieces.items, own->pieces.count * sizeof(struct range));
    plan_ref regions =
        plan_store(&planner->plan, own->regions.items, own->regions.count * sizeof(struct range));
    struct plan_rank *stored = &plan_header(&planner->plan)->rank[rank];
    stored->pieces = (struct plan_ranges){pieces, (int64_t)own->pieces.count};
    stored->regions = (struct plan_ranges){regions, (int64_t)own->regions.count};
    stored->buffered_bytes = own->buffered_bytes;
}

static void join_collective(struct planner *planner, const struct transfer *transfer)
{
    struct collective *collective = transfer->collective;
    if (!collective->mark)
        collective->mark =
            (uint64_t)plan_allocate(&planner->plan, sizeof(struct plan_collective) +
                                                        (size_t)collective->group.size * sizeof(plan_ref));
    struct plan_collective *stored = plan_at(&planner->plan, (plan_ref)collective->mark);
    stored->size = collective->group.size;
    stored->members[transfer->position] = (plan_ref)transfer->mark;
    stored->mismatched = collective->mismatch != NULL;
    stored->as_split = collective->as_split;
}

static struct plan_details *details_of(const struct planner *planner, const struct transfer *transfer)
{
    return plan_at(&planner->plan, planned(planner, transfer)->details);
}

static void store_routes(struct planner *planner, const struct collective *collective)
{
    for (int i = 0; i < collective->group.size; i++) {
        const struct transfer *member = collective->members[i];
        if (!member->mark)
            continue;
        plan_ref routes =
            plan_allocate(&planner->plan, (size_t)member->exchange.receive.count * sizeof(struct route));
        for (int block = 0; block < member->exchange.receive.count; block++)
            ((struct route *)plan_at(&planner->plan, routes))[block] = transfer_route(member, block);
        details_of(planner, member)->routes = routes;
    }
}

static plan_ref store_neighbours(struct planner *planner, struct topology *topology)
{
    if (!topology || !topology->ordered_by_library || topology->mark)
        return topology ? topology->mark : 0;
    size_t in = topology->sources.count, out = topology->destinations.count;
    topology->mark =
        plan_allocate(&planner->plan, sizeof(struct plan_neighbours) + (in + out) * sizeof(int32_t));
    struct plan_neighbours *stored = plan_at(&planner->plan, topology->mark);
    *stored = (struct plan_neighbours){{(int32_t)in, (int32_t)out}};
    for (size_t i = 0; i < in + out; i++)
        stored->ranks[i] =
            (int32_t)(i < in ? topology->sources.items[i] : topology->destinations.items[i - in]);
    return topology->mark;
}

static void note_tag(struct planner *planner, int64_t tag)
{
    if (tag >= 0 && tag < PORTABLE_TAGS)
        planner->tag_is_used[tag] = true;
}

void planner_add_transfer(struct planner *planner, struct transfer *transfer)
{
    struct rank_plan *rank = &planner->ranks[transfer->place.rank];
    const struct exchange *exchange = &transfer->exchange;
    struct plan_transfer stored = {
        .seed = hash_words(transfer->place.rank, transfer->fill),
        .number = transfer->place.origin,
        .site = (int32_t)transfer->place.site,
        .rank = transfer->place.rank,
        .comm_rank = transfer->vantage.rank,
        .request = (int32_t)transfer->request,
        .send_tag = (int32_t)transfer->send_tag,
        .function = (uint16_t)function_id(transfer->place.function),
    };
    stored.send = store_buffer(planner, &exchange->send);
    stored.receive = store_buffer(planner, &exchange->receive);
    transfer->mark = (uint64_t)plan_store(&planner->plan, &stored, sizeof stored);
    reserve_memory(planner, transfer, &exchange->send);
    reserve_memory(planner, transfer, &exchange->receive);
    if (transfer->sends)
        note_tag(planner, transfer->send_tag);
    if (transfer->sends && transfer_has_form(transfer, FORM_BUFFERED))
        rank->buffered_bytes =
            MIN(rank->buffered_bytes + block_bytes(exchange->send.first) + BUFFERED_SEND_OVERHEAD,
                DATATYPE_MAX_BYTES);
    if (transfer->collective)
        join_collective(planner, transfer);
    planner_update_transfer(planner, transfer);
    if (planner->payloads)
        payloads_follow(planner, transfer);
    const struct collective *collective = transfer->collective;
    if (collective && transfer_has_form(transfer, FORM_NEIGHBOURS) &&
        collective->arrived == collective->group.size && !collective->mismatch)
        store_routes(planner, collective);
}

/* A buffer that the library got through is not short for it: it is on a GPU, or the message was smaller. */
static bool has_hole(const struct planner *planner, const struct transfer *transfer, int side)
{
    if (!transfer->is_short[side] || transfer->done || !planner->matcher->ended)
        return false;
    return buffer_bytes_before(side ? &transfer->exchange.receive : &transfer->exchange.send,
                               transfer->unreadable[side]) > 0 ||
           *trace_property(planner->matcher->trace, transfer->place.rank, PROPERTY_FAULT_ADDRESS);
}

static void update_details(struct planner *planner, const struct transfer *transfer)
{
    struct plan *plan = &planner->plan;
    if (!planned(planner, transfer)->details) {
        plan_ref ref = plan_allocate(plan, sizeof(struct plan_details));
        planned(planner, transfer)->details = ref;
    }
    const struct rank_group *made = trace_comm(planner->matcher->trace, transfer->newcomm);
    const struct membership *in_made =
        made ? matcher_membership(planner->matcher, transfer->place.rank, transfer->newcomm) : NULL;
    plan_ref neighbours =
        store_neighbours(planner, in_made                                        ? in_made->vantage.topology
                                  : transfer_has_form(transfer, FORM_NEIGHBOURS) ? transfer->vantage.topology
                                                                                 : NULL);
    struct plan_details *details = details_of(planner, transfer);
    *details = (struct plan_details){
        .op = transfer->op,
        .low = transfer->low,
        .high = transfer->high,
        .first_item = transfer->exchange.first_item,
        .newcomm = transfer->newcomm,
        .routes = details->routes,
        .neighbours = neighbours,
        .first_peer = vantage_first_peer(&transfer->vantage),
        .peers = vantage_peers(&transfer->vantage),
        .root = (int32_t)transfer->root,
        .new_rank = in_made ? in_made->vantage.rank : -1,
        .new_leader = made && made->size ? made->members[0] : -1,
        .commutes = transfer->commutes,
        .has_hole = {has_hole(planner, transfer, 0), has_hole(planner, transfer, 1)},
        .hole = {transfer->unreadable[0], transfer->unreadable[1]},
    };
    struct plan_collective *collective =
        transfer->collective ? plan_at(plan, (plan_ref)transfer->collective->mark) : NULL;
    if (collective && made) {
        collective->members_known = true;
        collective->reordered |= details->new_rank != transfer->position;
    }
}

static bool is_inert(const struct planner *planner, const struct transfer *transfer)
{
    bool got_nothing = planner->matcher->ended && transfer->receives && !transfer->sender.found;
    return transfer->cancelled || (got_nothing && (transfer->cancelling || transfer->shadows));
}

static unsigned flags_of(const struct planner *planner, const struct transfer *transfer)
{
    /* A persistent collective or a partitioned request cannot be made again by one rank alone. */
    bool cannot_copy = transfer->needs_copy && (transfer->pattern_key || transfer->lane);
    bool unchecked = transfer->overlapped || transfer->failed || cannot_copy ||
                     transfer_has_form(transfer, FORM_EXTERNAL) || has_hole(planner, transfer, 0) ||
                     has_hole(planner, transfer, 1);
    return (transfer->sends ? PLAN_SENDS : 0) | (transfer->receives ? PLAN_RECEIVES : 0) |
           (transfer->exchange.in_place ? PLAN_IN_PLACE : 0) |
           (transfer->exchange.result_undefined ? PLAN_RESULT_UNDEFINED : 0) |
           (unchecked ? PLAN_UNCHECKED : 0) | (transfer->crowded ? PLAN_CROWDED : 0) |
           (transfer->needs_copy && !cannot_copy && !transfer->overlapped ? PLAN_NEEDS_COPY : 0) |
           (is_inert(planner, transfer) ? PLAN_INERT : 0) | (transfer->tag_decided ? PLAN_PINS_TAG : 0) |
           (transfer->invalid ? PLAN_INVALID : 0) | (transfer->dropped ? PLAN_DROPPED : 0) |
           (transfer->peeks && planner->matcher->ranks[transfer->place.rank].threaded ? PLAN_MAY_RACE : 0);
}

void planner_update_transfer(struct planner *planner, const struct transfer *transfer)
{
    if (!transfer->mark)
        return;
    if (transfer->collective || family_reduces(transfer_family(transfer)) || transfer->is_short[0] ||
        transfer->is_short[1])
        update_details(planner, transfer);
    struct plan_transfer *stored = planned(planner, transfer);
    stored->flags =
        (uint16_t)(flags_of(planner, transfer) |
                   (stored->flags & (PLAN_VARIES | PLAN_RETAGGED | PLAN_MOVED_ASIDE | PLAN_MAY_LINGER)));
    stored->partner = (plan_ref)(transfer->collective ? transfer->collective->mark : transfer->sender.mark);
    struct plan_transfer *pattern = plan_at(&planner->plan, (plan_ref)transfer->pattern_mark);
    if (pattern &&
        (stored->flags & (PLAN_NEEDS_COPY | PLAN_INERT | PLAN_PINS_TAG) || transfer->source == C_ANY_SOURCE ||
         (transfer->receive_tag == C_ANY_TAG && planner->matcher->ranks[transfer->place.rank].threaded)))
        pattern->flags |= PLAN_VARIES;
}
