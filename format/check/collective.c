/* Checks on a collective whose members have all been read. */
#include <stdlib.h>

#include "format/check/checker.h"
#include "format/describe.h"

static void report_mismatch(struct checker *checker, const struct collective *collective)
{
    const struct transfer *one = collective->first, *other = collective->odd_one;
    SCOPED char *comm = describe_comm(checker->trace, collective->comm);
    struct finding *finding =
        strcmp(collective->mismatch, "function") == 0
            ? finding_add(checker, "collective-mismatch", BLAME_APPLICATION, other->place, &one->place,
                          "%s meets %s on %s", other->place.function->name, one->place.function->name, comm)
            : finding_add(checker, "collective-mismatch", BLAME_APPLICATION, other->place, &one->place,
                          "ranks disagree on the %s in %s on %s", collective->mismatch,
                          one->place.function->name, comm);
    for (int i = 0; i < collective->group.size; i++)
        if (collective->members[i])
            accuse(checker, collective->members[i], finding);
}

static void check_collective_signatures(struct checker *checker, const struct collective *collective)
{
    for (int i = 0; i < collective->group.size; i++) {
        const struct transfer *receiver = collective->members[i];
        const struct buffer *receive = &receiver->exchange.receive;
        bool varies = transfer_has_form(receiver, FORM_W | FORM_NEIGHBOURS);
        /* Each rank's own types are the same for all peers, so one neighbour shows a difference. */
        for (int n = 0; n < (varies ? receive->count : MIN(receive->count, 1)); n++) {
            int block = (i + 1 + n) % receive->count;
            struct route route = family_reduces(transfer_family(receiver))
                                     ? (struct route){(i + 1) % collective->group.size, 0}
                                     : transfer_route(receiver, block);
            const struct transfer *sender = route.block >= 0 ? collective->members[route.member] : NULL;
            if (sender && sender->exchange.send.count)
                check_signatures(checker, sender, buffer_block(&sender->exchange.send, route.block), receiver,
                                 buffer_block(receive, block));
        }
    }
}

/* The hash that most members got, so that the odd ones out are named. */
static int64_t commonest_result(struct transfer *const *members, int count)
{
    int64_t candidate = 0, lead = 0;
    for (int i = count - 1; i >= 0; i--) {
        candidate = lead ? candidate : members[i]->received_hash;
        lead += members[i]->received_hash == candidate ? 1 : -1;
    }
    return lead ? candidate : members[0]->received_hash;
}

static void check_agreement(struct checker *checker, struct transfer *const *members, int count)
{
    for (int i = 0; i < count; i++)
        if (!received_hash_holds(checker, members[i]) || members[i]->changed)
            return;
    int64_t common = commonest_result(members, count);
    for (int i = 0; i < count; i++) {
        const struct transfer *member = members[i];
        if (member->received_hash == common)
            continue;
        char *text = text_format("%s gave rank %d a different result than other ranks",
                                 member->place.function->name, member->place.rank);
        if (member->op < H_FIRST_MADE) {
            report_corruption(checker, member, "wrong-reduction", text);
            continue;
        }
        finding_add(checker, "wrong-reduction", BLAME_UNKNOWN, member->place, NULL,
                    "%s; its user-defined operation may depend on the order", text);
        free(text);
    }
}

static void report_movement(struct checker *checker, const struct transfer *member, bool is_the_one)
{
    SCOPED char *comm = describe_comm(checker->trace, member->comm);
    SCOPED char *who = is_the_one ? text_format("rank %d", member->place.rank) : text_copy("some rank");
    report_corruption(checker, member, "corrupt-message",
                      text_format("data changed in transit in %s on %s: %s did not get what was sent",
                                  member->place.function->name, comm, who));
}

/* Where every rank gets something else, only the sums can be compared. */
static void check_sums(struct checker *checker, const struct collective *collective)
{
    enum family family = transfer_family(collective->first);
    uint64_t difference = 0;
    for (int i = 0; i < collective->group.size; i++) {
        const struct transfer *member = collective->members[i];
        uint64_t output = (uint64_t)member->received_hash;
        difference += (uint64_t)member->sent_hash;
        if (!member->exchange.receive.count)
            continue;
        if (!received_hash_holds(checker, member))
            return;
        difference -= family == FAMILY_SCATTER ? exchange_hash_term(output, family, 0, i) : output;
    }
    for (int i = 0; difference && i < collective->group.size; i++)
        if (buffer_overlaps_itself(&collective->members[i]->exchange.receive))
            return;
    if (difference)
        report_movement(checker, collective->members[0], false);
}

static uint64_t expected_hash(const struct transfer *receiver)
{
    const struct buffer *receive = &receiver->exchange.receive;
    uint64_t sum = 0;
    for (int block = 0; block < receive->count; block++) {
        struct route route = transfer_route(receiver, block);
        uint64_t sent =
            route.block >= 0 ? (uint64_t)receiver->collective->members[route.member]->sent_hash : 0;
        if (route.block >= 0)
            sum += receive->per_peer ? exchange_hash_term(sent, transfer_family(receiver), route.member, 0)
                                     : sent;
    }
    return sum;
}

static void check_movement(struct checker *checker, const struct collective *collective)
{
    enum family family = transfer_family(collective->first);
    for (int i = 0; i < collective->group.size; i++)
        if (collective->members[i]->exchange.send.count && !sent_hash_holds(collective->members[i]))
            return;
    if (family == FAMILY_SCATTER || family == FAMILY_ALLTOALL) {
        check_sums(checker, collective);
        return;
    }
    uint64_t expected = 0;
    for (int i = 0; i < collective->group.size; i++) {
        const struct transfer *member = collective->members[i];
        /* All on one side get the same, unless each has its own neighbours. */
        if (!member->vantage.rank || transfer_has_form(member, FORM_NEIGHBOURS))
            expected = 0;
        if (!received_hash_holds(checker, member))
            continue;
        expected = expected ? expected : expected_hash(member);
        if (expected != (uint64_t)member->received_hash)
            report_movement(checker, member, true);
    }
}

void collective_check(struct checker *checker, const struct collective *collective)
{
    enum family family = transfer_family(collective->first);
    int size = collective->group.size, first_side = collective->group.first_side;
    if (collective->mismatch)
        report_mismatch(checker, collective);
    if (collective->mismatch || collective->arrived < size || !family_is_collective(family))
        return;
    for (int i = 0; i < size; i++)
        if (collective->members[i]->invalid)
            return;
    check_collective_signatures(checker, collective);
    if (graph_was_wrong(collective) && !checker->is_replay)
        finding_add_wrong_answer(
            checker, "wrong-result", collective->members[0]->place, collective->members[0]->end_number,
            text_copy("MPI_Dist_graph_create made a graph with other edges than it was given"));
    if (family == FAMILY_ALLREDUCE && first_side)
        check_agreement(checker, collective->members, first_side);
    if (family == FAMILY_ALLREDUCE)
        check_agreement(checker, collective->members + first_side, size - first_side);
    else if (family >= FAMILY_BCAST && family <= FAMILY_ALLTOALL)
        check_movement(checker, collective);
}
