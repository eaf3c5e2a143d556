/* Which calls are replayed, and in what form. */
#include "replayer/plan/planner.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/text.h"
#include "replayer/plan/media/media.h"

void planner_refuse(struct planner *planner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!planner->refusal && vasprintf(&planner->refusal, format, arguments) < 0)
        memory_on_exhaustion();
    va_end(arguments);
}

static bool is_of_no_concern(const struct call *call, const struct match_step *step)
{
    enum family family = call->function->family;
    if (family == FAMILY_LOCAL || family == FAMILY_SIZED_TYPE || call->values[F_STILL_HELD] ||
        (family == FAMILY_FREE && call->values[F_ERRHANDLER] && call->values[F_ERRHANDLER] < H_FIRST_MADE))
        return true;
    /* Work on a handle that the trace does not define matters only if it is then used to communicate. */
    bool only_asks = family == FAMILY_QUERY || family == FAMILY_INFO || family == FAMILY_ATTRIBUTE ||
                     family == FAMILY_RAISE;
    bool is_bookkeeping =
        only_asks || family == FAMILY_FREE || family == FAMILY_SETUP || family == FAMILY_NEW_TYPE;
    /* The library lists its process sets, and only two are known to be in every library. */
    bool has_strange_set = call->values[F_NEWGROUP] >= H_FIRST_MADE && call->values[F_PSET] &&
                           strcmp(call_text(call, F_PSET), PSET_WORLD) != 0 &&
                           strcmp(call_text(call, F_PSET), PSET_SELF) != 0;
    return (is_bookkeeping && step->uses_unknown && call_returned(call)) || (only_asks && step->rejected) ||
           has_strange_set;
}

static void plan_call(struct planner *planner, struct call *call, const struct match_step *step)
{
    unsigned flags = 0;
    if (call->function->id == FN_Win_allocate_shared || call->function->id == FN_Win_allocate_shared_c)
        ranges_add(&planner->summary->sharing_comms, call->values[F_COMM]);
    array_each (transfer, &step->started)
        planner_add_transfer(planner, *transfer);
    if (planner_must_adapt(call)) {
        call_copy(&planner->step, call);
        call = &planner->step;
        planner_adapt(planner, call, step);
        flags = planner_expect_results(planner->matcher, call) ? STEP_CHECKED : 0;
    }
    planner_write_step(planner, call, step, flags,
                       planner->media ? media_follow_call(planner, call, step) : 0);
}

static void plan_rejected(struct planner *planner, struct call *call, const struct match_step *step)
{
    if (function_id(call->function) == FN_File_delete && !call->values[F_EXISTED]) {
        plan_call(planner, call, step);
    } else if (step->is_invalid) {
        call_copy(&planner->step, call);
        planner_adapt_refused(
            &planner->step, &matcher_membership(planner->matcher, call->rank, call->values[F_COMM])->vantage);
        planner_write_step(planner, &planner->step, step, STEP_REFUSED, 0);
    } else {
        planner->summary->calls.skipped[function_id(call->function)]++;
    }
}

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct planner *planner = context;
    enum family family = call->function->family;
    /* An application's own ending is not acted out. */
    if (family == FAMILY_FINDING || call_ends_job(planner->matcher->trace, call))
        return;
    if (is_of_no_concern(call, step))
        planner->summary->local_calls += call_weight(call);
    else if (family == FAMILY_OMITTED)
        planner->summary->calls.skipped[function_id(call->function)]++;
    else if (step->rejected)
        plan_rejected(planner, call, step);
    else if (step->uses_unknown && call_returned(call))
        planner_refuse(planner, "call %" PRId64 " of rank %d, %s, uses a handle whose making is not recorded",
                       call->number, call->rank, call->function->name);
    else
        plan_call(planner, call, step);
    /* Steps from the callbacks of a call that is left out are made where they stand. */
    if (!call->depth && planner->ranks[call->rank].threads.count)
        planner->ranks[call->rank].threads.items[0].in_callback = false;
}

static void on_change(void *context, const struct transfer *transfer)
{
    struct planner *planner = context;
    planner_update_transfer(planner, transfer);
    if (transfer->medium && planner->media)
        media_follow_change(planner, transfer);
}

/* A test found the send complete only because the library had buffered it. The application did not insist on
 * that, so a replay that did would deadlock where the application does not. */
static bool may_linger(const struct trace *trace, const struct transfer *send, const struct transfer *receive)
{
    bool may_be_early =
        send->ended < receive->began || !trace_shares_clock(trace, send->place.rank, receive->place.rank);
    return send->glanced_at && may_be_early && !send->receives && !send->pattern_mark && !send->overlapped &&
           !transfer_has_form(send, FORM_BUFFERED);
}

