/* The cut is as near to the wanted one as the ties allow. It moves forward over whatever a call before it
 * depended on, and back to keep the partners of calls that never finished. */
#include "format/cut/choice.h"

#include <stdlib.h>

#include "format/archive/properties.h"
#include "format/match/matcher.h"
#include "format/support/progress.h"
#include "format/support/text.h"

/* A trace that lacks its beginning is surveyed only this many calls past the latest snapshot, if that is
 * enough. */
enum { FIRST_REACH = 10000, REACH_FACTOR = 8 };

/* NOLINTBEGIN(bugprone-macro-parentheses): `end` is a declarator */
#define each_end(end, choice, tie)                                                                           \
    for (const struct end *const *end = (choice)->knots.items + (tie)->first;                                \
         end < (choice)->knots.items + (tie)->first + (tie)->count; end++)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_before(const int64_t *times, const struct end *end, int64_t time)
{
    return time != NEVER_TIME && (end->rank < 0 || time <= times[end->rank]);
}

static bool is_spent_by(const struct choice *choice, const struct tie *tie, const int64_t *times)
{
    each_end (end, choice, tie)
        if (is_before(times, *end, (*end)->binds))
            return true;
    return false;
}

/* What a call depends on is earlier, so going from the latest tie back seldom leaves anything for another
 * round. */
static void move_forward(struct choice *choice, int64_t *times)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (struct tie *tie = choice->ties.items + choice->ties.count; tie != choice->ties.items;) {
            if ((--tie)->is_spent || !(tie->is_spent = is_spent_by(choice, tie, times)))
                continue;
            each_end (end, choice, tie) {
                if ((*end)->begun != NEVER_TIME && !is_before(times, *end, (*end)->begun)) {
                    times[(*end)->rank] = (*end)->begun;
                    moved = true;
                }
            }
        }
    }
}

/* Lowers the latest times that keep a tie from being spent. */
static bool hold_back(const struct choice *choice, const struct tie *tie, int64_t *latest)
{
    bool moved = false;
    each_end (end, choice, tie) {
        if ((*end)->rank >= 0 && is_before(latest, *end, (*end)->binds)) {
            latest[(*end)->rank] = (*end)->binds - 1;
            moved = true;
        }
    }
    return moved;
}

static bool has_end_after(const struct choice *choice, const struct tie *tie, const int64_t *latest)
{
    each_end (end, choice, tie)
        if (!is_before(latest, *end, (*end)->begun))
            return true;
    return false;
}

/* The failure may lie in how the partner of an unfinished transfer made its call. */
static void keep_partners(const struct choice *choice, const struct tie *tie, const int64_t *earliest,
                          int64_t *latest)
{
    bool is_unfinished = false;
    each_end (end, choice, tie)
        is_unfinished |=
            (*end)->over == NEVER_TIME && !trace_ended(choice->trace, (*end)->rank, ENDING_FINALIZED);
    each_end (end, choice, tie)
        if (is_unfinished && (*end)->over != NEVER_TIME && !is_before(earliest, *end, (*end)->over))
            latest[(*end)->rank] = MIN(latest[(*end)->rank], (*end)->over - 1);
}

/* Ties that are spent at the earliest times stay so. */
static void move_to_wanted(struct choice *choice, int64_t *times)
{
    SCOPED int64_t *latest = NEW_ARRAY(int64_t, choice->trace->ranks);
    for (int rank = 0; rank < choice->trace->ranks; rank++)
        latest[rank] = NEVER_TIME - 1;
    array_each (tie, &choice->ties)
        keep_partners(choice, tie, times, latest);
    for (bool moved = true; moved;) {
        moved = false;
        array_each (tie, &choice->ties)
            if (!tie->is_spent && has_end_after(choice, tie, latest))
                moved |= hold_back(choice, tie, latest);
    }
    for (int rank = 0; rank < choice->trace->ranks; rank++)
        times[rank] = MAX(times[rank], MIN(choice->ranks[rank].wanted, latest[rank]));
    move_forward(choice, times);
}

