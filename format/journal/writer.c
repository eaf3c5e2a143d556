#include "format/journal/writer.h"

#include <sched.h>

#include "format/support/error.h"

enum {
    SNAPSHOT_SHARE = 8,   /* a segment is at least this many times as long as its snapshot */
    USUAL_POLL_SIZE = 32, /* which is copied without a call */
};

static void store_tally(struct journal_writer *journal)
{
    atomic_store_explicit(&journal->header->tally, journal->tally + journal_position(journal),
                          memory_order_release);
}

/* The tally is never more than one record behind. Returns the position. */
static uint64_t commit(struct journal_writer *journal)
{
    struct journal_header *header = journal->header;
    uint64_t position = journal_position(journal), tally = journal->tally + position;
    atomic_store_explicit(&header->committed, position, memory_order_release);
    atomic_store_explicit(&journal->committed, position, memory_order_release);
    atomic_store_explicit(&header->tally, tally, memory_order_release);
    return position;
}

static void add_block(struct journal_writer *journal, struct block_header block, const uint8_t *bytes)
{
    block.thread = journal->first_header.thread;
    block.position = journal->spilled;
    if (!journal->failed && !ring_add(journal->ring, block, bytes)) {
        error_set("cannot write the journal: %s", error_message());
        journal->failed = true;
    }
}

/* The first time in a block counts from zero, so that it can be read by itself. */
static OUT_OF_LINE void spill(struct journal_writer *journal, const uint8_t *bytes, size_t size)
{
    if (size && !journal->is_torn)
        add_block(journal, (struct block_header){.size = size}, bytes);
    if (journal->failed)
        return;
    journal->tally = 0;
    store_tally(journal);
    journal->spilled += size;
    journal->used = 0;
    journal->last_time = 0;
    journal->idle_since = journal->spilled;
    map_clear(&journal->idle, NULL);
    atomic_store(&journal->header->spilled, journal->spilled);
    store_tally(journal);
    commit(journal);
}

static OUT_OF_LINE uint8_t *make_room(struct journal_writer *journal, size_t room)
{
    spill(journal, journal->window, journal->used);
    if (room <= JOURNAL_WINDOW_SIZE && !journal->failed)
        return journal->window;
    array_reserve(&journal->oversize, room);
    return journal->oversize.items;
}

static uint8_t *begin_record(struct journal_writer *journal, size_t room)
{
    bool fits = room <= JOURNAL_WINDOW_SIZE - journal->used && !journal->failed;
    return fits ? journal->window + journal->used : make_room(journal, room);
}

static struct journal_mark end_record(struct journal_writer *journal, const uint8_t *start,
                                      const uint8_t *end, uint64_t tally, int64_t time)
{
    uint64_t position = journal_position(journal);
    journal->last_time = time;
    if (start == journal->oversize.items) {
        spill(journal, start, (size_t)(end - start));
        return (struct journal_mark){position, journal_position(journal)};
    }
    journal->used += (size_t)(end - start);
    journal->tally += tally;
    return (struct journal_mark){position, commit(journal)};
}

struct journal_mark journal_write(struct journal_writer *journal, enum record_kind kind,
                                  const struct call *call, struct call_part part, int64_t time)
{
    uint8_t *start = begin_record(journal, record_room_needed(call, part));
    uint8_t *end = codec_put_number(record_put_body(start, kind, call, part), time - journal->last_time);
    if (kind == RECORD_IDLE)
        end = mempcpy(end, &(struct idle_trailer){0, time}, sizeof(struct idle_trailer));
    struct journal_mark mark = end_record(journal, start, end, journal_tally(call, part.first_event), time);
    if (kind == RECORD_ENTER || kind == RECORD_LEAVE || kind == RECORD_SEGMENT)
        atomic_store_explicit(&journal->idle_since, mark.end, memory_order_release);
    return mark;
}

static bool are_alike(const struct event *model, const struct event *event)
{
    if (!event)
        return !model->kind;
    return model->kind == event->kind && !model->request == !event->request && !model->hash == !event->hash &&
           !((model->comm ^ event->comm) | (model->peer ^ event->peer) | (model->tag ^ event->tag) |
             (model->bytes ^ event->bytes) | (model->low ^ event->low) | (model->high ^ event->high) |
             (model->changed ^ event->changed) | (model->sent_bytes ^ event->sent_bytes) |
             (model->collective ^ event->collective));
}

static OUT_OF_LINE void write_model(struct journal_writer *journal, struct journal_model *model,
                                    enum record_kind kind, const struct call *call, struct call_part part,
                                    int64_t time)
{
    struct journal_mark mark = journal_write(journal, kind, call, part, time);
    size_t events = call->events.count - part.first_event;
    model->start = mark.start;
    model->end = events <= 1 && mark.end - mark.start <= LONGEST_MODEL ? mark.end : 0;
    model->makes_request = call->values[F_NEWREQUEST];
    model->event = events ? call->events.items[part.first_event] : (struct event){0};
}

