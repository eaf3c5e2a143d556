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

void ranges_add(range_list *ranges, int64_t number)
{
    size_t at = ranges->count;
    while (at > 0 && ranges->items[at - 1].first > number)
        at--;
    if (at > 0 && ranges->items[at - 1].last >= number - 1) {
        at--;
        ranges->items[at].last = MAX(ranges->items[at].last, number);
    } else {
        (void)array_push(ranges);
        memmove(&ranges->items[at + 1], &ranges->items[at], (ranges->count - 1 - at) * sizeof(struct range));
        ranges->items[at] = (struct range){number, number};
    }
    if (at + 1 < ranges->count && ranges->items[at + 1].first == ranges->items[at].last + 1) {
        ranges->items[at].last = ranges->items[at + 1].last;
        array_remove(ranges, at + 1);
    }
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
    int64_t count = 0;
    array_each (range, ranges)
        count += range->last - range->first + 1;
    return count;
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
