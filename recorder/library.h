/* The MPI library that the process uses, found at run time. */
#pragma once

#include "format/abi/abi.h"

#define EXPORTED __attribute__((visibility("default")))

extern struct abi abi;

/* Which of a function's two names it was called by. */
enum entrance { BY_MPI, BY_PMPI };

extern mpi_function *next_functions[2][FUNCTION_COUNT];
mpi_function *library_resolve_next(enum function_id id, enum entrance entrance);

/* Where a call goes after us: to another tool or to the library. NULL if the library lacks it. */
static inline mpi_function *library_next(enum function_id id, enum entrance entrance)
{
    mpi_function *next = next_functions[entrance][id];
    return next ? next : library_resolve_next(id, entrance);
}

/* A function of the library's that is not in the call table, or NULL. */
mpi_function *library_extension(const char *name);

/* The library's dlopen handle, or NULL while none is loaded. */
void *library_handle(void);

/* Asks the library something, unseen by other tools. Only for local questions. */
mpi_function *library_own(enum function_id id);
#define ASK(name, ...) ABI_CALL(library_own(FN_##name), __VA_ARGS__)

/* Whether another tool stands between us and the library for this function. */
bool library_is_wrapped(const struct function *function);

/* weak_references.c. To be called before a newly loaded module asks what the library has. */
void weak_references_mend(void);

/* The paths of all loaded modules, and of those that are MPI libraries, one a line. To be freed. */
void library_list_modules(char **all, char **mpi_libraries);
