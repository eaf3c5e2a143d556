/* Reading the ranks for the ends of their messages and collectives. */
#include <stdlib.h>

#include "format/cut/choice.h"
#include "format/match/matcher.h"
#include "format/support/error.h"
#include "format/support/process.h"
#include "format/support/text.h"

/* A failure pulls the cut back by at most as many calls as were asked for, or else this many. */
enum { LEAST_PULL = 2000 };

struct surveyor {
    struct choice *choice;
    int rank;
    struct map received; /* the series and tags of its receives; and the series with C_ANY_TAG */
};

static uint64_t key_on_all_ranks(const struct series *series, int rank)
{
    return series->comm == H_COMM_SELF ? hash_words((int64_t)series->key, rank) : series->key;
}

static struct known_series *series_for(struct surveyor *surveyor, const struct series *series)
{
    uint64_t key = key_on_all_ranks(series, surveyor->rank);
    struct known_series *known = map_get(&surveyor->choice->series, key);
    if (known)
        return known;
    const struct rank_group *members = trace_comm(surveyor->choice->trace, series->comm);
    known = NEW(struct known_series);
    *known = (struct known_series){key, series->comm, series->kind,
                                   members ? *members : (struct rank_group){&known->only_member, 1},
                                   surveyor->rank};
    map_put(&surveyor->choice->series, key, known);
    return known;
}

/* NULL if the rank is no member, or the peer is none. */
static struct route_of_messages *route_for(struct surveyor *surveyor, const struct known_series *series,
                                           int64_t peer, bool sends)
{
    const struct presence *own = map_get(&series->presences, (uint64_t)surveyor->rank);
    if (!own || peer < 0 || peer >= own->peers)
        return NULL;
    int other = series->members.members[own->first_peer + peer];
    struct route_of_messages wanted = {series, sends ? surveyor->rank : other,
                                       sends ? other : surveyor->rank};
    uint64_t key = hash_words((int64_t)series->key, wanted.sender, wanted.receiver);
    struct route_of_messages *route = map_get(&surveyor->choice->routes, key);
    if (!route)
        map_put(&surveyor->choice->routes, key, route = memory_copy(&wanted, sizeof wanted));
    return route;
}

static void on_series(void *context, const struct series *series, const struct call *making)
{
    struct surveyor *surveyor = context;
    struct known_series *known = series_for(surveyor, series);
    int position = group_position(&known->members, surveyor->rank);
    if (position < 0)
        return;
    struct vantage vantage = group_vantage(&known->members, position);
    struct presence presence = {vantage_first_peer(&vantage), vantage_peers(&vantage), series->turns,
                                making ? making->entered : 0, making ? making->left : 0};
    free(map_remove(&known->presences, (uint64_t)surveyor->rank));
    map_put(&known->presences, (uint64_t)surveyor->rank, memory_copy(&presence, sizeof presence));
    map_each (entry, &series->peers) {
        const struct balance *balance = entry->value;
        struct route_of_messages *out = route_for(surveyor, known, (int64_t)entry->key, true),
                                 *in = route_for(surveyor, known, (int64_t)entry->key, false);
        if (out && in) {
            out->sent_before = balance->sent;
            in->received_before = balance->received;
        }
    }
}

static void on_series_end(void *context, const struct series *series)
{
    struct surveyor *surveyor = context;
    struct presence *own = map_get(&series_for(surveyor, series)->presences, (uint64_t)surveyor->rank);
    if (own)
        own->is_over = true;
}

/* A stand-in cannot take the place of an epoch's end, nor of a partitioned request's. */
static bool cannot_be_split(const struct part *part)
{
    return part->series->kind == KIND_WIN ? part->tag == TAG_COMPLETE : part->tag >= TAG_PARTITIONED;
}

static void on_part(void *context, const struct part *part)
{
    struct surveyor *surveyor = context;
    struct known_series *series = series_for(surveyor, part->series);
    struct end end = {surveyor->rank, part->tag,   part->order, part->bytes,
                      part->hash,     part->begun, part->over,  MIN(part->over, part->probed)};
    if (part->kind == PART_COLLECTIVE) {
        end.tag = part->turn;
        *array_push(&series->collectives) = end;
        return;
    }
    if (part->peer < 0 || part->tag < 0) {
        int64_t *oldest = &surveyor->choice->ranks[surveyor->rank].open_wildcard;
        if (part->over == NEVER_TIME && map_get(&surveyor->received, series->key + (uint64_t)part->tag))
            *oldest = MIN(*oldest, part->begun);
        return;
    }
    if (part->kind == PART_RECEIVE && part->over != NEVER_TIME) {
        map_put(&surveyor->received, series->key + (uint64_t)part->tag, series);
        map_put(&surveyor->received, series->key + (uint64_t)C_ANY_TAG, series);
    }
    if (cannot_be_split(part))
        end.begun = end.over;
    else if (part->kind == PART_SEND)
        end.binds = NEVER_TIME;
    struct route_of_messages *route = route_for(surveyor, series, part->peer, part->kind == PART_SEND);
    if (route)
        *array_push(part->kind == PART_SEND ? &route->sends : &route->receives) = end;
}

static bool can_be_cut(const struct call *call)
{
    if (process_interruption())
        return fail("interrupted");
    return !call->values[F_WIN] || call->values[F_GROUP] < H_FIRST_MADE || call->values[F_EPOCH_PEERS] ||
           fail("cannot take the end of this trace: it does not say whom %s is for; record it again",
                call->function->name);
}