static void add_stand_in(struct choice *choice, const struct tie *tie, bool sends, int64_t bytes,
                         int64_t order)
{
    const struct route_of_messages *route = tie->route;
    struct rank_choice *own = &choice->ranks[sends ? route->sender : route->receiver];
    const struct rank_group *members = &tie->series->members;
    int position = group_position(members, sends ? route->receiver : route->sender);
    bool has_partner = !sends || tie->count > 1;
    *array_push(&own->stand_ins) =
        (struct stand_in){sends,
                          tie->series->comm,
                          group_vantage(members, position).rank,
                          tie->tag,
                          bytes,
                          order,
                          has_partner ? choice->knots.items[tie->first + sends]->order : INT64_MAX};
}

static void conclude_message(struct choice *choice, const struct tie *tie, const int64_t *times,
                             struct map *unreceived)
{
    const struct end *send = choice->knots.items[tie->first],
                     *receive = tie->count > 1 ? choice->knots.items[tie->first + 1] : NULL;
    bool is_sent = is_before(times, send, send->over),
         is_received = receive && is_before(times, receive, receive->over);
    int receiver = tie->route->receiver;
    choice->needs_more |=
        tie->is_spent && send->begun == NEVER_TIME && !choice->ranks[tie->route->sender].is_read_to_end;
    if (is_sent == is_received || tie->series->kind != KIND_COMM || tie->tag >= TAG_PARTITIONED)
        return;
    if (!receive) {
        /* It may be for a wildcard or a probe that is still waiting, or for a receive beyond the survey. */
        bool is_sure = choice->ranks[receiver].is_read_to_end;
        uint64_t key = hash_words((int64_t)tie->route, tie->tag);
        int64_t before = map_get_index(unreceived, key) + 1;
        map_put_index(unreceived, key, (size_t)before);
        /* Threads' messages are told apart by their sizes. */
        bool races = choice->trace->processes[receiver].threads +
                         choice->trace->processes[tie->route->sender].threads >
                     2;
        choice->needs_more |= (before >= UNRECEIVED_KEPT || races) && !is_sure;
        if (before >= UNRECEIVED_KEPT || (is_sure && trace_ended(choice->trace, receiver, ENDING_FINALIZED)))
            return;
    }
    if (is_received && send->begun == NEVER_TIME && choice->ranks[send->rank].is_outrun)
        return;
    if (is_received)
        add_stand_in(choice, tie, false, send->bytes, receive->order);
    else if (send->rank >= 0)
        add_stand_in(choice, tie, true, send->bytes, send->order);
    else
        add_stand_in(choice, tie, true, receive ? receive->bytes : 0,
                     tie->stand_in_order); /* any receive takes 0 */
}

static void conclude_collective(struct choice *choice, const struct tie *tie, const int64_t *times)
{
    const struct rank_group *members = &tie->series->members;
    each_end (end, choice, tie) {
        if ((*end)->rank >= 0)
            choice->seen_in[(*end)->rank] = tie;
        if ((*end)->begun == NEVER_TIME) {
            *array_push(&choice->ranks[(*end)->rank].severed) = (*end)->order;
            choice->ranks[(*end)->rank].lags = true;
        } else if (!is_before(times, *end, (*end)->over)) {
            map_put(&choice->spent, collective_key(tie->series->key, tie->tag), choice);
        }
    }
    /* Those without an end have not got this far. */
    for (int i = 0; (int)tie->count < members->size && i < members->size; i++) {
        int rank = members->members[i];
        const struct presence *presence = map_get(&tie->series->presences, (uint64_t)rank);
        bool has_end = presence ? tie->tag < presence->turns : survey_has_passed(choice, tie->series, rank);
        has_end |= choice->seen_in[rank] == tie;
        choice->ranks[rank].lags |= !has_end;
        choice->needs_more |= !has_end && !choice->ranks[rank].is_read_to_end;
    }
}

static int compare_times(const void *a, const void *b)
{
    const struct tie *one = a, *other = b;
    return (one->time > other->time) - (one->time < other->time);
}

static int compare_places(const void *a, const void *b)
{
    const struct tie *one = a, *other = b;
    return (one->first > other->first) - (one->first < other->first);
}

