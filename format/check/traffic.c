/* Checks on single calls and messages. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/check/checker.h"
#include "format/describe.h"

void accuse(struct checker *checker, const struct transfer *transfer, const struct finding *finding)
{
    if (!transfer->done)
        checker->ranks[transfer->place.rank].culprit = finding;
}

/* A buffer that cannot be read at all may just be on a GPU, and a receive may ask for more than ever comes.
 */
static void check_short_buffer(struct checker *checker, const struct transfer *transfer, int side)
{
    const struct buffer *buffer = side ? &transfer->exchange.receive : &transfer->exchange.send;
    int64_t claimed = buffer_bytes(buffer),
            accessible = buffer_bytes_before(buffer, transfer->unreadable[side]);
    bool crashed = !transfer->done && crash_happened_on(checker, transfer->place.rank);
    bool sufficed = side && transfer->done && transfer->got_bytes <= accessible;
    if ((!accessible && !crashed) || sufficed ||
        (side && transfer->exchange.in_place && transfer->is_short[0]))
        return;
    struct finding *finding = finding_add(checker, "short-buffer", BLAME_APPLICATION, transfer->place, NULL,
                                          "%s claims %s bytes of %s buffer, but only %s are accessible",
                                          transfer->place.function->name, text_number(claimed).text,
                                          side ? "receive" : "send", text_number(accessible).text);
    finding_set_fact(finding, "claimed", claimed);
    finding_set_fact(finding, "accessible", accessible);
    accuse(checker, transfer, finding);
}

static void check_buffers(struct checker *checker, const struct transfer *transfer)
{
    for (int side = 0; side < 2; side++)
        if (transfer->is_short[side])
            check_short_buffer(checker, transfer, side);
    if (transfer->changed && !transfer->overlapped)
        finding_add(checker, "buffer-changed", BLAME_APPLICATION, transfer->place, NULL,
                    "the send buffer of %s was changed before the request completed",
                    transfer->place.function->name);
}

static void take_replay_note(struct checker *checker, const struct call *note)
{
    static const char *const kinds[] = {"corrupt-message", "wrong-reduction", "wrong-status", "stray-write",
                                        "wrong-result"};
    size_t kind = 0;
    while (kind + 1 < LENGTH_OF(kinds) && strcmp(kinds[kind], call_text(note, F_NAME)) != 0)
        kind++;
    struct call_place place = call_place_of(note);
    const struct function *subject = function_named(call_text(note, F_SUBJECT));
    place.function = subject ? subject : place.function;
    struct finding *finding = finding_add_wrong_answer(checker, kinds[kind], place, note->number,
                                                       text_copy(call_text(note, F_TEXT)));
    if (note->values[F_OFFSET] >= 0)
        finding_set_fact(finding, "offset", note->values[F_OFFSET]);
}

void traffic_check_call(struct checker *checker, const struct call *call, const struct match_step *step)
{
    if (call->function->family == FAMILY_FINDING)
        take_replay_note(checker, call);
    array_each (transfer, &step->finished)
        check_buffers(checker, *transfer);
    array_each (transfer, &step->started) {
        if (!(*transfer)->invalid || step->uses_unknown || call_returned(call))
            continue;
        accuse(checker, *transfer,
               finding_add(checker, "invalid-argument", BLAME_APPLICATION, (*transfer)->place, NULL,
                           "%s is given an invalid rank, tag, count or handle", call->function->name));
    }
}

void traffic_check_overlap(struct checker *checker, const struct transfer *later,
                           const struct transfer *earlier)
{
    if (earlier->uncertain)
        return;
    if (later == earlier)
        accuse(checker, later,
               finding_add(checker, "buffer-overlap", BLAME_APPLICATION, later->place, NULL,
                           "the send and receive buffers of %s overlap", later->place.function->name));
    else
        finding_add(checker, "buffer-overlap", BLAME_APPLICATION, later->place, &earlier->place,
                    "%s uses the buffer of a pending %s", later->place.function->name,
                    earlier->place.function->name);
}

void check_signatures(struct checker *checker, const struct transfer *send, struct block sent,
                      const struct transfer *receive, struct block received)
{
    int64_t bytes = MIN(block_bytes(sent), block_bytes(received));
    SCOPED char *difference = bytes ? signature_difference(sent.type, received.type, bytes) : NULL;
    if (difference)
        finding_add(checker, "type-mismatch", BLAME_APPLICATION, receive->place, &send->place, "%s",
                    difference);
}

/* A nonblocking send that we did not see complete may have had its buffer changed. */
bool sent_hash_holds(const struct transfer *send)
{
    bool is_blocking = !send->request;
    return send->sent_hash && !send->overlapped && !send->changed &&
           (is_blocking || (send->done && !send->uncertain));
}

bool received_hash_holds(const struct checker *checker, const struct transfer *receive)
{
    /* A replay's engine has checked every byte, and says more than a hash can. */
    return receive->received_hash && !receive->overlapped && !checker->is_replay;
}

