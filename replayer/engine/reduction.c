/* The inputs of reductions, and the check of their results. */
#include <inttypes.h>

#include "format/support/hash.h"
#include "replayer/engine/engine.h"
#include "replayer/engine/judge.h"

static struct map types_by_handle;

void reduction_register_type(word handle, const struct datatype *type)
{
    if (type)
        map_put(&types_by_handle, handle, (void *)type);
    else /* the library may have given the handle of an earlier type to one that we do not know */
        map_remove(&types_by_handle, handle);
}

static void apply_stand_in(bool commutes, const void *left, void *right, int64_t count,
                           const void *type_handle)
{
    uint8_t one[4096], other[sizeof one]; /* a library may call this on a thread of its own */
    threads_enter_engine();
    const struct datatype *type =
        map_get(&types_by_handle, abi_load_handle(&engine.abi, KIND_TYPE, type_handle));
    threads_leave_engine();
    struct block from = {(int64_t)left, count, type}, into = {(int64_t)right, count, type};
    for (int64_t offset = 0; type && offset < block_bytes(into); offset += (int64_t)sizeof one) {
        int64_t bytes = MIN((int64_t)sizeof one, block_bytes(into) - offset);
        block_gather(from, offset, bytes, one);
        block_gather(into, offset, bytes, other);
        arithmetic_stand_in(commutes, one, other, bytes);
        block_scatter(into, offset, bytes, other);
    }
}

#define DEFINE_STAND_IN(name, commutes, count_type)                                                          \
    static void name(void *left, void *right, const count_type *count, void *type)                           \
    {                                                                                                        \
        apply_stand_in(commutes, left, right, *count, type);                                                 \
    }
DEFINE_STAND_IN(commuting, true, int)
DEFINE_STAND_IN(ordered, false, int)
DEFINE_STAND_IN(commuting_large, true, int64_t)
DEFINE_STAND_IN(ordered_large, false, int64_t)

word reduction_stand_in(bool commutes, bool large)
{
    if (large)
        return commutes ? (word)commuting_large : (word)ordered_large;
    return commutes ? (word)commuting : (word)ordered;
}

struct operand {
    struct block recorded;
    struct contribution contribution;
    const uint8_t *kept; /* its bytes, if they are not generated */
};

/* The inputs that make up one rank's result, in order. */
struct operands {
    const struct plan_details *details;
    ARRAY(struct operand) list;
    int64_t skipped_bytes; /* of each input, before the part that the result is made from */
    bool has_kept;
};

static struct operand operand_of(const struct plan_transfer *transfer, const struct plan_buffer *buffer,
                                 int rank, int ranks)
{
    const struct plan_details *details = plan_at(&engine.plan, transfer->details);
    struct block block = plan_block(&engine.plan, buffer, 0);
    int64_t elements = block_bytes(block) / MAX(1, element_table[block.type->element].bytes);
    uint64_t seed = hash_words((int64_t)transfer->seed, transfer->number, buffer == &transfer->receive);
    return (struct operand){block,
                            {seed, details->low, details->high, rank, ranks, elements},
                            plan_sent_bytes(&engine.plan, transfer, 0)};
}

static struct operand own_operand(const struct plan_transfer *transfer)
{
    const struct plan_collective *collective = plan_at(&engine.plan, transfer->partner);
    return operand_of(transfer, &transfer->send, transfer->comm_rank, collective ? collective->size : 2);
}

static void fill_with(struct block block, int64_t bytes, int64_t shift, int64_t op, struct operand operand)
{
    enum handle element = block.type->element;
    int64_t size = element_table[element].bytes;
    if (!arithmetic_is_defined(op, element)) {
        payload_fill(block, bytes, shift, operand.contribution.seed);
        return;
    }
    static uint8_t packed[ARITHMETIC_CHUNK * LARGEST_ELEMENT];
    for (int64_t first = 0; first < bytes / size; first += ARITHMETIC_CHUNK) {
        int64_t count = MIN(ARITHMETIC_CHUNK, bytes / size - first);
        arithmetic_reduce(op, element, &operand.contribution, 1, first, count, packed);
        block_scatter(block, first * size, count * size, packed);
        engine_show_progress();
    }
}

static bool is_local(const struct plan_transfer *transfer)
{
    return function_table[transfer->function].family == FAMILY_REDUCE_LOCAL;
}

