/* How far a file of the recorder's may grow without harm to the application. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct growth {
    int descriptor;
    uint64_t allowed; /* the size up to which there is no need to ask again */
    uint64_t spared;  /* bytes of the disk that are left to others */
};

/* Spares a part of what is free now, counted up to 4 GiB. */
struct growth growth_begin(int descriptor, int part);

/* Both fail with the reason. The second asks only whether the process may have so large a file. */
bool growth_allows(struct growth *growth, uint64_t size, uint64_t more);
bool growth_is_within_limit(uint64_t size);
