/* The slots in which the loader has left a module the addresses of others' functions. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct import {
    const char *name;
    void **slot;
    bool is_read_only, is_weak;
};

enum import_table { IMPORTED_ADDRESSES, IMPORTED_CALLS };

void imports_list(const struct dl_phdr_info *module, enum import_table table,
                  void (*take)(void *context, struct import import), void *context);
void import_set(const struct import *import, void *address);
