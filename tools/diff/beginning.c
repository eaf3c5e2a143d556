/* Begins an action for each call that another run must make too. Waits, polls, probes and the making of local
 * objects are left out: how often and in what order they come is up to timing. */
#include <stdlib.h>

#include "format/describe.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "tools/arrivals.h"
#include "tools/diff/run.h"

static struct action *new_action(const struct run *run, enum action_kind kind, struct call_place place)
{
    struct action *action = NEW(struct action);
    action->run = run->index;
    action->kind = kind;
    action->place = action->taker = place;
    action->taken_at = place.number;
    action->peer = -1;
    return action;
}

static enum handle first_scalar(const struct buffer *buffer)
{
    int64_t within;
    for (int i = 0; i < buffer->count; i++)
        if (block_bytes(buffer_block(buffer, i)))
            return datatype_scalar_at(buffer_block(buffer, i).type, 0, &within);
    return H_NULL;
}

static struct action *open_action(struct run *run, enum action_kind kind, struct transfer *transfer,
                                  const struct scope *scope)
{
    const struct exchange *exchange = &transfer->exchange;
    struct action *action = new_action(run, kind, transfer->place);
    action->comm = transfer->comm;
    action->op = MIN(transfer->op, H_FIRST_MADE);
    action->bytes_in = buffer_bytes(&exchange->send);
    action->bytes_out = kind == ACTION_MESSAGE ? 0 : buffer_bytes(&exchange->receive);
    action->scalar =
        first_scalar(action->bytes_out && !action->bytes_in ? &exchange->receive : &exchange->send);
    action->follows_race = run->ranks[transfer->place.rank].has_raced;
    action->key = hash_words(kind, transfer->place.rank, (int64_t)scope->name);
    action->giving = run->payloads ? transfer_retain(transfer) : NULL;
    action_free(map_remove(&run->open, (uintptr_t)transfer));
    map_put(&run->open, (uintptr_t)transfer, action);
    return action;
}

static void begin_message(struct run *run, struct transfer *send)
{
    struct action *action = open_action(run, ACTION_MESSAGE, send, scope_of_transfer(run, send));
    action->peer = matcher_world_rank(run->matcher, send, send->dest);
    action->tag = send->send_tag;
    action->input = send->sent_hash;
    action->key = hash_words((int64_t)action->key, action->peer, action->tag, (int64_t)send->lane);
}

/* Whether the standard says who gets into the new communicator, and in what order. */
static bool has_fixed_members(const struct call *call)
{
    enum function_id id = call->function->id;
    return call->function->forms & FORM_DUPLICATE || id == FN_Comm_split || id == FN_Comm_create;
}

static void begin_collective(struct run *run, struct transfer *member, const struct call *call)
{
    struct scope *scope = scope_of_transfer(run, member);
    struct action *action = open_action(run, ACTION_COLLECTIVE, member, scope);
    enum family family = transfer_family(member);
    action->members = scope->members;
    action->causes = scope->making;
    if (family_has_root(family) && member->root >= 0)
        action->peer = matcher_world_rank(run->matcher, member, member->root);
    if (family_makes_comm(family) || family == FAMILY_NEW_WINDOW || family == FAMILY_NEW_FILE ||
        family == FAMILY_AGREE)
        action->details = scopes_hash_fields(run, call, false);
    /* Only its own members take turns in making a communicator out of a group. */
    int64_t turn =
        family == FAMILY_NEW_COMM_OF_GROUP
            ? matcher_tally(run->matcher, hash_words((int64_t)action->key, (int64_t)action->details))
            : scope->collectives++;
    action->key = hash_words((int64_t)action->key, turn,
                             family == FAMILY_NEW_COMM_OF_GROUP ? (int64_t)action->details : 0);
    scopes_add_made(run, member, action);
    if (has_fixed_members(call) && call_returned(call))
        action->output = member->newcomm >= H_FIRST_MADE
                             ? (int64_t)scope_of_comm(run, call->rank, member->newcomm)->members
                             : 1;
}

/* What it gets depends on which rank came first. */
static bool access_races(const struct transfer *access)
{
    return transfer_family(access) == FAMILY_FETCH ||
           (transfer_has_form(access, FORM_SHARED) && !transfer_has_form(access, FORM_TOGETHER));
}

static void begin_access(struct run *run, struct transfer *access, const struct call *call)
{
    bool is_file = access->medium->is_file;
    run->ranks[call->rank].has_raced |= access_races(access);
    /* These two are how a rank polls a window. */
    if (call->function->id == FN_Compare_and_swap || access->op == H_NO_OP ||
        (!is_file && access->target < 0))
        return;
    struct action *action = open_action(run, ACTION_ACCESS, access, scope_of_transfer(run, access));
    if (!is_file)
        action->peer = matcher_world_rank(run->matcher, access, access->target);
    /* A dynamic window's displacements are addresses. */
    action->offset = access->medium->is_dynamic || transfer_has_form(access, FORM_SHARED) ? -1
                     : is_file ? call_either(call, F_FILE_OFFSET, F_POINTER)
                               : call->values[F_TARGET_DISP];
    action->input = call->values[F_WRITTEN_HASH];
    action->key = hash_words((int64_t)action->key, call->function->family, action->peer, action->offset);
    if (!access->exchange.receive.count)
        run->take(run->context, map_remove(&run->open, (uintptr_t)access));
}

