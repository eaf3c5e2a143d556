/* Dividing a space into classes. Programs use the same few shapes over and over, so a sweep over the runs of
 * the distinct shapes is short, however many accesses there are. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "replayer/engine/arithmetic.h"
#include "replayer/plan/media/space.h"

enum { SPARE_WORK = SURVEY_EFFORT / 8, WORK_FOR_EACH_ACCESS = 16 };

struct figure {
    enum handle element; /* that it is reduced as, or H_NULL */
    bool is_opaque, is_logical;
    /* During the sweep. */
    int64_t open_runs, phase;
    size_t place; /* among the open ones */
};

struct boundary {
    int64_t address;
    uint32_t shape;
    int8_t step; /* 1 where a run begins, and -1 where it ends */
    uint8_t phase;
};

struct sweep {
    struct partition *partition;
    ARRAY(struct figure) shapes;
    ARRAY(struct boundary) boundaries;
    index_list open;
    struct map known_classes;
    uint64_t signature; /* of the open shapes */
    int64_t work_left;
};

static void add_runs(void *context, struct runs runs)
{
    struct sweep *sweep = context;
    uint32_t shape = (uint32_t)sweep->shapes.count - 1;
    int size = MAX(1, element_table[sweep->shapes.items[shape].element].bytes);
    sweep->work_left -= runs.count;
    for (int64_t i = 0; i < runs.count && sweep->work_left >= 0; i++, runs.address += runs.stride) {
        uint8_t phase = (uint8_t)((uint64_t)runs.address % (uint64_t)size);
        *array_push(&sweep->boundaries) = (struct boundary){runs.address, shape, 1, phase};
        *array_push(&sweep->boundaries) = (struct boundary){runs.address + runs.length, shape, -1, phase};
    }
}

static struct figure shape_of(const struct access *access, const struct datatype *type)
{
    int op = access->op;
    if (op == H_REPLACE || op == H_NO_OP || op == OP_FORGET)
        return (struct figure){H_NULL};
    enum arithmetic arithmetic = element_table[type->element].arithmetic;
    bool is_known = op == OP_SWAP_IF_EQUAL
                        ? arithmetic && arithmetic < ARITHMETIC_REAL
                        : arithmetic != ARITHMETIC_PAIR && arithmetic_is_defined(op, type->element);
    return (struct figure){is_known ? type->element : H_NULL, !is_known,
                           op == H_LAND || op == H_LOR || op == H_LXOR};
}

static void add_shape(struct sweep *sweep, const struct plan *plan, struct figure shape,
                      const struct plan_stretch *stretch)
{
    *array_push(&sweep->shapes) = shape;
    (void)array_push(&sweep->partition->shapes);
    /* In slices, so that a vast type map is soon given up. */
    const struct datatype *type = plan_type(plan, stretch->type);
    int64_t slice = type->dense && type->size == type->extent
                        ? INT64_MAX
                        : MAX(1, element_table[shape.element].bytes) << 24;
    for (int64_t left = stretch->bytes; left > 0 && sweep->work_left >= 0; left -= slice)
        plan_walk(plan, stretch, stretch->bytes - left, slice, add_runs, sweep);
}

/* The first shape is what is filled at the start. */
static void find_shapes(struct sweep *sweep, const struct plan *plan, struct space *space)
{
    struct map known = {0}, type_hashes = {0};
    add_shape(sweep, plan, (struct figure){H_NULL}, &(struct plan_stretch){0, 0, space->filled, H_BYTE});
    array_each (access, &space->accesses) {
        const struct plan_stretch *stretch = &access->stretch;
        const struct datatype *type = plan_type(plan, stretch->type);
        struct figure shape = shape_of(access, type);
        if (!map_get(&type_hashes, (uint64_t)stretch->type))
            map_put_index(&type_hashes, (uint64_t)stretch->type, datatype_hash(type) >> 2);
        uint64_t key = hash_words(stretch->address, stretch->skipped, stretch->bytes,
                                  map_get_index(&type_hashes, (uint64_t)stretch->type), shape.element,
                                  shape.is_opaque, shape.is_logical);
        if (!map_get(&known, key)) {
            map_put_index(&known, key, sweep->shapes.count);
            add_shape(sweep, plan, shape, stretch);
        }
        access->shape = (size_t)map_get_index(&known, key);
    }
    map_clear(&known, NULL);
    map_clear(&type_hashes, NULL);
}

