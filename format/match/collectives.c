/* Lining up collectives: on a communicator, the n-th of one rank belongs with the n-th of every other. */
#include <stdlib.h>

#include "format/match/matcher.h"
#include "format/support/hash.h"

static bool has_equal_shares(const struct transfer *transfer)
{
    return family_reduces(transfer_family(transfer)) ||
           (!transfer_has_form(transfer, FORM_V | FORM_W | FORM_NEIGHBOURS | FORM_TOGETHER) &&
            !transfer->vantage.remote_size);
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
    if (one->family == FAMILY_NEW_COMM || one->family == FAMILY_AGREE)
        return one == other;
    return one->family == other->family && !((one->forms ^ other->forms) & ~(unsigned)(FORM_LARGE | FORM_AT));
}

static const char *disagreement(const struct transfer *one, const struct transfer *other)
{
    if (!same_function(one->place.function, other->place.function))
        return "function";
    if (one->root < 0 || other->root < 0)
        return NULL;
    if (one->root != other->root)
        return "root";
    if (transfer_family(one) == FAMILY_ALLTOALL && one->exchange.in_place != other->exchange.in_place)
        return "use of MPI_IN_PLACE";
    if (MIN(one->op, H_FIRST_MADE) != MIN(other->op, H_FIRST_MADE))
        return "operation";
    if (has_equal_shares(one) && !one->invalid && !other->invalid && share_bytes(one) != share_bytes(other))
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
            struct route route = transfer_route(receiver, block);
            struct transfer *sender = route.block >= 0 ? collective->members[route.member] : NULL;
            if (sender && block_bytes(buffer_block(&sender->exchange.send, route.block)) !=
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
    collective->root = collective->remote_leader = -1;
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
    if (transfer->medium) {
        *turn = matcher->step.holding->collectives++;
        return transfer->medium->key;
    }
    int64_t comm = transfer->comm == H_COMM_SELF ? -rank : transfer->comm;
    if (transfer_family(transfer) != FAMILY_NEW_COMM_OF_GROUP) {
        *turn = matcher_membership(matcher, rank, transfer->comm)->collectives++;
        return (uint64_t)comm;
    }
    uint64_t members = hash_bytes(group->members, (size_t)group->size * sizeof(int));
    uint64_t series = hash_words(comm, call->values[F_TAG], (int64_t)hash_text(call_text(call, F_STRINGTAG)),
                                 (int64_t)members);
    *turn = matcher_tally(matcher, hash_words((int64_t)series, rank));
    return series;
}

static bool is_told_by_call_alone(const struct function *function)
{
    enum family family = function->family;
    return family_makes_comm(family) || family == FAMILY_NEW_WINDOW || family == FAMILY_NEW_FILE ||
           family == FAMILY_REDUCE_SCATTER || function->forms & FORM_TOGETHER;
}

/* Its key may recur, as when a communicator is used after it was freed. */
static bool has_place_for(const struct collective *collective, const struct rank_group *group,
                          const struct transfer *transfer)
{
    return collective->group.size == group->size && !collective->members[transfer->position] &&
           collective->group.members[transfer->position] == transfer->place.rank;
}

void collectives_join(struct matcher *matcher, struct transfer *transfer, const struct call *call)
{
    int rank = transfer->place.rank;
    struct rank_group self = {&rank, 1};
    const struct rank_group *of_comm = trace_comm(matcher->trace, transfer->comm),
                            *group = of_comm ? of_comm : &self;
    if (transfer_family(transfer) == FAMILY_NEW_COMM_OF_GROUP) {
        group = groups_get(&matcher->ranks[rank], call->values[F_GROUP]);
        if (!group || group_position(group, rank) < 0)
            return;
    }
    int64_t turn, series = (int64_t)series_of(matcher, transfer, call, group, &turn);
    uint64_t key = hash_words(series, turn);
    struct collective *collective = map_get(&matcher->collectives, key);
    if (collective && !has_place_for(collective, group, transfer)) {
        matcher->step.is_absurd = true;
        return;
    }
    if (!collective) {
        collective = open_collective(matcher, key, group, group != of_comm);
        /* The first of a request or a medium follows the collective that made it. */
        collective->previous_key = turn == 0 && (transfer->pattern_key || transfer->medium)
                                       ? (uint64_t)series
                                       : hash_words(series, turn - 1);
        collective->awaits_bridge = call->function->forms & FORM_BRIDGE;
        collective->comm = transfer->comm;
        collective->first = transfer;
        if (is_told_by_call_alone(call->function))
            call_copy(collective->first_call = NEW(struct call), call);
    }
    /* One that does not say which is the root says nothing else either. */
    if (collective->root < 0 && transfer->root >= 0 && !collective->mismatch &&
        !disagreement(collective->first, transfer)) {
        collective->root = transfer->root;
        collective->first = transfer;
    }
    if (!collective->mismatch && (collective->mismatch = disagreement(collective->first, transfer)))
        collective->odd_one = transfer;
    transfer->collective = collective;
    if (call->function->id == FN_Dist_graph_create || call->function->id == FN_Dist_graph_create_adjacent)
        graphs_add_edges(matcher, transfer, call);
    collective->members[transfer->position] = transfer_retain(transfer);
    collective->numbers[transfer->position] = transfer->place.number;
    collective->arrived++;
    collective->holders++;
    if (collective->awaits_bridge && collective->root >= 0)
        bridges_follow(matcher, transfer, call);
    if (collective->arrived == group->size && !collective->mismatch && !transfer->medium &&
        !has_equal_shares(transfer))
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
    const struct rank_group *across = trace_comm(matcher->trace, collective->made_across);
    return across && group_position(across, rank) >= 0 ? collective->made_across : H_NULL;
}

static void adopt_new_comm(struct matcher *matcher, const struct collective *collective,
                           const struct transfer *member)
{
    const struct rank_state *state = &matcher->ranks[member->place.rank];
    struct call call = {0};
    call_copy(&call,
              state->wait.place.number == member->place.number ? &state->wait.call : collective->first_call);
    call.rank = member->place.rank;
    call_set(&call, F_NEWCOMM, member->newcomm);
    if (function_id(call.function) == FN_Dist_graph_create)
        graph_list_neighbours(collective, member->position, &call, F_IN_NEIGHBOURS, F_OUT_NEIGHBOURS);
    members_follow_new_comm(matcher, &call, matcher_membership(matcher, call.rank, member->comm));
    call_release(&call);
}

static void infer_new_comms(struct matcher *matcher, struct collective *collective)
{
    for (int i = 0; i < collective->group.size; i++) {
        struct transfer *member = collective->members[i];
        if (!member || member->newcomm || member->done)
            continue;
        member->newcomm = collective_comm_made_for(matcher, collective, member->place.rank);
        if (member->newcomm)
            adopt_new_comm(matcher, collective, member);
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
    map_each (entry, &matcher->bridges)
        collective_release(entry->value);
    map_clear(&matcher->bridges, NULL);
}