static bool has_one_right_answer(const struct call *call)
{
    switch (call->function->id) {
    case FN_Cart_map:
    case FN_Graph_map:
    case FN_Comm_compare:
    case FN_Comm_set_name:
    case FN_Pack_size:
    case FN_Pack_size_c:
    case FN_Dist_graph_neighbors:
    case FN_Dist_graph_neighbors_count:
        return false;
    default:
        return call->function->family == FAMILY_QUERY && call_returned(call) &&
               (call->values[F_COMM] || call->values[F_GROUP]);
    }
}

static char *call_as_text(const struct call *call)
{
    char *text = NULL;
    size_t size;
    FILE *stream = text_open_stream(&text, &size);
    describe_call(stream, call);
    fclose(stream);
    SCOPED char *whole = text;
    return text_copy(whole + strlen(call->function->name));
}

/* A rank may ask any number of times, so only its first answer to each question counts. */
static void pass_query(struct run *run, const struct call *call)
{
    int64_t comm = call->values[F_COMM];
    uint64_t key = hash_words(ACTION_QUERY, call->rank, call->function->id,
                              comm ? (int64_t)scope_of_comm(run, call->rank, comm)->making : 0,
                              (int64_t)scopes_hash_fields(run, call, false));
    if (map_get(&run->asked, key))
        return;
    map_put_index(&run->asked, key, 0);
    struct action *action = new_action(run, ACTION_QUERY, call_place_of(call));
    action->key = action->causes = key;
    action->output = (int64_t)scopes_hash_fields(run, call, true);
    action->text = call_as_text(call);
    run->take(run->context, action);
}

/* Libraries differ in which class they give an error, but not in whether there is one. */
static void pass_refusal(struct run *run, const struct call *call)
{
    struct action *action = new_action(run, ACTION_REFUSAL, call_place_of(call));
    action->key = hash_words(ACTION_REFUSAL, call->rank, call->function->id);
    action->text = call_as_text(call);
    run->take(run->context, action);
}

static void follow_races(struct run *run, const struct call *call, const struct match_step *step)
{
    struct run_rank *rank = &run->ranks[call->rank];
    const struct rank_state *state = &run->matcher->ranks[call->rank];
    enum family family = call->function->family;
    run->has_threads |= state->threaded || call->thread;
    /* A poll chooses too, where the rank goes round several. */
    bool chooses =
        family == FAMILY_WAIT_ANY || family == FAMILY_WAIT_SOME || call->function->forms & FORM_POLL;
    rank->has_raced |= state->threaded || call->thread;
    array_each (slot, &step->finished) {
        const struct transfer *transfer = *slot;
        if (!transfer->receives || transfer->cancelled || !(chooses || transfer->source == C_ANY_SOURCE))
            continue;
        rank->has_raced = true;
        rank->outcomes = hash_words((int64_t)rank->outcomes, transfer->got_source, transfer->receive_tag);
    }
}

static void follow_packing(struct run *run, const struct call *call)
{
    if (call->function->id != FN_Pack_size && call->function->id != FN_Pack_size_c)
        return;
    const struct datatype *type =
        type_table_get(&run->matcher->ranks[call->rank].types, call->values[F_DATATYPE]);
    run->packs_loosely |= type && call->values[F_BYTES] > (__int128)call->values[F_COUNT] * type->size;
}

void actions_follow_call(void *context, struct call *call, const struct match_step *step)
{
    struct run *run = context;
    if (run->has_ended)
        return;
    if (call->values[F_ORIGIN]) {
        run->is_replay = true;
        run->sites.sites.count = 0;
    }
    follow_races(run, call, step);
    follow_packing(run, call);
    run->has_dynamic_window |= call->function->id == FN_Win_create_dynamic;
    if (step->is_invalid || call->values[F_ERROR])
        pass_refusal(run, call);
    else if (has_one_right_answer(call) && !step->uses_unknown)
        pass_query(run, call);
    array_each (slot, &step->started) {
        struct transfer *transfer = *slot;
        run->ranks[call->rank].transfers += !transfer->peeks;
        if (transfer->sends && !transfer->signal && !transfer->is_pattern)
            begin_message(run, transfer);
        else if (family_accesses(transfer_family(transfer)) && transfer->medium && !transfer->invalid)
            begin_access(run, transfer, call);
        else if (transfer->collective)
            begin_collective(run, transfer, call);
    }
    array_each (transfer, &step->finished)
        if ((*transfer)->cancelled)
            action_free(map_remove(&run->open, (uintptr_t)*transfer));
    arrivals_take_reads(call, step, actions_end_read, run);
    scopes_forget_freed(run, call, step);
}
