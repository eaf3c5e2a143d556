/* The lock over the tables that threads share. Most programs make all calls from one thread, and that one
 * takes it with plain stores for as long as no other has come. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

extern _Atomic bool lock_is_contested, lock_is_with_favourite;
extern _Thread_local bool is_favourite_thread;

/* Lets the favourite thread do without the mutex from now on. This takes the kernel some milliseconds. */
void lock_allow_shortcut(void);

void lock_take_mutex(void);
void lock_release_mutex(void);

/* For the watchdog, since a thread that has crashed may hold it for ever. Leaves the shortcut open. */
bool lock_borrow(int patience_milliseconds);

/* The thread that held it is not there to release it. */
void lock_reset_in_child(void);

/* The barrier between the store and the load is made by whoever contests the lock. */
static inline void lock_take(void)
{
    if (__builtin_expect(is_favourite_thread, true)) {
        atomic_store_explicit(&lock_is_with_favourite, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        if (__builtin_expect(!atomic_load_explicit(&lock_is_contested, memory_order_acquire), true))
            return;
        atomic_store_explicit(&lock_is_with_favourite, false, memory_order_release);
    }
    lock_take_mutex();
}

static inline void lock_release(void)
{
    if (__builtin_expect(
            is_favourite_thread && atomic_load_explicit(&lock_is_with_favourite, memory_order_relaxed), true))
        atomic_store_explicit(&lock_is_with_favourite, false, memory_order_release);
    else
        lock_release_mutex();
}
