/* Requests complete where they completed in the recording. A poll that succeeded spins until it does, one
 * that succeeds early keeps its result, and MPI_Waitany is shown only the request that it took. */
#include <stdlib.h>

#include "replayer/engine/engine.h"

struct engine_request *request_for(int64_t id)
{
    struct engine_request **slot = array_slot(&engine.requests, id - H_FIRST_MADE);
    if (!*slot) {
        *slot = NEW(struct engine_request);
        abi_store((word) & (*slot)->handle, engine.abi.handle_sizes[KIND_REQUEST],
                  engine.abi.null_handles[KIND_REQUEST]);
    }
    return *slot;
}

static bool is_null(int64_t id)
{
    return handle_value(KIND_REQUEST, id) == engine.abi.null_handles[KIND_REQUEST];
}

static bool is_active(int64_t id)
{
    return id >= H_FIRST_MADE && request_for(id)->live.plan;
}

static void swap_scratch(struct engine_request *request)
{
    scratch_list held = request->scratch;
    request->scratch = worker->scratch;
    worker->scratch = held;
}

void requests_begin(const struct plan_transfer *plan, struct live *live)
{
    struct engine_request *request = request_for(plan->request);
    bool is_persistent = worker->call.function->forms & FORM_PERSISTENT;
    swap_scratch(request);
    request->init = is_persistent ? worker->step : NULL;
    request->altered = request->reported = false;
    request->own_type = 0;
    request->partitions = worker->call.values[F_PARTITIONS];
    if (!is_persistent) {
        request->live = *live;
        return;
    }
    int64_t type = worker->call.values[F_DATATYPE];
    if (plan->flags & PLAN_VARIES && type >= H_FIRST_MADE)
        ISSUE(Type_dup, handle_value(KIND_TYPE, type), (word)&request->own_type);
    live_release(live);
}

/* A persistent request cannot be aimed, so it is made again. */
static void remake(struct engine_request *request)
{
    struct call *init = &worker->spare_call;
    const struct plan_transfer *sender = sender_of(request->live.plan);
    step_decode(request->init, init);
    const struct plan_transfer *pattern = plan_at(&engine.plan, request->init->transfers[0]);
    bool alters =
        request->live.plan->flags & (PLAN_NEEDS_COPY | PLAN_INERT | PLAN_PINS_TAG | PLAN_RETAGGED) ||
        init->values[F_SOURCE] == C_ANY_SOURCE || init->values[F_TAG] == C_ANY_TAG ||
        (sender && sender->flags & PLAN_RETAGGED);
    if (!(pattern->flags & PLAN_VARIES) || (!alters && !request->altered))
        return;
    request->altered = alters;
    live_aim(&request->live, init);
    if (request->own_type) {
        /* Beyond the trace's own types, each request has a place for one. */
        init->values[F_DATATYPE] =
            H_FIRST_MADE + plan_header(&engine.plan)->types + (request->live.plan->request - H_FIRST_MADE);
        *handle_slot(KIND_TYPE, init->values[F_DATATYPE]) = request->own_type;
    }
    ISSUE(Request_free, (word)&request->handle);
    step_failed(invoke(init), false);
}

void requests_start(void)
{
    for (uint32_t i = 0; i < worker->step->transfer_count; i++) {
        const struct plan_transfer *plan = plan_at(&engine.plan, worker->step->transfers[i]);
        struct engine_request *request = request_for(plan->request);
        request->reported = false;
        live_locate(&request->live, plan);
        live_prepare(&request->live);
        if (request->init &&
            ((const struct plan_transfer *)plan_at(&engine.plan, request->init->transfers[0]))->flags &
                PLAN_VARIES)
            remake(request);
    }
    bool was_unfinished = !call_returned(&worker->call);
    step_failed(invoke(&worker->call), was_unfinished);
}

static void hide_all_but_completed(struct call *call)
{
    static ARRAY(bool) keeps;
    struct list requests = call_requests(call);
    array_reserve(&keeps, requests.length);
    memset(keeps.items, 0, (size_t)requests.length);
    for (int64_t n = 0; n < call_completion_count(call); n++)
        keeps.items[call_completion_position(call, n)] = true;
    for (int64_t i = 0; i < requests.length; i++)
        requests.items[i] = keeps.items[i] ? requests.items[i] : H_NULL;
}

