/* When the standard says that a one-sided transfer may begin, and when it is complete. In an active epoch
 * that is by the target's calls, and under a lock by the origin's. Locks are taken to come in any order. */
#include <stdlib.h>

#include "format/support/hash.h"
#include "replayer/plan/media/media.h"

enum mode { UNDER_LOCK, AFTER_FENCE, AFTER_START };

struct entry {
    struct access access;
    plan_ref transfer;
    int origin, target;
    enum mode mode;
    int64_t epoch; /* the origin's fences so far, or its starts to this target */
    bool is_plain;
};

struct exposure {
    moment begun;
    int64_t ended;
};

struct attachment {
    struct span span;
    int64_t attached, detached; /* ticks */
};

struct part {
    int rank; /* in MPI_COMM_WORLD */
    bool is_known, is_allocated;
    int64_t size, unit, made;
    plan_ref making; /* the note of that call */
    ARRAY(struct exposure) fences, posts;
    ARRAY(struct attachment) attachments;
    range_list granules; /* that were ever attached */
    access_list inspections;
    index_list unflushed, aimed_at; /* entries: its own, and those of all origins */
};

struct window_log {
    int size;
    int64_t number;
    bool is_dynamic;
    struct part *parts;
    ARRAY(struct entry) entries;
    struct map counts;         /* of starts and of posts, between two ranks */
    struct map posts;          /* origin, target and count -> the target's post */
    struct map shared_queries; /* note -> the part that it asks about */
};

static struct window_log *log_of(struct planner *planner, struct medium *medium)
{
    if (!medium->notes) {
        struct window_log *window = medium->notes = NEW(struct window_log);
        *window = (struct window_log){medium->size, (int64_t)planner->media->windows.count,
                                      medium->is_dynamic, NEW_ARRAY(struct part, medium->size)};
        *array_push(&planner->media->windows) = window;
    }
    return medium->notes;
}

static int64_t count_between(struct window_log *window, int64_t origin, int64_t target, enum signal signal,
                             int step)
{
    uint64_t key = hash_words(origin, target, signal);
    int64_t count = MAX(0, map_get_index(&window->counts, key)) + step;
    map_put_index(&window->counts, key, (size_t)count);
    return count;
}

static int op_of(const struct call *call)
{
    enum family family = call->function->family;
    if (family == FAMILY_PUT || family == FAMILY_GET)
        return family == FAMILY_PUT ? H_REPLACE : H_NO_OP;
    if (function_id(call->function) == FN_Compare_and_swap)
        return OP_SWAP_IF_EQUAL;
    return handle_is_predefined(call->values[F_OP], KIND_OP) ? (int)call->values[F_OP] : OP_FORGET;
}

static void add_entry(struct planner *planner, const struct call *call, const struct match_step *step,
                      plan_ref note)
{
    const struct transfer *transfer = step->started.items[0];
    const struct holding *holding = step->holding;
    struct window_log *window = holding->medium->notes;
    struct order *order = planner->media->order;
    enum family family = call->function->family;
    int64_t issued = order_tick(order, call->entered), bytes = block_bytes(transfer->remote);
    int64_t sent = buffer_bytes(&transfer->exchange.send), room = buffer_bytes(&transfer->exchange.receive);
    struct entry entry = {
        .access = {note,
                   {transfer->remote.address, 0, transfer->exchange.send.count ? MIN(bytes, sent) : bytes,
                    planner_store_type(planner, transfer->remote.type)},
                   op_of(call),
                   family == FAMILY_GET || family == FAMILY_FETCH,
                   family >= FAMILY_ACCUMULATE,
                   .rank = call->rank,
                   .start = order_mark(order, call->rank, issued),
                   .issued = issued,
                   .settled = NEVER,
                   .finisher = call->rank,
                   .finished = NEVER},
        (plan_ref)transfer->mark,
        transfer->position,
        (int)transfer->target,
        .is_plain = media_has_plain_buffers(transfer) &&
                    (!transfer->exchange.receive.count || room >= bytes) && sent <= bytes};
    struct part *own = &window->parts[entry.origin];
    if (holding->has_all_locks || map_get(&holding->locks, (uint64_t)entry.target)) {
        *array_push(&own->unflushed) = window->entries.count;
    } else {
        entry.mode = holding->is_accessing ? AFTER_START : AFTER_FENCE;
        entry.epoch = holding->is_accessing
                          ? count_between(window, entry.origin, entry.target, SIGNAL_COMPLETE, 0)
                          : (int64_t)own->fences.count;
    }
    map_put_index(&planner->media->pending, transfer->mark, window->entries.count);
    *array_push(&window->parts[entry.target].aimed_at) = window->entries.count;
    *array_push(&window->entries) = entry;
}

