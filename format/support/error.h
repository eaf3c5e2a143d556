/* One way to fail: describe the error where it is first seen, return false or NULL, and let the command
 * print the description. */
#pragma once

#include <stdbool.h>

/* The exit statuses of every command. */
enum exit_status { EXIT_FINE = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2, EXIT_NOT_TRIED = 125 };

/* Sets this thread's message. The arguments may include the previous one, and %m names errno. */
__attribute__((format(printf, 1, 2), cold)) void error_set(const char *format, ...);
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_null(...) (error_set(__VA_ARGS__), NULL)

const char *error_message(void);

/* Prints "command: message" on stderr as one line of plain text. */
__attribute__((format(printf, 1, 2), cold)) void error_print(const char *format, ...);

/* Prints the last message and returns `status`. */
int error_report(enum exit_status status);

/* What error_print calls this process. */
extern const char *error_command;
