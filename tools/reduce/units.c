#include "tools/reduce/units.h"

#include <stdlib.h>

#include "format/support/text.h"
#include "tools/reduce/bonds.h"

/* Returns the unit of each node. */
static int32_t *gather_units(struct bonds *bonds)
{
    struct units *units = bonds->units;
    int32_t *unit_of = NEW_ARRAY(int32_t, bonds->nodes.count);
    SCOPED bool *is_fixed = NEW_ARRAY(bool, bonds->nodes.count);
    for (int32_t i = 0; i < (int32_t)bonds->nodes.count; i++) {
        const struct node *node = &bonds->nodes.items[i];
        int32_t root = bonds_root(bonds, i);
        unit_of[i] = root == i ? (int32_t)units->all.count : unit_of[root];
        struct unit *unit = array_slot(&units->all, unit_of[i]);
        is_fixed[root] |= node->is_fixed;
        unit->kind = unit->kind ? unit->kind : node->kind;
        unit->divisor = is_fixed[root] ? 0 : greatest_common_divisor(unit->divisor, node->divisor);
        unit->bytes = MAX(unit->bytes, node->bytes);
    }
    return unit_of;
}

static void gather_needs(const struct bonds *bonds, const int32_t *unit_of)
{
    struct units *units = bonds->units;
    units->needs = NEW_ARRAY(int32_t, bonds->needs.count);
    array_each (need, &bonds->needs)
        units->all.items[unit_of[need->from]].need_count++;
    size_t next = 0;
    array_each (unit, &units->all) {
        unit->first_need = next;
        next += unit->need_count;
        unit->need_count = 0;
    }
    array_each (need, &bonds->needs) {
        struct unit *unit = &units->all.items[unit_of[need->from]];
        units->needs[unit->first_need + unit->need_count++] = unit_of[need->to];
    }
}

bool units_find(struct units *units, struct trace *trace)
{
    *units = (struct units){.ranks = trace->ranks, .calls = NEW_ARRAY(call_unit_list, trace->ranks)};
    struct bonds bonds = {units, matcher_new(trace)};
    matcher_observe(bonds.matcher, bonds_observer(&bonds));
    bool read = matcher_read(bonds.matcher, trace);
    matcher_free(bonds.matcher);
    SCOPED int32_t *unit_of = gather_units(&bonds);
    gather_needs(&bonds, unit_of);
    for (int rank = 0; rank < trace->ranks; rank++)
        array_each (call, &units->calls[rank])
            call->unit = call->unit == NO_UNIT ? NO_UNIT : unit_of[call->unit];
    free(bonds.nodes.items);
    free(bonds.needs.items);
    map_clear(&bonds.roles, NULL);
    return read;
}

void units_release(struct units *units)
{
    for (int rank = 0; rank < units->ranks; rank++)
        free(units->calls[rank].items);
    free(units->calls);
    free(units->needs);
    free(units->all.items);
    *units = (struct units){0};
}

static int compare_number(const void *number, const void *call)
{
    int64_t one = *(const int64_t *)number, other = ((const struct call_unit *)call)->number;
    return (one > other) - (one < other);
}

int32_t units_at(const struct units *units, int rank, int64_t number)
{
    const call_unit_list *calls = rank >= 0 && rank < units->ranks ? &units->calls[rank] : NULL;
    const struct call_unit *call =
        calls && calls->count ? bsearch(&number, calls->items, calls->count, sizeof *call, compare_number)
                              : NULL;
    return call ? call->unit : NO_UNIT;
}

size_t units_close(const struct units *units, bool *kept)
{
    SCOPED int32_t *queue = NEW_ARRAY(int32_t, units->all.count);
    size_t count = 0;
    for (size_t i = 0; i < units->all.count; i++)
        if (kept[i])
            queue[count++] = (int32_t)i;
    for (size_t done = 0; done < count; done++) {
        const struct unit *unit = &units->all.items[queue[done]];
        for (const int32_t *need = units->needs + unit->first_need, *end = need + unit->need_count;
             need < end; need++) {
            if (!kept[*need])
                queue[count++] = *need;
            kept[*need] = true;
        }
    }
    return count;
}
