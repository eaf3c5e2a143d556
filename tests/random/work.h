/* The work that generated programs are made of. All members of a communicator roll the same dice. A rank that
 * is not in it passes MPI_COMM_NULL, and does nothing. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

#include "dice.h"

/* With -DLARGE, every call that has a large-count form is made in it. */
#ifdef LARGE
#define C(name) MPI_##name##_c
typedef MPI_Count count_type;
typedef MPI_Aint displacement_type;
#else
#define C(name) MPI_##name
typedef int count_type;
typedef int displacement_type;
#endif

#define HAS_MPI_4 (MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5)
#ifndef OMPI_MAJOR_VERSION
#define OMPI_MAJOR_VERSION 0
#endif

enum { MOST_RANKS = 8, MOST_PEERS = 32 };

void begin(MPI_Comm *comms, int count, bool has_threads);
int end(MPI_Comm *comms, int count);

struct place {
    int rank, size;
    int peers; /* the size of the remote group, or of its own */
    int is_inter;
    int side; /* 0 or 1, which differs between the groups of an intercommunicator */
};
struct place place_in(MPI_Comm comm);

/* Ints with gaps between them, and a datatype for one of them. */
struct ints {
    int *memory;
    int stride;
    MPI_Datatype type;
};
struct ints ints_new(struct dice *dice, int count);
void ints_free(struct ints *ints);

static inline int *int_at(struct ints ints, long index)
{
    return ints.memory + index * ints.stride;
}

void ints_fill(struct ints ints, long first, int count, int key);
void ints_expect(struct ints ints, long first, int count, int key, const char *what);
void expect(bool condition, const char *what);

/* Mostly small, sometimes 0, and now and then past the sizes at which libraries change their ways. */
int roll_count(struct dice *dice);

/* In one of the many ways there are. */
void complete(struct dice *dice, int count, MPI_Request *requests);

/* A collective in its blocking, nonblocking or persistent form. */
#if HAS_MPI_4
#define PERSISTENTLY(name, request, ...)                                                                     \
    (C(name##_init)(__VA_ARGS__, MPI_INFO_NULL, request), MPI_Start(request))
#else
#define PERSISTENTLY(name, request, ...) C(name)(__VA_ARGS__)
#endif
#define IN_ANY_FORM(dice, blocking, nonblocking, ...)                                                        \
    do {                                                                                                     \
        MPI_Request request = MPI_REQUEST_NULL;                                                              \
        int form = roll(dice, 3);                                                                            \
        if (form == 0)                                                                                       \
            C(blocking)(__VA_ARGS__);                                                                        \
        else if (form == 1)                                                                                  \
            C(nonblocking)(__VA_ARGS__, &request);                                                           \
        else                                                                                                 \
            PERSISTENTLY(blocking, &request, __VA_ARGS__);                                                   \
        /* MPICH 5.0 reports an error from MPI_Testall on a persistent collective. */                        \
        form == 2 ? (void)MPI_Wait(&request, MPI_STATUS_IGNORE) : complete(dice, 1, &request);               \
        if (request != MPI_REQUEST_NULL)                                                                     \
            MPI_Request_free(&request);                                                                      \
    } while (0)

MPI_Comm make_copy(MPI_Comm comm, struct dice dice);
MPI_Comm make_part(MPI_Comm comm, struct dice dice);
MPI_Comm make_from_session(MPI_Comm comm, struct dice dice);
MPI_Comm make_grid(MPI_Comm comm, struct dice dice);
MPI_Comm make_graph(MPI_Comm comm, struct dice dice);
MPI_Comm make_bridge(MPI_Comm comm, struct dice dice);
MPI_Comm make_merger(MPI_Comm comm, struct dice dice);
MPI_Comm make_narrower_bridge(MPI_Comm comm, struct dice dice);
void end_sessions(void);

void exchange_messages(MPI_Comm comm, struct dice dice);
void exchange_partitions(MPI_Comm comm, struct dice dice);
void exchange_in_threads(MPI_Comm comm, struct dice dice);
void do_collective(MPI_Comm comm, struct dice dice);
void greet_neighbours(MPI_Comm comm, struct dice dice);
void use_window(MPI_Comm comm, struct dice dice);
void use_file(MPI_Comm comm, struct dice dice);
void use_callbacks(MPI_Comm comm, struct dice dice);
