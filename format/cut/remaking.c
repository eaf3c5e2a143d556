/* Communicators are split off one that has all ranks. One round of splits makes any number that share no
 * member. */
#include <stdlib.h>

#include "format/archive/schema.h"
#include "format/cut/prologue.h"
#include "format/match/matcher.h"

/* What one split makes: a plain communicator, or one to make another from. */
struct comm_unit {
    int64_t handle;
    int round;
};

struct remade_comm {
    int64_t handle;
    struct map makings; /* rank -> its call, if that gives a topology */
    const struct call *any_making;
    struct comm_unit sides[2];
};

static void free_making(void *making)
{
    call_release(making);
    free(making);
}

static void free_remade(void *value)
{
    map_clear(&((struct remade_comm *)value)->makings, free_making);
    free(value);
}

void remaking_release(struct rebuilding *rebuilding)
{
    map_clear(&rebuilding->comms, free_remade);
}

void remaking_note(struct rebuilding *rebuilding, int rank, const struct call *making)
{
    int64_t handle = making->values[F_NEWCOMM];
    const struct rank_group *group = trace_comm(rebuilding->trace, handle);
    if (!group || group_position(group, rank) < 0)
        return;
    struct remade_comm *comm = map_get(&rebuilding->comms, (uint64_t)handle);
    if (!comm)
        map_put(&rebuilding->comms, (uint64_t)handle,
                comm = memory_copy(&(struct remade_comm){handle}, sizeof *comm));
    bool is_own = making->function->id == FN_Dist_graph_create_adjacent;
    if (making->function->id == FN_Comm_dup || group->first_side || (comm->any_making && !is_own) ||
        map_get(&comm->makings, (uint64_t)rank))
        return;
    struct call *copy = NEW(struct call);
    call_copy(copy, making);
    map_put(&comm->makings, (uint64_t)rank, copy);
    comm->any_making = copy;
}

static int64_t define_comm(struct trace *trace, struct rank_group members)
{
    *array_push(&trace->groups) =
        (struct rank_group){memory_copy(members.members, (size_t)members.size * sizeof(int)), members.size};
    *array_push(&trace->comm_groups) = (uint32_t)trace->groups.count - 1;
    return schema_comm_handle((OTF2_CommRef)trace->comm_groups.count - 1);
}

static bool is_like_world(const struct trace *trace, struct rank_group group)
{
    bool is_like = group.size == trace->ranks && !group.first_side;
    for (int i = 0; is_like && i < group.size; i++)
        is_like = group.members[i] == i;
    return is_like;
}

static void add_unit(struct rebuilding *rebuilding, struct comm_unit *unit, int64_t handle)
{
    const struct rank_group *group = trace_comm(rebuilding->trace, handle);
    *unit = (struct comm_unit){handle};
    for (int i = 0; i < group->size; i++) {
        const struct prologue *member = &rebuilding->ranks[group->members[i]];
        if (member->units.count)
            unit->round = MAX(unit->round, member->units.items[member->units.count - 1]->round + 1);
    }
    for (int i = 0; i < group->size; i++)
        *array_push(&rebuilding->ranks[group->members[i]].units) = unit;
    rebuilding->rounds = MAX(rebuilding->rounds, unit->round + 1);
}

static void plan_comm(struct rebuilding *rebuilding, struct remade_comm *comm)
{
    struct trace *trace = rebuilding->trace;
    struct rank_group group = *trace_comm(trace, comm->handle);
    for (int i = 0; i < group.size; i++)
        *array_push(&rebuilding->ranks[group.members[i]].remade) = comm;
    if (is_like_world(trace, group)) {
        comm->sides[0].handle = rebuilding->base;
    } else if (!group.first_side) {
        add_unit(rebuilding, &comm->sides[0], comm->any_making ? define_comm(trace, group) : comm->handle);
    } else {
        add_unit(rebuilding, &comm->sides[0],
                 define_comm(trace, (struct rank_group){group.members, group.first_side}));
        add_unit(rebuilding, &comm->sides[1],
                 define_comm(trace, (struct rank_group){group.members + group.first_side,
                                                        group.size - group.first_side}));
    }
}

void remaking_plan(struct rebuilding *rebuilding)
{
    struct trace *trace = rebuilding->trace;
    rebuilding->base = define_comm(trace, *trace_comm(trace, H_COMM_WORLD));
    for (int64_t handle = H_FIRST_MADE; handle < rebuilding->base; handle++)
        if (map_get(&rebuilding->comms, (uint64_t)handle))
            plan_comm(rebuilding, map_get(&rebuilding->comms, (uint64_t)handle));
}

static void add_duplicate(struct rebuilding *rebuilding, int rank, int64_t parent, int64_t handle)
{
    struct call *call = prologue_begin(rebuilding, FN_Comm_dup);
    call_set(call, F_COMM, parent);
    call_set(call, F_NEWCOMM, handle);
    prologue_add(rebuilding, rank, call);
}

