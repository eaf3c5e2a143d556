#include <stdlib.h>

#include "format/support/hash.h"
#include "format/support/map.h"
#include "format/support/text.h"
#include "format/version.h"
#include "tests/fuzz/support/script.h"

enum { NODES = 4 };
enum vocabulary { FUNCTIONS, FIELDS, VALUES };

static struct map words;

static void learn(enum vocabulary vocabulary, const char *name, int64_t value)
{
    map_put(&words, hash_text(name) + vocabulary, memory_copy(&value, sizeof value));
}

/* The tables' own searches would take most of a fuzzer's time. */
static const int64_t *look_up(enum vocabulary vocabulary, const char *name)
{
    if (!words.count) {
        for (int i = 0; i < FUNCTION_COUNT; i++)
            learn(FUNCTIONS, function_table[i].name, i);
        for (int i = F_NONE + 1; i < FIELD_COUNT; i++)
            learn(FIELDS, field_table[i].name, i);
        for (int i = 0; i < PREDEFINED_END; i++)
            learn(VALUES, predefined_table[i].name, i);
        for (int i = 0; i < CONSTANT_COUNT; i++)
            learn(VALUES, constant_table[i].name, -1 - i);
    }
    return map_get(&words, hash_text(name) + vocabulary);
}

static char *take(char **rest, const char *separators)
{
    return *rest ? strsep(rest, separators) : "";
}

static int64_t take_number(char **rest, const char *separators)
{
    const char *word = take(rest, separators);
    const int64_t *named = *word == 'M' ? look_up(VALUES, word) : NULL;
    return named ? *named : strtoll(word, NULL, 0);
}

static char *unescape(char *text)
{
    for (char *at = text; (at = strchr(at, '%')) && at[1] && at[2]; at++) {
        *at = (char)(strtol((char[]){at[1], at[2], 0}, NULL, 16) ?: '%');
        memmove(at + 1, at + 3, strlen(at + 3) + 1);
    }
    return text;
}

static void add_group(struct trace *trace, struct rank_group group)
{
    *array_push(&trace->comm_groups) = (uint32_t)trace->groups.count;
    *array_push(&trace->groups) = group;
}

static void set_ranks(struct trace *trace, int64_t ranks)
{
    if (ranks < 1 || ranks > SCRIPT_MOST_RANKS)
        return;
    trace->ranks = (int)ranks;
    trace->processes = NEW_ARRAY(struct process, ranks);
    struct rank_group world = {NEW_ARRAY(int, ranks), (int)ranks};
    for (int rank = 0; rank < ranks; rank++) {
        world.members[rank] = rank;
        trace->processes[rank].threads = 1;
    }
    add_group(trace, world);
    add_group(trace, (struct rank_group){NEW(int)});
}

static void add_comm(struct trace *trace, char *rest)
{
    struct rank_group group = {NEW_ARRAY(int, trace->ranks)};
    bool seen[SCRIPT_MOST_RANKS] = {0};
    for (int side = 0; side < 2 && rest; side++) {
        group.first_side = group.size;
        for (char *members = take(&rest, "/"); members && *members;) {
            int64_t rank = take_number(&members, ",");
            if (rank >= 0 && rank < trace->ranks && !seen[rank]) {
                seen[rank] = true;
                group.members[group.size++] = (int)rank;
            }
        }
    }
    group.first_side *= group.first_side < group.size;
    add_group(trace, group);
}

static void add_event(struct call *call, char *rest)
{
    int64_t kind = take_number(&rest, ",");
    if (kind <= EVENT_NONE || kind >= EVENT_KINDS)
        return;
    struct event *event = call_add_event(call, (enum event_kind)kind, H_NULL);
    for (size_t i = 0; i < LENGTH_OF(event->words); i++)
        event->words[i] = take_number(&rest, ",");
    /* OTF2's records have no room for more. */
    event->peer = (int32_t)event->peer;
    event->tag = (int32_t)event->tag;
    event->bytes &= INT64_MAX;
}

static void set_field(struct call *call, const char *name, char *rest)
{
    const int64_t *known = look_up(FIELDS, name);
    enum field_id id = known ? (enum field_id)known[0] : F_NONE;
    if (field_table[id].kind == KIND_TEXT) {
        call_set_text(call, id, unescape(rest));
    } else if (field_is_list(id)) {
        while (rest)
            call_append(call, id, take_number(&rest, ","));
    } else if (known) {
        call_set(call, id, take_number(&rest, ","));
    } else if (strcmp(name, "event") == 0) {
        add_event(call, rest);
    } else if (strcmp(name, "thread") == 0) {
        call->thread = (int)((uint64_t)take_number(&rest, ",") % SCRIPT_MOST_THREADS);
    } else if (strcmp(name, "depth") == 0) {
        call->depth = (int)((uint64_t)take_number(&rest, ",") % MAX_CALL_DEPTH);
    } else if (strcmp(name, "time") == 0) {
        call->entered = take_number(&rest, ",") & INT64_MAX;
        call->left = take_number(&rest, ",") & INT64_MAX;
    }
}

