/* Counting a rank's messages and collectives, by the same rules as the matcher lines them up. */
#include "format/cut/holdings.h"

static int64_t time_of(const struct carryover *carryover, const struct call *call)
{
    return carryover->is_restoring ? 0 : call_returned(call) ? call->left : NEVER_TIME;
}

static void open_part(const struct carryover *carryover, const struct call *call, struct part *part,
                      enum part_kind kind, struct series *series)
{
    part->kind = kind;
    part->series = series;
    part->peer = part->tag = part->turn = part->bytes = part->hash = 0;
    part->order = (int64_t)((uint64_t)call->number << ORDER_BITS);
    part->begun = time_of(carryover, call);
    part->over = part->probed = NEVER_TIME;
}

static struct series *series_of(struct carryover *carryover, const struct call *call)
{
    const int64_t *values = call->values;
    struct held_object *object = values[F_WIN]    ? holdings_find(carryover, KIND_WIN, values[F_WIN])
                                 : values[F_FILE] ? holdings_find(carryover, KIND_FILE, values[F_FILE])
                                                  : holdings_find(carryover, KIND_COMM, values[F_COMM]);
    return object && object->series.key ? &object->series : NULL;
}

static void take_turn(const struct carryover *carryover, const struct call *call, struct part *part)
{
    part->turn = carryover->is_restoring ? call->values[F_TURN] - 1 : part->series->turns++;
}

static void address(const struct function *function, struct part *part, int64_t peer, int64_t tag)
{
    if (peer < 0 && !(part->kind == PART_RECEIVE && peer == C_ANY_SOURCE))
        part->kind = PART_NONE;
    part->peer = peer;
    part->tag = function->forms & FORM_PARTITIONED ? TAG_PARTITIONED + (int32_t)tag : tag;
}

void parts_begin(struct carryover *carryover, const struct function *function, const struct call *call,
                 struct part parts[2])
{
    enum family family = function->family;
    const int64_t *values = call->values;
    struct held_object *message =
        family == FAMILY_MATCHED_RECEIVE ? holdings_find(carryover, KIND_MESSAGE, values[F_MESSAGE]) : NULL;
    if (message) {
        parts[1] = message->parts[1];
        message->parts[1].kind = PART_NONE;
    }
    struct series *series = series_of(carryover, call);
    if (!series)
        return;
    if (family == FAMILY_SEND || family == FAMILY_SENDRECV) {
        open_part(carryover, call, &parts[0], PART_SEND, series);
        address(function, &parts[0], values[F_DEST], call_either(call, F_TAG, F_SENDTAG));
    }
    if (family == FAMILY_RECEIVE || family == FAMILY_SENDRECV) {
        open_part(carryover, call, &parts[1], PART_RECEIVE, series);
        address(function, &parts[1], values[F_SOURCE], call_either(call, F_TAG, F_RECVTAG));
    }
    if (family == FAMILY_MATCHED_PROBE && call_returned(call)) {
        open_part(carryover, call, &parts[1], PART_RECEIVE, series);
        address(function, &parts[1], values[F_FOUND_SOURCE], values[F_FOUND_TAG]);
        parts[1].probed = parts[1].begun;
        parts[1].bytes = values[F_FOUND_BYTES];
    }
    if (family_is_collective(family) || function->forms & FORM_TOGETHER || family == FAMILY_SPLIT_END) {
        open_part(carryover, call, &parts[0], PART_COLLECTIVE, series);
        take_turn(carryover, call, &parts[0]);
    }
}

static void read_event(struct part parts[2], const struct event *event)
{
    struct part *part = &parts[event->kind == EVENT_RECEIVE];
    if (event->kind == EVENT_CANCELLED)
        parts[0].kind = parts[1].kind = PART_NONE;
    if (event->kind != EVENT_SEND && event->kind != EVENT_RECEIVE)
        return;
    part->bytes = event->bytes;
    part->hash = event->hash;
    /* What was posted outranks a status, which may be the bug. */
    part->peer = part->peer < 0 ? event->peer : part->peer;
    part->tag = part->tag < 0 ? event->tag : part->tag;
}

void parts_read_events(struct part parts[2], const struct call *call)
{
    array_each (event, &call->events)
        read_event(parts, event);
}

static OUT_OF_LINE struct balance *add_peer(struct series *series, int64_t peer)
{
    struct balance *balance = NEW(struct balance);
    map_put(&series->peers, (uint64_t)peer, balance);
    return balance;
}

static void end_part(struct carryover *carryover, const struct call *call, struct part *part)
{
    if (part->kind != PART_COLLECTIVE && part->peer >= 0 && part->tag >= 0) {
        struct balance *balance = map_get(&part->series->peers, (uint64_t)part->peer);
        if (!balance)
            balance = add_peer(part->series, part->peer);
        tag_sums_add(part->kind == PART_SEND ? &balance->sent : &balance->received, part->tag, 1);
    }
    part->over = time_of(carryover, call);
    if (carryover->observer.part)
        carryover->observer.part(carryover->observer.context, part);
}

