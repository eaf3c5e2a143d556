/* Builds seeded random datatype trees in the MPI library and in our engine, and compares the two. Arguments:
 * the seed, and how many trees. */
#include <inttypes.h>
#include <mpi.h>
#include <stdlib.h>

#include "format/datatype/datatype.h"
#include "format/describe.h"
#include "format/support/hash.h"

enum { MOST = 3, DEEPEST = 4, LARGEST_SPAN = 1 << 22 };

struct type {
    MPI_Datatype theirs;
    int64_t ours;
};

static uint64_t seed, draws;
static type_table types;
static ARRAY(MPI_Datatype) made;
static FILE *history;
static char *history_text;
static size_t history_size;
static int64_t bounds_compared;

static int pick(int least, int most)
{
    draws++;
    return least + (int)(hash_words((int64_t)seed, (int64_t)draws) % (uint64_t)(most - least + 1));
}

static _Noreturn void differs(const char *what)
{
    fflush(history);
    fprintf(stderr, "seed %" PRIu64 ": %s differs for\n%s", seed, what, history_text);
    exit(1);
}

static void require(bool condition, const char *what)
{
    if (!condition)
        differs(what);
}

static void set_ints(struct call *call, enum field_id id, const int *values, int count)
{
    for (int i = 0; i < count; i++)
        call_append(call, id, values[i]);
}

static struct type make_type(int depth);

static MPI_Datatype make_regular(struct call *call, MPI_Datatype old, int variant)
{
    /* Open MPI 4 takes a stride of -1 byte for "contiguous". */
    int count = pick(1, MOST), length = pick(1, MOST), stride = pick(-4, 6), bytes = 2 * pick(-40, 40);
    MPI_Aint lb, extent;
    MPI_Datatype new;
    MPI_Type_get_extent(old, &lb, &extent);
    stride = stride * extent == -1 ? -2 : stride;
    call->function =
        &function_table[(enum function_id[]){FN_Type_contiguous, FN_Type_vector, FN_Type_create_hvector,
                                             FN_Type_create_resized, FN_Type_dup}[variant]];
    call_set(call, F_COUNT, count);
    call_set(call, F_BLOCKLENGTH, length);
    call_set(call, F_STRIDE, stride);
    call_set(call, F_BYTE_STRIDE, bytes);
    call_set(call, F_NEW_LB, stride);
    call_set(call, F_NEW_EXTENT, abs(bytes) + 1);
    if (variant == 0)
        MPI_Type_contiguous(count, old, &new);
    else if (variant == 1)
        MPI_Type_vector(count, length, stride, old, &new);
    else if (variant == 2)
        MPI_Type_create_hvector(count, length, bytes, old, &new);
    else if (variant == 3)
        MPI_Type_create_resized(old, stride, abs(bytes) + 1, &new);
    else
        MPI_Type_dup(old, &new);
    return new;
}

static MPI_Datatype make_listed(struct call *call, MPI_Datatype old, int variant, int depth)
{
    int count = pick(1, MOST), lengths[MOST], places[MOST];
    MPI_Aint bytes[MOST];
    MPI_Datatype members[MOST], new;
    call->function = &function_table[(enum function_id[]){
        FN_Type_indexed, FN_Type_create_hindexed, FN_Type_create_indexed_block, FN_Type_create_hindexed_block,
        FN_Type_create_struct}[variant]];
    for (int i = 0; i < count; i++) {
        lengths[i] = pick(i ? 0 : 1, MOST);
        places[i] = pick(-6, 9);
        call_append(call, F_BYTE_DISPLACEMENTS, bytes[i] = pick(-100, 200));
    }
    for (int i = 0; variant == 4 && i < count; i++) {
        struct type member = make_type(depth + 1);
        members[i] = member.theirs;
        call_append(call, F_TYPES, member.ours);
    }
    call_set(call, F_COUNT, count);
    call_set(call, F_BLOCKLENGTH, lengths[0]);
    set_ints(call, F_BLOCKLENGTHS, lengths, count);
    set_ints(call, F_DISPLACEMENTS, places, count);
    if (variant == 0)
        MPI_Type_indexed(count, lengths, places, old, &new);
    else if (variant == 1)
        MPI_Type_create_hindexed(count, lengths, bytes, old, &new);
    else if (variant == 2)
        MPI_Type_create_indexed_block(count, lengths[0], places, old, &new);
    else if (variant == 3)
        MPI_Type_create_hindexed_block(count, lengths[0], bytes, old, &new);
    else
        MPI_Type_create_struct(count, lengths, bytes, members, &new);
    return new;
}