void reduction_fill(const struct live *live, int64_t bytes)
{
    const struct plan_transfer *transfer = live->plan;
    int64_t op = ((const struct plan_details *)plan_at(&engine.plan, transfer->details))->op;
    fill_with(live->send.first, bytes, live->send_shift, op, own_operand(transfer));
    if (is_local(transfer))
        fill_with(live->receive.first, bytes, live->receive_shift, op,
                  operand_of(transfer, &transfer->receive, 1, 2));
}

/* False if the result cannot be known. */
static bool gather_operands(const struct plan_transfer *transfer, struct operands *operands)
{
    const struct plan_collective *collective = plan_at(&engine.plan, transfer->partner);
    if (is_local(transfer)) {
        *array_push(&operands->list) = own_operand(transfer);
        *array_push(&operands->list) = operand_of(transfer, &transfer->receive, 1, 2);
        return true;
    }
    enum family family = function_table[transfer->function].family;
    int count = family == FAMILY_SCAN     ? transfer->comm_rank + 1
                : family == FAMILY_EXSCAN ? transfer->comm_rank
                                          : operands->details->peers;
    struct block result = plan_block(&engine.plan, &transfer->receive, 0);
    for (int i = 0; i < count; i++) {
        const struct plan_transfer *member =
            plan_at(&engine.plan, collective->members[operands->details->first_peer + i]);
        if (!member || !member->send.count || member->flags & (PLAN_UNCHECKED | PLAN_INVALID))
            return false;
        struct operand *operand = array_push(&operands->list);
        *operand = own_operand(member);
        operands->has_kept |= operand->kept != NULL;
        if (operand->kept && block_bytes(operand->recorded) < operands->skipped_bytes + block_bytes(result))
            return false;
        const struct element *theirs = &element_table[operand->recorded.type->element],
                             *ours = &element_table[result.type->element];
        if (operands->details->op < H_FIRST_MADE &&
            (theirs->arithmetic != ours->arithmetic || theirs->bytes != ours->bytes))
            return false;
    }
    return count > 0;
}

static void expect_from_stand_in(void *context, int64_t offset, int64_t bytes, uint8_t *to)
{
    static uint8_t left[CHUNK_BYTES];
    const struct operands *operands = context;
    for (size_t i = operands->list.count; i-- > 0;) {
        const struct operand *operand = &operands->list.items[i];
        bool is_last = i + 1 == operands->list.count;
        if (operand->kept)
            memcpy(is_last ? to : left, operand->kept + operands->skipped_bytes + offset, (size_t)bytes);
        else
            payload_generate(operand->recorded, operand->contribution.seed, operands->skipped_bytes + offset,
                             bytes, is_last ? to : left);
        if (!is_last)
            arithmetic_stand_in(operands->details->commutes, left, to, bytes);
    }
}

struct wrong_elements {
    int64_t first, count;
    struct number expected, found;
};

static struct wrong_elements compare_elements(struct block block, const struct operands *operands)
{
    static uint8_t found[ARITHMETIC_CHUNK * LARGEST_ELEMENT], expected[sizeof found];
    static ARRAY(struct contribution) inputs;
    enum handle element = block.type->element;
    int64_t op = operands->details->op, size = element_table[element].bytes,
            total = block_bytes(block) / size;
    struct wrong_elements wrong = {0};
    inputs.count = 0;
    array_each (operand, &operands->list)
        *array_push(&inputs) = operand->contribution;
    for (int64_t first = 0; first < total; first += ARITHMETIC_CHUNK) {
        int64_t count = MIN(ARITHMETIC_CHUNK, total - first);
        block_gather(block, first * size, count * size, found);
        arithmetic_reduce(op, element, inputs.items, inputs.count, operands->skipped_bytes / size + first,
                          count, expected);
        engine_show_progress();
        datatype_clear_padding(block.type, first * size, count * size, found);
        datatype_clear_padding(block.type, first * size, count * size, expected);
        if (memcmp(found, expected, (size_t)(count * size)) == 0)
            continue;
        for (int64_t i = 0; i < count; i++) {
            struct number one = arithmetic_load(element, expected + i * size),
                          other = arithmetic_load(element, found + i * size);
            if (!arithmetic_equal(op, element, one, other) && !wrong.count++)
                wrong = (struct wrong_elements){first + i, 1, one, other};
        }
    }
    return wrong;
}