void windows_settle(const struct medium *medium, size_t entry, int64_t tick)
{
    struct access *access = &((struct window_log *)medium->notes)->entries.items[entry].access;
    if (access->op == H_NO_OP)
        access->settled = tick;
}

static void flush(const struct order *order, struct window_log *window, struct part *own,
                  const struct call *call, const struct match_step *step)
{
    size_t kept = 0;
    int64_t earliest_pending = NEVER; /* from another thread, and missed by this call */
    array_each (pending, &step->holding->pending)
        if (call_covers_target(call, (*pending)->target))
            earliest_pending = MIN(earliest_pending, order_tick(order, (*pending)->began));
    array_each (index, &own->unflushed) {
        struct entry *entry = &window->entries.items[*index];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): what is unflushed is among the entries */
        if (call_covers_target(call, entry->target) && entry->access.issued < earliest_pending)
            entry->access.finished = order_tick(order, call->left);
        else
            own->unflushed.items[kept++] = *index;
    }
    own->unflushed.count = kept;
}

static void add_inspection(struct order *order, struct part *own, plan_ref note, int64_t tick)
{
    *array_push(&own->inspections) = (struct access){note,
                                                     .op = H_NO_OP,
                                                     .rank = own->rank,
                                                     .handle = -1,
                                                     .start = order_mark(order, own->rank, tick),
                                                     .issued = tick,
                                                     .settled = tick,
                                                     .finisher = own->rank,
                                                     .finished = tick};
}

static void follow_epoch(struct planner *planner, const struct call *call, const struct match_step *step,
                         plan_ref note)
{
    const struct holding *holding = step->holding;
    struct window_log *window = holding->medium->notes;
    struct order *order = planner->media->order;
    int own_rank = holding->vantage.rank;
    struct part *own = &window->parts[own_rank];
    enum function_id id = function_id(call->function);
    int64_t entered = order_tick(order, call->entered), left = order_tick(order, call->left);
    bool ends_exposure = id == FN_Win_wait || (id == FN_Win_test && call->values[F_FLAG]);
    if (id == FN_Win_fence) {
        *array_push(&own->fences) = (struct exposure){order_mark(order, call->rank, left), left};
    } else if (id == FN_Win_post) {
        array_each (signal, &holding->completes) {
            int64_t origin = (*signal)->source;
            map_put_index(
                &window->posts,
                hash_words(origin, own_rank, count_between(window, origin, own_rank, SIGNAL_POST, 1)),
                own->posts.count);
        }
        *array_push(&own->posts) = (struct exposure){order_mark(order, call->rank, entered), NEVER};
    } else if (id == FN_Win_start) {
        array_each (signal, &holding->posts)
            count_between(window, own_rank, (*signal)->source, SIGNAL_COMPLETE, 1);
    } else if (ends_exposure && own->posts.count) {
        own->posts.items[own->posts.count - 1].ended = left;
    } else if (call->function->forms & FORM_COMPLETES && !(call->function->forms & FORM_AT_ORIGIN) &&
               call_returned(call)) {
        flush(order, window, own, call, step);
    }
    /* After these, the standard lets a rank load from its own part. */
    if (id == FN_Win_fence || id == FN_Win_sync || id == FN_Win_lock_all || ends_exposure ||
        (id == FN_Win_lock && call->values[F_TARGET] == own_rank))
        add_inspection(order, own, note, left + 1);
    if (id == FN_Win_free) {
        add_inspection(order, own, note, entered - 1);
        note_at(planner, note)->inspects_first = true;
    }
}

static void follow_attachment(const struct order *order, struct part *own, const struct call *call)
{
    int64_t base = call->values[F_BASE], size = call->values[F_WIN_SIZE];
    if (function_id(call->function) == FN_Win_attach && base >= 0 && datatype_within_limits(base) &&
        size >= 0 && datatype_within_limits(size))
        *array_push(&own->attachments) =
            (struct attachment){{base, base + size}, order_tick(order, call->left), NEVER};
    for (size_t i = own->attachments.count; function_id(call->function) == FN_Win_detach && i-- > 0;) {
        if (own->attachments.items[i].span.low == base && own->attachments.items[i].detached == NEVER) {
            own->attachments.items[i].detached = order_tick(order, call->entered);
            return;
        }
    }
}

