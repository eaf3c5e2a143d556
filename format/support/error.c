#include "format/support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "format/support/text.h"

enum { MESSAGE_SIZE = 1024 };

const char *error_command = "mpirecord";
static _Thread_local char message[MESSAGE_SIZE];

void error_set(const char *format, ...)
{
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *error_message(void)
{
    return message;
}

void error_print(const char *format, ...)
{
    char text[2 * MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", error_command, text_make_printable(text));
}

int error_report(enum exit_status status)
{
    error_print("%s", message);
    return (int)status;
}
