/* The statements of a C program that all ranks run. Each rank's are added in its order. Those that differ
 * only in their numbers are then merged across the ranks, and rolled into loops. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "format/support/map.h"
#include "format/support/memory.h"

/* In a statement's text, these stand for its numbers in turn. The second prints as " + 8", or not at all. */
#define NUMBER "\1"
#define OFFSET "\2"

enum { DEEPEST_LOOP = 3 };

/* On a rank, in some turn of the loops around it, this is value + differences[rank] + the steps so far. */
struct term {
    int64_t value;
    const int64_t *differences; /* NULL if it is the same on all of the statement's ranks */
    int64_t steps[DEEPEST_LOOP];
};

struct statement;
typedef ARRAY(struct statement) statement_list;

struct statement {
    const char *text;  /* NULL for a loop */
    const bool *ranks; /* that make it */
    struct term *terms;
    size_t term_count;
    uint64_t shape; /* of all but the terms' values */
    int64_t turns;
    statement_list body;
};

/* One rank's statement. */
struct draft {
    const char *text;
    size_t first_number, number_count;
};

struct script {
    ARRAY(struct draft) drafts;
    ARRAY(int64_t) numbers;
};

struct listing {
    int ranks;
    struct script *scripts;
    struct map interned; /* texts, sets of ranks and differences, so that equal ones have one address */
    statement_list statements;

    /* The statement being written. */
    struct script *script;
    char *text;
    size_t first_number;
};

void listing_init(struct listing *listing, int ranks);
void listing_release(struct listing *listing);
void statements_release(statement_list *statements);
const void *listing_intern(struct listing *listing, const void *bytes, size_t size);

/* These add to the statement being written for a rank. The numbers of a text follow it, in order. */
void listing_turn_to(struct listing *listing, int rank);
__attribute__((format(printf, 2, 3))) void listing_write(struct listing *listing, const char *format, ...);
void listing_add_numbers(struct listing *listing, const int64_t *numbers, size_t count);
void listing_end(struct listing *listing);

#define LISTING_PUT(listing, text, ...)                                                                      \
    (listing_write(listing, "%s", text), listing_add_numbers(listing, (const int64_t[]){__VA_ARGS__},        \
                                                             LENGTH_OF(((const int64_t[]){__VA_ARGS__}))))

/* merge.c, and then loops.c */
void listing_merge(struct listing *listing);
void listing_roll(struct listing *listing);

/* print.c. A formula is NULL if only a table will do, and a text if it is 0. Both are to be freed. */
char *term_formula(const struct listing *listing, const bool *ranks, const struct term *term);
char *term_text(const struct listing *listing, const bool *ranks, const struct term *term);
void listing_print_body(const struct listing *listing, FILE *output);
