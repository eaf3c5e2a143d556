#include <stdlib.h>

#include "format/support/hash.h"
#include "format/support/text.h"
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
    world->comm.vantage = (struct vantage){rank, size};
    for (int i = 0; i < size; i++)
        add_member(world, i);
    self->comm.vantage.size = 1;
    self->comm.identity = hash_words(rank);
    add_member(self, rank);
}

/* A program that uses only sessions has no MPI_COMM_WORLD. */
static void ask_for_world(word *group)
{
    if (session.has_world) {
        ASK(Comm_group, abi.predefined[H_COMM_WORLD], (word)group);
        return;
    }
    lock_take();
    const struct object *any = object_any(KIND_SESSION);
    word handle = any ? any->handle : abi.null_handles[KIND_SESSION];
    lock_release();
    ASK(Group_from_session_pset, handle, (word)PSET_WORLD, (word)group);
}

/* To be freed. A process of another job has a negative number. */
static int *ask_for_members(word comm, enum function_id question, int size)
{
    word group = 0, world = 0;
    SCOPED int *ranks = NEW_ARRAY(int, size);
    int *members = NEW_ARRAY(int, size + 1);
    for (int i = 0; i < size; i++)
        ranks[i] = i;
    ABI_CALL(library_own(question), comm, (word)&group);
    ask_for_world(&world);
    ASK(Group_translate_ranks, abi_load_handle(&abi, KIND_GROUP, &group), (word)size, (word)ranks,
        abi_load_handle(&abi, KIND_GROUP, &world), (word)members);
    ASK(Group_free, (word)&group);
    ASK(Group_free, (word)&world);
    return members;
}

static int lowest(const int *members, int count)
{
    int least = members[0];
    for (int i = 1; i < count; i++)
        least = MIN(least, members[i]);
    return least;
}

/* Both sides of an intercommunicator list first the one with the lowest member. */
static void learn_members(struct object *comm, word handle)
{
    struct vantage *vantage = &comm->comm.vantage;
    int is_inter = 0;
    ASK(Comm_rank, handle, (word)&vantage->rank);
    ASK(Comm_size, handle, (word)&vantage->size);
    ASK(Comm_test_inter, handle, (word)&is_inter);
    if (is_inter)
        ASK(Comm_remote_size, handle, (word)&vantage->remote_size);
    SCOPED int *local = ask_for_members(handle, FN_Comm_group, vantage->size);
    SCOPED int *remote =
        is_inter ? ask_for_members(handle, FN_Comm_remote_group, vantage->remote_size) : NULL;
    vantage->first = remote && lowest(remote, vantage->remote_size) < lowest(local, vantage->size)
                         ? vantage->remote_size
                         : 0;
    for (int position = 0; position < vantage->size + vantage->remote_size; position++) {
        int rank = position - vantage->first;
        int member = rank >= 0 && rank < vantage->size ? local[rank]
                     : remote                          ? remote[position - vantage_first_peer(vantage)]
                                                       : -1;
        if (member < 0) {
            comm->comm.members.count = 0;
            return;
        }
        add_member(comm, member);
    }
}

static void note_neighbours(struct call *call, word graph)
{
    int in = 0, out = 0, weighted = 0;
    ASK(Dist_graph_neighbors_count, graph, (word)&in, (word)&out, (word)&weighted);
    SCOPED int *peers = NEW_ARRAY(int, 2 * (in + out) + 1);
    int *weights = peers + in + out;
    ASK(Dist_graph_neighbors, graph, (word)in, (word)peers, (word)weights, (word)out, (word)(peers + in),
        (word)(weights + in));
    for (int i = 0; i < in + out; i++)
        call_append(call, i < in ? F_IN_NEIGHBOURS : F_OUT_NEIGHBOURS, peers[i]);
}

void comm_learn(struct object *comm, struct frame *making)
{
    const struct object *parent = making->comm;
    struct call *call = &making->call;
    word handle = frame_new_handle(making, F_NEWCOMM);
    comm->comm.members.count = 0;
    comm->comm.collectives = 0;
    if (!parent && function_position(call->function, F_COMM) >= 0)
        return;
    /* The result of MPI_Comm_idup may not be asked anything yet. */
    if (parent && call->function->forms & FORM_DUPLICATE) {
        comm->comm.vantage = parent->comm.vantage;
        comm->comm.vantage.topology = NULL;
        array_each (item, &parent->comm.members)
            *array_push(&comm->comm.members) = *item;
    } else if (handle != abi.null_handles[KIND_COMM]) {
        learn_members(comm, handle);
        if (function_id(call->function) == FN_Dist_graph_create)
            note_neighbours(call, handle);
    }
}

/* A call that is not made by all of one parent cannot be counted among that parent's collectives. */
static int64_t count_creation(uint64_t key)
{
    static struct map creations;
    int64_t count = map_get_index(&creations, key) + 1;
    map_put_index(&creations, key, (size_t)count);
    return count;
}

static int first_side(const struct vantage *vantage)
{
    return !vantage->remote_size ? 0 : vantage->first ? vantage->first : vantage->size;
}

/* The order of an intercommunicator's members is left out, since libraries get the remote one wrong. */
static int64_t hash_members(const struct object *comm)
{
    const int64_t *runs = comm->comm.members.items;
    int64_t boundary = first_side(&comm->comm.vantage), position = 0;
    if (!boundary)
        return (int64_t)hash_bytes(runs, comm->comm.members.count * sizeof *runs);
    uint64_t sum = 0;
    for (const int64_t *run = runs; run < runs + comm->comm.members.count; run += 3)
        for (int64_t i = 0; i < run[1]; i++, position++)
            sum += hash_words(run[0] + i * run[2], position < boundary);
    return (int64_t)sum;
}

/* Every member works out the same identity without a word to the others. */
void comm_identify(struct object *comm, const struct frame *making)
{
    const struct call *call = &making->call;
    struct vantage *vantage = &comm->comm.vantage;
    bool bridges = call->function->forms & FORM_BRIDGE;
    int64_t parent = making->comm && !bridges ? (int64_t)making->comm->comm.identity : 0;
    int64_t members = hash_members(comm);
    int64_t turn = making->comm ? making->comm->comm.collectives : 0;
    if (bridges || call->function->family == FAMILY_NEW_COMM_OF_GROUP) {
        /* Only the leaders of a bridge need agree on its tag. */
        int64_t tag = bridges ? -1 : call->values[F_TAG] + (int64_t)hash_text(call_text(call, F_STRINGTAG));
        turn = (int64_t)hash_words(tag, count_creation(hash_words(parent, members, tag)));
    }
    comm->comm.identity = hash_words(parent, members, turn);
    vantage->topology = topology_of_call(call, frame_vantage(making)->topology, vantage->rank, vantage->size);
}

void comm_write_definition(const struct object *comm, int64_t parent, struct journal_writer *journal)
{
    struct call definition = {0};
    call_set(&definition, F_ID, comm->id);
    call_set(&definition, F_IDENTITY, (int64_t)comm->comm.identity);
    call_set(&definition, F_COMM, parent);
    call_set(&definition, F_FIRST_SIDE, first_side(&comm->comm.vantage));
    array_each (item, &comm->comm.members)
        call_append(&definition, F_WORDS, *item);
    session_define(journal, RECORD_COMM, &definition);
    call_release(&definition);
}
