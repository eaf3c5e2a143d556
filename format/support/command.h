/* What the commands share: reading options, and printing JSON. */
#pragma once

#include <getopt.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* getopt_long, but with one line of our own for a mistake. Returns '?' after printing it. */
int command_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* The one argument that is left after the options, or NULL after printing what is wrong. */
const char *command_operand(int argc, char **argv, const char *what);

/* The value of --last, such as 1000 or 10k. */
bool command_read_last(const char *text, int64_t *last);

/* Text from a trace may hold any bytes. */
json_t *json_text(const char *text);

/* Prints the object on stdout and releases it. */
void json_print(json_t *object);

/* `status`, unless the output could not be written. */
int command_finish(int status);
