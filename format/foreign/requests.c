/* Puts a rank's actions in one order, and ties each request to the record that completes it. */
#include <stdlib.h>

#include "format/foreign/import.h"

/* What a call waits for has been started by the time that it returns. */
static int64_t moment(const struct action *action)
{
    return action_function(action)->family == FAMILY_SEND ? action->entered : action->left;
}

static int compare_moments(const void *a, const void *b)
{
    const struct action *one = a, *other = b;
    if (moment(one) != moment(other))
        return moment(one) < moment(other) ? -1 : 1;
    return (one->turn > other->turn) - (one->turn < other->turn);
}

static void merge_threads(struct import *import, struct foreign_rank *rank)
{
    for (size_t i = 0; i < rank->count; i++)
        rank->first[i].turn = (int64_t)i;
    qsort(rank->first, rank->count, sizeof *rank->first, compare_moments);
    import->has_threads = import->has_guesses = true;
}

/* A receive and a collective say what they were only as they complete. */
static void learn_outcome(struct action *start, const struct action *completion)
{
    start->open_ended = false;
    if (completion->cancelled) {
        start->kind = ACTION_NAMED;
    } else if (start->kind != ACTION_SEND && completion->comm != NO_COMM) {
        start->comm = completion->comm;
        start->peer = completion->peer;
        start->tag = completion->tag;
        start->bytes = completion->bytes;
        start->received = completion->received;
        start->operation = completion->operation;
    }
    start->freed = start->kind == ACTION_SEND && completion->function == FN_Request_free;
}

static void link_requests(struct import *import, const struct foreign_rank *rank)
{
    struct map pending = {0};
    struct action *wait = NULL,
                  *last = NULL; /* the first of a run of completions, and the end of its chain */
    for (struct action *action = rank->first; action < rank->end; action++) {
        if (!action->continues || action->kind != ACTION_COMPLETION)
            wait = NULL;
        if (action_has_traffic(action) && action->nonblocking) {
            action->open_ended = true;
            if (!import->is_eztrace)
                map_put(&pending, action->request, action);
        }
        if (action->kind != ACTION_COMPLETION)
            continue;
        if (!wait)
            last = wait = action;
        struct action *start = map_remove(&pending, action->request);
        if (!start) {
            import->has_gaps = true;
            continue;
        }
        learn_outcome(start, action);
        if (!start->freed)
            last = last->completed = start;
    }
    map_clear(&pending, NULL);
}

void import_link_requests(struct import *import)
{
    for (struct foreign_rank *rank = import->ranks; rank < import->ranks + import->trace->ranks; rank++) {
        if (rank->has_threads)
            merge_threads(import, rank);
        link_requests(import, rank);
    }
}
