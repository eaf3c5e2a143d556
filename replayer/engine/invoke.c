/* From a call in a trace's terms to the library's, and back, by the call table alone. */
#include <stdlib.h>

#include "format/calls/codec.h"
#include "replayer/engine/engine.h"

/* Statuses start out as this, so that a field which the library forgets does not pass by luck. */
enum { STATUS_FILLER = 0x2a };

void step_decode(const struct plan_step *step, struct call *call)
{
    struct decoder from = {(const uint8_t *)(step->transfers + step->transfer_count),
                           (const uint8_t *)step + step->size, false};
    call_reset(call, &function_table[step->function]);
    codec_get_call(&from, call);
}

word *handle_slot(enum kind kind, int64_t id)
{
    if (kind == KIND_REQUEST)
        return &request_for(id)->handle;
    while (engine.handles[kind].count <= (size_t)(id - H_FIRST_MADE))
        abi_store((word)array_push(&engine.handles[kind]), engine.abi.handle_size,
                  engine.abi.null_handles[kind]);
    return &engine.handles[kind].items[id - H_FIRST_MADE];
}

word handle_value(enum kind kind, int64_t id)
{
    if (id >= H_FIRST_MADE)
        return abi_load((word)handle_slot(kind, id), engine.abi.handle_size);
    return id > H_UNKNOWN ? engine.abi.predefined[id] : engine.abi.null_handles[kind];
}

void scratch_clear(scratch_list *scratch)
{
    array_each (array, scratch)
        free(*array);
    scratch->count = 0;
}

static word value_for_library(enum kind kind, int64_t value)
{
    if (kind_is_handle(kind))
        return handle_value(kind, value);
    if (kind_has_constants(kind))
        return (word)abi_constant_from_trace(&engine.abi, value);
    return kind == KIND_BUFFER && value == BUFFER_IN_PLACE ? engine.abi.in_place : (word)value;
}

static word new_array(int64_t length, size_t size)
{
    return (word)(*array_push(&engine.scratch) = memory_zeroed((size_t)MAX(0, length), size));
}

/* A list that was not recorded did not matter on this rank, or could not be read. */
static word input_list(const struct call *call, enum field_id id, size_t size)
{
    struct list list = call_list(call, id);
    if (!list.length && call_list_length(call, id, 1, 0) > 0)
        return 0;
    word array = new_array(list.length, size);
    for (int64_t i = 0; i < list.length; i++)
        abi_store(array + (word)i * size, size, value_for_library(field_table[id].kind, list.items[i]));
    return array;
}

static word statuses(const struct call *call, enum field_id id)
{
    if (!call->values[id])
        return id == F_STATUS ? engine.abi.status_ignore : engine.abi.statuses_ignore;
    size_t count = (size_t)MAX(1, call_requests(call).length);
    array_reserve(&engine.statuses, count);
    return (word)memset(engine.statuses.items, STATUS_FILLER, count * engine.abi.status_size);
}

static int64_t output_capacity(const struct call *call, enum field_id id)
{
    if (field_table[id].length == F_GRID)
        return call->values[F_MAXDIMS];
    return MAX(call_requests(call).length, call_list(call, F_RANKS).length);
}

/* `cell` is for a value that is passed by its address. */
static word argument(const struct call *call, enum field_id id, word *cell)
{
    const struct field *field = &field_table[id];
    int64_t value = call->values[id];
    size_t size = abi_value_size(&engine.abi, field->kind, call->function);
    if (field->kind == KIND_STATUS)
        return statuses(call, id);
    if (field->kind == KIND_TEXT)
        return (word)call_text(call, id);
    if (id == F_FUNCTION)
        return reduction_stand_in(call->values[F_COMMUTE], call->function->forms & FORM_LARGE);
    if (field->passing == PASS_IN_LIST)
        return input_list(call, id, size);
    if (field->passing == PASS_OUT_LIST)
        return new_array(output_capacity(call, id), size);
    if (field->passing != PASS_OUT && !function_takes_address(call->function, id))
        return field->kind == KIND_OPAQUE ? 0 : value_for_library(field->kind, value);
    if (kind_is_handle(field->kind) && value >= H_FIRST_MADE)
        return (word)handle_slot(field->kind, value);
    abi_store((word)cell, size, field->passing == PASS_OUT ? 0 : value_for_library(field->kind, value));
    return (word)cell;
}

static void take_result(struct call *call, enum field_id id, word place)
{
    const struct field *field = &field_table[id];
    size_t size = abi_value_size(&engine.abi, field->kind, call->function);
    if (id == F_REQUESTS) {
        struct list requests = call_list(call, id);
        for (int64_t i = 0; i < requests.length; i++)
            if (requests.items[i] >= H_FIRST_MADE)
                memcpy(handle_slot(KIND_REQUEST, requests.items[i]), (const char *)place + (size_t)i * size,
                       size);
    } else if (field->passing == PASS_OUT_LIST) {
        /* As many as the library says, or else as many as are expected. */
        int64_t count = id == F_INDICES ? call->values[F_OUTCOUNT] : call_list(call, id).length;
        count = MAX(0, MIN(count, output_capacity(call, id)));
        int64_t *items = call_set_list(call, id, count);
        for (int64_t i = 0; i < count; i++)
            items[i] = abi_value_to_trace(&engine.abi, field->kind, abi_load(place + (word)i * size, size));
    } else if ((field->passing == PASS_OUT || id == F_POSITION) && !kind_is_handle(field->kind) &&
               field->kind != KIND_OPAQUE) {
        call_set(call, id, abi_value_to_trace(&engine.abi, field->kind, abi_load(place, size)));
    }
}

int invoke(struct call *call)
{
    const uint8_t *parameters = call->function->parameters;
    word arguments[MAX_PARAMETERS] = {0}, cells[MAX_PARAMETERS];
    scratch_clear(&engine.scratch);
    for (int i = 0; parameters[i]; i++)
        arguments[i] = argument(call, parameters[i], &cells[i]);
    int error = abi_call_for_error(engine_recorded(function_id(call->function)), arguments);
    call_unset(call, F_UNFINISHED);
    call_unset(call, F_ERROR);
    for (int i = 0; parameters[i]; i++)
        if (field_table[parameters[i]].passing != PASS_IN)
            take_result(call, parameters[i], arguments[i]);
    return error;
}
