/* The ranks of a process share its handles. What one frees is freed once its transfers have been made. */
#include <stdlib.h>

#include "replayer/reshape/fold.h"

static struct object **object_slot(struct fold *fold, int rank, enum kind kind, int64_t handle)
{
    return array_slot(&fold->ranks[rank].objects[kind == KIND_OP], handle - H_FIRST_MADE);
}

static struct object *object_new(struct fold *fold, int process, enum kind kind)
{
    struct folded_process *own = &fold->processes[process];
    int which = kind == KIND_OP;
    struct object *object = NEW(struct object);
    *object = (struct object){process, kind,
                              own->free_handles[which].count
                                  ? own->free_handles[which].items[--own->free_handles[which].count]
                                  : H_FIRST_MADE + own->handles_made[which]++,
                              1};
    map_put(&fold->objects, (uint64_t)object, object);
    return object;
}

static void object_release(struct fold *fold, struct object *object)
{
    if (!object || --object->holders)
        return;
    bool is_op = object->kind == KIND_OP;
    struct call *call = fold_begin(fold, is_op ? FN_Op_free : FN_Type_free);
    call_set(call, is_op ? F_OP : F_DATATYPE, object->handle);
    fold_emit(fold, call, object->process, 0);
    *array_push(&fold->processes[object->process].free_handles[is_op]) = object->handle;
    free(map_remove(&fold->objects, (uint64_t)object));
}

/* Gives a call its process's handles. They are added to `held` unless that is NULL. */
static void translate(struct fold *fold, struct call *call, object_list *held)
{
    for (const uint8_t *id = call->function->parameters; *id; id++) {
        enum kind kind = field_table[*id].kind;
        struct list handles = call_items(call, *id);
        for (int64_t i = 0;
             (kind == KIND_TYPE || kind == KIND_OP) && !field_is_result(*id) && i < handles.length; i++) {
            if (handles.items[i] < H_FIRST_MADE)
                continue;
            struct object *object = *object_slot(fold, call->rank, kind, handles.items[i]);
            handles.items[i] = object ? object->handle : H_UNKNOWN;
            if (object && held) {
                object->holders++;
                *array_push(held) = object;
            }
        }
    }
}

static bool is_local_work(const struct call *call)
{
    enum family family = call->function->family;
    return family == FAMILY_NEW_TYPE || family == FAMILY_NEW_OP || family == FAMILY_PACK ||
           family == FAMILY_UNPACK || family == FAMILY_REDUCE_LOCAL || call->function->id == FN_Type_commit;
}

void fold_follow_objects(struct fold *fold, const struct call *original)
{
    enum function_id id = original->function->id;
    int rank = original->rank, process = fold->reshaping->process_of[rank];
    if ((id == FN_Type_free || id == FN_Op_free) && !original->values[F_STILL_HELD] &&
        call_either(original, F_DATATYPE, F_OP) >= H_FIRST_MADE) {
        struct object **slot = object_slot(fold, rank, id == FN_Op_free ? KIND_OP : KIND_TYPE,
                                           call_either(original, F_DATATYPE, F_OP));
        object_release(fold, *slot);
        *slot = NULL;
    }
    if (!is_local_work(original))
        return;
    struct call *call = &fold->spare;
    call_copy(call, original);
    translate(fold, call, NULL);
    call_set(call, F_ORIGIN, call_place_of(original).origin);
    call_set(call, F_COMM, call->values[F_COMM] ? H_COMM_WORLD : H_NULL);
    call_unset(call, F_UNFINISHED);
    enum field_id made = call->values[F_NEWOP] ? F_NEWOP : F_NEWTYPE;
    struct object *before = NULL;
    if (call->values[made] >= H_FIRST_MADE) {
        struct object **slot = object_slot(fold, rank, field_table[made].kind, call->values[made]);
        before = *slot;
        *slot = object_new(fold, process, field_table[made].kind);
        call_set(call, made, (*slot)->handle);
    }
    fold_emit(fold, call, process, original->entered);
    object_release(fold, before);
}

static const struct rank_group *members_of(const struct fold *fold, const struct image *image)
{
    return trace_comm(&fold->reshaping->trace, image->handle);
}

static void refuse_unknown_comm(struct fold *fold, const struct call *call)
{
    reshaping_refuse(fold->reshaping, "%s uses a communicator whose making is not recorded",
                     call->function->name);
}

/* The ranks of a process may be in several of the communicators that one call made, so each has a split to
 * itself. */
