#include "recorder/frame.h"

void lifetimes_link(struct frame *frame, const struct function *function)
{
    if (!frame->made.count || (!frame->given.count && function->family != FAMILY_MATCHED_PROBE))
        return;
    array_each (slot, &frame->made) {
        struct object *made = *slot;
        if (made->kind == KIND_COMM) /* its members are on record, so it does not need its parent */
            continue;
        array_each (given, &frame->given)
            object_use(made, *given);
        if (made->kind == KIND_MESSAGE)
            made->operation.comm = frame->comm;
    }
}

OUT_OF_LINE void lifetimes_learn(struct frame *frame)
{
    struct call *call = &frame->call;
    if (family_makes_comm(call->function->family)) {
        comm_learn(frame->made.items[0], frame);
    } else if (call->function->family == FAMILY_NEW_TYPE) {
        int64_t lb = 0, extent = 0;
        ASK(Type_get_extent, frame_new_handle(frame, F_NEWTYPE), (word)&lb, (word)&extent);
        call_set(call, F_LB, lb);
        call_set(call, F_EXTENT, extent);
    }
}

/* Fortran's parameterised types each stand for one of the sized ones. */
static void learn_sized_type(struct frame *frame)
{
    static const enum handle integers[] = {H_INTEGER1, H_INTEGER2,  H_INTEGER4,
                                           H_INTEGER8, H_INTEGER16, H_NULL};
    static const enum handle reals[] = {H_REAL4, H_REAL8, H_REAL16, H_NULL};
    static const enum handle complexes[] = {H_COMPLEX8, H_COMPLEX16, H_COMPLEX32, H_NULL};
    struct call *call = &frame->call;
    enum function_id id = function_id(call->function);
    int64_t class = call->values[F_TYPECLASS];
    const enum handle *sized = id == FN_Type_create_f90_real || class == C_TYPECLASS_REAL         ? reals
                               : id == FN_Type_create_f90_complex || class == C_TYPECLASS_COMPLEX ? complexes
                                                                                                  : integers;
    word handle = frame_new_handle(frame, F_NEWTYPE);
    int size = 0;
    ASK(Type_size, handle, (word)&size);
    while (*sized && element_table[*sized].bytes != size)
        sized++;
    if (*sized) {
        object_alias_predefined(handle, *sized);
        call_set(call, F_NEWTYPE, *sized);
    }
}

/* MPICH hands out the very handles that a type was made from, and the application frees them once more. */
static void learn_type_contents(const struct frame *frame)
{
    word type = abi_widen(frame->arguments[0], abi.handle_sizes[KIND_TYPE]);
    bool large = function_id(frame->call.function) == FN_Type_get_contents_c;
    int64_t unused = 0, count = 0;
    if (large)
        ASK(Type_get_envelope_c, type, (word)&unused, (word)&unused, (word)&unused, (word)&count,
            (word)&unused);
    else
        ASK(Type_get_envelope, type, (word)&unused, (word)&unused, (word)&count, (word)&unused);
    count = (int64_t)abi_load((word)&count, large ? sizeof(int64_t) : sizeof(int));
    for (word place = frame->arguments[large ? 8 : 6]; count > 0;
         count--, place += abi.handle_sizes[KIND_TYPE]) {
        struct object *member = object_find(KIND_TYPE, abi_load(place, abi.handle_sizes[KIND_TYPE]));
        member->aliases += object_is_made(member);
    }
}

static void free_object(struct object *object, struct call *call)
{
    if (object->aliases) {
        object->aliases--;
        call_set(call, F_STILL_HELD, 1);
    } else {
        object_forget(object);
    }
}

static OUT_OF_LINE void define_made(struct frame *frame, struct journal_writer *journal)
{
    struct call *call = &frame->call;
    array_each (made, &frame->made) {
        if ((*made)->next && (*made)->kind == KIND_TYPE)
            type_table_put(&object_types, (*made)->id,
                           datatype_adopt_bounds(datatype_of_call(call, &object_types), call->values[F_LB],
                                                 call->values[F_EXTENT]));
        if ((*made)->next && (*made)->kind == KIND_COMM) {
            comm_identify(*made, frame);
            comm_write_definition(*made, call->values[F_COMM], journal);
        }
    }
}

static bool uses_up(const struct function *function, const struct object *given)
{
    return function_frees(function) || given->kind == KIND_MESSAGE;
}

static bool may_use_up(const struct function *function)
{
    return function_frees(function) || function->family == FAMILY_MATCHED_RECEIVE;
}

static void apply_effects(struct frame *frame, const struct function *function,
                          struct journal_writer *journal)
{
    enum family family = function->family;
    if (frame->made.count && !family_is_point_to_point(family))
        define_made(frame, journal);
    if (family == FAMILY_SIZED_TYPE && frame->call.values[F_NEWTYPE] == H_UNKNOWN)
        learn_sized_type(frame);
    if (function->id == FN_Type_get_contents || function->id == FN_Type_get_contents_c)
        learn_type_contents(frame);
    if (family == FAMILY_FREE && frame->requests.count)
        object_forget(frame->requests.items[0]);
    for (size_t i = 0; may_use_up(function) && i < frame->given.count; i++)
        if (uses_up(function, frame->given.items[i]))
            free_object(frame->given.items[i], &frame->call);
}

static OUT_OF_LINE void forget_unmade(struct object *object)
{
    object_forget(object);
}

void lifetimes_end(struct frame *frame, const struct function *function, struct journal_writer *journal,
                   bool succeeded)
{
    if (succeeded)
        apply_effects(frame, function, journal);
    for (size_t i = 0; i < frame->made.count; i++)
        if (!frame->made.items[i]->next)
            forget_unmade(frame->made.items[i]);
    for (size_t i = 0; i < frame->requests.count; i++)
        frame->requests.items[i]->claimed = false;
    for (size_t i = 0; may_use_up(function) && i < frame->given.count; i++)
        if (uses_up(function, frame->given.items[i]))
            frame->given.items[i]->claimed = false;
}
