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
    call_release(&collective->making);
    free(collective->numbers);
    free(collective);
}
