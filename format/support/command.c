#include "format/support/command.h"

#include <string.h>

#include "format/support/error.h"
#include "format/support/text.h"

int command_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    /* A leading + stops at the first operand, and the colon tells a missing value from an unknown option. */
    SCOPED char *spec = *letters == '+' ? text_format("+:%s", letters + 1) : text_format(":%s", letters);
    opterr = 0;
    int option = getopt_long(argc, argv, spec, options, NULL);
    if (option != '?' && option != ':')
        return option;
    const char *typed = argv[optind - 1];
    SCOPED char *name =
        optopt && !text_starts_with(typed, "--") ? text_format("-%c", optopt) : text_copy(typed);
    if (option == ':')
        error_print("%s needs a value", name);
    else
        error_print("unknown option %s; try --help", name);
    return '?';
}

const char *command_operand(int argc, char **argv, const char *what)
{
    if (optind + 1 == argc)
        return argv[optind];
    if (optind == argc)
        error_print("no %s given; try --help", what);
    else
        error_print("expected one %s, but got %s and %s", what, argv[optind], argv[optind + 1]);
    return NULL;
}

bool command_read_last(const char *text, int64_t *last)
{
    SCOPED char *digits = text_copy(text);
    char *to = digits;
    for (const char *from = text; *from; from++)
        if (*from != ',' && *from != '_')
            *to++ = *from;
    *to = '\0';
    char *unit;
    double calls = strtod(digits, &unit);
    calls *= unit == digits               ? 0
             : !*unit                     ? 1
             : strcasecmp(unit, "k") == 0 ? 1e3
             : strcmp(unit, "M") == 0     ? 1e6
                                          : 0;
    if (!(calls >= 1 && calls <= 1e15) || calls != (double)(int64_t)calls)
        return fail("--last needs a number of calls, such as 1000 or 50k, not '%s'", text);
    *last = (int64_t)calls;
    return true;
}

json_t *json_text(const char *text)
{
    json_t *value = json_string(text);
    if (value)
        return value;
    SCOPED char *cleaned = text_copy(text);
    return json_string(text_make_printable(cleaned));
}

void json_print(json_t *object)
{
    json_dumpf(object, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(object);
}

int command_finish(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    error_print("cannot write the output: %m");
    return EXIT_BAD_INPUT;
}