void parts_end(struct carryover *carryover, const struct call *call, struct part parts[2])
{
#pragma GCC unroll 2
    for (struct part *part = parts; part < parts + 2; part++) {
        if (part->kind && !carryover->is_restoring)
            end_part(carryover, call, part);
        part->kind = PART_NONE;
    }
}

/* It is kept as an MPI_Start of this request alone. */
static void start_request(struct carryover *carryover, const struct call *call, struct held_object *request,
                          int64_t place)
{
    struct call *own = &carryover->scratch;
    call_reset(own, &function_table[FN_Start]);
    own->number = call->number;
    call_set(own, F_SITE, call->values[F_SITE]);
    call_set(own, F_REQUEST, request->handle);
    /* The events are in the order of the requests, with at most one for each. */
    for (size_t i = MIN((size_t)place + 1, call->events.count); i-- > 0 && !own->events.count;)
        if (call->events.items[i].request == request->handle)
            *array_push(&own->events) = call->events.items[i];
    struct kept_call *kept = holdings_keep(carryover, request, KEY_START, own);
    kept->order += MIN(place, (1 << ORDER_BITS) - 1);
    for (int i = 0; i < 2; i++) {
        request->parts[i] = request->patterns[i];
        request->parts[i].order = kept->order;
        request->parts[i].begun = time_of(carryover, call);
    }
    if (request->parts[0].kind == PART_COLLECTIVE)
        take_turn(carryover, call, &request->parts[0]);
    kept_call_set_turn(kept, &request->parts[0]);
    parts_read_events(request->parts, own);
}

static void complete_request(struct carryover *carryover, const struct call *call,
                             struct held_object *request)
{
    parts_end(carryover, call, request->parts);
    request->is_cancelling = false;
    if (request->is_persistent) {
        holdings_drop_all_but_making(carryover, request);
    } else if (call->function->forms & FORM_PEEK) {
        holdings_drop_all_but_making(carryover, request);
        call_make_null_request(&carryover->scratch, request->handle, false);
        carryover->scratch.number = call->number;
        holdings_keep(carryover, request, KEY_MAKING, &carryover->scratch);
    } else {
        holdings_give_up(carryover, request);
    }
}

static bool has_event_for(const struct call *call, int64_t request)
{
    array_each (event, &call->events)
        if (event->request == request)
            return true;
    return false;
}

static void follow_completion(struct carryover *carryover, const struct call *call)
{
    array_each (event, &call->events) {
        struct held_object *request =
            event->kind == EVENT_SEND_DONE ? NULL : holdings_find(carryover, KIND_REQUEST, event->request);
        if (request)
            read_event(request->parts, event);
    }
    struct list handles = call_requests(call);
    for (int64_t n = 0, count = call_completion_count(call); n < count; n++) {
        uint64_t position = (uint64_t)call_completion_position(call, n);
        struct held_object *request = position < (uint64_t)handles.length
                                          ? holdings_find(carryover, KIND_REQUEST, handles.items[position])
                                          : NULL;
        if (request && (!call->values[F_ERROR] || has_event_for(call, request->handle)))
            complete_request(carryover, call, request);
    }
}

void parts_follow_requests(struct carryover *carryover, const struct call *call)
{
    enum family family = call->function->family;
    if (family_waits(family)) {
        follow_completion(carryover, call);
        return;
    }
    struct list handles = call_requests(call);
    for (int64_t i = 0; i < handles.length; i++) {
        struct held_object *request = holdings_find(carryover, KIND_REQUEST, handles.items[i]);
        if (request && family == FAMILY_START && request->is_persistent) {
            start_request(carryover, call, request, i);
        } else if (request && family == FAMILY_FREE) {
            /* Nobody will learn whether the cancel took, and nobody is waiting for the message. */
            request->parts[1].kind = request->is_cancelling ? PART_NONE : request->parts[1].kind;
            parts_end(carryover, call, request->parts);
            holdings_give_up(carryover, request);
        }
    }
}

void parts_follow_epoch(struct carryover *carryover, const struct call *call, struct held_object *window)
{
    enum function_id id = function_id(call->function);
    bool opens = id == FN_Win_post || id == FN_Win_start, sends = id == FN_Win_post || id == FN_Win_complete;
    const struct kept_call *opening = sends ? holdings_kept(window, KEY_ACCESS)
                                      : id == FN_Win_wait || id == FN_Win_test
                                          ? holdings_kept(window, KEY_POST)
                                          : NULL;
    if (!opens && !opening)
        return;
    struct list peers =
        call_list(opens ? call : holdings_decode(carryover, opening, call->number), F_EPOCH_PEERS);
    for (int64_t i = 0; i < peers.length; i++) {
        struct part parts[2] = {0};
        open_part(carryover, call, &parts[0], sends ? PART_SEND : PART_RECEIVE, &window->series);
        parts[0].peer = peers.items[i];
        parts[0].tag = opens ? TAG_POST : TAG_COMPLETE;
        parts_end(carryover, call, parts);
    }
}
