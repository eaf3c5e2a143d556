/* The verbs of mpitrace. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

#include <stdbool.h>

int verb_record(int argc, char **argv);
int verb_info(int argc, char **argv);
int verb_dump(int argc, char **argv);
int verb_check(int argc, char **argv);
int verb_doctor(int argc, char **argv);
int verb_diff(int argc, char **argv);
int verb_sweep(int argc, char **argv);
int verb_reduce(int argc, char **argv);
int verb_export(int argc, char **argv);
int verb_pack(int argc, char **argv);
int verb_report(int argc, char **argv);

/* Reads the options of a verb whose only ones are --json and --help. Returns -1 to go on, or an exit status.
 */
int verb_read_json_option(int argc, char **argv, const char *help, bool *as_json);