static void on_message(void *context, const struct transfer *send, const struct transfer *receive)
{
    struct planner *planner = context;
    if (send->mark && may_linger(planner->matcher->trace, send, receive))
        planned(planner, send)->flags |= PLAN_MAY_LINGER;
    planner_separate_threads(planner, send, receive);
    if (planner->media)
        media_follow_message(planner, send, receive);
}

static void on_collective(void *context, struct collective *collective)
{
    struct planner *planner = context;
    if (collective->mark && graph_was_wrong(collective))
        ((struct plan_collective *)plan_at(&planner->plan, (plan_ref)collective->mark))->graph_was_wrong =
            true;
    if (planner->media)
        media_follow_collective(planner, collective);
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

static bool can_be_replayed(struct planner *planner)
{
    for (int rank = 0; rank < planner->matcher->trace->ranks; rank++)
        if (planner->matcher->ranks[rank].concurrent && !planner->matcher->ranks[rank].threaded)
            planner_refuse(
                planner, "threads of rank %d are in MPI at the same time, without MPI_THREAD_MULTIPLE", rank);
    return !planner->refusal || fail("cannot replay this trace: %s", planner->refusal);
}

/* The top of a run of tags that no message has. If there is none among the portable ones, the libraries at
 * hand have more. */
static int64_t find_unused_tags(const struct planner *planner, int count)
{
    for (int tag = PORTABLE_TAGS - 1, run = 0; tag >= 0; tag--) {
        run = planner->tag_is_used[tag] ? 0 : run + 1;
        if (run == count)
            return tag + count - 1;
    }
    return 16 * PORTABLE_TAGS - 7 + count;
}

static void finish_header(struct planner *planner)
{
    const struct trace *trace = planner->matcher->trace;
    for (int rank = 0; rank < trace->ranks; rank++) {
        planner_store_memory(planner, rank);
        planner_store_threads(planner, rank);
        struct plan_header *header = plan_header(&planner->plan);
        header->types = MAX(header->types, (int64_t)planner->matcher->ranks[rank].types.count);
        header->has_threads |= planner->matcher->ranks[rank].threaded;
    }
    struct plan_header *header = plan_header(&planner->plan);
    header->ranks = trace->ranks;
    header->comms = (int64_t)trace->comm_groups.count;
    header->unused_tag = find_unused_tags(planner, 1 + planner->new_tags);
}

static void free_rank(struct rank_plan *rank)
{
    array_each (thread, &rank->threads) {
        free(thread->awaited.items);
        free(thread->touched.items);
        free(thread->uses.items);
    }
    free(rank->threads.items);
    free(rank->pieces.items);
    free(rank->regions.items);
    map_clear(&rank->changers, NULL);
}

static enum exit_status run_planner(struct planner *planner, struct trace *trace, struct checker *checker)
{
    plan_allocate(&planner->plan,
                  sizeof(struct plan_header) + (size_t)trace->ranks * sizeof(struct plan_rank));
    for (int rank = 0; rank < trace->ranks; rank++)
        planner->is_cut |= !trace_ended(trace, rank, ENDING_FINALIZED);
    matcher_observe(planner->matcher,
                    (struct observer){planner, on_call, on_change, on_message, on_collective});
    /* What a derived trace is made from has been read before, so it fails only by refusing. */
    if (!matcher_read(planner->matcher, trace))
        return trace->derive_calls ? EXIT_NOT_TRIED : EXIT_BAD_INPUT;
    if (checker)
        checker_conclude(checker, &planner->summary->recorded);
    if (!can_be_replayed(planner) ||
        !trace_complete(planner->matcher, planner_thread_joiner(planner), &planner->summary->calls))
        return EXIT_NOT_TRIED;
    if (planner->media)
        media_conclude(planner);
    if (!can_be_replayed(planner))
        return EXIT_NOT_TRIED;
    if (planner->payloads)
        payloads_conclude(planner);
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
    planner->media = media_new(trace);
    planner->payloads = summary->wants_payloads ? payloads_new(trace) : NULL;
    summary->has_payloads = planner->payloads != NULL;
    struct checker *checker = trace->derive_calls ? NULL : checker_new(planner->matcher, trace);
    enum exit_status status =
        plan_create(&planner->plan, path) ? run_planner(planner, trace, checker) : EXIT_NOT_TRIED;
    plan_close(&planner->plan);
    if (checker)
        checker_free(checker);
    matcher_free(planner->matcher);
    for (int rank = 0; rank < trace->ranks; rank++)
        free_rank(&planner->ranks[rank]);
    media_free(planner->media);
    payloads_free(planner->payloads);
    map_clear(&planner->lanes, NULL);
    free(planner->ranks);
    free(planner->refusal);
    call_release(&planner->step);
    return status;
}
