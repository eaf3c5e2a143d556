#include "replayer/plan/media/effects.h"

#include "format/support/hash.h"

/* The largest number, all ones, that an element holds exactly when scaled. No update overflows. Plain bytes
 * count modulo 256, so theirs is only far off. */
static int64_t limit_of(const struct class *class)
{
    const struct element *type = &element_table[class->element];
    int bytes = type->arithmetic == ARITHMETIC_COMPLEX ? type->bytes / 2 : type->bytes;
    if (type->arithmetic == ARITHMETIC_LOGICAL)
        return 1;
    return (INT64_C(1) << (bytes == 1 ? 6 : bytes == 2 ? 11 : bytes == 4 ? 20 : 27)) - 1;
}

static struct holds exactly(int64_t number)
{
    return (struct holds){number, number};
}

static int64_t fresh_number(struct holds before, int64_t limit, int64_t round)
{
    return (before.least < 0 ? START_VALUE + 1 + round : before.most + 1) & limit;
}

static int64_t combine(int op, int64_t held, int64_t given)
{
    switch (op) {
    case H_BOR:
        return held | given;
    case H_BAND:
        return held & given;
    case H_BXOR:
        return held ^ given;
    case H_LXOR:
        return !held;
    default:
        return op == H_LOR || held;
    }
}

/* These change bits, so only one number can be followed through them. Twice is once, or else never. */
static void choose_for_bits(struct effect *effect, int64_t limit)
{
    int op = effect->op;
    int64_t held = effect->before.least;
    effect->given = op == H_BOR    ? (held + 1) & ~held & limit
                    : op == H_BAND ? held & (held - 1)
                    : op == H_BXOR ? 5 & limit
                                   : 1;
    int64_t once = combine(op, held, effect->given), twice = combine(op, once, effect->given);
    effect->during = holds_either(exactly(once), exactly(twice));
    effect->after = exactly(effect->updates % 2 ? once : twice);
}

/* Each update then gives what changes the least: see effect_given. */
static void choose_for_any(struct effect *effect, const struct class *class)
{
    effect->op = MIXED_OPS;
    effect->after = class->is_logical ? holds_either(effect->before, (struct holds){0, 1}) : effect->before;
}

static void choose_for_known(struct effect *effect, const struct class *class, int64_t limit, int64_t round)
{
    struct holds before = effect->before;
    bool is_exact = before.least == before.most;
    int64_t updates = effect->updates;
    switch (effect->op) {
    case H_SUM:
        effect->given = before.most + updates <= limit ? 1 : 0;
        effect->after =
            (struct holds){before.least + effect->given * updates, before.most + effect->given * updates};
        break;
    case H_PROD:
        effect->given = updates < 8 && before.most << updates <= limit ? 2 : 1;
        effect->after =
            effect->given == 1 ? before : (struct holds){before.least << updates, before.most << updates};
        break;
    case H_MAX:
    case H_MIN:
        effect->given = effect->op == H_MAX ? MIN(before.most + 1, limit) : MAX(before.least - 1, 0);
        effect->after = exactly(effect->given);
        break;
    case OP_SWAP_IF_EQUAL: /* now and then it is to fail */
        effect->given = fresh_number(before, limit, round);
        effect->compared = is_exact && hash_words(round) % 4 == 0 ? before.most ^ 1 : before.most;
        effect->after = effect->compared != before.most ? before
                        : is_exact                      ? exactly(effect->given)
                                                        : holds_either(before, exactly(effect->given));
        break;
    default:
        if (is_exact && effect->op != MIXED_OPS)
            choose_for_bits(effect, limit);
        else
            choose_for_any(effect, class);
    }
}

void effect_choose(struct effect *effect, const struct class *class, int64_t round)
{
    int64_t limit = limit_of(class);
    effect->during = effect->before;
    if (effect->op == H_REPLACE) {
        effect->given = fresh_number(effect->before, limit, round);
        effect->after = exactly(effect->given);
    } else if (effect->op == OP_FORGET || effect->before.least < 0) {
        effect->after = ANYTHING;
    } else {
        choose_for_known(effect, class, limit, round);
    }
    effect->during = holds_either(holds_either(effect->before, effect->during), effect->after);
}

int64_t effect_given(const struct effect *effect, const struct class *class, int op)
{
    if (effect->op != MIXED_OPS)
        return effect->given;
    switch (op) {
    case H_REPLACE:
    case OP_SWAP_IF_EQUAL:
    case H_MIN:
        return MAX(0, effect->before.most);
    case H_MAX:
        return MAX(0, effect->before.least);
    case H_BAND:
        return limit_of(class);
    default:
        return op == H_PROD || op == H_LAND;
    }
}
