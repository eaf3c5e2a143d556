/* mpitrace export: a trace as a C program, or as a timeline for Perfetto. */
#include <stdlib.h>
#include <unistd.h>

#include "format/support/command.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "tools/export/perfetto.h"
#include "tools/export/program.h"
#include "tools/verbs.h"

static const char help[] =
    "usage: mpitrace export [-o FILE] TRACE\n\n"
    "Writes a trace as one C file that needs only mpicc, and checks its own results. Run mpitrace reduce\n"
    "first, to make it short.\n\n"
    "  -o FILE.c      where the program goes; default: the standard output\n"
    "  -o FILE.json   write a timeline for Perfetto instead\n\n"
    "example: mpitrace export small/trace.otf2 -o repro.c\n";

static enum exit_status write_to(struct trace *trace, const char *path, FILE *output)
{
    if (path && text_ends_with(path, ".json"))
        return export_perfetto(trace, output) ? EXIT_FINE : EXIT_BAD_INPUT;
    return program_export(trace, path ? basename(path) : "repro.c", output);
}

/* The file appears whole or not at all. */
static enum exit_status write_file(struct trace *trace, const char *path)
{
    SCOPED char *draft = text_format("%s.%d.part", path, getpid());
    FILE *output = fopen(draft, "wxe");
    if (!output) {
        error_set("cannot write %s: %m", path);
        return EXIT_BAD_INPUT;
    }
    enum exit_status status = write_to(trace, path, output);
    bool is_written = !ferror(output) & (fclose(output) == 0);
    if (status == EXIT_FINE && !(is_written ? file_move(draft, path) : fail("cannot write %s: %m", path)))
        status = EXIT_BAD_INPUT;
    unlink(draft);
    return status;
}

int verb_export(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *path = NULL;
    for (int option; (option = command_next_option(argc, argv, "o:h", options)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option != 'o')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        path = strcmp(optarg, "-") == 0 ? NULL : optarg;
    }
    const char *source = command_operand(argc, argv, "trace");
    if (!source)
        return EXIT_BAD_INPUT;
    if (path && !text_ends_with(path, ".c") && !text_ends_with(path, ".json")) {
        error_print("-o must end in .c for a program or in .json for Perfetto, not '%s'", path);
        return EXIT_BAD_INPUT;
    }
    struct trace *trace = trace_open(source);
    enum exit_status status = !trace ? EXIT_BAD_INPUT
                              : path ? write_file(trace, path)
                                     : write_to(trace, NULL, stdout);
    trace_close(trace);
    return status == EXIT_FINE ? EXIT_FINE : error_report(status);
}
