/* One rank's journals on their way into its event files. */
#pragma once

#include "format/archive/seal.h"
#include "format/archive/write_events.h"
#include "format/journal/reader.h"
#include "format/support/map.h"
#include "format/version.h"

struct stream {
    struct journal_reader journal;
    OTF2_EvtWriter *writer;
    uint64_t events; /* once all are written */
    OTF2_RegionRef open[MAX_CALL_DEPTH];
    int depth;
    ARRAY(struct record) straddling; /* the ENTERs of calls that were in progress at the first snapshot */
};

struct used_region {
    const char *name;
    int64_t calls;
    bool finalizes;
};

struct written_snapshot {
    uint64_t event;
    int64_t calls, steps; /* before it */
};

struct sealing {
    const struct seal *seal;
    struct journal_log log;
    ARRAY(struct stream) streams;
    struct event_output output;
    OTF2_TimeStamp first_time, time;
    bool has_started;
    record_list summary;
    struct call scratch;
    ARRAY(char *) function_names; /* by the journal's numbers */
    ARRAY(uint32_t) region_of;    /* likewise, plus one */
    ARRAY(struct used_region) regions;
    ARRAY(OTF2_CommRef) comm_of; /* by handle, less H_FIRST_MADE */
    struct map comms, texts;     /* identity or hash -> number */
    int64_t sites;
    char *module; /* of the last site */
    bool finalized, lacks_evidence;

    int64_t steps;
    size_t segments_left;
    bool writes_snapshot; /* the one in hand */
    ARRAY(struct written_snapshot) snapshots;
};

/* seal_rank.c */
int64_t sealing_nanoseconds(const struct sealing *sealing, int64_t tick);
bool sealing_take_record(struct sealing *sealing, struct stream *stream, struct record *record);
void sealing_write_note(struct sealing *sealing, struct stream *stream, enum function_id note,
                        const struct call *fields);

/* seal_snapshots.c. The first is for journals that lack their beginning: it takes the first snapshot, and
 * leaves each stream at the first record after it. */
bool sealing_start_from_snapshot(struct sealing *sealing);
void sealing_begin_segment(struct sealing *sealing, struct stream *stream, const struct record *segment);
bool sealing_write_held(struct sealing *sealing, struct stream *stream, struct record *held);
void sealing_summarise_snapshots(struct sealing *sealing);
