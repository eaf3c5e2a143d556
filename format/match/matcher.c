/* Following a rank's calls: the handles that they make, and the transfers that each call starts and finishes.
 */
#include "format/match/matcher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/error.h"

struct matcher *matcher_new(const struct trace *trace)
{
    struct matcher *matcher = NEW(struct matcher);
    matcher->trace = trace;
    matcher->ranks = NEW_ARRAY(struct rank_state, trace->ranks);
    /* A thread may have made all its calls before a cut, and be computing still. */
    for (int rank = 0; rank < trace->ranks; rank++)
        if (trace->processes[rank].threads > 1 && trace_number(trace, rank, PROPERTY_REBUILT))
            matcher->ranks[rank].threads_seen = UINT64_MAX >> (64 - MIN(trace->processes[rank].threads, 64));
    return matcher;
}

void matcher_observe(struct matcher *matcher, struct observer observer)
{
    *array_push(&matcher->observers) = observer;
}

int64_t matcher_tally(struct matcher *matcher, uint64_t key)
{
    int64_t before = map_get_index(&matcher->tallies, key) + 1;
    map_put_index(&matcher->tallies, key, (size_t)before);
    return before;
}

static bool joins_collective(const struct transfer *transfer)
{
    enum family family = transfer_family(transfer);
    return family == FAMILY_NEW_COMM_OF_GROUP ||
           ((family_is_collective(family) || transfer_has_form(transfer, FORM_TOGETHER)) &&
            transfer->comm > H_UNKNOWN);
}

void step_start(struct matcher *matcher, struct transfer *transfer, const struct call *call)
{
    transfer->started = true;
    *array_push(&matcher->step.started) = transfer;
    if (joins_collective(transfer))
        collectives_join(matcher, transfer, call);
    if (transfer->is_pattern) {
        transfer->pattern_key = transfer->collective ? transfer->collective->key : 0;
        return;
    }
    transfer_read_unreadable(transfer, call);
    overlap_begin(matcher, transfer);
}

void step_finish(struct matcher *matcher, struct transfer *transfer, const struct call *call)
{
    if (transfer->done) /* a one-sided transfer has two ways to complete */
        return;
    transfer->done = !transfer->freed;
    transfer->ended = call->left;
    transfer->end_number = call->number;
    *array_push(&matcher->step.finished) = transfer_retain(transfer);
}

int64_t matcher_spare_handle(const struct matcher *matcher, int rank, size_t in_use)
{
    enum { LEFT_TO_OTHER_THREADS = 4096 };
    bool others_go_on = matcher->ranks[rank].threaded && !matcher->ended;
    return H_FIRST_MADE + MAX((int64_t)in_use, others_go_on ? LEFT_TO_OTHER_THREADS : 0);
}

static struct transfer *take_message(struct rank_state *state, const struct call *call)
{
    size_t slot = (size_t)call->values[F_MESSAGE] - H_FIRST_MADE;
    struct transfer *transfer = slot < state->messages.count ? state->messages.items[slot] : NULL;
    if (transfer) {
        state->messages.items[slot] = NULL;
        transfer_read_buffers(transfer, state, call);
    }
    return transfer;
}

/* The vantage of a call that makes a communicator out of a group is that of the group. */
static struct transfer *new_transfer(struct matcher *matcher, const struct call *call,
                                     const struct vantage *vantage)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    if (call->function->family != FAMILY_NEW_COMM_OF_GROUP)
        return transfer_new(state, call, vantage);
    const struct rank_group *group = groups_get(state, call->values[F_GROUP]);
    int position = group ? group_position(group, call->rank) : -1;
    return transfer_new(state, call, &(struct vantage){MAX(0, position), position < 0 ? 1 : group->size});
}

