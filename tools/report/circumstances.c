/* What was run, on which library and nodes, with which settings, and how it ended. */
#include <stdlib.h>
#include <time.h>

#include "format/archive/properties.h"
#include "format/describe.h"
#include "format/support/text.h"
#include "format/tuning.h"
#include "replayer/layout.h"
#include "tools/report/facts.h"

enum { NODES_SHOWN = 64, FUNCTIONS_SHOWN = 12 };

static json_t *nodes_facts(const struct trace *trace)
{
    json_t *list = json_array();
    for (size_t node = 0; node < MIN(trace->nodes.count, NODES_SHOWN); node++) {
        range_list ranks = {0};
        for (int rank = 0; rank < trace->ranks; rank++)
            if (trace->processes[rank].node == (int)node)
                ranges_add(&ranks, rank);
        const char *host = trace->nodes.items[node];
        json_array_append_new(list, json_pack("{so so}", "name", fact_text(*host ? host : "unknown host"),
                                              "ranks", fact_ranks(&ranks)));
        free(ranks.items);
    }
    return list;
}

static json_t *endings_facts(const struct trace *trace)
{
    static const char *const endings[][2] = {
        {ENDING_SIGNAL, "crashed"},
        {ENDING_ABORT, "aborted"},
        {ENDING_EXIT, "exited without MPI_Finalize"},
        {ENDING_STUCK, "stuck"},
        {ENDING_KILLED, "killed"},
        {ENDING_RUNNING, "still running"},
        {ENDING_INCOMPLETE, "recording stopped early"},
        {ENDING_MISSING, "no journal"},
        {ENDING_FINALIZED, "finished MPI_Finalize"},
    };
    json_t *list = json_array();
    for (size_t i = 0; i < LENGTH_OF(endings); i++) {
        range_list ranks = {0};
        for (int rank = 0; rank < trace->ranks; rank++)
            if (trace_ended(trace, rank, endings[i][0]))
                ranges_add(&ranks, rank);
        if (ranks.count)
            json_array_append_new(list,
                                  json_pack("{ss so}", "name", endings[i][1], "ranks", fact_ranks(&ranks)));
        free(ranks.items);
    }
    return list;
}

static int compare_by_calls(const void *a, const void *b)
{
    const struct region *one = a, *other = b;
    return one->calls != other->calls ? (one->calls < other->calls ? 1 : -1) : strcmp(one->name, other->name);
}

static json_t *functions_facts(const struct trace *trace)
{
    SCOPED struct region *regions = NEW_ARRAY(struct region, trace->regions.count + 1);
    for (size_t i = 0; i < trace->regions.count; i++)
        regions[i] = trace->regions.items[i];
    qsort(regions, trace->regions.count, sizeof *regions, compare_by_calls);
    json_t *list = json_array();
    for (size_t i = 0; i < FUNCTIONS_SHOWN && regions[i].calls; i++)
        json_array_append_new(list, json_pack("{so sI}", "name", fact_text(regions[i].name), "calls",
                                              (json_int_t)regions[i].calls));
    return list;
}

/* The loaded libraries that hint at how data travelled. */
static json_t *transports_facts(const char *modules)
{
    static const char *const prefixes[] = {"mca_pml_", "mca_btl_",   "mca_mtl_",   "libucp.",
                                           "libuct_",  "libfabric.", "libibverbs", "libpsm",
                                           "libcxi",   "libefa",     "libxpmem"};
    SCOPED char *copy = text_copy(modules), *found = text_copy("");
    for (char *rest = copy, *path; (path = strtok_r(rest, "\n", &rest));)
        for (size_t i = 0; i < LENGTH_OF(prefixes); i++)
            if (text_starts_with(basename(path), prefixes[i]))
                text_append(&found, "%s\n", basename(path));
    return fact_lines(found);
}

static json_t *start_fact(const struct trace *trace)
{
    char text[40] = "";
    struct tm broken_down;
    if (gmtime_r(&(time_t){trace->start / 1000000000}, &broken_down))
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S UTC", &broken_down);
    return json_string(text);
}

json_t *circumstances_facts(const struct trace *trace)
{
    struct layout layout;
    layout_of_trace(&layout, trace);
    SCOPED char *layout_text = layout_brief_name(&layout);
    const char *library = trace_any_property(trace, PROPERTY_LIBRARY),
               *modules = trace_any_property(trace, PROPERTY_MODULES);
    json_t *run =
        json_pack("{si si ss sI sf so so so so}", "ranks", trace->ranks, "nodeCount", layout.nodes, "layout",
                  layout_text, "calls", (json_int_t)trace->calls, "seconds", (double)trace->duration / 1e9,
                  "started", start_fact(trace), "nodes", nodes_facts(trace), "endings", endings_facts(trace),
                  "functions", functions_facts(trace));
    layout_release(&layout);
    SCOPED char *cut = describe_cut(trace);
    json_object_set_new(run, "cut", json_string(cut ? cut : ""));
    json_object_set_new(run, "program", fact_text(trace_any_property(trace, PROPERTY_PROGRAM)));
    json_object_set_new(run, "library", fact_text(library));
    json_object_set_new(run, "implementation", fact_text(tuning_implementation(library)));
    json_object_set_new(run, "libraryPaths", fact_lines(trace_any_property(trace, PROPERTY_LIBRARY_PATH)));
    json_object_set_new(run, "tuning", fact_lines(trace_any_property(trace, PROPERTY_TUNING)));
    json_object_set_new(run, "modules", fact_lines(modules));
    json_object_set_new(run, "transports", transports_facts(modules));
    return run;
}
