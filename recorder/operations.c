#include "format/archive/schema.h"
#include "recorder/frame.h"
#include "recorder/guard.h"
#include "recorder/session.h"
#include "recorder/status.h"

static bool is_peer(const struct object *comm, int64_t rank)
{
    return rank >= 0 && rank < vantage_peers(&comm->comm.vantage);
}

static struct object *given_of_kind(const struct frame *frame, enum kind kind)
{
    array_each (given, &frame->given)
        if ((*given)->kind == kind)
            return *given;
    return NULL;
}

static struct object *window_or_file(const struct frame *frame)
{
    return given_of_kind(frame, frame->call.values[F_WIN] ? KIND_WIN : KIND_FILE);
}

static bool has_valid_peer(const struct operation *operation, const struct function *function)
{
    if (family_accesses(function->family) || function->forms & FORM_BRIDGE)
        return true;
    return is_peer(operation->comm, operation->peer) || operation->peer == C_PROC_NULL ||
           (operation->peer == C_ROOT && family_has_root(function->family));
}

static void describe(struct operation *operation, struct frame *frame, const struct function *function)
{
    const struct call *call = &frame->call;
    const struct object *message =
        function->family == FAMILY_MATCHED_RECEIVE ? given_of_kind(frame, KIND_MESSAGE) : NULL;
    operation->comm = message ? message->operation.comm : frame->comm;
    operation->function = NULL;
    frame_restate_function(frame, function);
    if ((!operation->comm && !family_accesses(function->family)) ||
        !exchange_of_call(&operation->exchange, call, &object_types,
                          operation->comm ? &operation->comm->comm.vantage : frame_vantage(frame)))
        return;
    operation->peer = call_either(call, F_DEST, F_ROOT) | call->values[F_TARGET];
    if (function->forms & FORM_PARTITIONED)
        operation->peer |= call->values[F_SOURCE];
    operation->tag = call_either(call, F_TAG, F_SENDTAG);
    operation->bounds_inputs = !family_is_point_to_point(function->family) &&
                               handle_is_predefined(call->values[F_OP], KIND_OP) &&
                               operation->exchange.send.count && !operation->exchange.send.blocks &&
                               datatype_is_of_integers(operation->exchange.send.first.type);
    if (has_valid_peer(operation, function))
        operation->function = function;
}

static void describe_or_recall(struct operation *operation, struct frame *frame,
                               const struct function *function)
{
    if (frame->precedent.has_operation) {
        if (operation != &frame->operation)
            *operation = frame->operation;
        return;
    }
    describe(operation, frame, function);
    frame->precedent.has_operation =
        frame->is_precedent && operation->function && exchange_holds_nothing(&operation->exchange);
    if (frame->precedent.has_operation && operation != &frame->operation)
        frame->operation = *operation;
}

static void start(struct frame *frame, struct object *request)
{
    if (!object_is_made(request))
        return;
    request->state |= OBJECT_ACTIVE;
    *array_push(&frame->started) = request;
}

static bool has_operation(const struct function *function)
{
    enum family family = function->family;
    return family_is_point_to_point(family) || family_is_collective(family) || family_accesses(family);
}

/* Whether it has one that no request stands for. */
static bool has_own_operation(const struct function *function)
{
    return has_operation(function) && !(function->forms & (FORM_NONBLOCKING | FORM_PERSISTENT));
}

static bool may_complete_reads(const struct function *function)
{
    return function->forms & FORM_COMPLETES || function->family == FAMILY_SPLIT_END;
}

static bool completes_later(const struct function *function)
{
    return function->family == FAMILY_GET || function->family == FAMILY_FETCH ||
           (function->family == FAMILY_READ && function->forms & FORM_SPLIT);
}

static void take_pending_reads(struct frame *frame, struct object *owner)
{
    size_t kept = 0;
    array_each (read, &owner->reads) {
        if (call_covers_target(&frame->call, read->peer))
            *array_push(&frame->reads) = *read;
        else
            owner->reads.items[kept++] = *read;
    }
    owner->reads.count = kept;
}

void operations_describe(struct frame *frame, const struct function *function)
{
    enum family family = function->family;
    if (family == FAMILY_START) {
        array_each (request, &frame->requests)
            start(frame, *request);
    } else if (family == FAMILY_CANCEL && object_is_made(frame->requests.items[0])) {
        frame->requests.items[0]->state |= OBJECT_CANCELLING;
    } else if (may_complete_reads(function) && window_or_file(frame)) {
        take_pending_reads(frame, window_or_file(frame));
    }
    if (!has_operation(function))
        return;
    if (frame->comm && family_is_collective(family))
        frame->comm->comm.collectives++;
    struct object *request = function->forms & (FORM_NONBLOCKING | FORM_PERSISTENT)
                                 ? frame->made.items[frame->made.count - 1]
                                 : NULL;
    describe_or_recall(request ? &request->operation : &frame->operation, frame, function);
    if (request && function->forms & FORM_PERSISTENT)
        request->state |= OBJECT_PERSISTENT;
    else if (request)
        start(frame, request);
}