static void make_comm(struct fold *fold, int64_t comm, const struct call *maker)
{
    struct reshaping *reshaping = fold->reshaping;
    const struct image *parent =
        image_find(reshaping, maker->values[F_COMM] ? maker->values[F_COMM] : H_COMM_WORLD);
    struct image *image = image_add(reshaping, comm, false);
    image->holders = image->seating->old_size;
    if (!parent) {
        refuse_unknown_comm(fold, maker);
        return;
    }
    if (image_is_within_process(image))
        return;
    if (image_is_within_process(parent)) {
        reshaping_refuse(reshaping, "%s makes a communicator that is larger than its parent",
                         maker->function->name);
        return;
    }
    const struct rank_group *members = members_of(fold, image), *makers = members_of(fold, parent);
    bool is_duplicate = parent->seating == image->seating;
    for (int i = 0; i < makers->size; i++) {
        int position = group_position(members, makers->members[i]);
        struct call *call = fold_begin(fold, is_duplicate ? FN_Comm_dup : FN_Comm_split);
        call_set(call, F_SITE, call_place_of(maker).site);
        call_set(call, F_ORIGIN, call_place_of(maker).origin);
        call_set(call, F_COMM, parent->handle);
        call_set(call, F_COLOR, position < 0 ? C_UNDEFINED : 0);
        call_set(call, F_KEY, is_duplicate ? 0 : MAX(0, position));
        call_set(call, F_NEWCOMM, position < 0 ? H_NULL : image->handle);
        fold_emit(fold, call, makers->members[i], maker->entered);
    }
}

static void comm_release(struct fold *fold, struct image *image)
{
    if (!image || --image->holders || image->handle < H_FIRST_MADE || image_is_within_process(image))
        return;
    const struct rank_group *members = members_of(fold, image);
    for (int i = 0; i < members->size; i++) {
        call_set(fold_begin(fold, FN_Comm_free), F_COMM, image->handle);
        fold_emit(fold, &fold->call, members->members[i], 0);
    }
}

void fold_follow_comms(struct fold *fold, const struct call *call)
{
    int64_t made = call->values[F_NEWCOMM];
    if (made >= H_FIRST_MADE && !image_find(fold->reshaping, made)) {
        make_comm(fold, made, call);
        fold->reshaping->plain_topologies +=
            !(call->function->forms & FORM_DUPLICATE) &&
            matcher_membership(fold->matcher, call->rank, made)->vantage.topology;
    }
    if (function_frees(call->function) && call_returned(call))
        comm_release(fold, image_find(fold->reshaping, call->values[F_COMM]));
}

struct operation *operation_new(struct fold *fold, const struct call *original,
                                const struct transfer *transfer)
{
    struct operation *operation = NEW(struct operation);
    struct call *call = transfer->collective ? operation->call = NEW(struct call) : &fold->spare;
    call_copy(call, original);
    translate(fold, call, &operation->objects);
    operation->types[0] = call_either(call, F_DATATYPE, F_SENDTYPE);
    operation->types[1] = call_either(call, F_DATATYPE, F_RECVTYPE);
    operation->comm = image_find(fold->reshaping, transfer->comm);
    operation->uses = 1;
    if (operation->comm)
        operation->comm->holders++;
    else if (transfer->comm)
        refuse_unknown_comm(fold, original);
    map_put(&fold->operations, (uint64_t)operation, operation);
    return operation;
}

static void operation_free(void *value)
{
    struct operation *operation = value;
    if (operation->call)
        call_release(operation->call);
    free(operation->call);
    free(operation->objects.items);
    free(operation);
}

void operation_release(struct fold *fold, struct operation *operation)
{
    if (!operation || --operation->uses)
        return;
    array_each (object, &operation->objects)
        object_release(fold, *object);
    comm_release(fold, operation->comm);
    operation_free(map_remove(&fold->operations, (uint64_t)operation));
}

void fold_free_objects(struct fold *fold)
{
    map_clear(&fold->operations, operation_free);
    map_clear(&fold->objects, free);
    for (int rank = 0; rank < fold->reshaping->source->ranks; rank++) {
        free(fold->ranks[rank].objects[0].items);
        free(fold->ranks[rank].objects[1].items);
        free(fold->ranks[rank].patterns.items);
    }
    for (int process = 0; process < fold->reshaping->trace.ranks; process++) {
        free(fold->processes[process].free_handles[0].items);
        free(fold->processes[process].free_handles[1].items);
    }
}