static void count_call(struct trace *trace, const struct call *call)
{
    struct process *process = &trace->processes[call->rank];
    process->threads = MAX(process->threads, call->thread + 1);
    trace->calls += call_weight(call);
    array_each (region, &trace->regions) {
        if (region->function == call->function) {
            region->calls += call_weight(call);
            return;
        }
    }
    const char *name = call->function->name;
    *array_push(&trace->regions) = (struct region){name, name, "", call->function, call_weight(call)};
}

static void add_call(struct scripted_trace *script, int rank, const struct function *function, char *rest)
{
    struct call *call = array_push(&script->calls);
    int64_t time = 1000 * (int64_t)script->calls.count;
    *call = (struct call){function, rank, .entered = time, .left = time + 500};
    while (rest) {
        char *word = take(&rest, " "), *name = take(&word, "=");
        if (word)
            set_field(call, name, word);
    }
    call_set(call, F_REPEATS, call->values[F_REPEATS] & INT64_MAX >> 16);
    count_call(&script->trace, call);
}

/* A line that is about a rank. `what` is a function's name, or that of a definition. */
static void parse_for_rank(struct scripted_trace *script, int rank, const char *what, const char *text)
{
    struct process *process = &script->trace.processes[rank];
    char *rest = *array_push(&script->trace.strings) = text_copy(text);
    const int64_t *function = look_up(FUNCTIONS, what);
    if (function) {
        add_call(script, rank, &function_table[*function], rest);
    } else if (strcmp(what, "node") == 0) {
        process->node = (int)((uint64_t)take_number(&rest, " ") % NODES);
    } else if (strcmp(what, "property") == 0 && strchr(rest, '=')) {
        const char *name = unescape(take(&rest, "="));
        *array_push(&process->properties) = (struct property){name, unescape(rest)};
    }
}

static void parse_line(struct scripted_trace *script, char *rest)
{
    struct trace *trace = &script->trace;
    char *first = take(&rest, " ");
    if (!trace->ranks) {
        set_ranks(trace, strcmp(first, "ranks") == 0 ? take_number(&rest, " ") : 0);
    } else if (strcmp(first, "comm") == 0) {
        add_comm(trace, rest);
    } else if (strcmp(first, "shape") == 0) {
        script->shape = take_number(&rest, " ");
    } else if (strcmp(first, "claim") == 0) {
        trace->calls += take_number(&rest, " ") & INT64_MAX >> 16;
    } else {
        char *second = take(&rest, " ");
        bool is_call = *first < 'a';
        char *who = is_call ? first : second;
        int64_t named = *who == '*' ? -1 : take_number(&who, " ") & INT64_MAX;
        for (int rank = 0; rank < trace->ranks; rank++)
            if (named < 0 || named == rank)
                parse_for_rank(script, rank, is_call ? second : first, rest ? rest : "");
    }
}

static bool derive_calls(struct trace *trace, call_taker *take_call, void *context)
{
    int64_t made[SCRIPT_MOST_RANKS] = {0};
    struct call copy = {0};
    bool taken = true;
    for (size_t i = 0; taken && i < ((struct scripted_trace *)trace)->calls.count; i++) {
        call_copy(&copy, &((struct scripted_trace *)trace)->calls.items[i]);
        bool counts = copy.function->family != FAMILY_FINDING;
        copy.number = made[copy.rank] + counts;
        made[copy.rank] += counts ? call_weight(&copy) : 0;
        taken = take_call(context, &copy);
    }
    call_release(&copy);
    return taken;
}

struct scripted_trace *script_parse(const char *text)
{
    static const char *const nodes[NODES] = {"one", "", "three", "*/\n#error node\n"};
    struct scripted_trace *script = NEW(struct scripted_trace);
    struct trace *trace = &script->trace;
    *trace = (struct trace){text_copy("script"), .version = FORMAT_VERSION, .derive_calls = derive_calls};
    for (int i = 0; i < NODES; i++)
        *array_push(&trace->nodes) = nodes[i];
    *array_push(&trace->sites) = (struct site){"main", "program+0x10", "program.c", 1};
    *array_push(&trace->sites) = (struct site){"", "", "", 0};
    *array_push(&trace->sites) =
        (struct site){"*/\n#error function\n", "*/\n#error place\n", "*\\\n/\n#error file\n", -1};
    SCOPED char *lines = text_copy(text);
    for (char *rest = lines; rest;)
        parse_line(script, take(&rest, "\n"));
    if (trace->ranks)
        return script;
    script_free(script);
    return NULL;
}

void script_free(struct scripted_trace *script)
{
    array_each (call, &script->calls)
        call_release(call);
    free(script->calls.items);
    trace_close(&script->trace);
}
