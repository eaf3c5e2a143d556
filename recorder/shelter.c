#include "recorder/shelter.h"

#include <errno.h>
#include <pthread.h>

#include "format/support/memory.h"

static const int write_signals[] = {SIGXFSZ, SIGPIPE};

struct shelter shelter_enter(void)
{
    struct shelter shelter;
    sigset_t blocked;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shelter.cancel_state);
    sigemptyset(&blocked);
    for (size_t i = 0; i < LENGTH_OF(write_signals); i++)
        sigaddset(&blocked, write_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &shelter.mask);
    sigpending(&shelter.pending);
    return shelter;
}

void shelter_leave(const struct shelter *shelter)
{
    int saved_errno = errno;
    sigset_t ours;
    sigemptyset(&ours);
    for (size_t i = 0; i < LENGTH_OF(write_signals); i++)
        if (!sigismember(&shelter->pending, write_signals[i]))
            sigaddset(&ours, write_signals[i]);
    while (sigtimedwait(&ours, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &shelter->mask, NULL);
    pthread_setcancelstate(shelter->cancel_state, NULL);
    errno = saved_errno;
}
