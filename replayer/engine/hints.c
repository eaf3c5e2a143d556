/* Info objects. Those that the application filled are checked against what it put in them; those that the
 * library gave are passed on as they are. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "format/support/text.h"
#include "replayer/engine/engine.h"

struct hints {
    bool is_known;
    struct map values; /* by the hash of the key */
};

static ARRAY(struct hints) objects;

static struct hints *hints_of(int64_t handle)
{
    static struct hints unknown;
    return handle >= H_FIRST_MADE ? array_slot(&objects, handle - H_FIRST_MADE) : &unknown;
}

void hints_follow(const struct call *call)
{
    struct hints *made = hints_of(call->values[F_NEWINFO]);
    map_clear(&made->values, free);
    made->is_known = call->function->id == FN_Info_create && call->values[F_NEWINFO] >= H_FIRST_MADE;
    if (call->function->id != FN_Info_dup || !hints_of(call->values[F_INFO])->is_known ||
        call->values[F_NEWINFO] < H_FIRST_MADE)
        return;
    made = hints_of(call->values[F_NEWINFO]);
    made->is_known = true;
    map_each (entry, &hints_of(call->values[F_INFO])->values)
        map_put(&made->values, entry->key, text_copy(entry->value));
}

static bool is_set(const struct call *call)
{
    int length, found = 0;
    QUERY(Info_get_valuelen, handle_value(KIND_INFO, call->values[F_INFO]), (word)call_text(call, F_NAME),
          (word)&length, (word)&found);
    return found;
}

static bool is_right(const struct call *call, const struct hints *hints, int64_t room)
{
    const char *value = map_get(&hints->values, hash_text(call_text(call, F_NAME)));
    if (call->function->id == FN_Info_get_nkeys)
        return call->values[F_SIZE] == (int64_t)hints->values.count;
    if (!value || !call->values[F_FLAG])
        return !value && !call->values[F_FLAG];
    int64_t length = (int64_t)strlen(value);
    if (call->function->id == FN_Info_get_valuelen)
        return call->values[F_SIZE] == length;
    return room <= length || strcmp(value, (const char *)call->values[F_ROOM]) == 0;
}

void hints_run(void)
{
    struct call *call = &worker->call;
    enum function_id id = call->function->id;
    int64_t room = id == FN_Info_get ? call->values[F_CAPACITY] : call->values[F_LENGTH];
    if (!engine_direct(id) || (id == FN_Info_delete && !is_set(call)) || !step_make_call() ||
        call->values[F_NEWINFO])
        return;
    struct hints *hints = hints_of(call->values[F_INFO]);
    uint64_t key = hash_text(call_text(call, F_NAME));
    if (!hints->is_known)
        return;
    if (id == FN_Info_set || id == FN_Info_delete)
        free(map_remove(&hints->values, key));
    else if (!is_right(call, hints, room))
        engine_note("wrong-result", NULL, -1, "%s does not answer with what was put in the info object",
                    call->function->name);
    if (id == FN_Info_set)
        map_put(&hints->values, key, text_copy(call_text(call, F_VALUE)));
}
