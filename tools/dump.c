/* mpitrace dump: the calls of a trace, rank by rank. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio_ext.h>
#include <stdlib.h>

#include "format/describe.h"
#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/process.h"
#include "format/support/ranges.h"
#include "format/support/text.h"
#include "tools/verbs.h"

static const char help[] =
    "usage: mpitrace dump [OPTION...] TRACE\n\n"
    "Prints a line for each call: rank, call number, seconds since the start, the call, and its site.\n\n"
    "  --ranks LIST      only these ranks, such as 0-3,8\n"
    "  --calls LIST      only these call numbers of each rank, such as 100-200 or 5000-\n"
    "  --function NAMES  only these functions, such as MPI_Send,recv or 'MPI_Type_*'\n\n"
    "example: mpitrace dump run1 --ranks 2 --calls 100-120\n";

struct selection {
    range_list ranks, calls;
    bool by_function, functions[FUNCTION_COUNT];
};

static bool select_functions(struct selection *selection, const char *names)
{
    SCOPED char *list = text_copy(names);
    selection->by_function = true;
    for (char *rest = list, *name; (name = strtok_r(rest, ", ", &rest));) {
        bool any = false;
        for (int id = 0; id < FUNCTION_COUNT; id++) {
            const char *full = function_table[id].name;
            bool matches = fnmatch(name, full, FNM_CASEFOLD) == 0 ||
                           (text_starts_with(full, "MPI_") && fnmatch(name, full + 4, FNM_CASEFOLD) == 0);
            selection->functions[id] |= matches;
            any |= matches;
        }
        if (!any)
            return fail("no MPI function is called %s", name);
    }
    return true;
}

static bool is_selected(const struct selection *selection, const struct call *call)
{
    if (selection->by_function && !selection->functions[function_id(call->function)])
        return false;
    array_each (range, &selection->calls)
        if (call->number <= range->last && call->number + call->values[F_REPEATS] >= range->first)
            return true;
    return !selection->calls.count;
}

static void print_event(const struct event *event)
{
    bool has_payload = event->kind == EVENT_SEND || event->kind == EVENT_RECEIVE || event->hash;
    if (!has_payload && event->kind != EVENT_CANCELLED && !event->changed)
        return;
    fputs("; ", stdout);
    if (event->request) {
        describe_value(stdout, KIND_REQUEST, event->request);
        putchar(' ');
    }
    if (event->kind == EVENT_SEND || event->kind == EVENT_RECEIVE)
        printf(event->kind == EVENT_SEND ? "sent %" PRId64 " B to %" PRId64 " tag %" PRId64
                                         : "received %" PRId64 " B from %" PRId64 " tag %" PRId64,
               event->bytes, event->peer, event->tag);
    else if (event->kind == EVENT_CANCELLED)
        fputs("cancelled", stdout);
    else
        fputs(event->kind == EVENT_COLLECTIVE_BEGIN ? "input" : event->hash ? "output" : "done", stdout);
    if (event->hash)
        printf(" hash %016" PRIx64, (uint64_t)event->hash);
    if (event->low || event->high)
        printf(" within [%" PRId64 ", %" PRId64 "]", event->low, event->high);
    if (event->changed)
        fputs(", with its send buffer changed meanwhile", stdout);
}

static void print_call(const struct trace *trace, char **site_texts, const struct call *call)
{
    int64_t microseconds = (call->entered - trace->start) / 1000, site = call->values[F_SITE];
    printf("%d #%" PRId64 " %" PRId64 ".%06" PRId64 " %*s", call->rank, call->number, microseconds / 1000000,
           microseconds % 1000000, 2 * call->depth, "");
    describe_call(stdout, call);
    array_each (event, &call->events)
        print_event(event);
    if (call->values[F_REPEATS])
        printf("; %s times", text_number(call_weight(call)).text);
    if (!call_returned(call))
        fputs("; never returned", stdout);
    if (call->thread)
        printf("; thread %d", call->thread);
    if (trace_site(trace, site)) {
        if (!site_texts[site])
            site_texts[site] = describe_site(trace_site(trace, site));
        printf("  at %s", site_texts[site]);
    }
    putchar('\n');
}

static bool dump(struct trace *trace, const struct selection *selection)
{
    int64_t last_wanted = selection->calls.count ? 0 : INT64_MAX;
    array_each (range, &selection->calls)
        last_wanted = MAX(last_wanted, range->last);
    array_each (range, &selection->ranks)
        if (range->first >= trace->ranks)
            return fail("the trace has no rank %" PRId64 "; its ranks are 0-%d", range->first,
                        trace->ranks - 1);
    char **site_texts = NEW_ARRAY(char *, trace->sites.count + 1);
    bool whole = true;
    for (int rank = 0; rank < trace->ranks && whole; rank++) {
        if (selection->ranks.count && !ranges_contain(&selection->ranks, rank))
            continue;
        struct rank_reader *reader = rank_reader_open(trace, rank);
        for (const struct call *call; !process_interruption() && !ferror(stdout) &&
                                      (call = rank_reader_next(reader)) && call->number <= last_wanted;)
            if (is_selected(selection, call))
                print_call(trace, site_texts, call);
        whole = rank_reader_close(reader);
    }
    for (size_t i = 0; i <= trace->sites.count; i++)
        free(site_texts[i]);
    free(site_texts);
    return whole;
}

static int run(int argc, char **argv, struct selection *selection)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'r'},
                                            {"calls", required_argument, NULL, 'c'},
                                            {"functions", required_argument, NULL, 'f'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = command_next_option(argc, argv, "h", options)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option == 'h' || option == '?')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        if (option == 'f' ? !select_functions(selection, optarg)
                          : !ranges_parse(option == 'r' ? &selection->ranks : &selection->calls, optarg))
            return error_report(EXIT_BAD_INPUT);
    }
    const char *path = command_operand(argc, argv, "trace");
    if (!path)
        return EXIT_BAD_INPUT;
    __fsetlocking(stdout, FSETLOCKING_BYCALLER);
    struct trace *trace = trace_open(path);
    bool dumped = trace && dump(trace, selection);
    trace_close(trace);
    return dumped ? EXIT_FINE : error_report(EXIT_BAD_INPUT);
}

int verb_dump(int argc, char **argv)
{
    struct selection selection = {0};
    int status = run(argc, argv, &selection);
    free(selection.ranks.items);
    free(selection.calls.items);
    return status;
}
