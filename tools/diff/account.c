#include "tools/diff/account.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/describe.h"
#include "format/support/text.h"

enum { ELEMENTS_SHOWN = 5 };

const char *difference_name(enum difference_kind kind)
{
    static const char *const names[DIFFERENCE_KINDS] = {"wrong-answer", "result", "failure", "rounding",
                                                        "error",        "read",   "data",    "arguments",
                                                        "unmatched",    "ending"};
    return names[kind];
}

static void tell_side(struct account_side *side, const struct run *run, const struct difference *difference)
{
    const struct action *action = difference->actions[run->index];
    const struct failure *failure = difference->failures[run->index];
    bool in_output = difference_is_in_output(difference->kind);
    side->place = failure  ? failure->place
                  : action ? (in_output ? action->taker : action->place)
                           : (struct call_place){.rank = difference->rank};
    side->site = describe_site(trace_site(&run->sites, side->place.site));
    side->detail = action && !failure ? action_describe(action, run->trace) : text_copy("");
    int64_t hash = !action || failure || action->text ? 0 : in_output ? action->output : action->input;
    if (hash)
        text_append(&side->detail, "; %s %016" PRIx64, in_output ? "output" : "input", (uint64_t)hash);
}

static void tell_result(struct account *account, const struct difference *difference, const char *name)
{
    const struct action *action = difference->actions[0];
    bool is_rounding = difference->kind == DIFFERENCE_ROUNDING;
    enum arithmetic arithmetic = element_table[action->scalar].arithmetic;
    if (action->kind == ACTION_MESSAGE)
        account->what =
            text_format("rank %d sent the same message in both runs, and %s on rank %d got different data",
                        action->place.rank, name, difference->rank);
    else if (action->kind == ACTION_QUERY)
        account->what =
            text_format("%s gave rank %d different answers to the same question", name, difference->rank);
    else
        account->what = text_format("%s gave rank %d different results from the same inputs on all ranks",
                                    name, difference->rank);
    if (difference->rounding == ROUNDING_EXPLAINS)
        account->meaning =
            "This is rounding: another order of the operations explains it, and both are right.";
    else if (difference->rounding == ROUNDING_RULED_OUT)
        account->meaning =
            !difference->is_wrong[1]   ? "A's result is wrong: no order of the operations gives it."
            : !difference->is_wrong[0] ? "B's result is wrong: no order of the operations gives it."
                                       : "Both results are wrong: no order of the operations gives either.";
    else if (is_rounding && action->op >= H_FIRST_MADE)
        account->meaning =
            "The application's own operation may depend on the order, which the library chooses.";
    else if (is_rounding)
        account->meaning = "A floating-point reduction may round differently. Hashes cannot tell that from a "
                           "wrong result;\nrecording with MPIRECORD_PAYLOAD=full can.";
    else if (action->op && arithmetic == ARITHMETIC_REAL)
        account->meaning =
            "A minimum or a maximum does not round, so one result is wrong, unless a NaN or the "
            "sign of a zero decided it.";
    else if (action->op)
        account->meaning = "This reduction is exact in any order, so one result is wrong.";
    else if (action->bytes_in || action->bytes_out)
        account->meaning = "Data that is only moved may not change, so one of the two is wrong.";
    else
        account->meaning = "The standard allows only one answer.";
}

static void tell_failure(struct account *account, const struct difference *difference)
{
    const struct failure *failure = difference->failures[account->run],
                         *other = difference->failures[!account->run];
    account->what = text_format("%s in %s%s: %s", verdict_name(failure->verdict), run_name(account->run),
                                other ? "" : " only", failure->headline);
    if (other)
        text_append(&account->what, "; %s in %s: %s", verdict_name(other->verdict), run_name(!account->run),
                    other->headline);
}