void windows_follow_call(struct planner *planner, const struct call *call, const struct match_step *step,
                         plan_ref note)
{
    struct window_log *window = log_of(planner, step->holding->medium);
    struct part *own = &window->parts[step->holding->vantage.rank];
    enum family family = call->function->family;
    note_at(planner, note)->number = window->number;
    note_at(planner, note)->is_dynamic = window->is_dynamic;
    if (family == FAMILY_NEW_WINDOW) {
        own->rank = call->rank;
        own->is_known = true;
        own->is_allocated = function_position(call->function, F_ADDRESS) >= 0;
        own->size = call->values[F_WIN_SIZE];
        own->unit = window->is_dynamic ? 1 : call->values[F_DISP_UNIT];
        own->made = order_tick(planner->media->order, call->left);
        own->making = note;
    } else if (family_is_one_sided(family)) {
        if (step->started.items[0]->remote.type)
            add_entry(planner, call, step, note);
    } else if (family == FAMILY_EPOCH || family == FAMILY_AGREE) {
        follow_epoch(planner, call, step, note);
    } else if (function_position(call->function, F_FOUND_SIZE) >= 0) {
        if (call->values[F_TARGET] >= 0 && call->values[F_TARGET] < window->size)
            map_put_index(&window->shared_queries, (uint64_t)note, (size_t)call->values[F_TARGET]);
    } else if (window->is_dynamic) {
        follow_attachment(planner->media->order, own, call);
    }
}

static void place_in_time(const struct order *order, const struct window_log *window, struct entry *entry)
{
    const struct part *target = &window->parts[entry->target];
    struct access *access = &entry->access;
    int64_t post = map_get_index(&window->posts, hash_words(entry->origin, entry->target, entry->epoch));
    if (entry->mode == AFTER_START && post >= 0) {
        access->exposure = target->posts.items[post].begun;
        access->finished = target->posts.items[post].ended;
    } else if (entry->mode == AFTER_FENCE && entry->epoch > 0 &&
               entry->epoch <= (int64_t)target->fences.count) {
        access->exposure = target->fences.items[entry->epoch - 1].begun;
        access->finished =
            entry->epoch < (int64_t)target->fences.count ? target->fences.items[entry->epoch].ended : NEVER;
    }
    if (access->exposure)
        access->finisher = target->rank;
    access->depth = order_depth(order, access->exposure ? access->exposure : access->start);
}

enum attendance { NEVER_ATTACHED, MAYBE_ATTACHED, ATTACHED };

/* A program may learn of attached memory through the window itself, which a replay cannot follow. */
static enum attendance attendance_of(const struct order *order, const struct part *target,
                                     const struct access *access, int64_t address, size_t *hint)
{
    enum attendance attendance = NEVER_ATTACHED;
    for (size_t n = 0; n < target->attachments.count; n++, ++*hint) {
        const struct attachment *attachment = &target->attachments.items[*hint % target->attachments.count];
        if (address < attachment->span.low || address >= attachment->span.high)
            continue;
        attendance = MAYBE_ATTACHED;
        if (!order_has_seen(order, access->start, target->rank, attachment->attached) &&
            !order_has_seen(order, access->exposure, target->rank, attachment->attached))
            continue;
        if (attachment->detached == NEVER ||
            !(order_has_seen(order, access->start, target->rank, attachment->detached) ||
              order_has_seen(order, access->exposure, target->rank, attachment->detached)))
            return ATTACHED;
    }
    return attendance;
}

struct reach {
    const range_list *granules;
    int64_t runs_left;
};

static bool is_mapped(const range_list *granules, int64_t address, int64_t length)
{
    size_t at = ranges_find(granules, address >> GRANULE_BITS);
    return at < granules->count && granules->items[at].first <= address >> GRANULE_BITS &&
           granules->items[at].last >= (address + length - 1) >> GRANULE_BITS;
}

static void follow_runs(void *context, struct runs runs)
{
    struct reach *reach = context;
    struct runs whole = runs_as_one(runs);
    if (is_mapped(reach->granules, whole.address, whole.length))
        return;
    reach->runs_left -= MIN(runs.count, SURVEY_EFFORT);
    for (int64_t i = 0; i < runs.count && reach->runs_left > 0; i++, runs.address += runs.stride)
        reach->runs_left *= is_mapped(reach->granules, runs.address, runs.length);
}

