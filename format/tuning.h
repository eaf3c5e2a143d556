/* Which environment variables are pure tuning. Only these are recorded, and only these are applied from a
 * trace: their neighbours hold keys and endpoints, or load code. */
#pragma once

#include <stdbool.h>

/* `setting` is NAME=value. */
bool tuning_is_pure(const char *setting);

/* Whether it picks the way between nodes; and whether it makes the library take one node for several. */
bool tuning_chooses_network(const char *setting);
bool tuning_splits_nodes(const char *setting);

/* The implementation in a library's one-line description: "Open MPI", "Intel MPI", "MVAPICH" or "MPICH". */
const char *tuning_implementation(const char *library);
