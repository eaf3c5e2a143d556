#include "replayer/reshape/recast.h"

#include <stdlib.h>

#include "format/support/hash.h"
#include "format/support/text.h"

/* A rooted collective whose root is left out has no traffic among the rest. */
static bool recast_collective(struct recasting *recasting)
{
    struct reshaping *reshaping = recasting->reshaping;
    struct call *call = &recasting->call;
    const struct image *comm = recasting->comm;
    if (call->function->forms & FORM_NEIGHBOURS && comm->is_plain)
        reshaping_refuse(reshaping, "%s needs the topology of a communicator that has lost members",
                         call->function->name);
    if (comm->is_whole)
        return true;
    bool has_root = family_has_root(call->function->family);
    int64_t root = has_root ? image_rank(reshaping, comm, 0, call->values[F_ROOT]) : 0;
    reshaping->dropped_collectives += root == ABSENT;
    if (root == ABSENT || !recasting->step->started.count)
        return false;
    const struct transfer *member = recasting->step->started.items[0];
    bool is_demoted = has_root && recasting->copy && member->root == member->position;
    call_set(call, F_ROOT, root);
    collective_reseat(reshaping, call, member, comm->seating->origins, comm->seating->size);
    if (is_demoted)
        collective_demote(call, member);
    else if (comm->seating->size > comm->seating->old_size)
        collective_make_room(reshaping, call, member, &recasting->actor->rooms);
    return true;
}

static bool is_about_groups_alone(const struct call *call)
{
    enum family family = call->function->family;
    return call_either(call, F_GROUP, F_NEWGROUP) && !family_makes_comm(family) && family != FAMILY_EPOCH;
}

static bool holds_any_lock(const struct recasting *recasting)
{
    const struct holding *window = recasting->step->holding;
    map_each (lock, &window->locks)
        if (image_rank(recasting->reshaping, recasting->comm, recasting->copy, (int64_t)lock->key) != ABSENT)
            return true;
    return window->has_all_locks || !window->locks.count;
}

static bool recast_by_family(struct recasting *recasting)
{
    struct call *call = &recasting->call;
    const struct image *comm = recasting->comm;
    enum family family = call->function->family;
    enum function_id id = call->function->id;
    if (is_about_groups_alone(call))
        return false;
    if (family_waits(family) || family == FAMILY_START || call->values[F_REQUEST])
        return recast_request_use(recasting);
    if (family_makes_comm(family)) {
        recast_new_comm(recasting);
        return true;
    }
    if (!comm)
        return family != FAMILY_MATCHED_RECEIVE || recast_envelope(recasting);
    if (family_is_collective(family))
        return recast_collective(recasting);
    if (family == FAMILY_QUERY && call->values[F_COMM] && (comm->is_plain || !comm->is_whole))
        return id == FN_Comm_rank || id == FN_Comm_size;
    if ((id == FN_Win_flush_all || id == FN_Win_flush_local_all) && !holds_any_lock(recasting))
        return false;
    /* The promise may have rested on messages through ranks that are left out. */
    if (family == FAMILY_EPOCH)
        call_set(call, F_ASSERT, call->values[F_ASSERT] & ~MODE_NOCHECK);
    return recast_envelope(recasting);
}

static void recast_comm_handles(struct recasting *recasting)
{
    static const enum field_id fields[] = {F_COMM, F_OTHER_COMM, F_NEWCOMM};
    struct call *call = &recasting->call;
    for (size_t i = 0; i < LENGTH_OF(fields); i++) {
        const struct image *image = image_find(recasting->reshaping, call->values[fields[i]]);
        if (call->values[fields[i]] >= H_FIRST_MADE)
            call_set(call, fields[i], image ? image_handle(image, recasting->copy) : H_UNKNOWN);
    }
}