static MPI_Datatype make_array(struct call *call, MPI_Datatype old, bool distributed)
{
    int dimensions = pick(1, MOST), c_order = pick(0, 1), processes = 1;
    int sizes[MOST], subsizes[MOST], starts[MOST], distributions[MOST], arguments[MOST], grid[MOST];
    for (int i = 0; i < dimensions; i++) {
        int kind = pick(0, 2);
        grid[i] = kind == 2 ? 1 : pick(1, 3);
        /* Every rank gets a share: libraries disagree on the bounds of an empty one. */
        int block = pick(1, 3), by_default = pick(0, 1);
        sizes[i] =
            kind == 0 ? block * grid[i] - pick(0, MIN(block, grid[i]) - 1) : block * grid[i] + pick(0, 5);
        subsizes[i] = pick(1, sizes[i]);
        starts[i] = pick(0, sizes[i] - subsizes[i]);
        distributions[i] = (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE}[kind];
        arguments[i] = by_default || kind == 2 ? MPI_DISTRIBUTE_DFLT_DARG : block;
        call_append(call, F_DISTRIBS,
                    (int[]){C_DISTRIBUTE_BLOCK, C_DISTRIBUTE_CYCLIC, C_DISTRIBUTE_NONE}[kind]);
        call_append(call, F_DARGS, by_default || kind == 2 ? C_DISTRIBUTE_DFLT_DARG : block);
        processes *= grid[i];
    }
    int rank = pick(0, processes - 1), order = c_order ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    call->function = &function_table[distributed ? FN_Type_create_darray : FN_Type_create_subarray];
    call_set(call, F_NDIMS, dimensions);
    call_set(call, F_ORDER, c_order ? C_ORDER_C : C_ORDER_FORTRAN);
    call_set(call, F_OF_SIZE, processes);
    call_set(call, F_OF_RANK, rank);
    set_ints(call, F_SIZES, sizes, dimensions);
    set_ints(call, F_SUBSIZES, subsizes, dimensions);
    set_ints(call, F_STARTS, starts, dimensions);
    set_ints(call, F_DIMS, grid, dimensions);
    MPI_Datatype new;
    if (distributed)
        MPI_Type_create_darray(processes, rank, dimensions, sizes, distributions, arguments, grid, order, old,
                               &new);
    else
        MPI_Type_create_subarray(dimensions, sizes, subsizes, starts, order, old, &new);
    return new;
}

/* As in the recorder, the library's word on the bounds is taken. Where no padding can come in, ours must
 * agree. */
static struct type adopt(const struct call *call, MPI_Datatype theirs)
{
    MPI_Aint lb, extent;
    struct type type = {*array_push(&made) = theirs, H_FIRST_MADE + (int64_t)types.count};
    struct datatype *ours = datatype_of_call(call, &types);
    MPI_Type_get_extent(theirs, &lb, &extent);
    describe_call(history, call);
    fprintf(history, " is type%zu, with bounds %ld, %ld\n", types.count + 1, (long)lb, (long)extent);
    if (!ours)
        differs("validity");
    bool is_aligned =
        function_position(call->function, F_BYTE_DISPLACEMENTS) < 0 && ours->extent % ours->alignment == 0;
    /* Libraries also disagree on whether a resized member sets the bounds of a whole struct. */
    bool may_pad = call->values[F_TYPES] || (!ours->resized && ours->alignment > 1 && !is_aligned);
    require(may_pad || (ours->lb == lb && ours->extent == extent), "the extent");
    bounds_compared += !may_pad;
    type_table_put(&types, type.ours, datatype_adopt_bounds(ours, lb, extent));
    return type;
}