/* A chunk of each input, from the result's element `first` on. Some may be generated beside recorded ones. */
static struct reduction chunk_of_inputs(const struct operands *operands, enum handle element, int64_t first,
                                        int64_t count)
{
    static ARRAY(const uint8_t *) inputs;
    static ARRAY(uint8_t) generated;
    int64_t op = operands->details->op, size = element_table[element].bytes;
    first += operands->skipped_bytes / size;
    array_reserve(&generated, operands->list.count * (size_t)(count * size));
    inputs.count = 0;
    array_each (operand, &operands->list) {
        uint8_t *room = generated.items + inputs.count * (size_t)(count * size);
        if (!operand->kept)
            arithmetic_reduce(op, element, &operand->contribution, 1, first, count, room);
        *array_push(&inputs) = operand->kept ? operand->kept + first * size : room;
    }
    return (struct reduction){op, element, inputs.items, inputs.count};
}

/* With the application's own values, there need not be just one right result. */
static struct wrong_elements judge_elements(struct block block, const struct operands *operands)
{
    static uint8_t found[ARITHMETIC_CHUNK * LARGEST_ELEMENT];
    enum handle element = block.type->element;
    int64_t size = element_table[element].bytes, total = block_bytes(block) / size;
    struct wrong_elements wrong = {0};
    for (int64_t first = 0; first < total; first += ARITHMETIC_CHUNK) {
        int64_t count = MIN(ARITHMETIC_CHUNK, total - first);
        struct reduction reduction = chunk_of_inputs(operands, element, first, count);
        struct number expected;
        block_gather(block, first * size, count * size, found);
        for (int64_t i = 0; i < count; i++)
            if (!judge_accepts(&reduction, i * size, found + i * size, &expected) && !wrong.count++)
                wrong = (struct wrong_elements){first + i, 1, expected,
                                                arithmetic_load(element, found + i * size)};
        engine_show_progress();
    }
    return wrong;
}

/* Returns whether the block could be checked. */
static bool check_block(const struct live *live, struct block block, struct operands *operands, bool is_input)
{
    const char *name = function_table[live->plan->function].name,
               *kind = is_input ? "stray-write" : "wrong-reduction";
    const char *what = is_input ? "send buffer, which the library changed," : "result";
    int64_t op = operands->details->op;
    enum handle element = block.type->element;
    if (op >= H_FIRST_MADE) {
        struct difference wrong = payload_compare(block, block_bytes(block), expect_from_stand_in, operands);
        if (wrong.count)
            engine_note(kind, live->plan, wrong.offset,
                        "%s with a %scommutative user operation: the %s is wrong at offset %" PRId64
                        " (%" PRId64 " of %" PRId64 " bytes)",
                        name, operands->details->commutes ? "" : "non-", what, wrong.offset, wrong.count,
                        block_bytes(block));
        return true;
    }
    if (!arithmetic_is_defined(op, element))
        return false;
    struct wrong_elements wrong = (operands->has_kept ? judge_elements : compare_elements)(block, operands);
    if (wrong.count) {
        char expected[80], found[80];
        int64_t size = element_table[element].bytes;
        arithmetic_format(element, wrong.expected, expected, sizeof expected);
        arithmetic_format(element, wrong.found, found, sizeof found);
        engine_note(kind, live->plan, wrong.first * size,
                    "%s with %s on %s: the %s at offset %" PRId64 " is %s, not %s (%" PRId64 " of %" PRId64
                    " elements wrong)",
                    name, predefined_table[op].name, predefined_table[element].name, what, wrong.first * size,
                    found, expected, wrong.count, block_bytes(block) / size);
    }
    return true;
}

static struct operands *no_operands(const struct plan_transfer *transfer)
{
    static struct operands operands;
    operands.details = plan_at(&engine.plan, transfer->details);
    operands.list.count = 0;
    operands.skipped_bytes = 0;
    operands.has_kept = false;
    return &operands;
}

void reduction_check(const struct live *live)
{
    struct operands *operands = no_operands(live->plan);
    struct block result = live->receive.first;
    operands->skipped_bytes = operands->details->first_item * result.type->size;
    if (block_bytes(result) && gather_operands(live->plan, operands) &&
        check_block(live, result, operands, false))
        engine.pulse->checked_bytes += block_bytes(result);
}

void reduction_check_input(const struct live *live)
{
    struct operands *operands = no_operands(live->plan);
    *array_push(&operands->list) = own_operand(live->plan);
    if (block_bytes(live->send.first))
        check_block(live, live->send.first, operands, true);
}