static void make_base_from_session(struct rebuilding *rebuilding, int rank)
{
    struct call *call = prologue_begin(rebuilding, FN_Group_from_session_pset);
    call_set(call, F_SESSION, rebuilding->ranks[rank].session);
    call_set_text(call, F_PSET, PSET_WORLD);
    call_set(call, F_NEWGROUP, H_FIRST_MADE);
    prologue_add(rebuilding, rank, call);
    call = prologue_begin(rebuilding, FN_Comm_create_from_group);
    call_set(call, F_GROUP, H_FIRST_MADE);
    call_set_text(call, F_STRINGTAG, "prologue");
    call_set(call, F_ERRHANDLER, H_ERRORS_ARE_FATAL);
    call_set(call, F_NEWCOMM, rebuilding->base);
    prologue_add(rebuilding, rank, call);
    prologue_add_call(rebuilding, rank, FN_Group_free, F_GROUP, H_FIRST_MADE);
}

static void add_splits(struct rebuilding *rebuilding, int rank)
{
    const struct prologue *own = &rebuilding->ranks[rank];
    size_t next = 0;
    for (int round = 0; round < rebuilding->rounds; round++) {
        bool joins = next < own->units.count && own->units.items[next]->round == round;
        int64_t handle = joins ? own->units.items[next++]->handle : H_NULL;
        const struct rank_group *group = trace_comm(rebuilding->trace, handle);
        struct call *call = prologue_begin(rebuilding, FN_Comm_split);
        call_set(call, F_COMM, rebuilding->base);
        call_set(call, F_COLOR, group ? group->members[0] : C_UNDEFINED);
        call_set(call, F_KEY, group ? group_position(group, rank) : 0);
        call_set(call, F_NEWCOMM, handle);
        prologue_add(rebuilding, rank, call);
    }
}

static void add_edges_facing(struct call *call, const struct remade_comm *comm,
                             const struct rank_group *group, int position, bool outgoing)
{
    int64_t degree = 0;
    for (int other = 0; other < group->size; other++) {
        const struct call *theirs = map_get(&comm->makings, (uint64_t)group->members[other]);
        struct list peers =
            theirs ? call_list(theirs, outgoing ? F_SOURCES : F_DESTINATIONS) : (struct list){0};
        for (int64_t i = 0; i < peers.length; i++) {
            if (peers.items[i] == position) {
                call_append(call, outgoing ? F_DESTINATIONS : F_SOURCES, other);
                degree++;
            }
        }
    }
    call_set(call, outgoing ? F_OUTDEGREE : F_INDEGREE, degree);
    for (int64_t i = 0; i < degree && !call->values[F_UNWEIGHTED]; i++)
        call_append(call, outgoing ? F_DEST_WEIGHTS : F_SOURCE_WEIGHTS, 1);
}

/* A rank that has forgotten a distributed graph has the edges that the others say. */
static struct call *begin_topology(struct rebuilding *rebuilding, int rank, const struct remade_comm *comm)
{
    const struct call *own = map_get(&comm->makings, (uint64_t)rank);
    struct call *call = prologue_begin(rebuilding, comm->any_making->function->id);
    if (own || call->function->id != FN_Dist_graph_create_adjacent) {
        call_copy(call, own ? own : comm->any_making);
        return call;
    }
    const struct rank_group *group = trace_comm(rebuilding->trace, comm->handle);
    call_set(call, F_UNWEIGHTED, comm->any_making->values[F_UNWEIGHTED]);
    add_edges_facing(call, comm, group, group_position(group, rank), false);
    add_edges_facing(call, comm, group, group_position(group, rank), true);
    return call;
}

static void finish_comm(struct rebuilding *rebuilding, int rank, const struct remade_comm *comm)
{
    const struct rank_group *group = trace_comm(rebuilding->trace, comm->handle);
    bool is_second = group->first_side && group_position(group, rank) >= group->first_side;
    int64_t parent = comm->sides[is_second].handle;
    if (parent == comm->handle)
        return;
    struct call *call =
        comm->any_making ? begin_topology(rebuilding, rank, comm)
                         : prologue_begin(rebuilding, group->first_side ? FN_Intercomm_create : FN_Comm_dup);
    if (group->first_side) {
        call_set(call, F_OTHER_COMM, rebuilding->base);
        call_set(call, F_REMOTE_LEADER, group->members[is_second ? 0 : group->first_side]);
    }
    call_set(call, F_COMM, parent);
    call_set(call, F_NEWCOMM, comm->handle);
    prologue_add(rebuilding, rank, call);
    if (parent != rebuilding->base)
        prologue_add_call(rebuilding, rank, FN_Comm_free, F_COMM, parent);
}

void remaking_make(struct rebuilding *rebuilding, int rank)
{
    if (rebuilding->uses_world)
        add_duplicate(rebuilding, rank, H_COMM_WORLD, rebuilding->base);
    else
        make_base_from_session(rebuilding, rank);
    add_splits(rebuilding, rank);
    array_each (comm, &rebuilding->ranks[rank].remade)
        finish_comm(rebuilding, rank, *comm);
}

/* A rank that lags has yet to get there, and a replay will complete its part. */
void remaking_free_unheld(struct rebuilding *rebuilding, int rank)
{
    const struct prologue *own = &rebuilding->ranks[rank];
    array_each (comm, &own->remade)
        if (!map_get(&own->held_comms, (uint64_t)(*comm)->handle) && !rebuilding->choice->ranks[rank].lags)
            prologue_add_call(rebuilding, rank, FN_Comm_free, F_COMM, (*comm)->handle);
    prologue_add_call(rebuilding, rank, FN_Comm_free, F_COMM, rebuilding->base);
}
