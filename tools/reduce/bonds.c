#include "tools/reduce/bonds.h"

#include "format/support/hash.h"

/* Beside the handle kinds. */
enum role {
    ROLE_HANDLERS = HANDLE_KINDS, /* all that a rank does with error handlers */
    ROLE_SEND_BUFFER,
    ROLE_LOCKS,
    ROLE_EXPOSURES,
    ROLE_LAST_FENCE,
    ROLE_NEXT_FENCE,
    ROLE_VIEW,
    ROLE_SPLIT,
    ROLE_FILE_NAME,
};
enum { ALL_RANKS = -1 };

static int32_t new_node(struct bonds *bonds, uint64_t kind)
{
    int32_t node = (int32_t)bonds->nodes.count;
    *array_push(&bonds->nodes) = (struct node){node, .kind = kind};
    return node;
}

int32_t bonds_root(struct bonds *bonds, int32_t node)
{
    struct node *nodes = bonds->nodes.items;
    while (nodes[node].parent != node)
        node = nodes[node].parent = nodes[nodes[node].parent].parent;
    return node;
}

/* These take -1 for no node. The earliest node stands for a unit. */
static void tie(struct bonds *bonds, int32_t one, int32_t other)
{
    if (one < 0 || other < 0)
        return;
    one = bonds_root(bonds, one);
    other = bonds_root(bonds, other);
    bonds->nodes.items[MAX(one, other)].parent = MIN(one, other);
}

static void need(struct bonds *bonds, int32_t from, int32_t to)
{
    if (from >= 0 && to >= 0)
        *array_push(&bonds->needs) = (struct need){from, to};
}

static int32_t node_in(const struct bonds *bonds, uint64_t role)
{
    return (int32_t)map_get_index(&bonds->roles, role);
}

static void cast(struct bonds *bonds, uint64_t role, int32_t node)
{
    map_put_index(&bonds->roles, role, (size_t)node);
}

/* All the nodes that join a role are one unit. */
static void join(struct bonds *bonds, uint64_t role, int32_t node)
{
    tie(bonds, node_in(bonds, role), node);
    cast(bonds, role, node);
}

static uint64_t maker_role(const struct call *call, enum kind kind, int64_t handle)
{
    return hash_words(kind, kind == KIND_COMM ? ALL_RANKS : call->rank, handle);
}

/* Whether the call is part of the life of that object, and not just a use of it. */
static bool belongs_to(const struct call *call, enum field_id id)
{
    enum function_id function = call->function->id;
    return call->function->forms & FORM_BY_REFERENCE || id == F_MESSAGE || id == F_KEYVAL ||
           function == FN_Info_set || function == FN_Info_delete ||
           (function == FN_Comm_set_info && id == F_COMM) || function == FN_Win_attach ||
           function == FN_Win_detach;
}

static void follow_handles(struct bonds *bonds, const struct call *call, int32_t node)
{
    for (int results = 0; results < 2; results++) {
        for (size_t i = 0; i < call->present_count; i++) {
            enum field_id id = call->present[i];
            enum kind kind = field_table[id].kind;
            struct list handles = call_items(call, id);
            if (!kind_is_handle(kind) || kind == KIND_REQUEST || kind == KIND_GROUP ||
                field_is_result(id) != results)
                continue;
            for (int64_t j = 0; j < handles.length; j++) {
                uint64_t role = maker_role(call, kind, handles.items[j]);
                if (handles.items[j] < H_FIRST_MADE)
                    continue;
                if (results)
                    (kind == KIND_COMM ? join : cast)(bonds, role, node);
                else
                    (belongs_to(call, id) ? tie : need)(bonds, node, node_in(bonds, role));
            }
        }
    }
}

static void follow_rank_state(struct bonds *bonds, const struct call *call, int32_t node)
{
    enum family family = call->function->family;
    uint64_t handlers = hash_words(ROLE_HANDLERS, call->rank),
             buffer = hash_words(ROLE_SEND_BUFFER, call->rank);
    if (call_either(call, F_ERRHANDLER, F_NEWERRHANDLER) && (family == FAMILY_SETUP || family == FAMILY_FREE))
        join(bonds, handlers, node);
    else if (call->values[F_ERROR] || family == FAMILY_RAISE)
        need(bonds, node, node_in(bonds, handlers));
    if (family == FAMILY_ATTACH || family == FAMILY_DETACH)
        join(bonds, buffer, node);
    else if (call->function->forms & FORM_BUFFERED)
        need(bonds, node, node_in(bonds, buffer));
}

static void follow_window(struct bonds *bonds, const struct call *call, const struct holding *window,
                          int32_t node)
{
    enum function_id id = call->function->id;
    int64_t key = (int64_t)window->medium->key;
    uint64_t locks = hash_words(ROLE_LOCKS, call->rank, key), exposures = hash_words(ROLE_EXPOSURES, key),
             last_fence = hash_words(ROLE_LAST_FENCE, call->rank, key),
             next_fence = hash_words(ROLE_NEXT_FENCE, call->rank, key);
    bool is_locked = window->locks.count || window->has_all_locks;
    if (id == FN_Win_fence) {
        tie(bonds, node, node_in(bonds, next_fence));
        map_remove(&bonds->roles, next_fence);
        cast(bonds, last_fence, node);
    } else if (id >= FN_Win_post && id <= FN_Win_test) {
        join(bonds, exposures, node);
    } else if (call->function->family == FAMILY_EPOCH) {
        join(bonds, locks, node);
        if (!is_locked)
            map_remove(&bonds->roles, locks);
    } else if (family_is_one_sided(call->function->family) && (is_locked || window->is_accessing)) {
        need(bonds, node, node_in(bonds, is_locked ? locks : exposures));
    } else if (family_is_one_sided(call->function->family)) {
        if (node_in(bonds, next_fence) < 0)
            cast(bonds, next_fence, new_node(bonds, 0));
        need(bonds, node, node_in(bonds, last_fence));
        need(bonds, node, node_in(bonds, next_fence));
    }
}

