/* The bridge between a trace's names and one MPI library's values. Nothing here links to a library: a back
 * end is backend.c compiled against one ABI's mpi.h, and all it yields is the data below. */
#pragma once

#include <string.h>

#include "format/calls/call.h"

/* Every parameter of every MPI function is an integer or a pointer, and takes one word when passed. */
typedef uintptr_t word;
typedef word mpi_function(word, word, word, word, word, word, word, word, word, word, word, word, word);

struct abi {
    const char *name;
    uint8_t handle_sizes[HANDLE_KINDS];
    word null_handles[HANDLE_KINDS];
    word predefined[PREDEFINED_END]; /* 0 for what the library lacks */
    int constants[CONSTANT_COUNT], modes[MODE_COUNT], error_classes[CLASSES_END];
    word in_place, automatic, status_ignore, statuses_ignore, unweighted, weights_empty;
    size_t status_size, status_source, status_tag, status_error;
};

/* Room for any library's MPI_Status. */
struct status_room {
    int64_t words[4];
};

/* The back ends. The first two are linked only if their headers were found at build time. */
void abi_describe_mpich(struct abi *abi);
void abi_describe_openmpi(struct abi *abi);
void abi_describe_standard(struct abi *abi);

/* Recognises a library, given its dlopen handle, by its symbols: file names vary by vendor. The library must
 * be in the global scope. */
bool abi_describe(struct abi *abi, void *library);

/* The library's own PMPI_ function, which no tool intercepts. NULL if it has none. */
mpi_function *abi_function(void *library, const struct function *function);

/* From the library's value to a trace's, and back, for kinds that have named constants. */
int64_t abi_constant_to_trace(const struct abi *abi, enum kind kind, int64_t value);
int64_t abi_constant_from_trace(const struct abi *abi, int64_t value);

/* Likewise for named bits. Those that the standard does not name are dropped. */
int64_t abi_modes_to_trace(const struct abi *abi, enum kind kind, int value);
int abi_modes_from_trace(const struct abi *abi, int64_t value);

enum error_class abi_error_class(const struct abi *abi, int class);

/* For a widened value of any kind but a handle or a buffer. */
static inline int64_t abi_value_to_trace(const struct abi *abi, enum kind kind, word value)
{
    bool may_be_named = kind_has_constants(kind) && ((int64_t)value < 0 || kind > KIND_INDEX);
    if (kind_has_modes(kind))
        return abi_modes_to_trace(abi, kind, (int)value);
    return may_be_named ? abi_constant_to_trace(abi, kind, (int64_t)value) : (int64_t)value;
}

/* The bytes that one value of a kind takes in the application's memory. */
static inline size_t abi_value_size(const struct abi *abi, enum kind kind, const struct function *function)
{
    if (kind_is_handle(kind))
        return abi->handle_sizes[kind];
    return function_takes_wide(function, kind) ? sizeof(int64_t) : sizeof(int);
}

/* An int leaves the rest of its word undefined, so every value is widened by its sign before use. */
static inline word abi_widen(word value, size_t size)
{
    return size == sizeof(int) ? (word)(int)value : value;
}

static inline word abi_load(word address, size_t size)
{
    return size == sizeof(int) ? (word) * (const int *)address : *(const word *)address;
}

static inline word abi_load_handle(const struct abi *abi, enum kind kind, const void *place)
{
    return abi_load((word)place, abi->handle_sizes[kind]);
}

static inline void abi_store(word address, size_t size, word value)
{
    if (size == sizeof(int))
        *(int *)address = (int)value;
    else
        *(word *)address = value;
}

static inline word abi_call(mpi_function *function, const word a[MAX_PARAMETERS])
{
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}

/* How many words a frequent function is called with: those that go in registers, or else a few more, or all.
 */
static inline int abi_words_of(const struct function *function)
{
    return !function->parameters[6] ? 6 : !function->parameters[7] ? 7 : MAX_PARAMETERS;
}

static inline word abi_call_with(int words, mpi_function *function, const word a[MAX_PARAMETERS])
{
    typedef word of_six(word, word, word, word, word, word),
        of_seven(word, word, word, word, word, word, word);
    return words == 6   ? ((of_six *)(void *)function)(a[0], a[1], a[2], a[3], a[4], a[5])
           : words == 7 ? ((of_seven *)(void *)function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6])
                        : abi_call(function, a);
}

static inline int abi_call_for_error(mpi_function *function, const word arguments[MAX_PARAMETERS])
{
    return (int)abi_call(function, arguments);
}

/* Calls an MPI function with the given words and yields its error code. */
#define ABI_CALL(function, ...) abi_call_for_error(function, (const word[MAX_PARAMETERS]){__VA_ARGS__})

/* The library's name and version in one line, such as "MPICH 4.0.2 (ch4:ucx)". Works before MPI_Init. To be
 * freed. */
char *abi_library_name(void *library);
