#include <pthread.h>

#include "work.h"

static int count_between(struct dice dice, int side, int source, int destination)
{
    struct dice pair = dice_for(dice, source + MOST_RANKS * side, destination);
    return roll_count(&pair);
}

static void begin_send(struct dice *dice, struct ints data, int count, int peer, int tag, MPI_Comm comm,
                       MPI_Request *request)
{
    int mode = roll(dice, 4);
    if (mode == 0)
        C(Isend)(data.memory, count, data.type, peer, tag, comm, request);
    else if (mode == 1)
        C(Issend)(data.memory, count, data.type, peer, tag, comm, request);
    else if (mode == 2)
        C(Ibsend)(data.memory, count, data.type, peer, tag, comm, request);
    else if (C(Send_init)(data.memory, count, data.type, peer, tag, comm, request) == MPI_SUCCESS)
        MPI_Start(request);
}

/* Returns the sender. */
static int receive_any(struct dice *dice, struct ints room, int capacity, int tag, MPI_Comm comm)
{
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    int way = roll(dice, 4), found = 0;
    if (way == 0) {
        C(Recv)(room.memory, capacity, room.type, MPI_ANY_SOURCE, tag, comm, &status);
    } else if (way == 1) {
        MPI_Mprobe(MPI_ANY_SOURCE, tag, comm, &message, &status);
        MPI_Get_count(&status, MPI_INT, &capacity);
        C(Mrecv)(room.memory, capacity, room.type, &message, &status);
    } else {
        while (!found)
            MPI_Iprobe(MPI_ANY_SOURCE, tag, comm, &found, &status);
        C(Irecv)(room.memory, capacity, room.type, status.MPI_SOURCE, tag, comm, &request);
        complete(dice, 1, &request);
    }
    return status.MPI_SOURCE;
}

void exchange_messages(MPI_Comm comm, struct dice dice)
{
    enum { CAPACITY = 40000, BUFFER_BYTES = MOST_RANKS * (CAPACITY * sizeof(int) + MPI_BSEND_OVERHEAD) };
    if (comm == MPI_COMM_NULL)
        return;
    struct place at = place_in(comm);
    int tag = roll(&dice, 800);
    struct dice own = dice_for(dice, at.rank, 99);
    struct ints data[MOST_RANKS], room = ints_new(&own, CAPACITY);
    MPI_Request requests[MOST_RANKS];
    void *buffer = malloc(BUFFER_BYTES);
    count_type bytes = BUFFER_BYTES;
    C(Buffer_attach)(buffer, bytes);
    for (int peer = 0; peer < at.peers; peer++) {
        int count = count_between(dice, at.side, at.rank, peer);
        ints_fill(data[peer] = ints_new(&own, count), 0, count, at.rank);
        begin_send(&own, data[peer], count, peer, tag, comm, &requests[peer]);
    }
    for (int i = 0; i < at.peers; i++) {
        int source = receive_any(&own, room, CAPACITY, tag, comm);
        ints_expect(room, 0, count_between(dice, at.is_inter && !at.side, source, at.rank), source,
                    "message");
    }
    complete(&own, at.peers, requests);
    C(Buffer_detach)(&buffer, &bytes);
    for (int peer = 0; peer < at.peers; peer++) {
        if (requests[peer] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[peer]);
        ints_free(&data[peer]);
    }
    ints_free(&room);
    free(buffer);
    MPI_Barrier(comm); /* so that no wildcard takes a later message */
}

#if HAS_MPI_4
static void make_ready(struct dice *dice, struct ints data, int partitions, int each, int key,
                       MPI_Request request)
{
    int way = roll(dice, 3), listed[MOST_RANKS];
    for (int i = partitions - 1; i >= 0; i--) {
        for (int j = 0; j < each; j++)
            *int_at(data, (long)i * each + j) = key * 101 + i * each + j;
        listed[i] = partitions - 1 - i;
        if (way == 0)
            MPI_Pready(i, request);
    }
    if (way == 1)
        MPI_Pready_range(0, partitions - 1, request);
    else if (way == 2)
        MPI_Pready_list(partitions, listed, request);
}

