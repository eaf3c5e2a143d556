#include "tools/diff/action.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/describe.h"
#include "format/support/hash.h"
#include "format/support/text.h"

struct action *action_copy(const struct action *action)
{
    if (!action)
        return NULL;
    struct action *copy = memory_copy(action, sizeof *copy);
    copy->next = copy->counterpart = NULL;
    copy->text = action->text ? text_copy(action->text) : NULL;
    if (copy->giving)
        transfer_retain(copy->giving);
    if (copy->taking)
        transfer_retain(copy->taking);
    if (copy->operands)
        copy->operands->holders++;
    return copy;
}

void operands_release(struct operands *operands)
{
    if (operands && !--operands->holders)
        free(operands);
}

void action_free(void *value)
{
    struct action *action = value;
    if (!action)
        return;
    transfer_release(action->giving);
    transfer_release(action->taking);
    operands_release(action->operands);
    action_free(action->counterpart);
    free(action->text);
    free(action);
}

/* Libraries have different names for a type of one kind and size, as MPI_Type_match_size shows. */
uint64_t action_shape(const struct action *action)
{
    const struct element *scalar = &element_table[action->scalar];
    return hash_words(action->place.function->id, (int64_t)action->members, (int64_t)action->details,
                      action->peer, action->tag, action->op, action->offset, action->bytes_in,
                      action->bytes_out, scalar->arithmetic, scalar->bytes);
}

static void describe_data(const struct action *action, char **text)
{
    text_append(text, "%s", text_bytes(action->bytes_in ? action->bytes_in : action->bytes_out).text);
    if (action->scalar)
        text_append(text, " of %s", predefined_table[action->scalar].name);
    if (action->op)
        text_append(text, ", %s",
                    handle_is_predefined(action->op, KIND_OP) ? predefined_table[action->op].name
                                                              : "the application's operation");
}

char *action_describe(const struct action *action, const struct trace *trace)
{
    if (action->text)
        return text_copy(action->text);
    char *text = NULL;
    bool has_data = action->kind != ACTION_COLLECTIVE || action->bytes_in || action->bytes_out;
    if (has_data)
        describe_data(action, &text);
    if (action->kind == ACTION_MESSAGE)
        text_append(&text, " to rank %" PRId64 ", tag %" PRId64, action->peer, action->tag);
    else if (action->peer >= 0)
        text_append(&text, "%s%s %" PRId64, has_data ? ", " : "",
                    action->kind == ACTION_ACCESS ? "target" : "root", action->peer);
    if (action->kind == ACTION_ACCESS && action->offset >= 0)
        text_append(&text, ", offset %" PRId64, action->offset);
    SCOPED char *comm = describe_comm(trace, action->comm);
    text_append(&text, "%son %s", text ? ", " : "", comm);
    return text;
}
