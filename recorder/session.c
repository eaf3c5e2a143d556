#include "recorder/session.h"

#include <sched.h>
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
#include "recorder/shelter.h"
#include "recorder/status.h"

struct session session;
_Thread_local struct stream *this_stream;

static struct journal_clock first_clock;
static uint64_t job;
static pthread_key_t stream_key;
static _Atomic int open_models; /* MPI_Init and sessions that have not been finalized */
static _Atomic bool has_had_world;
static bool ran_short;
static char *obstacle;   /* to sealing, other than that */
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
    lock_take();
    ((struct stream *)stream)->taken = ((struct stream *)stream)->depth > 0;
    this_stream = NULL;
    lock_release();
}

static struct stream *add_stream(const struct journal_writer *journal)
{
    struct stream *stream = session.streams[session.stream_count] = NEW(struct stream);
    stream->journal = *journal;
    stream->precedents = precedents_new(session.stream_count == 0);
    session.stream_count++;
    return stream;
}

/* Threads that share a stream are replayed in turn, so only one that has long been free is used again. */
static struct stream *find_free_stream(void)
{
    enum { FREE_STREAMS_KEPT = 16 };
    struct stream *oldest = NULL;
    int free_streams = 0;
    for (int i = 1; i < session.stream_count; i++) {
        struct stream *stream = session.streams[i];
        free_streams += !stream->taken;
        if (!stream->taken && (!oldest || stream->journal.last_time < oldest->journal.last_time))
            oldest = stream;
    }
    return free_streams > FREE_STREAMS_KEPT ? oldest : NULL;
}

struct stream *session_take_stream(void)
{
    struct stream *stream = session.calls ? find_free_stream() : session.streams[0];
    if (!stream) {
        SHELTERED;
        SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, session.folder);
        struct journal_writer journal;
        if (session.stream_count == MAX_THREADS)
            return fail_null("more than %d threads make MPI calls", MAX_THREADS);
        if (!journal_create_for_thread(&journal, journals, session.stream_count,
                                       &session.streams[0]->journal))
            return NULL;
        stream = add_stream(&journal);
    }
    stream->taken = true;
    pthread_setspecific(stream_key, stream);
    return this_stream = stream;
}

/* A child must neither write into its parent's journals nor keep them looking alive. */
static void forget_in_child(void)
{
    session.recording = awaits_exit = false;
    lock_reset_in_child();
    for (int i = 0; i < session.stream_count; i++)
        journal_abandon(&session.streams[i]->journal);
}

/* On a disk that is short, that is left to a command, which can do it elsewhere. */
static void seal(void)
{
    if (ran_short || (!obstacle && reserve_allows_sealing() &&
                      seal_finished_rank(session.folder, session.rank, session.size)))
        return;
    if (folder_is_first_with(session.folder, "unsealed"))
        error_print("rank %d leaves sealing to the first command that opens the trace: %s", session.rank,
                    obstacle ? obstacle : error_message());
}

/* The application may still have its results to write. */
static bool has_room_to_seal(const struct ring *ring)
{
    enum { COMPRESSION = 5 };
    uint64_t bytes = 0, steps = 0;
    for (int i = 0; i < session.stream_count; i++) {
        bytes += journal_position(&session.streams[i]->journal);
        steps += (uint64_t)session.streams[i]->finished;
    }
    double kept = ring->cap ? MIN(1, (double)ring->cap * COMPRESSION / (double)bytes) : 1;
    return growth_has_room_for_all(&ring->growth, (uint64_t)(kept * (double)seal_room_needed(bytes, steps)),
                                   session.size);
}

static void finish(void)
{
    SHELTERED;
    watchdog_stop();
    /* This may take long, so it comes while the journals still show that the rank lives. */
    if (session.recording && !circumstances_keep_only_failures())
        keeping_finish();
    lock_take();
    bool was_recording = session.recording;
    session.recording = false;
    for (int i = 0; i < session.stream_count; i++)
        while (session.streams[i]->writing)
            sched_yield();
    clock_refine(&session.streams[0]->journal.header->clock);
    upkeep_report();
    ran_short = session.streams[0]->journal.ring->shortage != NULL;
    if (!has_room_to_seal(session.streams[0]->journal.ring))
        obstacle = text_copy(error_message());
    if (was_recording)
        evidence_withdraw(); /* which the journal must note */
    for (int i = 0; i < session.stream_count; i++)
        journal_close(&session.streams[i]->journal);
    lock_release();
    if (!was_recording)
        return;
    keeping_stop();
    if (!has_had_world)
        evidence_of_ending(ENDING_FINALIZED);
    awaits_exit = circumstances_keep_only_failures();
    if (!awaits_exit)
        seal();
}

