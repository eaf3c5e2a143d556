#include "tools/dump/listing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/describe.h"
#include "format/payload/store.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "tools/arrivals.h"
#include "tools/elements.h"

struct passage {
    int rank;
    int64_t number, start, end;
};

struct listing {
    struct payload_store *store;
    int64_t most;
    call_filter *is_wanted;
    const void *context;
    FILE *text;
    ARRAY(struct passage) passages;
    size_t printed;
};

static void end_passage(struct listing *listing, int rank, int64_t number)
{
    size_t count = listing->passages.count;
    int64_t start = count ? listing->passages.items[count - 1].end : 0, end = ftello(listing->text);
    if (end > start)
        *array_push(&listing->passages) = (struct passage){rank, number, start, end};
}

static void list_payload(struct listing *listing, const struct transfer *transfer, bool is_sent, int64_t hash)
{
    const struct buffer *buffer = is_sent ? &transfer->exchange.send : &transfer->exchange.receive;
    if (!hash || !buffer_bytes(buffer))
        return;
    size_t size = 0;
    SCOPED uint8_t *payload = payload_store_get(listing->store, transfer->place.rank, hash, &size);
    if (payload && !size)
        return;
    fputs("    ", listing->text);
    if (transfer->request) {
        describe_value(listing->text, KIND_REQUEST, transfer->request);
        fputc(' ', listing->text);
    }
    enum handle element = buffer_block(buffer, 0).type->element;
    bool is_mixed = !element || transfer_has_form(transfer, FORM_W);
    fprintf(listing->text, "%s %s%s\n", is_sent ? "sent" : "received",
            is_mixed ? "mixed types" : predefined_table[element].name,
            payload ? ":" : ", which was not kept");
    if (payload)
        elements_print(listing->text, "      ", buffer, payload, size, listing->most);
}

static void list_read(void *listing, const struct transfer *read, int64_t hash)
{
    list_payload(listing, read, false, hash);
}

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct listing *listing = context;
    if (!listing->is_wanted(listing->context, call))
        return;
    array_each (transfer, &step->started)
        list_payload(listing, *transfer, true, (*transfer)->sent_hash | call->values[F_WRITTEN_HASH]);
    array_each (transfer, &step->finished) {
        if ((*transfer)->partitions)
            list_payload(listing, *transfer, true, (*transfer)->sent_hash);
        list_payload(listing, *transfer, false, (*transfer)->received_hash);
    }
    arrivals_take_reads(call, step, list_read, listing);
    end_passage(listing, call->rank, call->number);
}

static void on_message(void *context, const struct transfer *send, const struct transfer *receive)
{
    struct listing *listing = context;
    if (!arrival_has_changed(send, receive))
        return;
    size_t sent_size, received_size;
    SCOPED uint8_t *sent = payload_store_get(listing->store, send->place.rank, send->sent_hash, &sent_size);
    SCOPED uint8_t *received =
        payload_store_get(listing->store, receive->place.rank, receive->received_hash, &received_size);
    fprintf(listing->text, "    changed in transit from rank %d, call %" PRId64 "\n", send->place.rank,
            send->place.number);
    if (sent && received) {
        if (sent_size != received_size)
            fprintf(listing->text, "      %zu B arrived as %zu B\n", sent_size, received_size);
        struct element_changes changes = elements_compare(&receive->exchange.receive, sent, received,
                                                          MIN(sent_size, received_size), listing->most);
        element_changes_print(listing->text, "      ", &changes, (const char *[]){"sent", "received"});
        free(changes.first.items);
    }
    end_passage(listing, receive->place.rank, receive->end_number);
}

static int compare_passages(const void *a, const void *b)
{
    const struct passage *one = a, *other = b;
    if (one->rank != other->rank)
        return one->rank - other->rank;
    if (one->number != other->number)
        return one->number < other->number ? -1 : 1;
    return (one->start > other->start) - (one->start < other->start);
}

static bool fill(struct listing *listing, struct trace *trace)
{
    if (!(listing->store = payload_store_open(trace)))
        return fail("the trace has no payloads; record with MPIRECORD_PAYLOAD=full");
    if (!(listing->text = tmpfile()))
        return fail("cannot make a temporary file: %m");
    struct matcher *matcher = matcher_new(trace);
    matcher_observe(matcher, (struct observer){listing, .call = on_call, .message = on_message});
    bool read = matcher_read(matcher, trace);
    matcher_free(matcher);
    if (listing->passages.count)
        qsort(listing->passages.items, listing->passages.count, sizeof(struct passage), compare_passages);
    return read && ((fflush(listing->text) == 0 && !ferror(listing->text)) ||
                    fail("cannot write a temporary file: %m"));
}

struct listing *listing_make(struct trace *trace, int64_t most, call_filter *is_wanted, const void *context)
{
    struct listing *listing = NEW(struct listing);
    *listing = (struct listing){.most = most, .is_wanted = is_wanted, .context = context};
    if (fill(listing, trace))
        return listing;
    listing_free(listing);
    return NULL;
}

void listing_print(struct listing *listing, const struct call *call)
{
    for (; listing->printed < listing->passages.count; listing->printed++) {
        const struct passage *passage = &listing->passages.items[listing->printed];
        if (passage->rank > call->rank || (passage->rank == call->rank && passage->number > call->number))
            return;
        if (passage->rank < call->rank || passage->number < call->number)
            continue;
        fseeko(listing->text, passage->start, SEEK_SET);
        for (int64_t at = passage->start; at < passage->end; at++)
            putchar(getc_unlocked(listing->text));
    }
}

void listing_free(struct listing *listing)
{
    if (!listing)
        return;
    if (listing->store)
        payload_store_close(listing->store);
    if (listing->text)
        fclose(listing->text);
    free(listing->passages.items);
    free(listing);
}
