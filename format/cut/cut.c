#include "format/cut/cut.h"

#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/cut/prologue.h"
#include "format/support/error.h"
#include "format/support/process.h"
#include "format/support/text.h"
#include "format/version.h"

struct cut_rank {
    record_list prologue;
    int64_t start;       /* of the prologue */
    int64_t past, later; /* the calls read before the cut; and after it, if those were */
};

struct cut {
    struct trace *trace;
    struct choice choice;
    struct cut_rank *ranks;
};

static bool is_before_cut(const struct rank_choice *choice, const struct call *call)
{
    return call_is_held(call) || call_return_time(call) <= choice->time;
}

static bool is_left_out(const struct rank_choice *choice, const struct call *call)
{
    return choice->is_outrun && !call_returned(call);
}

/* Where calls were skipped unread, those after the cut are counted; else those before it are taken off. */
static bool read_up_to_cut(struct cut *cut, struct rebuilding *rebuilding, int rank)
{
    const struct rank_choice *choice = &cut->choice.ranks[rank];
    struct cut_rank *own = &cut->ranks[rank];
    struct rank_reader *reader = rank_reader_open_at(cut->trace, rank, choice->snapshot);
    struct call *call = rank_reader_next(reader);
    struct carryover *carryover = rebuilding->ranks[rank].carryover = call ? carryover_new() : NULL;
    own->start = MAX(choice->time, choice->first_entered);
    for (int64_t index = 1; call && !process_interruption(); call = rank_reader_next(reader), index++) {
        int64_t weight = call->number && call->function->family != FAMILY_FINDING ? call_weight(call) : 0;
        if (is_before_cut(choice, call)) {
            own->past += weight;
            rebuilding->calls_of[call->function->id] -= cut->choice.last ? 0 : weight;
            cut_follow(carryover, call, index);
            continue;
        }
        own->start = MIN(own->start, call->entered);
        if (!cut->choice.last && call->entered > choice->time)
            break;
        own->later += weight;
        rebuilding->calls_of[call->function->id] += cut->choice.last ? weight : 0;
    }
    return rank_reader_close(reader) && (!process_interruption() || fail("interrupted"));
}

static void recount_functions(struct cut *cut, int64_t *calls_of)
{
    struct trace *trace = cut->trace;
    array_each (region, &trace->regions) {
        region->calls = cut->choice.last ? 0 : region->calls;
        if (region->function && region->function->family != FAMILY_FINDING) {
            region->calls = MAX(0, region->calls + calls_of[region->function->id]);
            calls_of[region->function->id] = 0;
        }
    }
    for (enum function_id id = 0; id < FN_FINDING; id++)
        if (calls_of[id] > 0)
            *array_push(&trace->regions) = (struct region){function_table[id].name, function_table[id].name,
                                                           "", &function_table[id], calls_of[id]};
}

/* The calls after the cut keep their numbers, unless the prologue needs more than there are before them. */
static void renumber(struct cut *cut, int rank, int64_t rebuilt)
{
    struct trace *trace = cut->trace;
    struct cut_rank *own = &cut->ranks[rank];
    int64_t later =
        cut->choice.last
            ? own->later
            : MAX(0, MIN(trace_number(trace, rank, PROPERTY_CALLS), INT64_MAX / 2 / MAX_RANKS) - own->past);
    later -= cut->choice.ranks[rank].is_outrun ? MIN(later, cut->choice.ranks[rank].unfinished) : 0;
    int64_t before = cut->choice.ranks[rank].snapshot.calls_before + own->past - rebuilt,
            stack_call = trace_number(trace, rank, PROPERTY_STACK_CALL);
    if (before < 0 && stack_call > 0 && stack_call < INT64_MAX / 2)
        trace_set_number(trace, rank, PROPERTY_STACK_CALL, stack_call - before);
    trace_set_number(trace, rank, PROPERTY_CALLS_BEFORE, MAX(0, before));
    trace_set_number(trace, rank, PROPERTY_CALLS, rebuilt + later);
    trace_set_number(trace, rank, PROPERTY_REBUILT, rebuilt);
    trace->calls += rebuilt + later;
    trace->calls_before += trace_calls_before(trace, rank);
    own->start = MAX(1, own->start - 2 * rebuilt - 1);
}

