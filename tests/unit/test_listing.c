/* Merging ranks' statements and rolling loops must keep every number. The printed C is evaluated here. */
#include "tests/unit/unit.h"

#include <ctype.h>

#include "tools/export/listing.h"

enum { MOST_RANKS = 6, MOST_STATEMENTS = 120 };

static int rank;
static int64_t turns[DEEPEST_LOOP];

static int64_t sum(const char **at);

static bool take(const char **at, const char *word)
{
    *at += strspn(*at, " ");
    bool found = text_starts_with(*at, word);
    *at += found ? strlen(word) : 0;
    return found;
}

static int64_t atom(const char **at)
{
    int64_t value = 0;
    if (take(at, "-"))
        return -atom(at);
    if (take(at, "rank"))
        return rank;
    if (take(at, "BY_RANK(")) {
        for (int i = 0; !take(at, ")"); i++, take(at, ",")) {
            int64_t item = sum(at);
            value = i == rank ? item : value;
        }
    } else if (take(at, "(")) {
        value = sum(at);
        value ^= take(at, "^") ? sum(at) : 0;
        assert_true(take(at, ")"));
    } else if (isdigit(**at)) {
        value = strtoll(*at, (char **)at, 10);
        take(at, "L");
    } else {
        value = turns[**at == 'i' ? 0 : **at == 'j' ? 1 : 2];
        ++*at;
    }
    return value;
}

static int64_t product(const char **at)
{
    int64_t value = atom(at);
    for (bool multiplies; (multiplies = take(at, "*")) || take(at, "%");) {
        int64_t operand = atom(at);
        value = multiplies ? value * operand : value % MAX(1, operand);
    }
    return value;
}

static int64_t sum(const char **at)
{
    int64_t value = product(at);
    for (bool adds; (adds = take(at, "+")) || take(at, "-");)
        value += adds ? product(at) : -product(at);
    return value;
}

/* Checks the rank's statements against its numbers, from `next` on. */
static void run(const struct listing *listing, const statement_list *statements, int depth, size_t *next)
{
    array_each (statement, statements) {
        for (int64_t turn = 0; turn < statement->turns; turn++) {
            turns[depth] = turn;
            run(listing, &statement->body, depth + 1, next);
        }
        if (!statement->text || !statement->ranks[rank])
            continue;
        const struct script *script = &listing->scripts[rank];
        assert_true(*next < script->drafts.count);
        const struct draft *draft = &script->drafts.items[(*next)++];
        assert_ptr_equal(draft->text, statement->text);
        for (size_t i = 0; i < statement->term_count; i++) {
            SCOPED char *text = term_text(listing, statement->ranks, &statement->terms[i]);
            const char *at = text ? text : "0";
            assert_int_equal(sum(&at), script->numbers.items[draft->first_number + i]);
            assert_string_equal(at, "");
        }
    }
}

/* Regular for the most part, so that a formula is nearly right. */
static int64_t number_for(int64_t style, int64_t index, int ranks)
{
    int64_t regular =
        (const int64_t[]){4, 3 * rank, (rank + 1) % ranks, rank ^ 1, -rank, rank == ranks - 1}[style % 6];
    return regular + style / 6 * (index / 3) + style % 2 * (index / 12) * 70000 + (draw(200) == 0);
}

TEST(every_rank_gets_its_own_numbers_in_its_own_order)
{
    size_t rolled = 0;
    for (int attempt = 0; attempt < 400; attempt++) {
        struct listing listing;
        int ranks = 1 + (int)draw(MOST_RANKS);
        int64_t styles[] = {draw(18), draw(18), draw(18)}, count = draw(MOST_STATEMENTS);
        listing_init(&listing, ranks);
        for (rank = 0; rank < ranks; rank++) {
            listing_turn_to(&listing, rank);
            for (int64_t i = 0; i < count; i++) {
                if (attempt % 4 == 0 && draw(20) == 0)
                    continue;
                listing_write(&listing, "call%d", (int)(i % 3));
                LISTING_PUT(&listing, "(" NUMBER ", " NUMBER ");", number_for(styles[i % 3], i, ranks), rank);
                listing_end(&listing);
            }
        }
        listing_merge(&listing);
        size_t merged = listing.statements.count;
        listing_roll(&listing);
        rolled += listing.statements.count < merged;
        for (rank = 0; rank < ranks; rank++) {
            size_t next = 0;
            run(&listing, &listing.statements, 0, &next);
            assert_int_equal(next, listing.scripts[rank].drafts.count);
        }
        listing_release(&listing);
    }
    assert_true(rolled > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_rank_gets_its_own_numbers_in_its_own_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
