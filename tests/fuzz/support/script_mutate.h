/* Changes to a script that keep its form, so that they reach what reads the calls. */
#pragma once

#include <stdint.h>

/* Takes over `text`, and returns the changed one. Lines may be borrowed from `other`. */
char *script_mutate(char *text, const char *other, uint64_t seed);
