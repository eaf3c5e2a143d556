/* Ranks that died of a signal or a fatal MPI error: where, and whose fault. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/check/checker.h"
#include "format/describe.h"
#include "format/support/hash.h"

static bool was_aborted_in_call(const struct trace *trace, int rank)
{
    return (trace_ended(trace, rank, ENDING_ABORT) ||
            trace_number(trace, rank, PROPERTY_SIGNAL) == SIGABRT) &&
           trace_number(trace, rank, PROPERTY_IN_CALL);
}

int crash_cause_of_abort(const struct checker *checker, int rank)
{
    const struct trace *trace = checker->trace;
    int64_t gone =
        *trace_property(trace, rank, PROPERTY_OUTLIVED) ? trace_number(trace, rank, PROPERTY_OUTLIVED) : -1;
    return was_aborted_in_call(trace, rank) && gone >= 0 && gone < trace->ranks &&
                   trace_ended(trace, (int)gone, ENDING_KILLED)
               ? (int)gone
               : -1;
}

static bool is_mpi_module(const char *place)
{
    static const char *const prefixes[] = {"libmpi", "libopen-pal", "libopen-rte", "mca_",
                                           "libucp", "libuct",      "libfabric"};
    for (size_t i = 0; i < LENGTH_OF(prefixes); i++)
        if (text_starts_with(place, prefixes[i]))
            return true;
    return false;
}

/* MPICH 5 ends some fatal errors with a plain exit. A signal handler's would have other frames further in. */
static bool was_exited_by_library(const struct trace *trace, int rank)
{
    if (!trace_ended(trace, rank, ENDING_EXIT) || !trace_number(trace, rank, PROPERTY_IN_CALL))
        return false;
    SCOPED char *frames = text_copy(trace_property(trace, rank, PROPERTY_STACK));
    struct site frame;
    for (char *rest = frames; stack_next_frame(&rest, &frame);)
        if (!text_starts_with(frame.place, "libc.so"))
            return is_mpi_module(frame.place);
    return false;
}

bool crash_happened_on(const struct checker *checker, int rank)
{
    if (crash_cause_of_abort(checker, rank) >= 0 ||
        (was_aborted_in_call(checker->trace, rank) && lost_came_before(checker, rank)))
        return false;
    const struct rank_state *state = &checker->matcher->ranks[rank];
    bool in_library = state->unfinished.function && !state->aborts;
    return (trace_ended(checker->trace, rank, ENDING_SIGNAL) && !state->aborts) ||
           (trace_ended(checker->trace, rank, ENDING_ABORT) && !state->aborts) ||
           (trace_ended(checker->trace, rank, ENDING_EXIT) && in_library &&
            (checker->is_replay || was_exited_by_library(checker->trace, rank)));
}

/* Where on its way a rank's stack shows the crash to be. */
struct whereabouts {
    bool in_program;  /* the program's own code is further in than any of MPI's */
    bool in_mpi;      /* MPI's code is on the stack */
    char *first_site; /* the innermost frame of the program, or else with a line */
};

static struct whereabouts read_stack(const struct trace *trace, int rank)
{
    SCOPED char *frames = text_copy(trace_property(trace, rank, PROPERTY_STACK));
    SCOPED char *program = text_format("%s+", basename(trace_property(trace, rank, PROPERTY_PROGRAM)));
    struct whereabouts where = {0};
    struct site frame;
    for (char *rest = frames; stack_next_frame(&rest, &frame);) {
        bool is_programs = text_starts_with(frame.place, program);
        bool is_systems =
            text_starts_with(frame.place, "libc.so") || text_starts_with(frame.place, "libgfortran");
        where.in_mpi |= is_mpi_module(frame.place);
        where.in_program |= is_programs && !where.in_mpi;
        if (!where.first_site && !where.in_mpi && (is_programs || (frame.line && !is_systems)))
            where.first_site = describe_site(&frame);
    }
    return where;
}

