#include "tests/fuzz/support/script_mutate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/calls/call.h"
#include "format/support/hash.h"
#include "format/support/text.h"

struct piece {
    const char *start, *end;
};

static uint64_t dice;

static size_t roll(size_t sides)
{
    dice = hash_words((int64_t)dice);
    return dice % MAX(sides, 1);
}

#define PICK(array) (array)[roll(LENGTH_OF(array))]

static struct piece any_piece(struct piece within, const char *separators)
{
    const char *start = within.start + roll((size_t)(within.end - within.start)), *end = start;
    while (start > within.start && !strchr(separators, start[-1]))
        start--;
    while (end < within.end && !strchr(separators, *end))
        end++;
    return (struct piece){start, end};
}

static struct piece any_line(const char *text)
{
    struct piece all = {text, text + strlen(text)}, line = any_piece(all, "\n");
    /* Most properties are only shown. */
    for (int again = 0; again < 3 && text_starts_with(line.start, "property"); again++)
        line = any_piece(all, "\n");
    return line;
}

static char *copy_of(struct piece piece)
{
    return text_format("%.*s", (int)(piece.end - piece.start), piece.start);
}

static char *replace(const char *text, struct piece piece, const char *with)
{
    return text_format("%.*s%s%s", (int)(piece.start - text), text, with, piece.end);
}

/* Ranks that go wrong alike get further than one that does alone. */
static char *replace_all(const char *text, const char *old, const char *with)
{
    char *changed = NULL;
    for (const char *at; *old && (at = strstr(text, old)); text = at + strlen(old))
        text_append(&changed, "%.*s%s", (int)(at - text), text, with);
    text_append(&changed, "%s", text);
    return changed;
}

static int64_t any_number(int64_t old)
{
    static const int powers[] = {7, 8, 12, 16, 20, 24, 30, 31, 31, 32, 32, 36, 40, 47, 57, 58, 62, 63};
    uint64_t power = UINT64_C(1) << PICK(powers), small = roll(5) - 2;
    uint64_t choices[] = {roll(8),       roll(8),        (uint64_t)old + small, (uint64_t)old + small,
                          -roll(20),     -roll(80),      roll(PREDEFINED_END),  H_FIRST_MADE + roll(6),
                          power + small, -power + small, (uint64_t)old + power, -(uint64_t)old};
    return (int64_t)PICK(choices);
}

static char *with_other_value(const char *word)
{
    const char *values = word + strcspn(word, "=");
    values = *values ? values + 1 : word;
    struct piece item = any_piece((struct piece){values, values + strlen(values)}, ",");
    const struct predefined *other = &PICK(predefined_table);
    if (*item.start == 'M' && other->kind != KIND_OPAQUE && roll(2))
        return replace(word, item, other->name);
    SCOPED char *number =
        text_format("%" PRId64 "%s", any_number(strtoll(item.start, NULL, 0)), roll(20) ? "" : ",1");
    return replace(word, item, number);
}

static void add_field(char **line, enum field_id id)
{
    static const char *const texts[] = {"native",  "external32", PSET_WORLD,
                                        PSET_SELF, "/canary",    "*/%0A#error%20\"\\"};
    enum kind kind = field_table[id].kind;
    int64_t value = kind == KIND_OPAQUE            ? 0
                    : !roll(8)                     ? any_number(0)
                    : kind == KIND_BUFFER          ? (int64_t)(1 + roll(4)) << 24
                    : !kind_is_handle(kind)        ? (int64_t)roll(3)
                    : field_is_result(id)          ? H_FIRST_MADE + (int64_t)roll(3)
                    : kind == KIND_COMM && roll(3) ? H_COMM_WORLD
                    : kind == KIND_TYPE && roll(2) ? H_INT
                    : kind == KIND_OP && roll(3)   ? H_SUM
                                                   : H_FIRST_MADE + (int64_t)roll(2);
    if (kind == KIND_TEXT)
        text_append(line, " %s=%s", field_table[id].name, PICK(texts));
    else
        text_append(line, " %s=%" PRId64, field_table[id].name, value);
    for (size_t more = field_is_list(id) ? roll(3) : 0; more; more--)
        text_append(line, ",%" PRId64, value);
}

static char *new_line(void)
{
    static const char *const others[] = {"shape ",  "claim ",  "comm 1,",
                                         "comm 0/", "node 1 ", "property * fault address="};
    const struct function *function = &PICK(function_table);
    if (!roll(8))
        return text_format("%s%" PRId64, PICK(others), any_number(0));
    char *line = text_format("%c %s", "**01"[roll(4)], function -> name);
    for (const uint8_t *id = function->parameters; *id; id++)
        add_field(&line, *id);
    return line;
}

/* Neighbours in the table are often forms of one call. */
static char *with_other_function(const char *word)
{
    const struct function *function = function_named(word);
    size_t near = function ? function_id(function) + FUNCTION_COUNT + roll(17) - 8 : roll(FUNCTION_COUNT);
    return text_copy(function_table[near % FUNCTION_COUNT].name);
}

static char *changed_word(const char *word)
{
    static const char *const extras[] = {"unfinished=1", "error=1", "thread=1",    "thread=2",   "depth=1",
                                         "repeats=9",    "site=3",  "event=4,128", "event=5,128"};
    char *longer = NULL;
    if (text_starts_with(word, "MPI_"))
        return with_other_function(word);
    switch (roll(10)) {
    case 0:
        return text_copy("");
    case 1:
        return text_format("%s %s", word, PICK(extras));
    case 2:
        longer = text_copy(word);
        add_field(&longer, (enum field_id)(1 + roll(FIELD_COUNT - 1)));
        return longer;
    default:
        return with_other_value(word);
    }
}

static char *change_word(const char *text)
{
    struct piece word = any_piece(any_line(text), " ");
    SCOPED char *old = copy_of(word), *changed = changed_word(old);
    return strlen(old) > 3 && !roll(3) ? replace_all(text, old, changed) : replace(text, word, changed);
}

static char *change_lines(const char *text, const char *other)
{
    struct piece place = any_line(text), borrowed = any_line(roll(2) ? other : text);
    for (size_t more = roll(2) * roll(8); more && *borrowed.end; more--)
        borrowed.end = strchrnul(borrowed.end + 1, '\n');
    SCOPED char *lines = roll(3) ? copy_of(borrowed) : new_line(), *added = text_format("\n%s", lines);
    switch (roll(8)) {
    case 0:
        return text_format("%.*s unfinished=1", (int)(place.end - text), text);
    case 1:
    case 2:
        return replace(text, place, "");
    default:
        return replace(text, (struct piece){place.end, place.end}, added);
    }
}

char *script_mutate(char *text, const char *other, uint64_t seed)
{
    dice = seed;
    char *changed = roll(3) ? change_word(text) : change_lines(text, other);
    free(text);
    return changed;
}
