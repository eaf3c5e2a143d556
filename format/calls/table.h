/* The call table and its vocabulary, as C data. The rows are in the .def files beside this one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a field's value means. The handle kinds come first, so that they can index tables. */
enum kind {
    KIND_COMM,
    KIND_TYPE,
    KIND_OP,
    KIND_GROUP,
    KIND_REQUEST,
    KIND_MESSAGE,
    KIND_INFO,
    KIND_ERRHANDLER,
    KIND_WIN,
    KIND_FILE,
    KIND_SESSION,
    KIND_KEYVAL,
    /* An int that may be one of the named constants. */
    KIND_RANK,
    KIND_TAG,
    KIND_INDEX,
    KIND_ORDER,
    KIND_DISTRIBUTION,
    KIND_DARG,
    KIND_THREAD_LEVEL,
    KIND_SPLIT_TYPE,
    KIND_COMPARISON,
    KIND_TOPOLOGY,
    KIND_TYPECLASS,
    KIND_LOCK_TYPE,
    KIND_WHENCE,
    KIND_VIEW_DISP, /* 64 bits */
    /* Named bits. */
    KIND_ASSERTIONS,
    KIND_AMODE,
    /* The rest. */
    KIND_INT,
    KIND_COUNT,        /* an int, or 64 bits in a large-count form */
    KIND_DISPLACEMENT, /* like a count, but always 64 bits in MPI_Neighbor_alltoallw */
    KIND_WEIGHT,       /* in a list that may be MPI_UNWEIGHTED */
    KIND_ERROR_CLASS,
    KIND_HASH,
    KIND_WIDE,   /* MPI_Aint or MPI_Count */
    KIND_BUFFER, /* an address, or one of the BUFFER_ values */
    KIND_STATUS, /* 1 if the application asked for the status */
    KIND_TEXT,
    KIND_SITE,
    KIND_OPAQUE, /* means nothing outside the process, and is not kept */
};
enum { HANDLE_KINDS = KIND_KEYVAL + 1 };

static inline bool kind_is_handle(enum kind kind)
{
    return kind <= KIND_KEYVAL;
}

static inline bool kind_has_constants(enum kind kind)
{
    return kind >= KIND_RANK && kind <= KIND_VIEW_DISP;
}

static inline bool kind_has_modes(enum kind kind)
{
    return kind == KIND_ASSERTIONS || kind == KIND_AMODE;
}

/* How a field gets into or out of the call. NOTED and RESULT are no parameters, but what the recorder
 * learns before and after. */
enum passing {
    PASS_IN,
    PASS_INOUT,
    PASS_NOTED,
    PASS_IN_LIST,
    PASS_NOTED_LIST,
    PASS_OUT_LIST,
    PASS_OUT,
    PASS_RESULT,
};

enum field_id {
    F_NONE,
#define FIELD(id, name, kind, passing, length) F_##id,
#include "format/calls/fields.def"
    FIELD_COUNT,
    /* Rules for a list's length. */
    F_PEERS,     /* the ranks that it exchanges data with */
    F_GRID,      /* the dimensions of the communicator's topology, up to maxdims */
    F_ALL_EDGES, /* the last of the edge index, or the sum of the degrees */
    F_TRIPLES,   /* three times n */
};

struct field {
    const char *name;
    enum kind kind;
    enum passing passing;
    enum field_id length;
};
extern const struct field field_table[FIELD_COUNT];

static inline bool field_is_list(enum field_id id)
{
    return field_table[id].passing >= PASS_IN_LIST && field_table[id].passing <= PASS_OUT_LIST;
}

/* Whether it says how many items a transfer moves. */
static inline bool field_is_amount(enum field_id id)
{
    return id == F_COUNT || id == F_SENDCOUNT || id == F_RECVCOUNT || id == F_SENDCOUNTS ||
           id == F_RECVCOUNTS || id == F_TARGET_COUNT;
}

static inline bool field_is_result(enum field_id id)
{
    return field_table[id].passing >= PASS_OUT_LIST;
}