struct suspicion {
    const struct checker *checker;
    const struct finding *culprit;
    bool any;
};

static void consider_rank(void *context, int rank)
{
    struct suspicion *suspicion = context;
    const struct rank_notes *notes = &suspicion->checker->ranks[rank];
    suspicion->culprit = suspicion->culprit ? suspicion->culprit : notes->culprit;
    suspicion->any |= notes->suspect;
}

/* A peer's short buffer, say, can crash the rank that copies from it. */
static struct suspicion suspect_application(const struct checker *checker, int rank)
{
    struct suspicion suspicion = {.checker = checker};
    consider_rank(&suspicion, rank);
    array_each (transfer, &checker->matcher->ranks[rank].wait.transfers)
        transfer_each_peer(checker->matcher, *transfer, false, consider_rank, &suspicion);
    return suspicion;
}

/* glibc has sigabbrev_np only from 2.32 on. */
static const char *signal_name(int64_t number)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const names[NSIG] = {NAMED(HUP),  NAMED(INT),  NAMED(QUIT), NAMED(ILL),  NAMED(TRAP),
                                            NAMED(ABRT), NAMED(BUS),  NAMED(FPE),  NAMED(KILL), NAMED(USR1),
                                            NAMED(SEGV), NAMED(USR2), NAMED(PIPE), NAMED(ALRM), NAMED(TERM),
                                            NAMED(XCPU), NAMED(XFSZ), NAMED(SYS)};
#undef NAMED
    return number > 0 && number < NSIG ? names[number] : NULL;
}

static char *describe_cause(const struct trace *trace, int rank, bool is_alone)
{
    int64_t number = trace_number(trace, rank, PROPERTY_SIGNAL);
    const char *name = signal_name(number);
    if (trace_ended(trace, rank, ENDING_SIGNAL))
        return name ? text_format("got SIG%s", name) : text_format("got signal %" PRId64, number);
    return text_copy(*trace_property(trace, rank, PROPERTY_ERROR) ? "hit a fatal MPI error"
                     : is_alone                                   ? "was aborted by the MPI library"
                                                                  : "were aborted by the MPI library");
}

static void append_error(char **details, const char *error)
{
    SCOPED char *lines = text_copy(error);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            text_append(details, "    %s\n", text_make_printable(line));
}

static enum blame blame_call(const struct checker *checker, int rank, char **details)
{
    struct suspicion suspicion = suspect_application(checker, rank);
    if (suspicion.culprit) {
        text_append(details, "The cause is the %s below.\n", suspicion.culprit->kind);
        return BLAME_APPLICATION;
    }
    /* An error message may be the right answer to an argument that we do not check. */
    if (checker->is_replay && !suspicion.any && !*trace_property(checker->trace, rank, PROPERTY_ERROR))
        return BLAME_LIBRARY;
    if (!checker->is_replay)
        text_append(
            details,
            "The trace shows nothing wrong with the call. If a replay crashes too, the application's own "
            "code is not the cause.\n");
    return BLAME_UNKNOWN;
}

