#include <string.h>

#include "work.h"

/* A library's private communicator, kept with the user's: calls are made from both callbacks. */
static int copy_inner(MPI_Comm comm, int key, void *extra, void *inner, void *copy, int *is_copied)
{
    (void)comm, (void)key, (void)extra;
    *is_copied = 1;
    return MPI_Comm_dup(*(MPI_Comm *)inner, *(MPI_Comm **)copy = malloc(sizeof(MPI_Comm)));
}

static int delete_inner(MPI_Comm comm, int key, void *inner, void *extra)
{
    (void)comm, (void)key, (void)extra;
    MPI_Barrier(*(MPI_Comm *)inner);
    MPI_Comm_free(inner);
    free(inner);
    return MPI_SUCCESS;
}

static void use_attributes(MPI_Comm comm, struct dice dice)
{
    MPI_Comm outer, copy, *inner = malloc(sizeof(MPI_Comm));
    MPI_Datatype type, twin;
    int key, found;
    MPI_Comm_dup(comm, &outer);
    MPI_Comm_dup(comm, inner);
    MPI_Comm_create_keyval(copy_inner, delete_inner, &key, NULL);
    MPI_Comm_set_attr(outer, key, inner);
    MPI_Comm_dup(outer, &copy);
    MPI_Comm_get_attr(copy, key, &inner, &found);
    do_collective(*inner, dice);
    MPI_Comm_delete_attr(copy, key);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&outer);

    MPI_Type_contiguous(3, MPI_INT, &type);
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    MPI_Type_set_attr(type, key, &found);
    MPI_Type_dup(type, &twin);
    MPI_Type_get_attr(twin, key, &inner, &found);
    expect(found, "attribute");
    MPI_Type_free(&twin);
    MPI_Type_free(&type);
    MPI_Type_free_keyval(&key);
}

static int errors;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    int rank;
    (void)code;
    MPI_Comm_rank(*comm, &rank);
    errors++;
}

static void make_mistakes(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Comm own;
    int data = 0, size = place_in(comm).size;
    MPI_Comm_dup(comm, &own);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(own, handler);
    MPI_Errhandler_free(&handler);
    errors = 0;
    MPI_Send(&data, 1, MPI_INT, size, 0, own);
    MPI_Recv(&data, -1, MPI_INT, 0, 0, own, MPI_STATUS_IGNORE);
    MPI_Bcast(&data, 1, MPI_INT, size + 3, own);
    MPI_Comm_call_errhandler(own, MPI_ERR_OTHER);
    expect(errors == 4, "number of errors");
    MPI_Comm_get_errhandler(own, &handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&own);
}

static void use_hints(void)
{
    MPI_Info hints, copy;
    char value[32];
    int found, count;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "colour", "green");
    MPI_Info_set(hints, "path", "/some/where");
    MPI_Info_dup(hints, &copy);
    MPI_Info_delete(hints, "colour");
    MPI_Info_get_nkeys(hints, &count);
    MPI_Info_get_valuelen(hints, "path", &count, &found);
    MPI_Info_get(copy, "colour", sizeof value - 1, value, &found);
    expect(found && strcmp(value, "green") == 0, "hint");
    MPI_Info_free(&hints);
    MPI_Info_free(&copy);
}

static int query(void *extra, MPI_Status *status)
{
    (void)extra;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int let_go(void *extra)
{
    (void)extra;
    return MPI_SUCCESS;
}

static int cancel(void *extra, int is_complete)
{
    (void)is_complete;
    return let_go(extra);
}

static void use_own_request(struct dice dice)
{
    MPI_Request request;
    int done;
    MPI_Grequest_start(query, let_go, cancel, NULL, &request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Grequest_complete(request);
    complete(&dice, 1, &request);
}

static void pack_for_others(struct dice dice)
{
    int count = 1 + roll(&dice, 50);
    struct ints data = ints_new(&dice, count), room = ints_new(&dice, count);
    char packed[256];
    MPI_Aint written = 0, read = 0;
    ints_fill(data, 0, count, 3);
    MPI_Pack_external("external32", data.memory, count, data.type, packed, sizeof packed, &written);
    MPI_Unpack_external("external32", packed, written, &read, room.memory, count, room.type);
    ints_expect(room, 0, count, 3, "external data");
    ints_free(&data);
    ints_free(&room);
}

void use_callbacks(MPI_Comm comm, struct dice dice)
{
    if (comm == MPI_COMM_NULL)
        return;
    int kind = roll(&dice, 5);
    if (kind == 0)
        use_attributes(comm, dice);
    else if (kind == 1)
        make_mistakes(comm);
    else if (kind == 2)
        use_hints();
    else if (kind == 3)
        use_own_request(dice);
    else
        pack_for_others(dice);
}
