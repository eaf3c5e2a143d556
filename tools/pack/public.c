#include "tools/pack/public.h"

#include <fnmatch.h>

#include "format/calls/table.h"
#include "format/support/memory.h"
#include "format/support/text.h"

/* A trace's text could keep fnmatch busy for ever, and no public name is long. */
enum { LONGEST = 64 };

static bool matches_any(const char *text, const char *const *patterns)
{
    for (; *patterns && strlen(text) <= LONGEST; patterns++)
        if (fnmatch(*patterns, text, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

#define MATCHES(text, ...) matches_any(text, (const char *const[]){__VA_ARGS__, NULL})

bool is_public_module(const char *name)
{
    return MATCHES(name, "libmpi?(ch)?(fort|cxx).so*", "libmpi_@(abi|cxx|mpifh|usempi*).so*",
                   "lib@(open-pal|open-rte|mca_common_*|pmix|pmi|pmi2|hwloc).so*", "?(pmix_)mca_*.so",
                   "lib@(ucp|ucs|ucm|uct|uct_*|fabric|ibverbs|rdmacm|psm2|*-fi).so*",
                   "lib@(c|m|dl|rt|pthread|gcc_s|gomp|gfortran|stdc++).so*", "ld-linux*.so*",
                   "linux-vdso.so*", "lib@(record|yield).so");
}

bool is_public_function(const char *name)
{
    return MATCHES(name, "main", "MAIN__", "_start");
}

bool is_public_key(const char *key)
{
    return MATCHES(key, "mpi_@(assert_*|accumulate_granularity|hw_resource_type|minimum_memory_alignment)",
                   "mpi_@(memory_alloc_kinds|pset_name|size|initial_errhandler)", "thread_level",
                   "@(no_locks|accumulate_ordering|accumulate_ops|same_size|same_disp_unit)",
                   "alloc_@(shared_noncontig|shm)", "@(access_style|collective_buffering|file_perm)",
                   "cb_@(block_size|buffer_size|nodes|config_list)", "chunked?(_item|_size)",
                   "@(nb_proc|num_io_nodes|striping_factor|striping_unit|start_iodevice)",
                   "ind_@(rd|wr)_buffer_size", "direct_@(read|write)", "romio_*");
}

bool is_public_value(const char *value)
{
    SCOPED char *words = text_copy(value);
    for (char *rest = words, *word; (word = strsep(&rest, ",:"));)
        if (word[strspn(word, "0123456789*-")] &&
            !MATCHES(word, "@(true|false|TRUE|FALSE|enable|disable|automatic|ENABLE|DISABLE|AUTOMATIC|none)",
                     "[rw]a[rw]", "same_op?(_no_op)", "@(read|write)_@(once|mostly)", "?(reverse_)sequential",
                     "random", "MPI_THREAD_@(SINGLE|FUNNELED|SERIALIZED|MULTIPLE)", "@(mpi|system|alloc_mem)",
                     "mpi_@(shared_memory|errors_are_fatal|errors_abort|errors_return)",
                     "?(//)@(hwloc|Machine|Package|NUMANode|L[1-5]Cache|Core|PU)"))
            return is_standard_name(value);
    return true;
}

bool is_standard_name(const char *name)
{
    return MATCHES(name, PSET_WORLD, PSET_SELF, "native", "internal", "external32");
}
