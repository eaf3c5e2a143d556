/* mpitrace report: a page about a run, or the text of a bug report. */
#include <stdlib.h>

#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "tools/report/document.h"
#include "tools/report/facts.h"
#include "tools/verbs.h"

enum { DEFAULT_CALLS = 40000, MOST_CALLS = 1000000 };

static const char help[] =
    "usage: mpitrace report [OPTION...] TRACE\n\n"
    "Writes one HTML page that needs no network: the verdict, who waits for whom, a timeline around the\n"
    "failure, traffic and stacks. Or writes Markdown, to paste into a bug report on the MPI library.\n\n"
    "  -o FILE     a name that ends in .html or .md; default: the trace's name with .html, in this folder\n"
    "  --last N    only about the last N calls of each rank\n"
    "  --calls N   how many calls the timeline holds, of all ranks together; default: 40000\n\n"
    "example: mpitrace report run1 -o run1.html\n";

/* run1.html for run1, for run1/trace.otf2, and for run1 packed into a file. */
static char *default_output(const char *trace_path)
{
    SCOPED char *path = realpath(trace_path, NULL);
    if (!path)
        return text_copy("report.html");
    bool is_file = !file_is_folder(path), is_anchor = is_file && text_ends_with(path, ".otf2");
    if (is_anchor)
        *strrchr(path, '/') = '\0';
    char *name = basename(path);
    if (is_file && !is_anchor && strrchr(name, '.'))
        *(strstr(name, ".tar.") ? strstr(name, ".tar.") : strrchr(name, '.')) = '\0';
    return text_format("%s.html", *name ? name : "report");
}

static document_writer *writer_for(const char *output)
{
    const char *ending = strrchr(output, '.') ? strrchr(output, '.') : "";
    if (strcasecmp(ending, ".html") == 0 || strcasecmp(ending, ".htm") == 0)
        return html_write;
    if (strcasecmp(ending, ".md") == 0 || strcasecmp(ending, ".markdown") == 0)
        return markdown_write;
    return fail_null("cannot tell what to write to %s; end its name in .html or .md", output);
}

static bool report(const char *trace_path, const char *output, int64_t calls, int64_t last)
{
    document_writer *writer = writer_for(output);
    struct trace *trace = writer && document_may_go_to(output) ? trace_open_end(trace_path, last) : NULL;
    json_t *facts = trace ? facts_gather(trace, trace_path, writer == html_write ? calls : 0) : NULL;
    bool saved = facts && document_save(output, writer, facts);
    if (saved)
        printf("wrote %s%s\n", output,
               writer == markdown_write ? "; answer each FILL IN before you post it" : "");
    json_decref(facts);
    trace_close(trace);
    return saved;
}

int verb_report(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"calls", required_argument, NULL, 'c'},
                                            {"last", required_argument, NULL, 'E'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *output = NULL;
    int64_t calls = DEFAULT_CALLS, last = 0;
    for (int option; (option = command_next_option(argc, argv, "ho:", options)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option == 'h' || option == '?')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        if (option == 'o') {
            output = optarg;
        } else if (option == 'E') {
            if (!command_read_last(optarg, &last))
                return error_report(EXIT_BAD_INPUT);
        } else if (!text_to_integer(optarg, 1, MOST_CALLS, &calls)) {
            error_print("--calls takes a number from 1 to %d, not %s", MOST_CALLS, optarg);
            return EXIT_BAD_INPUT;
        }
    }
    const char *path = command_operand(argc, argv, "trace");
    if (!path)
        return EXIT_BAD_INPUT;
    SCOPED char *chosen = output ? text_copy(output) : default_output(path);
    return report(path, chosen, calls, last) ? EXIT_FINE : error_report(EXIT_BAD_INPUT);
}
