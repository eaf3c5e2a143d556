#include "recorder/frame.h"
#include "recorder/guard.h"
#include "recorder/library.h"

enum { LONGEST_TEXT = 4096 };

static void add_given(struct frame *frame, struct object *object, enum kind kind)
{
    if (kind == KIND_REQUEST)
        *array_push(&frame->requests) = object;
    else if (object_is_made(object))
        *array_push(&frame->given) = object;
}

static int64_t given_handle(struct frame *frame, enum field_id id, word handle, word place)
{
    enum kind kind = field_table[id].kind;
    const struct function *function = frame->call.function;
    bool may_free = function->family == FAMILY_FREE || function_frees(function) ||
                    family_waits(function->family) || kind == KIND_MESSAGE;
    struct object *object = may_free ? object_claim(kind, handle, place) : object_find(kind, handle);
    add_given(frame, object, kind);
    if (kind == KIND_REQUEST && may_free && object->next != object &&
        (object->place != place || object->next->place == place))
        call_set(&frame->call, F_GUESSED, 1);
    if (id == F_COMM && object->id > H_UNKNOWN)
        frame->comm = object;
    return object->id;
}

/* A receive's status is needed even if the application ignores it. */
static int64_t provide_statuses(struct frame *frame, enum field_id id, word *argument)
{
    bool ignored = *argument == (id == F_STATUS ? abi.status_ignore : abi.statuses_ignore);
    if (ignored) {
        array_reserve(&frame->own_statuses, id == F_STATUS ? 1 : MAX(1, frame->call.values[F_N]));
        *argument = (word)frame->own_statuses.items;
    }
    frame->statuses = *argument;
    return !ignored;
}

static int64_t input_value(struct frame *frame, enum field_id id, word *argument)
{
    const struct function *function = frame->call.function;
    enum kind kind = field_table[id].kind;
    if (kind == KIND_BUFFER)
        return *argument == abi.in_place                                         ? BUFFER_IN_PLACE
               : *argument == abi.automatic && function->family == FAMILY_ATTACH ? BUFFER_AUTOMATIC
                                                                                 : (int64_t)*argument;
    if (kind == KIND_STATUS)
        return provide_statuses(frame, id, argument);
    if (kind == KIND_OPAQUE)
        return 0;
    size_t size = abi_value_size(&abi, kind, function);
    word place = function_takes_address(function, id) ? *argument : 0;
    word value = place ? abi_load(place, size) : abi_widen(*argument, size);
    return kind_is_handle(kind) ? given_handle(frame, id, value, place)
                                : abi_value_to_trace(&abi, kind, value);
}

static void read_list(struct frame *frame, enum field_id id, word address)
{
    struct call *call = &frame->call;
    enum kind kind = field_table[id].kind;
    size_t size = abi_value_size(&abi, kind, call->function);
    int64_t length = call_list_length(call, id, frame_vantage(frame));
    if (!length || !call_argument_matters(call, id, frame_vantage(frame)) ||
        !guard_can_read(
            (struct span){(int64_t)address, (int64_t)(address + (word)MIN(length, INT32_MAX) * size)}))
        return;
    int64_t *items = call_set_list(call, id, length);
    for (int64_t i = 0; i < length; i++, address += size) {
        word value = abi_load(address, size);
        items[i] = kind_is_handle(kind) ? given_handle(frame, id, value, address)
                                        : abi_value_to_trace(&abi, kind, value);
    }
}

void arguments_read_inputs(struct frame *frame)
{
    struct call *call = &frame->call;
    const struct function *function = call->function;
    for (int i = 0; function->parameters[i]; i++) {
        enum field_id id = function->parameters[i];
        const struct field *field = &field_table[id];
        word *argument = &frame->arguments[i];
        if (field->kind == KIND_TEXT && *argument)
            call_set_bytes(call, id, (const char *)*argument, strnlen((const char *)*argument, LONGEST_TEXT));
        else if (field->passing <= PASS_INOUT)
            call_set(call, id, input_value(frame, id, argument));
    }
    function_each (position, function, made_handles)
        *array_push(&frame->made) = object_new(field_table[function->parameters[*position]].kind);
    /* A list's length may depend on a later parameter. */
    function_each (position, function, input_lists)
        if (field_table[function->parameters[*position]].kind == KIND_WEIGHT &&
            frame->arguments[*position] == abi.unweighted)
            call_set(call, F_UNWEIGHTED, 1);
    function_each (position, function, input_lists)
        read_list(frame, function->parameters[*position], frame->arguments[*position]);
}

/* A call may yield a null or predefined handle, in place of the new object that was ready for it. */
static int64_t made_handle(struct frame *frame, struct object *made, word handle, word place)
{
    const struct object *known = object_find(made->kind, handle);
    if (known->id != H_UNKNOWN && !object_is_made(known))
        return known->id;
    if (frame->call.function->family == FAMILY_SIZED_TYPE ||
        (made->kind == KIND_COMM && !made->comm.members.count))
        return H_UNKNOWN;
    object_bind(made, handle, place);
    return made->id;
}

void arguments_read_results(struct frame *frame)
{
    struct call *call = &frame->call;
    function_each (position, call->function, other_results) {
        enum field_id id = call->function->parameters[*position];
        enum kind kind = field_table[id].kind;
        word place = frame->arguments[*position];
        if (field_is_list(id))
            read_list(frame, id, place);
        else if (place)
            call_set(
                call, id,
                abi_value_to_trace(&abi, kind, abi_load(place, abi_value_size(&abi, kind, call->function))));
    }
}

void arguments_read_new_handles(struct frame *frame)
{
    struct call *call = &frame->call;
    struct object **made = frame->made.items;
    if (call_was_idle(call))
        return;
    function_each (position, call->function, made_handles) {
        enum field_id id = call->function->parameters[*position];
        word place = frame->arguments[*position];
        if (place)
            call_set(call, id,
                     made_handle(frame, *made++,
                                 abi_load_handle(&abi, field_table[id].kind, (const void *)place), place));
    }
}
