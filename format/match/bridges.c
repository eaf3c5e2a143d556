/* Each side of a new intercommunicator makes it in a collective of its own. Their leaders name each other,
 * and neither side can finish before both have all arrived. */
#include "format/match/matcher.h"
#include "format/support/hash.h"

static int remote_leader_of(const struct matcher *matcher, const struct call *call)
{
    int64_t leader = call->values[F_REMOTE_LEADER];
    const struct rank_group *group =
        call->values[F_OTHER_COMM] ? trace_comm(matcher->trace, call->values[F_OTHER_COMM])
                                   : groups_get(&matcher->ranks[call->rank], call->values[F_OTHER_GROUP]);
    if (!group)
        return -1;
    int first = 0, count = group->size;
    if (group->first_side) {
        bool is_on_first = group_position(group, call->rank) < group->first_side;
        first = is_on_first ? group->first_side : 0;
        count = is_on_first ? count - first : group->first_side;
    }
    return leader >= 0 && leader < count ? group->members[first + leader] : -1;
}

/* A side is found under its bridge and its remote leader. */
static uint64_t side_key(const struct collective *side, int remote_leader)
{
    return hash_words((int64_t)side->bridge_key, remote_leader);
}

struct collective *bridge_other_side(const struct matcher *matcher, const struct collective *side)
{
    if (side->remote_leader < 0)
        return NULL;
    return map_get(&matcher->bridges, side_key(side, side->group.members[side->root]));
}

void bridges_follow(struct matcher *matcher, const struct transfer *transfer, const struct call *call)
{
    struct collective *side = transfer->collective;
    side->made_across = MAX(side->made_across, transfer->newcomm);
    int remote = transfer->position == side->root ? remote_leader_of(matcher, call) : -1;
    if (remote >= 0) {
        uint64_t pair = hash_words(call->values[F_OTHER_COMM], call->values[F_TAG],
                                   (int64_t)hash_text(call_text(call, F_STRINGTAG)), MIN(remote, call->rank),
                                   MAX(remote, call->rank));
        side->remote_leader = remote;
        side->bridge_key =
            hash_words((int64_t)pair, matcher_tally(matcher, hash_words((int64_t)pair, call->rank)));
        side->holders++;
        collective_release(map_remove(&matcher->bridges, side_key(side, remote)));
        map_put(&matcher->bridges, side_key(side, remote), side);
    }
    struct collective *other = bridge_other_side(matcher, side);
    if (!other || other == side || side->arrived < side->group.size || other->arrived < other->group.size)
        return;
    side->awaits_bridge = other->awaits_bridge = false;
    side->made_across = other->made_across = MAX(side->made_across, other->made_across);
    collective_release(map_remove(&matcher->bridges, side_key(side, side->remote_leader)));
    collective_release(map_remove(&matcher->bridges, side_key(other, other->remote_leader)));
}
