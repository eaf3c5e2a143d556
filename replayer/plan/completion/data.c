/* The buffers with which a rank joins a collective that only others have begun, worked out from theirs. */
#include "replayer/plan/completion/completion.h"

struct joining {
    struct completion *completion;
    const struct collective *collective;
    const struct transfer *model;
    struct vantage vantage;
    int rank;
};

/* A type of the model's size, since libraries cut messages into segments by that. */
int64_t completion_like_type(struct completion *completion, int rank, const struct datatype *model)
{
    if (!model->holders)
        return model->element;
    const struct datatype *unit = datatype_predefined(completion_unit(model));
    int64_t type = H_FIRST_MADE + (int64_t)completion->matcher->ranks[rank].types.count;
    struct call *call = completion_begin(completion, rank, FN_Type_contiguous);
    call_set(call, F_COUNT, model->size / unit->size);
    call_set(call, F_OLDTYPE, unit->element);
    call_set(call, F_NEWTYPE, type);
    call_set(call, F_EXTENT, model->size / unit->size * unit->extent);
    completion_add(completion);
    call_set(completion_begin(completion, rank, FN_Type_commit), F_DATATYPE, type);
    completion_add(completion);
    return type;
}

static int64_t make_like_op(const struct joining *joining)
{
    if (joining->model->op < H_FIRST_MADE)
        return joining->model->op;
    struct completion *completion = joining->completion;
    int64_t op = H_FIRST_MADE + (int64_t)completion->matcher->ranks[joining->rank].op_commutes.count;
    struct call *call = completion_begin(completion, joining->rank, FN_Op_create);
    call_set(call, F_COMMUTE, joining->model->commutes);
    call_set(call, F_NEWOP, op);
    completion_add(completion);
    return op;
}

static const struct buffer *side_of(const struct transfer *transfer, bool sending)
{
    return sending ? &transfer->exchange.send : &transfer->exchange.receive;
}

/* The bytes in one of the rank's blocks by the word of the member at its other end, or -1. */
static int64_t bytes_by_peer(const struct joining *joining, bool sending, int block)
{
    const struct function *function = joining->model->place.function;
    bool with_root = family_has_root(function->family) && sending == (function->family == FAMILY_GATHER);
    int peer = with_root ? (int)joining->collective->root
                         : vantage_peer_of_block(&joining->vantage, function, sending, block);
    const struct transfer *member = peer >= 0 ? joining->collective->members[peer] : NULL;
    int facing = member ? transfer_block_facing(member, &joining->vantage, sending, block) : -1;
    return facing < 0 ? -1 : block_bytes(buffer_block(side_of(member, !sending), facing));
}

/* Likewise for a block whose size others have too. */
static int64_t bytes_by_any(const struct joining *joining, bool sending, int block)
{
    const struct function *function = joining->model->place.function;
    int64_t bytes = -1;
    for (int i = 0; i < vantage_blocks(&joining->vantage, function, sending) && bytes < 0; i++)
        bytes = block < 0 || block == i ? bytes_by_peer(joining, sending, i) : -1;
    for (int i = 0; i < joining->collective->group.size && bytes < 0; i++) {
        const struct transfer *fellow = joining->collective->members[i];
        bool is_alike = fellow && fellow->vantage.first == joining->vantage.first &&
                        (!(function->forms & FORM_V) || (!sending && !(function->forms & FORM_NEIGHBOURS)));
        if (is_alike && side_of(fellow, sending)->count > MAX(0, block))
            bytes = block_bytes(buffer_block(side_of(fellow, sending), MAX(0, block)));
    }
    return bytes;
}

static int64_t bytes_of(const struct joining *joining, bool sending, bool is_list, int block)
{
    const struct function *function = joining->model->place.function;
    bool is_shared = function->family == FAMILY_ALLGATHER || !(function->forms & (FORM_V | FORM_W));
    return MAX(0, is_shared ? bytes_by_any(joining, sending, is_list ? block : -1)
                            : bytes_by_peer(joining, sending, block));
}

/* The unit for a collective whose shares vary: the one element that all of them consist of, or bytes. */
static enum handle common_unit(const struct collective *collective)
{
    enum handle unit = H_NULL;
    for (int i = 0; i < collective->group.size; i++) {
        const struct transfer *member = collective->members[i];
        for (int side = 0; member && side < 2; side++) {
            const struct buffer *buffer = side ? &member->exchange.receive : &member->exchange.send;
            for (int j = 0; j < (buffer->blocks ? buffer->count : MIN(buffer->count, 1)); j++) {
                struct block block = buffer_block(buffer, j);
                if (block_bytes(block))
                    unit = !unit || unit == block.type->element ? completion_unit(block.type) : H_BYTE;
            }
        }
    }
    return unit ? unit : H_BYTE;
}

