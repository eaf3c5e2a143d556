/* What an ELF file or an archive of them needs and offers, read without running anything. */
#pragma once

#include "format/support/process.h"

struct binary {
    char *path;
    int machine; /* with the word size, so that a library for another kind of process is passed over */
    struct command_line needed;
    char *soname, *rpath, *runpath; /* may be NULL */
    bool is_program;
    bool has_symbols; /* other than those for the loader */
    bool defines_mpi, calls_mpi;
    bool uses_open_mpi_handles; /* or defines them */
};

/* NULL, with an error, for any other kind of file. */
struct binary *binary_read(const char *path);
void binary_free(struct binary *binary);

/* Why a program cannot be recorded, as words to follow its name, or NULL. */
const char *binary_recording_obstacle(const struct binary *binary);
