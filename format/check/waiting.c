/* What ranks were doing at the end, with those that did the same on one line. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/check/checker.h"
#include "format/describe.h"
#include "format/support/hash.h"

enum { LINES_SHOWN = 12 };

struct line {
    uint64_t likeness;
    int rank; /* the first, which speaks for all */
    range_list ranks, destinations, sources;
};

int64_t waiting_time(const struct checker *checker, int rank)
{
    const struct last_wait *wait = &checker->matcher->ranks[rank].wait;
    return wait->place.function ? MAX(1, trace_last_alive(checker->trace, rank) - wait->since) : 0;
}

/* Of all that a rank waits for, the one that says most about why. */
static const struct transfer *telling_transfer(const struct last_wait *wait)
{
    array_each (transfer, &wait->transfers)
        if (!transfer_is_matched(*transfer))
            return *transfer;
    return wait->transfers.count ? wait->transfers.items[0] : NULL;
}

static uint64_t likeness(const struct checker *checker, int rank, bool brief)
{
    const struct last_wait *wait = &checker->matcher->ranks[rank].wait;
    const struct transfer *transfer = telling_transfer(wait);
    uint64_t ending = hash_text(trace_property(checker->trace, rank, PROPERTY_ENDING));
    uint64_t call =
        wait->place.function ? hash_words((int64_t)wait->place.function, wait->place.site) : ending;
    if (!transfer)
        return call;
    if (brief)
        return hash_words((int64_t)call, transfer->comm);
    /* Keeping the two ends of a pair apart shows who waits for whom. */
    bool looks_up = (transfer->sends ? transfer->dest : transfer->source) > transfer->position;
    return hash_words((int64_t)call, looks_up, transfer->comm, transfer->place.site, transfer->send_tag,
                      transfer->receive_tag, buffer_bytes(&transfer->exchange.send), transfer->sends,
                      transfer->receives,
                      (int64_t)hash_text(trace_property(checker->trace, rank, PROPERTY_STACK)));
}

static void append_half(char **text, const char *direction, const range_list *peers, int64_t tag)
{
    SCOPED char *list = peers->count ? ranges_format(peers) : text_copy("any rank");
    text_append(text, "%s %s, ", direction, list);
    if (tag == C_ANY_TAG)
        text_append(text, "any tag, ");
    else
        text_append(text, "tag %" PRId64 ", ", tag);
}

static void append_transfer(const struct checker *checker, const struct line *line, bool brief, char **text)
{
    const struct last_wait *wait = &checker->matcher->ranks[line->rank].wait;
    const struct transfer *transfer = telling_transfer(wait);
    SCOPED char *comm = describe_comm(checker->trace, transfer->comm);
    if (transfer->request) {
        SCOPED char *site = describe_site(trace_site(checker->diagnosis.sites, transfer->place.site));
        if (wait->transfers.count > 1)
            text_append(text, " for %s of %zu, such as", wait->any_suffices ? "any" : "all",
                        wait->transfers.count);
        text_append(text, "%s %s (%s)", wait->transfers.count > 1 ? "" : " for",
                    transfer->place.function->name, site);
    }
    text_append(text, brief || transfer->collective || transfer->medium ? " " : "  ");
    if (transfer->signal && !brief) {
        static const char *const deeds[] = {"", "MPI_Win_post", "MPI_Win_complete", "MPI_Win_unlock"};
        SCOPED char *who = describe_ranks(&line->sources);
        text_append(text, "for the %s of %s, ", deeds[transfer->signal], who);
    }
    if (transfer->sends && !brief) {
        text_append(text, "%s ", text_bytes(buffer_bytes(&transfer->exchange.send)).text);
        append_half(text, "to", &line->destinations, transfer->send_tag);
    }
    if (transfer->receives && !transfer->signal && !brief)
        append_half(text, "from", &line->sources, transfer->receive_tag);
    if (transfer->comm)
        text_append(text, "on %s%s",
                    !transfer->medium           ? ""
                    : transfer->medium->is_file ? "a file of "
                                                : "a window of ",
                    comm);
}

static void append_line(const struct checker *checker, const struct line *line, bool brief, char **text)
{
    const struct last_wait *wait = &checker->matcher->ranks[line->rank].wait;
    SCOPED char *who = describe_ranks(&line->ranks);
    text_append(text, "  %s  ", who);
    if (!wait->place.function) {
        bool finished = trace_ended(checker->trace, line->rank, ENDING_FINALIZED);
        text_append(text, finished ? "finished\n" : "outside MPI\n");
        return;
    }
    /* Of several threads, the one whose transfer is told. */
    const struct transfer *told = telling_transfer(wait);
    struct call_place place =
        told && wait->mixed && !wait->polls && !told->request ? told->place : wait->place;
    text_append(text, "%s%s", wait->polls ? "polling with " : "", place.function->name);
    if (told)
        append_transfer(checker, line, brief, text);
    SCOPED char *site = describe_site(trace_site(checker->diagnosis.sites, place.site));
    text_append(text, "%s%s\n", *site ? "   " : "", site);
}

static void add_to_line(const struct checker *checker, struct line *line, int rank)
{
    const struct matcher *matcher = checker->matcher;
    const struct transfer *transfer = telling_transfer(&matcher->ranks[rank].wait);
    ranges_add(&line->ranks, rank);
    if (transfer && transfer->sends)
        ranges_add(&line->destinations, matcher_world_rank(matcher, transfer, transfer->dest));
    if (transfer && transfer->receives && transfer->source != C_ANY_SOURCE)
        ranges_add(&line->sources, matcher_world_rank(matcher, transfer, transfer->source));
}

void describe_waiting(const struct checker *checker, const range_list *ranks, bool brief, char **text)
{
    struct line lines[LINES_SHOWN] = {0};
    size_t count = 0;
    int64_t left_out = 0;
    array_each (range, ranks) {
        for (int rank = (int)range->first; rank <= range->last; rank++) {
            uint64_t key = likeness(checker, rank, brief);
            size_t at = 0;
            while (at < count && lines[at].likeness != key)
                at++;
            if (at == count && count < LINES_SHOWN)
                lines[count++] = (struct line){.likeness = key, .rank = rank};
            if (at < count)
                add_to_line(checker, &lines[at], rank);
            else
                left_out++;
        }
    }
    for (struct line *line = lines; line < lines + count; line++) {
        append_line(checker, line, brief, text);
        /* Lines with one stack share it. A replay's is the engine's, which says nothing. */
        bool shares = line + 1 < lines + count &&
                      strcmp(trace_property(checker->trace, line->rank, PROPERTY_STACK),
                             trace_property(checker->trace, line[1].rank, PROPERTY_STACK)) == 0;
        bool is_stale = trace_number(checker->trace, line->rank, PROPERTY_STACK_CALL) <
                        checker->matcher->ranks[line->rank].wait.place.number;
        SCOPED char *stack = brief || shares || is_stale || checker->is_replay
                                 ? NULL
                                 : describe_stack(checker->trace, line->rank, false);
        text_append(text, "%s", stack ? stack : "");
        free(line->ranks.items);
        free(line->destinations.items);
        free(line->sources.items);
    }
    if (left_out)
        text_append(text, "  and %" PRId64 " more rank%s\n", left_out, text_plural(left_out));
}
