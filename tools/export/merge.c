/* From a script for each rank to one for all. Any way of interleaving them is right, since each rank sees its
 * own order; a good one lets ranks share most statements. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "format/support/text.h"
#include "tools/export/listing.h"

enum { LOOKAHEAD = 12, MOST_CANDIDATES = 8, MOST_TABLES = 3 };

struct merging {
    struct listing *listing;
    size_t *next; /* by rank */
    bool *chosen;
    int64_t *differences;
};

static const struct draft *draft_at(const struct merging *merging, int rank, size_t ahead)
{
    const struct script *script = &merging->listing->scripts[rank];
    size_t index = merging->next[rank] + ahead;
    return index < script->drafts.count ? &script->drafts.items[index] : NULL;
}

static const int64_t *numbers_of(const struct merging *merging, int rank)
{
    return merging->listing->scripts[rank].numbers.items + draft_at(merging, rank, 0)->first_number;
}

/* What it costs to take a statement now: the ranks that are about to get to it, the nearer the more. */
static size_t count_latecomers(const struct merging *merging, const char *text)
{
    size_t cost = 0;
    for (int rank = 0; rank < merging->listing->ranks; rank++) {
        const struct draft *draft;
        size_t ahead = 0;
        while (ahead < LOOKAHEAD && (draft = draft_at(merging, rank, ahead)) && draft->text != text)
            ahead++;
        cost += ahead && ahead < LOOKAHEAD && draft ? LOOKAHEAD - ahead : 0;
    }
    return cost;
}

/* The other ranks' version of the call that some have just made, or NULL. */
static const char *counterpart_of_last(const struct merging *merging)
{
    const statement_list *statements = &merging->listing->statements;
    const struct statement *last = statements->count ? &statements->items[statements->count - 1] : NULL;
    for (int rank = 0; last && text_starts_with(last->text, "MPI_") && rank < merging->listing->ranks;
         rank++) {
        const struct draft *draft = draft_at(merging, rank, 0);
        if (draft && !last->ranks[rank] &&
            strncmp(draft->text, last->text, strcspn(last->text, "(") + 1) == 0)
            return draft->text;
    }
    return NULL;
}

/* NULL when all scripts are at their ends. */
static const char *choose_text(const struct merging *merging)
{
    const char *tried[MOST_CANDIDATES], *best = counterpart_of_last(merging);
    size_t count = 0, least = best && !count_latecomers(merging, best) ? 0 : SIZE_MAX;
    for (int rank = 0; rank < merging->listing->ranks && count < MOST_CANDIDATES && least; rank++) {
        const struct draft *draft = draft_at(merging, rank, 0);
        size_t known = 0;
        while (draft && known < count && tried[known] != draft->text)
            known++;
        if (!draft || known < count)
            continue;
        size_t cost = count_latecomers(merging, tried[count++] = draft->text);
        best = cost < least ? draft->text : best;
        least = MIN(least, cost);
    }
    return best;
}

static struct term merge_term(const struct merging *merging, int first, size_t index)
{
    struct listing *listing = merging->listing;
    struct term term = {numbers_of(merging, first)[index]};
    bool differs = false;
    for (int rank = 0; rank < listing->ranks; rank++) {
        merging->differences[rank] =
            merging->chosen[rank]
                ? (int64_t)((uint64_t)numbers_of(merging, rank)[index] - (uint64_t)term.value)
                : 0;
        differs |= merging->differences[rank] != 0;
    }
    if (differs)
        term.differences =
            listing_intern(listing, merging->differences, (size_t)listing->ranks * sizeof(int64_t));
    return term;
}

/* Fills in the statement of the chosen ranks, and returns how many of its numbers follow no formula. */
static size_t merge_chosen(const struct merging *merging, int first, struct statement *statement)
{
    struct listing *listing = merging->listing;
    const struct draft *draft = draft_at(merging, first, 0);
    *statement =
        (struct statement){draft->text, listing_intern(listing, merging->chosen, (size_t)listing->ranks),
                           NEW_ARRAY(struct term, draft->number_count), draft->number_count};
    statement->shape = hash_words((int64_t)statement->text, (int64_t)statement->ranks);
    size_t tables = 0;
    for (size_t i = 0; i < draft->number_count; i++) {
        struct term *term = &statement->terms[i];
        *term = merge_term(merging, first, i);
        statement->shape = hash_words((int64_t)statement->shape, (int64_t)term->differences);
        SCOPED char *formula = term->differences ? term_formula(listing, statement->ranks, term) : NULL;
        tables += term->differences && !formula;
    }
    return tables;
}

/* Returns the first of them. */
static int choose_ranks(const struct merging *merging, const char *text, bool only_equal)
{
    int first = -1;
    for (int rank = 0; rank < merging->listing->ranks; rank++) {
        const struct draft *draft = draft_at(merging, rank, 0);
        bool fits = draft && draft->text == text;
        first = fits && first < 0 ? rank : first;
        merging->chosen[rank] =
            fits && (!only_equal || memcmp(numbers_of(merging, rank), numbers_of(merging, first),
                                           draft->number_count * sizeof(int64_t)) == 0);
    }
    return first;
}

void listing_merge(struct listing *listing)
{
    struct merging merging = {listing, NEW_ARRAY(size_t, listing->ranks), NEW_ARRAY(bool, listing->ranks),
                              NEW_ARRAY(int64_t, listing->ranks)};
    for (const char *text; (text = choose_text(&merging));) {
        struct statement *statement = array_push(&listing->statements);
        if (merge_chosen(&merging, choose_ranks(&merging, text, false), statement) > MOST_TABLES) {
            free(statement->terms);
            merge_chosen(&merging, choose_ranks(&merging, text, true), statement);
        }
        for (int rank = 0; rank < listing->ranks; rank++)
            merging.next[rank] += merging.chosen[rank];
    }
    free(merging.next);
    free(merging.chosen);
    free(merging.differences);
}