void report_corruption(struct checker *checker, const struct transfer *receive, const char *kind, char *text)
{
    if (!buffer_overlaps_itself(&receive->exchange.receive)) {
        finding_add_wrong_answer(checker, kind, receive->place, receive->end_number, text);
        return;
    }
    free(text);
    finding_add(checker, "buffer-overlap", BLAME_APPLICATION, receive->place, NULL,
                "parts of the receive buffer of %s overlap each other", receive->place.function->name);
}

void traffic_check_message(struct checker *checker, const struct transfer *send,
                           const struct transfer *receive)
{
    if (send->invalid || receive->invalid || receive->uncertain || !receive->started)
        return;
    struct block sent = send->exchange.send.first, room = receive->exchange.receive.first;
    if (block_bytes(sent) > block_bytes(room)) {
        accuse(checker, receive,
               finding_add(checker, "truncation", BLAME_APPLICATION, receive->place, &send->place,
                           "a message of %s meets a receive with room for %s",
                           text_bytes(block_bytes(sent)).text, text_bytes(block_bytes(room)).text));
        return;
    }
    check_signatures(checker, send, sent, receive, room);
    if (!sent_hash_holds(send) || !received_hash_holds(checker, receive) ||
        send->sent_hash == receive->received_hash)
        return;
    /* MPICH leaves the status of MPI_Isendrecv unset, so the recorder hashed the wrong length. */
    if (receive->got_bytes != block_bytes(sent) && receive->request &&
        transfer_family(receive) == FAMILY_SENDRECV)
        return;
    SCOPED char *site = describe_site(trace_site(checker->diagnosis.sites, send->place.site));
    char *text = text_format("a message of %s from rank %d (%s, call %" PRId64 ", %s), tag %" PRId64 ", ",
                             text_bytes(block_bytes(sent)).text, send->place.rank, send->place.function->name,
                             send->place.origin, site, send->send_tag);
    if (receive->got_bytes != block_bytes(sent))
        text_append(&text, "arrived as %s", text_bytes(receive->got_bytes).text);
    else
        text_append(&text, "changed in transit: hash %016" PRIx64 " became %016" PRIx64,
                    (uint64_t)send->sent_hash, (uint64_t)receive->received_hash);
    report_corruption(checker, receive, "corrupt-message", text);
}

void traffic_check_stray_access(struct checker *checker, const struct transfer *access,
                                enum straying straying)
{
    const char *name = access->place.function->name;
    int target = matcher_world_rank(checker->matcher, access, access->target);
    struct block block;
    struct span span = access_locate(access, &block) ? block_span(block) : (struct span){0};
    checker->ranks[access->place.rank].culprit =
        straying == OUTSIDE_EPOCH
            ? finding_add(checker, "outside-epoch", BLAME_APPLICATION, access->place, NULL,
                          "%s is aimed at rank %d, with no epoch open to it", name, target)
            : finding_add(checker, "outside-window", BLAME_APPLICATION, access->place, NULL,
                          "%s reaches bytes %" PRId64 " to %" PRId64
                          " of rank %d's window, which has %" PRId64,
                          name, span.low, span.high - 1, target, access->medium->parts[access->target].size);
    /* The target may be the one that crashes. */
    checker->ranks[target].culprit = checker->ranks[access->place.rank].culprit;
}

static void check_leftovers(struct checker *checker, const struct channel *channel)
{
    const struct matcher *matcher = checker->matcher;
    if ((channel->first_send ? channel->first_send : channel->first_receive)->signal)
        return;
    for (const struct transfer *send = channel->first_send; send; send = send->next_send) {
        int dest = matcher_world_rank(matcher, send, send->dest);
        if (matcher->ranks[dest].finalizing && !send->cancelled &&
            !(checker->ranks[send->place.rank].is_lost && !send->done))
            finding_add(checker, "unmatched-message", BLAME_APPLICATION, send->place, NULL,
                        "rank %d reached MPI_Finalize without receiving a message with tag %" PRId64, dest,
                        send->send_tag);
    }
    for (const struct transfer *receive = channel->first_receive; receive; receive = receive->next_receive) {
        int source = matcher_world_rank(matcher, receive, receive->got_source);
        if (matcher->ranks[source].finalizing && !receive->done && !receive->cancelling && !receive->peeks &&
            !checker->ranks[receive->place.rank].is_lost)
            finding_add(checker, "unmatched-message", BLAME_APPLICATION, receive->place, NULL,
                        "rank %d reached MPI_Finalize without sending a message with tag %" PRId64, source,
                        receive->got_tag);
    }
}

void traffic_check_end(struct checker *checker)
{
    map_each (entry, &checker->matcher->channels)
        check_leftovers(checker, entry->value);
    for (int rank = 0; rank < checker->trace->ranks; rank++) {
        array_each (entry, &checker->matcher->ranks[rank].in_flight) {
            in_flight_each (transfer, entry) {
                if (!transfer->freed && transfer->is_short[entry->is_receive])
                    check_short_buffer(checker, transfer, entry->is_receive);
                checker->ranks[rank].suspect |= transfer->overlapped;
            }
        }
    }
}
