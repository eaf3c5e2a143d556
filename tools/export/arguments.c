/* A call as C, by the call table. */
#include <ctype.h>
#include <stdlib.h>

#include "format/describe.h"
#include "format/support/text.h"
#include "tools/export/program.h"

static const char *const handle_names[HANDLE_KINDS] = {"comm",    "type",    "op",      "group",
                                                       "request", "message", "info",    "errhandler",
                                                       "win",     "file",    "session", "keyval"};
static const char *const handle_types[HANDLE_KINDS] = {
    "MPI_Comm", "MPI_Datatype",   "MPI_Op",  "MPI_Group", "MPI_Request", "MPI_Message",
    "MPI_Info", "MPI_Errhandler", "MPI_Win", "MPI_File",  "MPI_Session", "int"};
static const char *const null_names[HANDLE_KINDS] = {
    "MPI_COMM_NULL",    "MPI_DATATYPE_NULL", "MPI_OP_NULL",      "MPI_GROUP_NULL",
    "MPI_REQUEST_NULL", "MPI_MESSAGE_NULL",  "MPI_INFO_NULL",    "MPI_ERRHANDLER_NULL",
    "MPI_WIN_NULL",     "MPI_FILE_NULL",     "MPI_SESSION_NULL", "MPI_KEYVAL_INVALID"};

void print_handle_declarations(const struct program *program, FILE *output)
{
    for (int kind = 0; kind < HANDLE_KINDS; kind++)
        if (program->most_handles[kind])
            fprintf(output, "static %s %s[%lld];\n", handle_types[kind], handle_names[kind],
                    (long long)program->most_handles[kind]);
}

/* A communicator has one number in the whole trace. In the program it takes the rank's first free one, as
 * other handles do; and so does a call that gives the rank none. */
static int64_t comm_slot(struct program *program, int64_t comm)
{
    size_t free_slot = program->comms.count;
    for (size_t slot = program->comms.count; slot-- > 0;) {
        if (comm && program->comms.items[slot] == comm)
            return (int64_t)slot;
        free_slot = program->comms.items[slot] ? free_slot : slot;
    }
    *array_slot(&program->comms, free_slot) = comm;
    return (int64_t)free_slot;
}

void forget_comm(struct program *program, int64_t comm)
{
    array_each (slot, &program->comms)
        *slot = *slot == comm ? H_NULL : *slot;
}

static void write_variable(struct program *program, enum kind kind, int64_t handle)
{
    int64_t slot = kind == KIND_COMM ? comm_slot(program, handle) : handle - H_FIRST_MADE;
    program->most_handles[kind] = MAX(program->most_handles[kind], slot + 1);
    WRITE(program, "%s", handle_names[kind]);
    PUT(program, "[" NUMBER "]", slot);
}

void write_value(struct program *program, enum kind kind, int64_t value)
{
    bool is_named = kind_has_constants(kind) && value < 0 && value >= -CONSTANT_COUNT;
    if (kind_is_handle(kind) && value >= H_FIRST_MADE) {
        write_variable(program, kind, value);
    } else if (kind_is_handle(kind)) {
        WRITE(program, "%s", value > H_UNKNOWN ? predefined_table[value].name : null_names[kind]);
    } else if (is_named) {
        WRITE(program, "%s", constant_table[-1 - value].name);
    } else if (kind_has_modes(kind)) {
        for (int i = 0; i < MODE_COUNT; i++)
            if (value >> i & 1)
                WRITE(program, "%s%s", value & ((1 << i) - 1) ? " | " : "", mode_table[i].name);
        WRITE(program, "%s", value & ((1 << MODE_COUNT) - 1) ? "" : "0");
    } else {
        PUT(program, NUMBER, kind_has_constants(kind) && value < 0 ? value + CONSTANT_ROOM : value);
    }
}

/* An address in a datatype becomes that of the variable which stands for it. */
static void write_input(struct program *program, enum field_id id, int64_t value)
{
    const struct area *area =
        id == F_BYTE_DISPLACEMENTS || id == F_NEW_LB ? area_at(program, program->rank, value) : NULL;
    if (!area || !area->is_absolute) {
        write_value(program, field_table[id].kind, value);
        return;
    }
    WRITE(program, "(MPI_Aint)(");
    write_pointer(program, value, value, false);
    WRITE(program, ")");
}

/* The C type of a number, and the variable that takes one. */
struct c_number {
    const char *type, *variable;
};

