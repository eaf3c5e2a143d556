/* OTF2 has no checksums, and libotf2 believes what it reads, so each file is verified before it gets there.
 * The anchor has checks of itself and of the global definitions, and those have the checks of all other
 * files. Texts that are returned are to be freed, and are NULL on an error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARCHIVE_CHECKS_PROPERTY "MPIREPLAY::CHECKS"
#define ARCHIVE_CHECKS_BLANK "0000000000000000 0000000000000000"

struct archive_checks {
    bool are_present; /* not in another tool's archive, nor in one that a release before format 3 wrote */
    uint64_t definitions;
};

/* check_anchor.c. Once the archive is closed, puts the checks in place of the blank. */
bool checks_fill_anchor(const char *folder);

bool checks_verify_anchor(const char *path, struct archive_checks *checks);
bool checks_verify_definitions(const char *folder, uint64_t check);

/* check_files.c. The hash of a whole file. */
bool checks_hash_file(const char *path, uint64_t *hash);

/* Those of an event file; and those joined with that of its local definitions. */
char *checks_of_events(const char *path);
char *checks_of_location(const char *definitions, const char *event_checks);

/* Verifies what is needed to read from that event on. They count from 1. */
bool checks_verify_location(const char *checks, const char *definitions, const char *events,
                            uint64_t first_event);

/* Always false. */
bool checks_fail(const char *path);
