/* Correct programs that test the recorder's manners, or the replayer's limits. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { PAGE = 4096 };

static void *exchange(void *tag)
{
    int got;
    for (int i = 0; i < 50; i++) {
        MPI_Sendrecv(&rank, 1, MPI_INT, right, (int)(long)tag, &got, 1, MPI_INT, left, (int)(long)tag, WORLD,
                     MPI_STATUS_IGNORE);
        require(got == left, "message");
    }
    return NULL;
}

static void *complete(void *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

/* A request that one thread makes and another completes. */
static void threads_in_turn(void)
{
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        MPI_Request request;
        int got;
        MPI_Irecv(&got, 1, MPI_INT, left, i, WORLD, &request);
        MPI_Send(&i, 1, MPI_INT, right, i, WORLD);
        pthread_create(&thread, NULL, complete, &request);
        pthread_join(thread, NULL);
    }
}

static void *receive_from_self(void *unused)
{
    int got;
    MPI_Recv(&got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return exchange(unused);
}

static void threads_at_once(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, receive_from_self, NULL);
    MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    exchange((void *)1);
    pthread_join(thread, NULL);
}

static void window(void)
{
    int *exposed;
    MPI_Win win;
    /* MPICH 4.0.2 misplaces puts into windows of 4 or 8 bytes, recorded or not. */
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &exposed, &win);
    *exposed = -1;
    MPI_Win_fence(0, win);
    MPI_Put(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    require(*exposed == left, "put");
    MPI_Win_free(&win);
    exchange(NULL);
}

static void errors_return(void)
{
    int data[8] = {0}, class;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    require(MPI_Send(data, 1, MPI_INT, size, 0, WORLD) != MPI_SUCCESS, "rank accepted");
    require(MPI_Send(data, -1, MPI_INT, right, 0, WORLD) != MPI_SUCCESS, "count accepted");
    require(MPI_Send(NULL, 1, MPI_INT, right, 0, WORLD) != MPI_SUCCESS, "buffer accepted");
    require(MPI_Bcast(data, 1, MPI_DATATYPE_NULL, 0, WORLD) != MPI_SUCCESS, "type accepted");
    if (rank == 0)
        MPI_Send(data, 8, MPI_INT, 1, 0, WORLD);
    MPI_Error_class(rank ? MPI_Recv(data, 4, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE) : MPI_ERR_TRUNCATE,
                    &class);
    require(class == MPI_ERR_TRUNCATE, "class");
    exchange(NULL);
}

/* MPI does not touch these buffers. */
static void unreadable(void)
{
    char *pages = mmap(NULL, (size_t)2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    MPI_Send(pages + PAGE, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, pages, PAGE, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Gather(&rank, 1, MPI_INT, pages + (rank ? PAGE : 0), 1, MPI_INT, 0, WORLD);
}

static char *lazy_page;
static volatile sig_atomic_t faults;

static void grant_access(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    faults += info->si_addr == lazy_page;
    mprotect(lazy_page, PAGE, PROT_READ | PROT_WRITE);
}

/* A handler that the application installs late sees its own faults, and none of the recorder's. */
static void own_handler(void)
{
    struct sigaction action = {.sa_sigaction = grant_access, .sa_flags = SA_SIGINFO}, installed;
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGSEGV, NULL, &installed);
    require(installed.sa_sigaction == grant_access, "handler");
    lazy_page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unreadable();
    for (int i = 0; i < 100; i++) {
        mprotect(lazy_page, PAGE, PROT_NONE);
        *(volatile char *)lazy_page = 1;
    }
    require(faults == 100, "faults");
    exchange(NULL);
}

static void wanders(void)
{
    require(chdir("/") == 0, "folder");
    pid_t child = fork();
    if (child == 0)
        _exit(MPI_Wtime() < 0);
    waitpid(child, NULL, 0);
    require(system("true") == 0, "system"); /* NOLINT(cert-env33-c) */
    exchange(NULL);
}

/* Some libraries have buffered the send by the time of the test, and others have not. Either will do. */
static void glances(void)
{
    static char out[6000], in[sizeof out];
    for (int i = 0; i < 20; i++) {
        MPI_Request request;
        int done;
        MPI_Isend(out, sizeof out, MPI_CHAR, right, 0, WORLD, &request);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        MPI_Recv(in, sizeof in, MPI_CHAR, left, 0, WORLD, MPI_STATUS_IGNORE);
        if (!done)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* As mpi4py asks what the library has. */
#pragma weak MPI_Sendrecv
extern int MPI_Buffer_flush(void) __attribute__((weak));

static void asks_weakly(void)
{
    require(MPI_Sendrecv != NULL, "absence");
    require(!MPI_Buffer_flush == (MPI_VERSION * 10 + MPI_SUBVERSION < 41), "presence");
    exchange(NULL);
}

static void polls_in_vain(void)
{
    int found;
    for (int i = 0; i < 1000000; i++) {
        MPI_Iprobe(left, i % 3, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Wtime();
    }
}

/* A record larger than the journal's window, and many requests that share one handle. */
static void large_lists(void)
{
    enum { N = 100000, SENDS = 2000 };
    static int places[N], out[2 * N], in[N];
    static MPI_Request requests[SENDS];
    MPI_Datatype scattered;
    for (int i = 0; i < N; i++)
        places[i] = 2 * (i * 7919 % N);
    MPI_Type_create_indexed_block(N, 1, places, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    MPI_Sendrecv(out, 1, scattered, right, 0, in, N, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&scattered);
    for (int i = 0; i < SENDS; i++)
        MPI_Isend(&out[i], 1, MPI_INT, right, i, WORLD, &requests[i]);
    for (int i = SENDS - 1; i >= 0; i--)
        MPI_Recv(&in[i], 1, MPI_INT, left, i, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
}

/* Long enough for several segments, with objects of every kind alive across them. */
static void long_lived(void)
{
    MPI_Comm copy;
    MPI_Datatype inner, outer;
    MPI_Request pending;
    int got[4];
    MPI_Comm_dup(WORLD, &copy);
    MPI_Type_contiguous(2, MPI_INT, &inner);
    MPI_Type_contiguous(2, inner, &outer);
    MPI_Type_free(&inner);
    MPI_Type_commit(&outer);
    MPI_Irecv(got, 1, outer, left, 7, copy, &pending);
    for (int round = 0; round < 3000; round++) {
        MPI_Comm passing;
        MPI_Comm_dup(copy, &passing);
        exchange((void *)3);
        MPI_Comm_free(&passing);
    }
    MPI_Send(&rank, 1, MPI_INT, right, 7, copy);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    _exit(0); /* so that the journals stay */
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"threads-in-turn", threads_in_turn},
        {"threads-at-once", threads_at_once},
        {"window", window},
        {"errors-return", errors_return},
        {"unreadable", unreadable},
        {"own-handler", own_handler},
        {"wanders", wanders},
        {"glances", glances},
        {"asks-weakly", asks_weakly},
        {"polls-in-vain", polls_in_vain},
        {"large-lists", large_lists},
        {"long-lived", long_lived},
    };
    return play(argc, argv, scenarios, COUNT_OF(scenarios));
}
