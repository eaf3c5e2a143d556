/* Which ranks were on which host, for when their journals are lost with it. Each node has a file of its own,
 * since appending is atomic only within one, and folders on the nodes' own disks may be copied together. */
#pragma once

#include "format/support/map.h"

void roster_sign(const char *journals, int rank);

/* Rank -> host name. Clear it with `free`. */
struct map roster_read(const char *journals, int version);
