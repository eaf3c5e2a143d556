#include "format/calls/exchange.h"

#include <stdlib.h>

#include "format/support/hash.h"

/* The fields that describe one of a call's buffers. */
struct side {
    enum field_id address, count, type, counts, displacements, types;
};
static const struct side send_side = {F_SENDBUF,    F_SENDCOUNT, F_SENDTYPE,
                                      F_SENDCOUNTS, F_SDISPLS,   F_SENDTYPES};
static const struct side receive_side = {F_RECVBUF,    F_RECVCOUNT, F_RECVTYPE,
                                         F_RECVCOUNTS, F_RDISPLS,   F_RECVTYPES};

struct reading {
    const struct call *call;
    const type_table *types;
    int rank, size;
    bool valid;
};

/* An invalid block comes back empty, so that nobody need test before using it. */
static struct block checked_block(struct reading *reading, int64_t address, int64_t count, int64_t type)
{
    struct block block = {address, count, type_table_get(reading->types, type)};
    if (block.type && block_is_within_limits(block))
        return block;
    reading->valid &= count == 0;
    return (struct block){address, 0, datatype_predefined(H_BYTE)};
}

static struct buffer single(struct block block)
{
    datatype_retain(block.type);
    return (struct buffer){.first = block, .count = 1};
}

static struct block side_block(struct reading *reading, const struct side *side)
{
    const struct call *call = reading->call;
    return checked_block(reading, call_either(call, side->address, F_BUF),
                         call_either(call, side->count, F_COUNT), call_either(call, side->type, F_DATATYPE));
}

static struct buffer irregular(struct reading *reading, const struct side *side)
{
    const struct call *call = reading->call;
    bool typed = call->function->forms & FORM_W;
    struct list counts = call_list(call, side->counts), types = call_list(call, side->types);
    struct list displacements = call_list(call, side->displacements);
    if (counts.length != reading->size || displacements.length != reading->size ||
        (typed && types.length != reading->size)) {
        reading->valid = false;
        return (struct buffer){0};
    }
    struct buffer buffer = {.blocks = NEW_ARRAY(struct block, reading->size), reading->size, true};
    for (int i = 0; i < reading->size; i++) {
        int64_t type = typed ? types.items[i] : call->values[side->type];
        const struct datatype *known = type_table_get(reading->types, type);
        uint64_t offset = (uint64_t)displacements.items[i] * (uint64_t)(typed || !known ? 1 : known->extent);
        int64_t address = (int64_t)((uint64_t)call->values[side->address] + offset);
        buffer.blocks[i] = checked_block(reading, address, counts.items[i], type);
        datatype_retain(buffer.blocks[i].type);
    }
    return buffer;
}

static struct buffer per_peer(struct reading *reading, const struct side *side)
{
    if (reading->call->function->forms & (FORM_V | FORM_W))
        return irregular(reading, side);
    struct block whole = side_block(reading, side);
    struct buffer buffer = single(whole);
    buffer.count = reading->size;
    buffer.per_peer = true;
    if (__builtin_mul_overflow(whole.count, reading->size, &whole.count) || !block_is_within_limits(whole)) {
        reading->valid = false;
        buffer.first.count = 0;
    }
    return buffer;
}

/* The rank's own contribution: as given, or its block of the other buffer. */
static struct buffer own(struct reading *reading, struct exchange *exchange, const struct side *side,
                         const struct buffer *other)
{
    exchange->in_place = reading->call->values[side->address] == BUFFER_IN_PLACE;
    if (!exchange->in_place)
        return single(side_block(reading, side));
    reading->valid &= other->count > 0;
    return other->count > 0 ? single(buffer_block(other, reading->rank)) : (struct buffer){0};
}

