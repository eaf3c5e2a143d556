/* mpitrace check: a trace's verdict and findings, with no MPI at hand. */
#include <inttypes.h>

#include "format/check/colour.h"
#include "format/check/diagnosis.h"
#include "format/describe.h"
#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "tools/verbs.h"

static const char help[] =
    "usage: mpitrace check [OPTION...] TRACE\n\n"
    "Says what went wrong in a finished, dead or running job, where, and whose fault it is.\n"
    "Exits with 1 if there is a failure or a finding.\n\n"
    "  --last N  only about the last N calls of each rank, which is quick however long the run\n"
    "  --json    print one JSON object\n\n"
    "example: mpitrace check run1/trace.otf2\n";

static void print_text(const struct diagnosis *diagnosis, const char *operands)
{
    const struct trace *trace = diagnosis->trace;
    enum verdict verdict = diagnosis_verdict(diagnosis);
    if (verdict == VERDICT_CLEAN) {
        colour_print(COLOUR_GOOD, "clean");
        printf("%s: %d rank%s, %s calls\n", diagnosis->running ? " so far, and still running" : "",
               trace->ranks, text_plural(trace->ranks), text_number(trace->calls).text);
    }
    diagnosis_print_failures(diagnosis);
    diagnosis_print_findings(diagnosis);
    SCOPED char *cut = describe_cut(trace);
    if (cut)
        printf("checked %s\n", cut);
    if (trace->lacks)
        printf("this trace from %s lacks %s\n", trace->tool, trace->lacks);
    if (verdict == VERDICT_CLEAN && !diagnosis->running)
        printf("next: mpireplay %s, which %s\n", operands,
               trace->lacks ? "checks the library on the same traffic" : "also checks reductions");
    else if (verdict != VERDICT_CLEAN && verdict != VERDICT_STOPPED &&
             diagnosis->failures.items[0].place.function)
        printf("next: mpireplay %s\n", operands);
}

static void print_json(const struct diagnosis *diagnosis)
{
    const struct trace *trace = diagnosis->trace;
    json_t *object = diagnosis_json(diagnosis, trace);
    json_object_set_new(object, "running", json_boolean(diagnosis->running));
    json_object_set_new(object, "lacks", trace->lacks ? json_text(trace->lacks) : json_null());
    json_print(object);
}

/* Sealing and reading a large run takes long, and how it ended is known at once. */
static void look_at_end_first(const char *path)
{
    enum { LARGE_BYTES = 32 << 20, CALLS = 1000 };
    struct trace *end = trace_unsealed_bytes(path) > LARGE_BYTES ? trace_open_end(path, CALLS) : NULL;
    struct diagnosis diagnosis;
    if (end && diagnose(end, end, &diagnosis)) {
        error_print("by the last %d calls of each rank: %s%s%s; now checking the rest, which --last %d skips",
                    CALLS, verdict_name(diagnosis_verdict(&diagnosis)), diagnosis.failures.count ? ": " : "",
                    diagnosis.failures.count ? diagnosis.failures.items[0].headline : "", CALLS);
        diagnosis_release(&diagnosis);
    }
    trace_close(end);
}

static int check(const char *path, int64_t last, bool as_json)
{
    if (!last)
        look_at_end_first(path);
    struct trace *trace = trace_open_end(path, last);
    struct diagnosis diagnosis;
    if (!trace || !diagnose(trace, trace, &diagnosis)) {
        trace_close(trace);
        return error_report(EXIT_BAD_INPUT);
    }
    SCOPED char *operands = last ? text_format("%s --last %" PRId64, path, last) : text_copy(path);
    if (as_json)
        print_json(&diagnosis);
    else
        print_text(&diagnosis, operands);
    int status = diagnosis.failures.count || diagnosis.findings.count ? EXIT_FAILED : EXIT_FINE;
    diagnosis_release(&diagnosis);
    trace_close(trace);
    return status;
}

int verb_check(int argc, char **argv)
{
    static const struct option options[] = {{"last", required_argument, NULL, 'E'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    bool as_json = false;
    int64_t last = 0;
    for (int option; (option = command_next_option(argc, argv, "h", options)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option == 'h' || option == '?')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        if (option == 'E' && !command_read_last(optarg, &last))
            return error_report(EXIT_BAD_INPUT);
        as_json |= option == 'j';
    }
    const char *path = command_operand(argc, argv, "trace");
    return path ? check(path, last, as_json) : EXIT_BAD_INPUT;
}
