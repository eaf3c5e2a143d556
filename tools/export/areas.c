/* Recorded buffers that share memory form an area, and each area is a variable. Areas of different ranks have
 * the same name if the same argument first uses them, so that the ranks' statements can be merged. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "tools/export/program.h"

/* A block that spans more than this reaches from one object to another, by their addresses. */
#define WIDEST_AREA (INT64_C(1) << 36)
enum { PAGE_BYTES = 4096, MOST_AREAS = 1 << 16, EFFORT = SURVEY_EFFORT / 16 };

static size_t area_after(const struct exported_rank *own, int64_t address)
{
    size_t low = 0, high = own->areas.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (own->areas.items[middle].span.high <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct area *area_at(const struct program *program, int rank, int64_t address)
{
    const struct exported_rank *own = &program->ranks[rank];
    size_t index = area_after(own, address);
    return index < own->areas.count && own->areas.items[index].span.low <= address ? &own->areas.items[index]
                                                                                   : NULL;
}

static void add_area(struct exported_rank *own, struct area area)
{
    size_t at = area_after(own, area.span.low & -area.alignment);
    for (; at < own->areas.count && own->areas.items[at].span.low < area.span.high;) {
        const struct area *other = &own->areas.items[at];
        area = (struct area){span_union(area.span, other->span), 0, MAX(area.alignment, other->alignment),
                             area.is_absolute || other->is_absolute};
        array_remove(&own->areas, at);
        at = area_after(own, area.span.low & -area.alignment);
    }
    area.span.low &= -area.alignment;
    (void)array_push(&own->areas);
    memmove(&own->areas.items[at + 1], &own->areas.items[at], (own->areas.count - 1 - at) * sizeof area);
    own->areas.items[at] = area;
}

static void add_absolute_runs(void *context, struct runs runs)
{
    enum { ALIGNMENT = 4 };
    struct program *program = context;
    struct exported_rank *own = &program->ranks[program->rank];
    if (llabs(runs.stride) <= WIDEST_AREA / runs.count)
        runs = runs_as_one(runs);
    if (runs.count > MOST_AREAS || own->areas.count > MOST_AREAS)
        program_refuse(program, "a buffer in too many pieces");
    for (int64_t i = 0; i < runs.count && !program->refusal; i++, runs.address += runs.stride)
        add_area(own, (struct area){{runs.address, runs.address + runs.length}, 0, ALIGNMENT, true});
}

static void add_buffer(struct program *program, const struct plan_transfer *transfer, bool receives)
{
    const struct plan_buffer *buffer = receives ? &transfer->receive : &transfer->send;
    const struct plan_details *details = program_at(program, transfer->details);
    enum field_id id = receives || transfer->flags & PLAN_IN_PLACE ? F_RECVBUF : F_SENDBUF;
    bool is_absolute =
        program->call.function->family != FAMILY_START && !call_either(&program->call, id, F_BUF);
    struct area area = {.alignment = details && details->has_hole[receives] ? PAGE_BYTES : 1};
    int64_t effort = EFFORT;
    for (int i = 0; i < buffer->count; i++) {
        struct block block = plan_block(&program->plan, buffer, i);
        if (is_absolute && !block_survey(block, 0, INT64_MAX, &effort, add_absolute_runs, program))
            program_refuse(program, "a buffer in too many pieces");
        area.span = span_union(area.span, block_span(block));
        area.alignment = MAX(area.alignment, block.type->alignment);
    }
    if (!is_absolute && area.span.high - area.span.low > WIDEST_AREA)
        program_refuse(program, "a datatype that reaches from one variable to another");
    else if (!is_absolute && !span_is_empty(area.span))
        add_area(&program->ranks[program->rank], area);
}

static void find_in_step(struct program *program)
{
    struct map *seeds = &program->ranks[program->rank].seeds;
    for (uint32_t i = 0; i < program->step->transfer_count; i++) {
        const struct plan_transfer *transfer = program_at(program, program->step->transfers[i]);
        if (program->call.function->family != FAMILY_START) {
            add_buffer(program, transfer, false);
            add_buffer(program, transfer, true);
        }
        if (transfer->send.count && !map_get(seeds, transfer->seed))
            map_put_index(seeds, transfer->seed, seeds->count);
    }
}

void areas_find(struct program *program)
{
    program_each_step(program, find_in_step);
}

struct naming {
    struct program *program;
    bool receives, has_hole;
};

static void name_area(void *context, struct runs runs)
{
    const struct naming *naming = context;
    struct program *program = naming->program;
    struct runs whole = runs_as_one(runs);
    for (int64_t i = 0; i < runs.count; i++, runs.address += runs.stride) {
        struct area *area = area_at(program, program->rank, runs.address);
        if (area && !area->name) {
            uint64_t use = hash_words(program->step->function, naming->receives),
                     own_uses = hash_words((int64_t)use, program->rank, -1);
            int64_t before = map_get_index(&program->buffer_names, own_uses) + 1;
            uint64_t key = hash_words((int64_t)use, before);
            map_put_index(&program->buffer_names, own_uses, (size_t)before);
            if (!map_get(&program->buffer_names, key)) {
                (void)array_push(&program->buffers);
                map_put_index(&program->buffer_names, key, program->buffers.count);
            }
            area->name = (int)map_get_index(&program->buffer_names, key);
        }
        struct variable *variable = area ? &program->buffers.items[area->name - 1] : NULL;
        if (variable)
            *variable = (struct variable){MAX(variable->bytes, area->span.high - area->span.low),
                                          variable->has_hole || naming->has_hole};
        if (!area || !area->is_absolute ||
            (whole.address >= area->span.low && whole.address + whole.length <= area->span.high))
            return;
    }
}

static void name_in_step(struct program *program)
{
    if (!program->step->transfer_count || program->call.function->family == FAMILY_START)
        return;
    const struct plan_transfer *transfer = program_at(program, program->step->transfers[0]);
    const struct plan_details *details = program_at(program, transfer->details);
    for (int receives = 0; receives < 2; receives++) {
        const struct plan_buffer *buffer = receives ? &transfer->receive : &transfer->send;
        /* The root of a broadcast sends from the argument that the others receive in. */
        struct naming naming = {program, receives && planned_family(transfer) != FAMILY_BCAST,
                                details && details->has_hole[receives]};
        int64_t effort = EFFORT;
        for (int i = 0; i < buffer->count; i++)
            block_survey(plan_block(&program->plan, buffer, i), 0, INT64_MAX, &effort, name_area, &naming);
    }
}

void areas_name(struct program *program)
{
    program_each_step(program, name_in_step);
}

int64_t area_seed(const struct program *program, const struct plan_transfer *transfer)
{
    return transfer->rank +
           program->trace->ranks * map_get_index(&program->ranks[transfer->rank].seeds, transfer->seed);
}

bool transfer_uses_copy(const struct plan_transfer *transfer)
{
    return transfer->flags & (PLAN_NEEDS_COPY | PLAN_MAY_LINGER);
}

void write_pointer(struct program *program, int64_t address, int64_t near, bool is_copied)
{
    const struct area *area = area_at(program, program->rank, near);
    WRITE(program, is_copied ? "copy" : "buffer%d", area->name);
    PUT(program, OFFSET, address - area->span.low);
}