static void tell_what(struct account *account, const struct comparison *comparison,
                      const struct difference *difference)
{
    const struct action *action = difference->actions[account->run],
                        *other = difference->actions[!account->run];
    int rank = difference->rank;
    if (difference->failures[account->run]) {
        tell_failure(account, difference);
        return;
    }
    const char *name =
                   (difference_is_in_output(difference->kind) ? action->taker : action->place).function->name,
               *run = run_name(account->run);
    switch (difference->kind) {
    case DIFFERENCE_ERROR:
        account->what = text_format("%s failed on rank %d in %s only", name, rank, run);
        return;
    case DIFFERENCE_READ:
        account->what = text_format("%s on rank %d read different data", name, rank);
        account->meaning = "Either the library is wrong, or the data was put there without MPI.";
        return;
    case DIFFERENCE_DATA:
        account->what = text_format("rank %d gave %s different data", rank, name);
        break;
    case DIFFERENCE_ARGUMENTS:
        account->what =
            action->place.function != other->place.function
                ? text_format("rank %d called %s in A and %s in B", rank, name, other->place.function->name)
            : action->members != other->members
                ? text_format("rank %d called %s on communicators with different members", rank, name)
                : text_format("rank %d gave %s different arguments", rank, name);
        break;
    case DIFFERENCE_UNMATCHED:
        account->what = text_format("rank %d made a call to %s in %s only", rank, name, run);
        break;
    default:
        tell_result(account, difference, name);
        return;
    }
    if (comparison->runs[0].is_replay != comparison->runs[1].is_replay)
        account->meaning =
            "Only one of the two is a replay, which makes up its data unless that was recorded.";
    else if (action->follows_race && comparison->races_differ)
        account->meaning = "The application did this, after a race that may have come out differently.";
    else
        account->meaning =
            "The application did this. Timings, seeds and unset memory do so in healthy runs too.";
}

/* Where the rank did something else in its place, the other run's first call without a twin is that. */
static void tell_alternative(struct account *account, const struct comparison *comparison,
                             const struct difference *difference)
{
    int run = !account->run;
    const struct difference *other = comparison->firsts[WEIGHT_APPLICATION].of_rank[difference->rank][run];
    if (other && other->kind == DIFFERENCE_UNMATCHED) {
        tell_side(&account->sides[run], &comparison->runs[run], other);
        text_append(&account->sides[run].detail, "; in %s only", run_name(run));
    } else {
        tell_side(&account->sides[run], &comparison->runs[run], difference);
    }
}

static void *payload_of(const struct run *run, const struct action *action, bool of_output, size_t *size)
{
    return action && run->payloads && (of_output ? action->taking : action->giving)
               ? payload_store_get(run->payloads, (of_output ? action->taker : action->place).rank,
                                   of_output ? action->output : action->input, size)
               : NULL;
}

static void tell_elements(struct account *account, const struct run runs[2],
                          const struct difference *difference)
{
    bool in_transit = difference->kind == DIFFERENCE_TRANSIT,
         in_output = difference_is_in_output(difference->kind);
    int first = in_transit ? account->run : 0, second = in_transit ? account->run : 1;
    const struct action *action = difference->actions[second];
    size_t sizes[2];
    SCOPED uint8_t *one =
        payload_of(&runs[first], difference->actions[first], in_output && !in_transit, &sizes[0]);
    SCOPED uint8_t *other = payload_of(&runs[second], action, in_output, &sizes[1]);
    account->labels[0] = in_transit ? "sent" : run_name(0);
    account->labels[1] = in_transit ? "received" : run_name(1);
    if (one && other)
        account->changes =
            elements_compare(in_output ? &action->taking->exchange.receive : &action->giving->exchange.send,
                             one, other, MIN(sizes[0], sizes[1]), ELEMENTS_SHOWN);
}

struct account account_of(const struct comparison *comparison, const struct difference *difference)
{
    struct account account = {difference_name(difference->kind)};
    account.run = difference->kind == DIFFERENCE_TRANSIT ? !difference->failures[0] : !difference->moments[0];
    account.is_one_sided = !difference->actions[!account.run];
    if (difference->is_wrong[0] != difference->is_wrong[1]) {
        account.run = difference->is_wrong[1];
        account.is_one_sided = true;
    }
    tell_side(&account.sides[account.run], &comparison->runs[account.run], difference);
    if (difference->kind == DIFFERENCE_UNMATCHED)
        tell_alternative(&account, comparison, difference);
    else
        tell_side(&account.sides[!account.run], &comparison->runs[!account.run], difference);
    tell_what(&account, comparison, difference);
    tell_elements(&account, comparison->runs, difference);
    return account;
}

void account_release(struct account *account)
{
    for (int run = 0; run < 2; run++) {
        free(account->sides[run].site);
        free(account->sides[run].detail);
    }
    free(account->what);
    free(account->changes.first.items);
}
