/* A listing as the body of a C function. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/support/ranges.h"
#include "format/support/text.h"
#include "tools/export/listing.h"

enum { INDENT = 4, WIDTH = 110 };

static const char loop_variables[DEEPEST_LOOP] = {'i', 'j', 'm'};

/* Appends "+ 3 * name" as a person would write it, with the product computed in a long where it must be. */
static void append_product(char **sum, int64_t factor, const char *name)
{
    if (!factor)
        return;
    uint64_t size = factor < 0 ? -(uint64_t)factor : (uint64_t)factor;
    text_append(sum, "%s", factor < 0 ? (*sum ? " - " : "-") : *sum ? " + " : "");
    if (size > 1 || !name)
        text_append(sum, "%" PRIu64 "%s", size, !name ? "" : size > INT16_MAX ? "L * " : " * ");
    text_append(sum, "%s", name ? name : "");
}

/* What a formula's value on each rank is a multiple of. */
struct basis {
    enum { BY_RANK, BY_NEIGHBOUR, BY_PARTNER } kind;
    int shift;
};

static int64_t basis_at(struct basis basis, int rank, int ranks)
{
    return basis.kind == BY_RANK ? rank : basis.kind == BY_PARTNER ? rank ^ 1 : (rank + basis.shift) % ranks;
}

static char *formula_on(const struct listing *listing, const bool *ranks, const struct term *term,
                        struct basis basis)
{
    int first = 0;
    while (!ranks[first])
        first++;
    int64_t origin = basis_at(basis, first, listing->ranks), factor = 0, points = 1;
    for (int rank = first + 1; rank < listing->ranks; rank++) {
        int64_t distance = basis_at(basis, rank, listing->ranks) - origin;
        factor =
            points > 1 || !ranks[rank] ? factor : (int64_t)((__int128)term->differences[rank] / distance);
        if (ranks[rank] && (__int128)factor * distance != term->differences[rank])
            return NULL;
        points += ranks[rank];
    }
    /* A line goes through any two points. */
    if (points < 3 && factor != 1)
        return NULL;
    SCOPED char *name = basis.kind == BY_NEIGHBOUR
                            ? text_format("(rank + %d) %% %d", basis.shift, listing->ranks)
                            : text_copy(basis.kind == BY_RANK ? "rank" : "(rank ^ 1)");
    SCOPED char *factor_name = basis.kind == BY_NEIGHBOUR && factor != 1 ? text_format("(%s)", name) : NULL;
    char *sum = NULL;
    int64_t constant = (int64_t)((uint64_t)term->value - (uint64_t)factor * (uint64_t)origin);
    append_product(&sum, factor < 0 ? constant : 0, NULL);
    append_product(&sum, factor, factor_name ? factor_name : name);
    append_product(&sum, factor < 0 ? 0 : constant, NULL);
    return sum;
}

char *term_formula(const struct listing *listing, const bool *ranks, const struct term *term)
{
    /* A ring wraps around at the rank with the least value. */
    int least = -1;
    for (int rank = 0; rank < listing->ranks; rank++)
        least =
            ranks[rank] && (least < 0 || term->differences[rank] < term->differences[least]) ? rank : least;
    struct basis bases[] = {{BY_RANK}, {BY_NEIGHBOUR, listing->ranks - least}, {BY_PARTNER}};
    char *formula = NULL;
    for (size_t i = 0; i < LENGTH_OF(bases) && !formula; i++)
        formula = formula_on(listing, ranks, term, bases[i]);
    return formula;
}

char *term_text(const struct listing *listing, const bool *ranks, const struct term *term)
{
    char *sum = term->differences ? term_formula(listing, ranks, term) : NULL;
    if (term->differences && !sum) {
        for (int rank = 0; rank < listing->ranks; rank++)
            text_append(&sum, "%s%" PRId64, rank ? ", " : "BY_RANK(",
                        ranks[rank] ? (int64_t)((uint64_t)term->value + (uint64_t)term->differences[rank])
                                    : 0);
        text_append(&sum, ")");
    } else if (!term->differences) {
        append_product(&sum, term->value, NULL);
    }
    for (int depth = 0; depth < DEEPEST_LOOP; depth++)
        append_product(&sum, term->steps[depth], (const char[]){loop_variables[depth], '\0'});
    return sum;
}

