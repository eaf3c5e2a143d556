/* long-run STEPS ENDING [CHATTER]: about 100 calls a step on each of an even number of ranks, with
 * communicators and datatypes that come and go. Requests, a window and an unreceived message last from the
 * start. Rank 0 makes CHATTER more calls a step. The endings are clean, deadlock, and case: the main function
 * of one of tests/cases/, compiled with -Dmain=case_main -DMPI_Init=case_init. */
#include "common.h"

enum { BATCH = 44, SIDE = 8, RENEWAL = 50, TAG_EARLY = 30000, TAG_LATE, TAG_PERSISTENT };

__attribute__((weak)) int case_main(int argc, char **argv);

int case_init(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter): as MPI_Init */
{
    (void)argc, (void)argv;
    return MPI_SUCCESS;
}

static MPI_Comm ring = MPI_COMM_NULL, half = MPI_COMM_NULL;
static MPI_Datatype column = MPI_DATATYPE_NULL;
static MPI_Request persistent[2];
static MPI_Win window;

static void renew(long step)
{
    if (step) {
        MPI_Comm_free(&ring);
        MPI_Comm_free(&half);
        MPI_Type_free(&column);
    }
    MPI_Datatype row;
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Comm_split(ring, step / RENEWAL % 2 ? rank % 2 : rank / 2, -rank, &half);
    MPI_Type_contiguous(1 + (int)(step / RENEWAL % 3), MPI_LONG, &row);
    MPI_Type_vector(2, 1, 2, row, &column);
    MPI_Type_free(&row);
    MPI_Type_commit(&column);
}

/* Tags keep changing, and are received in another order than they are sent. */
static void exchange(long step)
{
    static long sent[BATCH][2 * SIDE], received[BATCH][2 * SIDE];
    MPI_Request requests[2 * BATCH];
    int first_tag = (int)(step * BATCH % 20000);
    for (int i = 0; i < BATCH; i++)
        MPI_Irecv(received[i], 1, column, i % 4 ? left : MPI_ANY_SOURCE, first_tag + BATCH - 1 - i, ring,
                  &requests[i]);
    for (int i = 0; i < BATCH; i++) {
        sent[i][0] = step * size + rank + i;
        MPI_Isend(sent[i], 1, column, right, first_tag + i, ring, &requests[BATCH + i]);
    }
    MPI_Startall(2, persistent);
    MPI_Waitall(2 * BATCH, requests, MPI_STATUSES_IGNORE);
    MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE);
    require(received[BATCH - 1][0] == step * size + left, "message");
}

static void take_step(long step, long chatter)
{
    long total;
    if (step % RENEWAL == 0)
        renew(step);
    exchange(step);
    if (step % 8 == 0)
        MPI_Allreduce(&step, &total, 1, MPI_LONG, MPI_SUM, half);
    if (step % 16 == 0) {
        MPI_Put(&step, 1, MPI_LONG, right, 0, 1, MPI_LONG, window);
        MPI_Win_flush(right, window);
    }
    for (long i = 0; rank == 0 && i < chatter; i++)
        MPI_Comm_size(ring, &size);
}

int main(int argc, char **argv)
{
    static long early, late, halos[2], *exposed;
    long steps = strtol(argv[1], NULL, 10), chatter = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    MPI_Request awaited;
    start();
    MPI_Win_allocate(SIDE * sizeof(long), sizeof(long), MPI_INFO_NULL, WORLD, &exposed, &window);
    MPI_Win_lock_all(0, window);
    MPI_Send_init(&halos[0], 1, MPI_LONG, right, TAG_PERSISTENT, WORLD, &persistent[0]);
    MPI_Recv_init(&halos[1], 1, MPI_LONG, left, TAG_PERSISTENT, WORLD, &persistent[1]);
    MPI_Irecv(&late, 1, MPI_LONG, left, TAG_LATE, WORLD, &awaited);
    char room[sizeof early + MPI_BSEND_OVERHEAD];
    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend(&early, 1, MPI_LONG, right, TAG_EARLY, WORLD);
    for (long step = 0; step < steps; step++)
        take_step(step, chatter);
    MPI_Recv(&early, 1, MPI_LONG, left, TAG_EARLY, WORLD, MPI_STATUS_IGNORE);
    if (strcmp(argv[2], "deadlock") == 0)
        MPI_Wait(&awaited, MPI_STATUS_IGNORE); /* the deadlock */
    MPI_Send(&steps, 1, MPI_LONG, right, TAG_LATE, WORLD);
    MPI_Wait(&awaited, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Request_free(&persistent[0]);
    MPI_Request_free(&persistent[1]);
    MPI_Type_free(&column);
    return strcmp(argv[2], "case") == 0 ? case_main(1, argv) : MPI_Finalize();
}
