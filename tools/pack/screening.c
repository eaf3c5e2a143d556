#include "tools/pack/screening.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/support/hash.h"
#include "format/support/text.h"

const char *screening_own(struct screening *screening, char *text)
{
    return *array_push(&screening->texts) = text;
}

const char *screening_alias(struct screening *screening, const char *stem, const char *text)
{
    uint64_t series = hash_text(stem), key = hash_words((int64_t)series, (int64_t)hash_text(text));
    if (!map_get(&screening->aliases, key)) {
        int64_t index = map_get_index(&screening->alias_counts, series) + 1;
        map_put_index(&screening->alias_counts, series, (size_t)index);
        map_put(&screening->aliases, key,
                (char *)screening_own(screening, text_format("%s%" PRId64, stem, index + 1)));
    }
    return map_get(&screening->aliases, key);
}

const char *screening_pass(struct screening *screening, enum topic topic, const char *stem, const char *text)
{
    return inventory_keeps(screening->inventory, topic, text) ? text : screening_alias(screening, stem, text);
}

static bool take_call(void *context, struct call *call)
{
    struct screening *screening = context;
    screen_call(screening, call);
    return screening->take(screening->context, call);
}

static bool derive_calls(struct trace *trace, call_taker *take, void *context)
{
    struct screening *screening = (struct screening *)trace;
    const struct trace *source = screening->source;
    screening->take = take;
    screening->context = context;
    if (!trace_read_calls(screening->source, take_call, screening))
        return false;
    trace->regions = source->regions;
    trace->groups = source->groups;
    trace->comm_groups = source->comm_groups;
    screen_definitions(screening);
    return true;
}

struct screening *screening_new(struct trace *source, struct inventory *inventory)
{
    struct screening *screening = NEW(struct screening);
    *screening = (struct screening){.trace = {source->folder, .version = source->version,
                                              .ranks = source->ranks, .calls_before = source->calls_before,
                                              .processes = NEW_ARRAY(struct process, source->ranks),
                                              .derive_calls = derive_calls},
                                    .source = source,
                                    .inventory = inventory};
    return screening;
}

void screening_free(struct screening *screening)
{
    for (int rank = 0; rank < screening->trace.ranks; rank++)
        free(screening->trace.processes[rank].properties.items);
    array_each (text, &screening->texts)
        free(*text);
    map_clear(&screening->aliases, NULL);
    map_clear(&screening->alias_counts, NULL);
    free(screening->texts.items);
    free(screening->trace.processes);
    free(screening->trace.nodes.items);
    free(screening->trace.sites.items);
    free(screening);
}
