#include "tools/diff/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/support/command.h"
#include "format/support/text.h"
#include "tools/diff/account.h"
#include "tools/diff/circumstances.h"

bool runs_are_same(const struct comparison *comparison)
{
    for (int weight = 0; weight < WEIGHTS; weight++)
        if (comparison->first[weight])
            return false;
    return !ranks_differ(comparison);
}

static int64_t count_of(const struct comparison *comparison, enum difference_kind kind)
{
    return comparison->firsts[difference_weight(kind)].counts[kind];
}

static bool work_was_dealt_otherwise(const struct comparison *comparison)
{
    int64_t count = 0;
    for (int kind = 0; kind < DIFFERENCE_KINDS; kind++)
        count += comparison->dealt.counts[kind];
    return count && runs_are_same(comparison);
}

static char *tell_ranks(const struct comparison *comparison)
{
    int one = comparison->runs[0].trace->ranks, other = comparison->runs[1].trace->ranks;
    return text_format("A has %d rank%s and B has %d, so their calls cannot be compared", one,
                       text_plural(one), other);
}

static void print_account(const struct account *account, bool is_first)
{
    printf("%s: %s\n", is_first ? "different" : "also", account->what);
    for (int run = 0; run < 2; run++) {
        const struct account_side *side = &account->sides[run];
        if (side->place.function)
            printf("  %s  rank %d  %s  call %" PRId64 "%s%s%s%s\n", run_name(run), side->place.rank,
                   side->place.function->name, side->place.origin, *side->detail ? "  " : "", side->detail,
                   *side->site ? "  " : "", side->site);
    }
    if (account->changes.differing)
        element_changes_print(stdout, "  ", &account->changes, account->labels);
    if (account->meaning && is_first)
        puts(account->meaning);
}

static void print_counts(const struct comparison *comparison)
{
    const struct {
        int64_t count;
        const char *what;
    } rows[] = {
        {count_of(comparison, DIFFERENCE_TRANSIT) + count_of(comparison, DIFFERENCE_RESULT),
         "with a wrong result"},
        {count_of(comparison, DIFFERENCE_ROUNDING), "with a result that may depend on the order"},
        {count_of(comparison, DIFFERENCE_DATA), "given other data"},
        {comparison->consequences, "with another result, from other ranks' data"},
        {count_of(comparison, DIFFERENCE_READ), "that read other data"},
        {count_of(comparison, DIFFERENCE_ARGUMENTS), "with other arguments"},
        {count_of(comparison, DIFFERENCE_ERROR), "that failed in one run"},
        {count_of(comparison, DIFFERENCE_UNMATCHED), "in one run only"},
        {comparison->beyond_end, "past the end of the other run"},
        {comparison->packed, "not compared, since the libraries pack to different sizes"},
    };
    bool has_heading = false;
    for (size_t i = 0; i < LENGTH_OF(rows); i++) {
        if (!rows[i].count)
            continue;
        if (!has_heading)
            printf("in all, with %s calls compared:\n", text_number(comparison->compared).text);
        has_heading = true;
        printf("  %9s %s\n", text_number(rows[i].count).text, rows[i].what);
    }
}

static void print_circumstances(const struct comparison *comparison)
{
    const struct run *runs = comparison->runs;
    circumstance_list list = circumstances_compare(runs);
    int width = 0;
    array_each (circumstance, &list)
        width = MAX(width, (int)strlen(circumstance->name));
    for (int run = 0; run < 2; run++) {
        SCOPED char *path = text_make_printable(text_copy(runs[run].path));
        printf("%s is %s%s", run_name(run), path, runs[run].is_replay ? ", a replay" : "");
        if (runs[run].has_ended)
            printf(": %s%s", verdict_name(diagnosis_verdict(&runs[run].diagnosis)),
                   runs[run].diagnosis.running ? ", and still running" : "");
        putchar('\n');
        array_each (circumstance, &list)
            printf("  %-*s  %s\n", width, circumstance->name,
                   circumstance->values[run] ? circumstance->values[run] : "not set");
    }
    if (!list.count)
        puts("They have the same library, settings and layout.");
    circumstances_release(&list);
}

static void print_next(const struct comparison *comparison, const struct difference *first)
{
    struct account account = account_of(comparison, first);
    const struct run *run = &comparison->runs[account.run];
    SCOPED char *path = text_make_printable(text_copy(run->path));
    if (first->failures[account.run])
        printf("next: mpitrace check %s\n", path);
    else if (first->rounding == ROUNDING_RULED_OUT && !run->is_replay)
        printf("next: mpireplay %s\n", path);
    else if (difference_weight(first->kind) != WEIGHT_APPLICATION && first->rounding == ROUNDING_UNKNOWN &&
             !run->is_replay)
        printf("next: mpireplay %s --mpi MPIEXEC, for each library, to see which is wrong\n", path);
    account_release(&account);
}