/* Without MPI_Finalize, another session may follow at any time, and only the exit tells that none will. */
void session_follow(const struct function *function)
{
    bool starts = function->family == FAMILY_INIT;
    if (function->id != FN_Session_init && function->id != FN_Session_finalize) {
        session.has_world = starts;
        has_had_world = true;
    }
    int change = starts ? 1 : -1;
    if (atomic_fetch_add(&open_models, change) + change == 0 && has_had_world)
        finish();
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    SHELTERED;
    if (session.recording && !open_models)
        finish();
    if (session.recording)
        evidence_of_exit(status);
    if (!awaits_exit)
        return;
    SCOPED char *tally = text_format("%s/" JOURNAL_FOLDER "/ended-well", session.folder);
    if (status != 0) {
        keeping_finish();
        seal();
    } else if (file_tally(tally) == session.size) {
        folder_remove_trace(session.folder);
    }
}

static uint64_t agree_on_job(void)
{
    if (job)
        return hash_words((int64_t)job, session.size);
    if (!session.has_world)
        return hash_words(session.size);
    uint64_t chosen = (uint64_t)first_clock.base_nanoseconds;
    if (getrandom(&chosen, sizeof chosen, GRND_NONBLOCK) < 0)
        chosen ^= (uint64_t)first_clock.base_tick;
    if (session.size > 1)
        ASK(Bcast, (word)&chosen, sizeof chosen, abi.predefined[H_BYTE], 0, abi.predefined[H_COMM_WORLD]);
    return chosen;
}

static void ask_for_rank(const void *mpi_session)
{
    word group = 0;
    if (mpi_session)
        ASK(Group_from_session_pset, abi_load_handle(&abi, KIND_SESSION, mpi_session), (word)PSET_WORLD,
            (word)&group);
    else
        ASK(Comm_group, abi.predefined[H_COMM_WORLD], (word)&group);
    ASK(Group_rank, abi_load_handle(&abi, KIND_GROUP, &group), (word)&session.rank);
    ASK(Group_size, abi_load_handle(&abi, KIND_GROUP, &group), (word)&session.size);
    ASK(Group_free, (word)&group);
}

static bool open_trace(const void *mpi_session, bool *speaks)
{
    struct journal_writer journal;
    session.rank = launcher_facts().rank;
    *speaks = session.rank <= 0;
    if (!abi_describe(&abi, library_handle()))
        return false;
    session.has_world = !mpi_session;
    ask_for_rank(mpi_session);
    *speaks = session.rank == 0;
    uint64_t agreed = agree_on_job(); /* the others wait for this, whether or not we go on */
    if (!reserve_start())
        return false;
    stack_start(!mpirecord_replay_link.active);
    clock_refine(&first_clock);
    struct journal_header header = {
        .rank = session.rank, .ranks = session.size, .clock = first_clock, .started = clock_tick()};
    record_list preamble = circumstances_list();
    header.run = agreed;
    session.folder = folder_join(agreed, &header, &preamble, &journal, speaks);
    free(preamble.items);
    return session.folder && add_stream(&journal);
}

bool session_start(const void *mpi_session)
{
    SHELTERED;
    bool speaks;
    if (!open_trace(mpi_session, &speaks)) {
        if (speaks)
            error_print("not recording: %s", error_message());
        return false;
    }
    if (session.rank == 0 && !mpirecord_replay_link.active) {
        circumstances_warn_of_bad_settings();
        error_print("recording to %s/" ARCHIVE_ANCHOR, session.folder);
    }
    /* Payloads get half. */
    session.streams[0]->journal.ring->cap = circumstances_cap() / (circumstances_keep_payloads() ? 2 : 1);
    if (circumstances_keep_payloads())
        keeping_start(circumstances_cap() / 2);
    session.carryover = carryover_new();
    status_start();
    objects_start();
    comms_start(session.rank, session.size);
    pthread_key_create(&stream_key, release_stream);
    pthread_atfork(NULL, NULL, forget_in_child);
    on_exit(note_exit, NULL);
    evidence_start();
    is_favourite_thread = true;
    session.recording = true;
    upkeep_report();
    watchdog_start();
    return true;
}

void session_give_up(void)
{
    if (!atomic_exchange(&session.recording, false))
        return;
    SHELTERED;
    if (folder_is_first_with(session.folder, "stopped"))
        error_print("rank %d stops recording and runs on, as others may: %s", session.rank, error_message());
    /* On a full disk only the journal's header can say that the rank was not killed here. */
    if (!evidence_of_ending(ENDING_INCOMPLETE))
        session.streams[0]->journal.header->is_torn = true;
}
