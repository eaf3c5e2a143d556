/* Messages with ranks that are left out are not sent, and their requests are taken out of the calls that use
 * them. */
#include "replayer/reshape/recast.h"

static int64_t new_rank(const struct recasting *recasting, const struct image *comm, int64_t rank)
{
    return comm ? image_rank(recasting->reshaping, comm, recasting->copy, rank) : rank;
}

static bool is_last_copy(const struct recasting *recasting)
{
    return recasting->copy + 1 == recasting->reshaping->copies;
}

static bool has_lost_wildcard(const struct recasting *recasting, const struct transfer *receive)
{
    return is_last_copy(recasting) && reshaping_lost_wildcard(recasting->reshaping, receive);
}

static int64_t new_source(const struct recasting *recasting)
{
    const struct call *call = &recasting->call;
    const transfer_list *started = &recasting->step->started;
    if (call->values[F_SOURCE] != C_ANY_SOURCE)
        return new_rank(recasting, recasting->comm, call->values[F_SOURCE]);
    /* Probes in vain at the end of a trace would go on until they succeed, perhaps with nobody left to send.
     */
    bool is_lost = started->count ? has_lost_wildcard(recasting, started->items[0])
                                  : is_last_copy(recasting) && !recasting->comm->is_whole &&
                                        !reshaping_was_stuck(recasting->reshaping, recasting->original->rank);
    return is_lost ? ABSENT : C_ANY_SOURCE;
}

/* Whether a receive is ready may have been known only through calls that are left out. */
static void make_standard_send(struct call *call)
{
    if (call->function->id >= FN_Rsend && call->function->id <= FN_Rsend_init_c)
        call->function -= FN_Rsend - FN_Send;
}

bool recast_envelope(struct recasting *recasting)
{
    struct call *call = &recasting->call;
    size_t message = (size_t)call->values[F_MESSAGE] - H_FIRST_MADE;
    if (message < recasting->actor->lost_messages.count && recasting->actor->lost_messages.items[message])
        return false;
    const struct reshaping *reshaping = recasting->reshaping;
    if (is_last_copy(recasting) && (reshaping->judge || reshaping->trace.ranks % reshaping->source->ranks))
        make_standard_send(call);
    int kept = 0, lost = 0;
    for (const uint8_t *id = call->function->parameters; *id; id++) {
        if (*id != F_DEST && *id != F_SOURCE && *id != F_TARGET)
            continue;
        int64_t peer =
            *id == F_SOURCE ? new_source(recasting) : new_rank(recasting, recasting->comm, call->values[*id]);
        call_set(call, *id, peer == ABSENT ? C_PROC_NULL : peer);
        *(peer == ABSENT ? &lost : &kept) += 1;
        recasting->reshaping->dropped_messages += peer == ABSENT && family_operates(call->function->family);
    }
    if (call->function->family == FAMILY_PROBE || call->function->family == FAMILY_MATCHED_PROBE)
        call_set(call, F_FOUND_SOURCE,
                 MAX(new_rank(recasting, recasting->comm, call->values[F_FOUND_SOURCE]), INT32_MIN));
    return kept || !lost;
}

static struct request_note *note_of(const struct recasting *recasting, int64_t request)
{
    size_t slot = (size_t)request - H_FIRST_MADE;
    return slot < recasting->actor->requests.count ? &recasting->actor->requests.items[slot] : NULL;
}

static bool keep_first_requests(struct call *call, int64_t count)
{
    int64_t place = call->values[F_REQUESTS];
    if (place) {
        int64_t *items = call_set_list(call, F_REQUESTS, count);
        memcpy(items, call->pool.items + place, (size_t)count * sizeof *items);
        call_set(call, F_N, count);
    }
    return true;
}

static bool drop_null_requests(struct call *call)
{
    struct list requests = call_list(call, F_REQUESTS);
    int64_t kept = 0;
    for (int64_t i = 0; i < requests.length; i++)
        if (requests.items[i] != H_NULL)
            requests.items[kept++] = requests.items[i];
    return keep_first_requests(call, kept);
}

static bool recast_start(struct recasting *recasting)
{
    struct call *call = &recasting->call;
    array_each (transfer, &recasting->step->started) {
        struct request_note *note = note_of(recasting, (*transfer)->request);
        if (note)
            note->is_idle = has_lost_wildcard(recasting, *transfer);
    }
    struct list requests = call_requests(call);
    int64_t kept = 0;
    for (int64_t i = 0; i < requests.length; i++) {
        const struct request_note *note = note_of(recasting, requests.items[i]);
        if (!note || (note->fate.is_kept && !note->is_idle))
            requests.items[kept++] = requests.items[i];
    }
    return kept && keep_first_requests(call, kept);
}

