/* Where a replay's ranks run, and the command that starts them there. */
#pragma once

#include "replayer/launch/installation.h"
#include "replayer/launch/workplace.h"
#include "replayer/layout.h"

enum placement_kind {
    PLACED_HERE, /* on emulated nodes, if there are several */
    PLACED_ON_HOSTS,
    /* The user's launcher decides. */
    PLACED_BY_COMMAND,
    PLACED_OUTSIDE, /* it has started us */
};

struct placement {
    enum placement_kind kind;
    struct layout layout; /* empty if any will do */
    const struct command_line *hosts, *command;
    bool shares_memory; /* emulated nodes do, in place of a network */
};

static inline bool placement_is_emulated(const struct placement *placement)
{
    return placement->kind == PLACED_HERE && placement->layout.nodes > 1;
}

bool placement_has_enough_hosts(const struct placement *placement);

/* Once, before the first launch. */
bool placement_prepare(const struct placement *placement, const struct installation *mpi,
                       const struct workplace *workplace);

/* The command that starts the supervisors. Also sets what the launcher needs in the environment. */
bool placement_command(const struct placement *placement, const struct installation *mpi,
                       const struct workplace *workplace, bool is_crowded, struct command_line *line);

/* Adds what the ranks need in theirs. */
void placement_add_settings(const struct placement *placement, const struct installation *mpi,
                            struct command_line *settings);

/* Fails if another layout was asked for. `how` begins the message. */
bool placement_is_met(const struct placement *placement, const struct layout *found, const char *how);