static void begin_operation(struct matcher *matcher, struct call *call, const struct vantage *vantage)
{
    struct transfer *transfer = take_message(&matcher->ranks[call->rank], call);
    enum family family = call->function->family;
    unsigned forms = call->function->forms;
    if (!transfer)
        transfer = new_transfer(matcher, call, vantage);
    transfer->is_pattern = forms & FORM_PERSISTENT;
    if (forms & (FORM_NONBLOCKING | FORM_PERSISTENT))
        requests_add(matcher, call, transfer);
    if (matcher->step.holding)
        media_add_transfer(matcher, call, transfer);
    step_start(matcher, transfer, call);
    if (family == FAMILY_NEW_WINDOW || family == FAMILY_NEW_FILE)
        media_make(matcher, call, transfer);
    if (call_returned(call) && !(forms & (FORM_NONBLOCKING | FORM_SPLIT)) && !family_is_one_sided(family))
        step_finish(matcher, transfer, call);
}

static void begin_probe(struct matcher *matcher, struct call *call, const struct vantage *vantage)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    struct transfer *probe = transfer_new(state, call, vantage);
    int64_t found = transfer_peer_position(probe, call->values[F_FOUND_SOURCE]);
    if (call_returned(call) && probe->receives && found >= 0) {
        probe->resolved = true;
        probe->got_source = found;
        probe->got_tag = call->values[F_FOUND_TAG];
        probe->got_bytes = call->values[F_FOUND_BYTES];
    }
    step_start(matcher, probe, call);
    if (call_returned(call))
        step_finish(matcher, probe, call);
    if (call->function->family != FAMILY_MATCHED_PROBE || !probe->receives)
        return;
    /* A matched probe takes the message, and so stands in the channel for the receive to come. */
    if (call->values[F_NEWMESSAGE] < H_FIRST_MADE)
        call_set(call, F_NEWMESSAGE, matcher_spare_handle(matcher, call->rank, state->messages.count));
    struct transfer **slot = array_slot(&state->messages, call->values[F_NEWMESSAGE] - H_FIRST_MADE);
    transfer_release(*slot);
    *slot = transfer_copy(probe);
    (*slot)->probe = transfer_retain(probe);
    (*slot)->peeks = (*slot)->started = false;
}

static void apply_events(struct matcher *matcher, const struct call *call)
{
    array_each (event, &call->events) {
        const struct request *request = rank_request(&matcher->ranks[call->rank], event->request);
        bool is_own = family_operates(call->function->family) && matcher->step.started.count;
        struct transfer *transfer = is_own    ? matcher->step.started.items[0]
                                    : request ? request->active
                                              : NULL;
        if (transfer)
            transfer_read_event(transfer, event, call);
    }
}

/* MPI_Init and each session are started and ended on their own. */
static void follow_models(struct matcher *matcher, const struct call *call)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    bool starts = call->function->family == FAMILY_INIT,
         is_session = call->function->parameters[0] == (starts ? F_INFO : F_SESSION);
    int64_t session = call_either(call, F_SESSION, F_NEWSESSION);
    if (session >= H_FIRST_MADE)
        *array_slot(&state->sessions, session - H_FIRST_MADE) = starts;
    if (!is_session)
        state->has_world = starts;
    state->open_models += starts ? 1 : -1;
    if (!matcher->ended)
        state->finalizing = state->open_models <= 0;
    state->threaded |= matcher->trace->processes[call->rank].threads > 1 &&
                       (is_session || call->values[F_PROVIDED] == C_THREAD_MULTIPLE);
}

static void follow_new_handles(struct matcher *matcher, const struct call *call,
                               const struct membership *membership)
{
    struct rank_state *state = &matcher->ranks[call->rank];
    const int64_t *values = call->values;
    if (values[F_NEWTYPE] >= H_FIRST_MADE)
        type_table_put(
            &state->types, values[F_NEWTYPE],
            datatype_adopt_bounds(datatype_of_call(call, &state->types), values[F_LB], values[F_EXTENT]));
    if (values[F_NEWOP] >= H_FIRST_MADE)
        *array_slot(&state->op_commutes, values[F_NEWOP] - H_FIRST_MADE) = values[F_COMMUTE] != 0;
    if (values[F_NEWGROUP] >= H_FIRST_MADE)
        groups_follow(matcher, call);
    if (values[F_NEWCOMM] >= H_FIRST_MADE && values[F_NEWCOMM] != values[F_COMM])
        members_follow_new_comm(matcher, call, membership);
}

