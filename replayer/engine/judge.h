/* Judging a reduction of inputs that the application chose, whose result may depend on the order of
 * combining. Whatever some order could give is accepted. */
#pragma once

#include "replayer/engine/arithmetic.h"

/* The operation is one that arithmetic_is_defined for the element. */
struct reduction {
    int64_t op;
    enum handle element;
    const uint8_t *const *inputs; /* elements as they are sent, with no gaps */
    size_t count;
};

/* Whether `found` may be the result of the elements at `offset` in the inputs. If not, `expected` is a result
 * that would have been right. */
bool judge_accepts(const struct reduction *reduction, int64_t offset, const uint8_t *found,
                   struct number *expected);
