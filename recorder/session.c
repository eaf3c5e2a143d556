#include "recorder/session.h"

#include <stdlib.h>
#include <sys/random.h>

#include "format/abi/launcher.h"
#include "format/archive/properties.h"
#include "format/archive/schema.h"
#include "format/archive/seal.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "recorder/clock.h"
#include "recorder/evidence.h"
#include "recorder/library.h"

struct session session = {.lock = PTHREAD_MUTEX_INITIALIZER};
_Thread_local struct stream *this_stream;

static struct journal_clock first_clock;
static uint64_t job;
static pthread_key_t stream_key;
static bool awaits_exit; /* finalized, but whether to keep the trace depends on the exit status */

int64_t session_prepare(void)
{
    circumstances_read_environment();
    session.launcher_socket = launcher_socket();
    job = mpirecord_replay_link.active ? 1 : launcher_job();
    clock_start(&first_clock);
    return clock_tick();
}

static void release_stream(void *stream)
{
    pthread_mutex_lock(&session.lock);
    ((struct stream *)stream)->taken = ((struct stream *)stream)->depth > 0;
    this_stream = NULL;
    pthread_mutex_unlock(&session.lock);
}

static struct stream *add_stream(const struct journal_writer *journal)
{
    struct stream *stream = session.streams[session.stream_count] = NEW(struct stream);
    stream->journal = *journal;
    session.stream_count++;
    return stream;
}

struct stream *session_take_stream(void)
{
    struct stream *stream = NULL;
    for (int i = 0; i < session.stream_count && !stream; i++)
        stream = session.streams[i]->taken ? NULL : session.streams[i];
    if (!stream) {
        SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, session.folder);
        struct journal_writer journal;
        if (session.stream_count == MAX_THREADS)
            return fail_null("more than %d threads make MPI calls", MAX_THREADS);
        if (!journal_create(&journal, journals, session.rank, session.size, session.stream_count,
                            &first_clock))
            return NULL;
        stream = add_stream(&journal);
    }
    stream->taken = true;
    pthread_setspecific(stream_key, stream);
    return this_stream = stream;
}

static void close_journals(void)
{
    for (int i = 0; i < session.stream_count; i++)
        journal_close(&session.streams[i]->journal);
}

/* A child must neither write into its parent's journals nor keep them looking alive. */
static void forget_in_child(void)
{
    session.recording = awaits_exit = false;
    close_journals();
}

static void seal(void)
{
    if (!seal_finished_rank(session.folder, session.rank, session.size))
        error_print("rank %d: %s; the journals are kept, and any command that opens the trace will try again",
                    session.rank, error_message());
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    if (session.recording)
        evidence_of_exit(status);
    if (!awaits_exit)
        return;
    SCOPED char *tally = text_format("%s/" JOURNAL_FOLDER "/ended-well", session.folder);
    if (status != 0)
        seal();
    else if (file_tally(tally) == session.size)
        folder_remove_trace(session.folder);
}

static uint64_t agree_on_job(void)
{
    if (job)
        return hash_words((int64_t)job, session.size);
    uint64_t chosen = (uint64_t)first_clock.base_nanoseconds;
    if (getrandom(&chosen, sizeof chosen, GRND_NONBLOCK) < 0)
        chosen ^= (uint64_t)first_clock.base_tick;
    if (session.size > 1)
        ASK(Bcast, (word)&chosen, sizeof chosen, abi.predefined[H_BYTE], 0, abi.predefined[H_COMM_WORLD]);
    return chosen;
}

static bool open_trace(void)
{
    struct journal_writer journal;
    session.rank = launcher_facts().rank;
    if (!abi_describe(&abi, library_handle()))
        return false;
    ASK(Comm_rank, abi.predefined[H_COMM_WORLD], (word)&session.rank);
    ASK(Comm_size, abi.predefined[H_COMM_WORLD], (word)&session.size);
    stack_start(!mpirecord_replay_link.active);
    clock_refine(&first_clock);
    session.folder = folder_join(agree_on_job(), session.rank, session.size, &first_clock, &journal);
    return session.folder && add_stream(&journal);
}

bool session_start(void)
{
    if (!open_trace()) {
        if (session.rank <= 0)
            error_print("not recording: %s", error_message());
        return false;
    }
    if (session.rank == 0 && !mpirecord_replay_link.active) {
        circumstances_warn_of_bad_settings();
        error_print("recording to %s/" ARCHIVE_ANCHOR, session.folder);
    }
    objects_start();
    comms_start(session.rank, session.size);
    circumstances_write(&session.streams[0]->journal);
    pthread_key_create(&stream_key, release_stream);
    pthread_atfork(NULL, NULL, forget_in_child);
    on_exit(note_exit, NULL);
    evidence_start();
    session.recording = true;
    watchdog_start();
    return true;
}

void session_give_up(void)
{
    error_print("rank %d stops recording and runs on: %s", session.rank, error_message());
    session.recording = false;
    evidence_of_ending(ENDING_INCOMPLETE);
}

void session_finish(void)
{
    watchdog_stop();
    pthread_mutex_lock(&session.lock);
    bool was_recording = session.recording;
    session.recording = false;
    clock_refine(&session.streams[0]->journal.header->clock);
    close_journals();
    pthread_mutex_unlock(&session.lock);
    if (!was_recording)
        return;
    evidence_withdraw();
    awaits_exit = circumstances_keep_only_failures();
    if (!awaits_exit)
        seal();
}
