#include "replayer/launch/emulation.h"

#include <fcntl.h>
#include <libgen.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/memory.h"
#include "format/support/text.h"

#define SETTING_NAMED_ONLY "MPIREPLAY_NAMED_ONLY" /* tells the stand-in that nodes have no namespaces */

static const char *const namespaces[] = {"uts", "ipc"};
static char *shell;
static bool is_isolated;

char *emulation_host(int node)
{
    enum { PER_BYTE = 250 };
    return text_format("127.%d.%d.%d", node / PER_BYTE / PER_BYTE, node / PER_BYTE % PER_BYTE,
                       node % PER_BYTE + 2);
}

const char *emulation_shell(void)
{
    return shell;
}

bool emulation_is_isolated(void)
{
    return is_isolated;
}

static bool write_own(const char *name, const char *text)
{
    SCOPED char *path = text_format("/proc/self/%s", name);
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    bool written = descriptor >= 0 && write(descriptor, text, strlen(text)) >= 0;
    if (descriptor >= 0)
        close(descriptor);
    return written;
}

/* A user is root in the new namespace, so that the stand-in is allowed into the nodes. */
static bool enter_own_network(void)
{
    SCOPED char *user = text_format("0 %u 1", geteuid()), *group = text_format("0 %u 1", getegid());
    if (unshare(CLONE_NEWNET) != 0 &&
        (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0 || !write_own("setgroups", "deny") ||
         !write_own("uid_map", user) || !write_own("gid_map", group)))
        return fail("cannot make a network for emulated nodes: %m");
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_up =
        ioctl(descriptor, SIOCSIFFLAGS, &loopback) == 0 || fail("cannot start the emulated network: %m");
    close(descriptor);
    return is_up;
}

/* Tried in a child, since a system may grant a namespace and then no rights in it, and there is no way back.
 */
static bool namespaces_are_allowed(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!enter_own_network() || unshare(CLONE_NEWUTS | CLONE_NEWIPC) != 0);
    return child > 0 && process_wait(child) == 0;
}

/* A cable with both ends here. The address is one of those for documentation. */
static bool add_ethernet(void)
{
    struct command_line line = {0};
    command_line_add_words(&line, "/bin/sh -c");
    command_line_add(&line,
                     "PATH=$PATH:/usr/sbin:/sbin && ip link add name eth0 up type veth peer name eth1 && "
                     "ip link set eth1 up && ip address add 192.0.2.1/24 dev eth0");
    SCOPED char *output = NULL, *errors = NULL;
    int status = process_capture(&line, &output, &errors);
    command_line_release(&line);
    return status == 0 || fail("this library needs a virtual interface, which ip could not make (%.*s)",
                               (int)strcspn(errors, "\n"), errors);
}

static bool become_host(const char *host, bool shares_memory)
{
    return (unshare(CLONE_NEWUTS | (shares_memory ? 0 : CLONE_NEWIPC)) == 0 &&
            sethostname(host, strlen(host)) == 0) ||
           fail("cannot make the node %s: %m", host);
}

/* Keeps something open for good, and returns the path by which other processes reach it. */
static char *hold_open(const char *path)
{
    SCOPED char *own = realpath("/proc/self", NULL);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return own && descriptor >= 0 ? text_format("%s/fd/%d", own, descriptor)
                                  : fail_null("cannot open %s: %m", path);
}

static bool make_link(const char *target, const char *folder, const char *name)
{
    SCOPED char *path = text_format("%s/%s", folder, name);
    return target && (symlink(target, path) == 0 || fail("cannot create %s: %m", path));
}

static bool make_node(const struct workplace *workplace, int node, bool shares_memory)
{
    SCOPED char *host = emulation_host(node), *folder = workplace_file(workplace, host);
    bool made = folder_create(folder) && (!is_isolated || become_host(host, shares_memory));
    for (size_t i = 0; made && is_isolated && i < LENGTH_OF(namespaces); i++) {
        SCOPED char *own = text_format("/proc/self/ns/%s", namespaces[i]), *held = hold_open(own);
        made = make_link(held, folder, namespaces[i]);
    }
    return made;
}

/* A launcher that saw a batch job would want that job's nodes. */
static void forget_batch_job(void)
{
    static const char *const prefixes[] = {"SLURM_", "PBS_", "LSB_", "PE_HOSTFILE", "FLUX_", "COBALT_"};
    struct command_line names = {0};
    for (char **setting = environ; *setting; setting++)
        for (size_t i = 0; i < LENGTH_OF(prefixes); i++)
            if (text_starts_with(*setting, prefixes[i]))
                command_line_add(&names, "%.*s", (int)strcspn(*setting, "="), *setting);
    array_each (name, &names)
        unsetenv(*name);
    command_line_release(&names);
}

bool emulation_start(const struct workplace *workplace, struct emulation wanted)
{
    files_allow_open(8 * (uint64_t)wanted.nodes + 256);
    SCOPED char *library = file_installed("lib/mpireplay/libnode.so");
    is_isolated = namespaces_are_allowed();
    bool made = is_isolated ? enter_own_network() && become_host(EMULATION_HEAD, false) &&
                                  (!wanted.needs_ethernet || add_ethernet())
                            : library && process_preload(library) && setenv(SETTING_NAMED_ONLY, "1", 1) == 0;
    for (int node = 0; made && node < wanted.nodes; node++)
        made = make_node(workplace, node, wanted.shares_memory);
    if (!made || (is_isolated && !become_host(EMULATION_HEAD, false)))
        return false;
    forget_batch_job();
    SCOPED char *self = file_installed("bin/mpireplay"), *folder = hold_open(workplace->folder);
    shell = folder ? text_format("%s/" EMULATION_SHELL, folder) : NULL;
    return folder && make_link(self, workplace->folder, EMULATION_SHELL);
}

static bool enter_node(const char *folder)
{
    bool has_namespaces = !getenv(SETTING_NAMED_ONLY);
    if (!has_namespaces)
        setenv(SETTING_NODE, basename((char *)folder), 1);
    for (size_t i = 0; has_namespaces && i < LENGTH_OF(namespaces); i++) {
        SCOPED char *path = text_format("%s/%s", folder, namespaces[i]);
        int descriptor = open(path, O_RDONLY | O_CLOEXEC);
        if (descriptor < 0 || setns(descriptor, 0) != 0)
            return fail("cannot enter the node %s: %m", basename((char *)folder));
        close(descriptor);
    }
    SCOPED char *real = realpath(folder, NULL);
    return real && setenv("TMPDIR", real, 1) == 0;
}

int emulation_shell_main(int argc, char **argv)
{
    int host = 1;
    while (host < argc && argv[host][0] == '-')
        host++;
    SCOPED char *command = NULL;
    for (int i = host + 1; i < argc; i++)
        text_append(&command, "%s ", argv[i]);
    if (!command)
        return EXIT_BAD_INPUT;
    SCOPED char *folder = text_format("%s/%s", dirname(argv[0]), argv[host]);
    if (enter_node(folder)) {
        execl("/bin/sh", "sh", "-c", command, NULL);
        error_set("cannot run /bin/sh: %m");
    }
    return error_report(EXIT_NOT_TRIED);
}
