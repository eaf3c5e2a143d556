#include <stdlib.h>

#include "format/support/hash.h"
#include "recorder/library.h"
#include "recorder/session.h"

static void add_member(struct object *comm, int64_t member)
{
    int64_t *run = comm->comm.members.count ? &comm->comm.members.items[comm->comm.members.count - 3] : NULL;
    if (run && run[1] == 1)
        run[2] = member - run[0];
    if (run && member == run[0] + run[1] * run[2]) {
        run[1]++;
        return;
    }
    *array_push(&comm->comm.members) = member;
    *array_push(&comm->comm.members) = 1;
    *array_push(&comm->comm.members) = 0;
}

void comms_start(int rank, int size)
{
    struct object *world = object_find(KIND_COMM, abi.predefined[H_COMM_WORLD]);
    struct object *self = object_find(KIND_COMM, abi.predefined[H_COMM_SELF]);
    world->comm.rank = rank;
    world->comm.size = size;
    for (int i = 0; i < size; i++)
        add_member(world, i);
    self->comm.size = 1;
    self->comm.identity = hash_words(rank);
    add_member(self, rank);
}

static void ask_for_members(struct object *comm)
{
    word group = 0, world = 0;
    ASK(Comm_rank, comm->handle, (word)&comm->comm.rank);
    ASK(Comm_size, comm->handle, (word)&comm->comm.size);
    int size = comm->comm.size;
    int *ranks = NEW_ARRAY(int, 2 * (size_t)size), *members = ranks + size;
    for (int i = 0; i < size; i++)
        ranks[i] = i;
    ASK(Comm_group, comm->handle, (word)&group);
    ASK(Comm_group, abi.predefined[H_COMM_WORLD], (word)&world);
    ASK(Group_translate_ranks, abi_load((word)&group, abi.handle_size), (word)size, (word)ranks,
        abi_load((word)&world, abi.handle_size), (word)members);
    ASK(Group_free, (word)&group);
    ASK(Group_free, (word)&world);
    for (int i = 0; i < size; i++)
        add_member(comm, members[i]);
    free(ranks);
}

/* MPI_Comm_create_group is not called by all of the parent, so it cannot be counted among its collectives. */
static int64_t count_creation(uint64_t key)
{
    static struct map creations;
    int64_t count = map_get_index(&creations, key) + 1;
    map_put_index(&creations, key, (size_t)count);
    return count;
}

static int64_t dimensions_made(const struct call *call, const struct object *parent)
{
    if (call->function->forms & FORM_DUPLICATE)
        return parent->comm.dimensions;
    int64_t dimensions = call_list(call, F_DIMS).length;
    struct list remain = call_list(call, F_REMAIN_DIMS);
    for (int64_t i = 0; i < remain.length; i++)
        dimensions += remain.items[i] != 0;
    return dimensions;
}

/* Every member works out the same identity without a word to the others. */
void comm_learn(struct object *comm, const struct frame *making)
{
    const struct object *parent = making->comm;
    const struct call *call = &making->call;
    comm->comm.members.count = 0;
    comm->comm.collectives = 0;
    comm->comm.dimensions = dimensions_made(call, parent);
    /* The result of MPI_Comm_idup may not be asked anything yet. */
    if (call->function->forms & FORM_DUPLICATE) {
        comm->comm.rank = parent->comm.rank;
        comm->comm.size = parent->comm.size;
        array_each (item, &parent->comm.members)
            *array_push(&comm->comm.members) = *item;
    } else {
        ask_for_members(comm);
    }
    int64_t members =
        (int64_t)hash_bytes(comm->comm.members.items, comm->comm.members.count * sizeof(int64_t));
    int64_t turn = parent->comm.collectives;
    if (call->function->family == FAMILY_NEW_COMM_OF_GROUP)
        turn = (int64_t)hash_words(
            call->values[F_TAG],
            count_creation(hash_words((int64_t)parent->comm.identity, members, call->values[F_TAG])));
    comm->comm.identity = hash_words((int64_t)parent->comm.identity, members, turn);
}

void comm_write_definition(const struct object *comm, int64_t parent, struct journal_writer *journal)
{
    struct call definition = {0};
    call_set(&definition, F_ID, comm->id);
    call_set(&definition, F_IDENTITY, (int64_t)comm->comm.identity);
    call_set(&definition, F_COMM, parent);
    array_each (item, &comm->comm.members)
        call_append(&definition, F_WORDS, *item);
    session_define(journal, RECORD_COMM, &definition);
    call_release(&definition);
}
