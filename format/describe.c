#include "format/describe.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/ranges.h"
#include "format/support/text.h"

static const char *const made_prefixes[HANDLE_KINDS] = {"comm",    "type",    "op",      "group",
                                                        "request", "message", "info",    "errhandler",
                                                        "win",     "file",    "session", "keyval"};

static void describe_modes(FILE *to, int64_t bits)
{
    const char *separator = "";
    for (int i = 0; i < MODE_COUNT; i++) {
        if (bits >> i & 1) {
            fprintf(to, "%s%s", separator, mode_table[i].name);
            separator = "|";
        }
    }
    fputs(*separator ? "" : "0", to);
}

void describe_value(FILE *to, enum kind kind, int64_t value)
{
    if (kind_is_handle(kind) && value >= H_FIRST_MADE)
        fprintf(to, "%s%" PRId64, made_prefixes[kind], value - H_FIRST_MADE + 1);
    else if (kind_is_handle(kind))
        fputs(predefined_table[value >= 0 && value < PREDEFINED_END ? value : H_UNKNOWN].name, to);
    else if (kind_has_constants(kind) && value < 0 && value >= -CONSTANT_COUNT)
        fputs(constant_table[-1 - value].name, to);
    else if (kind_has_modes(kind))
        describe_modes(to, value);
    else if (kind == KIND_ERROR_CLASS)
        fputs(error_class_names[value > 0 && value < CLASSES_END ? value : CLASS_NONE], to);
    else if (kind == KIND_HASH)
        fprintf(to, "%016" PRIx64, (uint64_t)value);
    else if (kind == KIND_BUFFER && value <= BUFFER_BOTTOM && value >= BUFFER_AUTOMATIC)
        fputs((const char *[]){"MPI_BOTTOM", "MPI_IN_PLACE", "MPI_BUFFER_AUTOMATIC"}[-value], to);
    else if (kind == KIND_BUFFER)
        fprintf(to, "0x%" PRIx64, value);
    else if (kind == KIND_STATUS)
        fputs(value ? "wanted" : "ignored", to);
    else
        fprintf(to, "%" PRId64, kind_has_constants(kind) && value < 0 ? value + CONSTANT_ROOM : value);
}

void describe_field(FILE *to, const struct call *call, enum field_id id, const char *before)
{
    enum kind kind = id == F_UNREADABLE ? KIND_BUFFER : field_table[id].kind;
    fputs(before, to);
    fputs(field_table[id].name, to);
    fputc('=', to);
    if (kind == KIND_TEXT) {
        SCOPED char *text = text_copy(call_text(call, id));
        fprintf(to, "\"%s\"", text_make_printable(text));
    } else if (field_is_list(id)) {
        struct list list = call_list(call, id);
        fputc('[', to);
        for (int64_t i = 0; i < list.length; i++) {
            fputs(i ? " " : "", to);
            describe_value(to, kind, list.items[i]);
        }
        fputc(']', to);
    } else {
        describe_value(to, kind, call->values[id]);
    }
}

static void list_field(FILE *to, const struct call *call, enum field_id id, const char **separator)
{
    if (field_table[id].kind == KIND_OPAQUE)
        return;
    describe_field(to, call, id, *separator);
    *separator = ", ";
}

static bool is_shown_apart(enum field_id id)
{
    return id == F_SITE || id == F_ORIGIN_SITE || id == F_REPEATS || id == F_REPEATED_FOR ||
           id == F_UNFINISHED || (id >= F_FOUND_SOURCE && id <= F_FOUND_BYTES);
}

void describe_call(FILE *to, const struct call *call)
{
    const struct function *function = call->function;
    const char *separator = "";
    fputs(function->name, to);
    fputc('(', to);
    for (const uint8_t *id = function->parameters; *id; id++)
        if (!field_is_result(*id))
            list_field(to, call, *id, &separator);
    fputc(')', to);
    separator = " -> ";
    for (const uint8_t *id = function->parameters; *id && call_returned(call); id++)
        if (field_is_result(*id))
            list_field(to, call, *id, &separator);
    bool probes = function->family == FAMILY_PROBE || function->family == FAMILY_MATCHED_PROBE;
    for (enum field_id id = F_FOUND_SOURCE;
         probes && call_returned(call) && !call_was_idle(call) && id <= F_FOUND_BYTES; id++)
        list_field(to, call, id, &separator);
    for (size_t i = 0; i < call->present_count; i++)
        if (!is_shown_apart(call->present[i]) && function_position(function, call->present[i]) < 0)
            list_field(to, call, call->present[i], &separator);
}

char *describe_site(const struct site *site)
{
    if (!site)
        return text_copy("");
    char *text = site->line        ? text_format("%s:%d", basename(site->file), site->line)
                 : *site->function ? text_format("%s (%s)", site->function, site->place)
                                   : text_copy(site->place);
    return text_make_printable(text);
}

bool stack_next_frame(char **rest, struct site *frame)
{
    char *line = strsep(rest, "\n");
    frame->function = strsep(&line, "\t");
    frame->place = strsep(&line, "\t");
    frame->file = strsep(&line, "\t");
    frame->line = line ? (int)strtol(line, NULL, 10) : 0;
    return line != NULL;
}

static char *describe_members(const int *members, int count)
{
    range_list ranges = {0};
    for (int i = 0; i < count; i++)
        ranges_add(&ranges, members[i]);
    char *list = count ? ranges_format(&ranges) : text_copy("");
    free(ranges.items);
    return list;
}

char *describe_comm(const struct trace *trace, int64_t comm)
{
    const struct rank_group *group = trace_comm(trace, comm);
    if (comm == H_COMM_WORLD || !group)
        return text_copy(comm == H_COMM_WORLD  ? "world"
                         : comm == H_COMM_SELF ? "self"
                                               : "an unknown communicator");
    int first_side = group->first_side ? group->first_side : group->size;
    SCOPED char *one = describe_members(group->members, first_side),
                *other = describe_members(group->members + first_side, group->size - first_side);
    return text_format("comm%" PRId64 "[%s%s%s]", comm - H_FIRST_MADE + 1, one, group->first_side ? "|" : "",
                       other);
}

char *describe_cut(const struct trace *trace)
{
    int64_t rebuilt = 0;
    for (int rank = 0; rank < trace->ranks; rank++)
        rebuilt += MAX(0, MIN(trace_number(trace, rank, PROPERTY_REBUILT), INT32_MAX));
    if (!rebuilt)
        return NULL;
    return text_format("only the last %s calls of the run, and %s that rebuild its state before them",
                       text_number(MAX(0, trace->calls - rebuilt)).text, text_number(rebuilt).text);
}
