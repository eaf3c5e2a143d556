/* Runs the checks, and decides which failure came first. */
#include "format/check/checker.h"

#include <stdlib.h>

#include "format/archive/properties.h"

static void on_call(void *context, struct call *call, const struct match_step *step)
{
    struct checker *checker = context;
    if (checker->concluded)
        return;
    checker->is_replay |= call->values[F_ORIGIN] != 0;
    traffic_check_call(checker, call, step);
    buffering_follow_call(checker->buffering, call, step);
}

static void on_message(void *context, const struct transfer *send, const struct transfer *receive)
{
    struct checker *checker = context;
    if (checker->concluded)
        return;
    traffic_check_message(checker, send, receive);
    buffering_follow_message(checker->buffering, send, receive);
    causes_follow_message(checker, send, receive);
}

static void on_collective(void *context, struct collective *collective)
{
    collective_check(context, collective);
    causes_follow_collective(context, collective);
}

static void on_overlap(void *context, const struct transfer *later, const struct transfer *earlier)
{
    if (!((struct checker *)context)->concluded)
        traffic_check_overlap(context, later, earlier);
}

static void on_stray_access(void *context, const struct transfer *access, enum straying straying)
{
    if (!((struct checker *)context)->concluded)
        traffic_check_stray_access(context, access, straying);
}

struct checker *checker_new(struct matcher *matcher, const struct trace *sites)
{
    struct checker *checker = NEW(struct checker);
    *checker = (struct checker){matcher,
                                matcher->trace,
                                {matcher->trace, sites},
                                NEW_ARRAY(struct rank_notes, matcher->trace->ranks)};
    checker->buffering = buffering_new(checker);
    matcher_observe(matcher, (struct observer){checker, on_call, NULL, on_message, on_collective, on_overlap,
                                               on_stray_access});
    return checker;
}

static void check_processes(struct checker *checker)
{
    for (int rank = 0; rank < checker->trace->ranks; rank++) {
        const char *libraries = trace_property(checker->trace, rank, PROPERTY_LIBRARY_PATH);
        const char *second = libraries + strcspn(libraries, "\n");
        struct call_place place = {.rank = rank};
        if (*second && second[1])
            checker->ranks[rank].culprit = finding_add(
                checker, "mixed-mpi", BLAME_APPLICATION, place, NULL,
                "the process has two MPI libraries, %.*s and %.*s; mpitrace doctor says who pulls each in",
                (int)(second - libraries), libraries, (int)strcspn(second + 1, "\n"), second + 1);
        checker->diagnosis.running |= trace_ended(checker->trace, rank, ENDING_RUNNING);
    }
}

/* Of the wrong answers that follow from no other, the one on the lowest rank. */
static int first_wrong_rank(const struct checker *checker, const int64_t *spread)
{
    int fallback = -1;
    for (int rank = 0; rank < checker->trace->ranks; rank++) {
        const struct rank_notes *notes = &checker->ranks[rank];
        if (notes->wrong && spread[rank] > notes->wrong_at && !notes->wrong_came_late)
            return rank;
        fallback = fallback < 0 && notes->wrong ? rank : fallback;
    }
    return fallback;
}

static bool follows_wrong_answer(const struct checker *checker, const struct failure *failure,
                                 const int64_t *spread)
{
    array_each (place, &failure->places)
        if (checker->ranks[place->rank].wrong || spread[place->rank] < INT64_MAX)
            return true;
    return failure->verdict == VERDICT_STOPPED || !causes_are_followed(checker);
}

static void add_wrong_answer(struct checker *checker)
{
    SCOPED int64_t *spread = causes_spread(checker);
    int rank = first_wrong_rank(checker, spread);
    const struct rank_notes *notes = &checker->ranks[rank];
    struct failure wrong = *failure_add(checker, VERDICT_WRONG_ANSWER, notes->wrong->blame,
                                        notes->wrong_place, text_copy(notes->wrong_text));
    wrong.finding = notes->wrong;
    array_each (finding, &checker->diagnosis.findings)
        if ((*finding)->blame == BLAME_LIBRARY && (*finding)->place.function)
            *array_push(&wrong.places) = (*finding)->place;
    struct failure *failures = checker->diagnosis.failures.items;
    size_t last = checker->diagnosis.failures.count - 1;
    bool comes_first =
        !last || rank <= failures[0].place.rank || follows_wrong_answer(checker, &failures[0], spread);
    if (comes_first)
        memmove(failures + 1, failures, last * sizeof wrong);
    failures[comes_first ? 0 : last] = wrong;
}

void checker_conclude(struct checker *checker, struct diagnosis *diagnosis)
{
    lost_find_certain(checker);
    lost_find_silent(checker);
    traffic_check_end(checker);
    buffering_end(checker->buffering);
    check_processes(checker);
    crash_explain(checker);
    struct endgame endgame;
    endgame_play(&endgame, checker->matcher);
    /* Where a failure shows, a node that fell silent may just have been killed before the others. */
    bool is_explained = checker->diagnosis.failures.count || hang_explain(checker, &endgame);
    const struct finding *lost = lost_report(checker, !is_explained);
    if (!is_explained)
        stop_explain(checker, &endgame, lost);
    endgame_release(&endgame);
    if (checker->has_wrong_answer)
        add_wrong_answer(checker);
    checker->concluded = true;
    *diagnosis = checker->diagnosis;
    checker->diagnosis = (struct diagnosis){0};
}

void checker_free(struct checker *checker)
{
    buffering_free(checker->buffering);
    diagnosis_release(&checker->diagnosis);
    for (int rank = 0; rank < checker->trace->ranks; rank++)
        free(checker->ranks[rank].wrong_text);
    map_clear(&checker->findings, NULL);
    free(checker->links.items);
    free(checker->ranks);
    free(checker);
}

bool diagnose(struct trace *trace, const struct trace *sites, struct diagnosis *diagnosis)
{
    struct matcher *matcher = matcher_new(trace);
    struct checker *checker = checker_new(matcher, sites);
    bool read = matcher_read(matcher, trace);
    if (read)
        checker_conclude(checker, diagnosis);
    checker_free(checker);
    matcher_free(matcher);
    return read;
}

static bool is_same_place(const struct call_place *place, const struct call_place *before)
{
    return place->function && place->site == before->site &&
           (place->site || place->function == before->function);
}

bool diagnosis_reproduces(const struct diagnosis *replayed, const struct diagnosis *recorded)
{
    const struct failure *original = recorded->failures.items;
    array_each (failure, &replayed->failures)
        array_each (place, &failure->places)
            array_each (before, &original->places)
                if (failure->verdict == original->verdict && is_same_place(place, before))
                    return true;
    return false;
}
