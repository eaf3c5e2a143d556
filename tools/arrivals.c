#include "tools/arrivals.h"

#include "format/check/checker.h"

bool arrival_is_comparable(const struct transfer *send, const struct transfer *receive)
{
    if (send->invalid || receive->invalid || receive->uncertain || !receive->received_hash ||
        receive->overlapped || !sent_hash_holds(send))
        return false;
    int64_t bytes = buffer_bytes(&send->exchange.send);
    /* MPICH leaves the status of MPI_Isendrecv unset, so the recorder hashed the wrong length. */
    if (receive->got_bytes != bytes && receive->request && transfer_family(receive) == FAMILY_SENDRECV)
        return false;
    return bytes <= buffer_bytes(&receive->exchange.receive) &&
           (send->sent_hash == receive->received_hash || !buffer_overlaps_itself(&receive->exchange.receive));
}

static bool is_read(const struct transfer *transfer)
{
    return family_accesses(transfer_family(transfer)) && transfer->exchange.receive.count;
}

void arrivals_take_reads(const struct call *call, const struct match_step *step, read_taker *take,
                         void *context)
{
    struct list hashes = call_list(call, F_READ_HASHES);
    int64_t reads = 0, taken = 0;
    array_each (transfer, &step->finished)
        reads += is_read(*transfer);
    array_each (transfer, &step->finished)
        if (is_read(*transfer))
            take(context, *transfer, reads == hashes.length ? hashes.items[taken++] : 0);
}
