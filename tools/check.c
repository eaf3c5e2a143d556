/* mpitrace check: a trace's verdict and findings, with no MPI at hand. */
#include "format/check/diagnosis.h"
#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "tools/verbs.h"

static const char help[] =
    "usage: mpitrace check [--json] TRACE\n\n"
    "Says what went wrong in a finished, dead or running job, where, and whose fault it is.\n"
    "Exits with 1 if there is a failure or a finding.\n\n"
    "  --json   print one JSON object\n\n"
    "example: mpitrace check run1/trace.otf2\n";

static void print_text(const struct diagnosis *diagnosis, const char *path)
{
    const struct trace *trace = diagnosis->trace;
    enum verdict verdict = diagnosis_verdict(diagnosis);
    if (verdict == VERDICT_CLEAN)
        printf("clean%s: %d rank%s, %s calls\n", diagnosis->running ? " so far, and still running" : "",
               trace->ranks, text_plural(trace->ranks), text_number(trace->calls).text);
    diagnosis_print_failures(diagnosis);
    diagnosis_print_findings(diagnosis);
    if (trace->lacks)
        printf("this trace from %s lacks %s\n", trace->tool, trace->lacks);
    if (verdict == VERDICT_CLEAN && !diagnosis->running)
        printf("next: mpireplay %s, which %s\n", path,
               trace->lacks ? "checks the library on the same traffic" : "also checks reductions");
    else if (verdict != VERDICT_CLEAN && verdict != VERDICT_STOPPED &&
             diagnosis->failures.items[0].place.function)
        printf("next: mpireplay %s\n", path);
}

int verb_check(int argc, char **argv)
{
    bool as_json;
    int status = verb_read_json_option(argc, argv, help, &as_json);
    if (status >= 0)
        return status;
    const char *path = command_operand(argc, argv, "trace");
    if (!path)
        return EXIT_BAD_INPUT;
    struct trace *trace = trace_open(path);
    struct diagnosis diagnosis;
    if (!trace || !diagnose(trace, trace, &diagnosis)) {
        trace_close(trace);
        return error_report(EXIT_BAD_INPUT);
    }
    if (as_json) {
        json_t *object = diagnosis_json(&diagnosis, trace);
        json_object_set_new(object, "running", json_boolean(diagnosis.running));
        json_object_set_new(object, "lacks", trace->lacks ? json_text(trace->lacks) : json_null());
        json_print(object);
    } else {
        print_text(&diagnosis, path);
    }
    status = diagnosis.failures.count || diagnosis.findings.count ? EXIT_FAILED : EXIT_FINE;
    diagnosis_release(&diagnosis);
    trace_close(trace);
    return status;
}
