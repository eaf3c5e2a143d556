/* Filling and checking bytes, with no datatype of the library's in between: that may be the bug. */
#include <stdlib.h>

#include "tools/export/program.h"

/* What lies beyond these is neither filled nor checked. */
enum { MOST_RUNS = SURVEY_EFFORT / 16 };

typedef ARRAY(struct span) span_array;

static void collect(void *context, struct runs runs)
{
    span_array *spans = context;
    if (runs.stride == runs.length)
        runs = runs_as_one(runs);
    for (int64_t i = 0; i < runs.count && spans->count < MOST_RUNS; i++, runs.address += runs.stride) {
        if (spans->count && spans->items[spans->count - 1].high == runs.address)
            spans->items[spans->count - 1].high += runs.length;
        else
            *array_push(spans) = (struct span){runs.address, runs.address + runs.length};
    }
}

void pieces_pair(piece_list *pieces, struct block own, struct block other, int64_t skipped, int64_t bytes)
{
    span_array ours = {0}, theirs = {0};
    block_survey(own, 0, bytes, &(int64_t){SURVEY_EFFORT}, collect, &ours);
    block_survey(other, skipped, bytes, &(int64_t){SURVEY_EFFORT}, collect, &theirs);
    for (size_t i = 0, j = 0; i < ours.count && j < theirs.count;) {
        struct span *one = &ours.items[i], *two = &theirs.items[j];
        int64_t length = MIN(one->high - one->low, two->high - two->low);
        *array_push(pieces) = (struct piece){one->low, two->low, length};
        i += (one->low += length) == one->high;
        j += (two->low += length) == two->high;
    }
    free(ours.items);
    free(theirs.items);
}

const char *element_c_type(enum handle element)
{
    static const char *const integers[2][4] = {
        {"unsigned char", "unsigned short", "unsigned", "unsigned long"},
        {"signed char", "short", "int", "long"}};
    const struct element *type = &element_table[element];
    int bytes = type->bytes;
    switch (type->arithmetic) {
    case ARITHMETIC_NONE:
    case ARITHMETIC_PAIR:
        return NULL;
    case ARITHMETIC_REAL:
        return bytes == 4 ? "float" : bytes == 8 ? "double" : "long double";
    case ARITHMETIC_COMPLEX:
        return bytes == 8 ? "float _Complex" : bytes == 16 ? "double _Complex" : "long double _Complex";
    default:
        return bytes > 8 ? NULL
                         : integers[type->arithmetic != ARITHMETIC_UNSIGNED][__builtin_ctz((unsigned)bytes)];
    }
}

/* How many pieces from the first on are alike and evenly spaced. */
static size_t count_regular(const struct program *program, const struct piece *first, size_t available,
                            enum place place)
{
    const struct area *area = place <= IN_COPY ? area_at(program, program->rank, first->address) : NULL;
    size_t count = 1;
    for (const struct piece *next = first + 1; count < available; next++, count++)
        if (next->bytes != first->bytes || next->seed != first->seed || next->most != first->most ||
            next->element != first->element ||
            next->address - next[-1].address != first[1].address - first->address ||
            next->from - next[-1].from != first[1].from - first->from ||
            (area && area != area_at(program, program->rank, next->address)))
            break;
    return count;
}

static void write_stride(struct program *program, size_t count, int64_t stride)
{
    if (count > 1 && stride)
        WRITE(program, " %c k * %lld", stride < 0 ? '-' : '+', llabs(stride));
}

static void write_group(struct program *program, const struct piece *piece, size_t count, bool fills,
                        enum place place, int64_t number)
{
    const char *type = piece->element ? element_c_type(piece->element) : NULL;
    if (count > 1)
        PUT(program, "for (long k = 0; k < " NUMBER "; k++)\n    ", (int64_t)count);
    if (type)
        WRITE(program, "%s(%s, ", fills ? "SET_EACH" : "EXPECT_EACH", type);
    else
        WRITE(program, "%s%s(", fills ? "fill" : "EXPECT_BYTES",
              place == IN_FILE ? (fills ? "_file" : "_IN_FILE") : "");
    if (place == IN_WINDOW)
        PUT(program, "memory[" NUMBER "]" OFFSET, number, piece->address);
    else if (place == IN_FILE)
        PUT(program, NUMBER, number);
    else
        write_pointer(program, piece->address, piece->address, place == IN_COPY);
    write_stride(program, place == IN_FILE ? 1 : count, piece[count > 1].address - piece->address);
    PUT(program, ", " NUMBER ", " NUMBER, piece->bytes / (type ? element_table[piece->element].bytes : 1),
        piece->seed);
    if (type && !fills) {
        PUT(program, ", " NUMBER, piece->most);
    } else if (!type) {
        PUT(program, ", " NUMBER, piece->from);
        write_stride(program, count, piece[count > 1].from - piece->from);
    }
    WRITE(program, ");");
    END(program);
}

static void join_neighbours(piece_list *pieces)
{
    size_t kept = 0;
    array_each (piece, pieces) {
        struct piece *last = kept ? &pieces->items[kept - 1] : NULL;
        if (last && last->address + last->bytes == piece->address &&
            last->from + last->bytes == piece->from && last->seed == piece->seed &&
            last->most == piece->most && last->element == piece->element)
            last->bytes += piece->bytes;
        else
            pieces->items[kept++] = *piece;
    }
    pieces->count = kept;
}

void pieces_write(struct program *program, piece_list *pieces, bool fills, enum place place, int64_t number)
{
    join_neighbours(pieces);
    for (size_t at = 0, count; at < pieces->count; at += count) {
        count = count_regular(program, &pieces->items[at], pieces->count - at, place);
        write_group(program, &pieces->items[at], count, fills, place, number);
    }
    free(pieces->items);
    *pieces = (piece_list){0};
}
