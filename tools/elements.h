/* The bytes of a payload as elements of its datatype, for `diff` and `dump`. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "format/calls/exchange.h"

/* Prints the first `most` elements on lines that begin with `indent`. */
void elements_print(FILE *to, const char *indent, const struct buffer *buffer, const uint8_t *payload,
                    size_t size, int64_t most);

struct element_text {
    char text[72];
};

struct element_change {
    int64_t index, offset;
    enum handle type;
    struct element_text values[2];
    double ulps; /* negative unless both are finite floating-point numbers */
};

struct element_changes {
    int64_t compared, differing;
    double most_ulps; /* likewise, for any of them */
    ARRAY(struct element_change) first;
};

/* Compares the first `size` bytes of two payloads, and keeps up to `most` of the changes. Free those. */
struct element_changes elements_compare(const struct buffer *buffer, const uint8_t *one, const uint8_t *other,
                                        size_t size, int64_t most);

void element_changes_print(FILE *to, const char *indent, const struct element_changes *changes,
                           const char *const labels[2]);
json_t *element_changes_json(const struct element_changes *changes, const char *const labels[2]);
