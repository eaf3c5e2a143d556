/* Correct programs that make life hard for the recorder. Rank 0 prints a result that depends on every
 * message.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { ROUNDS = 12000, NUMBERS = 600, FIRST_FREE_NUMBER = 3 };

static long amount; /* the second argument */
static unsigned long result;
static void (*after_finalize)(void);

/* ROUNDS of these fill the journal's window several times. */
static void work(long rounds)
{
    for (long i = 0; i < rounds; i++) {
        unsigned long sent = result + 1 + (unsigned long)rank, got;
        MPI_Sendrecv(&sent, 1, MPI_UNSIGNED_LONG, 0, 0, &got, 1, MPI_UNSIGNED_LONG, 0, 0, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
        result = result * 30 + got;
    }
}

static void conclude(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &result, 1, MPI_UNSIGNED_LONG, MPI_BXOR, WORLD);
    if (rank == 0)
        printf("result %lx\n", result);
}

static void works(void)
{
    work(amount);
    conclude();
}

static void set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = value;
    require(setrlimit(resource, &limit) == 0, "limit");
}

static void lowers_limit(void)
{
    work(ROUNDS);
    set_limit(RLIMIT_FSIZE, (rlim_t)amount);
    work(ROUNDS);
    conclude();
}

static void lowers_limit_last(void)
{
    work(2L * ROUNDS);
    conclude();
    set_limit(RLIMIT_FSIZE, (rlim_t)amount);
}

/* Rank 0 leaves `amount` bytes free on the disk in ./small. */
static void fill_disk(void)
{
    static const char block[4096];
    MPI_Barrier(WORLD);
    if (rank == 0) {
        int filler = open("small/filler", O_WRONLY | O_CREAT, 0666);
        while (write(filler, block, sizeof block) > 0)
            continue;
        require(ftruncate(filler, lseek(filler, 0, SEEK_CUR) - amount) == 0, "filler");
        close(filler);
    }
    MPI_Barrier(WORLD);
}

static void fills_disk(void)
{
    work(100);
    fill_disk();
    work(2L * ROUNDS - 100);
    conclude();
}

static void fills_disk_last(void)
{
    work(2L * ROUNDS);
    conclude();
    fill_disk();
}

static int taken[NUMBERS], taken_count, own_file;
static const char own_text[] = "the application's own";

static void check_own_file(void)
{
    char text[2 * sizeof own_text];
    struct stat status;
    for (int i = 0; i < taken_count; i++)
        if (fstat(taken[i], &status) != 0 || lseek(taken[i], 0, SEEK_CUR) != 0)
            _exit(10);
    if (pread(own_file, text, sizeof text, 0) != sizeof own_text ||
        memcmp(text, own_text, sizeof own_text) != 0)
        _exit(11);
}

/* MPI needs its own descriptors. The others lead into the trace, or are libunwind's pipe, which under MPICH
 * is the only one that neither blocks nor outlasts an exec. */
static int is_recorders(int descriptor)
{
    char link[40], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 &&
           (strstr(path, "/journal/") || strstr(path, "/payloads/") ||
            (strncmp(path, "pipe:", 5) == 0 && fcntl(descriptor, F_GETFL) & O_NONBLOCK &&
             fcntl(descriptor, F_GETFD) & FD_CLOEXEC));
}

static void await_child(pid_t child)
{
    int status;
    require(waitpid(child, &status, 0) == child && status == 0, "child");
}

