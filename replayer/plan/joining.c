/* The call with which a rank joins a collective that only others have begun, worked out from theirs. */
#include "replayer/plan/completion.h"

struct joining {
    struct completion *completion;
    const struct collective *collective;
    const struct transfer *model;
    int member, rank;
};

static const struct buffer *model_buffer(const struct transfer *model)
{
    return model->exchange.send.count ? &model->exchange.send : &model->exchange.receive;
}

/* A type of the model's size, since libraries cut messages into segments by that. */
static int64_t make_like_type(const struct joining *joining, const struct datatype *model)
{
    if (!model->holders)
        return model->element;
    struct completion *completion = joining->completion;
    const struct datatype *unit = datatype_predefined(completion_unit(model));
    int64_t type = H_FIRST_MADE + (int64_t)completion->matcher->ranks[joining->rank].types.count;
    struct call *call = completion_begin(completion, joining->rank, FN_Type_contiguous);
    call_set(call, F_COUNT, model->size / unit->size);
    call_set(call, F_OLDTYPE, unit->element);
    call_set(call, F_NEWTYPE, type);
    call_set(call, F_EXTENT, model->size / unit->size * unit->extent);
    completion_add(completion);
    call_set(completion_begin(completion, joining->rank, FN_Type_commit), F_DATATYPE, type);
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

/* The bytes that one member sends another, by the word of whichever is there. */
static int64_t bytes_between(const struct joining *joining, int source, int destination)
{
    enum family family = transfer_family(joining->model);
    const struct transfer *sender = joining->collective->members[source];
    const struct transfer *receiver = joining->collective->members[destination];
    if (family == FAMILY_ALLGATHER)
        receiver = joining->model;
    if (sender && sender->exchange.send.count && family != FAMILY_ALLGATHER)
        return block_bytes(buffer_block(&sender->exchange.send,
                                        exchange_source_block(sender->exchange.send.per_peer, destination)));
    if (receiver && receiver->exchange.receive.count)
        return block_bytes(
            buffer_block(&receiver->exchange.receive, receiver->exchange.receive.per_peer ? source : 0));
    return 0;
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
    int size = joining->collective->group.size;
    int64_t total = 0;
    for (int i = 0; i < (is_list ? size : 1); i++) {
        int peer = is_list ? i : (int)joining->model->root;
        int64_t count =
            bytes_between(joining, sending ? joining->member : peer, sending ? peer : joining->member) /
            type->size;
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
             completion_buffer(joining->completion, total * type->extent));
}

static void set_if_taken(struct call *call, enum field_id id, int64_t value)
{
    if (function_position(call->function, id) >= 0)
        call_set(call, id, value);
}

static void begin_moving_data(const struct joining *joining)
{
    struct completion *completion = joining->completion;
    const struct transfer *model = joining->model;
    const struct function *function = model->place.function;
    if (function->forms & (FORM_V | FORM_W) && !family_reduces(function->family)) {
        completion_begin(completion, joining->rank, function_id(function));
        set_varying_side(joining, true, common_unit(joining->collective));
        set_varying_side(joining, false, common_unit(joining->collective));
        return;
    }
    struct block block = model_buffer(model)->first;
    int64_t type = make_like_type(joining, block.type), op = make_like_op(joining);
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
        set_if_taken(call, F_RECVCOUNT, first->values[F_RECVCOUNT]);
        for (int64_t i = 0; i < call_list(first, F_RECVCOUNTS).length; i++)
            call_append(call, F_RECVCOUNTS, call_list(first, F_RECVCOUNTS).items[i]);
    }
}

static int64_t make_group(const struct joining *joining)
{
    struct completion *completion = joining->completion;
    const struct rank_group *members = &joining->collective->group;
    int64_t world = H_FIRST_MADE + (int64_t)completion->matcher->ranks[joining->rank].groups.count;
    struct call *call = completion_begin(completion, joining->rank, FN_Comm_group);
    call_set(call, F_COMM, H_COMM_WORLD);
    call_set(call, F_NEWGROUP, world);
    completion_add(completion);
    call = completion_begin(completion, joining->rank, FN_Group_incl);
    call_set(call, F_GROUP, world);
    call_set(call, F_N, members->size);
    for (int i = 0; i < members->size; i++)
        call_append(call, F_RANKS, members->members[i]);
    call_set(call, F_NEWGROUP, world + 1);
    completion_add(completion);
    return world + 1;
}

/* What colour or group the rank would have given is unknown, so those calls become splits on all members. */
static void begin_making_comm(const struct joining *joining)
{
    struct completion *completion = joining->completion;
    const struct call *first = joining->collective->first_call;
    enum function_id id = function_id(first->function);
    int64_t group = id == FN_Comm_create_group ? make_group(joining)
                    : id == FN_Comm_create     ? H_GROUP_EMPTY
                                               : H_NULL;
    struct call *call = &completion->call;
    call_copy(call, first);
    call->rank = joining->rank;
    call->events.count = 0;
    for (const uint8_t *field = (const uint8_t[]){F_SITE, F_ORIGIN, F_UNFINISHED, F_NEWREQUEST, F_NONE};
         *field; field++)
        call_unset(call, *field);
    call_set(call, F_GROUP, group);
    call_set(call, F_NEWCOMM,
             collective_comm_made_for(completion->matcher, joining->collective, joining->rank));
    struct plan_collective *planned =
        plan_at(&completion->planner->plan, (plan_ref)joining->collective->mark);
    planned->as_split = id == FN_Comm_split || id == FN_Comm_split_type || id == FN_Comm_create;
}

static void start_persistent(const struct joining *joining)
{
    struct completion *completion = joining->completion;
    const struct rank_state *state = &completion->matcher->ranks[joining->rank];
    for (size_t slot = 0; slot < state->requests.count; slot++) {
        const struct transfer *pattern = state->requests.items[slot].pattern;
        if (!pattern || pattern->pattern_key != joining->model->pattern_key)
            continue;
        for (int starts = !state->requests.items[slot].active; starts < 2; starts++) {
            call_set(completion_begin(completion, joining->rank, starts ? FN_Start : FN_Wait), F_REQUEST,
                     pattern->request);
            completion_add(completion);
        }
    }
}

void completion_join(struct completion *completion, struct collective *collective, int member)
{
    struct joining joining = {completion, collective, collective->first, member,
                              collective->group.members[member]};
    const struct function *function = joining.model->place.function;
    if (joining.model->invalid)
        return; /* the library will refuse the others' call before it needs this one */
    if (function->forms & FORM_PERSISTENT && !joining.model->is_pattern) {
        start_persistent(&joining);
        return;
    }
    if (collective_makes_comm(collective))
        begin_making_comm(&joining);
    else if (function->family == FAMILY_BARRIER)
        completion_begin(completion, joining.rank, function_id(function));
    else
        begin_moving_data(&joining);
    /* Without a root, it is all members or none. */
    if (joining.model->exchange.in_place && !family_has_root(function->family))
        call_set(&completion->call, F_SENDBUF, BUFFER_IN_PLACE);
    call_set(&completion->call, F_ROOT, joining.model->root);
    call_set(&completion->call, F_COMM, collective->comm);
    completion_add(completion);
}
