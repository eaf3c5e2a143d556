/* Windows have memory of their own, apart from all buffers: what they hold is then only what accesses put
 * there. */
#include <inttypes.h>
#include <sys/mman.h>

#include "format/support/error.h"
#include "replayer/contents.h"
#include "replayer/engine/engine.h"

struct window {
    struct span memory; /* that we gave it */
    int64_t base;
    const struct plan_note *making;
};

static ARRAY(struct window) windows;

/* Every origin must know where a dynamic window's memory is, with no word from its target. So that is at a
 * fixed place below where programs and their heaps lie, and each of several windows has its own. */
static int64_t dynamic_address(const struct plan_note *note, int64_t recorded)
{
    enum { FOLD_BITS = 45, WINDOW_BITS = 36, WINDOWS_APART = 61 };
    return (INT64_C(1) << (FOLD_BITS - 1)) + (recorded & ((INT64_C(1) << FOLD_BITS) - 1)) +
           (note->number % WINDOWS_APART << WINDOW_BITS);
}

static uint8_t *address_in(const struct window *window, int64_t offset)
{
    return (uint8_t *)(window->making->is_dynamic ? dynamic_address(window->making, offset)
                                                  : window->base + offset);
}

static void map_attached(const struct window *window, bool maps)
{
    const struct range *granules = plan_at(&engine.plan, window->making->attached.items);
    for (int64_t i = 0; i < window->making->attached.count; i++) {
        void *wanted = address_in(window, granules[i].first << GRANULE_BITS);
        size_t size = (size_t)(granules[i].last - granules[i].first + 1) << GRANULE_BITS;
        if (!maps) {
            munmap(wanted, size);
        } else if (address_in(window, granules[i].last << GRANULE_BITS) + (1 << GRANULE_BITS) !=
                       (uint8_t *)wanted + size ||
                   mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                        0) != wanted) {
            error_set("rank %d has no room for the memory of a dynamic window", engine.rank);
            engine_give_up();
        }
    }
}

static void fill(const struct window *window)
{
    enum { PROGRESS_BYTES = 1 << 24 };
    const struct plan_space *space = plan_at(&engine.plan, window->making->space);
    int64_t bytes = 0;
    for (int64_t i = 0; space && i < space->count; i++)
        bytes += space->intervals[i].starts_filled ? space->intervals[i].high - space->intervals[i].low : 0;
    arena_require_memory(bytes);
    for (int64_t i = 0; space && i < space->count; i++) {
        const struct plan_interval *interval = &space->intervals[i];
        for (int64_t at = interval->low; interval->starts_filled && at < interval->high;
             at += PROGRESS_BYTES) {
            contents_generate(space, interval, START_VALUE,
                              (struct span){at, MIN(at + PROGRESS_BYTES, interval->high)},
                              address_in(window, at));
            engine_show_progress();
        }
    }
}

static bool make_window(const struct plan_note *note)
{
    struct call *call = &worker->call;
    struct window window = {.making = note};
    bool is_allocated = function_position(call->function, F_ADDRESS) >= 0;
    if (note->is_dynamic) {
        map_attached(&window, true);
    } else if (!is_allocated) {
        int64_t alignment = call->values[F_BASE] & 4095;
        window.memory = arena_take(MAX(0, MIN(call->values[F_WIN_SIZE], INT64_MAX / 2)) + alignment);
        window.base = call->values[F_BASE] || call->values[F_WIN_SIZE] ? window.memory.low + alignment : 0;
        call_set(call, F_BASE, window.base);
    }
    if (!is_allocated)
        fill(&window);
    if (!step_make_call())
        return false;
    if (is_allocated) {
        window.base = call->values[F_ADDRESS];
        fill(&window);
    }
    *array_slot(&windows, note->number) = window;
    return true;
}

static const uint8_t *read_window(void *window, struct span span, uint8_t *buffer)
{
    (void)buffer;
    return address_in(window, span.low);
}

static void inspect(const struct plan_note *note)
{
    struct window *window = array_slot(&windows, note->number);
    if (window->making && note->value_count && !family_is_one_sided(worker->call.function->family))
        access_inspect("the rank's window", read_window, window);
}

static void aim_at_dynamic_memory(struct call *call, const struct plan_note *note)
{
    if (family_is_one_sided(call->function->family))
        call_set(call, F_TARGET_DISP,
                 call->values[F_TARGET_DISP] + dynamic_address(note, note->lowest) - note->lowest);
    else if (function_position(call->function, F_BASE) >= 0)
        call_set(call, F_BASE, dynamic_address(note, call->values[F_BASE]));
}

/* A poll that found nothing in the recording is not made: if it succeeded, the epoch would end twice. */
bool windows_make_call(void)
{
    struct call *call = &worker->call;
    const struct plan_note *note = step_note();
    if (call->function->family == FAMILY_NEW_WINDOW)
        return make_window(note);
    if (call->function->forms & FORM_POLL && worker->step->kind != STEP_SPIN)
        return true;
    if (note->is_dynamic)
        aim_at_dynamic_memory(call, note);
    if (note->inspects_first)
        inspect(note);
    bool succeeded = step_make_call();
    while (succeeded && call_was_idle(call))
        succeeded = step_make_call();
    if (succeeded && !note->inspects_first)
        inspect(note);
    /* A library may round a part up. */
    if (succeeded && call->values[F_FOUND_SIZE] < note->expected && call->function->family == FAMILY_QUERY)
        engine_note("wrong-result", NULL, -1, "%s gave a size of %" PRId64 ", not %" PRId64,
                    call->function->name, call->values[F_FOUND_SIZE], note->expected);
    struct window *window = array_slot(&windows, note->number);
    if (succeeded && function_frees(call->function) && window->making) {
        map_attached(window, false);
        arena_give_back(window->memory);
    }
    return succeeded;
}
