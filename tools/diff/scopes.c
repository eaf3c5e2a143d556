/* Names for communicators, windows and files that hold in both runs, whatever their handles were. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "tools/diff/run.h"

static uint64_t hash_group(const struct rank_group *group)
{
    return group && group->size ? hash_bytes(group->members, (size_t)group->size * sizeof(int)) : 0;
}

static struct scope *find(struct run *run, int rank, uint64_t handle, int64_t comm)
{
    uint64_t key = hash_words(rank, (int64_t)handle);
    struct scope *scope = map_get(&run->scopes, key);
    if (!scope) {
        map_put(&run->scopes, key, scope = NEW(struct scope));
        scope->name = (uint64_t)MIN(comm, H_FIRST_MADE);
        scope->making = scope->members = hash_group(trace_comm(run->trace, comm));
    }
    return scope;
}

struct scope *scope_of_comm(struct run *run, int rank, int64_t comm)
{
    return find(run, rank, (uint64_t)comm, comm);
}

struct scope *scope_of_transfer(struct run *run, const struct transfer *transfer)
{
    enum family family = transfer_family(transfer);
    bool in_medium = transfer->medium && family != FAMILY_NEW_WINDOW && family != FAMILY_NEW_FILE;
    return find(run, transfer->place.rank, in_medium ? transfer->medium->key : (uint64_t)transfer->comm,
                transfer->comm);
}

void scopes_add_made(struct run *run, const struct transfer *maker, const struct action *action)
{
    enum family family = transfer_family(maker);
    int rank = maker->place.rank;
    struct scope *made = NULL;
    if (family_makes_comm(family) && maker->newcomm >= H_FIRST_MADE)
        made = scope_of_comm(run, rank, maker->newcomm);
    else if ((family == FAMILY_NEW_WINDOW || family == FAMILY_NEW_FILE) && maker->medium)
        made = find(run, rank, maker->medium->key, maker->comm);
    if (!made)
        return;
    made->name = action->key;
    made->making = hash_words((int64_t)scope_of_transfer(run, maker)->making, maker->place.function->id,
                              (int64_t)action->details, (int64_t)made->members);
}

void scopes_forget_freed(struct run *run, const struct call *call, const struct match_step *step)
{
    if (!function_frees(call->function) || step->rejected)
        return;
    if (step->holding && step->holding->medium)
        free(map_remove(&run->scopes, hash_words(call->rank, (int64_t)step->holding->medium->key)));
    else if (call->values[F_COMM] >= H_FIRST_MADE)
        free(map_remove(&run->scopes, hash_words(call->rank, call->values[F_COMM])));
}

static int64_t portable_value(struct run *run, const struct call *call, enum field_id id, int64_t value)
{
    const struct rank_state *state = &run->matcher->ranks[call->rank];
    enum kind kind = field_table[id].kind;
    if (kind == KIND_GROUP)
        return (int64_t)hash_group(groups_get(state, value));
    const struct datatype *type = kind == KIND_TYPE ? type_table_get(&state->types, value) : NULL;
    if (type)
        return type->size;
    /* A file is often named after its run. */
    return kind_is_handle(kind) || kind >= KIND_BUFFER ? 0 : value;
}

uint64_t scopes_hash_fields(struct run *run, const struct call *call, bool of_results)
{
    uint64_t hash = 1;
    for (const uint8_t *id = call->function->parameters; *id; id++) {
        if (field_is_result(*id) != of_results)
            continue;
        struct list items = call_items(call, *id);
        for (int64_t i = 0; i < items.length; i++)
            hash = hash_words((int64_t)hash, *id, portable_value(run, call, *id, items.items[i]));
    }
    return hash;
}
