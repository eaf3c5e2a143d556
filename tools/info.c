/* mpitrace info: what a trace holds. One of ours says that in its definitions alone. */
#include <stdlib.h>
#include <time.h>

#include "format/archive/properties.h"
#include "format/archive/trace.h"
#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/ranges.h"
#include "format/support/text.h"
#include "format/version.h"
#include "tools/verbs.h"

enum { NODES_SHOWN = 8 };

static const char help[] =
    "usage: mpitrace info [--json] TRACE\n\n"
    "Summarises a trace: program, library, layout, how it ended, and calls by function.\n\n"
    "  --json   print one JSON object\n\n"
    "example: mpitrace info run1/trace.otf2\n";

static int compare_by_calls(const void *a, const void *b)
{
    const struct region *one = a, *other = b;
    return one->calls != other->calls ? (one->calls < other->calls ? 1 : -1) : strcmp(one->name, other->name);
}

/* The MPI functions, most called first, up to one with no calls. */
static struct region *sorted_functions(const struct trace *trace)
{
    struct region *regions = NEW_ARRAY(struct region, trace->regions.count + 1);
    for (size_t i = 0; i < trace->regions.count; i++)
        regions[i] = trace->regions.items[i];
    qsort(regions, trace->regions.count, sizeof *regions, compare_by_calls);
    return regions;
}

static bool is_replayable(const struct region *region)
{
    const struct function *function = region->function;
    return function && function->family != FAMILY_OMITTED && function->family != FAMILY_UNSUPPORTED;
}

static void print_row(const char *label, const char *text)
{
    SCOPED char *printable = text_copy(text);
    printf("%-9s %s\n", label, text_make_printable(printable));
}

static void print_nodes(const struct trace *trace)
{
    for (size_t node = 0; node < MIN(trace->nodes.count, NODES_SHOWN); node++) {
        range_list ranks = {0};
        for (int rank = 0; rank < trace->ranks; rank++)
            if (trace->processes[rank].node == (int)node)
                ranges_add(&ranks, rank);
        const char *name = trace->nodes.items[node];
        SCOPED char *list = ranges_format(&ranks),
                    *row = text_format("%s: %s", *name ? name : "unknown host", list);
        print_row(node ? "" : "layout", row);
        free(ranks.items);
    }
    if (trace->nodes.count > NODES_SHOWN)
        printf("%-9s and %zu more nodes\n", "", trace->nodes.count - NODES_SHOWN);
}

static void print_endings(const struct trace *trace)
{
    static const char *const endings[][2] = {
        {ENDING_FINALIZED, "finished MPI_Finalize"},
        {ENDING_RUNNING, "still running"},
        {ENDING_SIGNAL, "crashed"},
        {ENDING_ABORT, "aborted"},
        {ENDING_EXIT, "exited without MPI_Finalize"},
        {ENDING_KILLED, "killed"},
        {ENDING_STUCK, "stuck"},
        {ENDING_INCOMPLETE, "recording stopped early"},
        {ENDING_MISSING, "no journal"},
    };
    const char *label = "ending";
    for (size_t i = 0; i < LENGTH_OF(endings); i++) {
        range_list ranks = {0};
        for (int rank = 0; rank < trace->ranks; rank++)
            if (trace_ended(trace, rank, endings[i][0]))
                ranges_add(&ranks, rank);
        SCOPED char *list = ranges_format(&ranks), *row = text_format("%s: %s", endings[i][1], list);
        if (ranks.count) {
            print_row(label, row);
            label = "";
        }
        free(ranks.items);
    }
}

