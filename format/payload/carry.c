/* A part of a trace has the payloads that its calls still name, and no others. */
#include <stdlib.h>

#include "format/payload/keep.h"
#include "format/payload/store.h"

static bool carry_one(struct payload_store *store, struct payload_log *log, int *holder, int64_t hash)
{
    if (*holder < 0 || payload_store_size(store, *holder, hash) < 0)
        *holder = payload_store_holder(store, hash);
    size_t size;
    void *bytes = *holder < 0 ? NULL : payload_store_get(store, *holder, hash, &size);
    if (!bytes)
        return true;
    /* The hash may be a collective's, which is not that of the bytes. */
    struct buffer buffer = {
        {(int64_t)bytes, (int64_t)size, datatype_predefined(H_BYTE)}, .count = 1, .per_peer = true};
    bool added = payload_log_add(log, hash, &buffer, (int64_t)size);
    free(bytes);
    return added;
}

static bool carry_rank(struct payload_store *store, struct trace *to, int rank)
{
    struct payload_log *log = payload_log_create(to->folder, rank, 0);
    if (!log)
        return false;
    struct rank_reader *reader = rank_reader_open(to, rank);
    bool carried = true;
    int holder = rank;
    for (const struct call *call; carried && (call = rank_reader_next(reader));)
        array_each (event, &call->events)
            carried = carried && (!event->hash || carry_one(store, log, &holder, event->hash));
    carried = rank_reader_close(reader) && carried;
    payload_log_close(log);
    if (carried)
        payloads_compress(to->folder, rank);
    return carried;
}

bool payloads_carry(const struct trace *from, struct trace *to)
{
    struct payload_store *store = payload_store_open(from);
    bool carried = true;
    for (int rank = 0; store && carried && rank < to->ranks; rank++)
        carried = carry_rank(store, to, rank);
    if (store)
        payload_store_close(store);
    return carried;
}
