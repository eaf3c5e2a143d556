#include "format/archive/relay.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/text.h"

enum { BATCHES = 4, BATCH_WORDS = 1 << 15 };

struct relay {
    call_source *source;
    struct trace *trace;
    call_batch batches[BATCHES]; /* an empty one is the last */
    sem_t filled, emptied;
    _Atomic bool is_unwanted;

    _Alignas(64) call_batch filling; /* the rest is the reading thread's */
    size_t sent;
    char *error;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void send_batch(struct relay *relay)
{
    await(&relay->emptied);
    call_batch *slot = &relay->batches[relay->sent++ % BATCHES], spare = *slot;
    *slot = relay->filling;
    relay->filling = spare;
    relay->filling.count = 0;
    sem_post(&relay->filled);
}

static bool add_call(void *context, struct call *call)
{
    struct relay *relay = context;
    call_batch_add(&relay->filling, call);
    if (relay->filling.count < BATCH_WORDS)
        return true;
    send_batch(relay);
    return !relay->is_unwanted;
}

static void *read_all(void *context)
{
    struct relay *relay = context;
    if (!relay->source(relay->trace, add_call, relay))
        relay->error = text_copy(error_message());
    if (relay->filling.count)
        send_batch(relay);
    send_batch(relay);
    return NULL;
}

static bool take_batch(const call_batch *batch, struct call *call, call_taker *take, void *context)
{
    for (size_t position = 0; position < batch->count;) {
        position = call_batch_get(batch, position, call);
        if (!take(context, call))
            return false;
    }
    return true;
}

static bool take_all(struct relay *relay, call_taker *take, void *context)
{
    struct call call = {0};
    for (size_t turn = 0; await(&relay->filled), relay->batches[turn % BATCHES].count; turn++) {
        if (!relay->is_unwanted)
            relay->is_unwanted = !take_batch(&relay->batches[turn % BATCHES], &call, take, context);
        sem_post(&relay->emptied);
    }
    call_release(&call);
    return !relay->is_unwanted && (!relay->error || fail("%s", relay->error));
}

bool relay_calls(call_source *source, struct trace *trace, call_taker *take, void *context)
{
    struct relay relay = {source, trace};
    pthread_t reader;
    sem_init(&relay.filled, 0, 0);
    sem_init(&relay.emptied, 0, BATCHES);
    if (pthread_create(&reader, NULL, read_all, &relay) != 0)
        return source(trace, take, context);
    bool fine = take_all(&relay, take, context);
    pthread_join(reader, NULL);
    for (int i = 0; i < BATCHES; i++)
        free(relay.batches[i].items);
    free(relay.filling.items);
    free(relay.error);
    return fine;
}
