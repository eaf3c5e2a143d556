#include "recorder/evidence.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "format/archive/properties.h"
#include "format/archive/seal.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "recorder/library.h"
#include "recorder/session.h"
#include "recorder/shelter.h"

enum { LONGEST_VALUE = 2000, PATIENCE_MILLISECONDS = 200 };

/* All memory is taken beforehand: the crash may be inside malloc. */
static struct call record;
static record_list contents;
static char *path, *draft;

static atomic_flag writing = ATOMIC_FLAG_INIT;
static _Atomic int64_t died_at = -1; /* how many calls had begun when the rank began to die */
static _Atomic bool on_file;

void evidence_start(void)
{
    path = seal_side_file(session.folder, session.rank, SIDE_EVIDENCE);
    draft = text_format("%s.draft", path);
    array_reserve(&record.pool, LONGEST_VALUE);
    array_reserve(&contents, (size_t)(STACK_DEPTH + 16) * 2 * LONGEST_VALUE);
    signals_take_lead();
}

/* A thread that faults while writing would wait for itself, so patience is short. */
static bool begin(void)
{
    for (int waited = 0; atomic_flag_test_and_set(&writing); waited++) {
        if (waited == PATIENCE_MILLISECONDS)
            return false;
        usleep(1000);
    }
    contents.count = 0;
    return true;
}

/* The first cause counts: handlers print, raise the signal again, abort or exit. */
static bool begin_dying(void)
{
    int64_t calls = session.calls;
    return atomic_exchange(&died_at, calls) != calls && begin();
}

static void add_text(const char *name, const char *text)
{
    call_reset(&record, NULL);
    call_set_text(&record, F_NAME, name);
    call_set_bytes(&record, F_TEXT, text, strnlen(text, LONGEST_VALUE));
    record_list_add(&contents, RECORD_PROPERTY, &record);
}

static void add_number(const char *name, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    add_text(name, text);
}

/* In a signal handler's stack, the frames after ours are the kernel's trampoline and then the instruction
 * itself, which is no return address. */
static void add_stack(const struct stack *stack, bool from_handler)
{
    int outside = 0;
    for (int i = 0; i < stack->depth; i++) {
        struct module module;
        uintptr_t address = (uintptr_t)stack->frames[i] - !(from_handler && outside == 1);
        module_find(address, &module);
        if (module.is_recorder && !outside)
            continue;
        if ((outside++ == 0 && from_handler) || module.is_recorder)
            continue;
        call_reset(&record, NULL);
        module_describe_place(&record, &module, address);
        record_list_add(&contents, RECORD_FRAME, &record);
    }
    add_number(PROPERTY_STACK_CALL, session.calls);
}

/* Whether the program's own code comes before the entry point of the call. */
static bool is_in_callback(const struct stack *stack)
{
    bool left_handler = false;
    for (int i = 0; i < stack->depth; i++) {
        struct module module;
        module_find((uintptr_t)stack->frames[i], &module);
        if (module.path == module_program_path() || (module.is_recorder && left_handler))
            return !module.is_recorder;
        left_handler |= !module.is_recorder;
    }
    return false;
}

static bool publish(void)
{
    SHELTERED;
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return false;
    size_t unchecked = contents.count;
    record_list_add_check(&contents);
    bool published = file_write_at(descriptor, contents.items, contents.count, 0) && rename(draft, path) == 0;
    close(descriptor);
    contents.count = unchecked; /* more may be added */
    if (published)
        on_file = true;
    return published;
}

/* The journal says so, which lets a reader miss the file. */
static void note_in_journal(bool is_on_file)
{
    session.streams[0]->journal.left_evidence = is_on_file;
    journal_settle(&session.streams[0]->journal);
}

/* The cause goes on file first, in case unwinding a broken stack is the end of us. */
static void finish_dying(const char *ending, bool from_handler)
{
    static struct stack stack;
    add_text(PROPERTY_ENDING, ending);
    add_number(PROPERTY_IN_CALL, this_stream && this_stream->depth);
    add_number(PROPERTY_STACK_CALL, session.calls);
    watchdog_beat();
    publish();
    note_in_journal(on_file);
    stack_take(&stack, STACK_DEPTH);
    add_stack(&stack, from_handler);
    if (is_in_callback(&stack))
        add_number(PROPERTY_IN_CALL, 0);
    publish();
    atomic_flag_clear(&writing);
    watchdog_await_flush();
    watchdog_name_evidence();
}

/* Comes before the abort goes on file, since the launcher may kill us at any moment from here on. */
static void look_for_cause_of_abort(void)
{
    if (this_stream && this_stream->depth)
        watchdog_check_neighbours();
}

void evidence_of_signal(const siginfo_t *signal)
{
    if (!begin_dying())
        return;
    if (signal->si_signo == SIGABRT)
        look_for_cause_of_abort();
    add_number(PROPERTY_SIGNAL, signal->si_signo);
    if (signal->si_code > 0 && (signal->si_signo == SIGSEGV || signal->si_signo == SIGBUS))
        add_number(PROPERTY_FAULT_ADDRESS, (int64_t)signal->si_addr);
    finish_dying(ENDING_SIGNAL, true);
}

/* The library gives up on a call when it finds its launcher killed. That is the job's ending, and no crash.
 */
static bool has_lost_launcher(void)
{
    struct pollfd socket = {session.launcher_socket, POLLRDHUP};
    return this_stream && this_stream->depth && poll(&socket, 1, 0) > 0 && socket.revents & POLLRDHUP;
}

void evidence_of_exit(int status)
{
    if (has_lost_launcher() || !begin_dying())
        return;
    add_number(PROPERTY_EXIT_STATUS, status);
    finish_dying(ENDING_EXIT, false);
}

void evidence_of_abort(int error_code)
{
    static char words[8192];
    int length = 0;
    if (has_lost_launcher() || !begin_dying())
        return;
    /* MPI_Abort passes the application's number, and MPICH's failed assertions pass 1. */
    bool asked_for = this_stream && this_stream->depth &&
                     this_stream->frames[this_stream->depth - 1]->call.function->family == FAMILY_ABORT;
    if (!asked_for)
        look_for_cause_of_abort();
    if (!asked_for && error_code > 1 && ASK(Error_string, (word)error_code, (word)words, (word)&length) == 0)
        add_text(PROPERTY_ERROR, words);
    add_number(PROPERTY_EXIT_STATUS, error_code);
    finish_dying(ENDING_ABORT, false);
}

bool evidence_of_ending(const char *ending)
{
    if (!begin())
        return false;
    died_at = session.calls;
    add_text(PROPERTY_ENDING, ending);
    bool published = publish();
    atomic_flag_clear(&writing);
    return published;
}

void evidence_of_waiting(const struct stack *stack)
{
    if (!begin())
        return;
    if (died_at != session.calls) {
        add_stack(stack, false);
        publish();
    }
    atomic_flag_clear(&writing);
}

void evidence_withdraw(void)
{
    if (!on_file || !begin())
        return;
    note_in_journal(false);
    unlink(path);
    on_file = false;
    died_at = -1;
    atomic_flag_clear(&writing);
}

bool evidence_is_of_death(void)
{
    return died_at >= 0;
}
