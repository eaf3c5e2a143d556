#include "tools/replaying.h"

#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"

bool verb_take_replay_option(struct replay_options *options, int option, const char *value)
{
    if (option == 'H' || option == 'V')
        return fail("%s is an option of mpireplay alone", option == 'H' ? "--hold" : "--version");
    return options_take(options, option, value);
}

void replay_option_add(struct command_line *arguments, int option, const char *value)
{
    const struct option *known = option_table;
    while (known->val != option)
        known++;
    command_line_add(arguments, "--%s%s%s", known->name, known->has_arg ? "=" : "",
                     known->has_arg ? value : "");
}

/* The ranks' own output comes before it. */
static char *last_complaint(const char *errors, int status)
{
    static const char mark[] = "mpireplay: ";
    const char *last = NULL;
    for (const char *at = errors; (at = strstr(at, mark)); at++)
        last = at + strlen(mark);
    return last ? text_format("%.*s", (int)strcspn(last, "\n"), last)
                : text_format("mpireplay ended with status %d", status);
}

struct replay_result replay_in_child(const struct command_line *arguments, const char *trace)
{
    SCOPED char *replayer = file_installed("bin/mpireplay"), *output = NULL, *errors = NULL;
    if (!replayer)
        return (struct replay_result){EXIT_NOT_TRIED, NULL, text_copy(error_message())};
    struct command_line line = {0};
    command_line_add(&line, "%s", replayer);
    command_line_add(&line, "--json");
    array_each (word, arguments)
        command_line_add(&line, "%s", *word);
    command_line_add(&line, "--");
    command_line_add(&line, "%s", trace);
    struct replay_result result = {process_capture(&line, &output, &errors)};
    command_line_release(&line);
    result.report = json_loads(output, 0, NULL);
    if (!result.report && (result.status == EXIT_FINE || result.status == EXIT_FAILED))
        result.status = EXIT_NOT_TRIED;
    if (result.status != EXIT_FINE && result.status != EXIT_FAILED)
        result.complaint = text_make_printable(last_complaint(errors, result.status));
    return result;
}
