/* The communicators of a reshaped trace. Each has the processes of its recorded members, in their order, one
 * copy after another. They are defined as they are first met. */
#include <stdlib.h>

#include "format/archive/schema.h"
#include "replayer/reshape/parts.h"

static struct seating *seat(struct reshaping *reshaping, const struct rank_group *old)
{
    size_t most = (size_t)old->size * (size_t)reshaping->copies;
    struct seating *seating = NEW(struct seating);
    *seating = (struct seating){(uint32_t)reshaping->trace.groups.count, 0, old->size,
                                NEW_ARRAY(int, old->size), NEW_ARRAY(int, most)};
    int *members = NEW_ARRAY(int, most);
    struct map seated = {0};
    for (int copy = 0; copy < reshaping->copies; copy++) {
        for (int i = 0; i < old->size; i++) {
            int process = reshaping_process(reshaping, old->members[i], copy);
            if (process >= 0 && !map_get(&seated, (uint64_t)process)) {
                map_put_index(&seated, (uint64_t)process, (size_t)seating->size);
                seating->origins[seating->size] = i;
                members[seating->size++] = process;
            }
            seating->positions[i] = process < 0 ? -1 : (int)map_get_index(&seated, (uint64_t)process);
        }
    }
    map_clear(&seated, NULL);
    *array_push(&reshaping->trace.groups) =
        (struct rank_group){members, seating->size, seating->size == old->size ? old->first_side : 0};
    return seating;
}

static const struct seating *seating_of(struct reshaping *reshaping, const struct rank_group *old)
{
    uint64_t index = (uint64_t)(old - reshaping->source->groups.items);
    if (!map_get(&reshaping->seatings, index))
        map_put(&reshaping->seatings, index, seat(reshaping, old));
    return map_get(&reshaping->seatings, index);
}

static void define_private(struct reshaping *reshaping, int rank)
{
    struct trace *trace = &reshaping->trace;
    for (int copy = 0; copy < reshaping->copies; copy++) {
        int process = reshaping_process(reshaping, rank, copy);
        *array_push(&trace->comm_groups) = (uint32_t)trace->groups.count;
        *array_push(&trace->groups) =
            (struct rank_group){memory_copy(&process, sizeof process), process >= 0};
    }
}

struct image *image_add(struct reshaping *reshaping, int64_t comm, bool is_private)
{
    const struct rank_group *old = trace_comm(reshaping->source, comm);
    struct image *image = NEW(struct image);
    image->handle = schema_comm_handle((OTF2_CommRef)reshaping->trace.comm_groups.count);
    if (!old) {
        *array_push(&reshaping->trace.comm_groups) = 0; /* MPI_COMM_SELF has a number, and no group */
    } else if (is_private) {
        define_private(reshaping, old->members[0]);
    } else {
        image->seating = seating_of(reshaping, old);
        *array_push(&reshaping->trace.comm_groups) = image->seating->group;
    }
    image->is_whole = !old || is_private || (reshaping->copies == 1 && image->seating->size == old->size);
    map_put(&reshaping->images, (uint64_t)comm, image);
    return image;
}

struct image *image_find(const struct reshaping *reshaping, int64_t comm)
{
    return map_get(&reshaping->images, (uint64_t)comm);
}

int64_t image_handle(const struct image *image, int copy)
{
    return image->handle + (image->seating || image->handle == H_COMM_SELF ? 0 : copy);
}

int64_t image_rank(const struct reshaping *reshaping, const struct image *image, int copy, int64_t rank)
{
    const struct seating *seating = image->seating;
    if (image->is_whole || rank < 0)
        return rank;
    if (rank >= seating->old_size)
        return MIN(MIN(rank, INT32_MAX) - seating->old_size + seating->size, INT32_MAX);
    if (copy + 1 < reshaping->copies)
        return (int64_t)copy * seating->old_size + rank;
    return seating->positions[rank] < 0 ? ABSENT : seating->positions[rank];
}

static void free_seating(void *value)
{
    struct seating *seating = value;
    free(seating->positions);
    free(seating->origins);
    free(seating);
}

void images_free(struct reshaping *reshaping)
{
    array_each (group, &reshaping->trace.groups)
        free(group->members);
    free(reshaping->trace.groups.items);
    free(reshaping->trace.comm_groups.items);
    map_clear(&reshaping->seatings, free_seating);
    map_clear(&reshaping->images, free);
}