/* What a function does. Code that interprets calls asks for the family and the forms, not the name. */
enum family {
    FAMILY_SEND,
    FAMILY_RECEIVE,
    FAMILY_SENDRECV,
    FAMILY_MATCHED_RECEIVE,
    FAMILY_BARRIER,
    FAMILY_BCAST,
    FAMILY_GATHER,
    FAMILY_SCATTER,
    FAMILY_ALLGATHER,
    FAMILY_ALLTOALL,
    FAMILY_NEW_COMM,
    FAMILY_NEW_WINDOW,
    FAMILY_NEW_FILE,
    FAMILY_REDUCE,
    FAMILY_ALLREDUCE,
    FAMILY_REDUCE_SCATTER,
    FAMILY_SCAN,
    FAMILY_EXSCAN,
    FAMILY_REDUCE_LOCAL,
    FAMILY_PUT,
    FAMILY_GET,
    FAMILY_ACCUMULATE,
    FAMILY_FETCH, /* updates a window, and gets what was there */
    FAMILY_READ,
    FAMILY_WRITE,
    FAMILY_AGREE,       /* collective over a window or a file, with no data */
    FAMILY_OWN_REQUEST, /* makes a request that needs no other rank */
    FAMILY_PACK,
    FAMILY_UNPACK,
    FAMILY_PROBE,
    FAMILY_MATCHED_PROBE,
    FAMILY_WAIT_ALL,
    FAMILY_WAIT_ANY,
    FAMILY_WAIT_SOME,
    FAMILY_START,
    FAMILY_CANCEL,
    FAMILY_READY, /* lets a partitioned send or a generalized request go on */
    FAMILY_ARRIVED,
    FAMILY_EPOCH, /* synchronises a window, and is not collective */
    FAMILY_SPLIT_END,
    FAMILY_NEW_COMM_OF_GROUP, /* collective over the group alone */
    FAMILY_NEW_TYPE,
    FAMILY_SIZED_TYPE, /* picks a predefined type */
    FAMILY_NEW_OP,
    FAMILY_SETUP, /* local, and later calls depend on it */
    FAMILY_QUERY, /* local, and no later call depends on it */
    FAMILY_INFO,
    FAMILY_ATTRIBUTE,
    FAMILY_RAISE, /* calls an error handler */
    FAMILY_FREE,
    FAMILY_ATTACH,
    FAMILY_DETACH, /* waits for buffered sends */
    FAMILY_INIT,
    FAMILY_FINALIZE,
    FAMILY_ABORT,
    /* Recorded by name alone. */
    FAMILY_LOCAL,       /* a replay loses nothing without it */
    FAMILY_OMITTED,     /* a replay can do the rest, and says that this was left out */
    FAMILY_UNSUPPORTED, /* later calls depend on it, so the trace cannot be replayed */
    FAMILY_FINDING,     /* no call: a replay's note on the call before */
};

enum form {
    FORM_LARGE = 1 << 0,
    FORM_NONBLOCKING = 1 << 1,
    FORM_PERSISTENT = 1 << 2,
    FORM_POLL = 1 << 3, /* may return with nothing done */
    FORM_PEEK = 1 << 4, /* leaves the request as it is, and takes it by value */
    FORM_SYNCHRONOUS = 1 << 5,
    FORM_BUFFERED = 1 << 6,
    FORM_V = 1 << 7,
    FORM_W = 1 << 8,
    FORM_DUPLICATE = 1 << 9,
    FORM_BY_REFERENCE = 1 << 10, /* takes the address of its one handle */
    FORM_NEIGHBOURS = 1 << 11,
    FORM_BRIDGE = 1 << 12, /* joins two groups through their leaders */
    FORM_PARTITIONED = 1 << 13,
    FORM_EXTERNAL = 1 << 14,
    FORM_TOGETHER = 1 << 15,  /* collective over a window or a file */
    FORM_SINGLE = 1 << 16,    /* moves one element, or synchronises with one target */
    FORM_COMPLETES = 1 << 17, /* the one-sided transfers before it */
    FORM_AT_ORIGIN = 1 << 18, /* but not at their targets */
    FORM_AT = 1 << 19,        /* an explicit offset in a file */
    FORM_SHARED = 1 << 20,    /* by the shared file pointer */
    FORM_SPLIT = 1 << 21,     /* ended by a call of its own */
};

enum function_id {
#define CALL(name, family, forms, ...) FN_##name,
#include "format/calls/calls.def"
    FN_Wtime, /* has an entry point of its own, since it returns a double */
    FN_FINDING,
    FN_HELD, /* part of a snapshot */
    FUNCTION_COUNT
};

enum { MAX_PARAMETERS = 13 };

struct function {
    const char *name;
    enum function_id id;
    enum family family;
    unsigned forms;
    uint8_t parameters[MAX_PARAMETERS + 1]; /* field ids, up to F_NONE */
};
extern const struct function function_table[FUNCTION_COUNT];

static inline enum function_id function_id(const struct function *function)
{
    return function->id;
}

/* Whether a call of the family moves data or takes part in a collective. */
static inline bool family_operates(enum family family)
{
    return family <= FAMILY_UNPACK;
}

static inline bool family_is_point_to_point(enum family family)
{
    return family <= FAMILY_MATCHED_RECEIVE;
}

