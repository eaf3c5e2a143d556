/* The results of queries as the standard requires them. They replace the recorded ones, which may be the bug.
 */
#include "replayer/plan/planner.h"

static int64_t rank_or_undefined(int position)
{
    return position < 0 ? C_UNDEFINED : position;
}

static int64_t compare_groups(const struct rank_group *one, const struct rank_group *other)
{
    if (one->size != other->size)
        return C_UNEQUAL;
    int64_t result = C_IDENT;
    for (int i = 0; i < one->size && result != C_UNEQUAL; i++)
        if (one->members[i] != other->members[i])
            result = group_position(other, one->members[i]) < 0 ? C_UNEQUAL : C_SIMILAR;
    return result;
}

static bool translate_ranks(struct call *call, const struct rank_group *from, const struct rank_group *to)
{
    int64_t count = call_list(call, F_RANKS).length, *translated = call_set_list(call, F_TRANSLATED, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t rank = call_list(call, F_RANKS).items[i];
        if (rank != C_PROC_NULL && (rank < 0 || rank >= from->size))
            return false;
        translated[i] =
            rank == C_PROC_NULL ? rank : rank_or_undefined(group_position(to, from->members[rank]));
    }
    return true;
}

static bool expect_of_group(struct call *call, const struct rank_group *group, const struct rank_group *other)
{
    enum function_id id = function_id(call->function);
    if (id == FN_Group_rank)
        call_set(call, F_RANK, rank_or_undefined(group_position(group, call->rank)));
    else if (id == FN_Group_size)
        call_set(call, F_SIZE, group->size);
    else if (id == FN_Group_compare && other)
        call_set(call, F_COMPARISON, compare_groups(group, other));
    else
        return id == FN_Group_translate_ranks && other && translate_ranks(call, group, other);
    return true;
}

/* Grids are numbered row by row: this many ranks lie between neighbours along an axis. */
static int64_t step_along(const struct membership *comm, int64_t axis)
{
    int64_t step = 1;
    for (int64_t i = axis + 1; i < comm->dimensions; i++)
        step *= comm->axes[i].length;
    return step;
}

static int64_t coordinate_of(const struct membership *comm, int64_t rank, int64_t axis)
{
    return rank / step_along(comm, axis) % comm->axes[axis].length;
}

/* -1 off the edge of an axis that is not periodic. */
static int64_t wrap(struct axis axis, int64_t coordinate)
{
    if (axis.is_periodic)
        return (coordinate % axis.length + axis.length) % axis.length;
    return coordinate >= 0 && coordinate < axis.length ? coordinate : -1;
}

static int64_t neighbour(const struct membership *comm, int64_t axis, int64_t distance)
{
    int64_t own = coordinate_of(comm, comm->rank, axis), other = wrap(comm->axes[axis], own + distance);
    return other < 0 ? C_PROC_NULL : comm->rank + (other - own) * step_along(comm, axis);
}

static void set_coordinates(struct call *call, const struct membership *comm, int64_t rank)
{
    int64_t *coordinates = call_set_list(call, F_GRID_COORDS, comm->dimensions);
    for (int64_t axis = 0; axis < comm->dimensions; axis++)
        coordinates[axis] = coordinate_of(comm, rank, axis);
}

static bool expect_grid_rank(struct call *call, const struct membership *comm)
{
    struct list coordinates = call_list(call, F_COORDS);
    int64_t rank = 0;
    for (int64_t axis = 0; axis < coordinates.length; axis++) {
        if (wrap(comm->axes[axis], coordinates.items[axis]) < 0)
            return false;
        rank += wrap(comm->axes[axis], coordinates.items[axis]) * step_along(comm, axis);
    }
    call_set(call, F_RANK, rank);
    return coordinates.length == comm->dimensions;
}

