#include "format/calls/table.h"

#include <string.h>

_Static_assert(F_TRIPLES <= UINT8_MAX, "a field id must fit a byte");
_Static_assert(PREDEFINED_END <= H_FIRST_MADE, "predefined handles must stay below the made ones");

const struct field field_table[FIELD_COUNT] = {
    {"", KIND_OPAQUE, PASS_NOTED, F_NONE},
#define FIELD(id, name, kind, passing, length) {name, KIND_##kind, PASS_##passing, F_##length},
#include "format/calls/fields.def"
};

const struct function function_table[FUNCTION_COUNT] = {
#define CALL(name, family, forms, ...) {"MPI_" #name, FN_##name, FAMILY_##family, forms, {__VA_ARGS__}},
#include "format/calls/calls.def"
    {"MPI_Wtime", FN_Wtime, FAMILY_LOCAL, FORM_POLL, {F_NONE}},
    {"finding", FN_FINDING, FAMILY_FINDING, 0, {F_NONE}},
    {"held", FN_HELD, FAMILY_FINDING, 0, {F_NONE}},
};

const struct constant constant_table[CONSTANT_COUNT] = {
#define CONSTANT(kind, name) {"MPI_" #name, KIND_##kind},
#include "format/calls/constants.def"
};

const struct constant mode_table[MODE_COUNT] = {
#define MODE(kind, name) {"MPI_MODE_" #name, KIND_##kind},
#include "format/calls/modes.def"
};

const char *const error_class_names[CLASSES_END] = {
    "an unnamed class",
#define CLASS(name) "MPI_ERR_" #name,
#include "format/calls/errors.def"
};

const struct predefined predefined_table[PREDEFINED_END] = {
    {"null", KIND_OPAQUE},
    {"unknown", KIND_OPAQUE},
#define HANDLE(kind, name) {"MPI_" #name, KIND_##kind},
#include "format/calls/predefined.def"
};

int function_position(const struct function *function, enum field_id id)
{
    for (int i = 0; function->parameters[i]; i++)
        if (function->parameters[i] == id)
            return i;
    return -1;
}

const struct function *function_named(const char *name)
{
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (strcmp(function_table[i].name, name) == 0)
            return &function_table[i];
    return NULL;
}

enum field_id field_named(const char *name)
{
    for (int i = F_NONE + 1; i < FIELD_COUNT; i++)
        if (strcmp(field_table[i].name, name) == 0)
            return (enum field_id)i;
    return F_NONE;
}
