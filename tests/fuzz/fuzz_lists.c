/* Layouts, rank lists and tuning variables: each input is tried as all three. */
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/ranges.h"
#include "format/support/text.h"
#include "format/tuning.h"
#include "format/version.h"
#include "replayer/layout.h"
#include "tests/fuzz/support/fuzzer.h"

static void try_layout(const char *text, int processes)
{
    struct layout layout, again;
    if (!layout_parse(&layout, text, processes))
        return;
    REQUIRE(layout.nodes >= 1 && layout.nodes <= layout.processes && layout.processes <= MAX_RANKS);
    for (int i = 0, seen = 0; i < layout.processes; i++) {
        REQUIRE(layout.node_of[i] >= 0 && layout.node_of[i] <= seen && layout.node_of[i] < layout.nodes);
        seen += layout.node_of[i] == seen;
    }
    SCOPED char *name = layout_name(&layout);
    REQUIRE(layout_parse(&again, name, layout.processes) && layout_equals(&layout, &again));
    layout_release(&again);
    layout_release(&layout);
}

static void try_ranks(const char *text)
{
    range_list given = {0}, merged = {0};
    bool parsed = ranges_parse(&given, text);
    for (size_t i = 0; parsed && i < given.count; i++) {
        REQUIRE(given.items[i].first >= 0 && given.items[i].first <= given.items[i].last);
        ranges_add_range(&merged, given.items[i]);
    }
    for (size_t i = 1; i < merged.count; i++)
        REQUIRE(merged.items[i].first - 1 > merged.items[i - 1].last);
    for (size_t i = 0; parsed && i < given.count; i++) {
        size_t at = ranges_find(&merged, given.items[i].first);
        REQUIRE(at < merged.count && merged.items[at].first <= given.items[i].first &&
                merged.items[at].last >= given.items[i].last && ranges_contain(&merged, given.items[i].last));
    }
    REQUIRE(ranges_count(&merged) >= (int64_t)merged.count);
    free(ranges_format(&merged));
    free(given.items);
    free(merged.items);
}

/* What is applied must be no path, and mean nothing to a shell but for the semicolons of Intel's tables. */
static void try_setting(const char *text)
{
    if (tuning_is_pure(text))
        REQUIRE(!strpbrk(text, "/.$`'\"\\&|<>() \t\n") && !text_starts_with(text, "LD_"));
}

/* Five digits make a layout that takes a second here, so most such inputs would only waste the time. */
static bool is_huge(const char *text)
{
    int64_t product = 1;
    for (char *at = (char *)text; *(at += strcspn(at, "0123456789")) && product < INT32_MAX;) {
        bool multiplies = at > text && !strchr("+,-", at[-1]);
        int64_t number = strtoll(at, &at, 10);
        product = number > MAX_RANKS ? 1 : number * (multiplies ? product : 1);
        if (product > 2000 && product <= MAX_RANKS)
            return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED char *text = fuzzer_text(data, size);
    if (!is_huge(text) || text_starts_with(text, "map:"))
        try_layout(text, (int)(size % 3 * size));
    try_ranks(text);
    try_setting(text);
    return 0;
}

void fuzzer_make_seeds(struct trace *trace)
{
    struct layout layout;
    layout_of_trace(&layout, trace);
    SCOPED char *name = layout_name(&layout), *lines = text_copy(trace_any_property(trace, PROPERTY_TUNING));
    text_append(&lines, "\n%s\ncyclic:%d\nblock:%d\nmap:0,%d,0\n2+%d\n0-%d,%d, %d-", name, layout.nodes,
                layout.nodes, layout.nodes, trace->ranks, trace->ranks, 2 * trace->ranks, 3 * trace->ranks);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        fuzzer_add_seed(line, strlen(line));
    layout_release(&layout);
}