void exchange_partitions(MPI_Comm comm, struct dice dice)
{
    if (comm == MPI_COMM_NULL)
        return;
    struct place at = place_in(comm);
    int partitions = 1 + roll(&dice, MOST_RANKS), each = 1 + roll_count(&dice) / 8, tag = roll(&dice, 800);
    int source = (at.rank + at.size - 1) % at.size, count = partitions * each;
    struct ints data = {calloc((size_t)count, sizeof(int)), 1, MPI_INT},
                room = {calloc((size_t)count, sizeof(int)), 1, MPI_INT};
    MPI_Request requests[2];
    MPI_Psend_init(data.memory, partitions, each, data.type, (at.rank + 1) % at.size, tag, comm,
                   MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(room.memory, partitions, each, room.type, source, tag, comm, MPI_INFO_NULL, &requests[1]);
    for (int round = 1 + roll(&dice, 3); round > 0; round--) {
        MPI_Startall(2, requests);
        make_ready(&dice, data, partitions, each, at.rank + round, requests[0]);
        for (int arrived = roll(&dice, 2); !arrived;)
            MPI_Parrived(requests[1], partitions - 1, &arrived);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        ints_expect(room, 0, count, source + round, "partitions");
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    ints_free(&data);
    ints_free(&room);
}
#else
void exchange_partitions(MPI_Comm comm, struct dice dice)
{
    exchange_messages(comm, dice);
}
#endif

enum { MOST_THREADS = 4, MESSAGES = 6 };

struct task {
    MPI_Comm shared, own;
    struct dice dice;
    int tag;
};

/* The threads race for one channel, so a message says itself what it should hold. */
static void *send_to_next(void *context)
{
    struct task *task = context;
    struct place at = place_in(task->shared);
    for (int i = 0; i < MESSAGES; i++) {
        int count = roll_count(&task->dice);
        struct ints data = ints_new(&task->dice, count);
        ints_fill(data, 0, count, count);
        C(Send)(data.memory, count, data.type, (at.rank + 1) % at.size, task->tag, task->shared);
        ints_free(&data);
    }
    return NULL;
}

static void *receive_and_sum(void *context)
{
    struct task *task = context;
    struct dice for_all = task->dice;
    for (int i = 0, count; i < MESSAGES; i++) {
        MPI_Message message;
        MPI_Status status;
        MPI_Mprobe(MPI_ANY_SOURCE, task->tag, task->shared, &message, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        struct ints room = ints_new(&task->dice, count);
        C(Mrecv)(room.memory, count, room.type, &message, &status);
        ints_expect(room, 0, count, count, "message between threads");
        ints_free(&room);
    }
    do_collective(task->own, for_all);
    return NULL;
}

void exchange_in_threads(MPI_Comm comm, struct dice dice)
{
    if (comm == MPI_COMM_NULL)
        return;
    int pairs = 1 + roll(&dice, MOST_THREADS / 2), tag = roll(&dice, 800);
    struct task tasks[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    for (int i = 0; i < 2 * pairs; i++) {
        tasks[i] = (struct task){comm, MPI_COMM_NULL, dice_for(dice, i, 0), tag};
        if (i % 2)
            MPI_Comm_dup(comm, &tasks[i].own);
    }
    for (int i = 0; i < 2 * pairs; i++)
        pthread_create(&threads[i], NULL, i % 2 ? receive_and_sum : send_to_next, &tasks[i]);
    for (int i = 0; i < 2 * pairs; i++)
        pthread_join(threads[i], NULL);
    for (int i = 1; i < 2 * pairs; i += 2)
        MPI_Comm_free(&tasks[i].own);
    MPI_Barrier(comm);
}
