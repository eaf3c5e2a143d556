/* libunwind tests an address by writing from it into a pipe, which it keeps open and drains first. If the
 * application closed that, it would read, write and close whatever has the numbers by then. So its calls come
 * here, where it is told that the pipe is gone, and it makes another. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/support/held_file.h"
#include "recorder/imports.h"
#include "recorder/stack.h"

static int ends[2] = {-1, -1};
static struct file_identity identity;

static int make_pipe(int made[2], int flags)
{
    if (pipe2(made, flags) != 0) {
        made[0] = made[1] = ends[0] = ends[1] = -1;
        return -1;
    }
    identity = descriptor_identity(made[0]);
    for (int i = 0; i < 2; i++)
        made[i] = ends[i] = descriptor_move_aside(made[i]);
    return 0;
}

/* Unlike glibc's functions, these two are no cancellation points. */
static ssize_t drain(int descriptor, void *bytes, size_t size)
{
    if (descriptor != ends[0] ||
        (descriptor_leads_to(ends[0], identity) && descriptor_leads_to(ends[1], identity)))
        return syscall(SYS_read, descriptor, bytes, size);
    errno = EBADF;
    return -1;
}

static int close_if_own(int descriptor)
{
    for (int i = 0; i < 2; i++) {
        if (descriptor != ends[i])
            continue;
        ends[i] = -1;
        if (!descriptor_leads_to(descriptor, identity))
            return 0;
    }
    return (int)syscall(SYS_close, descriptor);
}

static void redirect(void *unused, struct import import)
{
    (void)unused;
    if (strcmp(import.name, "pipe2") == 0)
        import_set(&import, (void *)make_pipe);
    else if (strcmp(import.name, "read") == 0)
        import_set(&import, (void *)drain);
    else if (strcmp(import.name, "close") == 0)
        import_set(&import, (void *)close_if_own);
}

static int redirect_module(struct dl_phdr_info *module, size_t size, void *unwinder)
{
    (void)size;
    if (module->dlpi_addr != ((const struct module *)unwinder)->base)
        return 0;
    imports_list(module, IMPORTED_ADDRESSES, redirect, NULL);
    imports_list(module, IMPORTED_CALLS, redirect, NULL);
    return 1;
}

void unwinder_pipe_protect(struct module unwinder)
{
    dl_iterate_phdr(redirect_module, &unwinder);
}