static void interpret(struct matcher *matcher, struct call *call, const struct membership *membership,
                      const struct vantage *vantage)
{
    enum family family = call->function->family;
    bool in_vain = call->function->forms & FORM_POLL && (call_was_idle(call) || !call_returned(call));
    if (family_operates(family) || family == FAMILY_NEW_COMM_OF_GROUP)
        begin_operation(matcher, call, vantage);
    else if ((family == FAMILY_PROBE || family == FAMILY_MATCHED_PROBE) && !in_vain)
        begin_probe(matcher, call, vantage);
    else if (family == FAMILY_START)
        requests_follow(matcher, call);
    else if (family == FAMILY_INIT || family == FAMILY_FINALIZE)
        follow_models(matcher, call);
    apply_events(matcher, call);
    follow_new_handles(matcher, call, membership);
    if (family != FAMILY_START)
        requests_follow(matcher, call);
    if (matcher->step.holding && !in_vain)
        media_follow(matcher, call);
}

/* Observers are told of a call while what it frees is still there. */
static void forget_freed(struct matcher *matcher, const struct call *call)
{
    if (!function_frees(call->function) || matcher->step.rejected)
        return;
    if (matcher->step.holding)
        holding_clear(matcher->step.holding);
    else if (call->values[F_COMM] >= H_FIRST_MADE && call_returned(call))
        membership_free(map_remove(&matcher->ranks[call->rank].memberships, (uint64_t)call->values[F_COMM]));
}

static void post(struct matcher *matcher, const struct call *call)
{
    const transfer_list *messages = &matcher->ranks[call->rank].messages;
    array_each (transfer, &matcher->step.started)
        if (!(*transfer)->is_pattern && !(*transfer)->held_back &&
            call->function->family != FAMILY_MATCHED_RECEIVE)
            channels_post(matcher, *transfer);
    size_t slot = (size_t)call->values[F_NEWMESSAGE] - H_FIRST_MADE;
    if (!matcher->step.started.count || slot >= messages->count || !messages->items[slot] ||
        messages->items[slot]->probe != matcher->step.started.items[0])
        return;
    if (matcher->ranks[call->rank].threaded && !matcher->ended)
        *array_push(&matcher->ranks[call->rank].probing) = transfer_retain(messages->items[slot]);
    else
        channels_post(matcher, messages->items[slot]);
}

/* Of threads in matched probes, the first to return took the first message, whichever began first. */
static void post_probed(struct matcher *matcher, transfer_list *probing, int64_t now)
{
    while (probing->count) {
        size_t first = 0;
        for (size_t i = 1; i < probing->count; i++)
            first = probing->items[i]->probe->issued < probing->items[first]->probe->issued ? i : first;
        struct transfer *receive = probing->items[first];
        if (receive->probe->issued > now)
            return;
        array_remove(probing, first);
        channels_post(matcher, receive);
        transfer_release(receive);
    }
}

static void settle(struct matcher *matcher, struct transfer *transfer)
{
    if (!transfer->is_pattern) {
        overlap_end(matcher, transfer);
        MATCHER_TELL(matcher, changed, transfer);
        channels_settle(matcher, transfer);
    }
    if (transfer->collective)
        collectives_settle(matcher, transfer);
}

static bool was_rejected(const struct call *call)
{
    if (!call->values[F_ERROR])
        return false;
    array_each (event, &call->events)
        if (event->kind == EVENT_RECEIVE || event->kind == EVENT_COLLECTIVE_END)
            return false;
    return true;
}

static bool refuse(const struct matcher *matcher, const struct call *call)
{
    return fail("%s is damaged: call %" PRId64 " of rank %d, %s, makes no sense", matcher->trace->folder,
                call->number, call->rank, call->function->name);
}