static struct c_number c_number_of(const struct function *function, enum field_id id)
{
    static const struct c_number integer = {"int", "numbers"}, address = {"MPI_Aint", "addresses"},
                                 count = {"MPI_Count", "counts"}, offset = {"MPI_Offset", "offsets"};
    bool is_large = function->forms & FORM_LARGE, is_of_window = text_starts_with(function->name, "MPI_Win_");
    switch (field_table[id].kind) {
    case KIND_WIDE:
        return text_starts_with(function->name, "MPI_File_") ? offset
               : is_large && !is_of_window                   ? count
                                                             : address;
    case KIND_COUNT:
        return !is_large ? integer : is_of_window ? address : count;
    case KIND_DISPLACEMENT:
        return is_large || (function->forms & FORM_NEIGHBOURS && function->forms & FORM_W) ? address
                                                                                           : integer;
    default:
        return integer;
    }
}

void write_result(struct program *program, enum field_id id)
{
    const struct function *function = program->call.function;
    const char *variable = c_number_of(function, id).variable;
    int index = 0;
    for (const uint8_t *before = function->parameters; *before != id; before++)
        index += field_table[*before].passing == PASS_OUT && !kind_is_handle(field_table[*before].kind) &&
                 *before != F_FLAG && c_number_of(function, *before).variable == variable;
    WRITE(program, id == F_FLAG ? "flag" : "%s[%d]", variable, index);
}

bool requests_are_in_a_row(struct list list)
{
    for (int64_t i = 0; i < list.length; i++)
        if (list.items[i] < H_FIRST_MADE || list.items[i] != list.items[0] + i)
            return false;
    return list.length > 0;
}

static void write_list(struct program *program, enum field_id id)
{
    const struct call *call = &program->call;
    enum kind kind = field_table[id].kind;
    struct list list = call_list(call, id);
    if (id == F_REQUESTS && program->requests_are_gathered) {
        WRITE(program, "gathered");
        return;
    }
    if (id == F_REQUESTS && requests_are_in_a_row(list)) {
        WRITE(program, "&");
        write_variable(program, kind, list.items[0]);
        return;
    }
    if (!list.length && kind == KIND_WEIGHT) {
        WRITE(program, call->values[F_UNWEIGHTED] ? "unweighted" : "no_weights");
        return;
    }
    WRITE(program, "(%s[]%s){",
          kind_is_handle(kind) ? handle_types[kind] : c_number_of(call->function, id).type,
          id == F_RANGES ? "[3]" : "");
    for (int64_t i = 0; i < list.length; i++) {
        WRITE(program, "%s%s", i ? ", " : "", id == F_RANGES && i % 3 == 0 ? "{" : "");
        write_input(program, id, list.items[i]);
        WRITE(program, "%s", id == F_RANGES && i % 3 == 2 ? "}" : "");
    }
    WRITE(program, "%s}", list.length ? "" : id == F_RANGES ? "{0}" : "0");
}

/* An address within a buffer, or 0 if it has no bytes. */
static int64_t first_byte(const struct program *program, const struct plan_buffer *buffer)
{
    for (int i = 0; i < buffer->count; i++)
        if (block_bytes(plan_block(&program->plan, buffer, i)))
            return block_span(plan_block(&program->plan, buffer, i)).low;
    return 0;
}

/* The library has no business following the pointer of a side with no bytes, but may compare it with the
 * other. */
static void write_buffer(struct program *program, enum field_id id, const struct plan_transfer *transfer)
{
    int64_t address = program->call.values[id];
    bool shared = id == F_BUF || (transfer && transfer->flags & PLAN_IN_PLACE);
    int64_t sent = transfer && (shared || id == F_SENDBUF) ? first_byte(program, &transfer->send) : 0,
            received = transfer && (shared || id == F_RECVBUF) ? first_byte(program, &transfer->receive) : 0;
    if (address == BUFFER_IN_PLACE)
        WRITE(program, "MPI_IN_PLACE");
    else if (id == F_COMPARE_BUF)
        WRITE(program, "compared");
    else if (address == BUFFER_BOTTOM)
        WRITE(program, sent || received ? "MPI_BOTTOM" : "NULL");
    else if (sent || received)
        write_pointer(program, address, sent ? sent : received, sent && transfer_uses_copy(transfer));
    else
        WRITE(program, id == F_SENDBUF ? "unused + 1" : "unused");
}

/* Anything but plain letters is an octal escape, so that a text from the trace stays text. */
static void write_text(struct program *program, const char *text)
{
    WRITE(program, "\"");
    for (const unsigned char *letter = (const unsigned char *)text; *letter; letter++)
        WRITE(program, isascii(*letter) && isprint(*letter) && !strchr("\"\\?", *letter) ? "%c" : "\\%03o",
              *letter);
    WRITE(program, "\"");
}

