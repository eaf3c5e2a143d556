#include <stdio.h>

#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/memory.h"
#include "format/support/process.h"
#include "format/version.h"
#include "tools/verbs.h"

static const struct verb {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} verbs[] = {
    {"record", verb_record, "run an MPI job under the recorder"},
    {"info", verb_info, "summarise a trace"},
    {"dump", verb_dump, "print the calls in a trace"},
    {"check", verb_check, "say what went wrong in a run, where, and whose fault it is"},
    {"doctor", verb_doctor, "find the MPI libraries that a program pulls in"},
    {"diff", verb_diff, "find the first real difference between two runs"},
    {"sweep", verb_sweep, "replay on several libraries, layouts and sizes, and say which decides"},
    {"reduce", verb_reduce, "shrink a trace while its failure remains"},
    {"export", verb_export, "write a trace as a C program, or for Perfetto"},
    {"pack", verb_pack, "make one file of a trace, to attach to a bug report"},
    {"report", verb_report, "write a page about a failure, in HTML or Markdown"},
};

int verb_read_json_option(int argc, char **argv, const char *help, bool *as_json)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};
    *as_json = false;
    for (int option; (option = command_next_option(argc, argv, "h", options)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option != 'j')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        *as_json = true;
    }
    return -1;
}

static void print_help(void)
{
    puts("usage: mpitrace VERB [OPTION...] ...\n\n"
         "Records MPI jobs, and explains, compares, shrinks and shares their traces.\n");
    for (size_t i = 0; i < LENGTH_OF(verbs); i++)
        printf("  %-8s %s\n", verbs[i].name, verbs[i].purpose);
    puts("\nEach verb has a --help of its own. To replay a trace, use mpireplay.\n\n"
         "example: mpitrace record -o run1 -- mpiexec -n 60 ./app; mpitrace check run1");
}

int main(int argc, char **argv)
{
    error_command = "mpitrace";
    if (argc < 2) {
        error_print("no verb given; try --help");
        return EXIT_BAD_INPUT;
    }
    if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    for (size_t i = 0; i < LENGTH_OF(verbs); i++) {
        if (strcmp(argv[1], verbs[i].name) != 0)
            continue;
        /* A verb may have a temporary archive to remove. A job must get its signals as they were. */
        if (verbs[i].run != verb_record)
            process_catch_interruptions();
        int status = verbs[i].run(argc - 1, argv + 1);
        process_obey_interruption();
        return command_finish(status);
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("mpitrace " MPIREPLAY_VERSION);
    } else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_help();
    } else {
        error_print("unknown %s %s; try --help", argv[1][0] == '-' ? "option" : "verb", argv[1]);
        return EXIT_BAD_INPUT;
    }
    return command_finish(EXIT_FINE);
}