static void print_text(const struct trace *trace, const struct region *functions)
{
    char started[40];
    struct tm broken_down;
    strftime(started, sizeof started, "%Y-%m-%d %H:%M:%S %z",
             localtime_r(&(time_t){trace->start / 1000000000}, &broken_down));
    const char *program = trace_any_property(trace, PROPERTY_PROGRAM);
    print_row("program", *program || !trace->tool ? program : "unknown");
    if (trace->tool) {
        print_row("tool", trace->tool);
        print_row("lacks", trace->lacks);
    } else {
        print_row("library", trace_any_property(trace, PROPERTY_LIBRARY));
    }
    printf("%-9s %s, for %.3f s\n", "started", trace->start || !trace->tool ? started : "at an unknown time",
           (double)trace->duration / 1e9);
    printf("%-9s %d on %zu node%s\n", "ranks", trace->ranks, trace->nodes.count,
           text_plural((int64_t)trace->nodes.count));
    print_nodes(trace);
    print_endings(trace);
    if (*trace_any_property(trace, PROPERTY_TUNING))
        print_row("tuning", trace_any_property(trace, PROPERTY_TUNING));
    printf("%-9s %s\n", "calls", text_number(trace->calls).text);
    if (trace->calls_before)
        printf("%-9s the %s calls before those\n", "lacks", text_number(trace->calls_before).text);
    for (const struct region *function = functions; function->calls; function++) {
        SCOPED char *name = text_copy(function->name);
        printf("%15s  %s%s\n", text_number(function->calls).text, text_make_printable(name),
               is_replayable(function) ? "" : "  (recorded by name; not replayable)");
    }
}

static json_t *json_lines(const char *text)
{
    json_t *lines = json_array();
    SCOPED char *copy = text_copy(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && *line;)
        json_array_append_new(lines, json_text(line));
    return lines;
}

static void print_json(const struct trace *trace, const struct region *functions)
{
    json_t *hosts = json_array(), *node_of_rank = json_array(), *endings = json_array();
    json_t *calls = json_object(), *unreplayable = json_array();
    array_each (node, &trace->nodes)
        json_array_append_new(hosts, json_text(*node));
    for (int rank = 0; rank < trace->ranks; rank++) {
        json_array_append_new(node_of_rank, json_integer(trace->processes[rank].node));
        json_array_append_new(endings, json_text(trace_property(trace, rank, PROPERTY_ENDING)));
    }
    for (const struct region *function = functions; function->calls; function++) {
        /* In another tool's trace, only some of a function's calls may be replayable. */
        json_int_t others = json_integer_value(json_object_get(calls, function->name));
        json_object_set_new(calls, function->name, json_integer(others + function->calls));
        if (!is_replayable(function))
            json_array_append_new(unreplayable, json_text(function->name));
    }
    json_print(json_pack(
        "{si sI sI sI so so si sf so so so so so so so so so}", "ranks", trace->ranks, "nodes",
        (json_int_t)trace->nodes.count, "calls", (json_int_t)trace->calls, "calls_before",
        (json_int_t)trace->calls_before, "library", json_text(trace_any_property(trace, PROPERTY_LIBRARY)),
        "program", json_text(trace_any_property(trace, PROPERTY_PROGRAM)), "format", FORMAT_VERSION,
        "seconds", (double)trace->duration / 1e9, "hosts", hosts, "node_of_rank", node_of_rank, "endings",
        endings, "tuning", json_lines(trace_any_property(trace, PROPERTY_TUNING)), "functions", calls,
        "not_replayable", unreplayable, "modules", json_lines(trace_any_property(trace, PROPERTY_MODULES)),
        "tool", trace->tool ? json_text(trace->tool) : json_null(), "lacks",
        trace->lacks ? json_text(trace->lacks) : json_null()));
}

int verb_info(int argc, char **argv)
{
    bool as_json;
    int status = verb_read_json_option(argc, argv, help, &as_json);
    if (status >= 0)
        return status;
    const char *path = command_operand(argc, argv, "trace");
    if (!path)
        return EXIT_BAD_INPUT;
    struct trace *trace = trace_open_as_stored(path);
    if (!trace)
        return error_report(EXIT_BAD_INPUT);
    SCOPED struct region *functions = sorted_functions(trace);
    (as_json ? print_json : print_text)(trace, functions);
    trace_close(trace);
    return EXIT_FINE;
}
