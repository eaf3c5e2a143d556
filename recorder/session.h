/* The recording of this process, from when it starts MPI until it has ended it. */
#pragma once

#include <pthread.h>

#include "format/cut/carryover.h"
#include "format/version.h"
#include "recorder/frame.h"
#include "recorder/lock.h"
#include "recorder/replay_link.h"
#include "recorder/stack.h"

/* A thread's journal and its calls in progress. The atomics are for the watchdog. */
struct stream {
    struct journal_writer journal;
    bool taken;
    bool is_asking;       /* the recorder is at work, and any call is the library's answering it */
    _Atomic bool writing; /* into its journal, which it does without the lock */
    struct spares spares;
    int depth;
    struct frame *frames[MAX_CALL_DEPTH], *usual_frames[MAX_CALL_DEPTH];
    struct precedents precedents;
    int64_t idle_site;                /* of the last call, if that was a poll in vain */
    void *const *_Atomic entry_frame; /* of the outermost call, while it lasts */
    _Atomic int64_t finished;         /* calls, polls in vain not counted */
    _Atomic int64_t polls;            /* in vain */
    _Atomic bool stack_wanted;        /* cleared once `polling_stack` is filled */
    struct stack polling_stack;
};

struct session {
    _Atomic bool recording;
    int rank, size;
    _Atomic bool has_world; /* it is between MPI_Init and MPI_Finalize */
    bool keeps_payloads;
    int launcher_socket;
    char *folder;
    struct stream *streams[MAX_THREADS];
    _Atomic int stream_count;
    _Atomic int64_t calls;
    struct carryover *carryover;
    int64_t last_tick;
};

extern struct session session;
extern struct replay_link mpirecord_replay_link;
extern _Thread_local struct stream *this_stream;

/* Around the call that first starts MPI. session_prepare gives the time; if session_start fails, the
 * application runs on. `mpi_session` is where MPI_Session_init stored its handle, or NULL after MPI_Init. */
int64_t session_prepare(void);
bool session_start(const void *mpi_session);

/* After each call that starts or ends MPI. */
void session_follow(const struct function *function);

/* With the lock held. Gives the calling thread a stream, or NULL. */
struct stream *session_take_stream(void);

/* Ends the recording for the reason of the last error. Takes no lock and no memory. */
void session_give_up(void);

/* Writes a definition at the time of the call in hand, which puts it in order with other threads' records. */
static inline void session_define(struct journal_writer *journal, enum record_kind kind,
                                  const struct call *fields)
{
    journal_write(journal, kind, fields, (struct call_part){0}, session.last_tick);
}

/* folder.c: agrees with the other ranks on a folder that holds no trace yet, and creates the rank's first
 * journal in it. Returns the folder's absolute path. After an error that this rank may be alone in, sets
 * whether it is the one to report it. */
char *folder_join(uint64_t job, const struct journal_header *header, const record_list *preamble,
                  struct journal_writer *journal, bool *speaks);

/* One rank speaks for all: the first to come with news of this name. */
bool folder_is_first_with(const char *folder, const char *news);

/* Removes a trace, and its folder if that holds nothing else. */
void folder_remove_trace(const char *folder);

/* circumstances.c: the environment is read before MPI_Init, which adds to it. */
void circumstances_read_environment(void);
record_list circumstances_list(void);
void circumstances_warn_of_bad_settings(void);
bool circumstances_keep_only_failures(void);
bool circumstances_keep_payloads(void);
uint64_t circumstances_cap(void); /* on a rank's files; 0 if there is none */

/* keeping.c: the first `bytes` of a buffer are kept under its hash. */
void keeping_start(uint64_t cap);
void keeping_add(int64_t hash, const struct buffer *buffer, int64_t bytes);
void keeping_stop(void);
void keeping_finish(void); /* stops, and compresses */

/* upkeep.c. The first is for a signal handler, and says whether a fault was a journal's and is mended. The
 * last two are for one thread at a time. */
bool upkeep_rescue(const void *address);
bool upkeep_is_by_plain_writes(void);
void upkeep_flush(void);
void upkeep_report(void);

/* reserve.c: both fail where memory is short. */
bool reserve_start(void);
bool reserve_allows_sealing(void);

/* watchdog.c */
void watchdog_start(void);
void watchdog_stop(void);
void watchdog_beat(void);

/* Holds up a dying rank until its journals, and its fellows', are written. */
void watchdog_await_flush(void);

/* These have the watchdog call naming_save and neighbours_note_loss, and wait a while for that. They are safe
 * in a signal handler. */
void watchdog_name_evidence(void);
void watchdog_check_neighbours(void);
