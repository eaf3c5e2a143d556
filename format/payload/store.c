#include "format/payload/store.h"

struct payload_store *payload_store_open(const struct trace *trace)
{
    (void)trace;
    return NULL;
}

void payload_store_close(struct payload_store *store)
{
    (void)store;
}

void *payload_store_get(struct payload_store *store, int rank, int64_t hash, size_t *size)
{
    (void)store, (void)rank, (void)hash, (void)size;
    return NULL;
}
