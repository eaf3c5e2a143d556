/* Sealing turns a run's journals into its OTF2 archive. It needs no MPI, and can be killed and begun again:
 * every file appears by a rename, and the anchor last. */
#pragma once

#include "format/archive/folder.h"

struct seal {
    const char *source; /* the trace folder, which holds the journals */
    const char *target; /* where the archive goes: the same, or a temporary folder */
    int ranks;
    int version; /* of the journals, which the archive keeps */
};

/* Writes one rank's events, and a summary of what they refer to. Ranks can do this side by side. */
bool seal_rank(const struct seal *seal, int rank);

/* Writes the definitions and the anchor from the summaries of all ranks. */
bool seal_definitions(const struct seal *seal);

/* For a rank that has finished: seals its events, and the rest too if it is the last. Waits for nobody. */
bool seal_finished_rank(const char *folder, int rank, int ranks);

/* Returns a folder that holds the trace sealed, to be freed. That is `folder` if possible. A run that is
 * or may be alive, or is read-only, is sealed into a temporary folder, which the caller removes. */
char *seal_if_needed(const char *folder, bool job_is_over);

/* Whether any rank of the run is still alive. */
bool seal_must_wait(const char *folder);

/* The side files of a rank, in the journal folder under `folder`. To be freed. */
#define SIDE_SUMMARY "summary"   /* by seal_rank */
#define SIDE_EVIDENCE "evidence" /* by the rank, as it crashes or waits */
#define SIDE_ENDING "ending"     /* by its watchdog, or by a parent that saw it end */
char *seal_side_file(const char *folder, int rank, const char *kind);

/* Moves a finished file into the archive, making sure of it first if the journals will then go. */
bool seal_deliver(const struct seal *seal, const char *staging, const char *name);