static void explain(struct checker *checker, int rank, const range_list *ranks)
{
    const struct trace *trace = checker->trace;
    const struct rank_state *state = &checker->matcher->ranks[rank];
    struct whereabouts where = read_stack(trace, rank);
    SCOPED char *first_site = where.first_site,
                *cause = describe_cause(trace, rank, ranges_count(ranks) == 1), *who = describe_ranks(ranks);
    SCOPED char *stack = describe_stack(trace, rank, checker->is_replay);
    bool in_own_code = !checker->is_replay && trace_ended(trace, rank, ENDING_SIGNAL) &&
                       !trace_number(trace, rank, PROPERTY_IN_CALL) && (where.in_program || !where.in_mpi);
    struct call_place place =
        state->unfinished.function && !in_own_code ? state->unfinished : (struct call_place){.rank = rank};
    char *headline = text_format("%s %s ", who, cause), *details = NULL;
    if (in_own_code)
        text_append(&headline, "in the application's own code%s%s", first_site ? ", at " : "",
                    first_site ? first_site : "");
    else
        text_append(&headline, "%s%s", place.function ? "in " : "outside any MPI call",
                    place.function ? place.function->name : "");
    if (place.function || state->last.function) {
        SCOPED char *call = describe_place(&checker->diagnosis, place.function ? place : state->last);
        text_append(&details, "  %s%s\n", place.function ? "" : "last call: ", call);
    }
    if (*trace_property(trace, rank, PROPERTY_FAULT_ADDRESS))
        text_append(&details, "    fault address 0x%" PRIx64 "\n",
                    trace_number(trace, rank, PROPERTY_FAULT_ADDRESS));
    append_error(&details, trace_property(trace, rank, PROPERTY_ERROR));
    text_append(&details, "%s", stack ? stack : "");
    enum blame blame = in_own_code      ? BLAME_APPLICATION
                       : place.function ? blame_call(checker, rank, &details)
                                        : BLAME_UNKNOWN;
    struct failure *failure = failure_add(checker, VERDICT_CRASH, blame, place, headline);
    failure->details = details;
    /* Timing decides whether a transfer fails in the call that begins it or in one that waits for it. */
    for (size_t i = 0; place.function && i < state->wait.transfers.count; i++)
        *array_push(&failure->places) = state->wait.transfers.items[i]->place;
}

static uint64_t likeness(const struct checker *checker, int rank)
{
    const struct call_place *place = &checker->matcher->ranks[rank].unfinished;
    return hash_words((int64_t)place->function, place->site,
                      trace_number(checker->trace, rank, PROPERTY_SIGNAL),
                      (int64_t)hash_text(trace_property(checker->trace, rank, PROPERTY_STACK)));
}

/* When one rank dies, its peers' connections fail and the library aborts them too. */
static bool is_consequence(const struct checker *checker, int rank, int earliest)
{
    enum { AT_ONCE_NANOSECONDS = 100 * 1000 };
    const struct trace *trace = checker->trace;
    return !trace_ended(trace, rank, ENDING_SIGNAL) &&
           likeness(checker, rank) != likeness(checker, earliest) &&
           (trace_last_alive(trace, rank) - trace_last_alive(trace, earliest) > AT_ONCE_NANOSECONDS ||
            (!trace_shares_clock(trace, rank, earliest) && trace_ended(trace, earliest, ENDING_SIGNAL)));
}

/* Clocks cannot order deaths on different nodes. But there, a signal is not the effect of an abort. */
static bool died_before(const struct trace *trace, int rank, int other)
{
    bool by_signal = trace_ended(trace, rank, ENDING_SIGNAL);
    if (!trace_shares_clock(trace, rank, other) && by_signal != trace_ended(trace, other, ENDING_SIGNAL))
        return by_signal;
    return trace_last_alive(trace, rank) < trace_last_alive(trace, other);
}

void crash_explain(struct checker *checker)
{
    enum { KINDS_SHOWN = 4 };
    const struct trace *trace = checker->trace;
    SCOPED bool *pending = NEW_ARRAY(bool, trace->ranks);
    int earliest = -1;
    for (int rank = 0; rank < trace->ranks; rank++) {
        pending[rank] = crash_happened_on(checker, rank);
        if (pending[rank] && (earliest < 0 || died_before(trace, rank, earliest)))
            earliest = rank;
    }
    for (int round = 0; round < 2; round++) {
        for (int rank = 0; rank < trace->ranks && checker->diagnosis.failures.count < KINDS_SHOWN; rank++) {
            if (!pending[rank] || (round == 0 && is_consequence(checker, rank, earliest)))
                continue;
            range_list alike = {0};
            for (int other = rank; other < trace->ranks; other++) {
                if (pending[other] && likeness(checker, other) == likeness(checker, rank)) {
                    ranges_add(&alike, other);
                    pending[other] = false;
                }
            }
            explain(checker, rank, &alike);
            free(alike.items);
        }
    }
}
