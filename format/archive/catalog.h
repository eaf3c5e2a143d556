/* The definitions of a whole run, merged from the summaries of its ranks on their way into the archive. */
#pragma once

#include "format/archive/schema.h"
#include "format/archive/seal.h"
#include "format/archive/symbols.h"

typedef ARRAY(uint32_t) ref_list;

struct catalog_property {
    OTF2_StringRef name, text;
};

struct catalog_rank {
    ARRAY(struct catalog_property) properties;
    ARRAY(uint64_t) events;     /* of each thread */
    ARRAY(char *) event_checks; /* likewise */
    uint32_t node;
    int64_t began, started, first_time, last_time, clock_offset; /* by its own clock; 0 if unknown */
    ref_list regions, comms, sites, texts;                       /* the rank's numbers -> the run's */
};

struct catalog_function {
    OTF2_StringRef name;
    int64_t calls;
};

struct catalog_site {
    OTF2_StringRef function, place, file;
    uint32_t line;
    bool is_inlined; /* into the next */
};

struct catalog_comm {
    uint32_t group, second_group;
    bool is_inter;
    uint64_t members; /* the hash of the first definition's */
    OTF2_CommRef parent;
};

typedef ARRAY(uint64_t) member_list;

struct catalog {
    int rank_count;
    struct catalog_rank *ranks;
    ARRAY(char *) strings;
    ARRAY(struct catalog_function) functions;
    ARRAY(struct catalog_site) sites;
    ARRAY(struct catalog_comm) comms; /* those that the run made */
    ARRAY(member_list) groups;
    ref_list nodes; /* their names */
    uint64_t first_time, last_time;
    struct map known; /* hash of a kind and a key -> index */
    struct symbolizer symbolizer;
};

/* Either begins a catalog: an empty one, or that of the summaries. */
void catalog_begin(struct catalog *catalog, int ranks);
bool catalog_gather(struct catalog *catalog, const struct seal *seal);
void catalog_release(struct catalog *catalog);

/* These add what is new, and give its number. */
OTF2_StringRef catalog_string(struct catalog *catalog, const char *text);
uint32_t catalog_group(struct catalog *catalog, const uint64_t *members, size_t count);

void catalog_set_property(struct catalog *catalog, struct catalog_rank *rank, const char *name,
                          const char *text);
void catalog_set_number(struct catalog *catalog, struct catalog_rank *rank, const char *name, int64_t number);

/* From the times of the ranks. */
void catalog_find_time_span(struct catalog *catalog);

/* seal_definitions.c: writes all but the events into the archive in `folder`, and closes it. */
bool catalog_write(struct catalog *catalog, OTF2_Archive *archive, const char *folder, int version);
