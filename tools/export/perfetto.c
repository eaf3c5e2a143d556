#include "tools/export/perfetto.h"

#include <inttypes.h>
#include <stdio_ext.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/describe.h"
#include "format/match/matcher.h"
#include "format/support/error.h"
#include "format/support/text.h"

struct exporter {
    const struct trace *trace;
    struct matcher *matcher;
    FILE *to;
    char **site_texts;
    int64_t events, last_id;
};

static void put_text(FILE *to, const char *text)
{
    SCOPED char *printable = text_make_printable(text_copy(text));
    fputc('"', to);
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', to);
        fputc(*at, to);
    }
    fputc('"', to);
}

static void put_microseconds(FILE *to, const char *key, int64_t nanoseconds)
{
    nanoseconds = MAX(0, nanoseconds);
    fprintf(to, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

/* Viewers take these numbers for a kernel's: 0 is special, and no two processes share a thread. */
static void begin_event(struct exporter *exporter, char phase, const char *name, int rank, int thread)
{
    fprintf(exporter->to, "%s\n{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%d,\"tid\":%" PRId64,
            exporter->events++ ? "," : "", phase, name, rank + 1,
            (int64_t)thread * exporter->trace->ranks + rank + 1);
}

static void put_time(const struct exporter *exporter, int64_t time)
{
    put_microseconds(exporter->to, "ts", time - exporter->trace->start);
}

static void put_tracks(struct exporter *exporter, int rank)
{
    const char *host = exporter->trace->nodes.items[exporter->trace->processes[rank].node];
    SCOPED char *name = text_format("rank %d%s%s", rank, *host ? " on " : "", host);
    begin_event(exporter, 'M', "process_name", rank, 0);
    fputs(",\"args\":{\"name\":", exporter->to);
    put_text(exporter->to, name);
    fputs("}}", exporter->to);
    begin_event(exporter, 'M', "process_sort_index", rank, 0);
    fprintf(exporter->to, ",\"args\":{\"sort_index\":%d}}", rank);
    for (int thread = 0; thread < exporter->trace->processes[rank].threads; thread++) {
        begin_event(exporter, 'M', "thread_name", rank, thread);
        fprintf(exporter->to, ",\"args\":{\"name\":\"thread %d\"}}", thread);
    }
}

/* Plain quantities stay numbers, so that a viewer's queries can add them up. */
static void put_value(FILE *to, enum kind kind, int64_t value)
{
    bool is_number = (kind >= KIND_INT && kind <= KIND_WEIGHT) || kind == KIND_WIDE ||
                     (kind_has_constants(kind) && value >= 0);
    fputs(is_number ? "" : "\"", to);
    describe_value(to, kind, value);
    fputs(is_number ? "" : "\"", to);
}

static void put_field(FILE *to, const struct call *call, enum field_id id)
{
    enum kind kind = field_table[id].kind;
    if (kind == KIND_OPAQUE || kind == KIND_SITE)
        return;
    fprintf(to, ",\"%s\":", field_table[id].name);
    if (kind == KIND_TEXT) {
        put_text(to, call_text(call, id));
    } else if (field_is_list(id)) {
        struct list list = call_list(call, id);
        fputc('[', to);
        for (int64_t i = 0; i < list.length; i++) {
            fputs(i ? "," : "", to);
            put_value(to, kind, list.items[i]);
        }
        fputc(']', to);
    } else {
        put_value(to, kind, call->values[id]);
    }
}

static void put_arguments(struct exporter *exporter, const struct call *call)
{
    FILE *to = exporter->to;
    fprintf(to, ",\"args\":{\"call\":%" PRId64, call->number);
    for (const uint8_t *id = call->function->parameters; *id; id++)
        if (call_returned(call) || !field_is_result(*id))
            put_field(to, call, *id);
    for (size_t i = 0; i < call->present_count; i++)
        if (function_position(call->function, call->present[i]) < 0)
            put_field(to, call, call->present[i]);
    int64_t site = call->values[F_SITE];
    if (trace_site(exporter->trace, site)) {
        if (!exporter->site_texts[site])
            exporter->site_texts[site] = describe_site(trace_site(exporter->trace, site));
        fputs(",\"site\":", to);
        put_text(to, exporter->site_texts[site]);
    }
    fputs("}}", to);
}

/* Runs of polls may interleave, which the slices of one track may not. So they go beside it. */
static void put_repeats(struct exporter *exporter, const struct call *call)
{
    SCOPED char *name =
        text_format("%s, %s times", call->function->name, text_number(call_weight(call)).text);
    exporter->last_id++;
    for (int is_end = 0; is_end < 2; is_end++) {
        begin_event(exporter, is_end ? 'e' : 'b', name, call->rank, call->thread);
        put_time(exporter,
                 is_end ? trace_aligned_time(call->left, call->values[F_REPEATED_FOR]) : call->entered);
        fprintf(exporter->to, ",\"cat\":\"polling\",\"id2\":{\"local\":\"0x%" PRIx64 "\"}}",
                exporter->last_id);
    }
}

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct exporter *exporter = context;
    int64_t left =
        call_returned(call) ? call->left : MAX(call->left, trace_last_alive(exporter->trace, call->rank));
    begin_event(exporter, 'X', call->function->name, call->rank, call->thread);
    fputs(",\"cat\":\"mpi\"", exporter->to);
    put_time(exporter, call->entered);
    put_microseconds(exporter->to, "dur", left - call->entered);
    put_arguments(exporter, call);
    if (call->values[F_REPEATS])
        put_repeats(exporter, call);
    /* An arrow ends on the thread that completed the receive, which need not have posted it. */
    array_each (transfer, &step->finished)
        (*transfer)->mark = (uint64_t)call->thread;
}

static void on_message(void *context, const struct transfer *send, const struct transfer *receive)
{
    struct exporter *exporter = context;
    if (!receive->done)
        return;
    exporter->last_id++;
    begin_event(exporter, 's', "message", send->place.rank, send->thread);
    put_time(exporter, send->began);
    fprintf(exporter->to,
            ",\"cat\":\"message\",\"id\":%" PRId64 ",\"args\":{\"bytes\":%" PRId64 ",\"tag\":%" PRId64 "}}",
            exporter->last_id, buffer_bytes(&send->exchange.send), send->send_tag);
    /* It binds to the slice around it, and a slice does not hold its own end. */
    begin_event(exporter, 'f', "message", receive->place.rank, (int)receive->mark);
    put_time(exporter, receive->ended - 1);
    fprintf(exporter->to, ",\"cat\":\"message\",\"id\":%" PRId64 ",\"bp\":\"e\"}", exporter->last_id);
}

static void put_ending(struct exporter *exporter, int rank)
{
    static const char *const properties[] = {PROPERTY_SIGNAL, PROPERTY_EXIT_STATUS, PROPERTY_ERROR};
    const struct trace *trace = exporter->trace;
    if (trace_ended(trace, rank, ENDING_FINALIZED))
        return;
    begin_event(exporter, 'i', "last seen", rank, 0);
    put_time(exporter, trace_last_alive(trace, rank));
    fputs(",\"cat\":\"ending\",\"s\":\"t\",\"args\":{\"ending\":", exporter->to);
    put_text(exporter->to, trace_property(trace, rank, PROPERTY_ENDING));
    for (size_t i = 0; i < LENGTH_OF(properties); i++) {
        if (*trace_property(trace, rank, properties[i])) {
            fprintf(exporter->to, ",\"%s\":", properties[i]);
            put_text(exporter->to, trace_property(trace, rank, properties[i]));
        }
    }
    fputs("}}", exporter->to);
}

static bool is_writing_well(FILE *to)
{
    return !ferror(to) || fail("cannot write the output: %m");
}

static bool take_call(void *context, struct call *call)
{
    struct exporter *exporter = context;
    return matcher_add(exporter->matcher, call) && is_writing_well(exporter->to);
}

bool export_perfetto(struct trace *trace, FILE *output)
{
    struct exporter exporter = {trace, matcher_new(trace), output, NEW_ARRAY(char *, trace->sites.count + 1)};
    matcher_observe(exporter.matcher, (struct observer){&exporter, .call = on_call, .message = on_message});
    int locking = __fsetlocking(output, FSETLOCKING_BYCALLER);
    fputs("{\"displayTimeUnit\":\"ns\",\"otherData\":{\"program\":", output);
    put_text(output, trace_any_property(trace, PROPERTY_PROGRAM));
    fputs(",\"library\":", output);
    put_text(output, trace_any_property(trace, PROPERTY_LIBRARY));
    fputs("},\"traceEvents\":[", output);
    for (int rank = 0; rank < trace->ranks; rank++)
        put_tracks(&exporter, rank);
    bool read = trace_read_calls(trace, take_call, &exporter);
    if (read) {
        matcher_end(exporter.matcher);
        for (int rank = 0; rank < trace->ranks; rank++)
            put_ending(&exporter, rank);
        fputs("\n]}\n", output);
        fflush(output);
    }
    __fsetlocking(output, locking);
    matcher_free(exporter.matcher);
    for (size_t i = 0; i <= trace->sites.count; i++)
        free(exporter.site_texts[i]);
    free(exporter.site_texts);
    return read && is_writing_well(output);
}