/* When each of the latest calls began, polls in vain not counted. */
struct latest {
    ARRAY(int64_t) times;
    int64_t count, kept;
};

static int64_t time_before(const struct latest *latest, int64_t calls)
{
    return calls > 0 && latest->count > calls
               ? latest->times.items[(latest->count - calls) % latest->kept] - 1
               : 0;
}

static void follow_call(struct rank_choice *own, const struct call *call, int64_t *ceiling)
{
    /* MPI must have been started, and an earlier cut's prologue goes as a whole. */
    if ((!own->first_entered && !own->has_past) || call->values[F_REBUILT])
        own->first_time = call->left;
    own->first_entered = own->first_entered ? own->first_entered : call->entered;
    own->last_entered = call->entered;
    own->unfinished += !call_returned(call);
    if (call->function->family == FAMILY_FINALIZE)
        *ceiling = call->entered - 1;
    else if (family_operates(call->function->family) || call->function->family == FAMILY_INIT)
        *ceiling = NEVER_TIME;
    bool has_no_parent =
        call->function->family == FAMILY_NEW_COMM_OF_GROUP || call->function->forms & FORM_BRIDGE;
    if (has_no_parent && !call_returned(call))
        own->unfinished_making = (struct end){call->rank, .order = call->number << ORDER_BITS,
                                              .begun = NEVER_TIME, .over = NEVER_TIME, .binds = NEVER_TIME};
}

static bool is_step(const struct call *call)
{
    return !call_is_held(call) && !call_was_idle(call) && call->function->family != FAMILY_FINDING;
}

/* How many calls need only be followed, and not surveyed. Those of threads have no one order to go by. */
static int64_t steps_to_pass(const struct choice *choice, int rank, int64_t surveyed)
{
    struct snapshot snapshot = choice->ranks[rank].snapshot;
    if (!choice->last || choice->trace->processes[rank].threads > 1)
        return 0;
    if (snapshot.steps_after < 0) {
        struct rank_reader *reader = rank_reader_open_at(choice->trace, rank, snapshot);
        for (const struct call *call; (call = rank_reader_next(reader)) && !process_interruption();)
            snapshot.steps_after += is_step(call);
        rank_reader_close(reader); /* an error will come again */
    }
    return snapshot.steps_after - surveyed;
}

bool survey_rank(struct choice *choice, int rank, int64_t horizon, int64_t steps)
{
    struct rank_choice *own = &choice->ranks[rank];
    struct surveyor surveyor = {choice, rank};
    struct latest latest = {.kept = choice->last + MAX(LEAST_PULL, choice->last)};
    int64_t passed = steps_to_pass(choice, rank, latest.kept), ceiling = NEVER_TIME, index = 1;
    struct rank_reader *reader = rank_reader_open_at(choice->trace, rank, own->snapshot);
    struct carryover *carryover = carryover_new();
    struct call *call = rank_reader_next(reader);
    bool fine = true, has_calls = call;
    own->open_wildcard = NEVER_TIME;
    for (; call && fine && (call_is_held(call) || passed > 0); call = rank_reader_next(reader)) {
        passed -= is_step(call);
        own->has_past = true;
        if (cut_follow(carryover, call, index++))
            own->first_time = call->left;
        fine = can_be_cut(call);
    }
    if (has_calls)
        carryover_observe(carryover,
                          (struct carryover_observer){&surveyor, on_series, on_series_end, on_part});
    for (; call && fine && steps > 0; call = rank_reader_next(reader)) {
        if (choice->last && is_step(call)) {
            *array_slot(&latest.times, latest.count % latest.kept) = call->entered;
            latest.count++;
        }
        cut_follow(carryover, call, index++);
        follow_call(own, call, &ceiling);
        steps -= call->entered > horizon;
        fine = can_be_cut(call);
    }
    own->is_read_to_end = !call;
    own->wanted = MIN(time_before(&latest, choice->last), ceiling);
    own->earliest = MIN(time_before(&latest, choice->last ? latest.kept : 0), own->wanted);
    carryover_tell_pending(carryover);
    carryover_free(carryover);
    map_clear(&surveyor.received, NULL);
    free(latest.times.items);
    return rank_reader_close(reader) && fine;
}

/* A making that is not among the rank's calls came before them or after them, so even clocks that differ can
 * tell. */
bool survey_has_passed(const struct choice *choice, const struct known_series *series, int rank)
{
    const struct rank_choice *own = &choice->ranks[rank];
    if (!own->has_past)
        return false;
    map_each (entry, &series->presences) {
        const struct presence *other = entry->value;
        return other->made ? other->entered < own->first_entered / 2 + own->last_entered / 2
                           : !own->is_read_to_end || trace_last_alive(choice->trace, rank) >=
                                                         choice->ranks[entry->key].first_entered;
    }
    return false;
}

static void free_series(void *value)
{
    struct known_series *series = value;
    map_clear(&series->presences, free);
    free(series->collectives.items);
    free(series);
}

static void free_route(void *value)
{
    struct route_of_messages *route = value;
    free(route->sends.items);
    free(route->receives.items);
    free(route);
}

void survey_release(struct choice *choice)
{
    map_clear(&choice->series, free_series);
    map_clear(&choice->routes, free_route);
    array_each (end, &choice->made_ends)
        free(*end);
    free(choice->made_ends.items);
    free(choice->ties.items);
    free(choice->knots.items);
    *choice = (struct choice){choice->trace, choice->last, choice->ranks, .spent = choice->spent,
                              .needs_more = choice->needs_more};
}
