/* What the replay engine, which runs under the recorder, shares with it. */
#pragma once

#include "format/calls/call.h"

#define REPLAY_LINK_SYMBOL "mpirecord_replay_link"

enum { EXIT_ENGINE_ABORTED = 3 };

/* A call in the application's trace. */
struct origin {
    int64_t number, site;
};

struct replay_link {
    /* Set by the engine before MPI_Init. The recorder then says nothing, exchanges nothing, and ends the
     * process itself on a fatal error, so that the launcher spares the supervisors. */
    bool active;
    /* Where the calling thread says what its next calls stand for. */
    struct origin *(*origin)(void);
    /* Adds a finding to the trace. */
    void (*note)(struct call *finding);
};
