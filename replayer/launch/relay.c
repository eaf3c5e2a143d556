#include "replayer/launch/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "format/abi/launcher.h"
#include "format/support/error.h"
#include "format/support/memory.h"
#include "format/support/text.h"

static struct {
    int launcher, own_end, engine_end;
    char *answer;
    pthread_t thread;
    bool runs;
} relay;

static void set_descriptor(int descriptor)
{
    SCOPED char *text = text_format("%d", descriptor);
    setenv("PMI_FD", text, 1);
}

bool relay_open(const char *mapping)
{
    int ends[2];
    relay.launcher = launcher_socket();
    if (relay.launcher < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return fail("cannot tell the library this layout, since the launcher gives it no connection");
    relay.own_end = ends[0];
    relay.engine_end = ends[1];
    relay.answer = text_format("cmd=get_result rc=0 msg=success value=%s\n", mapping);
    fcntl(relay.own_end, F_SETFD, FD_CLOEXEC);
    set_descriptor(relay.engine_end);
    return true;
}

/* A question is one line, written at once, and the next comes only after its answer. */
static bool pass_on(int from, int to)
{
    static const char question[] = "key=PMI_process_mapping";
    char text[4096];
    ssize_t size = read(from, text, sizeof text);
    if (size > 0 && from == relay.own_end && memmem(text, (size_t)size, question, strlen(question)))
        return send(from, relay.answer, strlen(relay.answer), MSG_NOSIGNAL) > 0;
    return size > 0 && send(to, text, (size_t)size, MSG_NOSIGNAL) == size;
}

static void *pass_all(void *unused)
{
    struct pollfd ends[] = {{relay.own_end, POLLIN, 0}, {relay.launcher, POLLIN, 0}};
    while (poll(ends, 2, -1) > 0 && (!ends[0].revents || pass_on(relay.own_end, relay.launcher)) &&
           (!ends[1].revents || pass_on(relay.launcher, relay.own_end)))
        ;
    shutdown(relay.own_end, SHUT_RDWR);
    return unused;
}

bool relay_start(void)
{
    if (!relay.answer)
        return true;
    close(relay.engine_end);
    set_descriptor(relay.launcher);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    errno = pthread_create(&relay.thread, NULL, pass_all, NULL);
    relay.runs = !errno || fail("cannot start a thread: %m");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return relay.runs;
}

void relay_stop(void)
{
    if (!relay.runs)
        return;
    shutdown(relay.own_end, SHUT_RDWR);
    pthread_join(relay.thread, NULL);
}