static void read_reduction(struct reading *reading, struct exchange *exchange)
{
    const struct call *call = reading->call;
    enum family family = call->function->family;
    uint64_t total = (uint64_t)call->values[F_COUNT];
    int64_t received = call_either(call, F_COUNT, F_RECVCOUNT);
    if (family == FAMILY_REDUCE_SCATTER) {
        struct list counts = call_list(call, F_RECVCOUNTS);
        bool varies = call->function->forms & FORM_V;
        reading->valid = !varies || counts.length == reading->size;
        for (int i = 0; i < reading->size && reading->valid; i++) {
            int64_t count = varies ? counts.items[i] : call->values[F_RECVCOUNT];
            if (i == reading->rank) {
                exchange->first_item = (int64_t)total;
                received = count;
            }
            total += (uint64_t)count;
            reading->valid = count >= 0 && total <= INT64_MAX;
        }
    }
    int64_t type = call->values[F_DATATYPE];
    exchange->in_place = call->values[F_SENDBUF] == BUFFER_IN_PLACE;
    int64_t input = call->values[exchange->in_place ? F_RECVBUF : F_SENDBUF];
    exchange->send = single(checked_block(reading, input, (int64_t)total, type));
    if (family != FAMILY_REDUCE || call->values[F_ROOT] == reading->rank)
        exchange->receive = single(checked_block(reading, call->values[F_RECVBUF], received, type));
    exchange->result_undefined = family == FAMILY_EXSCAN && reading->rank == 0;
}

/* Every library in use packs data as its bytes in order, with no header. */
static void read_packing(struct reading *reading, struct buffer *typed, const struct side *typed_side,
                         struct buffer *packed, enum field_id packed_address)
{
    const int64_t *values = reading->call->values;
    *typed = single(side_block(reading, typed_side));
    int64_t bytes = block_bytes(typed->first), position = values[F_POSITION];
    reading->valid &=
        position >= 0 && position <= values[F_CAPACITY] && bytes <= values[F_CAPACITY] - position;
    int64_t address = (int64_t)((uint64_t)values[packed_address] + (uint64_t)position);
    *packed = single(checked_block(reading, address, bytes, H_BYTE));
}

static void read_point_to_point(struct reading *reading, struct exchange *exchange)
{
    const int64_t *values = reading->call->values;
    enum family family = reading->call->function->family;
    if ((family == FAMILY_SEND || family == FAMILY_SENDRECV) && values[F_DEST] != C_PROC_NULL)
        exchange->send = single(side_block(reading, &send_side));
    if (family != FAMILY_SEND && values[F_SOURCE] != C_PROC_NULL && values[F_MESSAGE] != H_MESSAGE_NO_PROC)
        exchange->receive = single(side_block(reading, &receive_side));
    exchange->in_place = family == FAMILY_SENDRECV && reading->call->function->parameters[0] == F_BUF;
}

bool exchange_of_call(struct exchange *exchange, const struct call *call, const type_table *types,
                      int comm_rank, int comm_size)
{
    struct reading reading = {call, types, comm_rank, comm_size, true};
    enum family family = call->function->family;
    bool at_root = call->values[F_ROOT] == comm_rank;
    *exchange = (struct exchange){0};
    if (family_is_point_to_point(family)) {
        read_point_to_point(&reading, exchange);
    } else if (family_reduces(family)) {
        read_reduction(&reading, exchange);
    } else if (family == FAMILY_BCAST) {
        *(at_root ? &exchange->send : &exchange->receive) = single(side_block(&reading, &send_side));
    } else if (family == FAMILY_GATHER || family == FAMILY_ALLGATHER) {
        if (at_root || family == FAMILY_ALLGATHER)
            exchange->receive = per_peer(&reading, &receive_side);
        exchange->send = own(&reading, exchange, &send_side, &exchange->receive);
    } else if (family == FAMILY_SCATTER) {
        if (at_root)
            exchange->send = per_peer(&reading, &send_side);
        exchange->receive = own(&reading, exchange, &receive_side, &exchange->send);
    } else if (family == FAMILY_ALLTOALL) {
        exchange->in_place = call->values[F_SENDBUF] == BUFFER_IN_PLACE;
        exchange->send = per_peer(&reading, exchange->in_place ? &receive_side : &send_side);
        exchange->receive = per_peer(&reading, &receive_side);
    } else if (family == FAMILY_PACK) {
        read_packing(&reading, &exchange->send, &send_side, &exchange->receive, F_RECVBUF);
    } else if (family == FAMILY_UNPACK) {
        read_packing(&reading, &exchange->receive, &receive_side, &exchange->send, F_SENDBUF);
    }
    return reading.valid;
}

