/* Every datatype constructor, MPI_BOTTOM and packing. Each type is received as itself and as plain ints. */
#include "common.h"

enum { ROOM = 8192, MIDDLE = ROOM / 2 };
static int out[ROOM], in[ROOM], packed[ROOM];

static void exchange(MPI_Datatype type, int receivable)
{
    int bytes, room, position = 0;
    MPI_Aint lb, extent;
    MPI_Count wide[2];
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    MPI_Type_size_x(type, wide);
    MPI_Type_get_extent(type, &lb, &extent);
    MPI_Type_get_extent_x(type, &wide[0], &wide[1]);
    MPI_Type_get_true_extent(type, &lb, &extent);
    MPI_Type_get_true_extent_x(type, &wide[0], &wide[1]);
    MPI_Sendrecv(out + MIDDLE, 3, type, right, 0, in, ROOM, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Pack_size(2, type, WORLD, &room);
    MPI_Pack(out, 1, MPI_INT, packed, sizeof packed, &position, WORLD);
    MPI_Pack(out + MIDDLE, 2, type, packed, sizeof packed, &position, WORLD);
    MPI_Sendrecv_replace(packed, position, MPI_PACKED, right, 1, left, 1, WORLD, MPI_STATUS_IGNORE);
    if (receivable) {
        position = sizeof(int);
        MPI_Unpack(packed, sizeof packed, &position, in + MIDDLE, 2, type, WORLD);
        /* The message ends inside an item. */
        MPI_Sendrecv(out, bytes / 4 * 2 + 1, MPI_INT, right, 2, in + MIDDLE, 3, type, left, 2, WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Allgather(out, bytes / 4, MPI_INT, in + MIDDLE, 1, type, WORLD);
    }
    MPI_Type_free(&type);
}

static void constructors(void)
{
    MPI_Datatype made[12], inner, repeating;
    int lengths[] = {2, 0, 3}, places[] = {9, 5, -4};
    MPI_Aint bytes[] = {36, 20, -16};
    MPI_Type_vector(2, 1, 2, MPI_INT, &inner);
    MPI_Type_set_name(inner, "every other");
    MPI_Type_contiguous(3, inner, &made[0]);
    MPI_Type_vector(3, 2, -5, inner, &made[1]);
    MPI_Type_create_hvector(3, 2, 44, MPI_INT, &made[2]);
    MPI_Type_indexed(3, lengths, places, inner, &made[3]);
    MPI_Type_create_hindexed(3, lengths, bytes, MPI_INT, &made[4]);
    MPI_Type_create_indexed_block(3, 2, places, MPI_INT, &made[5]);
    MPI_Type_create_hindexed_block(3, 2, bytes, MPI_INT, &made[6]);
    MPI_Type_create_struct(3, lengths, bytes, (MPI_Datatype[]){inner, MPI_DOUBLE, MPI_INT}, &made[7]);
    MPI_Type_create_subarray(3, (int[]){4, 5, 6}, (int[]){2, 3, 2}, (int[]){1, 2, 3}, MPI_ORDER_FORTRAN,
                             MPI_INT, &made[8]);
    MPI_Type_create_darray(6, 4, 2, (int[]){7, 11}, (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC},
                           (int[]){MPI_DISTRIBUTE_DFLT_DARG, 2}, (int[]){2, 3}, MPI_ORDER_C, MPI_INT,
                           &made[9]);
    MPI_Type_create_resized(inner, -8, 40, &made[10]);
    MPI_Type_dup(made[10], &made[11]);
    /* The application frees what MPI_Type_get_contents gives it, and goes on using the original. */
    MPI_Datatype member;
    MPI_Type_get_contents(made[0], 1, 0, 1, lengths, bytes, &member);
    MPI_Type_free(&member);
    exchange(inner, 1);
    for (int i = 0; i < COUNT_OF(made); i++)
        exchange(made[i], 1);
    MPI_Type_vector(3, 2, 0, MPI_INT, &repeating);
    exchange(repeating, 0);
}

/* One message from the stack, the heap and the program's data. */
static void absolute_addresses(void)
{
    static long double on_file[2][3];
    double on_stack[2][5] = {{0}};
    char *on_heap = calloc(2, 7);
    MPI_Datatype types[2];
    for (int i = 0; i < 2; i++) {
        MPI_Aint places[3];
        MPI_Get_address(on_stack[i], &places[0]);
        MPI_Get_address(on_heap + (size_t)7 * (size_t)i, &places[1]);
        MPI_Get_address(on_file[i], &places[2]);
        MPI_Type_create_struct(3, (int[]){5, 7, 3}, places,
                               (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR, MPI_LONG_DOUBLE}, &types[i]);
        MPI_Type_commit(&types[i]);
    }
    MPI_Sendrecv(MPI_BOTTOM, 1, types[0], right, 3, MPI_BOTTOM, 1, types[1], left, 3, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Bcast(MPI_BOTTOM, 1, types[0], 1, WORLD);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
    free(on_heap);
}

/* Rows and columns of one grid are in flight together: their spans cross, and the sends share corners. */
static void halo(void)
{
    enum { SIDE = 40 };
    static double grid[SIDE][SIDE];
    MPI_Datatype column;
    MPI_Request requests[8];
    MPI_Type_vector(SIDE - 2, 1, SIDE, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    for (int step = 0; step < 3; step++) {
        for (int side = 0; side < 2; side++) {
            int peer = side ? right : left, ghost = side ? SIDE - 1 : 0, edge = side ? SIDE - 2 : 1;
            MPI_Request *four = &requests[side ? 4 : 0];
            MPI_Irecv(&grid[ghost][1], SIDE - 2, MPI_DOUBLE, peer, 10 + side, WORLD, &four[0]);
            MPI_Irecv(&grid[1][ghost], 1, column, peer, 12 + side, WORLD, &four[1]);
            MPI_Isend(&grid[edge][1], SIDE - 2, MPI_DOUBLE, peer, 11 - side, WORLD, &four[2]);
            MPI_Isend(&grid[1][edge], 1, column, peer, 13 - side, WORLD, &four[3]);
        }
        MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Type_free(&column);
}

/* The libraries give this type different extents. */
static void padded(void)
{
    MPI_Datatype odd, sized;
    MPI_Type_create_hvector(2, 1, 9, MPI_DOUBLE, &odd);
    MPI_Type_commit(&odd);
    MPI_Sendrecv(out, 4, odd, right, 4, in, 4, odd, left, 4, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&odd);
    MPI_Sendrecv(out, 4, MPI_SHORT_INT, right, 5, in, 4, MPI_SHORT_INT, left, 5, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 4, &sized);
    MPI_Allreduce(out, in, 4, sized, MPI_SUM, WORLD);
    MPI_Type_create_f90_real(12, MPI_UNDEFINED, &sized);
    MPI_Bcast(out, 4, sized, 0, WORLD);
}

int main(void)
{
    start();
    for (int i = 0; i < ROOM; i++)
        out[i] = i + ROOM * rank;
    constructors();
    absolute_addresses();
    halo();
    padded();
    return MPI_Finalize();
}
