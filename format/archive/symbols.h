/* Turns places in modules into functions, files and lines, while the binaries are at hand. */
#pragma once

#include "format/journal/record.h"
#include "format/support/map.h"

/* A zeroed one is ready. */
struct symbolizer {
    struct map modules, saved;
};

/* What is unknown is NULL or 0. The texts last as long as the symbolizer. */
struct symbol {
    const char *function, *file;
    int line;
};

enum { MOST_INLINED = 8 };

/* Gives the function that holds a place and those that it was inlined into, innermost first, and returns how
 * many: at least one. `place` has the fields of a SITE record. A file that has since been replaced gives no
 * answer rather than a wrong one. */
int symbolizer_find(struct symbolizer *symbolizer, const struct call *place,
                    struct symbol symbols[MOST_INLINED]);
uint64_t symbolizer_key(const struct call *place);

/* Answers can be saved in the journal folder, for when the binaries are gone. */
#define SYMBOLS_SUFFIX ".symbols"
void symbolizer_save(struct symbolizer *symbolizer, const struct call *place, record_list *records);
void symbolizer_load(struct symbolizer *symbolizer, const char *journals, int version);

void symbolizer_release(struct symbolizer *symbolizer);
