/* The plan gives each part of a window or a file a number. In the program, a plain byte follows from that
 * number and its address, and an element that is accumulated is the number itself. */
#include <stdlib.h>

#include "tools/export/program.h"

static int compare_address(const void *address, const void *item)
{
    const struct plan_interval *interval = item;
    return (*(const int64_t *)address >= interval->high) - (*(const int64_t *)address < interval->low);
}

static int compare_class(const void *class, const void *item)
{
    return *(const int32_t *)class - ((const struct plan_value *)item)->class;
}

/* A plain byte that races with a write may be one of several, and goes unchecked. */
static void add_piece(piece_list *pieces, struct piece piece, const struct plan_interval *interval,
                      int64_t least, int64_t most)
{
    piece.seed = least;
    piece.most = most;
    piece.element = interval->element;
    bool is_ordered = interval->element && element_table[interval->element].arithmetic < ARITHMETIC_COMPLEX;
    if (!interval->is_opaque && least >= 0 && (least == most || is_ordered) &&
        (!piece.element || element_c_type(piece.element)))
        *array_push(pieces) = piece;
}

void write_access(struct program *program, const struct plan_transfer *transfer, const struct plan_note *note,
                  bool fills)
{
    if (!note || !note->value_count || !note->stretch.bytes)
        return;
    const struct plan_space *space = program_at(program, note->space);
    const struct datatype *tile = plan_type(&program->plan, note->stretch.type);
    const struct plan_stretch *stretch = &note->stretch;
    piece_list runs = {0}, pieces = {0};
    pieces_pair(
        &runs, plan_block(&program->plan, fills ? &transfer->send : &transfer->receive, 0),
        (struct block){stretch->address, (stretch->skipped + stretch->bytes - 1) / tile->size + 1, tile},
        stretch->skipped, stretch->bytes);
    array_each (run, &runs) {
        for (int64_t at = run->from, end = at + run->bytes; at < end;) {
            const struct plan_interval *interval =
                bsearch(&at, space->intervals, (size_t)space->count, sizeof *interval, compare_address);
            const struct plan_value *value =
                interval ? bsearch(&interval->class, program_at(program, note->values),
                                   (size_t)note->value_count, sizeof *value, compare_class)
                         : NULL;
            struct piece piece = {run->address + at - run->from, at,
                                  (interval ? MIN(end, interval->high) : end) - at};
            if (value)
                add_piece(&pieces, piece, interval, fills ? value->given : value->least,
                          fills ? value->given : value->most);
            if (value && fills && transfer->function == FN_Compare_and_swap &&
                element_c_type(interval->element)) {
                WRITE(program, "SET_EACH(%s, compared, 1, ", element_c_type(interval->element));
                PUT(program, NUMBER ");", value->compared);
                END(program);
            }
            at += piece.bytes;
        }
    }
    free(runs.items);
    pieces_write(program, &pieces, fills, fills && transfer_uses_copy(transfer) ? IN_COPY : IN_BUFFER, 0);
}

static struct piece piece_of(const struct plan_interval *interval)
{
    return (struct piece){interval->low, interval->low, interval->high - interval->low};
}

void write_first_contents(struct program *program, plan_ref space, enum place place, int64_t number)
{
    const struct plan_space *stored = program_at(program, space);
    piece_list pieces = {0};
    for (int64_t i = 0; stored && i < stored->count; i++)
        if (stored->intervals[i].starts_filled)
            add_piece(&pieces, piece_of(&stored->intervals[i]), &stored->intervals[i], START_VALUE,
                      START_VALUE);
    pieces_write(program, &pieces, true, place, number);
}

static int compare_pieces(const void *a, const void *b)
{
    int64_t one = ((const struct piece *)a)->address, other = ((const struct piece *)b)->address;
    return (one > other) - (one < other);
}

void write_inspection(struct program *program, const struct plan_note *note, enum place place, int64_t number)
{
    const struct plan_space *space = program_at(program, note->space);
    const struct plan_value *values = program_at(program, note->values);
    piece_list pieces = {0};
    for (int64_t i = 0; i < note->value_count; i++)
        for (int32_t index = values[i].class, more = true; more; more = index = space->intervals[index].next)
            add_piece(&pieces, piece_of(&space->intervals[index]), &space->intervals[index], values[i].least,
                      values[i].most);
    if (pieces.count)
        qsort(pieces.items, pieces.count, sizeof *pieces.items, compare_pieces);
    pieces_write(program, &pieces, false, place, number);
}
