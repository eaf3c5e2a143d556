/* Sealing turns a run's journals into its OTF2 archive. It needs no MPI, and can be killed and begun again:
 * every file appears by a rename, and the anchor last. */
#pragma once

#include <stdint.h>

#include "format/archive/folder.h"

struct seal {
    const char *source; /* the trace folder, which holds the journals */
    const char *target; /* where the archive goes: the same, or a temporary folder */
    int ranks;
    int version;  /* of the journals, which the archive keeps */
    int64_t last; /* unless 0, only the segments that hold so many calls of each rank are sealed */
    _Atomic int64_t *bytes_done; /* may be NULL */
};

/* Writes one rank's events, and a summary of what they refer to. Ranks can do this side by side. */
bool seal_rank(const struct seal *seal, int rank);

/* Writes the definitions and the anchor from the summaries of all ranks. */
bool seal_definitions(const struct seal *seal);

/* For a rank that has finished: seals its events, and the rest too if it is the last. Waits for nobody. */
bool seal_finished_rank(const char *folder, int rank, int ranks);

/* Returns a folder that holds the trace sealed, to be freed. That is `folder` if possible. A run that is
 * or may be alive, is read-only, or would fill its disk is sealed into a temporary folder, which the caller
 * removes. */
char *seal_if_needed(const char *folder, bool job_is_over);

/* Likewise, but for the last calls alone, which are never sealed in place. */
char *seal_end_if_needed(const char *folder, int64_t last);

/* How much the logs of an unsealed run take on disk; 0 if it is sealed. */
int64_t seal_pending_bytes(const char *folder);

/* Whether any rank of the run is still alive. */
bool seal_must_wait(const char *folder);

/* The side files of a rank, in the journal folder under `folder`. To be freed. */
#define SIDE_SUMMARY "summary"   /* by seal_rank */
#define SIDE_EVIDENCE "evidence" /* by the rank, as it crashes or waits */
#define SIDE_ENDING "ending"     /* by its watchdog, or by a parent that saw it end */
char *seal_side_file(const char *folder, int rank, const char *kind);

/* Moves a finished file into the archive, making sure of it first if the journals will then go. */
bool seal_deliver(const struct seal *seal, const char *staging, const char *name);

/* About the most that an archive takes, given the bytes of its records and its calls other than polls in
 * vain. A call that recurs has much shorter records than events. */
static inline uint64_t seal_room_needed(uint64_t bytes, uint64_t steps)
{
    return 2 * bytes + 80 * steps;
}
