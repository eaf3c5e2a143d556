/* A partition gets its data just before it is ready, and is checked as soon as it has arrived. */
#include "replayer/engine/engine.h"

static struct engine_request *active_request(void)
{
    int64_t id = worker->call.values[F_REQUEST];
    struct engine_request *request = id >= H_FIRST_MADE ? request_for(id) : NULL;
    return request && request->live.plan ? request : NULL;
}

static void fill(const struct engine_request *request, int64_t first, int64_t last)
{
    const struct live *live = &request->live;
    if (!live->send.count || first < 0 || last < first || last >= request->partitions)
        return;
    struct block block = live->send.first;
    block.count /= request->partitions;
    block.address += first * block.count * block.type->extent;
    block.count *= last - first + 1;
    if (!(live->plan->flags & (PLAN_UNCHECKED | PLAN_CROWDED)))
        payload_fill(block, block_bytes(block), live->send_shift, live->plan->seed);
}

void partitions_ready(void)
{
    const struct call *call = &worker->call;
    const struct engine_request *request = active_request();
    enum function_id id = function_id(call->function);
    struct list listed = call_items(call, id == FN_Pready_list ? F_PARTITION_LIST : F_PARTITION);
    for (int64_t i = 0; request && i < listed.length; i++)
        fill(request, listed.items[i],
             id == FN_Pready_range ? call->values[F_LAST_PARTITION] : listed.items[i]);
    if (request)
        step_make_call();
}

void partitions_await(void)
{
    const struct call *call = &worker->call;
    bool succeeded;
    do
        succeeded = step_make_call();
    while (succeeded && call_was_idle(call) && worker->step->kind == STEP_SPIN);
    const struct engine_request *request = active_request();
    int64_t partition = call->values[F_PARTITION];
    if (succeeded && call->values[F_FLAG] && request && request->live.receive.count && partition >= 0 &&
        partition < request->partitions) {
        int64_t items = request->live.receive.first.count / request->partitions;
        live_check_part(&request->live, partition * items, items);
    }
}
