/* craft-trace FOLDER: writes the script on the standard input as an archive. tests/fuzz/support/script.h has
 * the syntax. With --vouch after it, only makes the checks fit definitions that were changed. */
#include "format/archive/checks.h"
#include "format/archive/write.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "tests/fuzz/support/script.h"

int main(int argc, char **argv)
{
    char *text = NULL;
    error_command = "craft-trace";
    if (argc == 3 && strcmp(argv[2], "--vouch") == 0)
        return checks_fill_anchor(argv[1]) ? EXIT_FINE : error_report(EXIT_FAILED);
    bool has_input = argc == 2 && getdelim(&text, &(size_t){0}, '\0', stdin) > 0;
    SCOPED char *input = text;
    struct scripted_trace *script = has_input ? script_parse(input) : NULL;
    if (!script)
        return EXIT_BAD_INPUT;
    bool written = trace_write(&script->trace, argv[1]);
    script_free(script);
    return written ? EXIT_FINE : error_report(EXIT_FAILED);
}
