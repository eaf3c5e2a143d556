/* MPI's datatype constructors, in terms of the two shapes of our trees. A constructor is known by the
 * parameters that it has, so its old, new and large-count names need no cases of their own. */
#include <stdlib.h>

#include "format/datatype/datatype.h"

static bool takes(const struct call *call, enum field_id id)
{
    return function_position(call->function, id) >= 0;
}

/* Overflow gives a value past the limits, which the constructors refuse. */
static int64_t times(int64_t a, int64_t b)
{
    __int128 product = (__int128)a * b;
    return datatype_within_limits(product) ? (int64_t)product : INT64_MAX;
}

/* The standard's epsilon: a struct's extent grows to suit its most demanding member. */
static struct datatype *pad_to_alignment(struct datatype *type)
{
    if (type && !type->resized && type->alignment && type->extent % type->alignment > 0)
        type->extent += type->alignment - type->extent % type->alignment;
    return type;
}

static struct datatype *make_listed(const struct call *call, const type_table *types,
                                    const struct datatype *old)
{
    int64_t count = call->values[F_COUNT];
    bool in_bytes = takes(call, F_BYTE_DISPLACEMENTS), varied = takes(call, F_BLOCKLENGTHS);
    struct list displacements = call_list(call, in_bytes ? F_BYTE_DISPLACEMENTS : F_DISPLACEMENTS);
    struct list lengths = call_list(call, F_BLOCKLENGTHS), members = call_list(call, F_TYPES);
    if (displacements.length != count || (varied && lengths.length != count) ||
        (!old && members.length != count))
        return NULL;
    struct datatype_part *parts = NEW_ARRAY(struct datatype_part, count);
    for (int64_t i = 0; i < count; i++) {
        parts[i].type = old ? old : type_table_get(types, members.items[i]);
        parts[i].blocklength = varied ? lengths.items[i] : call->values[F_BLOCKLENGTH];
        parts[i].displacement = times(displacements.items[i], in_bytes || !old ? 1 : old->extent);
    }
    struct datatype *type = datatype_listed(parts, count);
    free(parts);
    return old ? type : pad_to_alignment(type);
}

/* A rank's share of one dimension of an array: up to `limit`, `length` items in every `period`. */
struct share {
    int64_t size, start, limit, length, period;
};

static struct datatype *make_dimension(struct share share, const struct datatype *inner)
{
    int64_t available = MAX(0, share.limit - share.start);
    int64_t whole = available / share.period + (available % share.period >= share.length);
    int64_t rest = available % share.period < share.length ? available % share.period : 0;
    struct datatype *blocks =
        datatype_strided(whole, share.length, times(share.period, inner->extent), inner);
    struct datatype_part parts[] = {
        {times(share.start, inner->extent), 1, blocks},
        {times(share.start + whole * share.period, inner->extent), rest, inner},
    };
    struct datatype *type = datatype_listed(parts, rest ? 2 : 1);
    datatype_release(blocks);
    return datatype_resize(type, 0, times(share.size, inner->extent));
}

static bool subarray_share(const struct call *call, int64_t dimension, struct share *share)
{
    int64_t length = call_list(call, F_SUBSIZES).items[dimension];
    share->start = call_list(call, F_STARTS).items[dimension];
    if (length < 0 || length > share->size || share->start < 0 || share->start > share->size - length)
        return false;
    share->limit = share->start + length;
    share->length = share->period = MAX(1, length);
    return true;
}

static bool darray_share(const struct call *call, int64_t dimension, struct share *share)
{
    /* The process grid is row-major whatever the order of the array. */
    struct list grid = call_list(call, F_DIMS);
    int64_t coordinate = call->values[F_OF_RANK];
    for (int64_t i = grid.length - 1; i >= dimension; i--) {
        if (grid.items[i] < 1 || grid.items[i] > INT32_MAX || coordinate < 0)
            return false;
        coordinate = i > dimension ? coordinate / grid.items[i] : coordinate % grid.items[i];
    }
    int64_t processes = grid.items[dimension], distribution = call_list(call, F_DISTRIBS).items[dimension];
    share->length = call_list(call, F_DARGS).items[dimension];
    if (distribution == C_DISTRIBUTE_NONE || share->length == C_DISTRIBUTE_DFLT_DARG)
        share->length =
            distribution == C_DISTRIBUTE_CYCLIC ? 1 : MAX(1, (share->size + processes - 1) / processes);
    share->period = times(share->length, processes);
    share->start = times(share->length, coordinate);
    share->limit = share->size;
    return share->length > 0 && datatype_within_limits(share->period);
}

static struct datatype *make_array(const struct call *call, const struct datatype *old)
{
    int64_t dimensions = call->values[F_NDIMS];
    for (const uint8_t *id = call->function->parameters; *id; id++)
        if (field_is_list(*id) && call_list(call, *id).length != dimensions)
            return NULL;
    struct datatype *type = datatype_duplicate(old);
    for (int64_t i = 0; i < dimensions && type; i++) {
        int64_t dimension = call->values[F_ORDER] == C_ORDER_C ? dimensions - 1 - i : i;
        struct share share = {.size = call_list(call, F_SIZES).items[dimension]};
        bool valid = share.size >= 0 && datatype_within_limits(share.size) &&
                     (takes(call, F_STARTS) ? subarray_share : darray_share)(call, dimension, &share);
        struct datatype *inner = type;
        type = valid ? make_dimension(share, inner) : NULL;
        datatype_release(inner);
    }
    return type;
}

struct datatype *datatype_of_call(const struct call *call, const type_table *types)
{
    enum { GRANT_FOR_CALL = 4096, GRANT_FOR_ITEM = 256 };
    const int64_t *values = call->values;
    datatypes_grant(GRANT_FOR_CALL + GRANT_FOR_ITEM * (int64_t)call->pool.count);
    if (takes(call, F_TYPES))
        return make_listed(call, types, NULL);
    const struct datatype *old = type_table_get(types, values[F_OLDTYPE]);
    if (!old)
        return NULL;
    if (takes(call, F_STRIDE))
        return datatype_strided(values[F_COUNT], values[F_BLOCKLENGTH], times(values[F_STRIDE], old->extent),
                                old);
    if (takes(call, F_BYTE_STRIDE))
        return datatype_strided(values[F_COUNT], values[F_BLOCKLENGTH], values[F_BYTE_STRIDE], old);
    if (takes(call, F_DISPLACEMENTS) || takes(call, F_BYTE_DISPLACEMENTS))
        return make_listed(call, types, old);
    if (takes(call, F_SIZES))
        return make_array(call, old);
    if (takes(call, F_COUNT))
        return datatype_strided(1, values[F_COUNT], 0, old);
    if (takes(call, F_NEW_EXTENT))
        return datatype_resize(datatype_duplicate(old), values[F_NEW_LB], values[F_NEW_EXTENT]);
    return datatype_duplicate(old);
}
