/* A member's part in a collective, for a communicator of another size. Each pair of processes exchanges what
 * the ranks that they stand for did. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "replayer/reshape/parts.h"

static const struct buffer *buffer_of(const struct transfer *member, bool sending)
{
    return sending ? &member->exchange.send : &member->exchange.receive;
}

/* The bytes from one copy's blocks to the next one's: a whole number of items, where they have one type. */
static int64_t copy_distance(const struct buffer *buffer, bool is_typed)
{
    enum { ALIGNMENT = 64 };
    if (!buffer->blocks)
        return buffer->count ? buffer->count * buffer->first.count * llabs(buffer->first.type->extent) : 0;
    struct span span = buffer_span(buffer);
    int64_t unit = is_typed ? ALIGNMENT : MAX(1, llabs(buffer->blocks[0].type->extent));
    return (span.high - span.low + unit - 1) / unit * unit;
}

/* In the units of a displacement. */
static int64_t copy_step(const struct call *call, const struct buffer *buffer)
{
    bool is_typed = call->function->forms & FORM_W;
    int64_t distance = buffer->blocks ? copy_distance(buffer, is_typed) : 0;
    return is_typed || !distance ? distance : distance / MAX(1, llabs(buffer->blocks[0].type->extent));
}

static void reseat_list(struct reshaping *reshaping, struct call *call, enum field_id id, const int *origins,
                        int size, int64_t step)
{
    int64_t old_size = call_list(call, id).length, place = call->values[id];
    int64_t *items = call_set_list(call, id, size);
    int64_t limit = call->function->forms & FORM_LARGE ? DATATYPE_MAX_BYTES : INT32_MAX;
    for (int i = 0; i < size; i++) {
        __int128 item = call->pool.items[place + origins[i]] + (__int128)(old_size ? i / old_size : 0) * step;
        if (step && item > limit)
            reshaping_refuse(reshaping, "the displacements of %s would not fit their type",
                             call->function->name);
        items[i] = (int64_t)item;
    }
}

void collective_reseat(struct reshaping *reshaping, struct call *call, const struct transfer *member,
                       const int *origins, int size)
{
    for (const uint8_t *id = call->function->parameters; *id; id++) {
        if (field_table[*id].length != F_PEERS || !call_list(call, *id).length)
            continue;
        bool displaces = field_table[*id].kind == KIND_DISPLACEMENT && size > member->vantage.size;
        reseat_list(reshaping, call, *id, origins, size,
                    displaces ? copy_step(call, buffer_of(member, *id == F_SDISPLS)) : 0);
    }
}

void collective_demote(struct call *call, const struct transfer *root)
{
    bool sending = call->function->family != FAMILY_SCATTER;
    const struct buffer *own = buffer_of(root, sending);
    if (!root->exchange.in_place || !own->count)
        return;
    call_set(call, sending ? F_SENDBUF : F_RECVBUF, own->first.address);
    if (call->function->family == FAMILY_REDUCE)
        return;
    call_set(call, sending ? F_SENDCOUNT : F_RECVCOUNT, own->first.count);
    call_set(call, sending ? F_SENDTYPE : F_RECVTYPE, call->values[sending ? F_RECVTYPE : F_SENDTYPE]);
}

/* A place that no other transfer of the process has while this one is in flight. The entry for 0 holds what
 * has been given out. */
static int64_t find_room(struct map *rooms, uint64_t key, int64_t bytes)
{
    for (int i = 0; i < 2; i++)
        if (!map_get(rooms, i ? key : 0))
            map_put(rooms, i ? key : 0, NEW(struct span));
    struct span *room = map_get(rooms, key), *taken = map_get(rooms, 0);
    if (room->high - room->low < bytes) {
        room->low = FIRST_MOVED_ADDRESS + taken->high;
        taken->high += (2 * bytes + PAGE_BYTES) & -PAGE_BYTES;
        room->high = FIRST_MOVED_ADDRESS + taken->high;
    }
    return room->low;
}

static void move_buffer(struct call *call, enum field_id id, struct span span, int64_t low)
{
    int64_t shift = (low - span.low + PAGE_BYTES) & -PAGE_BYTES;
    struct list unreadable = call_list(call, F_UNREADABLE);
    for (int64_t i = 0; i < unreadable.length; i++)
        if (unreadable.items[i] >= span.low && unreadable.items[i] < span.high)
            unreadable.items[i] += shift;
    call_set(call, id, call->values[id] + shift);
}

void collective_make_room(struct reshaping *reshaping, struct call *call, const struct transfer *member,
                          struct map *rooms)
{
    bool scatters_result = call->function->family == FAMILY_REDUCE_SCATTER;
    for (int sending = 0; sending < 2; sending++) {
        const struct buffer *buffer = buffer_of(member, sending);
        enum field_id id = sending && call->values[F_SENDBUF] != BUFFER_IN_PLACE ? F_SENDBUF : F_RECVBUF;
        struct span span = buffer_span(buffer);
        bool grows = scatters_result ? sending : buffer->per_peer && sending == (id == F_SENDBUF);
        if (!grows || span_is_empty(span))
            continue;
        /* On both sides, since an extent may be negative. */
        __int128 margin = (__int128)reshaping->copies * copy_distance(buffer, call->function->forms & FORM_W);
        if (margin + span.high - span.low > LARGEST_MOVED_BUFFER) {
            reshaping_refuse(reshaping, "a buffer of %s is too widely spread to grow", call->function->name);
            return;
        }
        int64_t request = call->values[F_NEWREQUEST];
        int64_t room = find_room(rooms, hash_words(request, request ? 0 : call->thread, sending),
                                 2 * ((int64_t)margin + PAGE_BYTES) + span.high - span.low);
        move_buffer(call, id, span, room + (int64_t)margin);
    }
}
