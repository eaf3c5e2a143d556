/* Turns places in modules into functions, files and lines, while the binaries are at hand. */
#pragma once

#include <stdint.h>

#include "format/support/map.h"

/* A zeroed one is ready. */
struct symbolizer {
    struct map modules;
};

/* What is unknown is NULL or 0. The texts last as long as the symbolizer. */
struct symbol {
    const char *function, *file;
    int line;
};

enum { MOST_INLINED = 8 };

/* Gives the function that holds the place and those that it was inlined into, innermost first, and returns
 * how many: at least one. `build` is the hash of the module's build id, or 0 if it had none. A file that has
 * since been replaced gives no answer rather than a wrong one. */
int symbolizer_find(struct symbolizer *symbolizer, const char *module, uint64_t build, uint64_t offset,
                    struct symbol symbols[MOST_INLINED]);
void symbolizer_release(struct symbolizer *symbolizer);
