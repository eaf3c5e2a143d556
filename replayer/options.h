/* mpireplay's command line, whose options mpitrace's verbs take too. */
#pragma once

#include "format/support/command.h"
#include "format/support/process.h"
#include "format/support/ranges.h"

enum timing { TIMING_FAST, TIMING_RECORDED, TIMING_JITTER, TIMINGS };
extern const char *const timing_names[TIMINGS];

struct replay_options {
    const char *trace, *mpi, *output, *scratch;
    const char *layout; /* NULL unless it was given */
    struct command_line wrap, launcher, hosts;
    ARRAY(const char *) settings; /* NAME=value */
    range_list ranks;             /* sorted; empty for all */
    int64_t processes;            /* 0 for one to each rank */
    double timeout;
    int64_t last; /* 0 for all calls */
    int64_t repeat, seed;
    enum timing timing;
    bool has_timing, has_seed;
    bool as_json, hold, keep_going, no_recorded_env;
};

extern const struct option option_table[];

void options_init(struct replay_options *options);

/* The next option in `argv`, like command_next_option, with its value in optarg. */
int options_next(int argc, char **argv);

/* Takes an option from the table, other than --help and --version. */
bool options_take(struct replay_options *options, int option, const char *value);

/* Checks how they go together, once all are taken. */
bool options_conclude(struct replay_options *options);

/* All of that. Returns -1 to go on, or the exit status. */
int options_parse(struct replay_options *options, int argc, char **argv);
