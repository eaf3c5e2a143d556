/* A communicator is made as it was if its parent has the members that it had, and otherwise by a split. */
#include <stdlib.h>

#include "replayer/reshape/recast.h"

/* Each thread has one for each of a call's two groups, and one to take them from. */
enum { GROUPS_A_THREAD = 3 };

static bool is_made_as_recorded(const struct function *function, const struct image *parent)
{
    return function->family == FAMILY_NEW_COMM_OF_GROUP || function->forms & FORM_DUPLICATE || !parent ||
           (parent->is_whole && !(function->id == FN_Cart_sub && parent->is_plain));
}

/* A rank's communicator of its own stays that in every copy. */
static const struct image *image_of_new(struct recasting *recasting, int64_t comm)
{
    struct reshaping *reshaping = recasting->reshaping;
    const struct function *function = recasting->original->function;
    const struct image *parent = recasting->comm;
    const struct rank_group *old = trace_comm(reshaping->source, comm);
    struct image *image = image_find(reshaping, comm);
    if (image || !old)
        return image;
    bool is_duplicate = function->forms & FORM_DUPLICATE && parent;
    image = image_add(reshaping, comm, is_duplicate ? !parent->seating : old->size == 1);
    bool makes_topology = function->id == FN_Cart_create || function->id == FN_Cart_sub ||
                          function->id == FN_Graph_create || function->id == FN_Dist_graph_create ||
                          function->id == FN_Dist_graph_create_adjacent;
    image->is_plain =
        is_duplicate ? parent->is_plain : makes_topology && !is_made_as_recorded(function, parent);
    reshaping->plain_topologies += image->is_plain && !is_duplicate;
    if (old->first_side && !image->is_whole)
        reshaping_refuse(reshaping, "%s makes an intercommunicator with ranks that are left out",
                         function->name);
    return image;
}

static void turn_into_split(struct recasting *recasting, int64_t comm, const struct image *image)
{
    static const enum field_id kept[] = {F_SITE, F_ORIGIN, F_ORIGIN_SITE, F_UNFINISHED, F_COMM};
    struct call *call = &recasting->call;
    call_reset(call, &function_table[FN_Comm_split]);
    for (size_t i = 0; i < LENGTH_OF(kept); i++)
        call_set(call, kept[i], recasting->original->values[kept[i]]);
    const struct rank_group *members =
        image ? trace_comm(&recasting->reshaping->trace, image_handle(image, recasting->copy)) : NULL;
    call_set(call, F_NEWCOMM, members ? comm : H_NULL);
    call_set(call, F_COLOR, members ? members->members[0] : C_UNDEFINED);
    call_set(call, F_KEY, members ? group_position(members, call->rank) : 0);
}

void recast_new_comm(struct recasting *recasting)
{
    struct call *call = &recasting->call;
    int64_t comm = call_returned(call) || call->values[F_NEWCOMM]
                       ? call->values[F_NEWCOMM]
                       : recasting->reshaping->promised_comms[recasting->original->rank];
    const struct image *image = image_of_new(recasting, comm);
    const struct image *peers = image_find(recasting->reshaping, call->values[F_OTHER_COMM]);
    if (peers && call->function->forms & FORM_BRIDGE) {
        int64_t leader = image_rank(recasting->reshaping, peers, 0, call->values[F_REMOTE_LEADER]);
        call_set(call, F_REMOTE_LEADER, MAX(leader, 0));
    }
    if (!is_made_as_recorded(call->function, recasting->comm))
        turn_into_split(recasting, comm, image);
}

/* A call just before the one at hand. */
static struct call *begin_spare(struct recasting *recasting, enum function_id id)
{
    const struct call *next = &recasting->call;
    struct call *call = &recasting->spare;
    call_reset(call, &function_table[id]);
    call->rank = next->rank;
    call->thread = next->thread;
    call->depth = next->depth;
    call->number = next->number;
    call->entered = call->left = next->entered;
    return call;
}

