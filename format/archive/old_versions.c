/* Format version 1 has many functions by name alone that are now recorded whole. In such a trace they keep
 * the family that they had. */
#include <fnmatch.h>

#include "format/archive/trace.h"

static const struct {
    enum family family;
    const char *pattern;
} named_in_version_1[] = {
    {FAMILY_UNSUPPORTED, "MPI_@(Session_*|Intercomm_*|Comm_*_buffer*|*_from_@(group|session_pset))"},
    {FAMILY_UNSUPPORTED, "MPI_@(Graph_create|Dist_graph_create*)"},
    {FAMILY_OMITTED, "MPI_@(Win_*|File_*|?(R)@([Pp]ut|[Gg]et|[Aa]ccumulate|[Gg]et_accumulate)?(_c))"},
    {FAMILY_OMITTED,
     "MPI_@(Fetch_and_op|Compare_and_swap|*[Nn]eighbor_all*|P@(send_init|recv_init|ready*|arrived))"},
    {FAMILY_OMITTED, "MPI_@(Buffer_*flush|Comm_call_errhandler|Comm_set_info|Info_set|Grequest_*)"},
    {FAMILY_OMITTED, "MPI_@(Request_get_status_*|*ack_external?(_c))"},
    {FAMILY_LOCAL, "MPI_@(Info_*|Attr_*|*_attr|*[Kk]eyval*|Errhandler_!(set)|Comm_@(create|get)_errhandler)"},
    {FAMILY_LOCAL, "MPI_@(Comm_get_info|Comm_remote_*|Graph*|Dist_graph_*)"},
};

const struct function *function_in_version(const char *name, int version)
{
    static struct function by_name[FUNCTION_COUNT];
    const struct function *function = function_named(name);
    for (size_t i = 0; function && version == 1 && i < LENGTH_OF(named_in_version_1); i++) {
        if (fnmatch(named_in_version_1[i].pattern, name, FNM_EXTMATCH) == 0) {
            by_name[function->id] =
                (struct function){function->name, function->id, named_in_version_1[i].family};
            return &by_name[function->id];
        }
    }
    return function;
}
