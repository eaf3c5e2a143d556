/* Group algebra by the standard's rules. Members are ranks of MPI_COMM_WORLD. */
#include <stdlib.h>

#include "format/match/matcher.h"

const struct rank_group *groups_get(const struct rank_state *state, int64_t handle)
{
    static int nobody;
    static const struct rank_group empty = {&nobody, 0};
    size_t slot = (size_t)handle - H_FIRST_MADE;
    if (handle == H_GROUP_EMPTY)
        return &empty;
    return slot < state->groups.count && state->groups.items[slot].members ? &state->groups.items[slot]
                                                                           : NULL;
}

int group_position(const struct rank_group *group, int world_rank)
{
    if (world_rank < group->size && group->members[world_rank] == world_rank)
        return world_rank;
    for (int i = 0; i < group->size; i++)
        if (group->members[i] == world_rank)
            return i;
    return -1;
}

/* A group being put together. `taken` keeps a rank from joining twice, or at all. */
struct building {
    struct rank_group group;
    bool *taken;
};

static void add(struct building *building, int member)
{
    if (!building->taken[member])
        building->group.members[building->group.size++] = member;
    building->taken[member] = true;
}

static void add_all(struct building *building, const struct rank_group *group)
{
    for (int i = 0; i < group->size; i++)
        add(building, group->members[i]);
}

static void add_listed(struct building *building, const struct rank_group *from, const struct call *call)
{
    struct list ranks = call_list(call, F_RANKS), ranges = call_list(call, F_RANGES);
    for (int64_t i = 0; i < ranks.length; i++)
        if (ranks.items[i] >= 0 && ranks.items[i] < from->size)
            add(building, from->members[ranks.items[i]]);
    for (const int64_t *range = ranges.items; ranges.items + ranges.length - range >= 3; range += 3) {
        int64_t last = range[1], stride = (int32_t)range[2];
        for (int64_t at = range[0];
             stride && at >= 0 && at < from->size && (stride > 0 ? at <= last : at >= last); at += stride)
            add(building, from->members[at]);
    }
}

static void build(struct building *building, const struct call *call, const struct rank_group *one,
                  const struct rank_group *other, int ranks)
{
    switch (function_id(call->function)) {
    case FN_Group_incl:
    case FN_Group_range_incl:
        add_listed(building, one, call);
        return;
    case FN_Group_excl:
    case FN_Group_range_excl:
        add_listed(building, one, call);
        break;
    case FN_Group_difference:
        add_all(building, other);
        break;
    case FN_Group_intersection:
        add_all(building, other);
        for (int rank = 0; rank < ranks; rank++)
            building->taken[rank] = !building->taken[rank];
        break;
    default:
        add_all(building, one);
        add_all(building, other);
        return;
    }
    /* What has been taken so far is what to leave out. */
    building->group.size = 0;
    add_all(building, one);
}

struct rank_group group_side(const struct rank_group *group, const struct vantage *vantage, bool remote)
{
    return remote ? (struct rank_group){group->members + vantage_first_peer(vantage), vantage->remote_size}
                  : (struct rank_group){group->members + vantage->first, vantage->size};
}

/* The group that a call starts from. It has no members if that is unknown. */
static struct rank_group first_operand(struct matcher *matcher, const struct call *call)
{
    const char *set = call_text(call, F_PSET);
    int64_t comm = matcher->step.holding          ? matcher->step.holding->medium->comm
                   : strcmp(set, PSET_WORLD) == 0 ? H_COMM_WORLD
                   : strcmp(set, PSET_SELF) == 0  ? H_COMM_SELF
                                                  : call->values[F_COMM];
    if (comm == H_COMM_SELF)
        return (struct rank_group){(int *)&call->rank, 1};
    const struct rank_group *group = comm ? trace_comm(matcher->trace, comm)
                                          : groups_get(&matcher->ranks[call->rank], call->values[F_GROUP]);
    if (!group || !group->first_side)
        return group ? *group : (struct rank_group){0};
    return group_side(group, &matcher_membership(matcher, call->rank, comm)->vantage,
                      function_id(call->function) == FN_Comm_remote_group);
}

void groups_follow(struct matcher *matcher, const struct call *call)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    int ranks = matcher->trace->ranks;
    struct rank_group one = first_operand(matcher, call);
    const struct rank_group *other =
        groups_get(state, call->values[F_OTHER_GROUP] ? call->values[F_OTHER_GROUP] : H_GROUP_EMPTY);
    struct building building = {0};
    if (one.members && other) {
        building = (struct building){{NEW_ARRAY(int, ranks), 0}, NEW_ARRAY(bool, ranks)};
        build(&building, call, &one, other, ranks);
        building.group.members =
            memory_resize(building.group.members, (size_t)building.group.size, sizeof(int));
        free(building.taken);
    }
    struct rank_group *slot = array_slot(&state->groups, call->values[F_NEWGROUP] - H_FIRST_MADE);
    free(slot->members);
    *slot = building.group;
}
