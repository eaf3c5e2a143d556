#include "format/support/error.h"
#include "tools/export/perfetto.h"
#include "tools/verbs.h"

int verb_export(int argc, char **argv)
{
    struct trace *trace = argc == 4 ? trace_open(argv[1]) : NULL;
    FILE *output = trace ? fopen(argv[3], "we") : NULL;
    bool written = output && export_perfetto(trace, output) && fclose(output) == 0;
    trace_close(trace);
    return written ? EXIT_FINE : error_report(EXIT_BAD_INPUT);
}