static void recast(struct recasting *recasting, int process)
{
    struct call *call = &recasting->call;
    call_copy(call, recasting->original);
    call->rank = process;
    recasting->actor = &recasting->actors[process];
    const struct reshaping *reshaping = recasting->reshaping;
    recasting->fate = reshaping->judge ? reshaping->judge(reshaping->judge_context, process,
                                                          recasting->actor->calls_judged++)
                                       : (struct call_fate){true};
    bool is_kept = recasting->fate.is_kept && recast_by_family(recasting);
    if (is_kept) {
        recast_counts(recasting);
        recast_events(recasting);
    }
    recast_note_handles(recasting, is_kept);
    if (!is_kept)
        return;
    if (call->function->family == FAMILY_FINALIZE)
        for (int thread = 0; thread < (int)recasting->actor->held_groups.count; thread++)
            recast_free_groups(recasting, thread);
    recast_groups(recasting);
    recast_comm_handles(recasting);
    reshaping_emit(recasting->reshaping, call);
}

/* A file that ranks which are left out make or delete by themselves would be in another state than the rest
 * expect. */
static void follow_file(struct recasting *recasting, const struct call *call)
{
    enum { USED = 1, CHANGED_BY_OTHERS = 2 };
    struct reshaping *reshaping = recasting->reshaping;
    const struct image *comm = recasting->comm;
    bool is_kept = reshaping->process_of[call->rank] >= 0 || (comm && comm->seating && comm->seating->size);
    bool changes = call->function->id == FN_File_delete || call->values[F_AMODE] & MODE_DELETE_ON_CLOSE ||
                   (call->values[F_AMODE] & MODE_CREATE && !call->values[F_EXISTED]);
    uint64_t key = hash_text(call_text(call, F_NAME));
    int64_t users = MAX(0, map_get_index(&recasting->file_users, key));
    /* What happened before its first use is in how that finds it. */
    if (is_kept && users == (USED | CHANGED_BY_OTHERS))
        reshaping_refuse(reshaping, "%s uses a file that other ranks make or delete", call->function->name);
    users |= is_kept ? USED : changes && users ? CHANGED_BY_OTHERS : 0;
    map_put_index(&recasting->file_users, key, (size_t)users);
}

static int64_t comm_of(const struct call *call, const struct match_step *step)
{
    if (call->values[F_COMM] || call->function->family == FAMILY_START)
        return call->values[F_COMM];
    return step->holding         ? step->holding->medium->comm
           : step->started.count ? step->started.items[0]->comm
                                 : 0;
}

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct recasting *recasting = context;
    struct reshaping *reshaping = recasting->reshaping;
    if (reshaping_refuses(reshaping, call))
        return;
    recasting->original = call;
    recasting->step = step;
    recasting->comm = image_find(reshaping, comm_of(call, step));
    if (call->function->family == FAMILY_NEW_FILE || call->function->id == FN_File_delete)
        follow_file(recasting, call);
    for (recasting->copy = 0; recasting->copy < reshaping->copies; recasting->copy++) {
        int process = reshaping_process(reshaping, call->rank, recasting->copy);
        if (process >= 0)
            recast(recasting, process);
    }
}

bool recast_calls(struct reshaping *reshaping)
{
    SCOPED struct recasting *recasting = NEW(struct recasting);
    recasting->reshaping = reshaping;
    recasting->matcher = matcher_new(reshaping->source);
    recasting->actors = NEW_ARRAY(struct actor, reshaping->trace.ranks);
    matcher_observe(recasting->matcher, (struct observer){recasting, on_call});
    bool read = reshaping_read_source(reshaping, recasting->matcher);
    matcher_free(recasting->matcher);
    for (struct actor *actor = recasting->actors; actor < recasting->actors + reshaping->trace.ranks;
         actor++) {
        free(actor->requests.items);
        free(actor->lost_messages.items);
        free(actor->held_groups.items);
        map_clear(&actor->rooms, free);
    }
    free(recasting->actors);
    map_clear(&recasting->file_users, NULL);
    call_release(&recasting->call);
    call_release(&recasting->spare);
    return read;
}
