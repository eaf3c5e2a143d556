/* Ranks that wait: in a deadlock, in a library that stalls, or just for a rank that was still computing. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/check/checker.h"

/* A wait is long after this much, and more for each byte and each rank. */
#define LONG_NANOSECONDS 1.5e9
#define NANOSECONDS_A_BYTE 20.0
#define NANOSECONDS_A_RANK 2e6
#define FILE_SYSTEM_NANOSECONDS 60e9

static bool needs_file_system(const struct function *function)
{
    enum function_id id = function->id;
    return function->family == FAMILY_READ || function->family == FAMILY_WRITE ||
           function->family == FAMILY_SPLIT_END ||
           (text_starts_with(function->name, "MPI_File_") && id != FN_File_set_view &&
            id != FN_File_set_info && id != FN_File_set_atomicity && function->family != FAMILY_OMITTED);
}

static bool waits_for_file_system(const struct last_wait *wait)
{
    array_each (transfer, &wait->transfers)
        if (needs_file_system((*transfer)->place.function))
            return true;
    return wait->place.function && needs_file_system(wait->place.function);
}

static bool has_waited_long(const struct checker *checker, int rank)
{
    double allowed = LONG_NANOSECONDS + NANOSECONDS_A_RANK * checker->trace->ranks;
    array_each (transfer, &checker->matcher->ranks[rank].wait.transfers) {
        int64_t incoming =
            (*transfer)->receives ? (*transfer)->sender.bytes : buffer_bytes(&(*transfer)->exchange.receive);
        allowed +=
            NANOSECONDS_A_BYTE * ((double)buffer_bytes(&(*transfer)->exchange.send) + (double)incoming);
    }
    if (waits_for_file_system(&checker->matcher->ranks[rank].wait))
        allowed += FILE_SYSTEM_NANOSECONDS;
    int64_t waited = waiting_time(checker, rank);
    return (double)waited > allowed || (waited && trace_ended(checker->trace, rank, ENDING_STUCK));
}

static void each_peer(const struct checker *checker, int rank, bool only_missing, void (*visit)(void *, int),
                      void *context)
{
    array_each (transfer, &checker->matcher->ranks[rank].wait.transfers)
        transfer_each_peer(checker->matcher, *transfer, only_missing, visit, context);
}

struct pruning {
    const struct endgame *endgame;
    int *waiters; /* how many of the remaining ranks wait for each */
    int step;
    int finished_peer, peers;
};

static void count_waiter(void *context, int rank)
{
    struct pruning *pruning = context;
    pruning->waiters[rank] += pruning->step;
    pruning->peers++;
    if (pruning->endgame->standings[rank] == STANDING_FINISHED)
        pruning->finished_peer = rank;
}

/* Leaves in `stuck` only the ranks in a cycle, and those that wait for a rank which has finished. Returns
 * such a finished rank, or -1. */
static int keep_core(const struct checker *checker, const struct endgame *endgame, bool *stuck)
{
    int ranks = checker->trace->ranks, finished = -1;
    SCOPED int *waiters = NEW_ARRAY(int, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        struct pruning pruning = {endgame, waiters, 1, -1, 0};
        if (stuck[rank])
            each_peer(checker, rank, true, count_waiter, &pruning);
        waiters[rank] += stuck[rank] && (pruning.finished_peer >= 0 || !pruning.peers);
        finished = finished < 0 ? pruning.finished_peer : finished;
    }
    for (bool pruned = true; pruned;) {
        pruned = false;
        for (int rank = 0; rank < ranks; rank++) {
            if (stuck[rank] && !waiters[rank]) {
                each_peer(checker, rank, true, count_waiter, &(struct pruning){endgame, waiters, -1, -1, 0});
                stuck[rank] = false;
                pruned = true;
            }
        }
    }
    return finished;
}

/* Returns NULL if no rank is stuck. `state` follows "2 of 4 ranks are". */
static struct failure *add_hang(struct checker *checker, const bool *stuck, const char *kind,
                                enum blame blame, const char *state)
{
    range_list core = {0}, others = {0};
    for (int rank = 0; rank < checker->trace->ranks; rank++)
        ranges_add(stuck[rank] ? &core : &others, rank);
    struct failure *failure = NULL;
    if (core.count) {
        int64_t count = ranges_count(&core);
        struct call_place first = checker->matcher->ranks[core.items[0].first].wait.place;
        first.rank = (int)core.items[0].first;
        failure =
            failure_add(checker, VERDICT_HANG, blame, first,
                        text_format("%" PRId64 " of %d rank%s %s %s", count, checker->trace->ranks,
                                    text_plural(checker->trace->ranks), count == 1 ? "is" : "are", state));
        struct finding *finding = finding_add(checker, kind, blame, first, NULL, "%s", failure->headline);
        failure->finding = finding;
        for (int rank = first.rank + 1; rank < checker->trace->ranks; rank++) {
            if (stuck[rank] && checker->matcher->ranks[rank].wait.place.function)
                *array_push(&failure->places) = checker->matcher->ranks[rank].wait.place;
            if (stuck[rank])
                ranges_add(&finding->ranks, rank);
        }
        /* Timing decides whether a transfer stalls in the call that begins it or in one that waits for it. */
        for (int rank = first.rank; rank < checker->trace->ranks; rank++)
            for (size_t i = 0; stuck[rank] && i < checker->matcher->ranks[rank].wait.transfers.count; i++)
                *array_push(&failure->places) = checker->matcher->ranks[rank].wait.transfers.items[i]->place;
        describe_waiting(checker, &core, false, &failure->details);
        describe_waiting(checker, &others, true, &failure->details);
    }
    free(core.items);
    free(others.items);
    return failure;
}

