/* Statements that repeat, with numbers that are the same each time or grow by the same, become a loop. The
 * longest loop is found first, and then the loops in its body. */
#include <stdlib.h>

#include "tools/export/listing.h"

/* Any two turns have numbers that grow evenly. */
enum { FEWEST_TURNS = 3, LONGEST_BODY = 1024 };

static int64_t growth(const struct statement *from, const struct statement *to, size_t term)
{
    return (int64_t)((uint64_t)to->terms[term].value - (uint64_t)from->terms[term].value);
}

/* Whether a statement continues what the one and two turns before it began. */
static bool continues(const struct statement *statement, size_t period, bool has_two_before)
{
    const struct statement *before = statement - period;
    if (statement->shape != before->shape)
        return false;
    for (size_t i = 0; i < statement->term_count; i++)
        if (memcmp(statement->terms[i].steps, before->terms[i].steps, sizeof before->terms[i].steps) != 0 ||
            (has_two_before && growth(before, statement, i) != growth(before - period, before, i)))
            return false;
    return true;
}

static size_t count_turns(const struct statement *first, size_t available, size_t period)
{
    size_t length = period;
    while (length < available && continues(first + length, period, length >= 2 * period))
        length++;
    return length / period;
}

static void roll(statement_list *statements, int depth);

/* Takes over the statements of all its turns. */
static struct statement make_loop(struct statement *first, size_t period, size_t turns, int depth)
{
    struct statement loop = {.turns = (int64_t)turns};
    for (struct statement *statement = first; statement < first + period; statement++) {
        for (size_t i = 0; i < statement->term_count; i++)
            statement->terms[i].steps[depth] = growth(statement, statement + period, i);
        *array_push(&loop.body) = *statement;
    }
    for (size_t i = period; i < period * turns; i++)
        free(first[i].terms);
    roll(&loop.body, depth + 1);
    return loop;
}

static void roll(statement_list *statements, int depth)
{
    size_t kept = 0;
    for (size_t at = 0; at < statements->count && depth < DEEPEST_LOOP;) {
        struct statement *first = &statements->items[at];
        size_t available = statements->count - at, best_period = 1, best_turns = 1;
        for (size_t period = 1; period <= MIN(LONGEST_BODY, available / FEWEST_TURNS); period++) {
            /* Several turns of the best loop so far would only make the same loop again. */
            size_t turns =
                best_turns > 1 && period % best_period == 0 && 2 * period <= best_period * best_turns
                    ? 0
                    : count_turns(first, available, period);
            if (turns >= FEWEST_TURNS && period * turns > best_period * best_turns) {
                best_period = period;
                best_turns = turns;
            }
        }
        statements->items[kept++] =
            best_turns > 1 ? make_loop(first, best_period, best_turns, depth) : *first;
        at += best_period * best_turns;
    }
    statements->count = depth < DEEPEST_LOOP ? kept : statements->count;
}

void listing_roll(struct listing *listing)
{
    roll(&listing->statements, 0);
}
