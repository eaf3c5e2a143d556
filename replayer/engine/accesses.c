/* The data that goes to and comes from windows and files. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/match/transfer.h"
#include "replayer/contents.h"
#include "replayer/engine/engine.h"

static struct map deferred; /* by the transfer's plan_ref */
static _Alignas(64) uint8_t chunk[CHUNK_BYTES];

static void expect_given(void *context, int64_t offset, int64_t bytes, uint8_t *to)
{
    const struct live *live = context;
    contents_produce(&engine.plan, live->note, live->op == H_PROD ? CONTENTS_FACTOR : CONTENTS_GIVEN, offset,
                     bytes, to);
}

void access_fill(struct live *live)
{
    struct block block = live->send.first;
    for (int64_t offset = 0; offset < block_bytes(block); offset += CHUNK_BYTES) {
        int64_t bytes = MIN(CHUNK_BYTES, block_bytes(block) - offset);
        expect_given(live, offset, bytes, chunk);
        block_scatter(block, offset, bytes, chunk);
        engine_show_progress();
    }
    if (live->plan->function == FN_Compare_and_swap)
        contents_produce(&engine.plan, live->note, CONTENTS_COMPARED, 0, sizeof live->compared,
                         (uint8_t *)live->compared);
}

void access_check_source(const struct live *live)
{
    struct difference wrong =
        payload_compare(live->send.first, block_bytes(live->send.first), expect_given, (void *)live);
    if (wrong.count && !buffer_overlaps_itself(&live->send))
        engine_note("stray-write", live->plan, wrong.offset,
                    "the buffer of %s was changed at offset %" PRId64,
                    function_table[live->plan->function].name, wrong.offset);
}

static void count_checked(const struct contents_verdict *verdict)
{
    atomic_store_explicit(&engine.pulse->checked_bytes, engine.pulse->checked_bytes + verdict->checked,
                          memory_order_relaxed);
}

void access_check_read(const struct live *live)
{
    struct block block = live->receive.first;
    struct contents_verdict verdict = {0};
    for (int64_t offset = 0; offset < block_bytes(block); offset += CHUNK_BYTES) {
        int64_t bytes = MIN(CHUNK_BYTES, block_bytes(block) - offset);
        block_gather(block, offset, bytes, chunk);
        contents_check_read(&engine.plan, live->note, offset, bytes, chunk, &verdict);
        engine_show_progress();
    }
    count_checked(&verdict);
    if (verdict.wrong)
        engine_note("corrupt-message", live->plan, verdict.offset,
                    "%s got wrong data: at offset %" PRId64 " it has %s (%" PRId64 " of %" PRId64
                    " bytes wrong)",
                    function_table[live->plan->function].name, verdict.offset, verdict.text, verdict.wrong,
                    verdict.checked);
}

static uint64_t key_of(const struct plan_transfer *transfer)
{
    return (uint64_t)((const char *)transfer - engine.plan.base);
}

struct live *access_defer(const struct plan_transfer *transfer)
{
    struct live *live = NEW(struct live);
    map_put(&deferred, key_of(transfer), live);
    return live;
}

const struct live *access_deferred(plan_ref transfer)
{
    return map_get(&deferred, (uint64_t)transfer);
}

void access_finish_noted(word status, bool failed)
{
    const struct plan_note *note = step_note();
    for (int64_t i = 0; note && i < note->finish_count; i++) {
        struct live *live =
            map_remove(&deferred, (uint64_t)((const plan_ref *)plan_at(&engine.plan, note->finishes))[i]);
        if (live && live->plan)
            live_finish(live, status, failed);
        free(live);
    }
}

void access_inspect(const char *where,
                    const uint8_t *(*read)(void *context, struct span span, uint8_t *buffer), void *context)
{
    const struct plan_note *note = step_note();
    const struct plan_space *space = plan_at(&engine.plan, note->space);
    const struct plan_value *values = plan_at(&engine.plan, note->values);
    struct contents_verdict verdict = {0};
    for (int64_t i = 0; i < note->value_count; i++) {
        for (int32_t index = values[i].class, more = true; more;
             more = index = space->intervals[index].next) {
            const struct plan_interval *interval = &space->intervals[index];
            for (int64_t at = interval->low; at < interval->high; at += CHUNK_BYTES) {
                struct span span = {at, MIN(at + CHUNK_BYTES, interval->high)};
                contents_check(space, interval, &values[i], span, read(context, span, chunk), &verdict);
                engine_show_progress();
            }
        }
    }
    count_checked(&verdict);
    if (verdict.wrong)
        engine_note("corrupt-message", NULL, verdict.offset,
                    "%s %s, %s holds wrong data: at offset %" PRId64 " it has %s (%" PRId64 " of %" PRId64
                    " bytes wrong)",
                    note->inspects_first ? "before" : "after", worker->call.function->name, where,
                    verdict.offset, verdict.text, verdict.wrong, verdict.checked);
}
