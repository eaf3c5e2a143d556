/* Several nodes on this machine, without root or ssh. They share a network of their own that has no way out,
 * and each has its own host name, System V memory and temporary folder. A launcher reaches them through a
 * stand-in for ssh, which is mpireplay by another name. Where the system allows no namespaces, they use its
 * own loopback, and get their names from a preloaded library. */
#pragma once

#include "replayer/launch/workplace.h"

#define EMULATION_HEAD "127.0.0.1" /* the launcher's host */
#define EMULATION_SHELL "node-shell"

struct emulation {
    int nodes;
    bool needs_ethernet; /* beside loopback */
    bool shares_memory;  /* between the nodes, after all */
};

/* Moves this process into that network for good, and makes the nodes, which last as long as it does. */
bool emulation_start(const struct workplace *workplace, struct emulation wanted);

/* Whether they have namespaces. */
bool emulation_is_isolated(void);

/* A loopback address, so that it needs no resolver. To be freed. */
char *emulation_host(int node);

/* The path of the stand-in, which has no spaces. */
const char *emulation_shell(void);

/* The stand-in: [-OPTION...] HOST COMMAND... */
int emulation_shell_main(int argc, char **argv);
