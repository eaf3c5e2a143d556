/* Programs that are wrong, each in one way. Tests find lines by the comments at their ends. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

enum { N = 1 << 18, PAGE = 4096 };
static int out[N], in[N];
static MPI_Request requests[2];
static int *volatile nowhere;

static void ring(int count)
{
    MPI_Sendrecv(out, count, MPI_INT, right, 9, in, count, MPI_INT, left, 9, WORLD, MPI_STATUS_IGNORE);
}

static void both_receive(void)
{
    if (rank < 2)
        MPI_Recv(in, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); /* both-receive */
    MPI_Barrier(WORLD);
}

static void send_then_receive(int count)
{
    MPI_Send(out, count, MPI_INT, rank ^ 1, 0, WORLD); /* both-send */
    MPI_Recv(in, count, MPI_INT, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void both_send(void)
{
    send_then_receive(N);
}

static void both_send_little(void)
{
    for (int i = 0; i < 3; i++)
        send_then_receive(1);
}

/* Rank 0 would be content with either message. Rank 1 is waiting for it, and rank 2 is as given. */
static void wait_for_either(void (*third)(void))
{
    int index;
    if (rank == 0) {
        MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
        MPI_Irecv(in + 1, 1, MPI_INT, 2, 0, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    } else if (rank == 2 && third) {
        third();
    } else {
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void compute(void)
{
    sleep(600);
}

static void any_deadlock(void)
{
    wait_for_either(NULL);
}

static void any_computing(void)
{
    wait_for_either(compute);
}

static void all_deadlock(void)
{
    if (rank == 0) {
        MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
        MPI_Irecv(in + 1, 1, MPI_INT, 2, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    compute();
}

static void polling(void)
{
    int done = 0;
    if (rank == 0)
        MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
    while (!done)
        rank ? MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &done, MPI_STATUS_IGNORE)
             : MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
}

static void left_behind(void)
{
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 0, 3, WORLD, MPI_STATUS_IGNORE);
}

static void different_collectives(void)
{
    rank ? MPI_Allreduce(out, in, N, MPI_INT, MPI_SUM, WORLD)
         : MPI_Gather(out, 9, MPI_INT, in, 9, MPI_INT, 0, WORLD);
}

static void different_operations(void)
{
    MPI_Allreduce(out, in, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, WORLD);
}

static void different_types(void)
{
    MPI_Sendrecv(out, 4, MPI_INT, right, 0, in, 4, MPI_FLOAT, left, 0, WORLD, MPI_STATUS_IGNORE);
}

static void truncated(void)
{
    rank ? MPI_Recv(in, 10, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE)
         : MPI_Send(out, 20, MPI_INT, 1, 0, WORLD);
    MPI_Barrier(WORLD);
}

static void bad_rank(void)
{
    if (rank == 1)
        MPI_Send(out, 1, MPI_INT, size, 0, WORLD);
    MPI_Barrier(WORLD);
}

static void unreceived(void)
{
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 77, WORLD);
    MPI_Barrier(WORLD);
}

static void overlapping(void)
{
    MPI_Irecv(in, 100, MPI_INT, left, 0, WORLD, &requests[0]); /* pending */
    MPI_Send(in + 50, 100, MPI_INT, right, 0, WORLD);          /* overlapping */
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

/* The change does reach the receiver, which must not pass for the library's doing. */
static void changed_early(void)
{
    if (rank == 0) {
        MPI_Isend(out, N, MPI_INT, 1, 0, WORLD, &requests[0]);
        out[N - 1] = 5;
    }
    MPI_Barrier(WORLD);
    rank ? MPI_Recv(in, N, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE)
         : MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void short_receive(void)
{
    char *pages = mmap(NULL, (size_t)3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    MPI_Sendrecv(out, 3 * PAGE, MPI_CHAR, 0, 0, pages, 3 * PAGE, MPI_CHAR, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
}

static void own_crash(void)
{
    ring(100);
    if (rank == 1)
        *nowhere = 1; /* own-crash */
    ring(N);
    MPI_Barrier(WORLD);
}

static int descend(int depth)
{
    volatile char frame[1000] = {(char)depth};
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void stack_overflow(void)
{
    out[0] = rank == 1 ? descend(0) : 0;
    MPI_Barrier(WORLD);
}

static void say_and_die(int number)
{
    static const char words[] = "the application's handler ran\n";
    if (write(STDERR_FILENO, words, sizeof words - 1) > 0)
        signal(number, SIG_DFL);
}

static void handled_crash(void)
{
    signal(SIGSEGV, say_and_die);
    own_crash();
}

static void aborts(void)
{
    ring(100);
    if (rank == 1)
        MPI_Abort(WORLD, 42);
    MPI_Allreduce(out, in, N, MPI_INT, MPI_SUM, WORLD);
}

static void exits(void)
{
    ring(100);
    if (rank == 1)
        exit(5);
    MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 1 is killed while rank 0 has yet to fetch its message. */
static void killed_sender(void)
{
    ring(N);
    if (rank == 1) {
        MPI_Isend(out, N, MPI_INT, 0, 0, WORLD, &requests[0]);
        raise(SIGKILL);
    }
    usleep(300000);
    MPI_Recv(in, N, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"both-receive", both_receive},
        {"both-send", both_send},
        {"both-send-little", both_send_little},
        {"any-deadlock", any_deadlock},
        {"any-computing", any_computing},
        {"all-deadlock", all_deadlock},
        {"polling", polling},
        {"left-behind", left_behind},
        {"different-collectives", different_collectives},
        {"different-operations", different_operations},
        {"different-types", different_types},
        {"truncated", truncated},
        {"bad-rank", bad_rank},
        {"unreceived", unreceived},
        {"overlapping", overlapping},
        {"changed-early", changed_early},
        {"short-receive", short_receive},
        {"own-crash", own_crash},
        {"stack-overflow", stack_overflow},
        {"handled-crash", handled_crash},
        {"aborts", aborts},
        {"exits", exits},
        {"killed-sender", killed_sender},
    };
    return play(argc, argv, scenarios, COUNT_OF(scenarios));
}
