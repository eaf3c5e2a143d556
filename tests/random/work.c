#include "work.h"

#include <stdatomic.h>
#include <stdio.h>

static atomic_int wrong;

void begin(MPI_Comm *comms, int count, bool has_threads)
{
    int level;
    MPI_Init_thread(NULL, NULL, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (int i = 0; i < count; i++)
        comms[i] = i ? MPI_COMM_NULL : MPI_COMM_WORLD;
}

int end(MPI_Comm *comms, int count)
{
    while (--count)
        if (comms[count] != MPI_COMM_NULL)
            MPI_Comm_free(&comms[count]);
    end_sessions();
    MPI_Finalize();
    return wrong != 0;
}

struct place place_in(MPI_Comm comm)
{
    struct place place = {0};
    MPI_Comm_rank(comm, &place.rank);
    MPI_Comm_size(comm, &place.size);
    MPI_Comm_test_inter(comm, &place.is_inter);
    place.peers = place.size;
    if (!place.is_inter)
        return place;
    MPI_Group groups[3];
    int leaders[2], first = 0;
    MPI_Comm_remote_size(comm, &place.peers);
    MPI_Comm_group(comm, &groups[0]);
    MPI_Comm_remote_group(comm, &groups[1]);
    MPI_Comm_group(MPI_COMM_WORLD, &groups[2]);
    for (int i = 0; i < 2; i++)
        MPI_Group_translate_ranks(groups[i], 1, &first, groups[2], &leaders[i]);
    for (int i = 0; i < 3; i++)
        MPI_Group_free(&groups[i]);
    place.side = leaders[0] > leaders[1];
    return place;
}

struct ints ints_new(struct dice *dice, int count)
{
    struct ints ints = {.stride = roll(dice, 2) ? 1 : 2 + roll(dice, 2), .type = MPI_INT};
    ints.memory = calloc((size_t)count * (size_t)ints.stride + 1, sizeof(int));
    if (ints.stride > 1) {
        C(Type_create_resized)(MPI_INT, 0, ints.stride * (MPI_Aint)sizeof(int), &ints.type);
        MPI_Type_commit(&ints.type);
    }
    return ints;
}

void ints_free(struct ints *ints)
{
    if (ints->stride > 1)
        MPI_Type_free(&ints->type);
    free(ints->memory);
}

void ints_fill(struct ints ints, long first, int count, int key)
{
    for (int i = 0; i < count; i++)
        *int_at(ints, first + i) = key * 101 + i;
}

void ints_expect(struct ints ints, long first, int count, int key, const char *what)
{
    bool is_right = true;
    for (int i = 0; i < count; i++)
        is_right &= *int_at(ints, first + i) == key * 101 + i;
    expect(is_right, what);
}

void expect(bool condition, const char *what)
{
    if (!condition && !wrong++)
        fprintf(stderr, "WRONG: %s\n", what);
}

int roll_count(struct dice *dice)
{
    int kind = roll(dice, 10);
    return kind == 0 ? 0 : 1 + roll(dice, kind < 7 ? 20 : kind < 9 ? 3000 : 40000);
}

void complete(struct dice *dice, int count, MPI_Request *requests)
{
    MPI_Status *statuses = calloc((size_t)count + 1, sizeof *statuses);
    int *indices = calloc((size_t)count + 1, sizeof *indices), way = roll(dice, 5), done = 0, index = 0;
    if (way == 0)
        MPI_Waitall(count, requests, statuses);
    for (int i = 0; way == 1 && i < count; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    while (way == 2 && !done)
        MPI_Testall(count, requests, &done, statuses);
    while (way == 3 && count && index != MPI_UNDEFINED)
        MPI_Waitany(count, requests, &index, statuses);
    while (way == 4 && count && done != MPI_UNDEFINED)
        MPI_Testsome(count, requests, &done, indices, statuses);
    free(statuses);
    free(indices);
}
