/* From a call in a trace's terms to the library's, and back, by the call table alone. */
#include <stdlib.h>

#include "format/calls/codec.h"
#include "replayer/engine/engine.h"

/* Statuses start out as this, so that a field which the library forgets does not pass by luck. */
enum { STATUS_FILLER = 0x2a };

enum { TEXT_ROOM = 4096 };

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
    word **slot = array_slot(&engine.handles[kind], id - H_FIRST_MADE);
    if (!*slot)
        abi_store((word)(*slot = NEW(word)), engine.abi.handle_sizes[kind], engine.abi.null_handles[kind]);
    return *slot;
}

word handle_value(enum kind kind, int64_t id)
{
    if (id >= H_FIRST_MADE)
        return abi_load_handle(&engine.abi, kind, handle_slot(kind, id));
    return id > H_UNKNOWN ? engine.abi.predefined[id] : engine.abi.null_handles[kind];
}

void scratch_clear(scratch_list *scratch)
{
    array_each (array, scratch)
        free(*array);
    scratch->count = 0;
}

static inline word value_for_library(enum kind kind, int64_t value)
{
    if (kind_is_handle(kind))
        return handle_value(kind, value);
    if (kind_has_constants(kind))
        return (word)abi_constant_from_trace(&engine.abi, value);
    if (kind_has_modes(kind))
        return (word)abi_modes_from_trace(&engine.abi, value);
    if (kind == KIND_BUFFER && value == BUFFER_AUTOMATIC)
        return engine.abi.automatic;
    return kind == KIND_BUFFER && value == BUFFER_IN_PLACE ? engine.abi.in_place : (word)value;
}

static word new_array(int64_t length, size_t size)
{
    return (word)(*array_push(&worker->scratch) = memory_zeroed((size_t)MAX(1, length), size));
}

/* A list that was not recorded did not matter on this rank, or could not be read. */
static word input_list(const struct call *call, enum field_id id, size_t size)
{
    struct list list = call_list(call, id);
    if (field_table[id].kind == KIND_WEIGHT && !list.length)
        return call->values[F_UNWEIGHTED] ? engine.abi.unweighted : engine.abi.weights_empty;
    if (!list.length && call_list_length(call, id, &(struct vantage){0, 1}) > 0)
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
    array_reserve(&worker->statuses, count);
    return (word)memset(worker->statuses.items, STATUS_FILLER, count * engine.abi.status_size);
}

static int64_t output_capacity(const struct call *call, enum field_id id)
{
    if (field_table[id].length == F_GRID)
        return call->values[F_MAXDIMS];
    if (field_table[id].length >= F_MAXINDEX && field_table[id].length <= F_MAXOUT)
        return call->values[field_table[id].length];
    return MAX(call_requests(call).length, call_list(call, F_RANKS).length);
}

/* Whether it is a number, a handle or a buffer that is passed by value, as most are. */
static bool is_plain(const struct function *function, enum field_id id)
{
    return field_table[id].kind <= KIND_BUFFER && field_table[id].passing <= PASS_INOUT &&
           !function_takes_address(function, id);
}

/* For the others. `cell` is for a value that is passed by its address. */
static OUT_OF_LINE word argument(const struct call *call, enum field_id id, word *cell)
{
    const struct field *field = &field_table[id];
    int64_t value = call->values[id];
    size_t size = abi_value_size(&engine.abi, field->kind, call->function);
    if (field->kind == KIND_STATUS)
        return statuses(call, id);
    if (id == F_NAME && (call->function->id == FN_File_open || call->function->id == FN_File_delete))
        return (word)(*array_push(&worker->scratch) = files_scratch_path());
    if (field->kind == KIND_TEXT)
        return (word)call_text(call, id);
    if (id == F_ROOM)
        return new_array(TEXT_ROOM, 1);
    if (field->kind == KIND_OPAQUE && field->passing == PASS_IN)
        return callback_for(call, id);
    if (field->passing == PASS_IN_LIST)
        return input_list(call, id, size);
    if (field->passing == PASS_OUT_LIST)
        return new_array(output_capacity(call, id), size);
    if (kind_is_handle(field->kind) && value >= H_FIRST_MADE)
        return (word)handle_slot(field->kind, value);
    *cell = 0;
    if (field->passing != PASS_OUT)
        abi_store((word)cell, size, value_for_library(field->kind, value));
    return (word)cell;
}

static OUT_OF_LINE void take_result(struct call *call, enum field_id id, word place)
{
    const struct field *field = &field_table[id];
    size_t size = abi_value_size(&engine.abi, field->kind, call->function);
    if (id == F_REQUESTS && !(call->function->forms & FORM_PEEK)) {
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
    } else if (id == F_ADDRESS || id == F_ROOM) {
        call_set(call, id, (int64_t)(id == F_ROOM ? place : *(const word *)place));
    } else if (field->passing != PASS_IN_LIST && !kind_is_handle(field->kind) && field->kind != KIND_OPAQUE) {
        call_set(call, id, abi_value_to_trace(&engine.abi, field->kind, abi_load(place, size)));
    }
}

int invoke(struct call *call)
{
    const uint8_t *parameters = call->function->parameters;
    word arguments[MAX_PARAMETERS] = {0}, cells[MAX_PARAMETERS];
    scratch_clear(&worker->scratch);
    for (int i = 0; parameters[i]; i++)
        arguments[i] = is_plain(call->function, parameters[i])
                           ? value_for_library(field_table[parameters[i]].kind, call->values[parameters[i]])
                           : argument(call, parameters[i], &cells[i]);
    int error = threads_call(engine_recorded(function_id(call->function)), arguments);
    call_set(call, F_UNFINISHED, 0);
    call_set(call, F_ERROR, 0);
    for (int i = 0; parameters[i]; i++)
        if (field_table[parameters[i]].passing != PASS_IN)
            take_result(call, parameters[i], arguments[i]);
    return error;
}
