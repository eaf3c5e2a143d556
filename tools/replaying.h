/* For the verbs that take mpireplay's options, and run it. */
#pragma once

#include "replayer/options.h"

/* Like options_take, but refuses those that make sense for one replay only. */
bool verb_take_replay_option(struct replay_options *options, int option, const char *value);

/* Adds an option from the table as one word. */
void replay_option_add(struct command_line *arguments, int option, const char *value);

struct replay_result {
    int status;
    json_t *report;  /* or NULL */
    char *complaint; /* to be freed: why it gave no verdict, or NULL */
};

/* A replay is a process of its own, since emulating nodes changes a process for good. */
struct replay_result replay_in_child(const struct command_line *arguments, const char *trace);
