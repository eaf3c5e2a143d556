/* mpireplay's command line. */
#pragma once

#include "format/support/memory.h"
#include "format/support/process.h"

struct replay_options {
    const char *trace, *mpi, *output, *scratch;
    struct command_line wrap;
    ARRAY(const char *) settings; /* NAME=value */
    double timeout;
    int64_t repeat;
    bool as_json, hold, no_recorded_env;
};

/* Returns -1 to go on, or the exit status. */
int options_parse(struct replay_options *options, int argc, char **argv);
