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
    const struct function *function;
    const struct call *call;
    const type_table *types;
    const struct vantage *vantage;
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
    int64_t count = reading->function->forms & FORM_SINGLE ? 1 : call_either(call, side->count, F_COUNT);
    if (reading->function->forms & FORM_PARTITIONED &&
        __builtin_mul_overflow(count, call->values[F_PARTITIONS], &count))
        count = -1;
    return checked_block(reading, call_either(call, side->address, F_BUF), count,
                         call_either(call, side->type, F_DATATYPE));
}

static bool has_peer(const struct reading *reading, const struct side *side, int block)
{
    return vantage_peer_of_block(reading->vantage, reading->function, side == &send_side, block) >= 0;
}

static struct buffer irregular(struct reading *reading, const struct side *side, int size)
{
    const struct call *call = reading->call;
    bool typed = reading->function->forms & FORM_W;
    struct list counts = call_list(call, side->counts), types = call_list(call, side->types);
    struct list displacements = call_list(call, side->displacements);
    if (counts.length != size || displacements.length != size || (typed && types.length != size)) {
        reading->valid = false;
        return (struct buffer){0};
    }
    struct buffer buffer = {.blocks = NEW_ARRAY(struct block, size), size, true};
    for (int i = 0; i < size; i++) {
        int64_t type = typed ? types.items[i] : call->values[side->type];
        const struct datatype *known = type_table_get(reading->types, type);
        uint64_t offset = (uint64_t)displacements.items[i] * (uint64_t)(typed || !known ? 1 : known->extent);
        int64_t address = (int64_t)((uint64_t)call->values[side->address] + offset);
        buffer.blocks[i] =
            checked_block(reading, address, has_peer(reading, side, i) ? counts.items[i] : 0, type);
        datatype_retain(buffer.blocks[i].type);
    }
    return buffer;
}

/* The block for a neighbour off the edge of a grid keeps its place, and is left alone. */
static void empty_blocks_without_peer(const struct reading *reading, const struct side *side,
                                      struct buffer *buffer)
{
    struct block *blocks = NEW_ARRAY(struct block, buffer->count);
    for (int i = 0; i < buffer->count; i++) {
        blocks[i] = buffer_block(buffer, i);
        blocks[i].count *= has_peer(reading, side, i);
        datatype_retain(blocks[i].type);
    }
    datatype_release(buffer->first.type);
    buffer->blocks = blocks;
}

static struct buffer per_peer(struct reading *reading, const struct side *side)
{
    const struct function *function = reading->function;
    int size = vantage_blocks(reading->vantage, function, side == &send_side);
    if (!size)
        return (struct buffer){0};
    if (function->forms & (FORM_V | FORM_W))
        return irregular(reading, side, size);
    struct block whole = side_block(reading, side);
    struct buffer buffer = single(whole);
    buffer.count = size;
    buffer.per_peer = true;
    if (__builtin_mul_overflow(whole.count, size, &whole.count) || !block_is_within_limits(whole)) {
        reading->valid = false;
        buffer.first.count = 0;
    }
    if (function->forms & FORM_NEIGHBOURS && reading->vantage->topology->kind == C_CART)
        empty_blocks_without_peer(reading, side, &buffer);
    return buffer;
}

/* The rank's own contribution: as given, or its block of the other buffer. */
static struct buffer own(struct reading *reading, struct exchange *exchange, const struct side *side,
                         const struct buffer *other)
{
    exchange->in_place = reading->call->values[side->address] == BUFFER_IN_PLACE;
    if (!exchange->in_place)
        return single(side_block(reading, side));
    if (reading->vantage->remote_size || reading->function->forms & FORM_NEIGHBOURS) {
        reading->valid = false;
        return (struct buffer){0};
    }
    reading->valid &= other->count > 0;
    return other->count > 0 ? single(buffer_block(other, reading->vantage->rank)) : (struct buffer){0};
}

