/* What is tried, and in which order. Each replay takes a launch, so likely guesses come before searches. */
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "tools/reduce/reduction.h"

/* A kind of unit is rare up to this many. Smaller transfers are not worth shrinking, nor more of them one by
 * one. */
enum { RARE = 8, WIDENING = 8, SMALL_BYTES = 64, MOST_SHRUNK_ALONE = 8 };

struct choice {
    const struct units *units;
    const bool *kept;
    const int64_t *shares; /* by unit: of its divisor, or 0 to leave its counts alone; may be NULL */
};

static struct call_fate fate_of(void *context, int rank, size_t index)
{
    const struct choice *choice = context;
    int32_t unit = choice->units->calls[rank].items[index].unit;
    if (unit == NO_UNIT)
        return (struct call_fate){true};
    int64_t share = choice->shares ? choice->shares[unit] : 0;
    return (struct call_fate){!choice->kept || choice->kept[unit], share,
                              share ? choice->units->all.items[unit].divisor : 0};
}

static bool try_reshaping(struct reduction *reduction, struct reshaping *reshaping, const char *what)
{
    bool is_better = reshaping && candidate_try(reduction, &reshaping->trace, what);
    reshaping_free(reshaping);
    return is_better;
}

/* Takes over `kept`. */
static bool try_keeping(struct reduction *reduction, bool *kept, const char *what)
{
    static struct map tried;
    const struct units *units = &reduction->units;
    bool is_smaller = reduction_goes_on(reduction) && units_close(units, kept) < units->all.count;
    uint64_t key = hash_words(reduction->improvements, (int64_t)hash_bytes(kept, units->all.count));
    bool is_new = is_smaller && !map_get(&tried, key);
    map_put(&tried, key, &tried);
    bool is_better =
        is_new &&
        try_reshaping(reduction, reshaping_prune(reduction->best, fate_of, &(struct choice){units, kept}),
                      what);
    free(kept);
    return is_better;
}

/* Returns which units the failure is in, and sets `last` to the last of them. */
static bool *failing_units(const struct reduction *reduction, size_t *last)
{
    const json_t *places = json_object_get(reduction->report, "places");
    /* The others are further wrong answers, which this one does not need. */
    bool is_wrong_answer =
        strcmp(json_string_value(json_object_get(reduction->report, "verdict")), "wrong-answer") == 0;
    bool *kept = NEW_ARRAY(bool, reduction->units.all.count), any = false;
    *last = 0;
    for (size_t i = 0; i < json_array_size(places) && !(any && is_wrong_answer); i++) {
        const json_t *place = json_array_get(places, i);
        int32_t unit = units_at(&reduction->units, (int)json_integer_value(json_object_get(place, "rank")),
                                json_integer_value(json_object_get(place, "call_number")));
        if (unit != NO_UNIT) {
            any = kept[unit] = true;
            *last = MAX(*last, (size_t)unit);
        }
    }
    *last = any ? *last : reduction->units.all.count - 1;
    return kept;
}

/* Healthy work is mostly the same calls over and over. */
static bool try_rare_units(struct reduction *reduction)
{
    const struct units *units = &reduction->units;
    struct map counts = {0};
    size_t last;
    bool *kept = failing_units(reduction, &last);
    array_each (unit, &units->all)
        map_put_index(&counts, unit->kind, (size_t)(map_get_index(&counts, unit->kind) + 1));
    for (size_t i = 0; i <= last; i++)
        kept[i] |= map_get_index(&counts, units->all.items[i].kind) < (int64_t)RARE * units->ranks;
    map_clear(&counts, NULL);
    return try_keeping(reduction, kept, "only its rare calls");
}

static void guess_calls(struct reduction *reduction)
{
    size_t last;
    if (!reduction->units.all.count ||
        try_keeping(reduction, failing_units(reduction, &last), "only the failing calls") ||
        try_rare_units(reduction))
        return;
    for (size_t width = WIDENING; reduction_goes_on(reduction); width *= WIDENING) {
        bool *kept = failing_units(reduction, &last);
        for (size_t i = last - MIN(last, width); i < last; i++)
            kept[i] = true;
        kept[last] = true;
        if (try_keeping(reduction, kept, "only the calls just before the failure") || width >= last)
            return;
    }
}

static size_t count_units(const struct reduction *reduction)
{
    return reduction->units.all.count;
}

static bool try_without_units(struct reduction *reduction, size_t first, size_t end)
{
    size_t last;
    bool *kept = failing_units(reduction, &last);
    for (size_t i = 0; i < count_units(reduction); i++)
        kept[i] |= i < first || i >= end;
    return try_keeping(reduction, kept, "fewer calls");
}

static size_t count_ranks(const struct reduction *reduction)
{
    return (size_t)reduction->best->ranks;
}

static bool try_without_ranks(struct reduction *reduction, size_t first, size_t end)
{
    range_list kept = {0};
    for (size_t rank = 0; rank < count_ranks(reduction); rank++)
        if (rank < first || rank >= end)
            ranges_add(&kept, (int64_t)rank);
    bool is_better =
        kept.count && try_reshaping(reduction, reshaping_select(reduction->best, &kept), "fewer ranks");
    free(kept.items);
    return is_better;
}

