/* MPIRECORD_PAYLOAD=full: the bytes behind each hash go into one log, which a rank's threads share. */
#include "format/payload/keep.h"
#include "format/support/error.h"
#include "recorder/guard.h"
#include "recorder/session.h"
#include "recorder/shelter.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct payload_log *payloads;

void keeping_start(uint64_t cap)
{
    payloads = payload_log_create(session.folder, session.rank, cap);
    session.keeps_payloads = payloads != NULL;
    if (!payloads && folder_is_first_with(session.folder, "no-payloads"))
        error_print("rank %d keeps only the hashes of payloads: %s", session.rank, error_message());
}

static void close_log(void)
{
    if (payloads)
        payload_log_close(payloads);
    payloads = NULL;
}

void keeping_stop(void)
{
    pthread_mutex_lock(&lock);
    close_log();
    pthread_mutex_unlock(&lock);
}

/* A replay's are left to its coordinator: here, the time that they take would pass for a hang. */
void keeping_finish(void)
{
    keeping_stop();
    if (session.keeps_payloads && !mpirecord_replay_link.active)
        payloads_compress(session.folder, session.rank);
}

/* A job for guard_run. */
struct addition {
    int64_t hash;
    const struct buffer *buffer;
    int64_t bytes;
    bool failed;
};

static void add(void *context)
{
    struct addition *addition = context;
    addition->failed = !payload_log_add(payloads, addition->hash, addition->buffer, addition->bytes);
}

void keeping_add(int64_t hash, const struct buffer *buffer, int64_t bytes)
{
    struct addition addition = {hash, buffer, bytes};
    int cancel_state; /* a thread that was cancelled in a write would take the lock with it */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    if (payloads && guard_run(add, &addition) && addition.failed) {
        SHELTERED;
        if (folder_is_first_with(session.folder, "no-payloads"))
            error_print("rank %d keeps only the hashes of payloads from here on: %s", session.rank,
                        error_message());
        close_log();
    }
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}
