/* Which factors decide: the fewest whose levels alone tell the replays that fail from those that do not. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "format/support/map.h"
#include "format/support/text.h"
#include "tools/sweep/sweep.h"

/* A bit for each factor. Each variable at least doubles the trials, so their limit leaves few. */
typedef uint32_t factor_set;

static bool has(factor_set set, size_t factor)
{
    return set >> factor & 1;
}

static bool decides(const struct sweep *sweep, factor_set set)
{
    struct map outcomes = {0};
    bool is_consistent = true;
    array_each (trial, &sweep->trials) {
        uint64_t key = 0;
        for (size_t i = 0; i < sweep->factors.count; i++)
            key = hash_words((int64_t)key, has(set, i) ? (int64_t)trial->levels[i] : 0);
        if (trial->reason)
            continue;
        is_consistent &= map_get_index(&outcomes, key) != !trial_failed(trial);
        map_put_index(&outcomes, key, trial_failed(trial));
    }
    map_clear(&outcomes, NULL);
    return is_consistent;
}

static factor_set fewest_deciding(const struct sweep *sweep)
{
    factor_set all = (1U << sweep->factors.count) - 1, best = all;
    for (factor_set set = 1; set < all; set++)
        if (__builtin_popcount(set) < __builtin_popcount(best) && decides(sweep, set))
            best = set;
    return best;
}

static const struct trial *trial_with(const struct sweep *sweep, size_t factor, size_t level, bool failed)
{
    array_each (trial, &sweep->trials)
        if (!trial->reason && trial->levels[factor] == level && trial_failed(trial) == failed)
            return trial;
    return NULL;
}

/* Ends a list that has `left` more items to come. */
static const char *separator(size_t left, const char *last)
{
    return left > 1 ? ", " : left ? last : "";
}

/* "with 3x20 or 6x10": the levels of a factor in the replays that failed, or in the others. */
static void append_levels(char **text, const struct sweep *sweep, size_t index, bool failed)
{
    const struct factor *factor = &sweep->factors.items[index];
    size_t left = 0;
    for (size_t level = 0; level < factor->levels.count; level++)
        left += trial_with(sweep, index, level, failed) != NULL;
    if (factor->kind != FACTOR_SETTING)
        text_append(text, factor->kind == FACTOR_LAYOUT ? "as " : "on ");
    for (size_t level = 0; level < factor->levels.count; level++) {
        const struct trial *trial = trial_with(sweep, index, level, failed);
        if (!trial)
            continue;
        if (factor->kind != FACTOR_SETTING)
            text_append(text, "%s", trial_label(sweep, trial, index));
        else if (factor->levels.items[level])
            text_append(text, "with %s=%s", factor->name, factor->levels.items[level]);
        else
            text_append(text, "without %s", factor->name);
        text_append(text, "%s", separator(--left, " or "));
    }
    if (factor->kind == FACTOR_RANKS)
        text_append(text, " ranks");
}

/* Whether every replay fails whose deciding factors each have a level that some failure has. */
static bool failures_form_a_box(const struct sweep *sweep, factor_set set)
{
    array_each (trial, &sweep->trials) {
        bool is_within = !trial->reason && !trial_failed(trial);
        for (size_t i = 0; i < sweep->factors.count && is_within; i++)
            is_within = !has(set, i) || trial_with(sweep, i, trial->levels[i], true);
        if (is_within)
            return false;
    }
    return true;
}

static char *describe_deciding(const struct sweep *sweep, factor_set set, json_t *deciding)
{
    static const char *const subjects[] = {"the library", "the number of ranks", "the layout"};
    size_t count = (size_t)__builtin_popcount(set), left = count;
    char *text = NULL;
    for (size_t i = 0; i < sweep->factors.count; i++) {
        if (!has(set, i))
            continue;
        json_array_append_new(deciding, json_text(sweep->factors.items[i].name));
        text_append(&text, "%s%s", i < FACTOR_SETTING ? subjects[i] : sweep->factors.items[i].name,
                    separator(--left, " and "));
        if (i < FACTOR_SETTING)
            *text = 'T';
    }
    if (!failures_form_a_box(sweep, set)) {
        text_append(&text, " decide together, as the table shows.");
        return text;
    }
    text_append(&text, count > 1 ? " decide together: it fails only" : " decides: it fails");
    for (size_t i = 0, seen = 0; i < sweep->factors.count; i++) {
        if (!has(set, i))
            continue;
        text_append(&text, seen++ ? ", and only " : " ");
        append_levels(&text, sweep, i, true);
        if (count == 1) {
            text_append(&text, ", and is clean ");
            append_levels(&text, sweep, i, false);
        }
    }
    text_append(&text, ".");
    return text;
}

static bool is_intermittent(const struct trial *trial)
{
    return trial_failed(trial) &&
           !json_equal(json_object_get(trial->report, "failed_runs"), json_object_get(trial->report, "runs"));
}

char *sweep_conclude(const struct sweep *sweep, json_t *deciding)
{
    size_t tried = 0, failed = 0;
    bool by_chance = false;
    array_each (trial, &sweep->trials) {
        tried += !trial->reason;
        failed += trial_failed(trial);
        by_chance |= is_intermittent(trial);
    }
    const char *scope = tried < sweep->trials.count ? " that could be tried" : "";
    if (!tried)
        return text_copy("No replay could be tried.");
    if (tried == 1)
        return text_format("The one replay%s %s, so there is nothing to compare.", scope,
                           failed ? "fails" : "is clean");
    if (!failed || failed == tried)
        return text_format("Every replay%s %s, so none of these factors decides.", scope,
                           failed ? "fails" : "is clean");
    char *text = describe_deciding(sweep, fewest_deciding(sweep), deciding);
    if (by_chance)
        text_append(&text, " But it does not fail in every run, so a clean row may be luck.");
    return text;
}
