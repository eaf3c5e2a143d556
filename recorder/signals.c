/* We stay first in line for the signals of a crash, whoever installs a handler and whenever: UCX does at
 * load, Open MPI in MPI_Init, libgfortran in main. Theirs are kept here, reported back as if installed, and
 * called. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "recorder/evidence.h"
#include "recorder/guard.h"
#include "recorder/library.h"
#include "recorder/session.h"

enum {
    HANDLER_STACK_BYTES = 256 * 1024,
    /* Some run-time systems fault all the time and carry on. Past this many, we stop taking notes. */
    ROUTINE_AFTER = 16,
};

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
static struct sigaction theirs[NSIG];
static _Atomic bool leading[NSIG], survived;
static _Atomic int survivals;

static __typeof__(sigaction) *next_sigaction;
static __typeof__(signal) *next_signal, *next_sysv_signal;

/* Not left to their first use, which may be in a handler; but another library's constructor may come first.
 */
static __attribute__((constructor)) void find_next_functions(void)
{
    if (next_sigaction)
        return;
    next_signal = dlsym(RTLD_NEXT, "signal");
    next_sysv_signal = dlsym(RTLD_NEXT, "__sysv_signal");
    next_sigaction = dlsym(RTLD_NEXT, "sigaction");
}

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    find_next_functions();
    return next_sigaction(number, action, previous);
}

static void handle(int number, siginfo_t *info, void *context);

static int install_ours(int number)
{
    struct sigaction ours = {.sa_sigaction = handle, .sa_mask = theirs[number].sa_mask};
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | (theirs[number].sa_flags & (SA_RESTART | SA_NODEFER));
    return real_sigaction(number, &ours, NULL);
}

static void handle(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool is_fault = info->si_code > 0;
    if (is_fault && (number == SIGSEGV || number == SIGBUS)) {
        bool is_mended = upkeep_rescue(info->si_addr);
        errno = saved_errno;
        if (is_mended)
            return;
        guard_recover(context);
    }
    struct sigaction next = theirs[number];
    bool is_fatal = next.sa_handler == SIG_DFL || (next.sa_handler == SIG_IGN && is_fault);
    if (next.sa_handler == SIG_IGN && !is_fault)
        return;
    if (session.recording && (is_fatal || survivals < ROUTINE_AFTER))
        evidence_of_signal(info);
    errno = saved_errno;
    if (is_fatal) {
        /* A fault happens again on return, so that a core dump shows it as it was. */
        leading[number] = false;
        real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (!is_fault || number == SIGTRAP)
            raise(number);
        return;
    }
    if ((unsigned)next.sa_flags & SA_RESETHAND)
        theirs[number] = (struct sigaction){.sa_handler = SIG_DFL};
    if (next.sa_flags & SA_SIGINFO)
        next.sa_sigaction(number, info, context);
    else
        next.sa_handler(number);
    /* One that has stepped aside for the default action has not survived anything. */
    if (theirs[number].sa_handler == next.sa_handler) {
        survivals += survivals < ROUTINE_AFTER;
        survived = true;
    }
}

bool signals_were_survived(void)
{
    return atomic_exchange(&survived, false);
}

void signals_take_lead(void)
{
    /* A stack overflow leaves no room for a handler. */
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE)
        sigaltstack(
            &(stack_t){.ss_sp = memory_zeroed(HANDLER_STACK_BYTES, 1), .ss_size = HANDLER_STACK_BYTES}, NULL);
    for (size_t i = 0; i < LENGTH_OF(crash_signals); i++) {
        int number = crash_signals[i];
        leading[number] = real_sigaction(number, NULL, &theirs[number]) == 0 && install_ours(number) == 0;
    }
}

static bool is_led(int number)
{
    return number > 0 && number < NSIG && leading[number];
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, *-reserved-identifier): glibc's names */
EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    if (!is_led(number))
        return real_sigaction(number, action, previous);
    struct sigaction before = theirs[number];
    if (action)
        theirs[number] = *action;
    if (previous)
        *previous = before;
    return action ? install_ours(number) : 0;
}

/* glibc's own `signal` would go around the function above. */
static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, previous;
    return sigaction(number, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    find_next_functions();
    return is_led(number) ? set_handler(number, handler, SA_RESTART) : next_signal(number, handler);
}

EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    find_next_functions();
    return is_led(number) ? set_handler(number, handler, SA_RESETHAND | SA_NODEFER)
                          : next_sysv_signal(number, handler);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name, *-reserved-identifier) */
