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
    struct span copy; /* memory of its own for the input, if it needs that; on the heap if it has no end */
    int64_t bytes;    /* counted as in flight */
    const struct plan_note *note; /* of an access to a window or a file */
    int op;                       /* of an access to a window */
    int64_t aimed_at;             /* the buffer as the call was given it */
    int64_t compared[4];          /* what MPI_Compare_and_swap compares with */
    const int *slots[2];          /* where the library has each neighbour, to receive and to send; or NULL */
};

/* Arrays that a call was given, which a nonblocking one may read until it completes. */
typedef ARRAY(void *) scratch_list;

struct engine_request {
    word handle;
    struct live live; /* has a plan while the request is active */
    scratch_list scratch;
    const struct plan_step *init; /* that made it, if it is persistent */
    int64_t partitions;
    word own_type; /* lets it be made again after the application has freed its type */
    bool altered;  /* it was made again, differently */
    bool reported; /* it completed in another call than in the recording */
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

    ARRAY(word *)
    handles[HANDLE_KINDS]; /* each has a place that never moves: libraries may write to it late */
    ARRAY(struct engine_request *) requests;
    int64_t findings;
};

/* What one thread, or one callback, is at. */
struct worker {
    const struct plan_step *step;
    struct call call, spare_call;
    ARRAY(struct status_room) statuses;
    scratch_list scratch;
    struct origin *origin;
    const struct plan_step *nested; /* the first of the steps that this one's callback is to make */
    int callbacks;                  /* that the library has made during this step */
};

extern struct engine engine;
extern _Thread_local struct worker *worker;

/* threads.c. A rank's threads are in the library side by side, and in the engine one at a time. */
void threads_run(void);
void threads_enter_engine(void);
void threads_leave_engine(void);
int threads_call(mpi_function *function, const word arguments[MAX_PARAMETERS]);

/* Makes the steps that the application made from the callback of the current one. */
void threads_run_nested(void);

/* Calls the library behind the recorder's back, for a question of the engine's own. */
mpi_function *engine_direct(enum function_id id);
#define QUERY(name, ...) ABI_CALL(engine_direct(FN_##name), __VA_ARGS__)

/* Calls it through the recorder, for what changes its state. */
mpi_function *engine_recorded(enum function_id id);
#define ISSUE(name, ...) threads_call(engine_recorded(FN_##name), (const word[MAX_PARAMETERS]){__VA_ARGS__})

/* Leaves a finding on a transfer, or on the current step if that is NULL. `offset` is -1 if there is none. */
__attribute__((format(printf, 4, 5), cold)) void
engine_note(const char *kind, const struct plan_transfer *transfer, int64_t offset, const char *format, ...);

/* The replay cannot be tried here. Passes the last error on, and exits. */
_Noreturn void engine_give_up(void);

/* After MPI_Init: gives up unless the library agrees with the launcher on the rank and the size. */
void engine_confirm_world(void);

static inline void engine_show_progress(void)
{
    atomic_store_explicit(&engine.pulse->progress, engine.pulse->progress + 1, memory_order_relaxed);
}

/* probe.c */
void probe_run(void);

/* pace.c. The first returns whether there are any pauses. */
bool pace_start(void);
void pace_pause_before(const struct plan_step *step);

/* invoke.c */
void step_decode(const struct plan_step *step, struct call *call);
word *handle_slot(enum kind kind, int64_t id);
word handle_value(enum kind kind, int64_t id);
void scratch_clear(scratch_list *scratch);

static inline const struct plan_note *step_note(void)
{
    return plan_at(&engine.plan, worker->step->note);
}

/* Makes the call, and puts its results in place of the recorded ones. Returns the library's error code. */
int invoke(struct call *call);

static inline word status_at(int64_t index)
{
    return (word)worker->statuses.items + (word)index * engine.abi.status_size;
}

/* arena.c: memory at the recorded addresses, or at the same distances from each other. */
bool arena_map(void);
int64_t arena_shift(struct span span);

/* For a pointer that the library has no business following. */
int64_t arena_untouched(int64_t address);
void arena_set_accessible(int64_t address, bool accessible);

