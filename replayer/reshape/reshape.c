/* Which process stands for which rank, and what must be known of the source before its first call. */
#include <stdarg.h>
#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "replayer/reshape/parts.h"

void reshaping_refuse(struct reshaping *reshaping, const char *format, ...)
{
    SCOPED char *reason = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&reason, format, arguments) < 0)
        memory_on_exhaustion();
    va_end(arguments);
    int processes = reshaping->trace.ranks;
    if (!reshaping->failed && reshaping->kind == RESHAPE_SELECT)
        error_set("cannot replay only these ranks: %s", reason);
    else if (!reshaping->failed)
        error_set("cannot replay %d rank%s on %d process%s: %s", reshaping->source->ranks,
                  text_plural(reshaping->source->ranks), processes, processes == 1 ? "" : "es", reason);
    reshaping->is_refused |= !reshaping->failed;
    reshaping->failed = true;
}

bool reshaping_refuses(struct reshaping *reshaping, const struct call *call)
{
    const struct function *function = call->function;
    const char *kind = function->family == FAMILY_NEW_WINDOW ? "one-sided communication"
                       : function->family == FAMILY_NEW_FILE || function->id == FN_File_delete ? "I/O"
                       : function->forms & FORM_NEIGHBOURS ? "a neighbourhood collective"
                       : function->forms & FORM_BRIDGE     ? "the making of an intercommunicator"
                                                           : NULL;
    if (kind && reshaping->kind != RESHAPE_SELECT)
        reshaping_refuse(reshaping, "%s is %s, which needs the recorded number of ranks", function->name,
                         kind);
    return reshaping->failed;
}

void reshaping_emit(struct reshaping *reshaping, struct call *call)
{
    reshaping->calls += call->function->family == FAMILY_FINDING ? 0 : call_weight(call);
    reshaping->failed = reshaping->failed || !reshaping->take(reshaping->context, call);
}

struct source_reading {
    const struct reshaping *reshaping;
    struct matcher *matcher;
};

static bool take_source_call(void *context, struct call *call)
{
    const struct source_reading *reading = context;
    return matcher_add(reading->matcher, call) && !reading->reshaping->failed;
}

bool reshaping_read_source(struct reshaping *reshaping, struct matcher *matcher)
{
    if (!trace_read_calls(reshaping->source, take_source_call, &(struct source_reading){reshaping, matcher}))
        return false;
    matcher_end(matcher);
    return !reshaping->failed;
}

static bool derive_calls(struct trace *trace, call_taker *take, void *context)
{
    struct reshaping *reshaping = (struct reshaping *)trace;
    reshaping->take = take;
    reshaping->context = context;
    reshaping->calls = reshaping->dropped_messages = reshaping->dropped_collectives = 0;
    trace->calls = INT32_MAX; /* a bound on handles, until the calls have been counted */
    bool read = (reshaping->kind == RESHAPE_FOLD ? fold_calls : recast_calls)(reshaping);
    trace->calls = reshaping->calls;
    return read;
}

static uint64_t wildcard_key(const struct transfer *receive)
{
    return hash_words(receive->place.rank, receive->place.number, receive->request);
}

bool reshaping_lost_wildcard(const struct reshaping *reshaping, const struct transfer *receive)
{
    return map_get(&reshaping->lost_wildcards, wildcard_key(receive)) != NULL;
}

bool reshaping_was_stuck(const struct reshaping *reshaping, int rank)
{
    array_each (failure, &reshaping->recorded.failures)
        if (failure->verdict == VERDICT_HANG && ranges_contain(&failure->finding->ranks, rank))
            return true;
    return false;
}

struct survey {
    struct reshaping *reshaping;
    struct matcher *matcher;
};

static void survey_transfer(void *context, const struct transfer *transfer)
{
    const struct survey *survey = context;
    struct reshaping *reshaping = survey->reshaping;
    if (transfer->newcomm && !transfer->done)
        reshaping->promised_comms[transfer->place.rank] = transfer->newcomm;
    if (transfer->source == C_ANY_SOURCE && transfer->resolved &&
        reshaping->process_of[transfer->place.rank] >= 0 &&
        reshaping->process_of[matcher_world_rank(survey->matcher, transfer, transfer->got_source)] < 0)
        map_put(&reshaping->lost_wildcards, wildcard_key(transfer), reshaping);
}

static bool lacks_members(const struct reshaping *reshaping, int64_t comm)
{
    const struct rank_group *group = trace_comm(reshaping->source, comm);
    for (int i = 0; group && i < group->size; i++)
        if (reshaping->process_of[group->members[i]] < 0)
            return true;
    return false;
}

/* A wildcard that was still waiting may have been waiting for a rank that is left out. */
static void survey_last_waits(struct reshaping *reshaping, const struct matcher *matcher)
{
    for (int rank = 0; rank < reshaping->source->ranks; rank++)
        array_each (receive, &matcher->ranks[rank].wait.transfers)
            if ((*receive)->source == C_ANY_SOURCE && !(*receive)->resolved &&
                lacks_members(reshaping, (*receive)->comm) && !reshaping_was_stuck(reshaping, rank))
                map_put(&reshaping->lost_wildcards, wildcard_key(*receive), reshaping);
}