static void find_outrun(struct choice *choice, const int64_t *times)
{
    const struct trace *trace = choice->trace;
    int64_t latest = 0;
    for (int rank = 0; rank < trace->ranks; rank++)
        latest = MAX(latest, MAX(times[rank], choice->ranks[rank].first_entered));
    for (int rank = 0; rank < trace->ranks; rank++)
        choice->ranks[rank].is_outrun =
            (trace_ended(trace, rank, ENDING_KILLED) || trace_ended(trace, rank, ENDING_INCOMPLETE)) &&
            trace_last_alive(trace, rank) < latest;
}

static void solve(struct choice *choice)
{
    int ranks = choice->trace->ranks;
    SCOPED int64_t *times = NEW_ARRAY(int64_t, ranks);
    map_each (entry, &choice->series)
        ties_add_collectives(choice, entry->value);
    map_each (entry, &choice->routes)
        ties_add_messages(choice, entry->value);
    array_reserve(&choice->ties, 1);
    array_reserve(&choice->knots, 1);
    qsort(choice->ties.items, choice->ties.count, sizeof(struct tie), compare_times);
    for (int rank = 0; rank < ranks; rank++)
        times[rank] = MAX(choice->ranks[rank].first_time, choice->ranks[rank].earliest);
    move_forward(choice, times);
    if (choice->last)
        move_to_wanted(choice, times);
    find_outrun(choice, times);
    qsort(choice->ties.items, choice->ties.count, sizeof(struct tie), compare_places);
    struct map unreceived = {0};
    choice->seen_in = NEW_ARRAY(const struct tie *, ranks);
    array_each (tie, &choice->ties) {
        if (tie->route)
            conclude_message(choice, tie, times, &unreceived);
        else if (tie->is_spent)
            conclude_collective(choice, tie, times);
    }
    map_clear(&unreceived, NULL);
    free(choice->seen_in);
    for (int rank = 0; rank < ranks; rank++) {
        struct rank_choice *own = &choice->ranks[rank];
        own->time = times[rank];
        choice->needs_more |=
            !own->is_read_to_end && (own->open_wildcard <= own->time || own->time >= own->last_entered);
    }
}

static bool find_latest_start(struct trace *trace, int64_t *latest)
{
    for (int rank = 0; rank < trace->ranks; rank++) {
        struct rank_reader *reader =
            rank_reader_open_at(trace, rank, trace_find_snapshot(trace, rank, INT64_MAX));
        const struct call *first = rank_reader_next(reader);
        *latest = MAX(*latest, first ? first->entered : 0);
        if (!rank_reader_close(reader))
            return false;
    }
    return true;
}

static bool try_with_reach(struct choice *choice, int64_t horizon, int64_t reach)
{
    struct trace *trace = choice->trace;
    struct progress progress = progress_begin("finding a consistent cut", trace->ranks);
    bool read = true;
    for (int rank = 0; rank < trace->ranks && read; progress_show(&progress, ++rank)) {
        choice->ranks[rank].snapshot =
            trace_find_snapshot(trace, rank, choice->last ? choice->last : INT64_MAX);
        read = survey_rank(choice, rank, horizon, reach);
    }
    progress_end(&progress);
    if (read)
        solve(choice);
    survey_release(choice);
    return read;
}

bool choice_make(struct choice *choice, struct trace *trace, int64_t last)
{
    int64_t horizon = last ? NEVER_TIME : 0;
    *choice = (struct choice){trace};
    if (!last && !find_latest_start(trace, &horizon))
        return false;
    for (int64_t reach = FIRST_REACH;; reach = MIN(reach, INT64_MAX / REACH_FACTOR) * REACH_FACTOR) {
        choice_release(choice);
        *choice = (struct choice){trace, last, NEW_ARRAY(struct rank_choice, trace->ranks)};
        if (!try_with_reach(choice, horizon, reach))
            return false;
        if (!choice->needs_more)
            return true;
    }
}

void choice_release(struct choice *choice)
{
    for (int rank = 0; choice->ranks && rank < choice->trace->ranks; rank++) {
        free(choice->ranks[rank].stand_ins.items);
        free(choice->ranks[rank].severed.items);
    }
    free(choice->ranks);
    map_clear(&choice->spent, NULL);
}
