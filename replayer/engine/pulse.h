/* What an engine shows its supervisor, in memory that they share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a probe learns from the library. */
struct node_view {
    int32_t leader; /* the lowest rank on this one's node */
    uint16_t is_known, bypassed_network;
};

struct pulse {
    _Atomic int64_t progress;
    _Atomic int64_t bytes_in_flight, checked_bytes;
    _Atomic int32_t pid;
    _Atomic int32_t pid_in_proc; /* differs if /proc belongs to an outer namespace */
    _Atomic int32_t initialised;
    struct node_view view; /* to be read once the process has ended */
};

/* Beside EXIT_FINE, EXIT_NOT_TRIED and the recorder's EXIT_ENGINE_ABORTED. */
enum { EXIT_ENGINE_FOUND = 4 };

/* Replays one rank of the plan in `folder`, or probes its place among the nodes. Returns the exit status. */
int engine_main(const char *folder, const char *library, int rank, int pulse_descriptor, bool is_probe);
