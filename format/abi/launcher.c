#include "format/abi/launcher.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/memory.h"
#include "format/support/text.h"

static int number_in(const char *name)
{
    const char *text = getenv(name);
    int64_t value;
    return text && text_to_integer(text, 0, INT_MAX, &value) ? (int)value : -1;
}

static int64_t hash_of(const char *name)
{
    const char *text = getenv(name);
    return text ? (int64_t)hash_text(text) : 0;
}

/* A launcher inside a batch job leaves the batch system's variables in place, so its own come first. A batch
 * script itself has SLURM_PROCID too, but no step. */
struct launched launcher_facts(void)
{
    if (getenv("OMPI_COMM_WORLD_RANK"))
        return (struct launched){number_in("OMPI_COMM_WORLD_RANK"), number_in("OMPI_COMM_WORLD_SIZE"),
                                 number_in("OMPI_COMM_WORLD_LOCAL_SIZE")};
    if (getenv("PMI_RANK") && getenv("PMI_SIZE"))
        return (struct launched){number_in("PMI_RANK"), number_in("PMI_SIZE"), number_in("MPI_LOCALNRANKS")};
    if (getenv("SLURM_STEP_NUM_TASKS") && !getenv("SLURM_PTY_PORT")) {
        int size = number_in("SLURM_STEP_NUM_TASKS");
        return (struct launched){number_in("SLURM_PROCID"), size,
                                 number_in("SLURM_STEP_NUM_NODES") == 1 ? size : -1};
    }
    return (struct launched){-1, -1, -1};
}

int launcher_socket(void)
{
    return number_in("PMI_FD");
}

/* Where a proxy reports to, which it is told on its command line. */
static uint64_t hydra_control_port(pid_t proxy)
{
    static const char option[] = "--control-port";
    size_t size;
    SCOPED char *path = text_format("/proc/%d/cmdline", proxy), *words = file_read(path, &size);
    const char *found = words ? memmem(words, size, option, sizeof option) : NULL;
    return found ? hash_text(found + sizeof option) : 0;
}

/* Hydra has no job id. But on one node all ranks are connected to the same proxy, and on several all proxies
 * are connected to the same port. */
static uint64_t hydra_job(void)
{
    struct launched facts = launcher_facts();
    struct ucred proxy;
    socklen_t size = sizeof proxy;
    if (getsockopt(launcher_socket(), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0 || proxy.pid <= 0)
        return 0;
    if (facts.local_size != facts.size)
        return hydra_control_port(proxy.pid);
    return hash_words(proxy.pid, (int64_t)this_machine());
}

uint64_t launcher_job(void)
{
    if (getenv("MPI_LOCALNRANKS") && !getenv("OMPI_COMM_WORLD_RANK"))
        return hydra_job();
    if (getenv("PMIX_NAMESPACE"))
        return hash_words(hash_of("PMIX_NAMESPACE"), hash_of("OMPI_MCA_orte_precondition_transports"));
    if (getenv("SLURM_STEP_ID") && !getenv("OMPI_COMM_WORLD_RANK"))
        return hash_words(hash_of("SLURM_JOB_ID"), hash_of("SLURM_STEP_ID"));
    return 0;
}

int64_t launcher_words_count_processes(const struct command_line *words)
{
    static const char *const names[] = {"-n", "-np", "--np", "--n", "--ntasks"};
    int64_t count;
    for (size_t i = 1; i < words->count; i++) {
        for (size_t j = 0; j < LENGTH_OF(names); j++) {
            const char *rest =
                text_starts_with(words->items[i], names[j]) ? words->items[i] + strlen(names[j]) : "-";
            const char *value = *rest                  ? rest + (*rest == '=')
                                : i + 1 < words->count ? words->items[i + 1]
                                                       : "";
            if (text_to_integer(value, 1, INT_MAX, &count))
                return count;
        }
    }
    return 0;
}
