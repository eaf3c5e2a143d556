/* generate-trace FOLDER ROWS COLUMNS STEPS: writes the journals of a job too large to run here. It is a
 * stencil on a torus, with a node for each row, and collectives along the rows, the columns and the whole. */
#include <stdlib.h>

#include "format/archive/folder.h"
#include "format/archive/properties.h"
#include "format/journal/writer.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"

enum { ROW = H_FIRST_MADE, COLUMN, FACE = H_FIRST_MADE, EDGE = 64, DIRECTIONS = 4 };
enum { FIELD = 0x10000000, HALOS = 0x20000000, RESULTS = 0x30000000 };

static struct journal_writer journal;
static struct call call;
static int64_t now, rows, columns;

/* Each field is followed by its value. */
#define MAKE(name, ...) make(FN_##name, (const int64_t[]){__VA_ARGS__, F_NONE})

static void set_fields(const int64_t *fields)
{
    for (; *fields; fields += 2) {
        if (field_is_list((enum field_id)fields[0]))
            call_append(&call, (enum field_id)fields[0], fields[1]);
        else
            call_set(&call, (enum field_id)fields[0], fields[1]);
    }
}

static void make(enum function_id id, const int64_t *fields)
{
    call_reset(&call, &function_table[id]);
    set_fields(fields);
    journal_write(&journal, RECORD_ENTER, &call, (struct call_part){0}, now += 1000);
    journal_write(&journal, RECORD_LEAVE, &call, (struct call_part){call.present_count}, now += 1000);
}

static void write_property(const char *name, const char *text)
{
    call_reset(&call, NULL);
    call_set_text(&call, F_NAME, name);
    call_set_text(&call, F_TEXT, text);
    journal_write(&journal, RECORD_PROPERTY, &call, (struct call_part){0}, now);
}

static void split(int64_t comm, int64_t first, int64_t count, int64_t stride)
{
    call_reset(&call, NULL);
    set_fields((const int64_t[]){F_ID, comm, F_IDENTITY, 2 * first + comm, F_COMM, H_COMM_WORLD, F_WORDS,
                                 first, F_WORDS, count, F_WORDS, stride, F_NONE});
    journal_write(&journal, RECORD_COMM, &call, (struct call_part){0}, now);
    MAKE(Comm_split, F_COMM, H_COMM_WORLD, F_COLOR, first, F_NEWCOMM, comm);
}

static int64_t neighbour(int64_t row, int64_t column, int64_t direction)
{
    int64_t step = direction % 2 ? 1 : -1;
    return direction < 2 ? row * columns + (column + step + columns) % columns
                         : (row + step + rows) % rows * columns + column;
}

static void make_step(int64_t row, int64_t column, int64_t step)
{
    const int64_t request = H_FIRST_MADE;
    for (int64_t side = 0; side < DIRECTIONS; side++)
        MAKE(Irecv, F_BUF, HALOS + side * 1024, F_COUNT, EDGE, F_DATATYPE, H_DOUBLE, F_SOURCE,
             neighbour(row, column, side), F_TAG, side ^ 1, F_COMM, H_COMM_WORLD, F_NEWREQUEST,
             request + side);
    for (int64_t side = 0; side < DIRECTIONS; side++)
        MAKE(Send, F_BUF, FIELD, F_COUNT, side < 2 ? 1 : EDGE, F_DATATYPE, side < 2 ? FACE : H_DOUBLE, F_DEST,
             neighbour(row, column, side), F_TAG, side, F_COMM, H_COMM_WORLD);
    MAKE(Waitall, F_N, DIRECTIONS, F_REQUESTS, request, F_REQUESTS, request + 1, F_REQUESTS, request + 2,
         F_REQUESTS, request + 3);
    MAKE(Alltoall, F_SENDBUF, FIELD, F_SENDCOUNT, 2, F_SENDTYPE, H_DOUBLE, F_RECVBUF, RESULTS, F_RECVCOUNT, 2,
         F_RECVTYPE, H_DOUBLE, F_COMM, ROW);
    MAKE(Bcast, F_BUF, RESULTS, F_COUNT, EDGE, F_DATATYPE, H_DOUBLE, F_ROOT, step % rows, F_COMM, COLUMN);
    MAKE(Allreduce, F_SENDBUF, FIELD, F_RECVBUF, RESULTS, F_COUNT, 1, F_DATATYPE, H_DOUBLE, F_OP, H_SUM,
         F_COMM, H_COMM_WORLD);
}

static bool write_rank(const char *journals, const char *functions, int64_t row, int64_t column,
                       int64_t steps)
{
    SCOPED char *host = text_format("node%d", (int)row);
    struct journal_header header = {.rank = (int)(row * columns + column),
                                    .ranks = (int)(rows * columns),
                                    .clock = {0, 1000, UINT64_C(1) << 32}};
    if (!journal_create(&journal, journals, header, &(record_list){0}))
        return false;
    now = 0;
    write_property(JOURNAL_FUNCTIONS, functions);
    write_property(PROPERTY_HOST, host);
    write_property(PROPERTY_LIBRARY, "none");
    make(FN_Init, (const int64_t[]){F_NONE});
    split(ROW, row * columns, columns, 1);
    split(COLUMN, column, rows, columns);
    MAKE(Type_vector, F_COUNT, EDGE, F_BLOCKLENGTH, 1, F_STRIDE, EDGE, F_OLDTYPE, H_DOUBLE, F_NEWTYPE, FACE,
         F_EXTENT, (int64_t)((EDGE - 1) * EDGE + 1) * 8);
    MAKE(Type_commit, F_DATATYPE, FACE);
    for (int64_t step = 0; step < steps; step++)
        make_step(row, column, step);
    MAKE(Type_free, F_DATATYPE, FACE);
    MAKE(Comm_free, F_COMM, ROW);
    MAKE(Comm_free, F_COMM, COLUMN);
    make(FN_Finalize, (const int64_t[]){F_NONE});
    bool written = !journal.failed;
    journal_close(&journal);
    return written;
}

int main(int argc, char **argv)
{
    int64_t steps;
    error_command = "generate-trace";
    if (argc != 5 || !text_to_integer(argv[2], 1, 1024, &rows) ||
        !text_to_integer(argv[3], 1, 1024, &columns) || !text_to_integer(argv[4], 0, INT32_MAX, &steps))
        return EXIT_BAD_INPUT;
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, argv[1]), *functions = NULL;
    SCOPED char *anchor = text_format("%s/" ARCHIVE_ANCHOR, argv[1]);
    for (int id = 0; id < FUNCTION_COUNT; id++)
        text_append(&functions, "%s ", function_table[id].name);
    bool written = folder_create(journals) && file_replace(anchor, UNSEALED_ANCHOR, strlen(UNSEALED_ANCHOR));
    for (int64_t rank = 0; written && rank < rows * columns; rank++)
        written = write_rank(journals, functions, rank / columns, rank % columns, steps);
    return written ? EXIT_FINE : error_report(EXIT_FAILED);
}
