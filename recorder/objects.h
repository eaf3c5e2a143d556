/* The handles that the application holds, under the numbers that the trace gives them. */
#pragma once

#include "format/abi/abi.h"
#include "format/calls/exchange.h"
#include "format/journal/writer.h"

/* A transfer or collective, from the call that describes it to the call that completes it. */
struct operation {
    const struct function *function; /* NULL if there is nothing to record */
    struct object *comm;
    struct exchange exchange;
    int64_t peer; /* the destination, root or target */
    int64_t tag;
    int64_t sent_hash;
    bool bounds_inputs; /* it is a reduction of integers by a predefined operation */
};
typedef ARRAY(struct operation) operation_list;
void operations_clear(operation_list *operations);

enum object_state {
    OBJECT_FREED = 1 << 0, /* by the application; others still use it */
    OBJECT_ACTIVE = 1 << 1,
    OBJECT_PERSISTENT = 1 << 2,
    OBJECT_CANCELLING = 1 << 3,
    OBJECT_TWINNED = 1 << 4, /* it has shared its handle, so the library has finished with it */
};

struct object {
    int64_t id;
    enum kind kind;
    unsigned state;
    int holders; /* the application, and the objects that use it; 0 while unused */
    int aliases; /* further references that MPI_Type_get_contents gave out */

    word handle;
    word place;                     /* the variable that the handle was stored in */
    struct object *next, *previous; /* those with the same handle, which libraries do hand out */
    bool claimed;                   /* by a call in progress that may free it */

    ARRAY(struct object *) uses;

    struct operation operation; /* of a request; a message has only the communicator */
    struct {
        struct vantage vantage;
        int64_t collectives;
        uint64_t identity;
        ARRAY(int64_t) members; /* runs of (first, count, stride) */
    } comm;
    operation_list reads; /* of a window or a file: those that it has yet to complete, without a request */
};

/* A thread takes first the objects that it gave up itself, so that a replay's threads rarely wait for a
 * number. */
enum { OWN_SPARES = 8 };
struct spares {
    struct object *items[HANDLE_KINDS][OWN_SPARES];
    int counts[HANDLE_KINDS];
};

extern struct map objects_by_handle[HANDLE_KINDS];
extern type_table object_types;

/* Changes whenever a handle other than a request's comes to mean something else. */
extern uint64_t objects_generation;

/* Registers the predefined handles. */
void objects_start(void);

/* Any handle that we do not know gives the object H_UNKNOWN. */
struct object *object_find(enum kind kind, word handle);

/* Finds a request or a handle that is being freed, for a call that holds it at `place`. */
struct object *object_claim(enum kind kind, word handle, word place);

static inline bool object_is_made(const struct object *object)
{
    return object->id >= H_FIRST_MADE;
}

/* Whether object_claim would give this request for the handle, wherever that is held. */
bool object_is_sole_request_of(const struct object *request, word handle);

/* An object has its number before the library is asked, and its handle after. */
struct object *object_new(enum kind kind);
void object_bind(struct object *object, word handle, word place);
void object_use(struct object *user, struct object *used);

/* Makes a handle another name for a predefined datatype. */
void object_alias_predefined(word handle, enum handle id);

/* The application has given the handle up, or never got it. */
void object_forget(struct object *object);

typedef ARRAY(struct object *) object_list;

/* Any one of a kind that the application holds, or NULL. */
const struct object *object_any(enum kind kind);

/* Those without holders are not in use. */
const object_list *objects_made(enum kind kind);
