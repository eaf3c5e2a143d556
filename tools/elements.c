#include "tools/elements.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "format/support/text.h"

enum { LINE_WIDTH = 90 };

/* Steps through the scalars of a buffer as sent. A complex number is two. Set the first two members. */
struct element_cursor {
    const struct buffer *buffer;
    int64_t size;

    int64_t index, offset, bytes;
    enum handle type;
    enum arithmetic arithmetic; /* never complex */

    int block;
    int64_t block_start;
};

static bool element_next(struct element_cursor *cursor)
{
    cursor->index += cursor->bytes != 0;
    cursor->offset += cursor->bytes;
    for (; cursor->block < cursor->buffer->count; cursor->block++) {
        struct block block = buffer_block(cursor->buffer, cursor->block);
        int64_t within, in_block = cursor->offset - cursor->block_start;
        if (in_block >= block_bytes(block)) {
            cursor->block_start += block_bytes(block);
            continue;
        }
        cursor->type = datatype_scalar_at(block.type, in_block, &within);
        const struct element *element = &element_table[cursor->type];
        bool is_complex = element->arithmetic == ARITHMETIC_COMPLEX;
        cursor->arithmetic = is_complex ? ARITHMETIC_REAL : element->arithmetic;
        cursor->bytes = is_complex ? element->bytes / 2 : element->bytes;
        return cursor->bytes && cursor->offset + cursor->bytes <= cursor->size;
    }
    return false;
}

static long double element_real(const uint8_t *at, int64_t bytes)
{
    union {
        float narrow;
        double wide;
        long double widest;
    } value = {0};
    memcpy(&value, at, (size_t)bytes);
    return bytes == sizeof(float) ? value.narrow : bytes == sizeof(double) ? value.wide : value.widest;
}

/* How many numbers of the type lie from zero up to this one, with its sign. It must be finite. */
static __int128 real_ordinal(const uint8_t *at, int64_t bytes)
{
    unsigned __int128 bits = 0;
    memcpy(&bits, at, (size_t)bytes);
    bool is_x87 = bytes == sizeof(long double) && LDBL_MANT_DIG == 64;
    int sign = is_x87 ? 79 : (int)bytes * 8 - 1;
    unsigned __int128 size = bits & (((unsigned __int128)1 << sign) - 1);
    if (is_x87) /* it stores the leading bit that the others imply */
        size = (size >> 64 << 63) | (size & INT64_MAX);
    return bits >> sign & 1 ? -(__int128)size : (__int128)size;
}

static double ulps_between(const uint8_t *one, const uint8_t *other, int64_t bytes)
{
    if (!isfinite(element_real(one, bytes)) || !isfinite(element_real(other, bytes)))
        return -1;
    __int128 a = real_ordinal(one, bytes), b = real_ordinal(other, bytes);
    return (double)((unsigned __int128)MAX(a, b) - (unsigned __int128)MIN(a, b));
}

static struct element_text element_text(const struct element_cursor *cursor, const uint8_t *payload)
{
    struct element_text out;
    const uint8_t *at = payload + cursor->offset;
    int bytes = (int)cursor->bytes, unused = 64 - 8 * MIN(bytes, 8);
    uint64_t bits = 0;
    memcpy(&bits, at, (size_t)MIN(bytes, 8));
    if (cursor->arithmetic == ARITHMETIC_REAL) {
        int digits = bytes == sizeof(float)    ? FLT_DECIMAL_DIG
                     : bytes == sizeof(double) ? DBL_DECIMAL_DIG
                                               : LDBL_DECIMAL_DIG;
        snprintf(out.text, sizeof out.text, "%.*Lg", digits, element_real(at, bytes));
    } else if (cursor->arithmetic == ARITHMETIC_CHARACTER && bits >= ' ' && bits <= '~') {
        snprintf(out.text, sizeof out.text, "'%c'", *at);
    } else if (cursor->arithmetic == ARITHMETIC_SIGNED) {
        snprintf(out.text, sizeof out.text, "%" PRId64, (int64_t)(bits << unused) >> unused);
    } else if (cursor->arithmetic == ARITHMETIC_LOGICAL ||
               (cursor->arithmetic == ARITHMETIC_UNSIGNED && cursor->type != H_BYTE)) {
        snprintf(out.text, sizeof out.text, "%" PRIu64, bits);
    } else {
        char *end = stpcpy(out.text, "0x");
        for (int i = bytes - 1; i >= 0; i--)
            end += snprintf(end, sizeof "ff", "%02x", at[i]);
    }
    return out;
}

