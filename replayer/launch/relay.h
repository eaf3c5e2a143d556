/* MPICH learns which ranks share a node by asking Hydra, which cannot describe every layout. For the others,
 * a supervisor stands in its engine's connection, answers that one question, and passes on all else. */
#pragma once

#include <stdbool.h>

/* Makes the connection for the next program that is started. `mapping` is the answer, in PMI's notation. */
bool relay_open(const char *mapping);

/* Once that program has been started. */
bool relay_start(void);

/* Once it has ended. The launcher's connection is then the caller's again. */
void relay_stop(void);
