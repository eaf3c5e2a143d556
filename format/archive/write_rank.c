#include "format/archive/write_rank.h"

#include <stdlib.h>

#include "format/archive/write_events.h"

/* A call made in a callback is read before the call that it was made in, and written inside it. */
struct held_call;
typedef ARRAY(struct held_call) held_list;

struct held_call {
    struct call call;
    held_list inner;
    int64_t soonest; /* that it could have been entered */
};

struct thread_writing {
    OTF2_EvtWriter *writer;
    held_list held;
    int64_t last_left;
    int last_depth;
};

struct rank_writing {
    struct catalog *catalog;
    struct catalog_rank *rank;
    const OTF2_RegionRef *regions;
    struct event_output output;
    struct thread_writing *threads;
    int64_t last_entered;
};

static OTF2_CommRef comm_ref(void *context, int64_t handle)
{
    const struct catalog *catalog = context;
    if (handle == H_COMM_WORLD || handle == H_COMM_SELF)
        return (OTF2_CommRef)(handle - H_COMM_WORLD);
    size_t made = (size_t)handle - H_FIRST_MADE;
    return made < catalog->comms.count ? (OTF2_CommRef)(COMM_REF_FIRST_MADE + made) : OTF2_UNDEFINED_COMM;
}

static OTF2_StringRef text_ref(void *catalog, const char *text)
{
    return catalog_string(catalog, text);
}

static void add_attributes(const struct rank_writing *writing, const struct call *call, bool results)
{
    for (const uint8_t *id = call->present; id < call->present + call->present_count; id++)
        if (!schema_is_parameter(*id) && field_is_result(*id) == results)
            events_add_attribute(&writing->output, call, *id);
}

static void write_parameters(const struct rank_writing *writing, OTF2_EvtWriter *writer,
                             const struct call *call, bool results)
{
    for (const uint8_t *id = call->present; call->pool.count && id < call->present + call->present_count;
         id++)
        if (schema_is_parameter(*id) && field_is_result(*id) == results)
            events_write_parameter(&writing->output, writer,
                                   (OTF2_TimeStamp)(results ? call->left : call->entered), call, *id);
}

/* The reader leaves a peer as OTF2 has it. */
static void write_traffic(const struct rank_writing *writing, OTF2_EvtWriter *writer, int64_t time,
                          const struct event *event)
{
    events_write_traffic(&writing->output, writer, (OTF2_TimeStamp)time, event, (uint32_t)event->peer);
}

static bool begins_traffic(const struct event *event)
{
    return event->kind == EVENT_SEND || event->kind == EVENT_RECEIVE_POSTED ||
           event->kind == EVENT_COLLECTIVE_BEGIN;
}

/* Only other tools have a use for it. */
static void note_parent(struct catalog *catalog, const struct call *call)
{
    OTF2_CommRef made = comm_ref(catalog, call->values[F_NEWCOMM]),
                 parent = comm_ref(catalog, call->values[F_COMM]);
    if (made != OTF2_UNDEFINED_COMM && made >= COMM_REF_FIRST_MADE && parent < made)
        catalog->comms.items[made - COMM_REF_FIRST_MADE].parent = parent;
}

static void write_held(const struct rank_writing *writing, held_list *held);

static void write_call(const struct rank_writing *writing, const struct call *call, held_list *inner)
{
    OTF2_EvtWriter *writer = writing->threads[call->thread].writer;
    OTF2_RegionRef region = writing->regions[function_id(call->function)];
    size_t event = 0;
    add_attributes(writing, call, false);
    OTF2_EvtWriter_Enter(writer, writing->output.attributes, (OTF2_TimeStamp)call->entered, region);
    write_parameters(writing, writer, call, false);
    for (; event < call->events.count && begins_traffic(&call->events.items[event]); event++)
        write_traffic(writing, writer, call->entered, &call->events.items[event]);
    write_held(writing, inner);
    write_parameters(writing, writer, call, true);
    for (; event < call->events.count; event++)
        write_traffic(writing, writer, call->left, &call->events.items[event]);
    add_attributes(writing, call, true);
    OTF2_EvtWriter_Leave(writer, writing->output.attributes, (OTF2_TimeStamp)call->left, region);
    note_parent(writing->catalog, call);
}

