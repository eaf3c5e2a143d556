#include <inttypes.h>
#include <stdio.h>

#include "format/archive/properties.h"
#include "tests/fuzz/support/script.h"

struct printing {
    FILE *stream;
    int64_t start;
};

static void print_text(FILE *stream, const char *text)
{
    enum { LONGEST = 200 };
    for (int i = 0; text[i] && i < LONGEST; i++)
        fprintf(stream, text[i] > ' ' && text[i] != '%' ? "%c" : "%%%02X", (uint8_t)text[i]);
}

static void print_field(FILE *stream, const struct call *call, enum field_id id)
{
    enum kind kind = field_table[id].kind;
    fprintf(stream, " %s=", field_table[id].name);
    if (kind == KIND_TEXT) {
        print_text(stream, call_text(call, id));
        return;
    }
    struct list values = call_items(call, id);
    for (int64_t i = 0; i < values.length; i++) {
        fputs(i ? "," : "", stream);
        if (handle_is_predefined(values.items[i], kind))
            fputs(predefined_table[values.items[i]].name, stream);
        else
            fprintf(stream, "%" PRId64, values.items[i]);
    }
}

static bool print_call(void *context, struct call *call)
{
    const struct printing *printing = context;
    FILE *stream = printing->stream;
    fprintf(stream, "%d %s", call->rank, call->function->name);
    for (size_t i = 0; i < call->present_count; i++)
        print_field(stream, call, call->present[i]);
    array_each (event, &call->events) {
        size_t count = LENGTH_OF(event->words);
        while (count && !event->words[count - 1])
            count--;
        fprintf(stream, " event=%d", event->kind);
        for (size_t i = 0; i < count; i++)
            fprintf(stream, ",%" PRId64, event->words[i]);
    }
    if (call->thread || call->depth)
        fprintf(stream, " thread=%d depth=%d", call->thread, call->depth);
    fprintf(stream, " time=%" PRId64 ",%" PRId64 "\n", call->entered - printing->start,
            call->left - printing->start);
    return true;
}

static void print_definitions(FILE *stream, const struct trace *trace)
{
    fprintf(stream, "ranks %d\n", trace->ranks);
    for (int64_t comm = H_FIRST_MADE; trace_comm(trace, comm); comm++) {
        const struct rank_group *group = trace_comm(trace, comm);
        fputs("comm", stream);
        for (int i = 0; i < group->size; i++)
            fprintf(stream, "%c%d", !i ? ' ' : i == group->first_side ? '/' : ',', group->members[i]);
        fputc('\n', stream);
    }
    for (int rank = 0; rank < trace->ranks; rank++) {
        fprintf(stream, "node %d %d\n", rank, trace->processes[rank].node);
        array_each (property, &trace->processes[rank].properties) {
            fprintf(stream, "property %d %s=", rank, property->name);
            if (strcmp(property->name, PROPERTY_LAST_ALIVE) == 0)
                fprintf(stream, "%" PRId64, trace_last_alive(trace, rank) - trace->start);
            else if (strcmp(property->name, PROPERTY_MODULES) != 0)
                print_text(stream, property->text);
            fputc('\n', stream);
        }
    }
}

char *script_of_trace(struct trace *trace)
{
    char *text;
    size_t size;
    struct printing printing = {open_memstream(&text, &size), trace->start};
    if (!printing.stream)
        memory_on_exhaustion();
    print_definitions(printing.stream, trace);
    trace_read_calls(trace, print_call, &printing);
    fclose(printing.stream);
    return text;
}
