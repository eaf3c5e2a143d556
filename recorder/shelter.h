/* For work on files in a thread of the application's. Within the scope of SHELTERED the thread is not
 * cancelled, and a write that fails raises no signal. It takes system calls, and is safe in a signal handler.
 */
#pragma once

#include <signal.h>

struct shelter {
    sigset_t mask, pending; /* as they were before */
    int cancel_state;
};

struct shelter shelter_enter(void);
void shelter_leave(const struct shelter *shelter);

#define SHELTERED __attribute__((cleanup(shelter_leave), unused)) struct shelter shelter = shelter_enter()
