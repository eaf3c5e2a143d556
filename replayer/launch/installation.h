/* Finding an MPI installation, and starting ranks with it. */
#pragma once

#include "format/support/process.h"

struct installation {
    bool is_open_mpi;
    char *launcher; /* NULL if it is not needed */
    char *library;
    char *prefix;
    const char *implementation; /* as tuning_implementation names it */
};

/* `named` is a launcher, a prefix or a libmpi; NULL means the one that started us, or else mpiexec on PATH.
 */
bool installation_find(struct installation *mpi, const char *named, bool under_launcher);
void installation_release(struct installation *mpi);

/* Adds the settings under which the library's ranks give way while they wait. */
void installation_add_yielding(const struct installation *mpi, struct command_line *settings);

/* The command that starts `ranks` processes on this machine, up to the program. Also sets what the launcher
 * needs in the environment. */
void installation_prepare_launch(const struct installation *mpi, int ranks, bool oversubscribed,
                                 struct command_line *line);
