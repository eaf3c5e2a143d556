/* Ranks whose records are missing, or stop before the ranks did, as when a node is lost. Nothing may be
 * concluded from what such a record lacks. */
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/check/checker.h"
#include "format/support/command.h"

/* Many heartbeats, and more than the clocks of two nodes differ by once they are lined up. */
#define SILENCE_NANOSECONDS INT64_C(3000000000)
#define BRIEF_SILENCE_NANOSECONDS INT64_C(500000000)
enum { HOSTS_NAMED = 4 };

static void note_outlived(struct checker *checker, int rank)
{
    checker->ranks[rank].is_lost |= trace_ended(checker->trace, rank, ENDING_KILLED);
}

static void find_absent_members(struct checker *checker, const struct collective *collective)
{
    bool needed_all = false, needed_root = false;
    for (int i = 0; i < collective->group.size && !collective->mismatch; i++) {
        const struct transfer *member = collective->members[i];
        enum awaited awaited =
            member && member->done && !member->failed ? transfer_awaits(member) : AWAITS_NOBODY;
        needed_all |= awaited == AWAITS_ALL;
        needed_root |= awaited == AWAITS_ROOT;
    }
    for (int i = 0; i < collective->group.size; i++)
        if (!collective->numbers[i] && (needed_all || (needed_root && i == collective->root)))
            note_outlived(checker, collective->group.members[i]);
}

/* Another rank has had something from it that its record does not have. */
void lost_find_certain(struct checker *checker)
{
    const struct matcher *matcher = checker->matcher;
    for (int rank = 0; rank < checker->trace->ranks; rank++)
        checker->ranks[rank].is_lost = trace_ended(checker->trace, rank, ENDING_MISSING) ||
                                       trace_ended(checker->trace, rank, ENDING_INCOMPLETE);
    map_each (entry, &matcher->channels)
        for (const struct transfer *receive = ((struct channel *)entry->value)->first_receive; receive;
             receive = receive->next_receive)
            if (receive->done && !receive->uncertain && !receive->cancelled && !receive->signal)
                note_outlived(checker, matcher_world_rank(matcher, receive, receive->got_source));
    map_each (entry, &matcher->collectives)
        find_absent_members(checker, entry->value);
}

void lost_find_silent(struct checker *checker)
{
    const struct trace *trace = checker->trace;
    SCOPED int64_t *last_sign = NEW_ARRAY(int64_t, trace->nodes.count);
    SCOPED bool *has_outlived_record = NEW_ARRAY(bool, trace->nodes.count);
    int64_t latest = 0;
    for (int rank = 0; rank < trace->ranks; rank++) {
        has_outlived_record[trace->processes[rank].node] |=
            checker->ranks[rank].is_lost && trace_ended(trace, rank, ENDING_KILLED);
        int64_t *sign = &last_sign[trace->processes[rank].node];
        latest = MAX(latest, trace_last_alive(trace, rank));
        /* A rank that says how it ended was not lost with its node. */
        *sign = trace_ended(trace, rank, ENDING_KILLED) || checker->ranks[rank].is_lost
                    ? MAX(*sign, trace_last_alive(trace, rank))
                    : INT64_MAX;
    }
    for (int rank = 0; rank < trace->ranks; rank++) {
        int node = trace->processes[rank].node;
        int64_t silence = trace_last_alive(trace, rank) > 0 ? latest - last_sign[node] : 0;
        checker->ranks[rank].fell_silent = silence > SILENCE_NANOSECONDS;
        /* If one rank is known to have run on after the node's records stop, the others are lost with it. */
        checker->ranks[rank].is_lost |= has_outlived_record[node] && silence > BRIEF_SILENCE_NANOSECONDS;
    }
}

bool lost_came_before(const struct checker *checker, int rank)
{
    for (int other = 0; other < checker->trace->ranks; other++)
        if (checker->ranks[other].fell_silent &&
            trace_last_alive(checker->trace, rank) - trace_last_alive(checker->trace, other) >
                SILENCE_NANOSECONDS)
            return true;
    return false;
}

static char *describe_hosts(const struct checker *checker, const range_list *ranks, json_t *hosts)
{
    const struct trace *trace = checker->trace;
    SCOPED bool *is_named = NEW_ARRAY(bool, trace->nodes.count);
    char *text = text_copy("");
    array_each (range, ranks) {
        for (int64_t rank = range->first; rank <= range->last; rank++) {
            int node = trace->processes[rank].node;
            if (is_named[node] || !*trace->nodes.items[node])
                continue;
            is_named[node] = true;
            json_array_append_new(hosts, json_text(trace->nodes.items[node]));
            if (json_array_size(hosts) <= HOSTS_NAMED)
                text_append(&text, "%s%s", *text ? ", " : " on ", trace->nodes.items[node]);
        }
    }
    if (json_array_size(hosts) > HOSTS_NAMED)
        text_append(&text, " and %zu more hosts", json_array_size(hosts) - HOSTS_NAMED);
    return text;
}

const struct finding *lost_report(struct checker *checker, bool with_silent)
{
    range_list ranks = {0};
    int64_t missing = 0;
    for (int rank = 0; rank < checker->trace->ranks; rank++) {
        if (checker->ranks[rank].is_lost || (with_silent && checker->ranks[rank].fell_silent))
            ranges_add(&ranks, rank);
        missing += trace_ended(checker->trace, rank, ENDING_MISSING);
    }
    if (!ranks.count)
        return NULL;
    json_t *hosts = json_array();
    SCOPED char *who = describe_ranks(&ranks), *where = describe_hosts(checker, &ranks, hosts);
    bool is_one = ranges_count(&ranks) == 1;
    const char *state = missing == ranges_count(&ranks) ? (is_one ? "is missing" : "are missing")
                        : missing                       ? "are missing or stop early"
                        : is_one                        ? "stops early"
                                                        : "stop early";
    struct finding *finding = finding_add(checker, "lost-ranks", BLAME_UNKNOWN,
                                          (struct call_place){.rank = (int)ranks.items->first}, NULL,
                                          "the record%s of %s%s %s", is_one ? "" : "s", who, where, state);
    json_object_set_new(finding->facts, "hosts", hosts);
    free(finding->ranks.items);
    finding->ranks = ranks;
    return finding;
}
