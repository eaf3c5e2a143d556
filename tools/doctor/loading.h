/* Which libraries the dynamic loader would bring in, and for whom. */
#pragma once

#include "format/support/memory.h"
#include "tools/doctor/binary.h"

struct module {
    char *name;            /* as it was asked for */
    char *real_path;       /* NULL if it was not found */
    struct binary *binary; /* likewise */
    const struct module *first_user;
    ARRAY(const struct module *) users;
    const struct module *displaced_by; /* of the same name, which the loader would take instead */
};

struct loading {
    ARRAY(struct module *) modules;
    char *system_path;
};

/* Adds a file that the user named. */
bool loading_add(struct loading *loading, const char *path);

/* Follows what the modules need, breadth first as the loader does. */
void loading_resolve(struct loading *loading);
void loading_release(struct loading *loading);
