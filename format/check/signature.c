/* Whether two datatypes hold the same sequence of values. Types that differ only in name, such as MPI_INT and
 * MPI_INTEGER, are let pass, and so are bytes, which programs use for anything. */
#include <inttypes.h>

#include "format/check/checker.h"

enum { SCALARS_COMPARED = 512 };

static bool are_alike(enum handle one, enum handle other)
{
    const struct element *a = &element_table[one], *b = &element_table[other];
    bool are_integers = a->arithmetic >= ARITHMETIC_SIGNED && a->arithmetic <= ARITHMETIC_CHARACTER &&
                        b->arithmetic >= ARITHMETIC_SIGNED && b->arithmetic <= ARITHMETIC_CHARACTER;
    return a->bytes == b->bytes && (a->arithmetic == b->arithmetic || are_integers);
}

static bool is_untyped(enum handle element)
{
    return element == H_BYTE || element == H_PACKED;
}

char *signature_difference(const struct datatype *sent, const struct datatype *received, int64_t bytes)
{
    if ((sent->element && sent->element == received->element) || is_untyped(sent->element) ||
        is_untyped(received->element))
        return NULL;
    bytes = MIN(bytes, 2 * MAX(sent->size, received->size));
    for (int64_t offset = 0, index = 0, within; offset < bytes && index < SCALARS_COMPARED; index++) {
        enum handle one = datatype_scalar_at(sent, offset, &within),
                    other = datatype_scalar_at(received, offset, &within);
        if (is_untyped(one) || is_untyped(other))
            return NULL;
        if (!are_alike(one, other))
            return text_format("element %" PRId64 " is sent as %s and received as %s", index,
                               predefined_table[one].name, predefined_table[other].name);
        offset += element_table[one].bytes;
    }
    return NULL;
}
