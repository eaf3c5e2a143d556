/* mpitrace diff: the first real difference between two runs. */
#include "format/support/command.h"
#include "format/support/error.h"
#include "tools/diff/report.h"
#include "tools/verbs.h"

static const char help[] =
    "usage: mpitrace diff [--json] A B\n\n"
    "Finds the first real difference between two runs of an application, or two replays. It ignores times,\n"
    "handles, addresses, polls and the order of races. A result that differs although its inputs agree\n"
    "ranks above an application that sends something else. Exits with 1 if the runs differ.\n\n"
    "  --json   print one JSON object\n\n"
    "example: mpitrace diff run1/trace.otf2 run2/trace.otf2\n";

/* Calls are compared by their places, from the first on. */
static bool begin_together(const struct comparison *comparison)
{
    const struct trace *one = comparison->runs[0].trace, *other = comparison->runs[1].trace;
    for (int rank = 0; rank < MIN(one->ranks, other->ranks); rank++)
        if (trace_calls_before(one, rank) != trace_calls_before(other, rank))
            return fail("the traces do not begin at the same call, since %s lacks its beginning; record both "
                        "runs whole",
                        comparison->runs[one->calls_before ? 0 : 1].path);
    return true;
}

int verb_diff(int argc, char **argv)
{
    bool as_json;
    int status = verb_read_json_option(argc, argv, help, &as_json);
    if (status >= 0)
        return status;
    if (argc - optind != 2) {
        error_print("expected two traces, but got %d; try --help", argc - optind);
        return EXIT_BAD_INPUT;
    }
    struct comparison comparison = {0};
    if (!run_open(&comparison.runs[0], 0, argv[optind]) ||
        !run_open(&comparison.runs[1], 1, argv[optind + 1]) || !begin_together(&comparison) ||
        (!ranks_differ(&comparison) && !comparison_make(&comparison))) {
        comparison_release(&comparison);
        return error_report(EXIT_BAD_INPUT);
    }
    if (as_json)
        json_print(comparison_json(&comparison));
    else
        comparison_print(&comparison);
    status = runs_are_same(&comparison) ? EXIT_FINE : EXIT_FAILED;
    comparison_release(&comparison);
    return status;
}