/* Closes the recorder's descriptors, and if `amount` is set, gives their numbers to a file of its own. */
static void closes_descriptors(void)
{
    work(100);
    own_file = memfd_create("own", 0);
    require(pwrite(own_file, own_text, sizeof own_text, 0) == sizeof own_text, "text");
    int found = 0;
    for (int number = FIRST_FREE_NUMBER; number < NUMBERS; number++) {
        if (!is_recorders(number))
            continue;
        found++;
        if (amount)
            taken[taken_count++] = dup2(own_file, number);
        else
            close(number);
    }
    require(found >= 3, "descriptors");
    require(chdir("trace") == 0, "folder");
    pid_t child = fork();
    if (child == 0) {
        check_own_file();
        _exit(0);
    }
    await_child(child);
    /* Rank 0 waits in a call until the recorder has unwound its stack. */
    while (rank == 1 && access("journal/0.evidence", F_OK) != 0)
        usleep(10000);
    MPI_Barrier(WORLD);
    work(2L * ROUNDS - 100);
    conclude();
    after_finalize = check_own_file;
}

/* MPI_Comm_rank is no cancellation point, although a thread's first call makes it a journal. */
static void *call_while_cancelled(void *calls)
{
    int unused;
    pthread_cancel(pthread_self());
    for (; *(int *)calls < 4 * ROUNDS; ++*(int *)calls)
        MPI_Comm_rank(WORLD, &unused);
    pthread_testcancel();
    return NULL;
}

static void threads_cancelled(void)
{
    pthread_t thread;
    void *ending;
    int calls = 0;
    pthread_create(&thread, NULL, call_while_cancelled, &calls);
    pthread_join(thread, &ending);
    require(ending == PTHREAD_CANCELED && calls == 4 * ROUNDS, "cancellation");
    work(2L * ROUNDS);
    conclude();
}

static atomic_bool forks_are_done;
static pthread_key_t last_key; /* its destructor runs after the recorder's */

/* The child's only thread ends, and with it the child. */
static void *fork_often(void *unused)
{
    int ignored;
    MPI_Comm_size(WORLD, &ignored);
    pthread_setspecific(last_key, &last_key);
    for (int i = 0; i < 60; i++) {
        pid_t child = fork();
        if (child == 0)
            return unused;
        await_child(child);
    }
    forks_are_done = 1;
    return unused;
}

static void leave_at_once(void *unused)
{
    (void)unused;
    if (!forks_are_done)
        _exit(0); /* in a child, the library's exit handlers are not to be trusted */
}

/* Polls hold the recorder's lock much of the time. */
static void threads_fork(void)
{
    pthread_t thread;
    pthread_key_create(&last_key, leave_at_once);
    pthread_create(&thread, NULL, fork_often, NULL);
    while (!forks_are_done)
        MPI_Wtime();
    pthread_join(thread, NULL);
    work(2L * ROUNDS);
    conclude();
}

static void *hoard;

static void take_all_memory(void)
{
    char text[100] = "";
    int statm = open("/proc/self/statm", O_RDONLY);
    require(read(statm, text, sizeof text - 1) > 0, "size");
    close(statm);
    long pages = strtol(text, NULL, 10);
    set_limit(RLIMIT_AS, (rlim_t)(pages * getpagesize() + amount));
    for (void **piece; !amount && (piece = malloc(sizeof *piece)); hoard = piece)
        *piece = hoard;
}

/* The library needs no memory for a call that it has seen before, but the recorder does for a new site. */
static void exhausts_memory(void)
{
    int ignored;
    work(2L * ROUNDS);
    take_all_memory();
    MPI_Comm_size(WORLD, &ignored);
    set_limit(RLIMIT_AS, RLIM_INFINITY);
    conclude();
}

static void exhausts_memory_last(void)
{
    work(2L * ROUNDS);
    conclude();
    take_all_memory();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"works", works},
        {"lowers-limit", lowers_limit},
        {"lowers-limit-last", lowers_limit_last},
        {"fills-disk", fills_disk},
        {"fills-disk-last", fills_disk_last},
        {"closes-descriptors", closes_descriptors},
        {"threads-cancelled", threads_cancelled},
        {"threads-fork", threads_fork},
        {"exhausts-memory", exhausts_memory},
        {"exhausts-memory-last", exhausts_memory_last},
    };
    amount = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    int status = play(argc, argv, scenarios, COUNT_OF(scenarios));
    if (after_finalize)
        after_finalize();
    return status;
}