bool recast_request_use(struct recasting *recasting)
{
    struct call *call = &recasting->call;
    enum family family = call->function->family;
    if (family == FAMILY_START)
        return recast_start(recasting);
    struct list requests = call_items(call, call->values[F_REQUEST] ? F_REQUEST : F_REQUESTS);
    int64_t kept = 0, lost = 0;
    for (int64_t i = 0; i < requests.length; i++) {
        const struct request_note *note = note_of(recasting, requests.items[i]);
        bool is_lost = note && (!note->fate.is_kept || (note->is_idle && family != FAMILY_FREE));
        lost += is_lost;
        kept += !is_lost && requests.items[i] != H_NULL;
        if (is_lost && !call->values[F_REQUEST])
            requests.items[i] = H_NULL;
    }
    if (!lost || !kept)
        return !lost;
    if (family == FAMILY_WAIT_ALL)
        return drop_null_requests(call);
    /* Unless it completed one of the rest, it would wait where the application did not. */
    for (int64_t n = 0; n < call_completion_count(call); n++)
        if (requests.items[call_completion_position(call, n)] != H_NULL)
            return true;
    return false;
}

/* Rounded up, for the room of a receive. */
static int64_t scaled(int64_t amount, struct call_fate fate)
{
    return fate.denominator && amount > 0
               ? (int64_t)(((__int128)amount * fate.numerator + fate.denominator - 1) / fate.denominator)
               : amount;
}

void recast_counts(struct recasting *recasting)
{
    struct call *call = &recasting->call;
    if (!recasting->fate.denominator || !family_operates(call->function->family))
        return;
    for (const uint8_t *id = call->function->parameters; *id; id++) {
        struct list amounts = call_items(call, *id);
        for (int64_t i = 0; field_is_amount(*id) && i < amounts.length; i++)
            amounts.items[i] = scaled(amounts.items[i], recasting->fate);
    }
}

/* Returns whether it is kept. */
static bool recast_event(const struct recasting *recasting, struct event *event)
{
    const struct call *call = &recasting->call;
    const struct request_note *note =
        family_operates(call->function->family) ? NULL : note_of(recasting, event->request);
    const struct image *comm = note ? note->comm : recasting->comm;
    if (note && (!note->fate.is_kept || note->is_idle))
        return false;
    struct call_fate fate = note ? note->fate : recasting->fate;
    event->bytes = scaled(event->bytes, fate);
    event->sent_bytes = scaled(event->sent_bytes, fate);
    event->hash = fate.denominator ? 0 : event->hash;
    if (!comm)
        return true;
    event->comm = event->comm ? image_handle(comm, recasting->copy) : H_NULL;
    if (event->kind == EVENT_SEND || event->kind == EVENT_RECEIVE)
        event->peer = new_rank(recasting, comm, event->peer);
    if ((event->kind == EVENT_COLLECTIVE_BEGIN || event->kind == EVENT_COLLECTIVE_END) && !comm->is_whole)
        event->hash = 0;
    return event->peer != ABSENT;
}

void recast_events(struct recasting *recasting)
{
    struct call *call = &recasting->call;
    size_t kept = 0;
    array_each (event, &call->events)
        if (recast_event(recasting, event))
            call->events.items[kept++] = *event;
    call->events.count = kept;
}

void recast_note_handles(struct recasting *recasting, bool is_kept)
{
    const int64_t *values = recasting->original->values;
    if (values[F_NEWREQUEST] >= H_FIRST_MADE)
        *array_slot(&recasting->actor->requests, values[F_NEWREQUEST] - H_FIRST_MADE) = (struct request_note){
            recasting->comm, {is_kept, recasting->fate.numerator, recasting->fate.denominator}};
    for (size_t i = 0; !recasting->fate.is_kept && i < recasting->step->started.count; i++) {
        struct request_note *note = note_of(recasting, recasting->step->started.items[i]->request);
        if (note)
            note->is_idle = true;
    }
    if (values[F_NEWMESSAGE] >= H_FIRST_MADE)
        *array_slot(&recasting->actor->lost_messages, values[F_NEWMESSAGE] - H_FIRST_MADE) = !is_kept;
}
