/* The calls that change an object until another undoes that, and those that free it. Attributes are left out,
 * since a replay gives them values of its own. */
#include "format/cut/holdings.h"

struct setting {
    uint64_t key; /* 0 if the call is none */
    bool undoes;
};

static struct setting of_function(const struct call *call)
{
    enum function_id id = function_id(call->function);
    switch (id) {
    case FN_Init:
    case FN_Init_thread:
    case FN_Finalize:
        return (struct setting){KEY_MAKING, id == FN_Finalize};
    case FN_Type_commit:
        return (struct setting){KEY_COMMIT};
    case FN_Info_set:
    case FN_Info_delete:
        return (struct setting){hash_text(call_text(call, F_NAME)), id == FN_Info_delete};
    case FN_Win_attach:
    case FN_Win_detach:
        return (struct setting){hash_words(F_BASE, call->values[F_BASE]), id == FN_Win_detach};
    case FN_Win_lock:
    case FN_Win_unlock:
        return (struct setting){hash_words(F_TARGET, call->values[F_TARGET]), id == FN_Win_unlock};
    case FN_Win_lock_all:
    case FN_Win_unlock_all:
        return (struct setting){KEY_LOCK_ALL, id == FN_Win_unlock_all};
    case FN_Win_post:
    case FN_Win_wait:
    case FN_Win_test:
        return (struct setting){KEY_POST, id != FN_Win_post};
    case FN_Win_start:
    case FN_Win_complete:
        return (struct setting){KEY_ACCESS, id == FN_Win_complete};
    case FN_Win_fence:
        return (struct setting){KEY_FENCE, (call->values[F_ASSERT] & MODE_NOSUCCEED) != 0};
    case FN_Win_set_info:
    case FN_File_set_info:
        return (struct setting){KEY_HINTS};
    case FN_File_set_view:
        return (struct setting){KEY_VIEW};
    case FN_File_set_atomicity:
        return (struct setting){KEY_ATOMICITY};
    default:
        return (struct setting){0};
    }
}

static struct setting setting_of(const struct call *call)
{
    const struct function *function = call->function;
    enum family family = function->family;
    if (family == FAMILY_SETUP && function->parameters[1] == F_ERRHANDLER)
        return (struct setting){KEY_HANDLER};
    if (family == FAMILY_ATTACH || (family == FAMILY_DETACH && function_position(function, F_DETACHED) >= 0))
        return (struct setting){KEY_BUFFER, family == FAMILY_DETACH};
    if (function->forms & FORM_SPLIT || family == FAMILY_SPLIT_END)
        return (struct setting){KEY_SPLIT, family == FAMILY_SPLIT_END};
    if (family == FAMILY_CANCEL)
        return (struct setting){KEY_CANCEL};
    if (family == FAMILY_READY)
        return (struct setting){hash_words(
            F_PARTITION,
            call_items(call, function->id == FN_Pready_list ? F_PARTITION_LIST : F_PARTITION).items[0])};
    return of_function(call);
}

/* A call is about the first of its handles that is of these kinds, or else about the process. */
static struct held_object *subject_of(struct carryover *carryover, const struct call *call)
{
    static const enum field_id fields[] = {F_REQUEST, F_WIN, F_FILE, F_COMM, F_SESSION, F_DATATYPE, F_INFO};
    for (size_t i = 0; i < LENGTH_OF(fields); i++)
        if (call->values[fields[i]])
            return holdings_find(carryover, (int)field_table[fields[i]].kind, call->values[fields[i]]);
    return holdings_find(carryover, KIND_PROCESS, 0);
}

static void free_object(struct carryover *carryover, const struct call *call)
{
    enum field_id id = call->function->parameters[0];
    struct held_object *object = holdings_find(carryover, (int)field_table[id].kind, call->values[id]);
    if (!object || call->values[id] < H_FIRST_MADE || call->values[F_STILL_HELD])
        return;
    if (object->holders > 1)
        holdings_keep(carryover, object, KEY_FREEING, call);
    holdings_give_up(carryover, object);
}

void settings_follow(struct carryover *carryover, const struct call *call, const struct part *own)
{
    if (function_frees(call->function)) {
        free_object(carryover, call);
        return;
    }
    struct setting setting = setting_of(call);
    struct held_object *subject = setting.key ? subject_of(carryover, call) : NULL;
    if (!subject)
        return;
    subject->is_cancelling |= setting.key == KEY_CANCEL;
    if (setting.undoes)
        holdings_drop(carryover, subject, setting.key);
    else
        kept_call_set_turn(holdings_keep(carryover, subject, setting.key, call), own);
}
