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
    free(collective->numbers);
    free(collective);
}

enum awaited transfer_awaits(const struct transfer *transfer)
{
    enum family family = transfer_family(transfer);
    const struct buffer *receive = &transfer->exchange.receive;
    if (transfer->is_pattern || transfer->collective->mismatch || family == FAMILY_SCAN ||
        family == FAMILY_EXSCAN)
        return AWAITS_NOBODY;
    if (family == FAMILY_BARRIER || family == FAMILY_NEW_COMM || family == FAMILY_NEW_COMM_OF_GROUP)
        return AWAITS_ALL;
    for (int i = 0; i < (receive->blocks ? receive->count : 1); i++)
        if (!receive->count || !block_bytes(buffer_block(receive, i)))
            return AWAITS_NOBODY;
    return family == FAMILY_BCAST || family == FAMILY_SCATTER ? AWAITS_ROOT : AWAITS_ALL;
}
