/* Calls and their parts as text. Everything returned is for the caller to free. */
#pragma once

#include <stdio.h>

#include "format/archive/trace.h"

/* Prints a value of a field as an MPI programmer would write it. */
void describe_value(FILE *to, enum kind kind, int64_t value);

/* Prints "name=value", after `before`. */
void describe_field(FILE *to, const struct call *call, enum field_id id, const char *before);

/* Prints the function, its arguments and its results, on one line that it does not end. */
void describe_call(FILE *to, const struct call *call);

/* "solver.f90:88" if the line is known, else the function or the place in the module. */
char *describe_site(const struct site *site);

/* Takes the next frame off a copy of a rank's stack property. */
bool stack_next_frame(char **rest, struct site *frame);

/* What part of the run a trace has. NULL if that is all of it. */
char *describe_cut(const struct trace *trace);

/* "world", "self", or "comm3[0-2,5]". */
char *describe_comm(const struct trace *trace, int64_t comm);