static void for_each_type(const struct buffer *buffer, void (*apply)(const struct datatype *))
{
    if (!buffer->blocks && buffer->count)
        apply(buffer->first.type);
    for (int i = 0; buffer->blocks && i < buffer->count; i++)
        apply(buffer->blocks[i].type);
}

static void take_own_copy(struct buffer *buffer)
{
    if (buffer->blocks)
        buffer->blocks = memory_copy(buffer->blocks, (size_t)buffer->count * sizeof *buffer->blocks);
    for_each_type(buffer, datatype_retain);
}

void exchange_copy(struct exchange *to, const struct exchange *from)
{
    *to = *from;
    take_own_copy(&to->send);
    take_own_copy(&to->receive);
}

static void release_buffer(struct buffer *buffer)
{
    for_each_type(buffer, datatype_release);
    if (buffer->blocks)
        free(buffer->blocks);
    buffer->blocks = NULL;
    buffer->count = 0;
}

void exchange_release(struct exchange *exchange)
{
    release_buffer(&exchange->send);
    release_buffer(&exchange->receive);
}

/* A regular buffer is also one long block. */
static struct block whole_block(const struct buffer *buffer)
{
    return (struct block){buffer->first.address, buffer->first.count * buffer->count, buffer->first.type};
}

int64_t buffer_bytes(const struct buffer *buffer)
{
    if (!buffer->blocks)
        return buffer->count ? block_bytes(whole_block(buffer)) : 0;
    uint64_t bytes = 0;
    for (int i = 0; i < buffer->count; i++)
        bytes += (uint64_t)block_bytes(buffer->blocks[i]);
    return (int64_t)MIN(bytes, INT64_MAX);
}

struct span buffer_span(const struct buffer *buffer)
{
    if (!buffer->blocks)
        return buffer->count ? block_span(whole_block(buffer)) : (struct span){0};
    struct span span = {0};
    for (int i = 0; i < buffer->count; i++)
        span = span_union(span, block_span(buffer->blocks[i]));
    return span;
}

void buffer_walk(const struct buffer *buffer, run_visitor *visit, void *context)
{
    if (!buffer->blocks && buffer->count)
        block_walk(whole_block(buffer), 0, INT64_MAX, visit, context);
    for (int i = 0; buffer->blocks && i < buffer->count; i++)
        block_walk(buffer->blocks[i], 0, INT64_MAX, visit, context);
}

struct search {
    int64_t address, before;
    bool found;
};

static void count_until_address(void *context, struct runs runs)
{
    struct search *search = context;
    for (int64_t i = 0; i < runs.count && !search->found; i++, runs.address += runs.stride) {
        search->found = search->address >= runs.address && search->address < runs.address + runs.length;
        search->before += search->found ? search->address - runs.address : runs.length;
    }
}

int64_t buffer_bytes_before(const struct buffer *buffer, int64_t address)
{
    struct search search = {.address = address};
    buffer_walk(buffer, count_until_address, &search);
    return search.before;
}

uint64_t exchange_hash_term(uint64_t block_hash, enum family family, int source, int destination)
{
    return hash_words((int64_t)block_hash, family == FAMILY_SCATTER ? -1 : source,
                      family == FAMILY_SCATTER || family == FAMILY_ALLTOALL ? destination : -1);
}

static uint64_t hash_buffer(const struct buffer *buffer, enum family family, int rank, bool sending)
{
    if (!buffer->per_peer)
        return buffer->count ? block_hash(buffer->first, INT64_MAX) : 0;
    uint64_t sum = 0;
    for (int peer = 0; peer < buffer->count; peer++)
        sum += exchange_hash_term(block_hash(buffer_block(buffer, peer), INT64_MAX), family,
                                  sending ? rank : peer, sending ? peer : rank);
    return sum;
}

uint64_t exchange_hash_sent(const struct exchange *exchange, enum family family, int comm_rank)
{
    return hash_buffer(&exchange->send, family, comm_rank, true);
}

uint64_t exchange_hash_received(const struct exchange *exchange, enum family family, int comm_rank)
{
    return exchange->result_undefined ? 0 : hash_buffer(&exchange->receive, family, comm_rank, false);
}
