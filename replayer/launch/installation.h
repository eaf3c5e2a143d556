/* Finding an MPI installation, and the settings that it needs. */
#pragma once

#include "format/support/process.h"

struct installation {
    bool is_open_mpi;
    int major_version; /* of Open MPI */
    bool has_ofi;      /* MPICH was built with libfabric */
    char *launcher;    /* NULL if it is not needed */
    char *library;
    char *prefix;
    const char *implementation; /* as tuning_implementation names it */
};

/* These fill in a zeroed one. `named` is a launcher, a prefix or a libmpi. NULL means the library of the
 * launcher that started us, or that is given; or else of mpiexec on PATH. */
bool installation_find(struct installation *mpi, const char *named);
bool installation_find_from_within(struct installation *mpi, const char *named);
bool installation_find_for_command(struct installation *mpi, const char *named, const char *launcher);
void installation_release(struct installation *mpi);

bool installation_is_intel(const struct installation *mpi);

/* Adds the settings under which the library's ranks give way while they wait. */
void installation_add_yielding(const struct installation *mpi, struct command_line *settings);

/* And those under which it uses shared memory within a node, and TCP between nodes. Unless they are kept
 * apart by the system, it must be told not to reach other nodes through memory. */
void installation_add_tcp(const struct installation *mpi, bool are_apart, struct command_line *settings);
