/* Lining up collectives: on a communicator, the n-th of one rank belongs with the n-th of every other. */
#include <stdlib.h>

#include "format/match/matcher.h"
#include "format/support/hash.h"

static bool has_equal_shares(const struct function *function)
{
    return !(function->forms & (FORM_V | FORM_W)) || family_reduces(function->family);
}

/* What a rank gives to or gets from one peer, which is the same everywhere in a regular collective. */
static int64_t share_bytes(const struct transfer *transfer)
{
    const struct exchange *exchange = &transfer->exchange;
    const struct buffer *buffer = exchange->send.count ? &exchange->send : &exchange->receive;
    return buffer->count ? block_bytes(buffer->first) : 0;
}

static bool same_function(const struct function *one, const struct function *other)
{
    if (one->family == FAMILY_NEW_COMM)
        return one == other;
    return one->family == other->family && !((one->forms ^ other->forms) & ~(unsigned)FORM_LARGE);
}

static const char *disagreement(const struct transfer *one, const struct transfer *other)
{
    if (!same_function(one->place.function, other->place.function))
        return "function";
    if (one->root != other->root)
        return "root";
    if (transfer_family(one) == FAMILY_ALLTOALL && one->exchange.in_place != other->exchange.in_place)
        return "use of MPI_IN_PLACE";
    if (MIN(one->op, H_FIRST_MADE) != MIN(other->op, H_FIRST_MADE))
        return "operation";
    if (has_equal_shares(one->place.function) && !one->invalid && !other->invalid &&
        share_bytes(one) != share_bytes(other))
        return "size";
    return NULL;
}

/* Once all have arrived: whether each pair agrees on how much passes between them. */
static void compare_shares(struct collective *collective)
{
    for (int i = 0; i < collective->group.size; i++) {
        struct transfer *receiver = collective->members[i];
        const struct buffer *receive = &receiver->exchange.receive;
        for (int block = 0; block < receive->count; block++) {
            struct transfer *sender =
                collective->members[exchange_source(receive, block, (int)receiver->root)];
            const struct buffer *send = &sender->exchange.send;
            if (send->count && block_bytes(buffer_block(send, exchange_source_block(send->per_peer, i))) !=
                                   block_bytes(buffer_block(receive, block))) {
                collective->mismatch = "size";
                collective->first = sender;
                collective->odd_one = receiver;
                return;
            }
        }
    }
}

static struct collective *open_collective(struct matcher *matcher, uint64_t key,
                                          const struct rank_group *group, bool copy_group)
{
    struct collective *collective = NEW(struct collective);
    collective->holders = 1;
    collective->key = key;
    collective->group = *group;
    collective->owns_group = copy_group;
    if (copy_group)
        collective->group.members = memory_copy(group->members, (size_t)group->size * sizeof(int));
    collective->members = NEW_ARRAY(struct transfer *, group->size);
    collective->numbers = NEW_ARRAY(int64_t, group->size);
    map_put(&matcher->collectives, key, collective);
    return collective;
}

/* What ties a transfer to its fellows: a series of collectives, and its turn in that. */
static uint64_t series_of(struct matcher *matcher, struct transfer *transfer, const struct call *call,
                          const struct rank_group *group, int64_t *turn)
{
    int rank = transfer->place.rank;
    if (transfer->pattern_key) {
        *turn = matcher->ranks[rank].requests.items[transfer->request - H_FIRST_MADE].starts;
        return transfer->pattern_key;
    }
    int64_t comm = transfer->comm == H_COMM_SELF ? -rank : transfer->comm;
    if (transfer_family(transfer) != FAMILY_NEW_COMM_OF_GROUP) {
        *turn = matcher_membership(matcher, rank, transfer->comm)->collectives++;
        return (uint64_t)comm;
    }
    uint64_t members = hash_bytes(group->members, (size_t)group->size * sizeof(int));
    uint64_t series = hash_words(comm, call->values[F_TAG], (int64_t)members),
             own = hash_words((int64_t)series, rank);
    *turn = map_get_index(&matcher->group_creations, own) + 1;
    map_put_index(&matcher->group_creations, own, (size_t)*turn);
    return series;
}