static void write_opaque(struct program *program, enum field_id id)
{
    const struct call *call = &program->call;
    const char *name = call->function->name;
    const char *owner = text_starts_with(name, "MPI_Type_")  ? "TYPE"
                        : text_starts_with(name, "MPI_Win_") ? "WIN"
                                                             : "COMM";
    if (id == F_FUNCTION)
        WRITE(program, "%s%s", call->values[F_COMMUTE] ? "commuting" : "ordered",
              call->function->forms & FORM_LARGE ? "_large" : "");
    else if (id == F_COPY_FN || id == F_DELETE_FN)
        WRITE(program, "MPI_%s_%s_FN", owner, id == F_COPY_FN ? "DUP" : "NULL_DELETE");
    else if (id == F_HANDLER_FN)
        WRITE(program, "(%.*s_errhandler_function *)ignore_error", (int)strcspn(name + 4, "_") + 4, name);
    else if (id == F_QUERY_FN || id == F_FREE_FN || id == F_CANCEL_FN)
        WRITE(program, "own_%s", field_table[id].name);
    else if (field_table[id].passing == PASS_OUT_LIST)
        WRITE(program, "answers");
    else
        WRITE(program, id == F_ROOM ? "text" : field_table[id].passing == PASS_OUT ? "&pointer" : "NULL");
}

/* Returns whether the argument is one that the program has its own for. */
static bool write_special(struct program *program, enum field_id id)
{
    const struct call *call = &program->call;
    const struct plan_note *note = program_at(program, program->step->note);
    bool makes_window = call->function->family == FAMILY_NEW_WINDOW;
    int64_t window = call->values[F_NEWWIN] - H_FIRST_MADE;
    if (id == F_NAME && (call->function->id == FN_File_open || call->function->id == FN_File_delete))
        PUT(program, "file_name(" NUMBER ")", note ? note->number : 0);
    else if (makes_window && (id == F_BASE || id == F_ADDRESS))
        PUT(program, id == F_BASE ? "memory[" NUMBER "]" : "&memory[" NUMBER "]", MAX(0, window));
    else if (id == F_BUF && call->function->family == FAMILY_ATTACH)
        PUT(program, "malloc(" NUMBER ")", call->values[F_CAPACITY]);
    else if (id == F_STATUS || id == F_STATUSES)
        WRITE(program, call->values[id] ? "status" : id == F_STATUS ? "MPI_STATUS_IGNORE" : "no_statuses");
    else
        return false;
    return true;
}

static void write_argument(struct program *program, enum field_id id, const struct plan_transfer *transfer)
{
    const struct call *call = &program->call;
    const struct field *field = &field_table[id];
    int64_t value = call->values[id];
    bool is_address = field->passing == PASS_OUT || function_takes_address(call->function, id);
    if (write_special(program, id))
        return;
    if (field->kind == KIND_BUFFER) {
        write_buffer(program, id, transfer);
    } else if (field->kind == KIND_TEXT) {
        write_text(program, call_text(call, id));
    } else if (field->kind == KIND_OPAQUE || field->passing == PASS_OUT_LIST) {
        write_opaque(program, id);
    } else if (field->passing == PASS_IN_LIST) {
        write_list(program, id);
    } else if (is_address && kind_is_handle(field->kind) && (value >= H_FIRST_MADE || id == F_NEWCOMM)) {
        WRITE(program, "&");
        write_variable(program, field->kind, value >= H_FIRST_MADE ? value : H_NULL);
    } else if (field->passing == PASS_OUT && !kind_is_handle(field->kind)) {
        WRITE(program, "&");
        write_result(program, id);
    } else if (is_address) {
        WRITE(program, "&(%s){",
              kind_is_handle(field->kind) ? handle_types[field->kind] : c_number_of(call->function, id).type);
        write_value(program, field->kind, field->passing == PASS_OUT ? H_NULL : value);
        WRITE(program, "}");
    } else {
        write_input(program, id, value);
    }
}

void write_call(struct program *program, const struct plan_transfer *transfer)
{
    const struct function *function = program->call.function;
    WRITE(program, "%s(", function->name);
    for (const uint8_t *id = function->parameters; *id; id++) {
        WRITE(program, "%s", id == function->parameters ? "" : ", ");
        write_argument(program, *id, transfer);
    }
    WRITE(program, ")");
}
