/* A prologue starts MPI and makes the communicators. Then come the calls that still matter, in the order that
 * they had, which cannot deadlock since it did not then; among them the stand-ins for messages across the
 * cut. A barrier stands for whatever else ordered the ranks. */
#include "format/cut/prologue.h"

#include <stdlib.h>

#include "format/support/error.h"

/* Far from where programs, heaps and the buffers of reshaped and completed traces lie. */
#define FIRST_STAND_IN_ADDRESS INT64_C(0x200000000000)
#define LARGEST_STAND_IN (INT64_C(1) << 38)

struct call *prologue_begin(struct rebuilding *rebuilding, enum function_id id)
{
    call_reset(&rebuilding->call, &function_table[id]);
    return &rebuilding->call;
}

void prologue_add(struct rebuilding *rebuilding, int rank, struct call *call)
{
    call_set(call, F_REBUILT, 1);
    call_unset(call, F_TURN);
    record_list_add(&rebuilding->ranks[rank].records, RECORD_ENTER, call);
    rebuilding->ranks[rank].calls++;
    rebuilding->calls_of[call->function->id]++;
}

void prologue_add_call(struct rebuilding *rebuilding, int rank, enum function_id id, enum field_id field,
                       int64_t value)
{
    call_set(prologue_begin(rebuilding, id), field, value);
    prologue_add(rebuilding, rank, &rebuilding->call);
}

struct writing {
    struct rebuilding *rebuilding;
    struct map holders; /* of each persistent collective: how many */
    int lock_holders;
    bool has_exclusive_lock, has_lagging_rank;

    int rank;
    size_t stand_ins_added;
    bool has_late_receive;
    int64_t next_address;
};

static bool is_lock(const struct call *call)
{
    return call->function->id == FN_Win_lock || call->function->id == FN_Win_lock_all;
}

static bool frees_comm(const struct call *call)
{
    return function_frees(call->function) && call->values[F_COMM];
}

static uint64_t key_of(struct held_call held)
{
    return collective_key(held.series, held.call->values[F_TURN] - 1);
}

static void take_note(void *context, struct held_call held)
{
    struct writing *writing = context;
    struct prologue *own = &writing->rebuilding->ranks[writing->rank];
    const struct call *call = held.call;
    const int64_t *values = call->values;
    if (values[F_NEWCOMM]) {
        remaking_note(writing->rebuilding, writing->rank, call);
        map_put(&own->held_comms, (uint64_t)values[F_NEWCOMM], own);
    } else if (frees_comm(call)) {
        map_remove(&own->held_comms, (uint64_t)values[F_COMM]);
    } else if (call->function->family == FAMILY_INIT) {
        own->has_world |= !values[F_NEWSESSION];
    } else if (held.series && call->function->forms & FORM_PERSISTENT) {
        map_put_index(&writing->holders, key_of(held),
                      (size_t)(map_get_index(&writing->holders, key_of(held)) + 1));
    }
    if (values[F_NEWSESSION] && !own->session)
        own->session = values[F_NEWSESSION];
    if (call->function->family == FAMILY_FINALIZE && values[F_SESSION] == own->session)
        own->session = H_NULL;
    own->spare_request = MAX(own->spare_request, MIN(values[F_NEWREQUEST], INT32_MAX) + 1);
    own->holds_lock |= is_lock(call);
    writing->has_exclusive_lock |= values[F_LOCK_TYPE] == C_LOCK_EXCLUSIVE;
}

/* The objects that it names are not there yet. */
static void take_start(void *context, struct held_call held)
{
    struct writing *writing = context;
    if (held.call->function->family != FAMILY_INIT)
        return;
    call_unset(held.call, F_INFO);
    if (held.call->values[F_ERRHANDLER] >= H_FIRST_MADE)
        call_set(held.call, F_ERRHANDLER, H_ERRORS_RETURN);
    prologue_add(writing->rebuilding, writing->rank, held.call);
}