static inline bool family_is_collective(enum family family)
{
    return family >= FAMILY_BARRIER && family <= FAMILY_EXSCAN;
}

static inline bool family_reduces(enum family family)
{
    return family >= FAMILY_REDUCE && family <= FAMILY_REDUCE_LOCAL;
}

static inline bool family_is_one_sided(enum family family)
{
    return family >= FAMILY_PUT && family <= FAMILY_FETCH;
}

/* Whether it reads or writes a window or a file. */
static inline bool family_accesses(enum family family)
{
    return family >= FAMILY_PUT && family <= FAMILY_WRITE;
}

static inline bool family_makes_comm(enum family family)
{
    return family == FAMILY_NEW_COMM || family == FAMILY_NEW_COMM_OF_GROUP;
}

static inline bool family_has_root(enum family family)
{
    return (family >= FAMILY_BCAST && family <= FAMILY_SCATTER) || family == FAMILY_REDUCE;
}

static inline bool family_waits(enum family family)
{
    return family >= FAMILY_WAIT_ALL && family <= FAMILY_WAIT_SOME;
}

static inline bool function_frees(const struct function *function)
{
    return function->forms & FORM_BY_REFERENCE && function->family != FAMILY_SETUP;
}

/* Whether the call is given the address of a parameter that it reads. */
static inline bool function_takes_address(const struct function *function, enum field_id id)
{
    return function->forms & FORM_BY_REFERENCE ||
           (field_table[id].passing == PASS_INOUT && !(function->forms & FORM_PEEK));
}

static inline bool field_is_given_handle(enum field_id id)
{
    return kind_is_handle(field_table[id].kind) && !field_is_result(id);
}

static inline bool field_is_made_handle(enum field_id id)
{
    return kind_is_handle(field_table[id].kind) && field_table[id].passing == PASS_OUT;
}

/* It is unrolled, so where the compiler knows the function, only the parameters that matter leave any code.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses,readability-else-after-return): `position` is a declarator */
#define function_each(position, function)                                                                    \
    _Pragma("GCC unroll 13") for (int position = 0; position < MAX_PARAMETERS;                               \
                                  position++) if (!(function)->parameters[position]) break;                  \
    else
/* NOLINTEND(bugprone-macro-parentheses,readability-else-after-return) */

/* Where a field stands among the parameters, or -1. */
int function_position(const struct function *function, enum field_id id);

/* Both return NULL or F_NONE for a name that is not in the table. */
const struct function *function_named(const char *name);
enum field_id field_named(const char *name);

/* A named constant is stored as a small negative number, and every other negative number moves down by
 * CONSTANT_ROOM to make way. */
enum constant_position {
#define CONSTANT(kind, name) POSITION_OF_##name,
#include "format/calls/constants.def"
    CONSTANT_COUNT
};
enum {
#define CONSTANT(kind, name) C_##name = -1 - POSITION_OF_##name,
#include "format/calls/constants.def"
    CONSTANT_ROOM = 64
};

struct constant {
    const char *name;
    enum kind kind;
};
extern const struct constant constant_table[CONSTANT_COUNT];

enum mode_position {
#define MODE(kind, name) POSITION_OF_MODE_##name,
#include "format/calls/modes.def"
    MODE_COUNT
};
enum {
#define MODE(kind, name) MODE_##name = 1 << POSITION_OF_MODE_##name,
#include "format/calls/modes.def"
};
extern const struct constant mode_table[MODE_COUNT];

enum error_class {
    CLASS_NONE, /* or one that the standard does not name */
#define CLASS(name) CLASS_##name,
#include "format/calls/errors.def"
    CLASSES_END
};
extern const char *const error_class_names[CLASSES_END];

/* The process sets that every library has. */
#define PSET_WORLD "mpi://WORLD"
#define PSET_SELF "mpi://SELF"

enum { BUFFER_BOTTOM = 0, BUFFER_IN_PLACE = -1, BUFFER_AUTOMATIC = -2 };

/* A handle's value. Those that a rank makes count up from H_FIRST_MADE within each kind, and a number is
 * used again once its object is gone. */
enum handle {
    H_NULL,
    H_UNKNOWN, /* made by a call that is recorded by name alone, or no handle at all */
#define HANDLE(kind, name) H_##name,
#include "format/calls/predefined.def"
    PREDEFINED_END,
    H_FIRST_MADE = 128
};

struct predefined {
    const char *name;
    enum kind kind;
};
extern const struct predefined predefined_table[PREDEFINED_END];

static inline bool handle_is_predefined(int64_t value, enum kind kind)
{
    return value > H_UNKNOWN && value < PREDEFINED_END && predefined_table[value].kind == kind;
}
