#include "format/match/transfer.h"

#include <stdlib.h>

struct transfer *transfer_retain(struct transfer *transfer)
{
    transfer->holders++;
    return transfer;
}

void transfer_release(struct transfer *transfer)
{
    if (!transfer || --transfer->holders)
        return;
    exchange_release(&transfer->exchange);
    collective_release(transfer->collective);
    topology_release(transfer->vantage.topology);
    medium_release(transfer->medium);
    if (transfer->remote.type)
        datatype_release(transfer->remote.type);
    free(transfer->is_ready);
    transfer_release(transfer->probe);
    free(transfer->sorted_runs[0].items);
    free(transfer->sorted_runs[1].items);
    free(transfer);
}

void transfer_list_clear(transfer_list *list)
{
    array_each (transfer, list)
        transfer_release(*transfer);
    list->count = 0;
}

void collective_release(struct collective *collective)
{
    if (!collective || --collective->holders)
        return;
    if (collective->owns_group)
        free(collective->group.members);
    if (collective->first_call)
        call_release(collective->first_call);
    free(collective->first_call);
    medium_release(collective->medium);
    free(collective->edges.items);
    free(collective->numbers);
    free(collective);
}

struct medium *medium_retain(struct medium *medium)
{
    if (medium)
        medium->holders++;
    return medium;
}

void medium_release(struct medium *medium)
{
    if (!medium || --medium->holders)
        return;
    free(medium->parts);
    free(medium);
}

int transfer_block_facing(const struct transfer *member, const struct vantage *other, bool other_sends,
                          int block)
{
    const struct buffer *buffer = other_sends ? &member->exchange.receive : &member->exchange.send;
    if (!buffer->per_peer || !buffer->count)
        return buffer->count - 1;
    if (!transfer_has_form(member, FORM_NEIGHBOURS))
        return other->rank;
    const struct topology *topology = member->vantage.topology;
    const number_list *peers = other_sends ? &topology->sources : &topology->destinations;
    int64_t earlier = topology_edge_number(other->topology, other_sends, block);
    for (int i = 0; i < buffer->count; i++)
        if (peers->items[i] == other->rank && (topology->kind == C_CART ? i == (block ^ 1) : earlier-- == 0))
            return i;
    return -1;
}

struct route transfer_route(const struct transfer *receiver, int block)
{
    int member = receiver->exchange.receive.per_peer
                     ? vantage_peer_of_block(&receiver->vantage, receiver->place.function, false, block)
                     : (int)receiver->root;
    const struct collective *collective = receiver->collective;
    const struct transfer *sender =
        member >= 0 && member < collective->group.size ? collective->members[member] : NULL;
    return (struct route){member,
                          sender ? transfer_block_facing(sender, &receiver->vantage, false, block) : -1};
}

enum awaited transfer_awaits(const struct transfer *transfer)
{
    enum family family = transfer_family(transfer);
    const struct buffer *receive = &transfer->exchange.receive;
    if (transfer->is_pattern || transfer->collective->mismatch || family == FAMILY_SCAN ||
        family == FAMILY_EXSCAN)
        return AWAITS_NOBODY;
    if (transfer_has_form(transfer, FORM_NEIGHBOURS | FORM_TOGETHER) ||
        (transfer->vantage.remote_size && family != FAMILY_BCAST && family != FAMILY_SCATTER &&
         !family_makes_comm(family)))
        return AWAITS_NOBODY;
    if (family == FAMILY_BARRIER || family_makes_comm(family) || family == FAMILY_NEW_WINDOW ||
        family == FAMILY_NEW_FILE)
        return AWAITS_ALL;
    for (int i = 0; i < (receive->blocks ? receive->count : 1); i++)
        if (!receive->count || !block_bytes(buffer_block(receive, i)))
            return AWAITS_NOBODY;
    return family == FAMILY_BCAST || family == FAMILY_SCATTER ? AWAITS_ROOT : AWAITS_ALL;
}