/* A cycle that buffering would break may only be passing, unless it has lasted. */
static bool explain_deadlock(struct checker *checker, const struct endgame *endgame, enum standing least)
{
    int ranks = checker->trace->ranks;
    SCOPED bool *stuck = NEW_ARRAY(bool, ranks);
    bool mismatched = false, in_collective = false;
    for (int rank = 0; rank < ranks; rank++)
        stuck[rank] = endgame->standings[rank] >= least &&
                      ((least == STANDING_DEADLOCKED && !checker->ranks[rank].is_lost) ||
                       has_waited_long(checker, rank));
    int finished = keep_core(checker, endgame, stuck);
    for (int rank = 0; rank < ranks; rank++)
        array_each (transfer, &checker->matcher->ranks[rank].wait.transfers) {
            const struct collective *collective = stuck[rank] ? (*transfer)->collective : NULL;
            mismatched |= collective && collective->mismatch;
            in_collective |= collective && !family_has_root(transfer_family(*transfer));
        }
    struct failure *failure = add_hang(checker, stuck, "deadlock", BLAME_APPLICATION, "deadlocked");
    if (!failure)
        return false;
    if (mismatched)
        text_append(&failure->details, "The ranks' collective calls do not match.\n");
    else if (finished >= 0)
        text_append(&failure->details, "Rank %d has reached MPI_Finalize, and will not do its part.\n",
                    finished);
    else if (least == STANDING_DEADLOCKED || in_collective)
        text_append(&failure->details, "Each waits for something that another would do only afterwards.\n");
    else
        text_append(&failure->details, "Each sends before the other receives, which works only while the "
                                       "library buffers the message.\n");
    return true;
}

struct attendance {
    const struct checker *checker;
    bool all_in_mpi, any_suspect;
};

/* A library may need both ends to be inside MPI before it moves data. */
static void check_attendance(void *context, int rank)
{
    struct attendance *attendance = context;
    const struct checker *checker = attendance->checker;
    attendance->all_in_mpi &=
        has_waited_long(checker, rank) || trace_ended(checker->trace, rank, ENDING_FINALIZED);
    attendance->any_suspect |= checker->ranks[rank].suspect || checker->ranks[rank].culprit;
}

static bool is_understood(const struct last_wait *wait)
{
    array_each (transfer, &wait->transfers)
        if ((*transfer)->invalid)
            return false;
    return wait->transfers.count > 0 && !waits_for_file_system(wait);
}

static bool explain_stall(struct checker *checker, const struct endgame *endgame)
{
    int ranks = checker->trace->ranks;
    SCOPED bool *stuck = NEW_ARRAY(bool, ranks);
    struct attendance everyone = {checker, true, false};
    bool all_finalizing = true, understood = true, suspect = false;
    for (int rank = 0; rank < ranks; rank++) {
        check_attendance(&everyone, rank);
        all_finalizing &= endgame->standings[rank] == STANDING_FINISHED;
    }
    for (int rank = 0; rank < ranks; rank++) {
        const struct last_wait *wait = &checker->matcher->ranks[rank].wait;
        if ((endgame->standings[rank] != STANDING_READY && !all_finalizing) ||
            !has_waited_long(checker, rank))
            continue;
        struct attendance peers = {checker, true, checker->ranks[rank].suspect};
        each_peer(checker, rank, false, check_attendance, &peers);
        stuck[rank] = is_understood(wait) ? peers.all_in_mpi : everyone.all_in_mpi;
        understood &= !stuck[rank] || is_understood(wait);
        suspect |= stuck[rank] && peers.any_suspect;
    }
    struct failure *failure =
        add_hang(checker, stuck, "stall", understood && !suspect ? BLAME_LIBRARY : BLAME_UNKNOWN, "stalled");
    if (failure && (understood || all_finalizing))
        text_append(&failure->details, "Every call has its match, yet nothing moves.%s\n",
                    suspect ? " The application's fault below may or may not be the cause." : "");
    else if (failure)
        text_append(&failure->details, "All ranks are waiting, some for a file system or in calls whose "
                                       "matching the trace does not show.\n");
    return failure != NULL;
}