static void set_varying_side(const struct joining *joining, bool sending, enum handle unit)
{
    struct call *call = &joining->completion->call;
    const struct datatype *type = datatype_predefined(unit);
    enum field_id counts = sending ? F_SENDCOUNTS : F_RECVCOUNTS;
    bool is_list = function_position(call->function, counts) >= 0;
    int size = vantage_blocks(&joining->vantage, call->function, sending);
    int64_t total = 0;
    for (int i = 0; i < (is_list ? size : 1); i++) {
        int64_t count = bytes_of(joining, sending, is_list, i) / type->size;
        if (is_list)
            call_append(call, counts, count);
        else
            call_set(call, sending ? F_SENDCOUNT : F_RECVCOUNT, count);
        total += count;
    }
    int64_t step = call->function->forms & FORM_W ? type->extent : 1, next = 0;
    for (int i = 0; is_list && i < size; i++) {
        call_append(call, sending ? F_SDISPLS : F_RDISPLS, next * step);
        next += call_list(call, counts).items[i];
    }
    for (int i = 0; call->function->forms & FORM_W && i < size; i++)
        call_append(call, sending ? F_SENDTYPES : F_RECVTYPES, unit);
    if (!(call->function->forms & FORM_W))
        call_set(call, sending ? F_SENDTYPE : F_RECVTYPE, unit);
    call_set(call, sending ? F_SENDBUF : F_RECVBUF,
             completion_buffer(joining->completion, total * type->extent * (is_list ? 1 : MAX(1, size))));
}

static void set_regular_sides(const struct joining *joining)
{
    struct completion *completion = joining->completion;
    const struct transfer *model = joining->model;
    const struct function *function = model->place.function;
    struct block block = side_of(model, model->exchange.send.count > 0)->first;
    int64_t type = completion_like_type(completion, joining->rank, block.type), op = make_like_op(joining);
    int64_t room =
        2 * block_bytes(block) * (family_reduces(function->family) ? 1 : joining->collective->group.size);
    struct call *call = completion_begin(completion, joining->rank, function_id(function));
    for (const uint8_t *id = function->parameters; *id; id++) {
        if (field_table[*id].kind == KIND_BUFFER)
            call_set(call, *id, completion_buffer(completion, room));
        else if (field_table[*id].kind == KIND_TYPE)
            call_set(call, *id, type);
        else if (field_table[*id].kind == KIND_COUNT && !field_is_list(*id))
            call_set(call, *id, block.count);
    }
    call_set(call, F_OP, op);
    if (function->family == FAMILY_REDUCE_SCATTER) {
        const struct call *first = joining->collective->first_call;
        call_set(call, F_RECVCOUNT, first->values[F_RECVCOUNT]);
        for (int64_t i = 0; i < call_list(first, F_RECVCOUNTS).length; i++)
            call_append(call, F_RECVCOUNTS, call_list(first, F_RECVCOUNTS).items[i]);
    }
}

bool completion_can_move_data(const struct collective *collective)
{
    const struct transfer *model = collective->first;
    if (collective->root < 0 ||
        (model->vantage.remote_size && transfer_family(model) == FAMILY_REDUCE_SCATTER))
        return false;
    /* Two missing members would have to agree on a size that neither has said. */
    return transfer_family(model) != FAMILY_ALLGATHER || !transfer_has_form(model, FORM_V) ||
           collective->arrived + 1 == collective->group.size ||
           (!model->vantage.remote_size && !transfer_has_form(model, FORM_NEIGHBOURS));
}

static int64_t root_argument(const struct joining *joining)
{
    const struct vantage *vantage = &joining->vantage;
    int64_t root = joining->collective->root, peer = root - vantage_first_peer(vantage);
    if (peer >= 0 && peer < vantage_peers(vantage))
        return peer;
    return root == vantage_position(vantage) ? C_ROOT : C_PROC_NULL;
}

void completion_begin_moving_data(struct completion *completion, const struct collective *collective,
                                  int member)
{
    int rank = collective->group.members[member];
    struct joining joining = {completion, collective, collective->first,
                              matcher_membership(completion->matcher, rank, collective->comm)->vantage, rank};
    const struct function *function = joining.model->place.function;
    bool has_root = family_has_root(function->family);
    if (family_reduces(function->family) || (!(function->forms & (FORM_V | FORM_W | FORM_NEIGHBOURS)) &&
                                             (has_root || !joining.vantage.remote_size))) {
        set_regular_sides(&joining);
    } else {
        completion_begin(completion, rank, function_id(function));
        set_varying_side(&joining, true, common_unit(collective));
        set_varying_side(&joining, false, common_unit(collective));
    }
    /* Without a root, it is all members or none. */
    if (has_root)
        call_set(&completion->call, F_ROOT, root_argument(&joining));
    else if (joining.model->exchange.in_place)
        call_set(&completion->call, F_SENDBUF, BUFFER_IN_PLACE);
}
