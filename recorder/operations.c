#include "format/archive/schema.h"
#include "recorder/frame.h"
#include "recorder/guard.h"
#include "recorder/library.h"

/* Reading a buffer, as a job for guard_run. */
struct reading {
    const struct operation *operation;
    int64_t bytes;
    struct event *event;
};

static void read_sent(void *context)
{
    const struct reading *reading = context;
    const struct operation *operation = reading->operation;
    reading->event->hash = (int64_t)exchange_hash_sent(&operation->exchange, operation->function->family,
                                                       operation->comm->comm.rank);
    if (operation->bounds_inputs)
        block_integer_range(operation->exchange.send.first, &reading->event->low, &reading->event->high);
}

static void read_received(void *context)
{
    const struct reading *reading = context;
    const struct operation *operation = reading->operation;
    enum family family = operation->function->family;
    reading->event->hash =
        (int64_t)(family_is_point_to_point(family)
                      ? block_hash(operation->exchange.receive.first, reading->bytes)
                      : exchange_hash_received(&operation->exchange, family, operation->comm->comm.rank));
}

static struct traffic *traffic_with(struct object *comm, int64_t peer)
{
    if (!comm->comm.traffic)
        comm->comm.traffic = NEW_ARRAY(struct traffic, comm->comm.size);
    return &comm->comm.traffic[peer];
}

static bool is_member(const struct object *comm, int64_t rank)
{
    return rank >= 0 && rank < comm->comm.size;
}

static void describe(struct operation *operation, const struct frame *frame)
{
    const struct call *call = &frame->call;
    const int64_t *values = call->values;
    struct object *comm = frame->comm;
    array_each (given, &frame->given)
        if ((*given)->kind == KIND_MESSAGE)
            comm = (*given)->operation.comm;
    operation->function = NULL;
    if (!comm ||
        !exchange_of_call(&operation->exchange, call, &object_types, comm->comm.rank, comm->comm.size))
        return;
    operation->comm = comm;
    operation->peer = call_either(call, F_DEST, F_ROOT);
    operation->tag = call_either(call, F_TAG, F_SENDTAG);
    operation->bounds_inputs = handle_is_predefined(values[F_OP], KIND_OP);
    if (is_member(comm, operation->peer) || values[F_DEST] == C_PROC_NULL)
        operation->function = call->function;
}

static __attribute__((cold)) void note_unreadable(struct call *call, const struct buffer *buffer)
{
    int64_t address;
    if (guard_find_unreadable(buffer, &address))
        call_append(call, F_UNREADABLE, address);
}

static void begin(struct operation *operation, struct call *call, int64_t request)
{
    const struct exchange *exchange = &operation->exchange;
    bool collective = family_is_collective(operation->function->family);
    struct event *event = NULL;
    if (collective) {
        event = call_add_event(call, EVENT_COLLECTIVE_BEGIN, request);
    } else if (exchange->send.count) {
        event = call_add_event(call, EVENT_SEND, request);
        event->comm = operation->comm->id;
        event->peer = operation->peer;
        event->tag = operation->tag;
        event->bytes = block_bytes(exchange->send.first);
        struct traffic *traffic = traffic_with(operation->comm, event->peer);
        traffic->sent++;
        traffic->sent_tags += event->tag;
    }
    if (event && exchange->send.count) {
        if (!guard_run(read_sent, &(struct reading){operation, 0, event}))
            note_unreadable(call, &exchange->send);
        operation->sent_hash = event->hash;
    }
    if (exchange->receive.count && !exchange->result_undefined &&
        !guard_can_read_ends(buffer_span(&exchange->receive)))
        note_unreadable(call, &exchange->receive);
    if (!collective && exchange->receive.count && request)
        call_add_event(call, EVENT_RECEIVE_POSTED, request);
}

static struct object *new_request(const struct frame *frame)
{
    struct object *last = frame->made.count ? frame->made.items[frame->made.count - 1] : NULL;
    return last && last->kind == KIND_REQUEST ? last : NULL;
}

static void start(struct object *request, struct call *call)
{
    if (!object_is_made(request))
        return;
    request->state |= OBJECT_ACTIVE;
    if (request->operation.function)
        begin(&request->operation, call, request->id);
}

void operations_begin(struct frame *frame)
{
    struct call *call = &frame->call;
    enum family family = call->function->family;
    if (family == FAMILY_START) {
        array_each (request, &frame->requests)
            start(*request, call);
    }
    if (!family_is_point_to_point(family) && !family_is_collective(family))
        return;
    if (frame->comm && family_is_collective(family))
        frame->comm->comm.collectives++;
    struct object *request = new_request(frame);
    describe(request ? &request->operation : &frame->operation, frame);
    if (call->function->forms & FORM_PERSISTENT && request)
        request->state |= OBJECT_PERSISTENT;
    else if (request)
        start(request, call);
    else if (frame->operation.function)
        begin(&frame->operation, call, H_NULL);
}

static int status_field(word status, size_t offset)
{
    return *(const int *)(status + offset);
}

static int64_t status_bytes(word status)
{
    int64_t bytes = 0;
    ASK(Get_elements_x, status, abi.predefined[H_BYTE], (word)&bytes);
    return MAX(bytes, 0);
}

/* Changing a buffer that is still being sent is the application's fault, and must not pass for the
 * library's. */
