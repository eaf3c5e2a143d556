/* Which calls are replayed, and in what form. */
#include "replayer/plan/planner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/calls/codec.h"
#include "format/support/text.h"

enum { FIRST_ROOM = 2048, LARGEST_ROOM = 256 * 1024, MOST_DIMENSIONS = 1 << 16 };

/* Each rank's steps fill stretches of the plan, chained by jumps. */
static struct plan_step *room_for_step(struct planner *planner, int rank, size_t size)
{
    struct rank_plan *own = &planner->ranks[rank];
    size += sizeof(struct plan_step) + sizeof(plan_ref); /* for the jump or the end after it */
    if (own->next_step + (plan_ref)size > own->room_end) {
        own->room_size = MIN(MAX(FIRST_ROOM, 2 * own->room_size), LARGEST_ROOM);
        plan_ref room = plan_allocate(&planner->plan, MAX(size, own->room_size));
        if (own->next_step)
            *(struct plan_step *)plan_at(&planner->plan, own->next_step) =
                (struct plan_step){room, .kind = STEP_JUMP};
        else
            plan_header(&planner->plan)->rank[rank].first_step = room;
        own->next_step = room;
        own->room_end = room + (plan_ref)MAX(size, own->room_size);
    }
    return plan_at(&planner->plan, own->next_step);
}

static void note_needs(struct plan_header *header, const struct call *call)
{
    header->uses_function[function_id(call->function)] = true;
    for (size_t i = 0; i < call->present_count; i++) {
        enum field_id id = call->present[i];
        if (field_table[id].kind != KIND_TYPE || field_is_result(id))
            continue;
        struct list types =
            field_is_list(id) ? call_list(call, id) : (struct list){(int64_t *)&call->values[id], 1};
        for (int64_t j = 0; j < types.length; j++)
            if (handle_is_predefined(types.items[j], KIND_TYPE))
                header->uses_predefined[types.items[j]] = true;
    }
}

static void write_step(struct planner *planner, const struct call *call, const transfer_list *started,
                       bool checked)
{
    array_each (transfer, started)
        planner_add_transfer(planner, *transfer);
    struct call_part part = {0, call->events.count};
    size_t head = sizeof(struct plan_step) + started->count * sizeof(plan_ref);
    struct plan_step *step = room_for_step(planner, call->rank, head + codec_room_needed(call, part));
    bool spins = call->function->forms & FORM_POLL &&
                 (planner->spins || (call_returned(call) && !call_was_idle(call)));
    uint8_t *end = codec_put_call((uint8_t *)step + head, call, part);
    *step = (struct plan_step){call_place_of(call).origin,    (uint32_t)(end - (uint8_t *)step + 7) & ~7U,
                               (uint32_t)started->count,      (uint16_t)function_id(call->function),
                               spins ? STEP_SPIN : STEP_CALL, checked};
    for (size_t i = 0; i < started->count; i++)
        step->transfers[i] = (plan_ref)started->items[i]->mark;
    planner->ranks[call->rank].next_step += step->size;
    /* Encoding may scribble past its end. */
    *(struct plan_step *)((char *)step + step->size) = (struct plan_step){.kind = STEP_END};
    note_needs(plan_header(&planner->plan), call);
}

/* Few libraries still have MPI_LB and MPI_UB. The engine gives every new type its recorded bounds anyway. */
static void drop_bound_markers(struct call *call)
{
    struct list types = call_list(call, F_TYPES), lengths = call_list(call, F_BLOCKLENGTHS);
    for (int64_t i = 0; i < MIN(types.length, lengths.length); i++) {
        if (types.items[i] == H_LB || types.items[i] == H_UB) {
            types.items[i] = H_BYTE;
            lengths.items[i] = 0;
        }
    }
}

static void adapt(const struct planner *planner, struct call *call, const struct match_step *step)
{
    enum function_id id = function_id(call->function);
    /* A matched probe that succeeded early would take a message away. */
    if (id == FN_Improbe && !step->started.count)
        call->function = &function_table[FN_Iprobe];
    /* The others may have been cut off before theirs. */
    if (id == FN_Comm_disconnect && planner->is_cut)
        call->function = &function_table[FN_Comm_free];
    /* The application's handler is not here, and in the recording it let the program go on. */
    if (call->values[F_ERRHANDLER] == H_UNKNOWN)
        call_set(call, F_ERRHANDLER, H_ERRORS_RETURN);
    call_set(call, F_MAXDIMS, MIN(call->values[F_MAXDIMS], MOST_DIMENSIONS));
    drop_bound_markers(call);
}

