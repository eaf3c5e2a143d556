/* What a status must say. */
#include <inttypes.h>

#include "replayer/engine/engine.h"

static int64_t bytes_in(word status)
{
    int64_t bytes = 0;
    QUERY(Get_elements_x, status, engine.abi.predefined[H_BYTE], (word)&bytes);
    return bytes;
}

static void check_status_holds(const struct plan_transfer *plan, word status, int64_t source, int64_t tag,
                               int64_t bytes)
{
    const struct abi *abi = &engine.abi;
    int wanted_source = (int)abi_constant_from_trace(abi, source),
        found_source = *(const int *)(status + abi->status_source);
    int wanted_tag = (int)abi_constant_from_trace(abi, tag),
        found_tag = *(const int *)(status + abi->status_tag);
    int64_t found_bytes = bytes_in(status);
    if (found_source != wanted_source || found_tag != wanted_tag || found_bytes != bytes)
        engine_note("wrong-status", plan, -1,
                    "the status of %s%s says source %d, tag %d, %" PRId64
                    " bytes, not source %d, tag %d, %" PRId64 " bytes",
                    plan ? function_table[plan->function].name : "an inactive request",
                    source == C_PROC_NULL ? " from MPI_PROC_NULL" : "", found_source, found_tag, found_bytes,
                    wanted_source, wanted_tag, bytes);
}

void status_check_empty(word status)
{
    check_status_holds(NULL, status, C_ANY_SOURCE, C_ANY_TAG, 0);
}

static void check_file_status(const struct live *live, word status)
{
    if (live->note && live->note->expected >= 0 && bytes_in(status) != live->note->expected)
        engine_note("wrong-status", live->plan, -1, "the status of %s says %" PRId64 " bytes, not %" PRId64,
                    function_table[live->plan->function].name, bytes_in(status), live->note->expected);
}

void status_check(const struct live *live, word status)
{
    const struct plan_transfer *plan = live->plan, *sender = sender_of(plan);
    enum family family = function_table[plan->function].family;
    if (family == FAMILY_READ || family == FAMILY_WRITE)
        check_file_status(live, status);
    else if (plan->function == FN_Grequest_start)
        check_status_holds(plan, status, OWN_REQUEST_SOURCE, OWN_REQUEST_TAG, OWN_REQUEST_BYTES);
    bool has_source = (family_is_point_to_point(family) && family != FAMILY_SEND) || !family_operates(family);
    int cancelled = 0;
    if (!has_source || plan->flags & (PLAN_INVALID | PLAN_MAY_RACE) ||
        function_table[plan->function].forms & FORM_PARTITIONED)
        return;
    if (!(plan->flags & PLAN_RECEIVES))
        check_status_holds(plan, status, C_PROC_NULL, C_ANY_TAG, 0);
    else if (sender)
        check_status_holds(plan, status, sender->comm_rank, tag_of(sender), sent_bytes(sender));
    else if (plan->flags & PLAN_INERT && QUERY(Test_cancelled, status, (word)&cancelled) == 0 && !cancelled)
        engine_note("wrong-status", plan, -1,
                    "%s was cancelled with no message for it, but its status says otherwise",
                    function_table[plan->function].name);
}