static bool sender_changed_buffer(const struct operation *operation)
{
    struct event again = {0};
    if (!operation->sent_hash || !operation->exchange.send.count || operation->exchange.in_place)
        return false;
    guard_run(read_sent, &(struct reading){operation, 0, &again});
    return again.hash != operation->sent_hash;
}

static void end_collective(const struct operation *operation, struct call *call, int64_t request, bool failed)
{
    struct event *event = call_add_event(call, EVENT_COLLECTIVE_END, request);
    event->comm = operation->comm->id;
    event->peer = family_has_root(operation->function->family) ? operation->peer : -1;
    event->collective = schema_collective(operation->function);
    event->sent_bytes = buffer_bytes(&operation->exchange.send);
    event->bytes = buffer_bytes(&operation->exchange.receive);
    event->changed = request && sender_changed_buffer(operation);
    if (operation->exchange.receive.count && !failed)
        guard_run(read_received, &(struct reading){operation, 0, event});
}

static void end_receive(const struct operation *operation, struct call *call, int64_t request, word status,
                        bool failed)
{
    int source = status_field(status, abi.status_source);
    struct event *event = call_add_event(call, EVENT_RECEIVE, request);
    event->comm = operation->comm->id;
    event->peer = source;
    event->tag = status_field(status, abi.status_tag);
    event->bytes = status_bytes(status);
    if (!failed)
        guard_run(read_received, &(struct reading){operation, event->bytes, event});
    if (is_member(operation->comm, source)) {
        struct traffic *traffic = traffic_with(operation->comm, source);
        traffic->received++;
        traffic->received_tags += event->tag;
    }
}

static void end(const struct operation *operation, struct call *call, int64_t request, word status,
                bool failed)
{
    if (family_is_collective(operation->function->family)) {
        end_collective(operation, call, request, failed);
        return;
    }
    if (operation->exchange.send.count && request)
        call_add_event(call, EVENT_SEND_DONE, request)->changed = sender_changed_buffer(operation);
    if (operation->exchange.receive.count && status)
        end_receive(operation, call, request, status, failed);
}

static void complete(struct object *request, struct call *call, word status, bool failed)
{
    struct operation *operation = &request->operation;
    int cancelled = 0;
    if (request->state & OBJECT_TWINNED)
        operation->sent_hash = 0;
    if (request->state & OBJECT_CANCELLING)
        ASK(Test_cancelled, status, (word)&cancelled);
    if (request->state & OBJECT_ACTIVE && operation->function) {
        if (!cancelled)
            end(operation, call, request->id, status, failed);
        else if (operation->exchange.send.count || operation->exchange.receive.count)
            call_add_event(call, EVENT_CANCELLED, request->id);
    }
    request->state &= ~(unsigned)(OBJECT_ACTIVE | OBJECT_CANCELLING);
    if (!(request->state & OBJECT_PERSISTENT) && !(call->function->forms & FORM_PEEK))
        object_forget(request);
}

static void complete_requests(struct frame *frame, int error_class)
{
    struct call *call = &frame->call;
    for (int64_t n = 0, count = call_completion_count(call); n < count; n++) {
        size_t position = (size_t)call_completion_position(call, n);
        word status = frame->statuses + (word)n * abi.status_size;
        int error = error_class == abi.error_in_status ? status_field(status, abi.status_error) : error_class;
        if (position < frame->requests.count && object_is_made(frame->requests.items[position]) &&
            error != abi.error_pending)
            complete(frame->requests.items[position], call, status, error != 0);
    }
}

static void note_probe(struct frame *frame)
{
    struct call *call = &frame->call;
    int source = status_field(frame->statuses, abi.status_source),
        tag = status_field(frame->statuses, abi.status_tag);
    call_set(call, F_FOUND_SOURCE, abi_constant_to_trace(&abi, KIND_RANK, source));
    call_set(call, F_FOUND_TAG, abi_constant_to_trace(&abi, KIND_TAG, tag));
    call_set(call, F_FOUND_BYTES, status_bytes(frame->statuses));
}

void operations_end(struct frame *frame, int error_class)
{
    struct call *call = &frame->call;
    enum family family = call->function->family;
    /* A truncated receive has still taken its message. */
    bool happened = !error_class || error_class == abi.error_truncate || error_class == abi.error_in_status;
    if (frame->operation.function && happened)
        end(&frame->operation, call, H_NULL, frame->statuses, error_class != 0);
    frame->operation.function = NULL;
    exchange_release(&frame->operation.exchange);
    if (!happened && frame->comm && family_is_collective(family))
        frame->comm->comm.collectives--; /* the other members know nothing of it */
    if (!happened || call_was_idle(call))
        return;
    if (family_waits(family)) {
        complete_requests(frame, error_class);
    } else if (family == FAMILY_PROBE || family == FAMILY_MATCHED_PROBE) {
        note_probe(frame);
    } else if (family == FAMILY_CANCEL && object_is_made(frame->requests.items[0])) {
        frame->requests.items[0]->state |= OBJECT_CANCELLING;
    } else if (family == FAMILY_FREE && frame->requests.count) {
        const struct object *request = frame->requests.items[0];
        if (request->state & OBJECT_ACTIVE && request->operation.function &&
            request->operation.exchange.send.count)
            call_add_event(call, EVENT_SEND_DONE, request->id);
    }
}
