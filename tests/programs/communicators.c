/* Groups, communicators and Cartesian topologies, with traffic on each that is made. On 5 or more ranks. */
#include "common.h"

static void use_and_free(MPI_Comm comm)
{
    if (comm == MPI_COMM_NULL)
        return;
    int own, members, all[64], got;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &members);
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, comm);
    MPI_Sendrecv(&rank, 1, MPI_INT, (own + 1) % members, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm,
                 MPI_STATUS_IGNORE);
    require(got == all[(own + members - 1) % members], "neighbour");
    MPI_Comm_free(&comm);
}

static void use_group(MPI_Group group)
{
    int own, members;
    MPI_Comm comm;
    MPI_Group_rank(group, &own);
    MPI_Group_size(group, &members);
    MPI_Comm_create(WORLD, group, &comm);
    use_and_free(comm);
    for (int again = 0; own != MPI_UNDEFINED && again < 2; again++) {
        MPI_Comm_create_group(WORLD, group, 7, &comm);
        use_and_free(comm);
    }
    if (members)
        MPI_Group_free(&group);
}

static void groups(void)
{
    MPI_Group world, again, made[8];
    int comparison, translated[3];
    MPI_Comm_group(WORLD, &world);
    MPI_Comm_group(WORLD, &again);
    MPI_Group_incl(world, 3, (int[]){3, 0, 2}, &made[0]);
    MPI_Group_excl(again, 1, (int[]){2}, &made[1]);
    MPI_Group_free(&again);
    MPI_Group_range_incl(world, 1, (int[][3]){{size - 1, 0, -2}}, &made[2]);
    MPI_Group_range_excl(world, 2, (int[][3]){{0, 0, 1}, {2, 4, 2}}, &made[3]);
    MPI_Group_union(made[0], made[3], &made[4]);
    MPI_Group_intersection(made[0], made[1], &made[5]);
    MPI_Group_difference(made[1], made[0], &made[6]);
    MPI_Group_difference(made[0], world, &made[7]);
    MPI_Group_compare(made[0], world, &comparison);
    MPI_Group_translate_ranks(world, 3, (int[]){1, 2, MPI_PROC_NULL}, made[0], translated);
    for (int i = 0; i < COUNT_OF(made); i++)
        use_group(made[i]);
    MPI_Group_free(&world);
}

static int free_companion(MPI_Comm comm, int key, void *companion, void *state)
{
    (void)comm, (void)key, (void)state;
    use_and_free(*(MPI_Comm *)companion);
    return MPI_SUCCESS;
}

static void communicators(void)
{
    MPI_Comm comm, half, companion;
    MPI_Request request;
    int answer, key;
    MPI_Comm_split(WORLD, rank ? rank % 2 : MPI_UNDEFINED, -rank, &half);
    if (rank) {
        MPI_Comm_idup(half, &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_compare(half, comm, &answer);
        use_and_free(comm);
    }
    use_and_free(half);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
    use_and_free(comm);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    use_and_free(comm);
    MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &comm);
    MPI_Comm_set_name(comm, "a copy");
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_test_inter(comm, &answer);
    MPI_Comm_disconnect(&comm);
    /* Libraries keep a communicator of their own in an attribute, and free it from the callback. */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_companion, &key, NULL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_dup(comm, &companion);
    MPI_Comm_set_attr(comm, key, &companion);
    use_and_free(comm);
}

static void topologies(void)
{
    int dims[2] = {0, 0}, periods[2] = {1, 0}, coords[2], answer, from, to, got;
    MPI_Comm grid, row, copy;
    MPI_Dims_create(4, 2, dims);
    MPI_Cart_map(WORLD, 2, dims, periods, &answer);
    MPI_Cart_create(WORLD, 2, dims, periods, 1, &grid);
    if (grid == MPI_COMM_NULL)
        return;
    MPI_Comm_dup(grid, &copy);
    MPI_Topo_test(copy, &answer);
    MPI_Cartdim_get(copy, &answer);
    MPI_Cart_get(copy, 2, dims, periods, coords);
    MPI_Cart_rank(copy, coords, &answer);
    MPI_Cart_coords(copy, 3, 2, coords);
    MPI_Cart_shift(copy, 1, 1, &from, &to);
    MPI_Sendrecv(&rank, 1, MPI_INT, to, 0, &got, 1, MPI_INT, from, 0, copy, MPI_STATUS_IGNORE);
    MPI_Cart_sub(copy, (int[]){0, 1}, &row);
    MPI_Cart_rank(row, (int[]){1}, &answer);
    use_and_free(row);
    use_and_free(copy);
    use_and_free(grid);
}

int main(void)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Query_thread(&level);
    learn_ring();
    groups();
    communicators();
    topologies();
    return MPI_Finalize();
}
