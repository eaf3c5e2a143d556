/* A trace as one .tar.zst file, which holds one folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PACK_SUFFIX ".tar.zst"

struct pack {
    const char *name;     /* of the folder inside */
    const char *archive;  /* a folder that holds a sealed archive and nothing else */
    const char *payloads; /* a folder, or NULL */
    int64_t time;         /* of every file, in seconds */

    int64_t bytes, payload_bytes; /* once it is made */
};

/* The file appears whole or not at all, and replaces none. */
bool pack_create(struct pack *pack, const char *path);

/* Whether the file begins as a packed trace does. */
bool pack_is_packed(const char *path);

/* Returns a new temporary folder that holds the trace, to be freed and removed. */
char *pack_unpack(const char *path);

/* A small file must not fill a disk. So it may unpack to only so much, with each name counted as a block.
 * pack_create pads a file that would be too small for that. */
enum { PACK_ALLOWANCE = 64 << 20, PACK_MOST_GROWTH = 1000, PACK_NAME_COST = 4096 };
