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
#else
#define ABI_NAME "MPICH"
#endif

/* A header's gaps: the optional Fortran types, and what is older or newer than it. */
#ifndef MPI_ERRORS_ABORT
#define MPI_ERRORS_ABORT 0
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
        .handle_size = sizeof(MPI_Comm),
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
            },
        .in_place = (word)MPI_IN_PLACE,
        .status_ignore = (word)MPI_STATUS_IGNORE,
        .statuses_ignore = (word)MPI_STATUSES_IGNORE,
        .status_size = sizeof(MPI_Status),
        .status_source = offsetof(MPI_Status, MPI_SOURCE),
        .status_tag = offsetof(MPI_Status, MPI_TAG),
        .status_error = offsetof(MPI_Status, MPI_ERROR),
        .error_in_status = MPI_ERR_IN_STATUS,
        .error_pending = MPI_ERR_PENDING,
        .error_truncate = MPI_ERR_TRUNCATE,
        .error_unsupported = MPI_ERR_UNSUPPORTED_OPERATION,
        .error_other = MPI_ERR_OTHER,
    };
#define CONSTANT(kind, name) abi->constants[POSITION_OF_##name] = MPI_##name;
#include "format/calls/constants.def"
#define HANDLE(kind, name) abi->predefined[H_##name] = (word)MPI_##name;
#include "format/calls/predefined.def"

    /* MPICH defines the types that it was built without as the null handle. */
    for (int i = 0; i < PREDEFINED_END; i++)
        if (abi->predefined[i] == abi->null_handles[KIND_TYPE])
            abi->predefined[i] = 0;
}
