/* How the libraries, settings and layouts of two runs differ. */
#pragma once

#include "tools/diff/run.h"

struct circumstance {
    char *name;
    char *values[2]; /* NULL for a variable that is not set */
};
typedef ARRAY(struct circumstance) circumstance_list;

circumstance_list circumstances_compare(const struct run runs[2]);
void circumstances_release(circumstance_list *list);