static void adopt(struct cut *cut, struct rebuilding *rebuilding)
{
    struct trace *trace = cut->trace;
    int64_t end = trace->start + MAX(0, MIN(trace->duration, INT64_MAX - trace->start)), start = end;
    recount_functions(cut, rebuilding->calls_of);
    trace->calls = trace->calls_before = 0;
    for (int rank = 0; rank < trace->ranks; rank++) {
        cut->ranks[rank].prologue = rebuilding->ranks[rank].records;
        rebuilding->ranks[rank].records = (record_list){0};
        renumber(cut, rank, rebuilding->ranks[rank].calls);
        start = rebuilding->ranks[rank].calls ? MIN(start, cut->ranks[rank].start) : start;
    }
    trace->version = trace->version > 1 ? FORMAT_VERSION : trace->version; /* its numbering is new in 3 */
    trace->start = start;
    trace->duration = end - start;
}

static bool rebuild(struct cut *cut)
{
    struct trace *trace = cut->trace;
    SCOPED struct rebuilding *rebuilding = NEW(struct rebuilding);
    *rebuilding = (struct rebuilding){trace, &cut->choice, NEW_ARRAY(struct prologue, trace->ranks)};
    bool fine = true;
    for (int rank = 0; rank < trace->ranks && fine; rank++)
        fine = read_up_to_cut(cut, rebuilding, rank);
    fine = fine && prologues_write(rebuilding);
    if (fine)
        adopt(cut, rebuilding);
    for (struct prologue *own = rebuilding->ranks; own < rebuilding->ranks + trace->ranks; own++) {
        carryover_free(own->carryover);
        map_clear(&own->held_comms, NULL);
        free(own->records.items);
        free(own->units.items);
        free(own->remade.items);
    }
    remaking_release(rebuilding);
    call_release(&rebuilding->call);
    free(rebuilding->ranks);
    return fine;
}

static bool leaves_anything_out(const struct choice *choice)
{
    for (int rank = 0; rank < choice->trace->ranks; rank++)
        if (choice->ranks[rank].has_past || choice->ranks[rank].time > choice->ranks[rank].first_time)
            return true;
    return false;
}

bool cut_make(struct trace *trace, int64_t last)
{
    bool is_needed = last > 0;
    for (int rank = 0; rank < trace->ranks && !is_needed; rank++)
        is_needed = trace_find_snapshot(trace, rank, INT64_MAX).event;
    if (!is_needed)
        return true;
    struct cut *cut = NEW(struct cut);
    *cut = (struct cut){trace, .ranks = NEW_ARRAY(struct cut_rank, trace->ranks)};
    bool fine = choice_make(&cut->choice, trace, last);
    if (fine && leaves_anything_out(&cut->choice) && (fine = rebuild(cut)))
        trace->cut = cut;
    else
        cut_free(cut);
    return fine;
}

void cut_free(struct cut *cut)
{
    if (!cut)
        return;
    for (int rank = 0; rank < cut->trace->ranks; rank++)
        free(cut->ranks[rank].prologue.items);
    choice_release(&cut->choice);
    free(cut->ranks);
    free(cut);
}

struct cut_reader {
    const struct rank_choice *choice;
    int rank;
    struct decoder prologue;
    struct record record;
    struct rank_reader *stored;
    int64_t index, calls, time;
};

struct cut_reader *cut_reader_open(struct cut *cut, int rank)
{
    const record_list *prologue = &cut->ranks[rank].prologue;
    struct cut_reader *reader = NEW(struct cut_reader);
    *reader =
        (struct cut_reader){&cut->choice.ranks[rank], rank, .calls = trace_calls_before(cut->trace, rank),
                            .time = cut->ranks[rank].start};
    if (prologue->count)
        reader->prologue = (struct decoder){prologue->items, prologue->items + prologue->count};
    reader->stored = rank_reader_open_at(cut->trace, rank, reader->choice->snapshot);
    return reader;
}

static struct call *next_after_cut(struct cut_reader *reader)
{
    struct call *call;
    do {
        call = rank_reader_next(reader->stored);
        reader->index++;
    } while (call && (is_before_cut(reader->choice, call) || is_left_out(reader->choice, call)));
    array_each (order, &reader->choice->severed)
        if (call && *order >> ORDER_BITS == reader->index)
            call_set(call, F_SEVERED, 1);
    return call;
}

struct call *cut_reader_next(struct cut_reader *reader)
{
    struct call *call = &reader->record.call;
    if (record_get(&reader->prologue, &reader->record)) {
        call->function = &function_table[reader->record.function];
        call->rank = reader->rank;
        call->entered = reader->time++;
        call->left = reader->time++;
    } else if (!(call = next_after_cut(reader))) {
        return NULL;
    }
    call_take_number(call, &reader->calls);
    return call;
}

bool cut_reader_close(struct cut_reader *reader)
{
    bool whole = rank_reader_close(reader->stored);
    call_release(&reader->record.call);
    free(reader);
    return whole;
}
