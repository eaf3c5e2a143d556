/* An open trace: what it says about the run, and its calls in order. */
#pragma once

#include "format/calls/call.h"
#include "format/support/map.h"

struct property {
    const char *name, *text;
};

/* Of one thread's files. */
struct location_checks {
    const char *text;
    uint64_t verified_from; /* the event from which on they have held; 0 until then */
};

struct process {
    int node;
    int threads;
    ARRAY(uint64_t) events; /* of each thread */
    bool definitions_read;
    ARRAY(struct property) properties;
};

/* What is unknown is empty. */
struct site {
    const char *function;
    const char *place; /* module+offset */
    const char *file;
    int line;
};

struct rank_group {
    int *members; /* ranks of MPI_COMM_WORLD */
    int size;
    int first_side; /* in an intercommunicator, how many of them are on that side; else 0 */
};

struct region {
    const char *name, *canonical_name, *description;
    const struct function *function; /* NULL unless it is an MPI function of our table */
    int64_t calls;
};

/* Returns false to stop, with an error. */
typedef bool call_taker(void *context, struct call *call);

struct trace {
    char *folder;
    char *temporary; /* where it was sealed to, if not in place */
    char *unpacked;  /* where it was unpacked to, if it came as one file */
    int version;
    int ranks;
    int64_t calls;
    int64_t calls_before;    /* that the ranks made, and the trace lacks */
    int64_t start, duration; /* nanoseconds */
    struct process *processes;
    ARRAY(const char *) nodes;
    ARRAY(struct region) regions;
    ARRAY(struct site) sites;
    ARRAY(struct rank_group) groups;
    ARRAY(uint32_t) comm_groups;
    ARRAY(char *) strings;
    ARRAY(uint8_t) attribute_fields, parameter_fields;
    struct OTF2_Reader_struct *archive;
    struct map checks; /* location -> struct location_checks */
    bool has_checks;
    int open_files_left; /* for readers of ranks, each of which also takes a chunk of memory */
    /* In place of an archive, in a trace that is derived from another as it is read. */
    bool (*derive_calls)(struct trace *trace, call_taker *take, void *context);
    /* NULL unless another tool recorded it: that tool, what our traces have that this one does not, and what
     * its calls are read from. */
    const char *tool, *lacks;
    struct import *import;
    struct cut *cut; /* NULL unless only its calls after a cut are read */
};

/* Opens a trace by its anchor or its folder, sealing it first if need be. It may be another tool's. */
struct trace *trace_open(const char *path);

/* Likewise, for about the last so many calls of each rank, unless that is 0. Either reads a trace that lacks
 * its beginning from a consistent cut. */
struct trace *trace_open_end(const char *path, int64_t last);

/* With no cut, for its definitions alone. */
struct trace *trace_open_as_stored(const char *path);

/* How much the logs of a trace that is not sealed take on disk; else 0. */
int64_t trace_unsealed_bytes(const char *path);
void trace_close(struct trace *trace);

/* Reads the global definitions into a trace whose archive is open. */
bool trace_read_definitions(struct trace *trace);

/* old_versions.c: a function as a trace of that version has it. NULL if it is not in the table. */
const struct function *function_in_version(const char *name, int version);

/* Empty, or 0, if the rank has no such property. */
const char *trace_property(const struct trace *trace, int rank, const char *name);
int64_t trace_number(const struct trace *trace, int rank, const char *name);
void trace_set_number(struct trace *trace, int rank, const char *name, int64_t number);
bool trace_ended(const struct trace *trace, int rank, const char *ending);

/* How many of its first calls the trace lacks. The others are numbered on from there. */
int64_t trace_calls_before(const struct trace *trace, int rank);

/* When the rank was last seen alive, on the clock of the calls as they are read. */
int64_t trace_last_alive(const struct trace *trace, int rank);

/* Moves a time from a rank's own clock to the run's. */
static inline int64_t trace_aligned_time(int64_t time, int64_t clock_offset)
{
    int64_t sum;
    return __builtin_add_overflow(time, clock_offset, &sum) ? time : MAX(0, sum);
}

/* Whether two ranks' times can be compared exactly. Those of different nodes are only roughly aligned. */
static inline bool trace_shares_clock(const struct trace *trace, int one, int other)
{
    return trace->processes[one].node == trace->processes[other].node;
}

/* The property of the first rank that has it. */
const char *trace_any_property(const struct trace *trace, const char *name);

/* NULL if the handle is unknown. MPI_COMM_SELF has no fixed members, and is NULL too. */
const struct rank_group *trace_comm(const struct trace *trace, int64_t handle);

/* NULL if the call has no site. */
const struct site *trace_site(const struct trace *trace, int64_t site);

/* Reads the calls of one rank, its threads merged. A call made in a callback comes before the call that it
 * was made in. */
struct rank_reader;
struct rank_reader *rank_reader_open(struct trace *trace, int rank);

/* A place in an archive from which a rank can be read. */
struct snapshot {
    uint64_t event; /* 0 for the beginning of a rank that has it */
    int64_t calls_before;
    int64_t steps_after; /* calls other than polls in vain; -1 if unknown */
};

/* The latest with so many calls after it, polls in vain not counted; or else the earliest. */
struct snapshot trace_find_snapshot(const struct trace *trace, int rank, int64_t calls);

/* Whatever the trace's cut. The snapshot's own calls come first, and are numbered 0. */
struct rank_reader *rank_reader_open_at(struct trace *trace, int rank, struct snapshot snapshot);

/* NULL at the end or on an error. The call is the caller's to change, until the next one is read. */
struct call *rank_reader_next(struct rank_reader *reader);

/* False if the reading ended on an error. */
bool rank_reader_close(struct rank_reader *reader);

/* Passes every call to `take`, about in the order of time, until that fails. */
bool trace_read_calls(struct trace *trace, call_taker *take, void *context);
