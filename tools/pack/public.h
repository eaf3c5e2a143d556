/* Names that are the same at every site. They tell nothing of the application, and checks and replays go by
 * them. */
#pragma once

#include <stdbool.h>

/* A library of MPI's, of the system's or of ours, by its file's name. */
bool is_public_module(const char *name);

/* One that every program has. */
bool is_public_function(const char *name);

/* An info key that MPI libraries understand, and a value that is a number or made of the words that they
 * know. */
bool is_public_key(const char *key);
bool is_public_value(const char *value);

/* A process set or a data representation that the standard names. */
bool is_standard_name(const char *name);