static bool expect_of_grid(struct call *call, const struct membership *comm)
{
    int64_t axis = call->values[F_DIRECTION], distance = (int32_t)call->values[F_DISP],
            rank = call->values[F_OF_RANK];
    switch (function_id(call->function)) {
    case FN_Topo_test:
        call_set(call, F_TOPOLOGY, C_CART);
        return true;
    case FN_Cartdim_get:
        call_set(call, F_SIZE, comm->dimensions);
        return true;
    case FN_Cart_rank:
        return expect_grid_rank(call, comm);
    case FN_Cart_shift:
        if (axis < 0 || axis >= comm->dimensions)
            return false;
        call_set(call, F_RANK_SOURCE, neighbour(comm, axis, -distance));
        call_set(call, F_RANK_DEST, neighbour(comm, axis, distance));
        return true;
    case FN_Cart_get:
        call_unset(call, F_GRID_DIMS);
        call_unset(call, F_GRID_PERIODS); /* any value but 0 means periodic */
        for (axis = 0; axis < comm->dimensions; axis++)
            call_append(call, F_GRID_DIMS, comm->axes[axis].length);
        rank = comm->rank;
        /* fall through */
    case FN_Cart_coords:
        set_coordinates(call, comm, rank);
        return call->values[F_MAXDIMS] >= comm->dimensions && rank >= 0 && rank < comm->size;
    default:
        return false;
    }
}

static bool has_sound_grid(const struct membership *comm)
{
    int64_t cells = 1;
    for (int64_t axis = 0; axis < comm->dimensions && cells > 0 && cells <= comm->size; axis++)
        cells *= MAX(0, MIN(comm->axes[axis].length, INT32_MAX));
    return comm->dimensions && cells == comm->size;
}

static bool expect_of_comm(const struct matcher *matcher, struct call *call, const struct membership *comm)
{
    enum function_id id = function_id(call->function);
    const struct rank_group *one = trace_comm(matcher->trace, call->values[F_COMM]);
    const struct rank_group *other = trace_comm(matcher->trace, call->values[F_OTHER_COMM]);
    if (id == FN_Comm_rank) {
        call_set(call, F_RANK, comm->rank);
    } else if (id == FN_Comm_size) {
        call_set(call, F_SIZE, comm->size);
    } else if (id == FN_Comm_compare && one && other) {
        int64_t groups = compare_groups(one, other);
        call_set(call, F_COMPARISON,
                 groups == C_IDENT && call->values[F_COMM] != call->values[F_OTHER_COMM] ? C_CONGRUENT
                                                                                         : groups);
    } else {
        return has_sound_grid(comm) && expect_of_grid(call, comm);
    }
    return true;
}

/* Where a constructor sets the bounds, the library has no say in them. */
static bool expect_bounds(struct call *call, const type_table *types)
{
    if (!call->values[F_SIZES] && function_position(call->function, F_NEW_EXTENT) < 0)
        return false;
    struct datatype *type = datatype_of_call(call, types);
    bool known = type && type->size;
    if (known) {
        call_set(call, F_NEW_LB, type->lb);
        call_set(call, F_NEW_EXTENT, type->extent);
    }
    datatype_release(type);
    return known;
}

bool planner_expect_results(struct matcher *matcher, struct call *call)
{
    const struct rank_state *state = &matcher->ranks[call->rank];
    enum function_id id = function_id(call->function);
    if (call->function->family == FAMILY_NEW_TYPE)
        return expect_bounds(call, &state->types);
    if (call->function->family != FAMILY_QUERY)
        return false;
    if (id == FN_Type_size || id == FN_Type_size_c || id == FN_Type_size_x) {
        const struct datatype *type = type_table_get(&state->types, call->values[F_DATATYPE]);
        call_set(call, F_BYTES, type ? type->size : 0);
        return type && (type->size <= INT32_MAX || id != FN_Type_size);
    }
    const struct rank_group *group = groups_get(state, call->values[F_GROUP]);
    const struct membership *comm = matcher_membership(matcher, call->rank, call->values[F_COMM]);
    return group ? expect_of_group(call, group, groups_get(state, call->values[F_OTHER_GROUP]))
                 : comm && expect_of_comm(matcher, call, comm);
}
