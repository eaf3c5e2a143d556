/* Reading a transfer out of the arguments and events of calls. */
#include "format/match/matcher.h"

static void read_envelope(struct transfer *transfer, const struct call *call)
{
    enum family family = call->function->family;
    const int64_t *values = call->values;
    transfer->dest = transfer->source = C_PROC_NULL;
    if (family == FAMILY_SEND || family == FAMILY_SENDRECV) {
        transfer->dest = transfer_peer_position(transfer, values[F_DEST]);
        transfer->send_tag = call_either(call, F_TAG, F_SENDTAG);
        transfer->sends = transfer->dest != C_PROC_NULL;
    }
    if (family == FAMILY_RECEIVE || family == FAMILY_SENDRECV || family == FAMILY_PROBE ||
        family == FAMILY_MATCHED_PROBE) {
        transfer->got_source = transfer->source = transfer_peer_position(transfer, values[F_SOURCE]);
        transfer->got_tag = transfer->receive_tag = call_either(call, F_TAG, F_RECVTAG);
        transfer->receives = transfer->source != C_PROC_NULL;
        transfer->resolved = !transfer_has_wildcard(transfer);
        transfer->peeks = !family_operates(family);
    }
    transfer->invalid |= transfer->sends && (transfer->dest < 0 || transfer->send_tag < 0);
    transfer->invalid |=
        transfer->receives && (transfer->source == C_UNDEFINED ||
                               (transfer->receive_tag < 0 && transfer->receive_tag != C_ANY_TAG) ||
                               (call->function->forms & FORM_PARTITIONED && transfer_has_wildcard(transfer)));
}

void transfer_read_buffers(struct transfer *transfer, const struct rank_state *state, const struct call *call)
{
    transfer->place = call_place_of(call);
    transfer->began = call->entered;
    transfer->issued = call->left;
    bool has_envelope = !transfer->invalid;
    transfer->invalid |= !exchange_of_call(&transfer->exchange, call, &state->types, &transfer->vantage);
    if (transfer->invalid)
        exchange_release(&transfer->exchange);
    /* A message of a datatype that we do not know still has its place in the order. */
    if (transfer->invalid && !(has_envelope && call_returned(call)))
        transfer->sends = transfer->receives = false;
}

/* In an intercommunicator, the root's fellows are not told which of them it is. */
static void read_root(struct transfer *transfer, const struct call *call)
{
    int64_t root = call->values[F_ROOT];
    if (!family_has_root(call->function->family) && !(call->function->forms & FORM_BRIDGE))
        return;
    bool is_named = transfer->vantage.remote_size && (root == C_ROOT || root == C_PROC_NULL);
    transfer->root = is_named && root == C_ROOT ? transfer->position : transfer_peer_position(transfer, root);
    transfer->invalid |= transfer->root < 0 && !is_named;
}

static bool needs_no_comm(const struct call *call)
{
    enum family family = call->function->family;
    return family == FAMILY_REDUCE_LOCAL || family == FAMILY_OWN_REQUEST ||
           call->function->forms & FORM_EXTERNAL || call->values[F_MESSAGE] == H_MESSAGE_NO_PROC;
}

struct transfer *transfer_new(const struct rank_state *state, const struct call *call,
                              const struct vantage *vantage)
{
    const int64_t *values = call->values;
    struct transfer *transfer = NEW(struct transfer);
    size_t op_slot = (size_t)values[F_OP] - H_FIRST_MADE;
    transfer->holders = 1;
    transfer->thread = call->thread;
    transfer->comm = values[F_COMM];
    transfer->vantage = vantage ? *vantage : (struct vantage){0, 1};
    transfer->position = vantage_position(&transfer->vantage);
    topology_retain(transfer->vantage.topology);
    transfer->op = values[F_OP];
    transfer->newcomm = values[F_NEWCOMM];
    transfer->commutes = op_slot >= state->op_commutes.count || state->op_commutes.items[op_slot];
    transfer->is_high = values[F_HIGH];
    transfer->held_back = function_id(call->function) == FN_Grequest_start;
    transfer->invalid =
        (!vantage && !needs_no_comm(call)) || (family_reduces(call->function->family) &&
                                               transfer->op <= H_UNKNOWN && values[F_ROOT] != C_PROC_NULL);
    read_root(transfer, call);
    read_envelope(transfer, call);
    transfer_read_buffers(transfer, state, call);
    return transfer;
}

struct transfer *transfer_copy(const struct transfer *original)
{
    struct transfer *copy = memory_copy(original, sizeof *copy);
    exchange_copy(&copy->exchange, &original->exchange);
    topology_retain(copy->vantage.topology);
    copy->holders = 1;
    copy->is_pattern = copy->done = false;
    copy->collective = NULL;
    copy->next_twin = copy->previous_twin = NULL;
    copy->pattern_mark = original->is_pattern ? original->mark : 0;
    copy->mark = 0;
    return copy;
}

void transfer_read_unreadable(struct transfer *transfer, const struct call *call)
{
    struct list addresses = call_list(call, F_UNREADABLE);
    const struct buffer *buffers[] = {&transfer->exchange.send, &transfer->exchange.receive};
    for (int64_t i = 0; i < addresses.length; i++) {
        for (int side = 0; side < 2; side++) {
            struct span span = buffer_span(buffers[side]);
            if (!transfer->is_short[side] && addresses.items[i] >= span.low &&
                addresses.items[i] < span.high) {
                transfer->is_short[side] = true;
                transfer->unreadable[side] = addresses.items[i];
            }
        }
    }
}

void transfer_read_event(struct transfer *transfer, const struct event *event, const struct call *call)
{
    /* Events are about a start of a persistent request, and every start would inherit these. */
    if (transfer->is_pattern)
        return;
    transfer->changed |= event->changed != 0;
    transfer->cancelled |= event->kind == EVENT_CANCELLED;
    if (event->kind == EVENT_SEND || event->kind == EVENT_COLLECTIVE_BEGIN) {
        transfer->sent_hash = event->hash;
        transfer->low = event->low;
        transfer->high = event->high;
    } else if (event->kind == EVENT_SEND_DONE && event->hash) {
        transfer->sent_hash = event->hash;
    } else if (event->kind == EVENT_RECEIVE || event->kind == EVENT_COLLECTIVE_END) {
        transfer->received_hash = event->hash;
        transfer->got_bytes = event->bytes;
        transfer->failed = call->values[F_ERROR] && !event->hash;
    }
    /* What was posted outranks a status, which may be the bug. */
    if (event->kind == EVENT_RECEIVE && !transfer->resolved) {
        transfer->got_source = transfer->source == C_ANY_SOURCE
                                   ? transfer_peer_position(transfer, event->peer)
                                   : transfer->source;
        transfer->got_tag = transfer->receive_tag == C_ANY_TAG ? event->tag : transfer->receive_tag;
        transfer->resolved = transfer->got_source >= 0 && transfer->got_tag >= 0;
    }
}
