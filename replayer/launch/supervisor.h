#pragma once

/* The first argument of mpireplay when it is started as a part of itself. */
#define AS_SUPERVISOR "--as-supervisor"
#define AS_ENGINE "--as-engine"
#define AS_PROBE "--as-probe"

/* Runs one rank's engine until it ends or the coordinator says stop. Then stays until it is told to
 * leave, since a launcher ends a job when a rank leaves without MPI_Finalize. */
int supervisor_main(const char *folder, int rank);
