/* Solving a space class by class, and writing the outcome to the plan. */
#include "replayer/plan/media/space.h"

#include <stdlib.h>

#include "format/support/text.h"

static int compare_accesses(const void *a, const void *b)
{
    const struct access *one = a, *other = b;
    if (one->depth != other->depth)
        return one->depth > other->depth ? 1 : -1;
    return one->rank != other->rank ? one->rank - other->rank
                                    : (one->issued > other->issued) - (one->issued < other->issued);
}

static int compare_sightings(const void *a, const void *b)
{
    const struct sighting *one = a, *other = b;
    return one->note != other->note ? (one->note > other->note) - (one->note < other->note)
                                    : one->value.class - other->value.class;
}

static void make_room_for_values(struct plan *plan, plan_ref note, size_t count)
{
    plan_ref values = plan_allocate(plan, count * sizeof(struct plan_value));
    ((struct plan_note *)plan_at(plan, note))->values = values;
}

/* Classes come in the order of their first intervals, so each note's values are sorted. */
static void add_value(const struct plan *plan, plan_ref note_ref, struct plan_value value)
{
    struct plan_note *note = plan_at(plan, note_ref);
    ((struct plan_value *)plan_at(plan, note->values))[note->value_count++] = value;
}

static void store_sightings(struct plan *plan, sighting_list *sightings, plan_ref space)
{
    if (sightings->count)
        qsort(sightings->items, sightings->count, sizeof(struct sighting), compare_sightings);
    for (size_t first = 0, end = 0; first < sightings->count; first = end) {
        plan_ref note = sightings->items[first].note;
        while (end < sightings->count && sightings->items[end].note == note)
            end++;
        make_room_for_values(plan, note, end - first);
        ((struct plan_note *)plan_at(plan, note))->space = space;
        for (size_t i = first; i < end; i++)
            add_value(plan, note, sightings->items[i].value);
    }
    free(sightings->items);
}

static void describe_intervals(struct plan_space *stored, const struct class *class, bool starts_filled)
{
    struct plan_interval *interval = &stored->intervals[class->first_interval];
    for (;; interval = &stored->intervals[interval->next]) {
        interval->element = (uint8_t) class->element;
        interval->is_scaled = !class->is_logical && element_table[class->element].bytes > 1 &&
                              element_table[class->element].arithmetic != ARITHMETIC_LOGICAL;
        interval->is_opaque = class->is_opaque;
        interval->starts_filled = starts_filled;
        if (!interval->next)
            return;
    }
}

static plan_ref store_space(struct plan *plan, const struct order *order, const struct space *space,
                            const struct partition *partition)
{
    size_t size = partition->intervals.count * sizeof(struct plan_interval);
    plan_ref ref = plan_allocate(plan, sizeof(struct plan_space) + size);
    *(struct plan_space *)plan_at(plan, ref) =
        (struct plan_space){space->seed, (int64_t)partition->intervals.count};
    if (size)
        memcpy(((struct plan_space *)plan_at(plan, ref))->intervals, partition->intervals.items, size);
    array_each (access, &space->accesses) {
        if (!access->note)
            continue;
        make_room_for_values(plan, access->note, partition->shapes.items[access->shape].count);
        struct plan_note *note = plan_at(plan, access->note);
        note->space = ref;
        note->stretch = access->stretch;
    }
    sighting_list sightings = {0};
    SCOPED struct plan_value *values = NEW_ARRAY(struct plan_value, space->accesses.count);
    array_each (class, &partition->classes) {
        describe_intervals(plan_at(plan, ref), class, rounds_solve(order, space, class, values, &sightings));
        for (size_t i = 0; i < class->accesses.count; i++)
            if (space->accesses.items[class->accesses.items[i]].note)
                add_value(plan, space->accesses.items[class->accesses.items[i]].note, values[i]);
    }
    store_sightings(plan, &sightings, ref);
    return ref;
}

plan_ref space_solve(struct planner *planner, const struct order *order, struct space *space)
{
    if (!space->accesses.count)
        return 0;
    qsort(space->accesses.items, space->accesses.count, sizeof(struct access), compare_accesses);
    struct partition partition = {0};
    bool is_solvable = !space->is_opaque && classes_find(&partition, &planner->plan, space);
    plan_ref ref = is_solvable ? store_space(&planner->plan, order, space, &partition) : 0;
    planner->summary->unchecked_spaces += !is_solvable;
    partition_release(&partition);
    return ref;
}