bool matcher_add(struct matcher *matcher, struct call *call)
{
    struct match_step *step = &matcher->step;
    int64_t comm = call->values[F_COMM];
    const struct membership *membership = comm ? matcher_membership(matcher, call->rank, comm) : NULL;
    step->holding = rank_holding(&matcher->ranks[call->rank], call);
    const struct vantage *vantage = step->holding ? &step->holding->vantage
                                    : membership  ? &membership->vantage
                                                  : NULL;
    step->uses_unknown = false;
    /* MPICH returns success once a handler of the application's has had the error. */
    enum error_class class = CLASS_NONE;
    step->is_invalid = membership && call_returned(call) && (!call->events.count || call->values[F_ERROR]) &&
                       !call_was_idle(call) && call_count_faults(call, vantage, &class);
    step->rejected = step->is_invalid || was_rejected(call) || call->values[F_SEVERED];
    if (!matcher->ended && !call_is_within_limits(matcher, call))
        return false;
    if (!call_is_well_formed(matcher, call, vantage))
        return refuse(matcher, call);
    post_probed(matcher, &matcher->ranks[call->rank].probing, call->entered);
    if (!step->rejected)
        interpret(matcher, call, membership, vantage);
    if (step->is_absurd)
        return refuse(matcher, call);
    MATCHER_TELL(matcher, call, call, step);
    if (!matcher->ended)
        last_wait_follow(matcher, call);
    post(matcher, call);
    array_each (transfer, &step->finished)
        settle(matcher, *transfer);
    forget_freed(matcher, call);
    transfer_list_clear(&step->started);
    transfer_list_clear(&step->finished);
    return true;
}

void matcher_end(struct matcher *matcher)
{
    for (int rank = 0; rank < matcher->trace->ranks; rank++) {
        post_probed(matcher, &matcher->ranks[rank].probing, INT64_MAX);
        last_wait_conclude(matcher, rank);
        if (matcher->ranks[rank].unfinished.function)
            overlap_note_fault(matcher, rank, trace_number(matcher->trace, rank, PROPERTY_FAULT_ADDRESS));
    }
    matcher->ended = true;
    channels_end(matcher);
    collectives_end(matcher);
    for (int rank = 0; rank < matcher->trace->ranks; rank++) {
        array_each (entry, &matcher->ranks[rank].in_flight)
            in_flight_each (transfer, entry)
                MATCHER_TELL(matcher, changed, transfer);
        array_each (request, &matcher->ranks[rank].requests)
            if (request->active)
                MATCHER_TELL(matcher, changed, request->active);
    }
}

static bool take_call(void *matcher, struct call *call)
{
    return matcher_add(matcher, call);
}

bool matcher_read(struct matcher *matcher, struct trace *trace)
{
    if (!trace_read_calls(trace, take_call, matcher))
        return false;
    matcher_end(matcher);
    return true;
}

static void free_list(transfer_list *list)
{
    transfer_list_clear(list);
    free(list->items);
}

static void free_rank(struct rank_state *state)
{
    array_each (request, &state->requests)
        request_forget(request);
    array_each (group, &state->groups)
        free(group->members);
    overlap_release(state);
    type_table_release(&state->types);
    map_clear(&state->memberships, membership_free);
    for (size_t kind = 0; kind < LENGTH_OF(state->holdings); kind++) {
        array_each (holding, &state->holdings[kind])
            holding_clear(holding);
        free(state->holdings[kind].items);
    }
    free(state->sessions.items);
    free_list(&state->messages);
    free_list(&state->held);
    free_list(&state->probing);
    free_list(&state->wait.transfers);
    call_release(&state->wait.call);
    free(state->wait.requests.items);
    free(state->requests.items);
    free(state->groups.items);
    free(state->op_commutes.items);
}

void matcher_free(struct matcher *matcher)
{
    channels_free(matcher);
    collectives_free(matcher);
    map_clear(&matcher->sharings, NULL);
    map_clear(&matcher->tallies, NULL);
    for (int rank = 0; rank < matcher->trace->ranks; rank++)
        free_rank(&matcher->ranks[rank]);
    free_list(&matcher->step.started);
    free_list(&matcher->step.finished);
    free(matcher->observers.items);
    free(matcher->ranks);
    free(matcher);
}