/* The engine fills what accesses touch, and has memory only for what is attached. */
static bool stays_in_attached(const struct part *target, struct block block)
{
    struct span span = block_span(block);
    struct reach reach = {&target->granules, SURVEY_EFFORT};
    return span_is_empty(span) || is_mapped(&target->granules, span.low, span.high - span.low) ||
           (block_survey(block, 0, INT64_MAX, &(int64_t){SURVEY_EFFORT}, follow_runs, &reach) &&
            reach.runs_left > 0);
}

/* Returns whether the entry is made at all. */
static bool place_in_space(struct planner *planner, const struct window_log *window, struct entry *entry,
                           struct space *space, size_t *hint)
{
    const struct part *target = &window->parts[entry->target];
    struct plan_stretch *stretch = &entry->access.stretch;
    const struct datatype *type = plan_type(&planner->plan, stretch->type);
    struct block block = {0, stretch->bytes ? (stretch->bytes - 1) / type->size + 1 : 0, type};
    bool is_inside = !__builtin_mul_overflow(stretch->address, target->unit, &block.address) &&
                     block_is_within_limits(block);
    struct span span = is_inside ? block_span(block) : (struct span){0};
    stretch->address = block.address;
    note_at(planner, entry->access.note)->lowest = span.low;
    enum attendance attendance =
        window->is_dynamic && stretch->bytes
            ? attendance_of(planner->media->order, target, &entry->access, span.low, hint)
            : ATTACHED;
    if (attendance == MAYBE_ATTACHED) {
        struct plan_transfer *transfer = plan_at(&planner->plan, entry->transfer);
        transfer->flags |= PLAN_DROPPED;
        planner->summary->calls.skipped[transfer->function]++;
        return false;
    }
    space->is_opaque |= !is_inside || attendance == NEVER_ATTACHED || span.low < 0 ||
                        (window->is_dynamic ? !stays_in_attached(target, block) : span.high > target->size);
    return true;
}

static void store_attachments(struct planner *planner, struct part *part)
{
    range_list *granules = &part->granules;
    array_each (attachment, &part->attachments)
        ranges_add_range(granules, (struct range){attachment->span.low >> GRANULE_BITS,
                                                  attachment->span.high >> GRANULE_BITS});
    plan_ref items = plan_store(&planner->plan, granules->items, granules->count * sizeof(struct range));
    note_at(planner, part->making)->attached = (struct plan_ranges){items, (int64_t)granules->count};
}

static void conclude_part(struct planner *planner, struct window_log *window, struct part *part)
{
    struct space space = {
        hash_words(window->number, part->rank), .owner = part->rank, .own_inspections = &part->inspections,
        .filled = window->is_dynamic ? DATATYPE_MAX_BYTES : MAX(0, MIN(part->size, DATATYPE_MAX_BYTES)),
        .fill_tick = part->is_allocated ? part->made + 1 : 0};
    size_t hint = 0;
    store_attachments(planner, part);
    array_each (index, &part->aimed_at) {
        struct entry *entry = &window->entries.items[*index];
        struct access *access = &entry->access;
        place_in_time(planner->media->order, window, entry);
        if (!place_in_space(planner, window, entry, &space, &hint))
            continue;
        access->keeps_order &= planner->media->orders_accumulates;
        if (!entry->is_plain || !media_is_checked(planner, entry->transfer)) {
            access->op = access->op == H_NO_OP ? H_NO_OP : OP_FORGET;
            access->reads = false;
        }
        *array_push(&space.accesses) = *access;
    }
    plan_ref solved = space_solve(planner, planner->media->order, &space);
    note_at(planner, part->making)->space = solved;
    free(space.accesses.items);
}

void windows_conclude(struct planner *planner, struct window_log *window)
{
    for (struct part *part = window->parts; part < window->parts + window->size; part++)
        if (part->is_known)
            conclude_part(planner, window, part);
    map_each (query, &window->shared_queries) {
        const struct part *part = &window->parts[map_get_index(&window->shared_queries, query->key)];
        note_at(planner, (plan_ref)query->key)->expected = part->is_allocated ? part->size : -1;
    }
}

void windows_free(struct window_log *window)
{
    for (struct part *part = window->parts; part < window->parts + window->size; part++) {
        free(part->fences.items);
        free(part->posts.items);
        free(part->attachments.items);
        free(part->granules.items);
        free(part->inspections.items);
        free(part->unflushed.items);
        free(part->aimed_at.items);
    }
    map_clear(&window->counts, NULL);
    map_clear(&window->posts, NULL);
    map_clear(&window->shared_queries, NULL);
    free(window->entries.items);
    free(window->parts);
    free(window);
}