static void read_reduction(struct reading *reading, struct exchange *exchange)
{
    const struct call *call = reading->call;
    enum family family = reading->function->family;
    uint64_t total = (uint64_t)call->values[F_COUNT];
    int64_t received = call_either(call, F_COUNT, F_RECVCOUNT);
    if (family == FAMILY_REDUCE_SCATTER) {
        struct list counts = call_list(call, F_RECVCOUNTS);
        bool varies = reading->function->forms & FORM_V;
        reading->valid = !varies || counts.length == reading->vantage->size;
        for (int i = 0; i < reading->vantage->size && reading->valid; i++) {
            int64_t count = varies ? counts.items[i] : call->values[F_RECVCOUNT];
            if (i == reading->vantage->rank) {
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
    if (call->values[F_ROOT] >= 0)
        exchange->send = single(checked_block(reading, input, (int64_t)total, type));
    if (family != FAMILY_REDUCE || vantage_is_root(reading->vantage, call))
        exchange->receive = single(checked_block(reading, call->values[F_RECVBUF], received, type));
    exchange->result_undefined = family == FAMILY_EXSCAN && reading->vantage->rank == 0;
}

/* Every library in use packs data as its bytes in order, with no header. The external form is no larger. */
static void read_packing(struct reading *reading, struct buffer *typed, const struct side *typed_side,
                         struct buffer *packed, enum field_id packed_address)
{
    const int64_t *values = reading->call->values;
    *typed = single(side_block(reading, typed_side));
    int64_t bytes = block_bytes(typed->first), position = values[F_POSITION] | values[F_EXTERNAL_POSITION],
            capacity = values[F_CAPACITY] | values[F_EXTERNAL_CAPACITY];
    reading->valid &= position >= 0 && position <= capacity;
    if (reading->valid && reading->function->forms & FORM_EXTERNAL)
        bytes = MIN(bytes, capacity - position);
    reading->valid = reading->valid && bytes <= capacity - position;
    int64_t address = (int64_t)((uint64_t)values[packed_address] + (uint64_t)position);
    *packed = single(checked_block(reading, address, bytes, H_BYTE));
}

static void read_point_to_point(struct reading *reading, struct exchange *exchange)
{
    const int64_t *values = reading->call->values;
    enum family family = reading->function->family;
    if ((family == FAMILY_SEND || family == FAMILY_SENDRECV) && values[F_DEST] != C_PROC_NULL)
        exchange->send = single(side_block(reading, &send_side));
    if (family != FAMILY_SEND && values[F_SOURCE] != C_PROC_NULL && values[F_MESSAGE] != H_MESSAGE_NO_PROC)
        exchange->receive = single(side_block(reading, &receive_side));
    exchange->in_place = family == FAMILY_SENDRECV && reading->function->parameters[0] == F_BUF;
}

static void read_access(struct reading *reading, struct exchange *exchange)
{
    const int64_t *values = reading->call->values;
    enum family family = reading->function->family;
    if (values[F_TARGET] == C_PROC_NULL)
        return;
    if (family != FAMILY_GET && family != FAMILY_READ && values[F_OP] != H_NO_OP)
        exchange->send = single(side_block(reading, &send_side));
    if (family == FAMILY_GET || family == FAMILY_READ || family == FAMILY_FETCH)
        exchange->receive = single(side_block(reading, &receive_side));
}

/* The root of an intercommunicator has no block of its own, and its fellows have no part at all. */
static void read_movement(struct reading *reading, struct exchange *exchange)
{
    const struct call *call = reading->call;
    enum family family = reading->function->family;
    bool at_root = vantage_is_root(reading->vantage, call), has_own = call->values[F_ROOT] >= 0;
    if (family == FAMILY_BCAST) {
        if (at_root || has_own)
            *(at_root ? &exchange->send : &exchange->receive) = single(side_block(reading, &send_side));
    } else if (family == FAMILY_GATHER || family == FAMILY_ALLGATHER) {
        if (at_root || family == FAMILY_ALLGATHER)
            exchange->receive = per_peer(reading, &receive_side);
        if (has_own && vantage_blocks(reading->vantage, reading->function, true))
            exchange->send = own(reading, exchange, &send_side, &exchange->receive);
    } else if (family == FAMILY_SCATTER) {
        if (at_root)
            exchange->send = per_peer(reading, &send_side);
        if (has_own)
            exchange->receive = own(reading, exchange, &receive_side, &exchange->send);
    } else {
        exchange->in_place = call->values[F_SENDBUF] == BUFFER_IN_PLACE;
        exchange->send = per_peer(reading, exchange->in_place ? &receive_side : &send_side);
        exchange->receive = per_peer(reading, &receive_side);
    }
}

bool exchange_of_call(struct exchange *exchange, const struct call *call, const type_table *types,
                      const struct vantage *vantage)
{
    struct reading reading = {call->function, call, types, vantage, true};
    enum family family = reading.function->family;
    /* The compiler would zero the whole with an instruction that is slow to start. */
    exchange->send = exchange->receive = (struct buffer){0};
    exchange->in_place = exchange->result_undefined = false;
    exchange->first_item = 0;
    if (reading.function->forms & FORM_NEIGHBOURS &&
        (!vantage->topology || call->values[F_SENDBUF] == BUFFER_IN_PLACE))
        return false;
    if (family_is_point_to_point(family))
        read_point_to_point(&reading, exchange);
    else if (family_reduces(family))
        read_reduction(&reading, exchange);
    else if (family >= FAMILY_BCAST && family <= FAMILY_ALLTOALL)
        read_movement(&reading, exchange);
    else if (family_accesses(family))
        read_access(&reading, exchange);
    else if (family == FAMILY_PACK)
        read_packing(&reading, &exchange->send, &send_side, &exchange->receive, F_RECVBUF);
    else if (family == FAMILY_UNPACK)
        read_packing(&reading, &exchange->receive, &receive_side, &exchange->send, F_SENDBUF);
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

static OUT_OF_LINE void release_blocks(struct buffer *buffer)
{
    for_each_type(buffer, datatype_release);
    free(buffer->blocks);
}

static void release_buffer(struct buffer *buffer)
{
    if (buffer->blocks)
        release_blocks(buffer);
    else if (buffer->count)
        datatype_release(buffer->first.type);
    else
        return;
    /* A message with an invalid buffer lives on, and may still be asked for its type. */
    *buffer = (struct buffer){.first.type = datatype_predefined(H_BYTE)};
}

void exchange_release(struct exchange *exchange)
{
    release_buffer(&exchange->send);
    release_buffer(&exchange->receive);
}

static bool holds_nothing(const struct buffer *buffer)
{
    return !buffer->blocks && (!buffer->count || !buffer->first.type->holders);
}

bool exchange_holds_nothing(const struct exchange *exchange)
{
    return holds_nothing(&exchange->send) && holds_nothing(&exchange->receive);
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

bool buffer_survey(const struct buffer *buffer, run_visitor *visit, void *context)
{
    int64_t effort = SURVEY_EFFORT;
    if (!buffer->blocks && buffer->count)
        return block_survey(whole_block(buffer), 0, INT64_MAX, &effort, visit, context);
    for (int i = 0; buffer->blocks && i < buffer->count; i++)
        if (!block_survey(buffer->blocks[i], 0, INT64_MAX, &effort, visit, context))
            return false;
    return true;
}

struct search {
    int64_t address, before;
    bool found;
};

static void count_until_address(void *context, struct runs runs)
{
    struct search *search = context;
    if (search->found)
        return;
    /* The first run that gets as far as the address, whichever way they go. */
    __int128 offset = (__int128)search->address - runs.address, index = 0;
    if (runs.stride > 0 && offset >= runs.length)
        index = (offset - runs.length) / runs.stride + 1;
    else if (runs.stride < 0 && offset < 0)
        index = (offset + 1) / runs.stride + 1;
    offset -= index * runs.stride;
    search->found = index < runs.count && offset >= 0 && offset < runs.length;
    __int128 passed = search->found ? index * runs.length + offset : runs.count * runs.length;
    search->before = (int64_t)MIN(search->before + passed, INT64_MAX);
}

int64_t buffer_bytes_before(const struct buffer *buffer, int64_t address)
{
    struct search search = {.address = address};
    buffer_survey(buffer, count_until_address, &search);
    return search.found ? search.before : buffer_bytes(buffer);
}

uint64_t exchange_hash_term(uint64_t block_hash, enum family family, int source, int destination)
{
    return hash_words((int64_t)block_hash, family == FAMILY_SCATTER ? -1 : source,
                      family == FAMILY_SCATTER || family == FAMILY_ALLTOALL ? destination : -1);
}

static OUT_OF_LINE uint64_t hash_per_peer(const struct buffer *buffer, const struct function *function,
                                          const struct vantage *vantage, bool sending)
{
    uint64_t sum = 0;
    for (int block = 0, own = vantage_position(vantage); block < buffer->count; block++) {
        int peer = vantage_peer_of_block(vantage, function, sending, block);
        if (peer < 0)
            continue;
        uint64_t hash = block_hash(buffer_block(buffer, block), INT64_MAX);
        if (function->forms & FORM_NEIGHBOURS && function->family == FAMILY_ALLTOALL)
            hash += (uint64_t)topology_edge_number(vantage->topology, sending, block);
        sum += exchange_hash_term(hash, function->family, sending ? own : peer, sending ? peer : own);
    }
    return sum;
}

uint64_t exchange_hash(const struct exchange *exchange, const struct function *function,
                       const struct vantage *vantage, bool sending)
{
    const struct buffer *buffer = sending ? &exchange->send : &exchange->receive;
    if (buffer->per_peer)
        return hash_per_peer(buffer, function, vantage, sending);
    return buffer->count && (sending || !exchange->result_undefined) ? block_hash(buffer->first, INT64_MAX)
                                                                     : 0;
}
