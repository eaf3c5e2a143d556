/* The calls that folded processes make for a message or a collective. */
#include <stdlib.h>

#include "format/support/text.h"
#include "replayer/reshape/fold.h"

/* A process waits for its requests when it has this many. Their buffers lie one after another, so that its
 * memory does not grow with its ranks. */
enum { MOST_PENDING = 64, MOST_PENDING_BYTES = 1 << 22 };

void fold_wait(struct fold *fold, int process)
{
    struct folded_process *own = &fold->processes[process];
    if (!own->pending)
        return;
    struct call *call = fold_begin(fold, FN_Waitall);
    int64_t *requests = call_set_list(call, F_REQUESTS, own->pending);
    for (int64_t i = 0; i < own->pending; i++)
        requests[i] = H_FIRST_MADE + i;
    call_set(call, F_N, own->pending);
    call_set(call, F_STATUSES, 1);
    own->pending = own->pending_bytes = 0;
    fold_emit(fold, call, process, 0);
}

static void wait_if_full(struct fold *fold, int process)
{
    const struct folded_process *own = &fold->processes[process];
    if (own->pending + 2 > MOST_PENDING || own->pending_bytes >= MOST_PENDING_BYTES)
        fold_wait(fold, process);
}

static int64_t new_request(struct folded_process *own, bool is_abandoned)
{
    return H_FIRST_MADE + (is_abandoned ? MOST_PENDING + own->abandoned++ : own->pending++);
}

/* Returns its new address, which is aligned as the old one. One that cannot move is waited for at once. */
static int64_t place_block(struct folded_process *own, struct block block)
{
    enum { ALIGNMENT = 64 };
    struct span span = block_span(block);
    int64_t bytes = span.high - span.low, start = FIRST_MOVED_ADDRESS + own->pending_bytes;
    own->pending_bytes += (MIN(bytes, LARGEST_MOVED_BUFFER) + (int64_t)3 * ALIGNMENT) & -ALIGNMENT;
    return bytes && bytes < LARGEST_MOVED_BUFFER ? block.address + start - (span.low & -ALIGNMENT)
                                                 : block.address;
}

static void set_place(struct call *call, const struct transfer *transfer)
{
    call_unset(call, F_ORIGIN_SITE);
    call_set(call, F_SITE, transfer->place.site);
    call_set(call, F_ORIGIN, transfer->place.origin);
}

/* One end of a message. The call has its function, type and envelope. */
static void post(struct fold *fold, const struct transfer *transfer, struct block block, int side)
{
    int process = fold->reshaping->process_of[transfer->place.rank];
    struct folded_process *own = &fold->processes[process];
    struct call *call = &fold->call;
    bool is_short = transfer->is_short[side] && !transfer->done;
    bool is_large = transfer_has_form(transfer, FORM_LARGE) && !transfer_has_form(transfer, FORM_PARTITIONED);
    call->function += is_large || block.count > INT32_MAX; /* the large-count form is the next row */
    set_place(call, transfer);
    call_set(call, F_BUF, is_short ? block.address : place_block(own, block));
    call_set(call, F_COUNT, block.count);
    call_set(call, F_NEWREQUEST, new_request(own, is_short));
    if (is_short)
        call_append(call, F_UNREADABLE, transfer->unreadable[side]);
    fold_emit(fold, call, process, transfer->began);
}

static struct call *begin_end(struct fold *fold, enum function_id id, const struct transfer *send,
                              int64_t type)
{
    const struct image *comm = ((const struct operation *)send->mark)->comm;
    struct call *call = fold_begin(fold, id);
    call_set(call, F_DATATYPE, type);
    call_set(call, id == FN_Irecv ? F_SOURCE : F_DEST,
             folded_position(comm, id == FN_Irecv ? send->position : send->dest));
    call_set(call, F_TAG, send->send_tag);
    call_set(call, F_COMM, folded_comm(comm));
    return call;
}

void fold_message(struct fold *fold, const struct transfer *send, const struct transfer *receive)
{
    const struct operation *sender = (const struct operation *)send->mark,
                           *receiver = (const struct operation *)receive->mark;
    struct block sent = send->exchange.send.first, room = receive->exchange.receive.first;
    if (!sender->comm)
        return;
    /* Error handlers are not kept, so a receive that failed and returned gets room enough. */
    bool is_made_up = !receiver || (receive->done && block_bytes(room) < block_bytes(sent));
    const struct datatype *unit =
        datatype_predefined(sent.type->element && sent.type->size ? sent.type->element : H_BYTE);
    begin_end(fold, FN_Irecv, send, is_made_up ? unit->element : receiver->types[1]);
    post(fold, receive,
         is_made_up ? (struct block){FIRST_MOVED_ADDRESS, block_bytes(sent) / unit->size, unit} : room, 1);
    begin_end(fold, transfer_has_form(send, FORM_SYNCHRONOUS) ? FN_Issend : FN_Isend, send, sender->types[0]);
    post(fold, send, sent, 0);
    wait_if_full(fold, fold->reshaping->process_of[send->place.rank]);
    wait_if_full(fold, fold->reshaping->process_of[receive->place.rank]);
}

/* A process takes part as its first rank did; or as the root, or the rank whose buffer was short. */
static int *choose_origins(const struct collective *collective, const struct image *comm, int size)
{
    int *origins = comm->seating ? memory_copy(comm->seating->origins, (size_t)size * sizeof(int)) : NEW(int);
    for (int i = 0; i < collective->group.size; i++)
        if (transfer_ran_short(collective->members[i]))
            origins[folded_position(comm, i)] = i;
    if (family_has_root(transfer_family(collective->first)))
        origins[folded_position(comm, collective->root)] = (int)collective->root;
    return origins;
}

/* A start of a persistent collective is made in its nonblocking form, which is the row before. */
static void begin_member(struct call *call, const struct transfer *member)
{
    call_copy(call, ((const struct operation *)member->mark)->call);
    if (call->function->forms & FORM_PERSISTENT)
        call->function -= call->function->family == FAMILY_BARRIER ? 1 : 2;
    call_unset(call, F_INFO);
    set_place(call, member);
    call->events.count = 0;
    struct event *begin = call_add_event(call, EVENT_COLLECTIVE_BEGIN, H_NULL);
    begin->low = member->low;
    begin->high = member->high;
}

void fold_collective(struct fold *fold, const struct collective *collective, bool may_stay_open)
{
    const struct image *comm = ((const struct operation *)collective->first->mark)->comm;
    int size = comm->seating ? comm->seating->size : 1;
    SCOPED int *origins = choose_origins(collective, comm, size);
    for (int i = 0; i < size; i++) {
        const struct transfer *member = collective->members[origins[i]];
        int process = fold->reshaping->process_of[member->place.rank];
        bool stays_open = may_stay_open && transfer_ran_short(member);
        struct call *call = &fold->spare;
        fold_wait(fold, process);
        begin_member(call, member);
        collective_reseat(fold->reshaping, call, member, origins, size);
        call_set(call, F_COMM, folded_comm(comm));
        if (family_has_root(call->function->family))
            call_set(call, F_ROOT, folded_position(comm, collective->root));
        bool has_request = call->function->forms & FORM_NONBLOCKING;
        call_set(call, F_UNFINISHED, stays_open && !has_request);
        call_unset(call, F_ERROR);
        call_set(call, F_NEWREQUEST,
                 has_request ? new_request(&fold->processes[process], stays_open) : H_NULL);
        fold_emit(fold, call, process, member->began);
        fold_wait(fold, process);
    }
}
