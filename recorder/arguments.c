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

static int64_t given_handle(struct frame *frame, const struct function *function, enum field_id id,
                            word handle, word place)
{
    enum kind kind = field_table[id].kind;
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

static int64_t input_value(struct frame *frame, const struct function *function, enum field_id id,
                           word *argument)
{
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
    return kind_is_handle(kind) ? given_handle(frame, function, id, value, place)
                                : abi_value_to_trace(&abi, kind, value);
}

static void read_list(struct frame *frame, const struct function *function, enum field_id id, word address)
{
    struct call *call = &frame->call;
    enum kind kind = field_table[id].kind;
    size_t size = abi_value_size(&abi, kind, function);
    int64_t length = call_list_length(call, id, frame_vantage(frame));
    if (!length || !call_argument_matters(call, id, frame_vantage(frame)) ||
        !guard_can_read(
            (struct span){(int64_t)address, (int64_t)(address + (word)MIN(length, INT32_MAX) * size)}))
        return;
    int64_t *items = call_set_list(call, id, length);
    for (int64_t i = 0; i < length; i++, address += size) {
        word value = abi_load(address, size);
        items[i] = kind_is_handle(kind) ? given_handle(frame, function, id, value, address)
                                        : abi_value_to_trace(&abi, kind, value);
    }
}

void arguments_read_inputs(struct frame *frame, const struct function *function)
{
    struct call *call = &frame->call;
    function_each (position, function) {
        enum field_id id = function->parameters[position];
        const struct field *field = &field_table[id];
        word *argument = &frame->arguments[position];
        if (field->kind == KIND_TEXT && *argument)
            call_set_bytes(call, id, (const char *)*argument, strnlen((const char *)*argument, LONGEST_TEXT));
        else if (field->passing <= PASS_INOUT)
            call_set_first(call, id, input_value(frame, function, id, argument));
        else if (field_is_made_handle(id))
            *array_push(&frame->made) = object_new(field->kind);
        else if (field->kind == KIND_WEIGHT && field->passing == PASS_IN_LIST && *argument == abi.unweighted)
            call_set(call, F_UNWEIGHTED, 1);
    }
    /* A list's length may depend on a later parameter. */
    function_each (position, function)
        if (field_table[function->parameters[position]].passing == PASS_IN_LIST)
            read_list(frame, function, function->parameters[position], frame->arguments[position]);
}

void arguments_renew_inputs(struct frame *frame, const struct function *function)
{
    function_each (position, function) {
        enum field_id id = function->parameters[position];
        if (field_table[id].kind == KIND_STATUS)
            provide_statuses(frame, id, &frame->arguments[position]);
        else if (field_is_made_handle(id))
            *array_push(&frame->made) = object_new(field_table[id].kind);
    }
    for (size_t i = 0; family_waits(function->family) && i < frame->requests.count; i++)
        frame->requests.items[i]->claimed = object_is_made(frame->requests.items[i]);
}

/* A call may yield a null or predefined handle, in place of the new object that was ready for it. */
static int64_t made_handle(const struct function *function, enum kind kind, struct object *made, word place)
{
    word handle = abi_load_handle(&abi, kind, (const void *)place);
    const struct object *known = object_find(kind, handle);
    if (known->id != H_UNKNOWN && !object_is_made(known))
        return known->id;
    if (function->family == FAMILY_SIZED_TYPE || (kind == KIND_COMM && !made->comm.members.count))
        return H_UNKNOWN;
    object_bind(made, handle, place);
    return made->id;
}

void arguments_read_results(struct frame *frame, const struct function *function)
{
    function_each (position, function) {
        enum field_id id = function->parameters[position];
        enum kind kind = field_table[id].kind;
        if (field_table[id].passing == PASS_OUT_LIST)
            read_list(frame, function, id, frame->arguments[position]);
        else if (field_is_result(id) && !kind_is_handle(kind) && kind != KIND_OPAQUE &&
                 frame->arguments[position])
            call_set(
                &frame->call, id,
                abi_value_to_trace(
                    &abi, kind, abi_load(frame->arguments[position], abi_value_size(&abi, kind, function))));
    }
}

void arguments_read_new_handles(struct frame *frame, const struct function *function)
{
    struct object **made = frame->made.items;
    if (call_of_was_idle(function, &frame->call))
        return;
    function_each (position, function) {
        enum field_id id = function->parameters[position];
        word place = frame->arguments[position];
        if (field_is_made_handle(id) && place)
            call_set(&frame->call, id, made_handle(function, field_table[id].kind, *made++, place));
    }
}