void elements_print(FILE *to, const char *indent, const struct buffer *buffer, const uint8_t *payload,
                    size_t size, int64_t most)
{
    struct element_cursor cursor = {buffer, (int64_t)size};
    int column = 0;
    bool has_more;
    while ((has_more = element_next(&cursor)) && cursor.index < most) {
        if (!column || column > LINE_WIDTH)
            column = fprintf(to, "%s%s[%" PRId64 "]", column ? "\n" : "", indent, cursor.index);
        column += fprintf(to, " %s", element_text(&cursor, payload).text);
    }
    if (has_more)
        fprintf(to, " ... and %s more", text_bytes(cursor.size - cursor.offset).text);
    if (column)
        fputc('\n', to);
}

struct element_changes elements_compare(const struct buffer *buffer, const uint8_t *one, const uint8_t *other,
                                        size_t size, int64_t most)
{
    struct element_changes changes = {0};
    for (struct element_cursor cursor = {buffer, (int64_t)size}; element_next(&cursor); changes.compared++) {
        const uint8_t *a = one + cursor.offset, *b = other + cursor.offset;
        if (memcmp(a, b, (size_t)cursor.bytes) == 0)
            continue;
        double ulps = cursor.arithmetic == ARITHMETIC_REAL ? ulps_between(a, b, cursor.bytes) : -1;
        changes.most_ulps = ulps < 0 || changes.most_ulps < 0 ? -1 : MAX(changes.most_ulps, ulps);
        if (changes.differing++ < most)
            *array_push(&changes.first) =
                (struct element_change){cursor.index,
                                        cursor.offset,
                                        cursor.type,
                                        {element_text(&cursor, one), element_text(&cursor, other)},
                                        ulps};
    }
    return changes;
}

static void print_ulps(FILE *to, const char *before, double ulps)
{
    if (ulps >= 1e15)
        fprintf(to, "%s%.2g ULPs", before, ulps);
    else if (ulps >= 0)
        fprintf(to, "%s%s ULP%s", before, text_number((int64_t)ulps).text, text_plural((int64_t)ulps));
}

void element_changes_print(FILE *to, const char *indent, const struct element_changes *changes,
                           const char *const labels[2])
{
    fprintf(to, "%s%s of %s element%s differ%s", indent, text_number(changes->differing).text,
            text_number(changes->compared).text, text_plural(changes->compared),
            changes->differing == 1 ? "s" : "");
    if (changes->differing > 1)
        print_ulps(to, ", by up to ", changes->most_ulps);
    fputc('\n', to);
    array_each (change, &changes->first) {
        fprintf(to, "%s  [%" PRId64 "] %s at byte %" PRId64 ": %s %s, %s %s", indent, change->index,
                predefined_table[change->type].name, change->offset, labels[0], change->values[0].text,
                labels[1], change->values[1].text);
        print_ulps(to, ", off by ", change->ulps);
        fputc('\n', to);
    }
}

static json_t *ulps_json(double ulps)
{
    return ulps < 0 ? json_null() : ulps < 1e15 ? json_integer((json_int_t)ulps) : json_real(ulps);
}

json_t *element_changes_json(const struct element_changes *changes, const char *const labels[2])
{
    json_t *first = json_array();
    array_each (change, &changes->first)
        json_array_append_new(first, json_pack("{sI sI ss ss ss so}", "index", (json_int_t)change->index,
                                               "offset", (json_int_t)change->offset, "type",
                                               predefined_table[change->type].name, labels[0],
                                               change->values[0].text, labels[1], change->values[1].text,
                                               "ulps", ulps_json(change->ulps)));
    return json_pack("{sI sI so so}", "compared", (json_int_t)changes->compared, "differing",
                     (json_int_t)changes->differing, "ulps", ulps_json(changes->most_ulps), "first", first);
}