/* Its request is freed at once, so that no later call need know of it. */
static void add_stand_in(struct writing *writing, const struct stand_in *stand_in)
{
    struct rebuilding *rebuilding = writing->rebuilding;
    int64_t request = MAX(H_FIRST_MADE, rebuilding->ranks[writing->rank].spare_request),
            bytes = MAX(0, MIN(stand_in->bytes, LARGEST_STAND_IN));
    if (stand_in->comm >= H_FIRST_MADE && !map_get(&rebuilding->comms, (uint64_t)stand_in->comm))
        return;
    struct call *call =
        prologue_begin(rebuilding, bytes > INT32_MAX ? (stand_in->sends ? FN_Isend_c : FN_Irecv_c)
                                                     : (stand_in->sends ? FN_Isend : FN_Irecv));
    call_set(call, F_BUF, writing->next_address);
    writing->next_address = FIRST_STAND_IN_ADDRESS +
                            ((writing->next_address + bytes + 255) & -128) % (FIRST_STAND_IN_ADDRESS / 2);
    call_set(call, F_COUNT, bytes);
    call_set(call, F_DATATYPE, H_BYTE);
    call_set(call, stand_in->sends ? F_DEST : F_SOURCE, stand_in->peer);
    call_set(call, F_TAG, stand_in->tag);
    call_set(call, F_COMM, stand_in->comm);
    call_set(call, F_NEWREQUEST, request);
    *array_push(&call->events) =
        stand_in->sends
            ? (struct event){EVENT_SEND, {{request, stand_in->comm, stand_in->peer, stand_in->tag, bytes}}}
            : (struct event){EVENT_RECEIVE_POSTED, {{request}}};
    prologue_add(rebuilding, writing->rank, call);
    call_set(prologue_begin(rebuilding, FN_Request_free), F_REQUEST, request);
    if (stand_in->sends)
        call_add_event(call, EVENT_SEND_DONE, request);
    prologue_add(rebuilding, writing->rank, call);
}

static void add_stand_ins_before(struct writing *writing, int64_t order)
{
    const struct rank_choice *own = &writing->rebuilding->choice->ranks[writing->rank];
    while (writing->stand_ins_added < own->stand_ins.count &&
           own->stand_ins.items[writing->stand_ins_added].order < order)
        add_stand_in(writing, &own->stand_ins.items[writing->stand_ins_added++]);
}

/* One that some member has freed has had its last start. */
static bool is_held_by_all(const struct writing *writing, struct held_call held)
{
    const struct rank_group *group = trace_comm(writing->rebuilding->trace, held.call->values[F_COMM]);
    int64_t holders = map_get_index(&writing->holders, key_of(held)) + 1;
    for (int i = 0; group && holders < group->size && i < group->size; i++)
        holders += writing->rebuilding->choice->ranks[group->members[i]].lags;
    return !group || holders >= group->size;
}

/* Each may have been inside its own critical section at its cut, and would then keep the other from the
 * barrier. */
static bool locks_must_wait(const struct writing *writing)
{
    return writing->has_exclusive_lock && writing->lock_holders > 1;
}

/* The order of several threads' calls can deadlock in one. So a matched probe then waits for the rank's
 * sends, and so do its receive and the freeing of that one's datatype. */
static bool comes_after_sends(struct writing *writing, const struct function *function)
{
    if (writing->rebuilding->trace->processes[writing->rank].threads == 1)
        return false;
    writing->has_late_receive |= function->family == FAMILY_MATCHED_RECEIVE;
    return function->family == FAMILY_MATCHED_PROBE || function->family == FAMILY_MATCHED_RECEIVE ||
           (function->id == FN_Type_free && writing->has_late_receive);
}

static void take_late_receive(void *context, struct held_call held)
{
    struct writing *writing = context;
    if (comes_after_sends(writing, held.call->function))
        prologue_add(writing->rebuilding, writing->rank, held.call);
}

