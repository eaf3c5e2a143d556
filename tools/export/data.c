/* What messages and collectives carry. A byte follows from its sender's seed and its place in that one's
 * area. */
#include <stdlib.h>

#include "format/match/transfer.h"
#include "tools/export/program.h"

static void add_pieces(const struct program *program, piece_list *pieces, struct block own,
                       const struct plan_transfer *sender, int index)
{
    struct block sent = plan_block(&program->plan, &sender->send, index);
    size_t first = pieces->count;
    pieces_pair(pieces, own, sent, 0, MIN(block_bytes(own), block_bytes(sent)));
    for (size_t i = first; i < pieces->count; i++) {
        struct piece *piece = &pieces->items[i];
        piece->from -= area_at(program, sender->rank, piece->from)->span.low;
        piece->seed = area_seed(program, sender);
    }
}

static void write_holes(struct program *program, const struct plan_transfer *transfer)
{
    const struct plan_details *details = program_at(program, transfer->details);
    for (int side = 0; details && side < 2; side++) {
        if (!details->has_hole[side] || !area_at(program, program->rank, details->hole[side]))
            continue;
        WRITE(program, "end_buffer_at(");
        write_pointer(program, details->hole[side], details->hole[side], false);
        WRITE(program, ");");
        END(program);
    }
}

void write_filling(struct program *program, const struct plan_transfer *transfer,
                   const struct plan_note *note)
{
    for (int i = 0; transfer_uses_copy(transfer) && i < transfer->send.count; i++) {
        struct span span = block_span(plan_block(&program->plan, &transfer->send, i));
        const struct area *area = span_is_empty(span) ? NULL : area_at(program, program->rank, span.low);
        if (!area)
            continue;
        if (area->is_absolute)
            program_refuse(program, "a buffer at MPI_BOTTOM that another transfer shares");
        PUT(program, "copy = calloc(1, " NUMBER ");", area->span.high - area->span.low);
        END(program);
        break;
    }
    if (transfer->flags & PLAN_UNCHECKED) {
        write_holes(program, transfer);
    } else if (transfer->send.count && family_reduces(planned_family(transfer))) {
        write_reduction_input(program, transfer);
    } else if (transfer->send.count && family_accesses(planned_family(transfer))) {
        write_access(program, transfer, note, true);
    } else {
        piece_list pieces = {0};
        for (int i = 0; i < transfer->send.count; i++)
            add_pieces(program, &pieces, plan_block(&program->plan, &transfer->send, i), transfer, i);
        pieces_write(program, &pieces, true, transfer_uses_copy(transfer) ? IN_COPY : IN_BUFFER, 0);
    }
}

static bool is_checkable(const struct plan_transfer *transfer)
{
    return transfer && !(transfer->flags & (PLAN_UNCHECKED | PLAN_INVALID));
}

/* Where the library chooses the order of the neighbours, the program does not know whose block is where. */
static void add_blocks(const struct program *program, piece_list *pieces,
                       const struct plan_transfer *transfer)
{
    const struct plan_collective *collective = program_at(program, transfer->partner);
    const struct plan_details *details = program_at(program, transfer->details);
    const struct route *routes = program_at(program, details->routes);
    if (function_table[transfer->function].forms & FORM_NEIGHBOURS && (!routes || details->neighbours))
        return;
    for (int i = 0; i < transfer->receive.count; i++) {
        struct route route =
            routes ? routes[i]
                   : (struct route){transfer->receive.per_peer ? details->first_peer + i : details->root,
                                    transfer->comm_rank};
        const struct plan_transfer *sender =
            route.block >= 0 ? program_at(program, collective->members[route.member]) : NULL;
        if (is_checkable(sender) && sender->send.count)
            add_pieces(program, pieces, plan_block(&program->plan, &transfer->receive, i), sender,
                       sender->send.per_peer ? route.block : 0);
    }
}

void write_checks(struct program *program, const struct plan_transfer *transfer, const struct plan_note *note)
{
    enum family family = planned_family(transfer);
    const struct plan_collective *collective =
        family_is_collective(family) ? program_at(program, transfer->partner) : NULL;
    const struct plan_transfer *sender = !family_is_point_to_point(family) ? transfer
                                         : transfer->flags & PLAN_RECEIVES
                                             ? program_at(program, transfer->partner)
                                             : NULL;
    piece_list pieces = {0};
    if (!is_checkable(transfer) || !transfer->receive.count || transfer->flags & PLAN_RESULT_UNDEFINED ||
        (collective && collective->mismatched))
        return;
    if (family_reduces(family))
        write_reduction_check(program, transfer);
    else if (family_accesses(family))
        write_access(program, transfer, note, false);
    else if (collective)
        add_blocks(program, &pieces, transfer);
    else if (is_checkable(sender) && sender->send.count)
        add_pieces(program, &pieces, plan_block(&program->plan, &transfer->receive, 0), sender, 0);
    pieces_write(program, &pieces, false, IN_BUFFER, 0);
}

void write_status_check(struct program *program, const struct plan_transfer *transfer,
                        const struct plan_note *note, int64_t status)
{
    enum family family = planned_family(transfer);
    const struct plan_transfer *sender =
        transfer->flags & PLAN_RECEIVES ? program_at(program, transfer->partner) : NULL;
    bool has_source = (family_is_point_to_point(family) && family != FAMILY_SEND) || !family_operates(family);
    if (note && note->expected >= 0 && (family == FAMILY_READ || family == FAMILY_WRITE)) {
        PUT(program, "EXPECT(bytes_in(&status[" NUMBER "]), " NUMBER ");", status, note->expected);
        END(program);
    }
    if (!has_source || transfer->flags & PLAN_INVALID || (transfer->flags & PLAN_RECEIVES && !sender) ||
        function_table[transfer->function].forms & FORM_PARTITIONED)
        return;
    PUT(program, "EXPECT_STATUS(status[" NUMBER "], ", status);
    if (sender)
        PUT(program, NUMBER ", " NUMBER ", " NUMBER ");", sender->comm_rank, sender->send_tag,
            sender->send.count ? block_bytes(plan_block(&program->plan, &sender->send, 0)) : 0);
    else
        WRITE(program, "MPI_PROC_NULL, MPI_ANY_TAG, 0);");
    END(program);
}
