/* Compiled once for each ABI, against its mpi.h, with ABI_DESCRIBE naming the result. */
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>

#include "format/abi/abi.h"

/* Open MPI's handles are the addresses of its variables, which we look up instead of linking to. The lookup
 * is global because the program may hold its own copy of one. */
#ifdef OPEN_MPI
#define ABI_NAME "Open MPI"
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) dlsym(RTLD_DEFAULT, #global)
#undef MPI_LB
#undef MPI_UB
#define MPI_LB dlsym(RTLD_DEFAULT, "ompi_mpi_lb")
#define MPI_UB dlsym(RTLD_DEFAULT, "ompi_mpi_ub")
#define MPI_SESSION_NULL_FALLBACK dlsym(RTLD_DEFAULT, "ompi_mpi_instance_null")
#elif defined MPI_ABI_VERSION
#define ABI_NAME "standard"
#else
#define ABI_NAME "MPICH"
/* These two are variables of the library's. */
static word variable(const char *name)
{
    const word *place = dlsym(RTLD_DEFAULT, name);
    return place ? *place : 0;
}
#define MPI_UNWEIGHTED variable("MPI_UNWEIGHTED")
#define MPI_WEIGHTS_EMPTY variable("MPI_WEIGHTS_EMPTY")
#define MPI_SESSION_NULL_FALLBACK 0x38000000
#endif

/* A header's gaps: the optional Fortran types, and what is older or newer than it. */
#ifndef MPI_ERRORS_ABORT
#define MPI_ERRORS_ABORT dlsym(RTLD_DEFAULT, "ompi_mpi_errors_abort")
#endif
#ifndef MPI_SESSION_NULL
#define MPI_SESSION_NULL MPI_SESSION_NULL_FALLBACK
#endif
#ifndef MPI_BUFFER_AUTOMATIC
#define MPI_BUFFER_AUTOMATIC (-2)
#endif
#ifndef MPI_INTEGER16
#define MPI_INTEGER16 0
#endif
#ifndef MPI_REAL16
#define MPI_REAL16 0
#endif
#ifndef MPI_COMPLEX32
#define MPI_COMPLEX32 0
#endif

_Static_assert(sizeof(MPI_Status) <= sizeof(struct status_room), "a status must fit its room");
_Static_assert(sizeof(MPI_Aint) == sizeof(word) && sizeof(MPI_Count) == sizeof(word),
               "wide values are words");

void ABI_DESCRIBE(struct abi *abi)
{
    *abi = (struct abi){
        .name = ABI_NAME,
        .null_handles =
            {
                [KIND_COMM] = (word)MPI_COMM_NULL,
                [KIND_TYPE] = (word)MPI_DATATYPE_NULL,
                [KIND_OP] = (word)MPI_OP_NULL,
                [KIND_GROUP] = (word)MPI_GROUP_NULL,
                [KIND_REQUEST] = (word)MPI_REQUEST_NULL,
                [KIND_MESSAGE] = (word)MPI_MESSAGE_NULL,
                [KIND_INFO] = (word)MPI_INFO_NULL,
                [KIND_ERRHANDLER] = (word)MPI_ERRHANDLER_NULL,
                [KIND_WIN] = (word)MPI_WIN_NULL,
                [KIND_FILE] = (word)MPI_FILE_NULL,
                [KIND_SESSION] = (word)MPI_SESSION_NULL,
                [KIND_KEYVAL] = (word)MPI_KEYVAL_INVALID,
            },
        .in_place = (word)MPI_IN_PLACE,
        .automatic = (word)MPI_BUFFER_AUTOMATIC,
        .unweighted = (word)MPI_UNWEIGHTED,
        .weights_empty = (word)MPI_WEIGHTS_EMPTY,
        .status_ignore = (word)MPI_STATUS_IGNORE,
        .statuses_ignore = (word)MPI_STATUSES_IGNORE,
        .status_size = sizeof(MPI_Status),
        .status_source = offsetof(MPI_Status, MPI_SOURCE),
        .status_tag = offsetof(MPI_Status, MPI_TAG),
        .status_error = offsetof(MPI_Status, MPI_ERROR),
    };
    memset(abi->handle_sizes, sizeof(MPI_Comm), sizeof abi->handle_sizes);
    abi->handle_sizes[KIND_FILE] = sizeof(MPI_File);
    abi->handle_sizes[KIND_KEYVAL] = sizeof(int);
#define MODE(kind, name) abi->modes[POSITION_OF_MODE_##name] = MPI_MODE_##name;
#include "format/calls/modes.def"
#define CLASS(name) abi->error_classes[CLASS_##name] = MPI_ERR_##name;
#include "format/calls/errors.def"
#define CONSTANT(kind, name) abi->constants[POSITION_OF_##name] = (int)MPI_##name;
#include "format/calls/constants.def"
#define HANDLE(kind, name) abi->predefined[H_##name] = (word)MPI_##name;
#include "format/calls/predefined.def"

    /* MPICH defines the types that it was built without as the null handle. */
    for (int i = 0; i < PREDEFINED_END; i++)
        if (abi->predefined[i] == abi->null_handles[KIND_TYPE])
            abi->predefined[i] = 0;
}