static struct type make_type(int depth)
{
    const struct type leaves[] = {
        {MPI_CHAR, H_CHAR},     {MPI_SHORT, H_SHORT},         {MPI_INT, H_INT},
        {MPI_DOUBLE, H_DOUBLE}, {MPI_SHORT_INT, H_SHORT_INT}, {MPI_DOUBLE_INT, H_DOUBLE_INT}};
    if (depth == DEEPEST || (depth && pick(0, 3) == 0))
        return leaves[pick(0, LENGTH_OF(leaves) - 1)];
    int variant = pick(0, 11);
    struct type old = make_type(variant >= 10 ? MAX(depth + 1, DEEPEST - 1) : depth + 1);
    struct call call = {0};
    call_set(&call, F_OLDTYPE, old.ours);
    MPI_Datatype theirs = variant < 5    ? make_regular(&call, old.theirs, variant)
                          : variant < 10 ? make_listed(&call, old.theirs, variant - 5, depth)
                                         : make_array(&call, old.theirs, variant == 11);
    struct type type = adopt(&call, theirs);
    call_release(&call);
    return type;
}

/* False if the type is too large to try. */
static bool compare(struct type type)
{
    struct block block = {0, pick(1, MOST), type_table_get(&types, type.ours)};
    struct span span = block_span(block);
    int size, position = 0, bytes = (int)block_bytes(block);
    if (span.high - span.low > LARGEST_SPAN || block_bytes(block) > LARGEST_SPAN)
        return false;
    MPI_Type_commit(&type.theirs);
    MPI_Type_size(type.theirs, &size);
    require(size == block.type->size, "the size");

    size_t room = (size_t)(span.high - span.low);
    uint8_t *memory = NEW_ARRAY(uint8_t, room), *theirs = NEW_ARRAY(uint8_t, bytes),
            *ours = NEW_ARRAY(uint8_t, bytes);
    for (size_t i = 0; i < room; i++)
        memory[i] = (uint8_t)((i + draws) * 2654435761U >> 13);
    block.address = (int64_t)memory - span.low;
    MPI_Pack((void *)block.address, (int)block.count, type.theirs, theirs, bytes, &position, MPI_COMM_SELF);
    for (int offset = 0, piece; offset < bytes; offset += piece)
        block_gather(block, offset, piece = pick(1, 1 + bytes / 3), ours + offset);
    require(position == bytes && memcmp(ours, theirs, (size_t)bytes) == 0, "packing");
    int part = pick(0, bytes);
    require(block_hash(block, part) == hash_bytes(theirs, (size_t)part), "the hash");

    /* Where the type overlaps itself, these bytes agree, so the order of writing does not matter. */
    uint8_t *unpacked = NEW_ARRAY(uint8_t, room);
    memset(memory, position = 0, room);
    MPI_Unpack(theirs, bytes, &position, unpacked - span.low, (int)block.count, type.theirs, MPI_COMM_SELF);
    block_scatter(block, 0, bytes, theirs);
    require(memcmp(memory, unpacked, room) == 0, "unpacking");
    free(memory);
    free(theirs);
    free(ours);
    free(unpacked);
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long trees = strtol(argv[2], NULL, 10);
    seed = strtoull(argv[1], NULL, 10);
    MPI_Init(NULL, NULL);
    for (long compared = 0; compared < trees;) {
        history = open_memstream(&history_text, &history_size);
        compared += compare(make_type(0));
        array_each (type, &made)
            MPI_Type_free(type);
        made.count = 0;
        type_table_release(&types);
        fclose(history);
        free(history_text);
    }
    printf("%ld trees agree, and so do the bounds of %" PRId64 " of their nodes\n", trees, bounds_compared);
    return MPI_Finalize();
}