/* The bytes are on record before the event that has their hash. */
static void keep(const struct event *event, const struct buffer *buffer, int64_t bytes)
{
    if (session.keeps_payloads && event && event->hash)
        keeping_add(event->hash, buffer, bytes);
}

static void begin(struct operation *operation, const struct function *function, struct call *call,
                  int64_t request)
{
    const struct exchange *exchange = &operation->exchange;
    enum family family = function->family;
    bool sends = family != FAMILY_RECEIVE && exchange->send.count,
         receives = family != FAMILY_SEND && exchange->receive.count;
    struct event *event = NULL;
    if (family_is_collective(family)) {
        event = call_add_event(call, EVENT_COLLECTIVE_BEGIN, request);
    } else if (family_is_point_to_point(family) && sends) {
        event = call_add_event(call, EVENT_SEND, request);
        event->comm = operation->comm->id;
        event->peer = operation->peer;
        event->tag = operation->tag;
        event->bytes = block_bytes(exchange->send.first);
    }
    operation->sent_hash = 0;
    /* Partitions are filled in after the start. */
    if (sends && !(function->forms & FORM_PARTITIONED)) {
        operation->sent_hash = payload_hash_sent(operation, event);
        if (!operation->sent_hash)
            payload_note_unreadable(call, &exchange->send);
        if (event)
            event->hash = operation->sent_hash;
        else
            call_set(call, F_WRITTEN_HASH, operation->sent_hash);
        keep(event, &exchange->send, INT64_MAX);
    }
    if (receives && !exchange->result_undefined && !guard_can_read_ends(buffer_span(&exchange->receive)))
        payload_note_unreadable(call, &exchange->receive);
    if (family_is_point_to_point(family) && receives && request)
        call_add_event(call, EVENT_RECEIVE_POSTED, request);
}

void operations_begin(struct frame *frame, const struct function *function)
{
    if (has_own_operation(function)) {
        if (frame->operation.function)
            begin(&frame->operation, function, &frame->call, H_NULL);
        return;
    }
    bool starts_others = function->family == FAMILY_START;
    for (size_t i = 0; (starts_others || has_operation(function)) && i < frame->started.count; i++) {
        struct operation *operation = &frame->started.items[i]->operation;
        if (operation->function)
            begin(operation, starts_others ? operation->function : function, &frame->call,
                  frame->started.items[i]->id);
    }
}

/* Changing a buffer that is still being sent is the application's fault, and must not pass for the
 * library's. */
static bool sender_changed_buffer(const struct operation *operation)
{
    return operation->sent_hash && !operation->exchange.in_place &&
           payload_hash_sent(operation, NULL) != operation->sent_hash;
}

static void end_collective(const struct operation *operation, const struct function *function,
                           struct call *call, int64_t request, bool failed)
{
    struct event *event = call_add_event(call, EVENT_COLLECTIVE_END, request);
    event->comm = operation->comm->id;
    event->peer = family_has_root(function->family) ? operation->peer : -1;
    event->collective = schema_collective(function);
    event->sent_bytes = buffer_bytes(&operation->exchange.send);
    event->bytes = buffer_bytes(&operation->exchange.receive);
    event->changed = request && sender_changed_buffer(operation);
    if (operation->exchange.receive.count && !failed)
        event->hash = payload_hash_received(operation, 0);
    keep(event, &operation->exchange.receive, INT64_MAX);
}

static void end_receive(const struct operation *operation, const struct function *function, struct call *call,
                        int64_t request, word status, bool failed)
{
    struct event *event = call_add_event(call, EVENT_RECEIVE, request);
    /* The standard does not say what the status of a partitioned receive holds. */
    bool is_whole = function->forms & FORM_PARTITIONED;
    event->comm = operation->comm->id;
    event->peer = is_whole ? operation->peer : status_field(status, abi.status_source);
    event->tag = is_whole ? operation->tag : status_field(status, abi.status_tag);
    int64_t room = block_bytes(operation->exchange.receive.first);
    event->bytes = is_whole ? room : status_bytes_within(status, failed ? INT64_MAX : room);
    if (!failed)
        event->hash = payload_hash_received(operation, event->bytes);
    keep(event, &operation->exchange.receive, event->bytes);
}

static OUT_OF_LINE void end_read(const struct operation *operation, struct call *call, word status)
{
    bool may_be_short = operation->function->family == FAMILY_READ && status;
    if (operation->exchange.receive.count)
        call_append(call, F_READ_HASHES,
                    payload_hash_received(operation, may_be_short ? status_bytes(status) : INT64_MAX));
}

