/* Gives the communicators that have traffic their handles. No record ties one to the call that made it on
 * every member, so they are all split from MPI_COMM_WORLD at the start. One that follows another of the same
 * members takes its place, since a library has room for only so many. */
#include <stdlib.h>

#include "format/archive/schema.h"
#include "format/foreign/import.h"
#include "format/support/error.h"
#include "format/support/hash.h"
#include "format/support/text.h"

enum { MOST_SPLITS = 1000 }; /* MPICH has room for 2,048 communicators */

static int position_in(const struct foreign_comm *comm, int rank)
{
    if (comm->is_self)
        return 0;
    if (rank >= 0 && rank < comm->group.size && comm->group.members[rank] == rank)
        return rank;
    for (int i = 0; i < comm->group.size; i++)
        if (comm->group.members[i] == rank)
            return i;
    return -1;
}

/* Returns whether the action can have been made on that communicator. */
static bool place_action(const struct import *import, struct foreign_comm *comm, struct action *action,
                         struct map *positions)
{
    if (!map_get(positions, (uint64_t)action->comm)) {
        int position = position_in(comm, action->rank);
        if (position < 0)
            return false;
        map_put_index(positions, (uint64_t)action->comm, (size_t)position);
    }
    action->position = (int32_t)map_get_index(positions, (uint64_t)action->comm);
    if (action->kind == ACTION_COLLECTIVE && !family_has_root(foreign_function_of(import, action)->family))
        action->peer = 0;
    else if (comm->has_world_ranks)
        action->peer = position_in(comm, action->peer);
    if (action->peer < 0 || action->peer >= (comm->is_self ? 1 : comm->group.size) || action->tag < 0)
        return false;
    if (comm->is_self)
        return true;
    if (!comm->usage)
        comm->usage = NEW_ARRAY(struct usage, comm->group.size);
    struct usage *usage = &comm->usage[action->position];
    *usage = (struct usage){usage->first ? usage->first : action, action};
    return true;
}

static bool survey_rank(struct import *import, const struct foreign_rank *rank)
{
    struct map positions = {0};
    struct action *action = rank->first;
    for (; action < rank->end; action++) {
        if (!action_has_traffic(action) || action->comm == NO_COMM)
            continue;
        struct foreign_comm *comm = &import->comms.items[action->comm];
        if (!comm->is_self && !comm->group.size)
            continue;
        if (place_action(import, comm, action, &positions))
            continue;
        /* EZTrace takes a communicator whose making it missed for an earlier one with that handle. */
        if (!import->is_eztrace)
            break;
        action->kind = ACTION_OMITTED;
    }
    map_clear(&positions, NULL);
    return action == rank->end ||
           fail("%s.otf2 is damaged: an %s of rank %d has a rank or tag that its communicator cannot have",
                import->stem, action_function(action)->name, action->rank);
}

static bool take_over(struct foreign_comm *earlier, const struct foreign_comm *comm)
{
    int size = comm->group.size;
    if (earlier->group.size != size ||
        memcmp(earlier->group.members, comm->group.members, (size_t)size * sizeof(int)) != 0)
        return false;
    for (int i = 0; i < size; i++)
        if (comm->usage[i].first && earlier->usage[i].last && earlier->usage[i].last > comm->usage[i].first)
            return false;
    for (int i = 0; i < size; i++)
        if (comm->usage[i].last)
            earlier->usage[i].last = comm->usage[i].last;
    return true;
}

static int64_t define_comm(struct trace *trace, const int *members, int size)
{
    *array_push(&trace->comm_groups) = (uint32_t)trace->groups.count;
    *array_push(&trace->groups) = (struct rank_group){memory_copy(members, (size_t)size * sizeof(int)), size};
    return schema_comm_handle((OTF2_CommRef)trace->comm_groups.count - 1);
}

/* Communicators with no member in common come out of one split. */
static int64_t make_comm(struct import *import, const struct rank_group *group)
{
    size_t split = 0;
    for (int i = 0; i < group->size; i++)
        split = MAX(split, import->ranks[group->members[i]].made.count);
    if (split == MOST_SPLITS)
        return H_NULL;
    int64_t handle = define_comm(import->trace, group->members, group->size);
    for (int i = 0; i < group->size; i++)
        *array_slot(&import->ranks[group->members[i]].made, split) = handle;
    import->splits = MAX(import->splits, split + 1);
    return handle;
}

/* `made` has the communicators that are made, by their members and how many of those came before. */
static int64_t choose_handle(struct import *import, struct map *made, struct foreign_comm *comm)
{
    if (comm->is_world)
        return H_COMM_WORLD;
    if (comm->is_self || comm->group.size == 1)
        return H_COMM_SELF;
    if (!comm->usage)
        return H_NULL;
    uint64_t key = hash_bytes(comm->group.members, (size_t)comm->group.size * sizeof(int));
    for (struct foreign_comm *earlier; (earlier = map_get(made, key)); key++)
        if (take_over(earlier, comm))
            return earlier->handle;
    int64_t handle = make_comm(import, &comm->group);
    if (handle)
        map_put(made, key, comm);
    return handle;
}

bool import_comms(struct import *import)
{
    struct trace *trace = import->trace;
    SCOPED int *everyone = NEW_ARRAY(int, trace->ranks);
    for (int rank = 0; rank < trace->ranks; rank++) {
        everyone[rank] = rank;
        if (!survey_rank(import, &import->ranks[rank]))
            return false;
    }
    define_comm(trace, everyone, trace->ranks);
    define_comm(trace, everyone, 0); /* MPI_COMM_SELF */
    struct map made = {0};
    array_each (comm, &import->comms)
        comm->handle = choose_handle(import, &made, comm);
    map_clear(&made, NULL);
    for (size_t i = 0; i < import->action_count; i++) {
        struct action *action = &import->actions[i];
        if (!action_has_traffic(action) || (action->kind == ACTION_RECEIVE && action->comm == NO_COMM))
            continue;
        action->comm = action->comm == NO_COMM ? H_NULL : (int32_t)import->comms.items[action->comm].handle;
        if (action->comm == H_NULL) {
            action->kind = ACTION_OMITTED;
            import->has_gaps = true;
        }
    }
    return true;
}
