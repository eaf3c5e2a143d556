#include "format/support/ranges.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/text.h"

enum { RANGES_SHOWN = 12 };

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

static bool read_number(const char **at, int64_t *number)
{
    char *end;
    if (!isdigit((unsigned char)**at))
        return false;
    errno = 0;
    *number = strtoll(*at, &end, 10);
    *at = skip_blanks(end);
    return !errno;
}

bool ranges_parse(range_list *ranges, const char *text)
{
    for (const char *at = skip_blanks(text);; at = skip_blanks(at + 1)) {
        struct range range;
        if (!read_number(&at, &range.first))
            break;
        range.last = range.first;
        if (*at == '-') {
            at = skip_blanks(at + 1);
            range.last = INT64_MAX;
            if (*at && *at != ',' && !read_number(&at, &range.last))
                break;
        }
        if (range.last < range.first)
            return fail("the range in '%s' runs backwards", text);
        *array_push(ranges) = range;
        if (!*at)
            return true;
        if (*at != ',')
            break;
    }
    return fail("'%s' is not a list of numbers and ranges, such as 0-3,8,12-", text);
}

size_t ranges_find(const range_list *ranges, int64_t number)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].last < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ranges_add_range(range_list *ranges, struct range range)
{
    /* An open range ends at the largest number, which has no successor. */
    int64_t after = range.last + (range.last < INT64_MAX);
    size_t first = ranges_find(ranges, range.first - (range.first > INT64_MIN)), end = first;
    for (; end < ranges->count && ranges->items[end].first <= after; end++)
        range = (struct range){MIN(range.first, ranges->items[end].first),
                               MAX(range.last, ranges->items[end].last)};
    array_reserve(ranges, ranges->count + 1);
    if (end != first + 1)
        memmove(&ranges->items[first + 1], &ranges->items[end], (ranges->count - end) * sizeof range);
    ranges->count = ranges->count + 1 - (end - first);
    ranges->items[first] = range;
}

void ranges_add(range_list *ranges, int64_t number)
{
    ranges_add_range(ranges, (struct range){number, number});
}

bool ranges_contain(const range_list *ranges, int64_t number)
{
    array_each (range, ranges)
        if (number >= range->first && number <= range->last)
            return true;
    return false;
}

int64_t ranges_count(const range_list *ranges)
{
    __int128 count = 0;
    array_each (range, ranges)
        count += (__int128)range->last - range->first + 1;
    return (int64_t)MIN(count, INT64_MAX);
}

char *ranges_format(const range_list *ranges)
{
    char *text = text_copy("");
    for (size_t i = 0; i < ranges->count; i++) {
        const struct range *range = &ranges->items[i];
        if (i >= RANGES_SHOWN - 1 && i + 1 < ranges->count) {
            text_append(&text, "%s", i == RANGES_SHOWN - 1 ? ",..." : "");
            continue;
        }
        text_append(&text, "%s%" PRId64, i ? "," : "", range->first);
        if (range->last > range->first)
            text_append(&text, "-%" PRId64, range->last);
    }
    return text;
}
