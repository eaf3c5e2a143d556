/* Building and cleaning text for people to read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* These return memory for the caller to free. */
__attribute__((format(printf, 1, 2), returns_nonnull)) char *text_format(const char *format, ...);
__attribute__((returns_nonnull)) char *text_copy(const char *text);

/* Appends to an allocated string, which may start as NULL. */
__attribute__((format(printf, 2, 3))) void text_append(char **text, const char *format, ...);

/* Replaces control characters and broken UTF-8 in place, so that a trace cannot drive the terminal. */
char *text_make_printable(char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Returned by value, for use as a printf argument: text_bytes(n).text */
struct short_text {
    char text[40];
};
struct short_text text_bytes(int64_t bytes);  /* 16 KiB */
struct short_text text_number(int64_t count); /* 2,211,507 */

static inline const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Parses a whole decimal number within [least, most]. */
bool text_to_integer(const char *text, int64_t least, int64_t most, int64_t *value);

/* Parses a size such as 64M, 1.5 GiB or 500kb. All units are powers of 1024. */
bool text_to_bytes(const char *text, int64_t *bytes);

/* Frees a pointer, for variables declared SCOPED. */
void text_free_variable(void *variable);
#define SCOPED __attribute__((cleanup(text_free_variable)))

/* Like open_memstream, for one thread. */
FILE *text_open_stream(char **text, size_t *size);
