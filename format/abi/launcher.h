/* What launchers tell their processes through the environment. */
#pragma once

#include "format/support/process.h"

/* Names this job among all that run at the same time, the same on all its ranks; 0 if the launcher gives no
 * means to. Call it before MPI_Init. */
uint64_t launcher_job(void);

/* The descriptor of the connection to Hydra or another PMI server, or -1. */
int launcher_socket(void);

/* What the launcher says of this process, or -1. */
struct launched {
    int rank, size, local_size;
};
struct launched launcher_facts(void);

/* The number of processes that a launcher's command line asks for, or 0. */
int64_t launcher_words_count_processes(const struct command_line *words);
