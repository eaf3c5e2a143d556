#include "format/check/colour.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/abi/launcher.h"

/* Open MPI gives each rank a terminal of its own, even where the launcher's output goes to a file. */
static bool output_is_on_terminal(void)
{
    return isatty(STDOUT_FILENO) && launcher_facts().rank < 0;
}

void colour_print(enum colour colour, const char *text)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    if (output_is_on_terminal() && !(refusal && *refusal) && terminal && strcmp(terminal, "dumb") != 0)
        printf("\033[1;%dm%s\033[m", colour, text);
    else
        fputs(text, stdout);
}
