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
#include "tools/dump/listing.h"
#include "tools/verbs.h"

enum { ELEMENTS_SHOWN = 16 };

static const char help[] =
    "usage: mpitrace dump [OPTION...] TRACE\n\n"
    "Prints a line for each call: rank, call number, seconds since the start, the call, and its site.\n\n"
    "  --ranks LIST      only these ranks, such as 0-3,8\n"
    "  --calls LIST      only these call numbers of each rank, such as 100-200 or 5000-\n"
    "  --function NAMES  only these functions, such as MPI_Send,recv or 'MPI_Type_*'\n"
    "  --payload         also the elements of each payload, and those of a message that changed in\n"
    "                    transit; needs a recording with MPIRECORD_PAYLOAD=full\n"
    "  --elements N      the same, with up to N of each, or all; the default is 16\n\n"
    "example: mpitrace dump run1 --ranks 2 --calls 100-120\n";

struct selection {
    range_list ranks, calls;
    bool by_function, functions[FUNCTION_COUNT];
    int64_t elements; /* of each payload */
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

static bool select_elements(struct selection *selection, const char *count)
{
    selection->elements = INT64_MAX;
    return strcmp(count, "all") == 0 || text_to_integer(count, 1, INT64_MAX, &selection->elements) ||
           fail("--elements takes a number above 0, or all, and not %s", count);
}

static bool is_selected(const void *context, const struct call *call)
{
    const struct selection *selection = context;
    if (selection->ranks.count && !ranges_contain(&selection->ranks, call->rank))
        return false;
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
    struct listing *listing = NULL;
    if (selection->elements && !(listing = listing_make(trace, selection->elements, is_selected, selection)))
        return false;
    char **site_texts = NEW_ARRAY(char *, trace->sites.count + 1);
    bool whole = true;
    for (int rank = 0; rank < trace->ranks && whole; rank++) {
        if (selection->ranks.count && !ranges_contain(&selection->ranks, rank))
            continue;
        struct rank_reader *reader = rank_reader_open(trace, rank);
        for (const struct call *call; !process_interruption() && !ferror(stdout) &&
                                      (call = rank_reader_next(reader)) && call->number <= last_wanted;) {
            if (!is_selected(selection, call))
                continue;
            print_call(trace, site_texts, call);
            if (listing)
                listing_print(listing, call);
        }
        whole = rank_reader_close(reader);
    }
    for (size_t i = 0; i <= trace->sites.count; i++)
        free(site_texts[i]);
    free(site_texts);
    listing_free(listing);
    return whole;
}

static bool select_by_option(struct selection *selection, int option, const char *value)
{
    if (option == 'p' && !selection->elements)
        selection->elements = ELEMENTS_SHOWN;
    if (option == 'r' || option == 'c')
        return ranges_parse(option == 'r' ? &selection->ranks : &selection->calls, value);
    return option == 'p' || (option == 'f' ? select_functions : select_elements)(selection, value);
}

static int run(int argc, char **argv, struct selection *selection)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'r'},
                                            {"calls", required_argument, NULL, 'c'},
                                            {"functions", required_argument, NULL, 'f'},
                                            {"payload", no_argument, NULL, 'p'},
                                            {"elements", required_argument, NULL, 'e'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = command_next_option(argc, argv, "h", options)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option == 'h' || option == '?')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        if (!select_by_option(selection, option, optarg))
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
