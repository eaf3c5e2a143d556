/* What the test programs share. They check little themselves: the recorder and the replayer are under test.
 */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static int rank, size, left, right;

static inline void learn_ring(void)
{
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
}

static inline void start(void)
{
    MPI_Init(NULL, NULL);
    learn_ring();
}

static inline void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "rank %d: wrong %s\n", rank, what);
        MPI_Abort(WORLD, 9);
    }
}

/* For programs that do one of several things, named by their first argument. */
struct scenario {
    const char *name;
    void (*run)(void);
};

static inline int play(int argc, char **argv, const struct scenario *scenarios, int count)
{
    for (int i = 0; argc > 1 && i < count; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            int level;
            MPI_Init_thread(NULL, NULL,
                            strncmp(argv[1], "threads", 7) ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
            learn_ring();
            scenarios[i].run();
            return MPI_Finalize();
        }
    }
    fprintf(stderr, "no such scenario\n");
    return 2;
}
