/* A trace as one .tar.zst file. */
#pragma once

#include <stdbool.h>

/* Whether the file begins as a packed trace does. */
bool pack_is_packed(const char *path);

/* Returns a new temporary folder that holds the trace, to be freed and removed. */
char *pack_unpack(const char *path);
