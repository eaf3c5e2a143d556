/* The inputs of a reduction follow from a formula, so each rank can work out the result by itself. */
#include <inttypes.h>

#include "tools/export/program.h"

/* How the program sees a reduction. It has no `type` if the program cannot check it. */
struct recipe {
    const char *type, *index_type; /* the second is that of a pair */
    const char *operation;
    int64_t item_bytes, low, high, seed;
    bool is_unsigned;
};

static const struct plan_transfer *member_of(const struct program *program,
                                             const struct plan_transfer *transfer, int position)
{
    const struct plan_collective *collective = program_at(program, transfer->partner);
    return collective ? program_at(program, collective->members[position]) : transfer;
}

static bool is_below(const struct recipe *recipe, int64_t one, int64_t other)
{
    return recipe->is_unsigned ? (uint64_t)one < (uint64_t)other : one < other;
}

/* Integers stay within what all members had. A seed is the first member's. */
static void survey_members(const struct program *program, const struct plan_transfer *transfer,
                           struct recipe *recipe, bool takes_range)
{
    const struct plan_collective *collective = program_at(program, transfer->partner);
    bool is_first = true;
    for (int i = 0; i < (collective ? collective->size : 1); i++) {
        const struct plan_transfer *member = member_of(program, transfer, i);
        if (member && !member->send.count)
            continue;
        if (!member || member->flags & (PLAN_UNCHECKED | PLAN_INVALID) ||
            (!recipe->index_type && !block_is_dense(plan_block(&program->plan, &member->send, 0)))) {
            recipe->type = NULL;
            return;
        }
        const struct plan_details *details = program_at(program, member->details);
        recipe->seed = is_first ? area_seed(program, member) : recipe->seed;
        if (takes_range && (is_first || is_below(recipe, details->low, recipe->low)))
            recipe->low = details->low;
        if (takes_range && (is_first || is_below(recipe, recipe->high, details->high)))
            recipe->high = details->high;
        is_first = false;
    }
    recipe->high += recipe->low == recipe->high && !recipe->low;
}

static struct recipe recipe_of(const struct program *program, const struct plan_transfer *transfer)
{
    enum { LARGEST_REAL = 100, MOST_DOUBLINGS = 100 };
    const struct plan_details *details = program_at(program, transfer->details);
    const struct datatype *type =
        plan_block(&program->plan, transfer->send.count ? &transfer->send : &transfer->receive, 0).type;
    const struct element *element = &element_table[type->element];
    enum arithmetic arithmetic = element->arithmetic;
    struct recipe recipe = {element_c_type(type->element),
                            NULL,
                            NULL,
                            element->bytes,
                            0,
                            1,
                            .is_unsigned = arithmetic == ARITHMETIC_UNSIGNED};
    if (details->op >= H_FIRST_MADE) {
        recipe =
            (struct recipe){"unsigned char", NULL, details->commutes ? "SUM" : "ORDERED", 1, 0, UINT8_MAX};
    } else if (arithmetic == ARITHMETIC_PAIR && !type->holders) {
        recipe = (struct recipe){element_c_type(element->value),
                                 element_c_type(element->index),
                                 details->op == H_MINLOC ? "MIN" : "MAX",
                                 type->size,
                                 -3,
                                 3};
    } else if (arithmetic == ARITHMETIC_REAL || arithmetic == ARITHMETIC_COMPLEX) {
        recipe.low = details->op == H_PROD ? 1 : -LARGEST_REAL;
        recipe.high = details->op != H_PROD ? LARGEST_REAL : details->peers < MOST_DOUBLINGS ? 2 : 1;
    }
    recipe.operation =
        recipe.operation ? recipe.operation : predefined_table[details->op].name + strlen("MPI_");
    bool is_integer = arithmetic == ARITHMETIC_SIGNED || arithmetic == ARITHMETIC_UNSIGNED;
    bool is_logical = details->op == H_LAND || details->op == H_LOR || details->op == H_LXOR;
    survey_members(program, transfer, &recipe, is_integer && !is_logical && details->op < H_FIRST_MADE);
    return recipe;
}

static void write_head(struct program *program, const char *macro, const struct recipe *recipe,
                       struct block block, bool is_copied)
{
    int64_t start = block.address + block.type->true_lb;
    WRITE(program, "%s%s(%s, ", macro, recipe->index_type ? "_PAIRS" : "", recipe->type);
    if (recipe->index_type)
        WRITE(program, "%s, ", recipe->index_type);
    write_pointer(program, start, start, is_copied);
    PUT(program, ", " NUMBER, block_bytes(block) / recipe->item_bytes);
}

/* The bounds are part of the text, since an unsigned one may not fit a long. */
static void write_tail(struct program *program, const struct recipe *recipe)
{
    PUT(program, ", " NUMBER, recipe->seed);
    for (int i = 0; i < 2; i++) {
        int64_t bound = i ? recipe->high : recipe->low;
        if (bound < 0 && (recipe->is_unsigned || bound == INT64_MIN))
            WRITE(program, ", 0x%" PRIx64, (uint64_t)bound);
        else
            WRITE(program, ", %" PRId64, bound);
    }
    WRITE(program, ");");
    END(program);
}

static void write_input(struct program *program, const struct recipe *recipe, struct block block, int member,
                        bool is_copied)
{
    if (!recipe->type || !block_bytes(block))
        return;
    write_head(program, "CONTRIBUTE", recipe, block, is_copied);
    PUT(program, ", " NUMBER, member);
    write_tail(program, recipe);
}

void write_reduction_input(struct program *program, const struct plan_transfer *transfer)
{
    struct recipe recipe = recipe_of(program, transfer);
    write_input(program, &recipe, plan_block(&program->plan, &transfer->send, 0), transfer->comm_rank,
                transfer_uses_copy(transfer));
    if (planned_family(transfer) == FAMILY_REDUCE_LOCAL)
        write_input(program, &recipe, plan_block(&program->plan, &transfer->receive, 0), 1, false);
}

void write_reduction_check(struct program *program, const struct plan_transfer *transfer)
{
    const struct plan_details *details = program_at(program, transfer->details);
    enum family family = planned_family(transfer);
    struct recipe recipe = recipe_of(program, transfer);
    struct block result = plan_block(&program->plan, &transfer->receive, 0);
    if (!recipe.type || !block_bytes(result))
        return;
    write_head(program, "EXPECT_REDUCED", &recipe, result, false);
    WRITE(program, ", %s", recipe.operation);
    PUT(program, ", " NUMBER ", " NUMBER, details->first_item * result.type->size / recipe.item_bytes,
        family == FAMILY_REDUCE_LOCAL ? 2
        : family == FAMILY_SCAN       ? transfer->comm_rank + 1
        : family == FAMILY_EXSCAN     ? transfer->comm_rank
                                      : details->peers);
    write_tail(program, &recipe);
}