static bool are_alike(enum handle one, enum handle other)
{
    const struct element *a = &element_table[one], *b = &element_table[other];
    return a->bytes == b->bytes &&
           (a->arithmetic == b->arithmetic ||
            (a->arithmetic <= ARITHMETIC_CHARACTER && b->arithmetic <= ARITHMETIC_CHARACTER));
}

static void add_class(struct sweep *sweep)
{
    struct partition *partition = sweep->partition;
    map_put_index(&sweep->known_classes, sweep->signature, partition->classes.count);
    struct class *class = array_push(&partition->classes);
    class->first_interval = class->last_interval = partition->intervals.count;
    array_each (index, &sweep->open) {
        const struct figure *shape = &sweep->shapes.items[*index];
        *array_push(&partition->shapes.items[*index]) = partition->classes.count - 1;
        class->starts_filled |= *index == 0;
        class->is_logical |= shape->is_logical;
        class->is_opaque |= shape->is_opaque ||
                            (shape->element && class->element &&
                             (!are_alike(shape->element, class->element) || shape->phase != class->phase));
        if (shape->element) {
            class->element = shape->element;
            class->phase = shape->phase;
        }
    }
    sweep->work_left -= (int64_t)sweep->open.count;
}

static void add_interval(struct sweep *sweep, int64_t low, int64_t high)
{
    struct partition *partition = sweep->partition;
    if (!map_get(&sweep->known_classes, sweep->signature))
        add_class(sweep);
    struct class *class = &partition->classes.items[map_get_index(&sweep->known_classes, sweep->signature)];
    int64_t size = MAX(1, element_table[class->element].bytes), index = (int64_t)partition->intervals.count;
    class->is_opaque |= (low - class->phase) % size || (high - low) % size;
    *array_push(&partition->intervals) = (struct plan_interval){low, high, (int32_t) class->first_interval};
    if (class->last_interval != (size_t)index)
        partition->intervals.items[class->last_interval].next = (int32_t)index;
    class->last_interval = (size_t)index;
}

static void cross(struct sweep *sweep, const struct boundary *boundary)
{
    struct figure *shape = &sweep->shapes.items[boundary->shape];
    shape->open_runs += boundary->step;
    if (boundary->step > 0 && shape->open_runs == 1) {
        shape->phase = boundary->phase;
        shape->place = sweep->open.count;
        *array_push(&sweep->open) = boundary->shape;
    } else if (!shape->open_runs) {
        size_t last = sweep->open.items[shape->place] = sweep->open.items[--sweep->open.count];
        sweep->shapes.items[last].place = shape->place;
    } else {
        return;
    }
    sweep->signature ^= hash_words(boundary->shape, shape->phase);
}

static int compare_boundaries(const void *a, const void *b)
{
    const struct boundary *one = a, *other = b;
    return one->address != other->address ? (one->address > other->address) - (one->address < other->address)
                                          : one->step - other->step;
}

bool classes_find(struct partition *partition, const struct plan *plan, struct space *space)
{
    struct sweep sweep = {partition,
                          .work_left = SPARE_WORK + WORK_FOR_EACH_ACCESS * (int64_t)space->accesses.count};
    find_shapes(&sweep, plan, space);
    if (sweep.boundaries.count && sweep.work_left >= 0)
        qsort(sweep.boundaries.items, sweep.boundaries.count, sizeof(struct boundary), compare_boundaries);
    for (size_t i = 0; i < sweep.boundaries.count && sweep.work_left >= 0; i++) {
        const struct boundary *boundary = &sweep.boundaries.items[i];
        cross(&sweep, boundary);
        if (sweep.open.count && boundary[1].address > boundary->address)
            add_interval(&sweep, boundary->address, boundary[1].address);
    }
    for (size_t i = 0; i < space->accesses.count && sweep.work_left >= 0; i++) {
        const index_list *classes = &partition->shapes.items[space->accesses.items[i].shape];
        array_each (class, classes)
            *array_push(&partition->classes.items[*class].accesses) = i;
        sweep.work_left -= (int64_t)classes->count;
    }
    free(sweep.shapes.items);
    free(sweep.boundaries.items);
    free(sweep.open.items);
    map_clear(&sweep.known_classes, NULL);
    return sweep.work_left >= 0;
}

void partition_release(struct partition *partition)
{
    array_each (class, &partition->classes)
        free(class->accesses.items);
    array_each (shape, &partition->shapes)
        free(shape->items);
    free(partition->intervals.items);
    free(partition->classes.items);
    free(partition->shapes.items);
}
