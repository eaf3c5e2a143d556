/* How a rank ended, or where it waits: a small file beside its journal, replaced whole. Journals need none
 * of this to be complete. Everything here but evidence_start is safe in a signal handler. */
#pragma once

#include <signal.h>

#include "recorder/stack.h"

/* Also puts us first in line for the signals of a crash. */
void evidence_start(void);

void evidence_of_signal(const siginfo_t *signal);
void evidence_of_exit(int status);
void evidence_of_abort(int error_code);

/* Whether it could be written. */
bool evidence_of_ending(const char *ending);

/* For the watchdog. Does nothing once the rank is dying. */
void evidence_of_waiting(const struct stack *stack);

/* The rank has moved on, or has survived its signal. */
void evidence_withdraw(void);

bool evidence_is_of_death(void);

/* neighbours.c and naming.c: for the watchdog, and not safe in a signal handler. */
void neighbours_note_loss(void);
void naming_save(bool is_dying);

/* signals.c */
void signals_take_lead(void);

/* Whether, since this was last asked, a handler of the application's has returned from a signal. */
bool signals_were_survived(void);