static bool is_of_no_concern(const struct call *call, const struct match_step *step)
{
    enum family family = call->function->family;
    if (family == FAMILY_LOCAL || family == FAMILY_SIZED_TYPE || call->values[F_STILL_HELD])
        return true;
    /* Work on a handle that the trace does not define matters only if it is then used to communicate. */
    bool is_bookkeeping = family == FAMILY_QUERY || family == FAMILY_FREE || family == FAMILY_SETUP ||
                          family == FAMILY_NEW_TYPE;
    return (is_bookkeeping && step->uses_unknown && call_returned(call)) ||
           (family == FAMILY_QUERY && step->rejected);
}

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct planner *planner = context;
    enum family family = call->function->family;
    if (family == FAMILY_FINDING || family == FAMILY_ABORT) /* an application's own ending is not acted out */
        return;
    if (is_of_no_concern(call, step)) {
        planner->summary->local_calls += call_weight(call);
    } else if (family == FAMILY_OMITTED || step->rejected) {
        planner->summary->skipped[function_id(call->function)]++;
    } else if (step->uses_unknown && call_returned(call)) {
        if (!planner->refusal)
            planner->refusal =
                text_format("call %" PRId64 " of rank %d, %s, uses a handle whose making is not recorded",
                            call->number, call->rank, call->function->name);
    } else if (family == FAMILY_QUERY || family == FAMILY_NEW_TYPE || call->values[F_ERRHANDLER] ||
               family == FAMILY_MATCHED_PROBE || family == FAMILY_FREE) {
        call_copy(&planner->step, call);
        adapt(planner, &planner->step, step);
        write_step(planner, &planner->step, &step->started,
                   planner_expect_results(planner->matcher, &planner->step));
    } else {
        write_step(planner, call, &step->started, false);
    }
}

static void on_change(void *planner, const struct transfer *transfer)
{
    planner_update_transfer(planner, transfer);
}

static bool has_only_supported_calls(const struct trace *trace)
{
    SCOPED char *names = NULL;
    array_each (region, &trace->regions)
        if (region->calls && (!region->function || region->function->family == FAMILY_UNSUPPORTED))
            text_append(&names, "%s%s", names ? ", " : "", region->name);
    return !names ||
           fail("cannot replay this trace: it depends on %s, which this release records by name only", names);
}

static bool can_be_replayed(const struct planner *planner)
{
    for (int rank = 0; rank < planner->matcher->trace->ranks; rank++)
        if (planner->matcher->ranks[rank].concurrent)
            return fail("cannot replay this trace: threads of rank %d are in MPI at the same time "
                        "(MPI_THREAD_MULTIPLE)",
                        rank);
    return !planner->refusal || fail("cannot replay this trace: %s", planner->refusal);
}

static void finish_header(struct planner *planner)
{
    const struct trace *trace = planner->matcher->trace;
    for (int rank = 0; rank < trace->ranks; rank++)
        planner_store_memory(planner, rank);
    struct plan_header *header = plan_header(&planner->plan);
    header->ranks = trace->ranks;
    header->comms = (int64_t)trace->comm_groups.count;
    /* If every portable tag is in use, the libraries at hand have more. */
    header->unused_tag = PORTABLE_TAGS - 1;
    while (header->unused_tag >= 0 && planner->tag_is_used[header->unused_tag])
        header->unused_tag--;
    if (header->unused_tag < 0)
        header->unused_tag = 16 * PORTABLE_TAGS - 7;
}

static enum exit_status run_planner(struct planner *planner, struct trace *trace, struct checker *checker)
{
    plan_allocate(&planner->plan,
                  sizeof(struct plan_header) + (size_t)trace->ranks * sizeof(struct plan_rank));
    for (int rank = 0; rank < trace->ranks; rank++)
        planner->is_cut |= !trace_ended(trace, rank, ENDING_FINALIZED);
    matcher_observe(planner->matcher, (struct observer){planner, on_call, on_change});
    if (!matcher_read(planner->matcher, trace))
        return EXIT_BAD_INPUT;
    checker_conclude(checker, &planner->summary->recorded);
    if (!can_be_replayed(planner) || !planner_complete(planner))
        return EXIT_NOT_TRIED;
    finish_header(planner);
    return EXIT_FINE;
}

enum exit_status plan_make(struct trace *trace, const char *path, struct plan_summary *summary)
{
    if (!has_only_supported_calls(trace))
        return EXIT_NOT_TRIED;
    SCOPED struct planner *planner = NEW(struct planner);
    planner->summary = summary;
    planner->matcher = matcher_new(trace);
    planner->ranks = NEW_ARRAY(struct rank_plan, trace->ranks);
    struct checker *checker = checker_new(planner->matcher, trace);
    enum exit_status status =
        plan_create(&planner->plan, path) ? run_planner(planner, trace, checker) : EXIT_NOT_TRIED;
    plan_close(&planner->plan);
    checker_free(checker);
    matcher_free(planner->matcher);
    for (int rank = 0; rank < trace->ranks; rank++) {
        free(planner->ranks[rank].pieces.items);
        free(planner->ranks[rank].regions.items);
    }
    free(planner->ranks);
    free(planner->refusal);
    call_release(&planner->step);
    return status;
}
