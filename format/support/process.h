/* Starting other programs, and seeing them out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Names the running kernel. A host name would not do, since each container may have its own. */
uint64_t this_machine(void);

/* That this process may run on. */
int process_core_count(void);

/* A command line being put together. It owns its words. */
struct command_line {
    char **items;
    size_t count, capacity;
};

__attribute__((format(printf, 2, 3))) void command_line_add(struct command_line *line, const char *format,
                                                            ...);

/* Splits text as a shell would, running nothing. */
bool command_line_add_words(struct command_line *line, const char *text);
void command_line_release(struct command_line *line);

enum process_options {
    PROCESS_OUTPUT_TO_STDERR = 1 << 0,
    PROCESS_NO_INPUT = 1 << 1,
    PROCESS_DIES_WITH_PARENT = 1 << 2,
    PROCESS_OWN_GROUP = 1 << 3, /* out of reach of the terminal, and to be killed with its children */
};

/* Sends both outputs to the descriptor `log` unless that is -1. Returns -1 if the program cannot be started.
 */
pid_t process_start(struct command_line *line, unsigned options, int log);

/* Waits, and returns the status as a shell gives it. */
int process_wait(pid_t process);

/* Runs a program with no input, and passes an interruption on to it. Returns its status, or -1. What it
 * printed is to be freed. */
int process_capture(struct command_line *line, char **output, char **errors);

/* Catches the signals that ask a command to stop, which then has time to tidy up. */
void process_catch_interruptions(void);

/* The signal that was caught, or 0. */
int process_interruption(void);

/* For a command that was waiting for just that. */
void process_forget_interruption(void);

/* Dies of the caught signal, if there was one. */
void process_obey_interruption(void);

/* Puts a library of ours first in LD_PRELOAD, for the programs started from now on. */
bool process_preload(const char *library);
