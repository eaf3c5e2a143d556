/* A first look at all the journals of a run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct journal_survey {
    int ranks, version, found;
    int cut_short; /* ranks whose last records are damaged or missing */
    uint64_t run;
    bool live, may_be_live;
    int64_t stored_bytes; /* of the logs */

    /* Only if the logs are looked into. */
    int64_t bytes_to_seal;
    uint64_t room_needed;
    bool any_stops_early;
};

/* Whether the rank said how it died, in a file that is gone. */
struct journal_reader;
bool journal_lacks_evidence(const char *folder, const struct journal_reader *first);

#define SURVEY_HEADERS_ONLY INT64_C(-1)

/* `last` is that, or as in struct seal. */
bool journals_survey(const char *folder, int64_t last, struct journal_survey *survey);
