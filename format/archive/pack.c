#include "format/archive/pack.h"

#include <stddef.h>

bool pack_is_packed(const char *path)
{
    return !path;
}

char *pack_unpack(const char *path)
{
    (void)path;
    return NULL;
}
