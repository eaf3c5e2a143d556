/* Tying the members' ends of each collective, and of the making of each communicator. */
#include <stdlib.h>

#include "format/cut/choice.h"
#include "format/support/text.h"

const struct end bygone_end = {.rank = -1}, bygone_send = {.rank = -1, .binds = NEVER_TIME};

struct tie *ties_add(struct choice *choice, const struct known_series *series, int64_t tag)
{
    struct tie *tie = array_push(&choice->ties);
    *tie = (struct tie){series, .first = choice->knots.count, .tag = tag};
    return tie;
}

void ties_add_end(struct choice *choice, const struct end *end)
{
    struct tie *tie = &choice->ties.items[choice->ties.count - 1];
    *array_push(&choice->knots) = end;
    tie->count++;
    tie->time = MAX(tie->time, end->binds == NEVER_TIME ? 0 : end->binds);
}

static int compare_turns(const void *a, const void *b)
{
    const struct end *one = a, *other = b;
    return (one->tag > other->tag) - (one->tag < other->tag);
}

/* Each member makes a communicator, or none does. */
static void tie_making(struct choice *choice, const struct known_series *series, const int64_t *turns_before)
{
    ties_add(choice, series, -1);
    for (int i = 0; i < series->members.size; i++) {
        int rank = series->members.members[i];
        const struct presence *presence = map_get(&series->presences, (uint64_t)rank);
        if (presence) {
            struct end end = {rank, .begun = presence->made, .over = presence->made, .binds = presence->made};
            ties_add_end(choice, *array_push(&choice->made_ends) = memory_copy(&end, sizeof end));
        } else if (turns_before[i]) {
            ties_add_end(choice, &bygone_end);
        } else if (choice->ranks[rank].unfinished_making.begun) {
            ties_add_end(choice, &choice->ranks[rank].unfinished_making);
        }
    }
}

void ties_add_collectives(struct choice *choice, struct known_series *series)
{
    int size = series->members.size;
    SCOPED int64_t *turns_before = NEW_ARRAY(int64_t, size);
    int64_t most_before = 0;
    for (int i = 0; i < size; i++) {
        const struct presence *presence = map_get(&series->presences, (uint64_t)series->members.members[i]);
        turns_before[i] = presence                                                        ? presence->turns
                          : survey_has_passed(choice, series, series->members.members[i]) ? INT64_MAX
                                                                                          : 0;
        most_before = MAX(most_before, turns_before[i]);
    }
    if (series->kind == KIND_COMM && series->comm >= H_FIRST_MADE)
        tie_making(choice, series, turns_before);
    if (!series->collectives.count)
        return;
    struct end *end = series->collectives.items, *last = end + series->collectives.count;
    qsort(end, series->collectives.count, sizeof *end, compare_turns);
    while (end < last) {
        int64_t turn = end->tag, bygone = 0;
        ties_add(choice, series, turn);
        for (int i = 0; turn < most_before && i < size; i++)
            bygone += turn < turns_before[i];
        for (; end < last && end->tag == turn; end++) {
            ties_add_end(choice, end);
            bygone -= !end->begun; /* it was pending in the snapshot */
        }
        for (; bygone > 0; bygone--)
            ties_add_end(choice, &bygone_end);
    }
}
