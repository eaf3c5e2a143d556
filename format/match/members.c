/* Which communicators a rank belongs to, and where it stands in them. */
#include <stdlib.h>

#include "format/match/matcher.h"

struct vantage group_vantage(const struct rank_group *group, int position)
{
    int first_side = group->first_side, second_side = group->size - first_side;
    if (position < first_side)
        return (struct vantage){position, first_side, second_side};
    return (struct vantage){position - first_side, second_side, first_side, first_side};
}

struct membership *matcher_membership(struct matcher *matcher, int rank, int64_t comm)
{
    struct map *memberships = &matcher->ranks[rank].memberships;
    struct membership *membership = map_get(memberships, (uint64_t)comm);
    if (membership)
        return membership;
    const struct rank_group *group = trace_comm(matcher->trace, comm);
    int position = group ? group_position(group, rank) : comm == H_COMM_SELF ? 0 : -1;
    if (position < 0)
        return NULL;
    map_put(memberships, (uint64_t)comm, membership = NEW(struct membership));
    membership->vantage = group ? group_vantage(group, position) : (struct vantage){0, 1};
    membership->held = comm < H_FIRST_MADE;
    return membership;
}

int matcher_world_rank(const struct matcher *matcher, const struct transfer *transfer, int64_t position)
{
    const struct rank_group *group = trace_comm(matcher->trace, transfer->comm);
    return group ? group->members[position] : transfer->place.rank;
}

void membership_free(void *membership)
{
    if (membership)
        topology_release(((struct membership *)membership)->vantage.topology);
    free(membership);
}

void members_follow_new_comm(struct matcher *matcher, const struct call *call,
                             const struct membership *parent)
{
    struct membership *made = matcher_membership(matcher, call->rank, call->values[F_NEWCOMM]);
    struct vantage *vantage = &made->vantage;
    struct topology *topology =
        topology_of_call(call, parent ? parent->vantage.topology : NULL, vantage->rank, vantage->size);
    topology_release(vantage->topology);
    vantage->topology = topology;
    made->held = true;
}
