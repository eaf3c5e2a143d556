/* A thread that writes a heartbeat, which tells a hang from a kill, and saves the stack of a rank that has
 * long been waiting. It sends no signal, so no system call of the application's is interrupted. */
#include <semaphore.h>
#include <unistd.h>

#include "recorder/clock.h"
#include "recorder/evidence.h"
#include "recorder/guard.h"
#include "recorder/session.h"

enum {
    BEAT_NANOSECONDS = 200 * 1000 * 1000,
    BEATS_BEFORE_STACK = 3,
    BEATS_BEFORE_NAMES = 5,
    BEATS_FOR_FLUSH = 3,
    ERRAND_MILLISECONDS = 3000,
    BEATS_BEFORE_PARDON =
        5, /* a rank that still makes calls this long after a fatal signal has survived it */
};

static pthread_t thread;
static sem_t bell;
static _Atomic bool running, names_wanted, neighbours_wanted;

struct watch {
    int64_t finished, polls[MAX_THREADS];
    int quiet_beats, beats_since_death;
    struct stream *asked;
    bool saved, named;
};

void watchdog_beat(void)
{
    struct journal_header *header = session.streams[0]->journal.header;
    if (header)
        header->heartbeat = clock_tick();
    for (int i = 0; i < session.stream_count; i++)
        journal_settle(&session.streams[i]->journal);
}

struct unwinding {
    struct stack stack;
    void *const *entry_frame;
};

static void unwind(void *context)
{
    struct unwinding *unwinding = context;
    stack_take_from(&unwinding->stack, unwinding->entry_frame);
}

/* While a thread is inside a call, its frames above the call hold still. */
static bool save_blocked_stack(struct stream *stream)
{
    int64_t before = stream->finished + stream->polls;
    struct unwinding unwinding = {.entry_frame = stream->entry_frame};
    if (!unwinding.entry_frame || !guard_run(unwind, &unwinding) ||
        stream->entry_frame != unwinding.entry_frame || stream->finished + stream->polls != before)
        return false;
    evidence_of_waiting(&unwinding.stack);
    return true;
}

static void look_for_waiting(struct watch *watch)
{
    if (watch->asked && !watch->asked->stack_wanted) {
        evidence_of_waiting(&watch->asked->polling_stack);
        watch->saved = true;
    }
    for (int i = 0; i < session.stream_count && !watch->saved; i++) {
        struct stream *stream = session.streams[i];
        if (stream->polls == watch->polls[i]) {
            watch->saved = save_blocked_stack(stream);
        } else if (!watch->asked) {
            /* A polling thread comes by often, and takes its own stack. */
            stream->stack_wanted = true;
            watch->asked = stream;
        }
    }
}

static void look(struct watch *watch)
{
    int64_t finished = 0;
    for (int i = 0; i < session.stream_count; i++)
        finished += session.streams[i]->finished;
    bool moved = finished != watch->finished;
    watch->finished = finished;
    watch->quiet_beats = moved ? 0 : watch->quiet_beats + 1;
    watch->beats_since_death = evidence_is_of_death() ? watch->beats_since_death + 1 : 0;
    bool pardoned = watch->beats_since_death > 1 &&
                    (signals_were_survived() || (moved && watch->beats_since_death > BEATS_BEFORE_PARDON));
    if (pardoned || (moved && !evidence_is_of_death())) {
        evidence_withdraw();
        watch->saved = watch->named = false;
        watch->asked = NULL;
    }
    if (watch->quiet_beats >= BEATS_BEFORE_STACK && !watch->saved)
        look_for_waiting(watch);
    if (watch->quiet_beats >= BEATS_BEFORE_NAMES && watch->saved && !watch->named &&
        !mpirecord_replay_link.active) {
        naming_save(false);
        watch->named = true;
    }
    for (int i = 0; i < session.stream_count; i++)
        watch->polls[i] = session.streams[i]->polls;
}

static struct timespec next_beat(clockid_t clock)
{
    int64_t wake = clock_nanoseconds(clock) + BEAT_NANOSECONDS;
    return (struct timespec){wake / 1000000000, wake % 1000000000};
}

static bool rings_within_beat(void)
{
#if __GLIBC_PREREQ(2, 30)
    struct timespec wake = next_beat(CLOCK_MONOTONIC);
    return sem_clockwait(&bell, CLOCK_MONOTONIC, &wake) == 0;
#else
    struct timespec wake = next_beat(CLOCK_REALTIME);
    return sem_timedwait(&bell, &wake) == 0;
#endif
}

static void *keep_watch(void *unused)
{
    static struct watch watch;
    (void)unused;
    lock_allow_shortcut();
    while (running && session.recording) {
        if (!rings_within_beat()) {
            clock_refine(&session.streams[0]->journal.header->clock);
            watchdog_beat();
            look(&watch);
            upkeep_flush();
            upkeep_report();
        } else if (neighbours_wanted) {
            neighbours_note_loss();
            neighbours_wanted = false;
        } else if (names_wanted) {
            naming_save(true);
            names_wanted = false;
        }
    }
    return NULL;
}

/* The work is not done in place because it allocates, and the crash may be inside malloc. */
static void send_on_errand(_Atomic bool *wanted)
{
    if (!running || mpirecord_replay_link.active || pthread_equal(thread, pthread_self()))
        return;
    *wanted = true;
    sem_post(&bell);
    for (int waited = 0; *wanted && waited < ERRAND_MILLISECONDS; waited++)
        usleep(1000);
}

void watchdog_await_flush(void)
{
    for (int beats = 0; beats < BEATS_FOR_FLUSH && upkeep_is_by_plain_writes(); beats++)
        usleep(BEAT_NANOSECONDS / 1000);
}

void watchdog_name_evidence(void)
{
    send_on_errand(&names_wanted);
}

void watchdog_check_neighbours(void)
{
    send_on_errand(&neighbours_wanted);
}

void watchdog_start(void)
{
    /* The application's signals must reach the application's threads. Faults stay open, for guard_run. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sem_init(&bell, 0, 0);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    running = true;
    if (pthread_create(&thread, NULL, keep_watch, NULL) != 0)
        running = false;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (running)
        pthread_setname_np(thread, "mpirecord");
}

void watchdog_stop(void)
{
    if (!running)
        return;
    running = false;
    sem_post(&bell);
    pthread_join(thread, NULL);
}
