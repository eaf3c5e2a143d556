/* The arguments and events of the call that stands for an action, with buffers that are made up. */
#pragma once

#include "format/foreign/import.h"

/* A rank's addresses. A piece has a power of two as its size, and is used again once it is given back. */
struct space {
    uint64_t used;
    ARRAY(int64_t) spare[64];
};

struct piece {
    int64_t address; /* 0 if it is none */
    int size_class;
};

struct piece space_take(struct space *space, int64_t bytes);
void space_give_back(struct space *space, struct piece piece);
void space_release(struct space *space);

/* Fills in an empty call, and returns the memory that it uses. `second` is the receive of an MPI_Sendrecv, or
 * NULL; `request` is H_NULL in a blocking call. */
struct piece arguments_of_messages(struct call *call, const struct import *import, struct space *space,
                                   const struct action *first, const struct action *second, int64_t request);
struct piece arguments_of_collective(struct call *call, const struct import *import, struct space *space,
                                     const struct action *action, int64_t request);

/* Adds the event by which an action ends. */
void arguments_add_ending(struct call *call, const struct import *import, const struct action *action,
                          int64_t request);
