/* How far a file of the recorder's may grow without harm to the application. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "format/support/held_file.h"

struct growth {
    struct held_file *file;
    uint64_t allowed; /* the size up to which there is no need to ask again */
    uint64_t spared;  /* bytes of the disk that are left to others */
};

/* Spares a part of what is free now, counted up to 4 GiB. */
struct growth growth_begin(struct held_file *file, int part);

/* Both fail with the reason. The second asks only whether the process may have so large a file. */
bool growth_allows(struct growth *growth, uint64_t size, uint64_t more);
bool growth_is_within_limit(uint64_t size);

/* Whether each rank that may share the disk can add so much to it. Fails with the reason. */
bool growth_has_room_for_all(const struct growth *growth, uint64_t bytes, int ranks);