static void free_group(struct recasting *recasting, int64_t group)
{
    call_set(begin_spare(recasting, FN_Group_free), F_GROUP, group);
    reshaping_emit(recasting->reshaping, &recasting->spare);
}

static int64_t group_handle(int thread, int index)
{
    return H_FIRST_MADE + (int64_t)thread * GROUPS_A_THREAD + index;
}

void recast_free_groups(struct recasting *recasting, int thread)
{
    for (int *held = array_slot(&recasting->actor->held_groups, thread); *held;)
        free_group(recasting, group_handle(thread, --*held));
}

/* Makes a group that has all the processes which the call can name, and returns its members. */
static struct rank_group make_whole_group(struct recasting *recasting, int64_t handle)
{
    const struct call *next = &recasting->call;
    const struct rank_state *state = &recasting->matcher->ranks[recasting->original->rank];
    int64_t comm = recasting->comm ? image_handle(recasting->comm, recasting->copy) : H_COMM_WORLD;
    size_t session = 0;
    while (session < state->sessions.count && !state->sessions.items[session])
        session++;
    bool by_session = !recasting->comm && session < state->sessions.count;
    struct call *call = begin_spare(recasting, next->values[F_WIN] ? FN_Win_get_group
                                               : by_session        ? FN_Group_from_session_pset
                                                                   : FN_Comm_group);
    call_set(call, call->function->parameters[0],
             next->values[F_WIN] ? next->values[F_WIN]
             : by_session        ? H_FIRST_MADE + (int64_t)session
                                 : comm);
    if (by_session)
        call_set_text(call, F_PSET, PSET_WORLD);
    call_set(call, F_NEWGROUP, handle);
    reshaping_emit(recasting->reshaping, call);
    const struct rank_group *all = trace_comm(&recasting->reshaping->trace, comm);
    if (!all)
        return (struct rank_group){(int *)&next->rank, 1};
    if (!all->first_side)
        return *all;
    return group_side(
        all,
        &matcher_membership(recasting->matcher, recasting->original->rank, next->values[F_COMM])->vantage,
        false);
}

static void make_group(struct recasting *recasting, enum field_id id, const struct rank_group *old)
{
    const struct reshaping *reshaping = recasting->reshaping;
    int thread = recasting->call.thread;
    int64_t whole = group_handle(thread, GROUPS_A_THREAD - 1);
    struct rank_group all = make_whole_group(recasting, whole);
    struct call *call = begin_spare(recasting, FN_Group_incl);
    for (int copy = 0; copy < reshaping->copies; copy++) {
        for (int i = 0; i < old->size && (old->size > 1 || copy == recasting->copy); i++) {
            int process = reshaping_process(reshaping, old->members[i], copy);
            if (process >= 0)
                call_append(call, F_RANKS, group_position(&all, process));
        }
    }
    int64_t size = call_list(call, F_RANKS).length;
    call_set(&recasting->call, id,
             size ? group_handle(thread, recasting->actor->held_groups.items[thread]++) : H_GROUP_EMPTY);
    call_set(call, F_GROUP, whole);
    call_set(call, F_N, size);
    call_set(call, F_NEWGROUP, recasting->call.values[id]);
    if (size)
        reshaping_emit(recasting->reshaping, call);
    free_group(recasting, whole);
}

void recast_groups(struct recasting *recasting)
{
    static const enum field_id fields[] = {F_GROUP, F_OTHER_GROUP};
    struct call *call = &recasting->call;
    if (!call->values[F_GROUP])
        return;
    recast_free_groups(recasting, call->thread);
    for (size_t i = 0; i < LENGTH_OF(fields); i++) {
        const struct rank_group *old =
            groups_get(&recasting->matcher->ranks[recasting->original->rank], call->values[fields[i]]);
        if (old)
            make_group(recasting, fields[i], old);
        else if (call->values[fields[i]])
            call_set(call, fields[i], H_UNKNOWN);
    }
}