/* And empties the list. */
static void write_held(const struct rank_writing *writing, held_list *held)
{
    array_each (one, held) {
        write_call(writing, &one->call, &one->inner);
        call_release(&one->call);
    }
    free(held->items);
    *held = (held_list){0};
}

static held_list take_deeper(held_list *held, int depth)
{
    size_t first = held->count;
    while (first && held->items[first - 1].call.depth > depth)
        first--;
    held_list deeper = {0};
    for (size_t i = first; i < held->count; i++)
        *array_push(&deeper) = held->items[i];
    held->count = first;
    return deeper;
}

static int64_t own_time(const struct catalog_rank *rank, int64_t time)
{
    const int64_t latest = INT64_MAX / 2; /* leaves room to move on */
    int64_t own;
    return MIN(latest, __builtin_sub_overflow(time, rank->clock_offset, &own) ? time : own);
}

/* Times carry the nesting, and the order between threads. Those of a derived trace may not, and then move as
 * little as they must. Returns how soon the call could have been entered. */
static int64_t settle_times(struct rank_writing *writing, struct call *call,
                            const struct held_call *first_inner)
{
    struct thread_writing *thread = &writing->threads[call->thread];
    struct catalog_rank *rank = writing->rank;
    int64_t soonest = first_inner ? first_inner->soonest - 1
                                  : thread->last_left + 1 + MAX(0, call->depth - thread->last_depth);
    call->entered = MAX(soonest, own_time(rank, call->entered));
    call->entered = first_inner ? MIN(call->entered, first_inner->call.entered - 1)
                                : MAX(call->entered, writing->last_entered + 1);
    call->left = MAX(own_time(rank, call->left), MAX(call->entered, thread->last_left) + 1);
    thread->last_left = call->left;
    thread->last_depth = call->depth;
    writing->last_entered = MAX(writing->last_entered, call->entered);
    rank->first_time = rank->first_time ? MIN(rank->first_time, call->entered) : call->entered;
    rank->last_time = MAX(rank->last_time, call->left);
    return soonest;
}

static bool take_call(void *context, struct call *call)
{
    struct rank_writing *writing = context;
    held_list *held = &writing->threads[call->thread].held, inner = take_deeper(held, call->depth);
    int64_t soonest = settle_times(writing, call, inner.items);
    if (!call->depth) {
        write_call(writing, call, &inner);
        return true;
    }
    struct held_call *kept = array_push(held);
    *kept = (struct held_call){.inner = inner, .soonest = soonest};
    call_copy(&kept->call, call);
    return true;
}

bool write_rank(OTF2_Archive *archive, struct catalog *catalog, const OTF2_RegionRef *regions,
                struct spool *spool, int rank)
{
    size_t threads = catalog->ranks[rank].events.count;
    struct rank_writing writing = {catalog,
                                   &catalog->ranks[rank],
                                   regions,
                                   {OTF2_AttributeList_New(), comm_ref, text_ref, catalog},
                                   NEW_ARRAY(struct thread_writing, threads)};
    for (size_t i = 0; i < threads; i++)
        writing.threads[i].writer = OTF2_Archive_GetEvtWriter(archive, schema_location(rank, (int)i));
    bool written = spool_read(spool, rank, take_call, &writing);
    for (size_t i = 0; i < threads; i++) {
        write_held(&writing, &writing.threads[i].held); /* any whose outer call never came */
        OTF2_EvtWriter_GetNumberOfEvents(writing.threads[i].writer, &writing.rank->events.items[i]);
        OTF2_Archive_CloseEvtWriter(archive, writing.threads[i].writer);
    }
    OTF2_AttributeList_Delete(writing.output.attributes);
    free(writing.threads);
    return written;
}