/* A long line breaks after a comma that is not in a string. */
static void print_line(FILE *output, int depth, const char *line)
{
    for (int indent = depth * INDENT; *line; indent = (depth + 2) * INDENT) {
        size_t length = strlen(line), cut = length;
        bool is_quoted = false;
        for (size_t i = 0;
             (int)length + indent > WIDTH && i < length && ((int)i + indent < WIDTH || cut == length); i++) {
            is_quoted ^= line[i] == '"';
            cut = !is_quoted && line[i] == ',' && line[i + 1] == ' ' ? i + 1 : cut;
        }
        fprintf(output, "%*s%.*s\n", indent, "", (int)cut, line);
        line += cut + (cut < length);
    }
}

static void print_statement(const struct listing *listing, const struct statement *statement, int depth,
                            FILE *output)
{
    SCOPED char *line = text_copy("");
    const struct term *term = statement->terms;
    for (const char *at = statement->text;; at++) {
        size_t length = strcspn(at, NUMBER OFFSET "\n");
        text_append(&line, "%.*s", (int)length, at);
        at += length;
        if (!*at || *at == '\n') {
            print_line(output, depth, line);
            *line = '\0';
            if (!*at)
                return;
            continue;
        }
        SCOPED char *value = term_text(listing, statement->ranks, term++);
        if (*at == *NUMBER)
            text_append(&line, "%s", value ? value : "0");
        else if (value)
            text_append(&line, *value == '-' ? " - %s" : " + %s", value + (*value == '-'));
    }
}

/* NULL if that is all of them. */
static char *condition_for(const struct listing *listing, const bool *ranks)
{
    range_list in = {0}, out = {0};
    for (int rank = 0; rank < listing->ranks; rank++)
        ranges_add(ranks[rank] ? &in : &out, rank);
    char *condition = NULL;
    if (ranges_count(&out) == 1 && ranges_count(&in) > 1)
        condition = text_format("rank != %d",
                                (int)((const bool *)memchr(ranks, false, (size_t)listing->ranks) - ranks));
    else if (out.count && ranges_count(&in) == (int64_t)in.count &&
             ranges_count(&out) == (int64_t)out.count && in.count > 1)
        condition = text_format("rank %% 2 == %" PRId64, in.items[0].first);
    for (size_t i = 0, count = out.count && !condition ? in.count : 0; i < count; i++) {
        int first = (int)in.items[i].first, last = (int)in.items[i].last;
        text_append(&condition, "%s", i ? " || " : "");
        if (first == last)
            text_append(&condition, "rank == %d", first);
        else if (!first || last + 1 == listing->ranks)
            text_append(&condition, first ? "rank >= %d" : "rank <= %d", first ? first : last);
        else
            text_append(&condition, count > 1 ? "(rank >= %d && rank <= %d)" : "rank >= %d && rank <= %d",
                        first, last);
    }
    free(in.items);
    free(out.items);
    return condition;
}

static void print_list(const struct listing *listing, const statement_list *statements, int depth, int loops,
                       FILE *output)
{
    if (!statements->count)
        return;
    for (const struct statement *statement = statements->items, *end = statement + statements->count;
         statement < end;) {
        if (!statement->text) {
            char name = loop_variables[MIN(loops, DEEPEST_LOOP - 1)];
            fprintf(output, "%*sfor (long %c = 0; %c < %" PRId64 "; %c++) {\n", depth * INDENT, "", name,
                    name, statement->turns, name);
            print_list(listing, &statement++->body, depth + 1, loops + 1, output);
            fprintf(output, "%*s}\n", depth * INDENT, "");
            continue;
        }
        const struct statement *last = statement;
        while (last + 1 < end && last[1].ranks == statement->ranks)
            last++;
        SCOPED char *condition = condition_for(listing, statement->ranks);
        bool has_braces = condition && (last > statement || strchr(statement->text, '\n'));
        if (condition)
            fprintf(output, "%*sif (%s)%s\n", depth * INDENT, "", condition, has_braces ? " {" : "");
        while (statement <= last)
            print_statement(listing, statement++, depth + (condition != NULL), output);
        if (has_braces)
            fprintf(output, "%*s}\n", depth * INDENT, "");
    }
}

void listing_print_body(const struct listing *listing, FILE *output)
{
    print_list(listing, &listing->statements, 1, 0, output);
}
