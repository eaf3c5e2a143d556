/* The type maps of MPI's predefined datatypes. */
#include <float.h>

#include "format/datatype/datatype.h"

_Static_assert(sizeof(long) == 8 && sizeof(long double) == 16,
               "predefined.def gives the sizes of 64-bit Linux");

enum {
#define HANDLE(kind, name)
#define SCALAR(name, arithmetic, bytes)                                                                      \
    BYTES_##name = (bytes),                                                                                  \
    ALIGN_##name = MAX(1, (bytes) / (ARITHMETIC_##arithmetic == ARITHMETIC_COMPLEX ? 2 : 1)),                \
    PADDED_##name = LDBL_MANT_DIG == 64 && ALIGN_##name == 16 && ARITHMETIC_##arithmetic != ARITHMETIC_NONE,
#define PAIR(name, value, index)                                                                             \
    BYTES_##name = BYTES_##value + BYTES_##index,                                                            \
    ALIGN_##name = ALIGN_##value + (ALIGN_##index > ALIGN_##value) * (ALIGN_##index - ALIGN_##value),
#include "format/calls/predefined.def"
};

const struct element element_table[PREDEFINED_END] = {
#define HANDLE(kind, name)
#define SCALAR(name, arithmetic, bytes) [H_##name] = {ARITHMETIC_##arithmetic, bytes, H_NULL, H_NULL},
#define PAIR(name, value, index) [H_##name] = {ARITHMETIC_PAIR, BYTES_##name, H_##value, H_##index},
#include "format/calls/predefined.def"
};

/* Laid out as the constructors would, but constant, so that loading the recorder runs no code. */
struct stored_type {
    struct datatype node;
    struct datatype_entry entries[2];
    struct datatype value, index;
};

#define SCALAR_NODE(name)                                                                                    \
    {                                                                                                        \
        .size = BYTES_##name, .extent = BYTES_##name, .true_ub = BYTES_##name,                               \
        .storage = sizeof(struct datatype), .shape = SHAPE_SCALAR, .element = H_##name,                      \
        .alignment = MIN(16, ALIGN_##name), .dense = true, .resized = !BYTES_##name, .padded = PADDED_##name \
    }

/* A pair is a C struct of two members, each of which is as large as its alignment. */
#define PAIR_NODE(name, first, second)                                                                       \
    {                                                                                                        \
        .size = BYTES_##name, .extent = 2 * (int64_t)ALIGN_##name, .true_ub = ALIGN_##name + BYTES_##second, \
        .count = 2, .storage = sizeof(struct stored_type), .depth = 1, .shape = SHAPE_LISTED,                \
        .element = H_##name, .alignment = ALIGN_##name, .dense = BYTES_##first == ALIGN_##name,              \
        .padded = PADDED_##first                                                                             \
    }

static const struct stored_type stored_types[PREDEFINED_END] = {
#define HANDLE(kind, name)
#define SCALAR(name, arithmetic, bytes) [H_##name] = {.node = SCALAR_NODE(name)},
#define PAIR(name, first, second)                                                                            \
    [H_##name] = {PAIR_NODE(name, first, second),                                                            \
                  {{0, 1, offsetof(struct stored_type, value), 0},                                           \
                   {ALIGN_##name, 1, offsetof(struct stored_type, index), BYTES_##first}},                   \
                  SCALAR_NODE(first),                                                                        \
                  SCALAR_NODE(second)},
#include "format/calls/predefined.def"
};

const struct datatype *datatype_predefined(int64_t handle)
{
    return handle_is_predefined(handle, KIND_TYPE) ? &stored_types[handle].node : NULL;
}
