/* The engine makes one rank's calls on a real library, and checks what comes back against the standard. It
 * runs under the recorder, and leaves its findings in that trace. */
#pragma once

#include <stdatomic.h>

#include "format/abi/abi.h"
#include "format/support/map.h"
#include "recorder/replay_link.h"
#include "replayer/engine/pulse.h"
#include "replayer/plan/plan.h"

/* A transfer between its start and its completion, with its buffers where they really are. */
struct live {
    const struct plan_transfer *plan;
    struct buffer send, receive;
    int64_t send_shift, receive_shift; /* from recorded addresses to these */
    struct span copy;                  /* memory of its own for the input, if it needs that */
    int64_t bytes;                     /* counted as in flight */
};

/* Arrays that a call was given, which a nonblocking one may read until it completes. */
typedef ARRAY(void *) scratch_list;

struct engine_request {
    word handle;
    struct live live; /* has a plan while the request is active */
    scratch_list scratch;
    const struct plan_step *init; /* that made it, if it is persistent */
    word own_type;                /* lets it be made again after the application has freed its type */
    bool altered;                 /* it was made again, differently */
    bool reported;                /* it completed in another call than in the recording */
};

struct engine {
    struct plan plan;
    const struct plan_rank *own;
    int rank;
    struct abi abi;
    void *library;
    mpi_function *recorded[FUNCTION_COUNT], *direct[FUNCTION_COUNT];
    struct replay_link *link;
    struct pulse *pulse;

    const struct plan_step *step;
    struct call call;
    ARRAY(word) handles[HANDLE_KINDS];
    ARRAY(struct engine_request *) requests;
    ARRAY(struct status_room) statuses;
    scratch_list scratch;
    int64_t findings;
};

extern struct engine engine;

/* Calls the library behind the recorder's back, for a question of the engine's own. */
mpi_function *engine_direct(enum function_id id);
#define QUERY(name, ...) ABI_CALL(engine_direct(FN_##name), __VA_ARGS__)

/* Calls it through the recorder, for what changes its state. */
mpi_function *engine_recorded(enum function_id id);
#define ISSUE(name, ...) ABI_CALL(engine_recorded(FN_##name), __VA_ARGS__)

/* Leaves a finding on a transfer, or on the current step if that is NULL. `offset` is -1 if there is none. */
__attribute__((format(printf, 4, 5), cold)) void
engine_note(const char *kind, const struct plan_transfer *transfer, int64_t offset, const char *format, ...);

/* The replay cannot be tried here. Passes the last error on, and exits. */
_Noreturn void engine_give_up(void);

static inline void engine_show_progress(void)
{
    atomic_store_explicit(&engine.pulse->progress, engine.pulse->progress + 1, memory_order_relaxed);
}

/* invoke.c */
void step_decode(const struct plan_step *step, struct call *call);
word *handle_slot(enum kind kind, int64_t id);
word handle_value(enum kind kind, int64_t id);
void scratch_clear(scratch_list *scratch);

/* Makes the call, and puts its results in place of the recorded ones. Returns the library's error code. */
int invoke(struct call *call);

static inline word status_at(int64_t index)
{
    return (word)engine.statuses.items + (word)index * engine.abi.status_size;
}

/* arena.c: memory at the recorded addresses, or at the same distances from each other. */
bool arena_map(void);
int64_t arena_shift(struct span span);

/* For a pointer that the library has no business following. */
int64_t arena_untouched(int64_t address);
void arena_set_accessible(int64_t address, bool accessible);

/* transfers.c */
void live_locate(struct live *live, const struct plan_transfer *plan);
void live_prepare(struct live *live);
void live_aim(const struct live *live, struct call *call);
void live_release(struct live *live);

/* Checks the outcome, unless the call failed, and releases. `status` is 0 if the application asked for none.
 */
void live_finish(struct live *live, word status, bool failed);
void status_check_empty(word status);

/* payload.c: bytes that follow from a seed and a recorded address. */
enum { CHUNK_BYTES = 16384, POISON = 0xa5 };
void payload_fill(struct block block, int64_t bytes, int64_t shift, uint64_t seed);
void payload_generate(struct block recorded, uint64_t seed, int64_t offset, int64_t bytes, uint8_t *to);

/* Fills `to` with what a block should hold from `offset` on. */
typedef void expectation(void *context, int64_t offset, int64_t bytes, uint8_t *to);

struct difference {
    int64_t offset, count;
    uint8_t expected, found;
};

/* Compares the first `bytes` of a block. `count` is 0 if they are right. */
struct difference payload_compare(struct block block, int64_t bytes, expectation *expect, void *context);

/* The receive buffer is poisoned up to `bytes`, and so is the memory around it if `margins`. */
void payload_poison(const struct buffer *buffer, int64_t bytes, bool margins);

/* Finds a byte in the margins that has changed. Spoils the data. */
bool payload_find_stray_write(const struct buffer *buffer, int64_t bytes, int64_t *address);

/* reduction.c */
void reduction_fill(const struct live *live, int64_t bytes);
void reduction_check(const struct live *live);
void reduction_check_input(const struct live *live);
void reduction_register_type(word handle, const struct datatype *type);
word reduction_stand_in(bool commutes, bool large);

/* requests.c */
struct engine_request *request_for(int64_t id);
void requests_begin(const struct plan_transfer *plan, struct live *live);
void requests_start(void);
void requests_complete(void);
void requests_cancel(void);
void requests_free(void);

/* steps.c */
void step_run(void);

/* Notes an error code that the recorded call did not get. Returns whether there was any error. */
bool step_failed(int error, bool expected);