static void take_completions(const struct call *call, bool failed, bool as_recorded)
{
    struct list requests = call_requests(call);
    bool has_statuses = call_either(call, F_STATUS, F_STATUSES);
    for (int64_t n = 0; n < call_completion_count(call); n++) {
        int64_t position = call_completion_position(call, n);
        if (position < 0 || position >= requests.length) {
            engine_note("wrong-result", NULL, -1, "%s returned an index outside its list",
                        call->function->name);
            return;
        }
        int64_t id = requests.items[position];
        struct engine_request *request = id >= H_FIRST_MADE ? request_for(id) : NULL;
        if (request && request->live.plan) {
            live_finish(&request->live, has_statuses ? status_at(n) : 0,
                        failed || live_is_truncated(&request->live));
            request->reported = !as_recorded || call->function->forms & FORM_PEEK;
        } else if (has_statuses && !failed && call->function->family == FAMILY_WAIT_ALL &&
                   !(request && request->reported)) {
            status_check_empty(status_at(n));
        }
    }
}

static bool any_is_active(struct list requests)
{
    for (int64_t i = 0; i < requests.length; i++)
        if (is_active(requests.items[i]))
            return true;
    return false;
}

static ARRAY(struct engine_request *) lingering;

/* Other threads may run during a call, so a request is out of the list while it is tried. */
void requests_reap(bool waits)
{
    for (size_t i = lingering.count; i-- > 0; i = MIN(i, lingering.count)) {
        struct engine_request *request = lingering.items[i];
        int done = waits;
        lingering.items[i] = lingering.items[--lingering.count];
        bool failed =
            step_failed(waits ? ISSUE(Wait, (word)&request->handle, engine.abi.status_ignore)
                              : ISSUE(Test, (word)&request->handle, (word)&done, engine.abi.status_ignore),
                        false);
        if (!done && !failed) {
            *array_push(&lingering) = request;
            continue;
        }
        live_finish(&request->live, 0, failed);
        scratch_clear(&request->scratch);
        free(request->scratch.items);
        free(request);
    }
}

/* Their numbers are free for other requests, as they were in the recording. */
static bool set_aside_lingering(struct list requests)
{
    bool found = false;
    for (int64_t i = 0; i < requests.length; i++) {
        if (!is_active(requests.items[i]) ||
            !(request_for(requests.items[i])->live.plan->flags & PLAN_MAY_LINGER))
            continue;
        struct engine_request *request = request_for(requests.items[i]);
        engine.requests.items[requests.items[i] - H_FIRST_MADE] = NULL;
        requests.items[i] = H_NULL;
        requests_reap(false);
        *array_push(&lingering) = request;
        found = true;
    }
    return found;
}

void requests_complete(void)
{
    struct call *call = &worker->call;
    bool completed_some = call_completion_count(call) > 0;
    bool may_fail = call->values[F_ERROR] || !call_returned(call);
    for (int64_t i = 0; i < call_requests(call).length; i++)
        may_fail |= is_active(call_requests(call).items[i]) &&
                    live_is_truncated(&request_for(call_requests(call).items[i])->live);
    if (completed_some && call->function->family != FAMILY_WAIT_ALL)
        hide_all_but_completed(call);
    for (bool again = true; again;) {
        bool failed = step_failed(invoke(call), may_fail);
        take_completions(call, failed, completed_some);
        if (call_was_idle(call))
            again = !failed && worker->step->kind == STEP_SPIN;
        else
            again = !failed && completed_some && call_completion_count(call) &&
                    any_is_active(call_requests(call));
        if (again && completed_some && set_aside_lingering(call_requests(call)))
            again = any_is_active(call_requests(call));
    }
    access_finish_noted(0, may_fail);
}

/* A cancel has the outcome that it had. The receive of one that succeeded can meet no message, and that of
 * one that failed is first left to complete. A send is not cancelled, since libraries differ on whether it
 * can be: it either goes nowhere or goes through. */
void requests_cancel(void)
{
    int64_t id = worker->call.values[F_REQUEST];
    const struct plan_transfer *plan = is_active(id) ? request_for(id)->live.plan : NULL;
    if (!plan ||
        (plan->function != FN_Grequest_start && (!(plan->flags & PLAN_RECEIVES) || plan->flags & PLAN_SENDS)))
        return;
    for (int done = plan->flags & PLAN_INERT || !plan->partner; !done;)
        if (ISSUE(Request_get_status, handle_value(KIND_REQUEST, id), (word)&done,
                  engine.abi.status_ignore) != 0)
            return;
    step_failed(invoke(&worker->call), false);
}

void requests_free(void)
{
    int64_t id = worker->call.values[F_REQUEST];
    bool was_unfinished = !call_returned(&worker->call);
    if (id == H_UNKNOWN || (id >= H_FIRST_MADE && is_null(id)))
        return;
    step_failed(invoke(&worker->call), was_unfinished);
    struct engine_request *request = id >= H_FIRST_MADE ? request_for(id) : NULL;
    if (request && request->own_type)
        ISSUE(Type_free, (word)&request->own_type);
    if (request && request->live.plan) {
        request->live.copy = (struct span){0}; /* the library may still be reading it */
        live_release(&request->live);
    }
}