static bool survey_source(struct reshaping *reshaping)
{
    struct survey survey = {reshaping, matcher_new(reshaping->source)};
    struct checker *checker = checker_new(survey.matcher, reshaping->source);
    matcher_observe(survey.matcher, (struct observer){&survey, .changed = survey_transfer});
    bool read = matcher_read(survey.matcher, reshaping->source);
    if (read) {
        checker_conclude(checker, &reshaping->recorded);
        survey_last_waits(reshaping, survey.matcher);
    }
    checker_free(checker);
    matcher_free(survey.matcher);
    return read;
}

/* A folded process has one thread, and ends well if all ranks did. */
static void describe_folded(struct reshaping *reshaping)
{
    const struct trace *source = reshaping->source;
    const char *ending = ENDING_FINALIZED;
    for (int rank = 0; rank < source->ranks; rank++)
        ending = trace_ended(source, rank, ENDING_FINALIZED) ? ending : ENDING_KILLED;
    for (int i = 0; i < reshaping->trace.ranks; i++) {
        struct process *process = &reshaping->trace.processes[i];
        *process = (struct process){process->node, .threads = 1};
        *array_push(&process->properties) = (struct property){PROPERTY_ENDING, ending};
    }
    for (int rank = 0; rank < source->ranks; rank++) {
        struct property fault = {PROPERTY_FAULT_ADDRESS,
                                 trace_property(source, rank, PROPERTY_FAULT_ADDRESS)};
        if (*fault.text)
            *array_push(&reshaping->trace.processes[reshaping->process_of[rank]].properties) = fault;
    }
}

static struct reshaping *begin(struct trace *source, enum reshaping_kind kind, int processes)
{
    struct reshaping *reshaping = NEW(struct reshaping);
    *reshaping = (struct reshaping){
        .trace = {source->folder, .version = source->version, .ranks = processes, .start = source->start,
                  .duration = source->duration, .processes = NEW_ARRAY(struct process, processes),
                  .nodes = source->nodes, .regions = source->regions, .sites = source->sites,
                  .derive_calls = derive_calls},
        .source = source,
        .kind = kind,
        .copies = kind == RESHAPE_REPEAT ? (processes - 1) / source->ranks + 1 : 1,
        .process_of = NEW_ARRAY(int, source->ranks),
        .first_rank_of = NEW_ARRAY(int, processes),
        .promised_comms = NEW_ARRAY(int64_t, source->ranks),
    };
    return reshaping;
}

/* `process_of` has been filled in. */
static struct reshaping *finish(struct reshaping *reshaping)
{
    for (int rank = reshaping->source->ranks - 1; rank >= 0; rank--) {
        for (int copy = 0; copy < reshaping->copies; copy++) {
            int process = reshaping_process(reshaping, rank, copy);
            if (process >= 0) {
                reshaping->first_rank_of[process] = rank;
                reshaping->trace.processes[process] = reshaping->source->processes[rank];
            }
        }
    }
    if (reshaping->kind == RESHAPE_FOLD)
        describe_folded(reshaping);
    image_add(reshaping, H_COMM_WORLD, false);
    image_add(reshaping, H_COMM_SELF, true);
    if (reshaping->judge || survey_source(reshaping))
        return reshaping;
    reshaping_free(reshaping);
    return NULL;
}

struct reshaping *reshaping_select(struct trace *source, const range_list *ranks)
{
    struct reshaping *reshaping = begin(source, RESHAPE_SELECT, (int)ranges_count(ranks));
    for (int rank = 0, next = 0; rank < source->ranks; rank++)
        reshaping->process_of[rank] = ranges_contain(ranks, rank) ? next++ : -1;
    return finish(reshaping);
}

struct reshaping *reshaping_prune(struct trace *source, call_judge *judge, void *context)
{
    struct reshaping *reshaping = begin(source, RESHAPE_SELECT, source->ranks);
    reshaping->judge = judge;
    reshaping->judge_context = context;
    for (int rank = 0; rank < source->ranks; rank++)
        reshaping->process_of[rank] = rank;
    return finish(reshaping);
}

struct reshaping *reshaping_resize(struct trace *source, int processes, struct call_tally *tally)
{
    struct reshaping *reshaping =
        begin(source, processes < source->ranks ? RESHAPE_FOLD : RESHAPE_REPEAT, processes);
    reshaping->tally = tally;
    for (int rank = 0; rank < source->ranks; rank++) {
        int in_last_copy = (reshaping->copies - 1) * source->ranks + rank;
        reshaping->process_of[rank] = reshaping->kind == RESHAPE_FOLD
                                          ? (int)((int64_t)rank * processes / source->ranks)
                                      : in_last_copy < processes ? in_last_copy
                                                                 : -1;
    }
    return finish(reshaping);
}

void reshaping_ranks_of(const struct reshaping *reshaping, int process, range_list *ranks)
{
    int rank = reshaping->first_rank_of[process];
    do
        ranges_add(ranks, rank++);
    while (rank < reshaping->source->ranks && reshaping->kind == RESHAPE_FOLD &&
           reshaping->process_of[rank] == process);
}

void reshaping_free(struct reshaping *reshaping)
{
    if (!reshaping)
        return;
    for (int i = 0; reshaping->kind == RESHAPE_FOLD && i < reshaping->trace.ranks; i++)
        free(reshaping->trace.processes[i].properties.items);
    images_free(reshaping);
    diagnosis_release(&reshaping->recorded);
    map_clear(&reshaping->lost_wildcards, NULL);
    free(reshaping->trace.processes);
    free(reshaping->process_of);
    free(reshaping->first_rank_of);
    free(reshaping->promised_comms);
    free(reshaping);
}
