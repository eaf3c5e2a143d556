/* Works out a reduction from its recorded inputs, to see which of two results some order could give. */
#include <stdlib.h>

#include "format/support/text.h"
#include "replayer/engine/judge.h"
#include "tools/diff/comparison.h"

/* The inputs that go into this member's result, each of at least `least` bytes. False if one was not kept. */
static bool load_inputs(const struct run *run, const struct action *action, size_t least, uint8_t **inputs,
                        size_t *count)
{
    const struct vantage *vantage = &action->taking->vantage;
    enum family family = transfer_family(action->taking);
    int first = vantage_first_peer(vantage), wanted = family == FAMILY_SCAN     ? vantage->rank + 1
                                                      : family == FAMILY_EXSCAN ? vantage->rank
                                                                                : vantage_peers(vantage);
    for (int i = 0; i < wanted && first + i < action->operands->count; i++) {
        struct operand operand = action->operands->items[first + i];
        size_t size = 0;
        uint8_t *input = inputs[(*count)++] =
            payload_store_get(run->payloads, operand.rank, operand.hash, &size);
        if (!input || size < least)
            return false;
    }
    return *count;
}

static void judge_elements(struct difference *difference, const struct reduction *reduction, int64_t skipped,
                           uint8_t *const results[2], int64_t size)
{
    int64_t bytes = element_table[reduction->element].bytes;
    struct number expected;
    for (int64_t at = 0; at + bytes <= size; at += bytes) {
        if (memcmp(results[0] + at, results[1] + at, (size_t)bytes) == 0)
            continue;
        for (int run = 0; run < 2; run++)
            difference->is_wrong[run] |=
                !judge_accepts(reduction, skipped + at, results[run] + at, &expected);
    }
    difference->rounding =
        difference->is_wrong[0] || difference->is_wrong[1] ? ROUNDING_RULED_OUT : ROUNDING_EXPLAINS;
}

void rounding_judge(const struct run runs[2], struct difference *difference)
{
    const struct action *action = difference->actions[0], *other = difference->actions[1];
    if (!action->operands || !other->operands || !action->bytes_out)
        return;
    const struct exchange *exchange = &action->taking->exchange;
    const struct datatype *type = exchange->receive.first.type;
    if (!arithmetic_is_defined(action->op, type->element))
        return;
    size_t sizes[2];
    SCOPED uint8_t *in_a = payload_store_get(runs[0].payloads, action->taker.rank, action->output, &sizes[0]);
    SCOPED uint8_t *in_b = payload_store_get(runs[1].payloads, other->taker.rank, other->output, &sizes[1]);
    int64_t skipped;
    if (!in_a || !in_b || sizes[0] != sizes[1] ||
        __builtin_mul_overflow(exchange->first_item, type->size, &skipped))
        return;
    SCOPED uint8_t **inputs = NEW_ARRAY(uint8_t *, action->operands->count);
    struct reduction reduction = {action->op, type->element, (const uint8_t *const *)inputs};
    if (load_inputs(&runs[0], action, (size_t)skipped + sizes[0], inputs, &reduction.count))
        judge_elements(difference, &reduction, skipped, (uint8_t *[]){in_a, in_b}, (int64_t)sizes[0]);
    for (size_t i = 0; i < reduction.count; i++)
        free(inputs[i]);
}
