#include "tests/fuzz/support/plan_promises.h"

#include "format/calls/codec.h"
#include "format/support/text.h"
#include "replayer/plan/plan.h"
#include "tests/fuzz/support/fuzzer.h"

static struct plan plan;

static bool covers(struct plan_ranges stored, struct span span)
{
    range_list ranges = {plan_at(&plan, stored.items), (size_t)stored.count, 0};
    size_t at = ranges_find(&ranges, span.low >> GRANULE_BITS);
    return span_is_empty(span) || (at < ranges.count && ranges.items[at].first <= span.low >> GRANULE_BITS &&
                                   ranges.items[at].last >= (span.high - 1) >> GRANULE_BITS);
}

/* The engine writes all bytes of a buffer, so they must be in memory that it has mapped for them. */
static void require_memory(const struct plan_rank *own, const struct plan_buffer *buffer)
{
    for (int i = 0; i < buffer->count; i++) {
        struct block block = plan_block(&plan, buffer, i);
        struct span span = block_span(block);
        REQUIRE(covers(own->regions, span));
        REQUIRE(span_is_empty(span) || (covers(own->pieces, (struct span){span.low, span.low + 1}) &&
                                        covers(own->pieces, (struct span){span.high - 1, span.high})));
    }
}

/* Likewise for what it puts in a new window. */
static void require_window(const struct call *call, const struct plan_note *note)
{
    const struct plan_space *space = plan_at(&plan, note->space);
    for (int64_t i = 0; space && i < space->count; i++) {
        struct span span = {space->intervals[i].low, space->intervals[i].high};
        if (space->intervals[i].starts_filled)
            REQUIRE(note->is_dynamic ? covers(note->attached, span)
                                     : span.low >= 0 && span.high <= call->values[F_WIN_SIZE]);
    }
}

static void require_step(const struct plan_rank *own, const struct plan_step *step, const struct call *call)
{
    enum family family = call->function->family;
    enum function_id id = function_id(call->function);
    const struct plan_note *note = plan_at(&plan, step->note);
    REQUIRE(family < FAMILY_LOCAL);
    if (id == FN_File_open || id == FN_File_delete)
        REQUIRE(note && note->number < plan_header(&plan)->file_count && !call_either(call, F_WIN, F_NEWWIN));
    if (id == FN_Info_set)
        REQUIRE(!strpbrk(call_text(call, F_VALUE), "/."));
    if (family == FAMILY_NEW_WINDOW && note)
        require_window(call, note);
    /* Nothing else would aim a recorded address at the engine's own memory. */
    for (const uint8_t *field = call->function->parameters; *field; field++)
        if (field_table[*field].kind == KIND_BUFFER)
            REQUIRE(step->transfer_count || step->flags & STEP_REFUSED || family == FAMILY_ATTACH ||
                    !call->values[*field] || (note && (*field == F_BASE || family == FAMILY_SPLIT_END)));
    for (uint32_t i = 0; i < step->transfer_count; i++) {
        const struct plan_transfer *transfer = plan_at(&plan, step->transfers[i]);
        REQUIRE(transfer);
        if (family == FAMILY_START || call->function->forms & (FORM_NONBLOCKING | FORM_PERSISTENT))
            REQUIRE(transfer->request >= H_FIRST_MADE);
        require_memory(own, &transfer->send);
        require_memory(own, &transfer->receive);
    }
}

static void require_steps(const struct plan_rank *own, const struct plan_step *step)
{
    struct call call = {0};
    while (step && step->kind != STEP_END) {
        if (step->kind == STEP_CALL || step->kind == STEP_SPIN) {
            struct decoder from = {(const uint8_t *)(step->transfers + step->transfer_count),
                                   (const uint8_t *)step + step->size, false};
            call_reset(&call, &function_table[step->function]);
            codec_get_call(&from, &call);
            REQUIRE(!from.broken);
            require_step(own, step, &call);
        }
        step = step->kind == STEP_JUMP ? plan_at(&plan, step->number)
                                       : (const void *)((const char *)step + step->size);
    }
    call_release(&call);
}

void plan_require_promises(const char *path)
{
    REQUIRE(plan_open(&plan, path));
    for (int64_t rank = 0; rank < plan_header(&plan)->ranks; rank++) {
        const struct plan_rank *own = &plan_header(&plan)->rank[rank];
        for (int64_t thread = 0; thread < own->threads; thread++)
            require_steps(own, plan_at(&plan, ((const plan_ref *)plan_at(&plan, own->first_steps))[thread]));
    }
    plan_close(&plan);
}
