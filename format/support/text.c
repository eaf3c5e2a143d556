#include "format/support/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio_ext.h>
#include <stdlib.h>

#include "format/support/memory.h"

static char *append_formatted(char *text, const char *format, va_list arguments)
{
    int saved_errno = errno;
    va_list again;
    va_copy(again, arguments);
    size_t used = text ? strlen(text) : 0;
    size_t added = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    text = memory_resize(text, used + added, 1);
    errno = saved_errno;
    vsnprintf(text + used, added, format, arguments);
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = append_formatted(NULL, format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *text = append_formatted(*text, format, arguments);
    va_end(arguments);
}

char *text_copy(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}

/* The length of the well-formed, printable UTF-8 character at `at`, or 0. */
static size_t printable_length(const unsigned char *at)
{
    if (at[0] < 0x80)
        return at[0] >= ' ' && at[0] != 0x7f;
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    uint32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return at[0] >= 0xc2 && at[0] <= 0xf4 && code >= least && code <= 0x10ffff && !surrogate ? length : 0;
}

char *text_make_printable(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at;) {
        size_t length = printable_length(at);
        if (!length)
            *at = *at == '\t' || *at == '\n' ? ' ' : '?';
        at += MAX(length, 1);
    }
    return text;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

struct short_text text_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    while (unit + 1 < LENGTH_OF(units) && bytes >> (10 * (unit + 1)) > 0)
        unit++;
    int64_t scale = INT64_C(1) << (10 * unit);
    struct short_text out;
    if (bytes % scale == 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 " %s", bytes / scale, units[unit]);
    else if (bytes < 100000) /* exact sizes matter near a library's thresholds */
        snprintf(out.text, sizeof out.text, "%.30s B", text_number(bytes).text);
    else
        snprintf(out.text, sizeof out.text, "%.1f %s", (double)bytes / (double)scale, units[unit]);
    return out;
}

struct short_text text_number(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct short_text out;
    char *to = out.text;
    for (int i = 0; i < length; i++) {
        *to++ = digits[i];
        if (digits[i] != '-' && i + 1 < length && (length - 1 - i) % 3 == 0)
            *to++ = ',';
    }
    *to = '\0';
    return out;
}

bool text_to_integer(const char *text, int64_t least, int64_t most, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return !errno && end != text && !*end && *value >= least && *value <= most;
}

/* strtod would follow the application's locale. */
bool text_to_bytes(const char *text, int64_t *bytes)
{
    static const char digits[] = "0123456789", units[] = "kKmMgGtT";
    double size = 0, step = 1;
    text += strspn(text, " \t");
    size_t whole = strspn(text, digits), fraction = text[whole] == '.' ? strspn(text + whole + 1, digits) : 0;
    for (size_t i = 0; i < whole; i++)
        size = 10 * size + (*text++ - '0');
    text += fraction > 0;
    for (size_t i = 0; i < fraction; i++)
        size += (*text++ - '0') * (step /= 10);
    text += strspn(text, " ");
    const char *unit = *text ? strchr(units, *text) : NULL;
    if (unit) {
        size *= (double)(INT64_C(1024) << (unit - units) / 2 * 10);
        text += 1 + (text[1] == 'i' || text[1] == 'I');
    }
    text += *text == 'b' || *text == 'B';
    if (!(whole + fraction) || text[strspn(text, " \t\r")] || size > 1e18)
        return false;
    *bytes = (int64_t)size;
    return true;
}

void text_free_variable(void *variable)
{
    free(*(void **)variable);
}

FILE *text_open_stream(char **text, size_t *size)
{
    FILE *stream = open_memstream(text, size);
    if (!stream)
        memory_on_exhaustion();
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    return stream;
}