/* Mapping is free, but filling is not. Gives up if so many bytes cannot be filled. */
void arena_require_memory(int64_t bytes);

/* Memory of its own, with an inaccessible page on each side, for what the arena does not hold. */
struct span arena_take(int64_t bytes);
void arena_give_back(struct span span);

/* transfers.c */
void live_locate(struct live *live, const struct plan_transfer *plan);
void live_prepare(struct live *live);
void live_aim(const struct live *live, struct call *call);
void live_release(struct live *live);

/* For the items of a partition that has arrived. */
void live_check_part(const struct live *live, int64_t first_item, int64_t items);

/* Checks the outcome, unless the call failed, and releases. `status` is 0 if the application asked for none.
 */
void live_finish(struct live *live, word status, bool failed);

/* statuses.c */
void status_check(const struct live *live, word status);
void status_check_empty(word status);

static inline const struct plan_transfer *sender_of(const struct plan_transfer *transfer)
{
    return transfer->flags & PLAN_RECEIVES ? plan_at(&engine.plan, transfer->partner) : NULL;
}

static inline int64_t sent_bytes(const struct plan_transfer *sender)
{
    return sender && sender->send.count ? block_bytes(plan_block(&engine.plan, &sender->send, 0)) : 0;
}

/* The call that completes such a receive fails, though not every library says so to its caller. */
static inline bool live_is_truncated(const struct live *live)
{
    return live->plan && live->receive.count &&
           sent_bytes(sender_of(live->plan)) > buffer_bytes(&live->receive);
}

static inline int64_t tag_of(const struct plan_transfer *sender)
{
    return sender->flags & PLAN_RETAGGED ? plan_header(&engine.plan)->unused_tag - sender->send_tag
                                         : sender->send_tag;
}

/* payload.c: bytes that follow from a seed and a recorded address, or that are on record. */
enum { CHUNK_BYTES = 16384, POISON = 0xa5 };
void payload_fill(struct block block, int64_t bytes, int64_t shift, uint64_t seed);
void payload_generate(struct block recorded, uint64_t seed, int64_t offset, int64_t bytes, uint8_t *to);

void payload_fill_from(struct block block, const uint8_t *kept);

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

/* Completes the sends that linger: all of them, or those that need no waiting. */
void requests_reap(bool waits);

/* partitions.c */
void partitions_ready(void);
void partitions_await(void);

/* comms.c */
bool comms_make(const struct plan_transfer *plan);

/* Fills in a live's `slots`. */
void comms_find_slots(struct live *live, plan_ref neighbours);

/* accesses.c: the data of transfers to and from windows and files. */
void access_fill(struct live *live);
void access_check_read(const struct live *live);
void access_check_source(const struct live *live);

/* A place for a transfer that goes on until a later step's note says that it is complete. */
struct live *access_defer(const struct plan_transfer *transfer);
const struct live *access_deferred(plan_ref transfer);
void access_finish_noted(word status, bool failed);

/* Checks the intervals that the step's note lists, as `read` gives them: in the buffer, or where they are. */
void access_inspect(const char *where,
                    const uint8_t *(*read)(void *context, struct span span, uint8_t *buffer), void *context);

/* windows.c and files.c. These make a call on a window or a file, and return whether it succeeded. */
bool windows_make_call(void);
bool files_make_call(void);

/* What stands for the name of the step's file, whatever was recorded. To be freed. */
char *files_scratch_path(void);

/* callbacks.c: stand-ins for the application's functions. */
enum {
    OWN_REQUEST_SOURCE = 0,
    OWN_REQUEST_TAG = 77,
    OWN_REQUEST_BYTES = 12
}; /* in a generalized request's status */
word callback_for(const struct call *call, enum field_id id);
void callbacks_raise(void);

/* attributes.c */
void attributes_run(void);
bool attributes_have_callbacks(const struct call *call);
void attributes_follow(const struct call *call);

/* hints.c */
void hints_run(void);
void hints_follow(const struct call *call);

/* steps.c */
void step_run(void);

/* Makes the worker's call, and returns whether it succeeded. */
bool step_make_call(void);

/* Notes an error code that the recorded call did not get. Returns whether there was any error. */
bool step_failed(int error, bool expected);
