#include "recorder/lock.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

_Atomic bool lock_is_contested = true, lock_is_with_favourite;
_Thread_local bool is_favourite_thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool may_shortcut, is_shared; /* both under the mutex */

void lock_allow_shortcut(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0)
        return;
    pthread_mutex_lock(&mutex);
    may_shortcut = true;
    lock_release_mutex();
}

/* After this the favourite either shows that it has the lock, or will see that it is contested. */
static void contest(void)
{
    if (!atomic_exchange(&lock_is_contested, true))
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

void lock_take_mutex(void)
{
    pthread_mutex_lock(&mutex);
    if (is_favourite_thread || is_shared)
        return;
    is_shared = true;
    contest();
    while (lock_is_with_favourite)
        sched_yield();
}

void lock_release_mutex(void)
{
    if (may_shortcut && !is_shared)
        lock_is_contested = false;
    pthread_mutex_unlock(&mutex);
}

bool lock_borrow(int patience_milliseconds)
{
    enum { NAP_MICROSECONDS = 50, NAPS_A_MILLISECOND = 10 }; /* a nap takes twice as long as it is asked to */
    int naps_left = patience_milliseconds * NAPS_A_MILLISECOND;
    while (pthread_mutex_trylock(&mutex) != 0) {
        if (naps_left-- <= 0)
            return false;
        usleep(NAP_MICROSECONDS);
    }
    contest();
    while (lock_is_with_favourite) {
        if (naps_left-- <= 0) {
            lock_release_mutex();
            return false;
        }
        usleep(NAP_MICROSECONDS);
    }
    return true;
}

void lock_reset_in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
    lock_is_contested = is_shared = true;
    lock_is_with_favourite = false;
}