void collectives_join(struct matcher *matcher, struct transfer *transfer, const struct call *call)
{
    int rank = transfer->place.rank;
    struct rank_group self = {&rank, 1};
    const struct rank_group *of_comm = trace_comm(matcher->trace, transfer->comm),
                            *group = of_comm ? of_comm : &self;
    if (transfer_family(transfer) == FAMILY_NEW_COMM_OF_GROUP) {
        group = groups_get(&matcher->ranks[rank], call->values[F_GROUP]);
        transfer->comm_rank = group ? group_position(group, rank) : -1;
        if (transfer->comm_rank < 0)
            return;
    }
    int64_t turn, series = (int64_t)series_of(matcher, transfer, call, group, &turn);
    uint64_t key = hash_words(series, turn);
    struct collective *collective = map_get(&matcher->collectives, key);
    if (!collective) {
        collective = open_collective(matcher, key, group, group != of_comm);
        collective->previous_key =
            turn == 0 && transfer->pattern_key ? transfer->pattern_key : hash_words(series, turn - 1);
        collective->comm = transfer->comm;
        collective->first = transfer;
        if (collective_makes_comm(collective) || call->function->family == FAMILY_REDUCE_SCATTER)
            call_copy(collective->first_call = NEW(struct call), call);
    }
    if (!collective->mismatch && (collective->mismatch = disagreement(collective->first, transfer)))
        collective->odd_one = transfer;
    collective->members[transfer->comm_rank] = transfer_retain(transfer);
    collective->numbers[transfer->comm_rank] = transfer->place.number;
    collective->arrived++;
    collective->holders++;
    transfer->collective = collective;
    if (collective->arrived == group->size && !collective->mismatch &&
        !has_equal_shares(transfer->place.function))
        compare_shares(collective);
}

static void close_collective(void *value)
{
    struct collective *collective = value;
    for (int i = 0; i < collective->group.size; i++)
        transfer_release(collective->members[i]);
    free(collective->members);
    collective->members = NULL;
    collective_release(collective);
}

void collectives_settle(struct matcher *matcher, struct transfer *transfer)
{
    struct collective *collective = transfer->collective;
    if (++collective->settled < collective->group.size || matcher->ended)
        return;
    MATCHER_TELL(matcher, collective, collective);
    close_collective(map_remove(&matcher->collectives, collective->key));
}

int64_t collective_comm_made_for(const struct matcher *matcher, const struct collective *collective, int rank)
{
    for (int i = 0; i < collective->group.size; i++) {
        int64_t made = collective->members[i] ? collective->members[i]->newcomm : H_NULL;
        const struct rank_group *group = trace_comm(matcher->trace, made);
        if (group && group_position(group, rank) >= 0)
            return made;
    }
    return H_NULL;
}

static void infer_new_comms(struct matcher *matcher, struct collective *collective)
{
    for (int i = 0; i < collective->group.size; i++) {
        struct transfer *member = collective->members[i];
        if (!member || member->newcomm || member->done)
            continue;
        member->newcomm = collective_comm_made_for(matcher, collective, member->place.rank);
        if (member->newcomm)
            matcher_membership(matcher, member->place.rank, member->newcomm)->held = true;
        MATCHER_TELL(matcher, changed, member);
    }
}

void collectives_end(struct matcher *matcher)
{
    map_each (entry, &matcher->collectives) {
        struct collective *collective = entry->value;
        if (collective_makes_comm(collective))
            infer_new_comms(matcher, collective);
        MATCHER_TELL(matcher, collective, collective);
    }
}

void collectives_free(struct matcher *matcher)
{
    map_clear(&matcher->collectives, close_collective);
    map_clear(&matcher->group_creations, NULL);
}
