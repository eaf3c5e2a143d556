#include "tools/report/tails.h"

#include <stdlib.h>

enum { LONGEST_LIST = LONGEST_CALL_TEXT / 2 }; /* an item takes a character and a space */

struct call *tails_call(struct tails *tails, int rank, int64_t record)
{
    const struct tail *tail = &tails->of_rank[rank];
    size_t index = (size_t)(record - tail->first), older = tail->older.positions.count;
    const struct generation *generation = index < older ? &tail->older : &tail->newer;
    call_batch_get(&generation->calls, generation->positions.items[index < older ? index : index - older],
                   &tails->scratch);
    return &tails->scratch;
}

static struct call *shorten(struct call *brief, const struct call *call)
{
    call_reset(brief, NULL);
    memcpy(brief, call, offsetof(struct call, values));
    for (size_t i = 0; i < call->present_count; i++) {
        enum field_id id = call->present[i];
        if (field_table[id].kind == KIND_TEXT) {
            call_set_bytes(brief, id, call_text(call, id), strnlen(call_text(call, id), LONGEST_CALL_TEXT));
        } else if (field_is_list(id)) {
            struct list list = call_list(call, id);
            int64_t length = MIN(list.length, LONGEST_LIST);
            memcpy(call_set_list(brief, id, length), list.items, (size_t)length * sizeof *list.items);
        } else {
            call_set(brief, id, call->values[id]);
        }
    }
    return brief;
}

static void drop_older(struct tails *tails, int rank)
{
    struct tail *tail = &tails->of_rank[rank];
    struct generation spare = tail->older;
    tail->first += (int64_t)spare.positions.count;
    spare.calls.count = spare.positions.count = 0;
    tail->older = tail->newer;
    tail->newer = spare;
    tail->first_number = tails_call(tails, rank, tail->first)->number;
}

void tails_add_call(struct tails *tails, struct call *call)
{
    struct tail *tail = &tails->of_rank[call->rank];
    if (tail->records++ >= tail->end)
        return;
    if ((int64_t)tail->newer.positions.count == tails->length)
        drop_older(tails, call->rank);
    size_t events = call->events.count;
    tail->last_number = call->number;
    *array_push(&tail->newer.positions) = tail->newer.calls.count;
    call->events.count = 0;
    call_batch_add(&tail->newer.calls,
                   call->pool.count > LONGEST_LIST ? shorten(&tails->scratch, call) : call);
    call->events.count = events;
}

static bool is_or_will_be_kept(const struct tails *tails, int rank, int64_t number)
{
    const struct tail *tail = &tails->of_rank[rank];
    return number >= tail->first_number && (tail->records < tail->end || number <= tail->last_number);
}

/* Leaves at most the latest `most_messages`. */
static void prune_messages(struct tails *tails)
{
    struct tail_message *all = tails->messages.items, *end = all + tails->messages.count, *kept = end;
    for (struct tail_message *message = end; message > all && end - kept < tails->most_messages;) {
        message--;
        if (is_or_will_be_kept(tails, message->sender, message->sending) &&
            is_or_will_be_kept(tails, message->receiver, message->receiving))
            *--kept = *message;
    }
    tails->messages.count = (size_t)(end - kept);
    memmove(all, kept, tails->messages.count * sizeof *all);
}

void tails_add_message(struct tails *tails, const struct transfer *send, const struct transfer *receive)
{
    if ((int64_t)tails->messages.count >= 2 * tails->most_messages)
        prune_messages(tails);
    *array_push(&tails->messages) =
        (struct tail_message){send->place.rank,
                              receive->place.rank,
                              send->place.number,
                              receive->done ? receive->end_number : receive->place.number,
                              buffer_bytes(&send->exchange.send),
                              send->send_tag,
                              receive->done};
}

struct tails *tails_new(int ranks, int64_t length, int64_t most_messages)
{
    struct tails *tails = NEW(struct tails);
    *tails = (struct tails){ranks, length, most_messages, NEW_ARRAY(struct tail, ranks)};
    return tails;
}

struct tails *tails_fork(struct tails *tails)
{
    struct tails *fork = tails_new(tails->ranks, 2 * tails->length, 2 * tails->most_messages);
    for (int rank = 0; rank < tails->ranks; rank++) {
        const struct tail *tail = &tails->of_rank[rank];
        if (!tail->end)
            continue;
        fork->of_rank[rank] =
            (struct tail){tail->first, tail->first, tail->records + tails->length, tail->first_number};
        for (int64_t record = tail->first; record < tail->records; record++)
            tails_add_call(fork, tails_call(tails, rank, record));
    }
    array_each (message, &tails->messages)
        *array_push(&fork->messages) = *message;
    return fork;
}

void tails_free(struct tails *tails)
{
    if (!tails)
        return;
    for (int rank = 0; rank < tails->ranks; rank++) {
        const struct tail *tail = &tails->of_rank[rank];
        free(tail->older.calls.items);
        free(tail->older.positions.items);
        free(tail->newer.calls.items);
        free(tail->newer.positions.items);
    }
    call_release(&tails->scratch);
    free(tails->messages.items);
    free(tails->of_rank);
    free(tails);
}
