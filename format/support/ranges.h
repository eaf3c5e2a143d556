/* Sets of numbers as people write them: "0-3,8,12-". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "format/support/memory.h"

struct range {
    int64_t first, last;
};
typedef ARRAY(struct range) range_list;

/* Adds what `text` names. A range without an end runs to INT64_MAX. */
bool ranges_parse(range_list *ranges, const char *text);

/* These keep a list sorted and merged. */
void ranges_add(range_list *ranges, int64_t number);
void ranges_add_range(range_list *ranges, struct range range);

/* In a sorted list, the first range that does not end before `number`. */
size_t ranges_find(const range_list *ranges, int64_t number);

bool ranges_contain(const range_list *ranges, int64_t number);
int64_t ranges_count(const range_list *ranges);

/* To be freed. A long list is cut short with an ellipsis. */
char *ranges_format(const range_list *ranges);