static void end(const struct operation *operation, const struct function *function, struct call *call,
                int64_t request, word status, bool failed)
{
    if (family_is_collective(function->family)) {
        end_collective(operation, function, call, request, failed);
    } else if (family_accesses(function->family)) {
        end_read(operation, call, status);
    } else {
        struct event *done =
            operation->exchange.send.count && request ? call_add_event(call, EVENT_SEND_DONE, request) : NULL;
        if (done && function->forms & FORM_PARTITIONED)
            done->hash = payload_hash_sent(operation, NULL);
        else if (done)
            done->changed = sender_changed_buffer(operation);
        keep(done, &operation->exchange.send, INT64_MAX);
        if (function->family != FAMILY_SEND && operation->exchange.receive.count && status)
            end_receive(operation, function, call, request, status, failed);
    }
}

static void complete(struct object *request, struct call *call, word status, bool failed)
{
    struct operation *operation = &request->operation;
    int cancelled = 0;
    if (!(request->state & OBJECT_ACTIVE) || !operation->function)
        return;
    if (request->state & OBJECT_TWINNED)
        operation->sent_hash = 0;
    if (request->state & OBJECT_CANCELLING)
        ASK(Test_cancelled, status, (word)&cancelled);
    if (!cancelled)
        end(operation, operation->function, call, request->id, status, failed);
    else if (operation->exchange.send.count || operation->exchange.receive.count)
        call_add_event(call, EVENT_CANCELLED, request->id);
}

static void complete_requests(struct frame *frame, enum error_class error)
{
    struct call *call = &frame->call;
    for (int64_t n = 0, count = call_completion_count(call); n < count; n++) {
        size_t position = (size_t)call_completion_position(call, n);
        word status = frame->statuses + (word)n * abi.status_size;
        int own_error =
            error == CLASS_IN_STATUS ? status_field(status, abi.status_error) : abi.error_classes[error];
        if (position >= frame->requests.count || !object_is_made(frame->requests.items[position]) ||
            own_error == abi.error_classes[CLASS_PENDING])
            continue;
        complete(frame->requests.items[position], call, status, own_error != 0);
        *array_push(&frame->completed) = frame->requests.items[position];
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

/* A truncated receive has still taken its message. */
static bool happened(enum error_class error)
{
    return !error || error == CLASS_TRUNCATE || error == CLASS_IN_STATUS;
}

void operations_end(struct frame *frame, const struct function *function, enum error_class error)
{
    struct call *call = &frame->call;
    enum family family = function->family;
    /* A file that cannot be opened is an outcome that all members share. */
    if (has_own_operation(function) && frame->operation.function &&
        (happened(error) || family == FAMILY_NEW_FILE) && !completes_later(function))
        end(&frame->operation, function, call, H_NULL, frame->statuses, error != 0);
    if (!happened(error) || call_of_was_idle(function, call))
        return;
    if (may_complete_reads(function))
        array_each (read, &frame->reads)
            end_read(read, call, frame->statuses);
    if (family_waits(family)) {
        frame_restate_function(frame, function);
        complete_requests(frame, error);
    } else if (family == FAMILY_PROBE || family == FAMILY_MATCHED_PROBE) {
        note_probe(frame);
    } else if (family == FAMILY_FREE && frame->requests.count) {
        const struct object *request = frame->requests.items[0];
        if (request->state & OBJECT_ACTIVE && request->operation.function &&
            family_is_point_to_point(request->operation.function->family) &&
            request->operation.exchange.send.count)
            call_add_event(call, EVENT_SEND_DONE, request->id);
    }
}

void operations_retire(struct frame *frame, const struct function *function, enum error_class error)
{
    struct operation *own = &frame->operation;
    if (own->function && completes_later(function) && !error && window_or_file(frame)) {
        *array_push(&window_or_file(frame)->reads) = *own;
        own->exchange = (struct exchange){0};
    }
    if (has_own_operation(function) && !frame->precedent.has_operation) {
        own->function = NULL;
        exchange_release(&own->exchange);
    }
    if (may_complete_reads(function))
        operations_clear(&frame->reads);
    enum error_class class = CLASS_NONE;
    if (frame->comm && family_is_collective(function->family) && function->family != FAMILY_NEW_FILE &&
        (!happened(error) ||
         (!frame->call.events.count && call_count_faults(&frame->call, frame_vantage(frame), &class))))
        frame->comm->comm.collectives--; /* the other members know nothing of it */
    for (size_t i = 0; family_waits(function->family) && i < frame->completed.count; i++) {
        struct object *request = frame->completed.items[i];
        request->state &= ~(unsigned)(OBJECT_ACTIVE | OBJECT_CANCELLING);
        if (!(request->state & OBJECT_PERSISTENT) && !(function->forms & FORM_PEEK))
            object_forget(request);
    }
}
