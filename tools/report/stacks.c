/* The ranks' last stacks, with equal ones merged. */
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/describe.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "tools/report/facts.h"

enum { STACKS_SHOWN = 16, FRAMES_SHOWN = 48 };

struct stack {
    json_t *frames;
    range_list ranks;
    bool has_failed;
};

/* The watchdog also saves the stack of a wait that ends later. */
static bool is_stale(const struct reading *reading, int rank)
{
    const struct rank_state *state = &reading->matcher->ranks[rank];
    return *trace_property(reading->trace, rank, PROPERTY_STACK_CALL) &&
           trace_number(reading->trace, rank, PROPERTY_STACK_CALL) <
               (state->wait.place.function ? state->wait.place : state->last).number;
}

/* A waiting rank spins, so its offsets within a library differ by chance. Those of a crash matter. */
static json_t *frames_facts(const struct trace *trace, int rank)
{
    SCOPED char *text = text_copy(trace_property(trace, rank, PROPERTY_STACK));
    SCOPED char *program = text_format("%s+", basename(trace_property(trace, rank, PROPERTY_PROGRAM)));
    bool has_crashed = trace_ended(trace, rank, ENDING_SIGNAL) || trace_ended(trace, rank, ENDING_ABORT);
    json_t *frames = json_array(), *before = NULL;
    struct site site;
    for (char *rest = text; json_array_size(frames) < FRAMES_SHOWN && stack_next_frame(&rest, &site);) {
        bool is_own = text_starts_with(site.place, program);
        SCOPED char *where = site.line ? describe_site(&site) : text_copy(site.place);
        if (!site.line && !has_crashed && !is_own && strrchr(where, '+'))
            *strrchr(where, '+') = '\0';
        json_t *frame = json_pack("{so so sb}", "function", fact_text(site.function), "where",
                                  fact_text(where), "own", is_own);
        if (json_equal(frame, before))
            json_decref(frame);
        else
            json_array_append_new(frames, before = frame);
        if (strcmp(site.function, "main") == 0 || strcmp(site.function, "MAIN__") == 0)
            break;
    }
    return frames;
}

static int compare_by_interest(const void *a, const void *b)
{
    const struct stack *one = a, *other = b;
    int64_t larger = ranges_count(&other->ranks) - ranges_count(&one->ranks);
    if (one->has_failed != other->has_failed)
        return one->has_failed ? -1 : 1;
    return (int)(larger ? larger : one->ranks.items[0].first - other->ranks.items[0].first);
}

static uint64_t hash_frames(const json_t *frames)
{
    SCOPED char *text = json_dumps(frames, JSON_COMPACT);
    return text ? hash_text(text) : 0;
}

json_t *stacks_facts(const struct reading *reading)
{
    ARRAY(struct stack) stacks = {0};
    struct map known = {0};
    int failed_rank =
        reading->diagnosis.failures.count ? reading->diagnosis.failures.items[0].place.rank : -1;
    for (int rank = 0; rank < reading->trace->ranks; rank++) {
        if (!*trace_property(reading->trace, rank, PROPERTY_STACK) || is_stale(reading, rank))
            continue;
        json_t *frames = frames_facts(reading->trace, rank);
        uint64_t key = hash_frames(frames);
        if (map_get_index(&known, key) < 0) {
            map_put_index(&known, key, stacks.count);
            array_push(&stacks)->frames = json_incref(frames);
        }
        struct stack *stack = array_slot(&stacks, map_get_index(&known, key));
        ranges_add(&stack->ranks, rank);
        stack->has_failed |= rank == failed_rank;
        json_decref(frames);
    }
    if (stacks.count)
        qsort(stacks.items, stacks.count, sizeof *stacks.items, compare_by_interest);
    json_t *list = json_array();
    json_int_t more = 0;
    array_each (stack, &stacks) {
        if (json_array_size(list) < STACKS_SHOWN)
            json_array_append_new(list, json_pack("{so sI sO}", "ranks", fact_ranks(&stack->ranks), "count",
                                                  (json_int_t)ranges_count(&stack->ranks), "frames",
                                                  stack->frames));
        else
            more += ranges_count(&stack->ranks);
        json_decref(stack->frames);
        free(stack->ranks.items);
    }
    free(stacks.items);
    map_clear(&known, NULL);
    return json_pack("{so sI}", "shown", list, "more", more);
}