/* A replay's supervisors saw no progress, whatever the trace makes of it. */
static bool explain_standstill(struct checker *checker)
{
    SCOPED bool *stuck = NEW_ARRAY(bool, checker->trace->ranks);
    for (int rank = 0; rank < checker->trace->ranks; rank++)
        stuck[rank] = trace_ended(checker->trace, rank, ENDING_STUCK);
    return add_hang(checker, stuck, "stall", BLAME_UNKNOWN, "making no progress") != NULL;
}

bool hang_explain(struct checker *checker, const struct endgame *endgame)
{
    return explain_deadlock(checker, endgame, STANDING_DEADLOCKED) ||
           explain_deadlock(checker, endgame, STANDING_NEEDS_BUFFERING) || explain_stall(checker, endgame) ||
           explain_standstill(checker);
}

static bool explain_own_ending(struct checker *checker, int rank)
{
    const struct trace *trace = checker->trace;
    const struct rank_state *state = &checker->matcher->ranks[rank];
    int64_t status = trace_number(trace, rank, PROPERTY_EXIT_STATUS);
    if (!state->aborts && !trace_ended(trace, rank, ENDING_EXIT))
        return false;
    char *headline =
        state->aborts
            ? text_format("rank %d called %s", rank, state->abort_place.function->name)
            : text_format("rank %d exited with status %" PRId64 ", without MPI_Finalize", rank, status);
    /* An exit inside a call may be a handler's, after the launcher's SIGTERM. */
    enum blame blame = state->aborts || !state->unfinished.function ? BLAME_APPLICATION : BLAME_UNKNOWN;
    struct call_place place = state->aborts ? state->abort_place : state->unfinished;
    place.rank = rank;
    struct failure *failure = failure_add(checker, VERDICT_STOPPED, blame, place, headline);
    SCOPED char *stack = describe_stack(trace, rank, checker->is_replay);
    SCOPED char *call = place.function || state->last.function
                            ? describe_place(&checker->diagnosis, place.function ? place : state->last)
                            : NULL;
    if (call)
        text_append(&failure->details, "  %s%s\n%s", place.function ? "" : "last call: ", call,
                    stack ? stack : "");
    return true;
}

static void explain_loss(struct checker *checker, const struct finding *lost)
{
    range_list survivors = {0};
    for (int rank = 0; rank < checker->trace->ranks; rank++)
        if (!ranges_contain(&lost->ranks, rank))
            ranges_add(&survivors, rank);
    struct failure *failure =
        failure_add(checker, VERDICT_STOPPED, BLAME_UNKNOWN, (struct call_place){.rank = -1},
                    text_format("lost-ranks: %s", lost->text));
    failure->finding = lost;
    describe_waiting(checker, &survivors, true, &failure->details);
    text_append(
        &failure->details,
        "A node may have been lost, or its journals not copied here. The other ranks show no fault.\n");
    free(survivors.items);
}

void stop_explain(struct checker *checker, const struct endgame *endgame, const struct finding *lost)
{
    int ranks = checker->trace->ranks, computing = -1;
    bool all_finished = true, anyone_waited_long = false;
    for (int rank = 0; rank < ranks; rank++) {
        if (!(lost && lost_came_before(checker, rank)) && explain_own_ending(checker, rank))
            return;
        all_finished &= trace_ended(checker->trace, rank, ENDING_FINALIZED);
        anyone_waited_long |= has_waited_long(checker, rank);
        if (computing < 0 && endgame->standings[rank] == STANDING_FREE &&
            checker->matcher->ranks[rank].last.function)
            computing = rank;
    }
    if (all_finished || checker->diagnosis.running)
        return;
    if (lost) {
        explain_loss(checker, lost);
        return;
    }
    struct failure *failure =
        failure_add(checker, VERDICT_STOPPED, BLAME_UNKNOWN, (struct call_place){.rank = -1},
                    text_copy("the job was killed, with nothing stuck"));
    describe_waiting(checker, &(range_list){&(struct range){0, ranks - 1}, 1, 1}, true, &failure->details);
    for (int rank = 0; rank < ranks; rank++) {
        if (crash_cause_of_abort(checker, rank) >= 0) {
            text_append(
                &failure->details,
                "Rank %d was killed first, as for lack of memory, and the library then aborted rank %d.\n",
                crash_cause_of_abort(checker, rank), rank);
            return;
        }
    }
    if (anyone_waited_long && computing >= 0) {
        SCOPED char *call = describe_place(&checker->diagnosis, checker->matcher->ranks[computing].last);
        text_append(&failure->details, "Others were waiting while rank %d computed.\n  last call: %s\n",
                    computing, call);
    }
}
