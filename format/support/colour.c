#include "format/support/colour.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void colour_print(enum colour colour, const char *text)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    if (isatty(STDOUT_FILENO) && !(refusal && *refusal) && terminal && strcmp(terminal, "dumb") != 0)
        printf("\033[1;%dm%s\033[m", colour, text);
    else
        fputs(text, stdout);
}