/* Leaves out each half, then each quarter, and so on, from the end. Returns whether anything went. */
static bool search(struct reduction *reduction, size_t (*count)(const struct reduction *),
                   bool (*try_without)(struct reduction *, size_t first, size_t end))
{
    int64_t before = reduction->improvements;
    for (size_t width = SIZE_MAX; width > 1 && reduction_goes_on(reduction);) {
        width = (MIN(width, count(reduction)) + 1) / 2;
        for (size_t end = count(reduction); end && reduction_goes_on(reduction); end -= MIN(end, width)) {
            end = MIN(end, count(reduction));
            try_without(reduction, end - MIN(end, width), end);
        }
    }
    return reduction->improvements > before;
}

static bool is_large(const struct unit *unit)
{
    return unit->divisor > 1 && unit->bytes > SMALL_BYTES;
}

/* `only` is a unit, or NO_UNIT for all that are large. */
static bool try_share(struct reduction *reduction, int32_t only, int64_t share)
{
    const struct units *units = &reduction->units;
    SCOPED int64_t *shares = NEW_ARRAY(int64_t, units->all.count);
    bool any = false;
    for (int32_t i = 0; i < (int32_t)units->all.count; i++) {
        shares[i] = (only == i || only == NO_UNIT) && is_large(&units->all.items[i]) &&
                            share < units->all.items[i].divisor
                        ? share
                        : 0;
        any |= shares[i] > 0;
    }
    return any && reduction_goes_on(reduction) &&
           try_reshaping(reduction,
                         reshaping_prune(reduction->best, fate_of, &(struct choice){units, NULL, shares}),
                         "smaller counts");
}

/* Finds the least power of two that still fails. */
static void shrink(struct reduction *reduction, int32_t only)
{
    int64_t largest = 1;
    for (int32_t i = 0; i < (int32_t)count_units(reduction); i++)
        if ((only == i || only == NO_UNIT) && is_large(&reduction->units.all.items[i]))
            largest = MAX(largest, reduction->units.all.items[i].divisor);
    int passing = 0, failing = 64 - __builtin_clzll((uint64_t)MAX(1, largest - 1));
    if (try_share(reduction, only, 1))
        return;
    while (failing - passing > 1) {
        int middle = (passing + failing) / 2;
        *(try_share(reduction, only, INT64_C(1) << middle) ? &failing : &passing) = middle;
    }
}

static void shrink_counts(struct reduction *reduction)
{
    shrink(reduction, NO_UNIT);
    size_t large = 0;
    array_each (unit, &reduction->units.all)
        large += is_large(unit);
    for (int32_t i = 0; large > 1 && large <= MOST_SHRUNK_ALONE && i < (int32_t)count_units(reduction); i++)
        shrink(reduction, i);
}

static struct call_fate keep_all(void *context, int rank, size_t index)
{
    (void)context, (void)rank, (void)index;
    return (struct call_fate){true};
}

static void try_one_node(struct reduction *reduction)
{
    if (json_integer_value(json_object_get(reduction->report, "nodes")) < 2 ||
        reduction->options.launcher.count)
        return;
    struct reshaping *copy = reshaping_prune(reduction->best, keep_all, NULL);
    for (int rank = 0; rank < copy->trace.ranks; rank++)
        copy->trace.processes[rank].node = reduction->best->processes[0].node;
    try_reshaping(reduction, copy, "one node");
}

static void drop_settings(struct reduction *reduction)
{
    SCOPED char *lines = text_copy(trace_any_property(reduction->best, PROPERTY_TUNING));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line && reduction_goes_on(reduction);) {
        SCOPED char *before = text_copy(trace_any_property(reduction->best, PROPERTY_TUNING)),
                    *others = text_copy("");
        SCOPED char *copy = text_copy(before), *what = text_format("no %.*s", (int)strcspn(line, "="), line);
        for (char *remaining = copy, *other; (other = strsep(&remaining, "\n")) && *other;)
            if (strcmp(other, line) != 0)
                text_append(&others, "%s\n", other);
        best_set_property(reduction, PROPERTY_TUNING, others);
        if (!try_reshaping(reduction, reshaping_prune(reduction->best, keep_all, NULL), what))
            best_set_property(reduction, PROPERTY_TUNING, before);
    }
}

void reduce_fully(struct reduction *reduction)
{
    guess_calls(reduction);
    /* Ranks come first: once few calls are left, each rank may have one that is needed. */
    search(reduction, count_ranks, try_without_ranks);
    while (search(reduction, count_units, try_without_units) &&
           search(reduction, count_ranks, try_without_ranks))
        continue;
    if (reduction_goes_on(reduction))
        shrink_counts(reduction);
    if (reduction_goes_on(reduction))
        try_one_node(reduction);
    if (reduction_goes_on(reduction))
        drop_settings(reduction);
}