void journal_write_like(struct journal_writer *journal, struct journal_model *model, enum record_kind kind,
                        const struct call *call, struct call_part part, int64_t time)
{
    size_t events = call->events.count - part.first_event, used = journal->used;
    const struct event *event = events ? &call->events.items[part.first_event] : NULL;
    int64_t new_request = call->values[F_NEWREQUEST];
    if (model->end <= journal->spilled || events > 1 || !are_alike(&model->event, event) ||
        model->makes_request != (new_request != 0) || used > JOURNAL_WINDOW_SIZE - AGAIN_ROOM ||
        journal->failed) {
        write_model(journal, model, kind, call, part, time);
        return;
    }
    int64_t elapsed = time - journal->last_time;
    uint8_t *window = journal->window;
    journal->last_time = time;
    journal->tally += event ? journal_tally_event(event) : 0;
    uint8_t *end =
        record_put_again(window + used, model->start - journal->spilled, new_request, event, elapsed);
    journal->used = (size_t)(end - window);
    atomic_store_explicit(&journal->idle_since, commit(journal), memory_order_release);
}

void journal_write_poll(struct journal_writer *journal, struct journal_poll *poll, const struct call *call,
                        bool is_same, int64_t time)
{
    record_list *body = &poll->body;
    if (!is_same) {
        array_reserve(body, record_room_needed(call, (struct call_part){0}) + USUAL_POLL_SIZE);
        body->count =
            (size_t)(record_put_body(body->items, RECORD_ENTER, call, (struct call_part){0}) - body->items);
        poll->trailer = -1;
    }
    size_t size = body->count;
    uint8_t *start = begin_record(journal, size + USUAL_POLL_SIZE);
    if (size <= USUAL_POLL_SIZE)
        memcpy(start, body->items, USUAL_POLL_SIZE);
    else
        memcpy(start, body->items, size);
    poll->time_before = journal->last_time;
    poll->mark = end_record(journal, start, codec_put_number(start + size, time - poll->time_before),
                            journal_tally(call, 0), time);
}

/* False if it is the first of its kind since the last call of another, and has got a trailer of its own. */
static OUT_OF_LINE bool find_trailer(struct journal_writer *journal, struct journal_poll *poll,
                                     const struct call *call, struct call_part results, int64_t time)
{
    uint64_t key = hash_bytes(poll->body.items, poll->body.count);
    poll->trailer = map_get_index(&journal->idle, key);
    if (poll->trailer >= (int64_t)journal->idle_since)
        return true;
    uint64_t end = journal_write(journal, RECORD_IDLE, call, results, time).end;
    if (end > journal->spilled)
        map_put_index(&journal->idle, key, end - sizeof(struct idle_trailer));
    return false;
}

void journal_write_idle(struct journal_writer *journal, struct journal_poll *poll, const struct call *call,
                        struct call_part results, int64_t time)
{
    if (poll->mark.end != journal_position(journal) || poll->mark.start < journal->spilled ||
        results.first_event || journal->failed) {
        journal_write(journal, RECORD_LEAVE, call, results, time);
        return;
    }
    if (poll->trailer < (int64_t)journal->idle_since && !find_trailer(journal, poll, call, results, time))
        return;
    /* Counted before it is taken back: a kill in between may show the poll twice, but never loses it. */
    uint8_t *stored = journal->window + ((uint64_t)poll->trailer - journal->spilled);
    struct idle_trailer trailer;
    memcpy(&trailer, stored, sizeof trailer);
    memcpy(stored, &(struct idle_trailer){trailer.repeats + 1, time}, sizeof trailer);
    journal->used = poll->mark.start - journal->spilled;
    journal->last_time = poll->time_before;
    store_tally(journal);
    commit(journal);
}

/* A thread that has crashed in here would be waited for in vain. */
void journal_settle(struct journal_writer *journal)
{
    enum { PATIENCE_TURNS = 1000 };
    for (int turn = 0; atomic_flag_test_and_set(&journal->is_settling); turn++) {
        if (turn == PATIENCE_TURNS)
            return;
        sched_yield();
    }
    if (journal->header)
        journal_header_settle(journal->header, journal->window, journal->idle_since,
                              journal_company(journal));
    atomic_flag_clear(&journal->is_settling);
}

void journal_begin_segment(struct journal_writer *journal, int64_t calls, int64_t steps, int64_t time)
{
    spill(journal, journal->window, journal->used);
    if (atomic_exchange(&journal->is_torn, false))
        ring_start_over(journal->ring);
    add_block(journal, (struct block_header){.tick = time, .steps = steps, .flags = BLOCK_MARKS_SEGMENT},
              NULL);
    struct call segment = {0};
    call_set(&segment, F_COUNT, calls);
    journal_write(journal, RECORD_SEGMENT, &segment, (struct call_part){0}, time);
}

void journal_end_snapshot(struct journal_writer *journal, uint64_t size)
{
    pthread_mutex_lock(&journal->ring->lock);
    journal->ring->least_segment_bytes = SNAPSHOT_SHARE * size;
    journal->ring->segment_is_due = false;
    pthread_mutex_unlock(&journal->ring->lock);
}
