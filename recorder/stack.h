/* Stacks, and the modules that their addresses lie in. All but stack_start are safe in a signal handler. */
#pragma once

#include "format/calls/call.h"

enum { STACK_DEPTH = 64 };

struct stack {
    void *frames[STACK_DEPTH]; /* return addresses, innermost first */
    int depth;
};

struct module {
    const char *path;
    uintptr_t base;
    uint64_t build; /* the hash of its build id, or 0 */
    bool is_recorder;
};

/* libunwind opens descriptors and maps memory on first use, which is better not left to a crash. But it also
 * upsets Valgrind, which a replay may be running under. */
void stack_start(bool rehearse);

/* The calling thread's stack, at most `depth` frames of it. */
void stack_take(struct stack *stack, int depth);

/* The stack of another thread, from the frame of one of our entry points that it is still inside. It is not
 * disturbed. Faults if the thread moves on meanwhile. */
void stack_take_from(struct stack *stack, void *const *entry_frame);

/* The size of a frame of the calling thread, so many above that of an entry point's caller; or -1 unless it
 * is always the same. Its last word is its return address. */
ptrdiff_t stack_frame_words(void *const *entry_frame, int level);

bool module_find(uintptr_t address, struct module *module);

/* Sets the fields of a SITE or FRAME record. */
void module_describe_place(struct call *record, const struct module *module, uintptr_t address);

const char *module_program_path(void);

/* unwinder_pipe.c: before libunwind is first used. */
void unwinder_pipe_protect(struct module unwinder);