void comparison_print(const struct comparison *comparison)
{
    const struct difference *first = NULL;
    if (ranks_differ(comparison)) {
        SCOPED char *what = tell_ranks(comparison);
        printf("different: %s\n", what);
    } else if (runs_are_same(comparison)) {
        printf("same%s: %d rank%s, %s messages, collective calls and accesses\n",
               comparison->beyond_end ? " as far as both go" : "", comparison->ranks,
               text_plural(comparison->ranks), text_number(comparison->compared).text);
        if (work_was_dealt_otherwise(comparison))
            puts("Races dealt the same data to other ranks, or in another order.");
        if (comparison->runs[0].diagnosis.failures.count)
            puts("Both go wrong in the same way.");
    }
    for (int weight = 0; weight < WEIGHTS; weight++) {
        if (!comparison->first[weight])
            continue;
        struct account account = account_of(comparison, comparison->first[weight]);
        print_account(&account, !first);
        account_release(&account);
        first = first ? first : comparison->first[weight];
    }
    if (first || comparison->beyond_end || comparison->packed)
        print_counts(comparison);
    print_circumstances(comparison);
    if (first)
        print_next(comparison, first);
}

static json_t *side_json(const struct account_side *side)
{
    const struct function *function = side->place.function;
    return json_pack("{so ss? so so so}", "rank",
                     side->place.rank >= 0 ? json_integer(side->place.rank) : json_null(), "call",
                     function ? function->name : NULL, "call_number",
                     function ? json_integer(side->place.origin) : json_null(), "site",
                     *side->site ? json_text(side->site) : json_null(), "detail",
                     *side->detail ? json_text(side->detail) : json_null());
}

static json_t *difference_json(const struct comparison *comparison, const struct difference *difference)
{
    struct account account = account_of(comparison, difference);
    json_t *object = side_json(&account.sides[account.run]);
    json_object_update_new(object,
                           json_pack("{so ss ss?}", "what", json_text(account.what), "kind", account.kind,
                                     "run", account.is_one_sided ? run_name(account.run) : NULL));
    for (int run = 0; run < 2; run++)
        json_object_set_new(object, run_name(run),
                            account.sides[run].place.function ? side_json(&account.sides[run]) : json_null());
    if (difference->rounding != ROUNDING_UNKNOWN)
        json_object_set_new(object, "within_rounding",
                            json_boolean(difference->rounding == ROUNDING_EXPLAINS));
    if (account.changes.differing)
        json_object_set_new(object, "elements", element_changes_json(&account.changes, account.labels));
    account_release(&account);
    return object;
}

static json_t *counts_json(const struct comparison *comparison)
{
    json_t *counts =
        json_pack("{sI sI sI}", "consequences", (json_int_t)comparison->consequences, "beyond_end",
                  (json_int_t)comparison->beyond_end, "packed", (json_int_t)comparison->packed);
    for (int kind = 0; kind < DIFFERENCE_KINDS; kind++)
        json_object_set_new(counts, difference_name(kind), json_integer(count_of(comparison, kind)));
    return counts;
}

static json_t *circumstances_json(const struct comparison *comparison)
{
    json_t *object = json_object();
    circumstance_list list = circumstances_compare(comparison->runs);
    array_each (circumstance, &list)
        json_object_set_new(object, circumstance->name,
                            json_pack("[s? s?]", circumstance->values[0], circumstance->values[1]));
    circumstances_release(&list);
    return object;
}

static json_t *verdict_json(const struct run *run)
{
    return run->has_ended ? json_string(verdict_name(diagnosis_verdict(&run->diagnosis))) : json_null();
}

json_t *comparison_json(const struct comparison *comparison)
{
    const struct run *runs = comparison->runs;
    json_t *first = NULL, *others = json_array();
    if (ranks_differ(comparison)) {
        SCOPED char *what = tell_ranks(comparison);
        first = json_pack("{sn sn ss ss}", "rank", "call", "what", what, "kind", "ranks");
    }
    for (int weight = 0; weight < WEIGHTS; weight++) {
        if (comparison->first[weight] && first)
            json_array_append_new(others, difference_json(comparison, comparison->first[weight]));
        else if (comparison->first[weight])
            first = difference_json(comparison, comparison->first[weight]);
    }
    return json_pack("{sb so? so sI so sb s[ii] s[oo] so}", "same", !first, "first", first, "others", others,
                     "compared", (json_int_t)comparison->compared, "counts", counts_json(comparison),
                     "dealt_otherwise", work_was_dealt_otherwise(comparison), "ranks", runs[0].trace->ranks,
                     runs[1].trace->ranks, "verdicts", verdict_json(&runs[0]), verdict_json(&runs[1]),
                     "circumstances", circumstances_json(comparison));
}