static void take_kept(void *context, struct held_call held)
{
    struct writing *writing = context;
    struct call *call = held.call;
    const struct function *function = call->function;
    if (function->id == FN_HELD || function->family == FAMILY_INIT || call->values[F_NEWCOMM] ||
        frees_comm(call) || (is_lock(call) && locks_must_wait(writing)) ||
        comes_after_sends(writing, function))
        return;
    add_stand_ins_before(writing, held.order);
    bool is_persistent = function->forms & FORM_PERSISTENT;
    /* A collective that another member is done with cannot be made again. */
    if (held.series && (is_persistent ? !is_held_by_all(writing, held)
                                      : map_get(&writing->rebuilding->choice->spent, key_of(held)) != NULL)) {
        if (function->family == FAMILY_START)
            return;
        call_make_null_request(call, call->values[F_NEWREQUEST], is_persistent);
    }
    if (is_lock(call))
        call_set(call, F_ASSERT, 0);
    prologue_add(writing->rebuilding, writing->rank, call);
}

static void take_late_lock(void *context, struct held_call held)
{
    struct writing *writing = context;
    if (is_lock(held.call)) {
        call_set(held.call, F_ASSERT, 0);
        prologue_add(writing->rebuilding, writing->rank, held.call);
    }
}

static int compare_stand_ins(const void *a, const void *b)
{
    const struct stand_in *one = a, *other = b;
    if (one->order != other->order)
        return one->order > other->order ? 1 : -1;
    return (one->partner_order > other->partner_order) - (one->partner_order < other->partner_order);
}

static void write_prologue(struct writing *writing, int rank)
{
    struct rebuilding *rebuilding = writing->rebuilding;
    struct carryover *carryover = rebuilding->ranks[rank].carryover;
    const struct rank_choice *choice = &rebuilding->choice->ranks[rank];
    writing->rank = rank;
    writing->stand_ins_added = 0;
    writing->has_late_receive = false;
    writing->next_address = FIRST_STAND_IN_ADDRESS;
    if (choice->stand_ins.count)
        qsort(choice->stand_ins.items, choice->stand_ins.count, sizeof(struct stand_in), compare_stand_ins);
    carryover_list(carryover, take_start, writing);
    remaking_make(rebuilding, rank);
    carryover_list(carryover, take_kept, writing);
    add_stand_ins_before(writing, INT64_MAX);
    writing->has_late_receive = false;
    carryover_list(carryover, take_late_receive, writing);
    /* Others may be waiting in their prologues for a call that such a rank is yet to make. */
    if (!writing->has_lagging_rank)
        prologue_add_call(rebuilding, rank, FN_Barrier, F_COMM, rebuilding->base);
    if (locks_must_wait(writing))
        carryover_list(carryover, take_late_lock, writing);
    remaking_free_unheld(rebuilding, rank);
}

bool prologues_write(struct rebuilding *rebuilding)
{
    struct writing writing = {rebuilding};
    int ranks = rebuilding->trace->ranks;
    bool all_have_sessions = true;
    rebuilding->uses_world = true;
    for (writing.rank = 0; writing.rank < ranks; writing.rank++) {
        const struct prologue *own = &rebuilding->ranks[writing.rank];
        if (!own->carryover)
            continue;
        carryover_list(own->carryover, take_note, &writing);
        writing.lock_holders += own->holds_lock;
        writing.has_lagging_rank |= rebuilding->choice->ranks[writing.rank].lags;
        rebuilding->uses_world &= own->has_world;
        all_have_sessions &= own->session != H_NULL;
    }
    bool can_start = rebuilding->uses_world || all_have_sessions;
    if (can_start)
        remaking_plan(rebuilding);
    for (int rank = 0; can_start && rank < ranks; rank++)
        if (rebuilding->ranks[rank].carryover)
            write_prologue(&writing, rank);
    map_clear(&writing.holders, NULL);
    return can_start || fail("cannot take the end of this trace: at the cut, not all ranks have MPI running "
                             "in the same way");
}