static void follow_file(struct bonds *bonds, const struct call *call, const struct holding *file,
                        int32_t node)
{
    uint64_t view = hash_words(ROLE_VIEW, call->rank, (int64_t)file->medium->key),
             split = hash_words(ROLE_SPLIT, call->rank, (int64_t)file->medium->key);
    need(bonds, node,
         call->function->id == FN_File_set_view || function_frees(call->function) ? -1
                                                                                  : node_in(bonds, view));
    /* A count must stay a whole number of the view's elementary type. */
    bonds->nodes.items[node].is_fixed |= node_in(bonds, view) >= 0 || call->function->forms & FORM_SPLIT;
    if (call->function->id == FN_File_set_view)
        cast(bonds, view, node);
    else if (call->function->forms & FORM_SPLIT)
        cast(bonds, split, node);
    else if (call->function->family == FAMILY_SPLIT_END)
        tie(bonds, node, node_in(bonds, split));
}

/* One that finds no file needs whatever deleted it. One that finds a file is given it by the replay. */
static void follow_file_name(struct bonds *bonds, const struct call *call, int32_t node)
{
    uint64_t role = hash_words(ROLE_FILE_NAME, (int64_t)hash_text(call_text(call, F_NAME)));
    if (!call->values[F_EXISTED])
        need(bonds, node, node_in(bonds, role));
    if (call->function->id == FN_File_delete || call->values[F_AMODE] & MODE_DELETE_ON_CLOSE)
        cast(bonds, role, node);
}

int64_t greatest_common_divisor(int64_t one, int64_t other)
{
    while (other) {
        int64_t rest = one % other;
        one = other;
        other = rest;
    }
    return one;
}

static void measure(struct node *node, const struct call *call, const struct transfer *transfer)
{
    node->is_fixed |= transfer_has_form(transfer, FORM_PERSISTENT) || transfer->invalid;
    node->bytes = MAX(node->bytes, buffer_bytes(&transfer->exchange.send));
    for (const uint8_t *id = call->function->parameters; *id; id++) {
        struct list counts = call_items(call, *id);
        /* A receive need only have room enough. */
        bool is_room = transfer->receives && (!transfer->sends || *id == F_RECVCOUNT);
        for (int64_t i = 0; field_is_amount(*id) && !is_room && i < counts.length; i++)
            node->divisor = greatest_common_divisor(node->divisor, MAX(0, counts.items[i]));
    }
}

static bool has_any_request(const struct call *call)
{
    struct list requests = call_items(call, call->values[F_REQUEST] ? F_REQUEST : F_REQUESTS);
    for (int64_t i = 0; i < requests.length; i++)
        if (requests.items[i] >= H_FIRST_MADE)
            return true;
    return false;
}

static bool has_unit(const struct call *call)
{
    enum family family = call->function->family;
    if (family == FAMILY_INIT || family == FAMILY_FINALIZE)
        return false;
    return family == FAMILY_START || call_was_idle(call) || !has_any_request(call);
}

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct bonds *bonds = context;
    int32_t node =
        has_unit(call) ? new_node(bonds, hash_words(call->function->id, call->values[F_SITE])) : NO_UNIT;
    *array_push(&bonds->units->calls[call->rank]) = (struct call_unit){call->number, node};
    if (node == NO_UNIT)
        return;
    follow_handles(bonds, call, node);
    follow_rank_state(bonds, call, node);
    if (step->holding && step->holding->medium)
        (step->holding->medium->is_file ? follow_file : follow_window)(bonds, call, step->holding, node);
    if (call->function->id == FN_File_open || call->function->id == FN_File_delete)
        follow_file_name(bonds, call, node);
    array_each (started, &step->started) {
        struct transfer *transfer = *started;
        transfer->mark = (uint64_t)node + 1;
        need(bonds, node, (int32_t)transfer->pattern_mark - 1);
        measure(&bonds->nodes.items[node], call, transfer);
        if (transfer->collective)
            tie(bonds, node, (int32_t)transfer->collective->mark - 1);
        if (transfer->collective)
            transfer->collective->mark = transfer->mark;
    }
}

static void on_change(void *context, const struct transfer *transfer)
{
    if (transfer->peeks && transfer->sender.found)
        need(context, (int32_t)transfer->mark - 1, (int32_t)transfer->sender.mark - 1);
}

static void on_message(void *context, const struct transfer *send, const struct transfer *receive)
{
    tie(context, (int32_t)send->mark - 1, (int32_t)(receive->probe ? receive->probe : receive)->mark - 1);
    if (send->lane)
        tie(context, (int32_t)send->pattern_mark - 1, (int32_t)receive->pattern_mark - 1);
}

struct observer bonds_observer(struct bonds *bonds)
{
    return (struct observer){bonds, on_call, on_change, on_message};
}
