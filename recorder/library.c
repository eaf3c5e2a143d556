#include "recorder/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "format/support/memory.h"
#include "format/support/text.h"

/* Every MPI library defines this, and we do not. */
#define LANDMARK "PMPI_Wtick"

struct abi abi;
mpi_function *next_functions[2][FUNCTION_COUNT];
static mpi_function *own_functions[FUNCTION_COUNT];
static void *handle;

static int add_module(struct dl_phdr_info *module, size_t size, void *list)
{
    (void)size;
    if (strchr(module->dlpi_name, '/'))
        text_append(list, "%s\n", module->dlpi_name);
    return 0;
}

static bool is_mpi_library(const char *path)
{
    void *module = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!module)
        return false;
    Dl_info owner;
    void *landmark = dlsym(module, LANDMARK);
    bool defines_it = landmark && dladdr(landmark, &owner) && strcmp(owner.dli_fname, path) == 0;
    dlclose(module);
    return defines_it;
}

void library_list_modules(char **all, char **mpi_libraries)
{
    *all = text_copy("");
    *mpi_libraries = text_copy("");
    dl_iterate_phdr(add_module, all);
    SCOPED char *paths = text_copy(*all);
    for (char *rest = paths, *path; (path = strsep(&rest, "\n")) && *path;)
        if (is_mpi_library(path))
            text_append(mpi_libraries, "%s\n", path);
}

void *library_handle(void)
{
    if (handle)
        return handle;
    Dl_info owner;
    void *landmark = dlsym(RTLD_NEXT, LANDMARK);
    if (landmark && dladdr(landmark, &owner))
        return handle = dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    /* Python loads its MPI library late, and out of sight of the global scope. */
    SCOPED char *all = NULL, *libraries = NULL;
    library_list_modules(&all, &libraries);
    libraries[strcspn(libraries, "\n")] = '\0';
    return handle = *libraries ? dlopen(libraries, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
}

mpi_function *library_own(enum function_id id)
{
    if (!own_functions[id] && library_handle())
        own_functions[id] = abi_function(handle, &function_table[id]);
    return own_functions[id];
}

mpi_function *library_extension(const char *name)
{
    return library_handle() ? (mpi_function *)dlsym(handle, name) : NULL;
}

mpi_function *library_resolve_next(enum function_id id, enum entrance entrance)
{
    const char *name = function_table[id].name;
    SCOPED char *profiled = text_format("P%s", name);
    if (!library_handle())
        return NULL;
    void *tool = entrance == BY_MPI ? dlsym(RTLD_NEXT, name) : NULL;
    void *next = tool && tool != dlsym(handle, name) ? tool : dlsym(RTLD_NEXT, profiled);
    return next_functions[entrance][id] = next ? (mpi_function *)next : library_own(id);
}

bool library_is_wrapped(const struct function *function)
{
    enum function_id id = function_id(function);
    return library_next(id, BY_MPI) != library_own(id);
}
