/* mpitrace sweep: one trace under every combination of some factors. */
#pragma once

#include "replayer/options.h"

enum factor_kind { FACTOR_LIBRARY, FACTOR_RANKS, FACTOR_LAYOUT, FACTOR_SETTING };

/* The first three are always there, in the order of their kinds, and then one for each variable. */
struct factor {
    enum factor_kind kind;
    char *name;
    ARRAY(char *) levels; /* NULL stands for leaving the option out */
};

struct trial {
    size_t *levels; /* by factor */
    int processes;
    json_t *report; /* of mpireplay; NULL if it has none */
    char *reason;   /* why it could not be tried, or NULL */
};

struct sweep {
    struct replay_options options; /* of those that are factors, only the last */
    struct command_line common;    /* the others, as mpireplay is given them */
    ARRAY(struct factor) factors;
    ARRAY(struct trial) trials;
};

static inline const char *trial_level(const struct sweep *sweep, const struct trial *trial, size_t factor)
{
    return sweep->factors.items[factor].levels.items[trial->levels[factor]];
}

/* NULL if it could not be tried. */
static inline const char *trial_verdict(const struct trial *trial)
{
    return trial->reason ? NULL : json_string_value(json_object_get(trial->report, "verdict"));
}

static inline bool trial_failed(const struct trial *trial)
{
    return trial_verdict(trial) && strcmp(trial_verdict(trial), "clean") != 0;
}

/* trials.c */
void sweep_init(struct sweep *sweep);
void sweep_add_level(struct sweep *sweep, enum factor_kind kind, const char *text);
bool sweep_list_trials(struct sweep *sweep);

/* A level as the table shows it. */
const char *trial_label(const struct sweep *sweep, const struct trial *trial, size_t factor);

/* conclusion.c: a sentence on which factor decides. To be freed. */
char *sweep_conclude(const struct sweep *sweep, json_t *deciding);

/* table.c */
void sweep_print_table(const struct sweep *sweep);
void sweep_print_json(const struct sweep *sweep);
void sweep_show_progress(const struct sweep *sweep, size_t done);
