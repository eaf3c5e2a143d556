/* What an engine shows its supervisor, in memory that they share. */
#pragma once

#include <stdint.h>

struct pulse {
    _Atomic int64_t progress;
    _Atomic int64_t bytes_in_flight, checked_bytes;
    _Atomic int32_t pid;
    _Atomic int32_t pid_in_proc; /* differs if /proc belongs to an outer namespace */
    _Atomic int32_t initialised;
};

/* Beside EXIT_FINE, EXIT_NOT_TRIED and the recorder's EXIT_ENGINE_ABORTED. */
enum { EXIT_ENGINE_FOUND = 4 };

/* Replays one rank of the plan in `folder`. Returns the exit status. */
int engine_main(const char *folder, const char *library, int rank, int pulse_descriptor);
