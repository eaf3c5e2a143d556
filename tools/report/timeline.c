/* The calls of an excerpt and the messages between them, as the rows that page/lanes.js reads. */
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/describe.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "tools/report/excerpt.h"

struct timeline {
    const struct trace *trace;
    struct excerpt *excerpt;
    json_t *calls, *messages, *texts;
    struct map call_rows, text_rows, site_rows;
    FILE *describing; /* into `description` */
    char *description;
    size_t description_size;
};

static const char *kind_of(const struct function *function)
{
    enum family family = function->family;
    if (family == FAMILY_SEND || family == FAMILY_SENDRECV || family == FAMILY_START)
        return "send";
    if (family_is_point_to_point(family) || family == FAMILY_PROBE || family == FAMILY_MATCHED_PROBE)
        return "receive";
    if (family_waits(family))
        return "wait";
    if (text_starts_with(function->name, "MPI_File_") || text_starts_with(function->name, "MPI_Win_") ||
        family_accesses(family))
        return "medium";
    return family_is_collective(family) || family_makes_comm(family) ? "collective" : "other";
}

/* A loop repeats its calls word for word, so each text is kept once. */
static json_int_t text_row(struct timeline *timeline, const char *text)
{
    uint64_t key = hash_text(text);
    if (map_get_index(&timeline->text_rows, key) < 0) {
        map_put_index(&timeline->text_rows, key, json_array_size(timeline->texts));
        json_array_append_new(timeline->texts, fact_text(text));
    }
    return map_get_index(&timeline->text_rows, key);
}

static json_int_t call_text_row(struct timeline *timeline, const struct call *call)
{
    char text[LONGEST_CALL_TEXT + sizeof "..."];
    rewind(timeline->describing);
    describe_call(timeline->describing, call);
    fflush(timeline->describing);
    size_t length = MIN(timeline->description_size, LONGEST_CALL_TEXT);
    snprintf(text, sizeof text, "%.*s%s", (int)length, timeline->description,
             length < timeline->description_size ? "..." : "");
    return text_row(timeline, text);
}

static json_int_t site_row(struct timeline *timeline, int64_t site)
{
    if (map_get_index(&timeline->site_rows, (uint64_t)site) < 0) {
        SCOPED char *text = describe_site(trace_site(timeline->trace, site));
        map_put_index(&timeline->site_rows, (uint64_t)site, (size_t)text_row(timeline, text));
    }
    return map_get_index(&timeline->site_rows, (uint64_t)site);
}

static json_int_t call_row(const struct timeline *timeline, int rank, int64_t number)
{
    return map_get_index(&timeline->call_rows, hash_words(rank, number));
}

static void add_call(struct timeline *timeline, const struct call *call)
{
    const struct trace *trace = timeline->trace;
    /* A replay's note has the number of the call before it, which is the one to mark. */
    if (call->function->family == FAMILY_FINDING)
        return;
    int64_t left = call_returned(call) ? trace_aligned_time(call->left, call->values[F_REPEATED_FOR])
                                       : MAX(call->left, trace_last_alive(trace, call->rank));
    map_put_index(&timeline->call_rows, hash_words(call->rank, call->number),
                  json_array_size(timeline->calls));
    json_array_append_new(
        timeline->calls,
        json_pack("[iiiIIIIIIIIi]", call->rank, call->thread, call->depth, (json_int_t)call->number,
                  (json_int_t)(call->entered - trace->start), (json_int_t)MAX(0, left - call->entered),
                  text_row(timeline, kind_of(call->function)), call_text_row(timeline, call),
                  site_row(timeline, call->values[F_SITE]), (json_int_t)call_weight(call),
                  (json_int_t)call->values[F_ORIGIN], call_returned(call)));
}

static void add_message(struct timeline *timeline, const struct tail_message *message)
{
    json_int_t from = call_row(timeline, message->sender, message->sending),
               to = call_row(timeline, message->receiver, message->receiving);
    if (from >= 0 && to >= 0 &&
        (int64_t)json_array_size(timeline->messages) < timeline->excerpt->most_messages)
        json_array_append_new(timeline->messages, json_pack("[IIIIi]", from, to, (json_int_t)message->bytes,
                                                            (json_int_t)message->tag, message->arrived));
}

static json_t *ranks_facts(const struct timeline *timeline)
{
    const struct trace *trace = timeline->trace;
    json_t *list = json_array();
    for (int rank = 0; rank < trace->ranks; rank++) {
        const struct stretch *stretch = &timeline->excerpt->stretches[rank];
        if (stretch->is_shown)
            json_array_append_new(
                list, json_pack("{si si sb sb so sI}", "rank", rank, "node", trace->processes[rank].node,
                                "cutBefore", stretch->first > 0, "cutAfter",
                                stretch->end < timeline->excerpt->source->of_rank[rank].records, "ending",
                                fact_text(trace_property(trace, rank, PROPERTY_ENDING)), "lastSeen",
                                (json_int_t)MAX(0, trace_last_alive(trace, rank) - trace->start)));
    }
    return list;
}

static void mark(json_t *rows, const struct timeline *timeline, struct call_place place)
{
    json_int_t row = place.function ? call_row(timeline, place.rank, place.number) : -1;
    if (row >= 0)
        json_array_append_new(rows, json_integer(row));
}

static json_t *finished_facts(const struct timeline *timeline, const struct diagnosis *diagnosis)
{
    json_t *failed = json_array(), *suspect = json_array();
    array_each (failure, &diagnosis->failures)
        array_each (place, &failure->places)
            mark(failed, timeline, *place);
    array_each (finding, &diagnosis->findings) {
        mark(suspect, timeline, (*finding)->place);
        mark(suspect, timeline, (*finding)->other);
    }
    struct call_place focus = timeline->excerpt->focus;
    return json_pack("{so sO sO sO so so sI}", "ranks", ranks_facts(timeline), "calls", timeline->calls,
                     "messages", timeline->messages, "texts", timeline->texts, "failed", failed, "suspect",
                     suspect, "focus", focus.function ? call_row(timeline, focus.rank, focus.number) : -1);
}

json_t *timeline_facts(const struct reading *reading, struct excerpt *excerpt)
{
    if (!excerpt_choose(excerpt, reading))
        return NULL;
    struct timeline timeline = {reading->trace, excerpt, json_array(), json_array(), json_array()};
    timeline.describing = text_open_stream(&timeline.description, &timeline.description_size);
    for (int rank = 0; rank < reading->trace->ranks; rank++)
        for (int64_t record = excerpt->stretches[rank].first; record < excerpt->stretches[rank].end; record++)
            add_call(&timeline, tails_call(excerpt->source, rank, record));
    array_each (message, &excerpt->source->messages)
        add_message(&timeline, message);
    json_t *facts = finished_facts(&timeline, &reading->diagnosis);
    fclose(timeline.describing);
    free(timeline.description);
    json_decref(timeline.calls);
    json_decref(timeline.messages);
    json_decref(timeline.texts);
    map_clear(&timeline.call_rows, NULL);
    map_clear(&timeline.text_rows, NULL);
    map_clear(&timeline.site_rows, NULL);
    return facts;
}
